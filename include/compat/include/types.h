/* For sources that say #include "include/types.h". SWIG follows no #include: point it at ../types.h. */
#include "../types.h"

/* For sources that say #include "include/base.h". SWIG follows no #include: point it at ../base.h. */
#include "../base.h"

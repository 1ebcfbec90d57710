/* A source that includes the original's header. */
#include "base.h"

int main(void) {
    return extern_check_platform_device(-2, 0);
}

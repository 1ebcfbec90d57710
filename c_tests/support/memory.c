#include "memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include "search.h"

static size_t statm_bytes(const char *format) {
    size_t pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, format, &pages) == 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

size_t resident_bytes(void) {
    return statm_bytes("%*u %zu");
}

static void set_limit(rlim_t bytes) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

void limit_address_space(size_t spare_bytes) {
    set_limit(statm_bytes("%zu") + spare_bytes);
}

void lift_address_space_limit(void) {
    set_limit(RLIM_INFINITY);
}

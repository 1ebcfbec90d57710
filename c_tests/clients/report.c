/* Usage: report PLATFORM DEVICE CHUNKS BUILD_VERBOSITY QUERY_VERBOSITY
 * Prints the device check's code, then searches. An inexact answer aborts; an error exits 1. */
#include "search.h"

int main(int argc, char **argv) {
    CHECK(argc == 6);
    Search search = new_search(3000, 39, 7, 10);
    search.platform = atoi(argv[1]);
    search.device = atoi(argv[2]);
    search.chunks = atoi(argv[3]);
    printf("check: %d\n", extern_check_platform_device(search.platform, search.device));
    fflush(stdout);

    search.verbosity = atoi(argv[4]);
    init(&search);
    if (!failed()) build(&search);
    if (failed()) return EXIT_FAILURE;

    search.verbosity = atoi(argv[5]);
    init(&search);
    query_exactly(&search);
    free_search(&search);
    return EXIT_SUCCESS;
}

/* Usage: device_search POINTS QUERIES COLUMNS K CHUNKS
 * Searches on the device that the environment names, or else the automatic one, and prints the
 * detailed report. An inexact answer aborts; an error exits 1. */
#include "search.h"

int main(int argc, char **argv) {
    CHECK(argc == 6);
    Search search = new_search(atoi(argv[1]), atoi(argv[2]), atoi(argv[3]), atoi(argv[4]));
    search.chunks = atoi(argv[5]);
    search.platform = -1;
    search.verbosity = 2;
    init(&search);
    if (!failed()) build(&search);
    if (!failed()) query(&search);
    if (failed()) return EXIT_FAILURE;
    EXPECT_EXACT(&search);
    free_search(&search);
    return EXIT_SUCCESS;
}

/* Searches on one host thread, and has drivers/stand_in.c watch the first distance of the result. */
#include "search.h"

int main(void) {
    Search search = new_search(40, 100000, 3, 10);
    char address[32];
    snprintf(address, sizeof address, "%p", (void *)search.distances.cells);
    search.threads = 1;
    init(&search);
    build(&search);
    setenv("STAND_IN_WATCH", address, 1);
    query_exactly(&search);
    unsetenv("STAND_IN_WATCH");
    free_search(&search);
    return EXIT_SUCCESS;
}

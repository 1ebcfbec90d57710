/* Several threads, each with an index of its own, search in chunks on the device that the
 * environment names. An error or an inexact answer aborts. */
#include "threads.h"

enum { THREADS = 3, ROUNDS = 3 };

static void query_repeatedly(const Search *search) {
    for (int round = 0; round < ROUNDS; round++) query_exactly(search);
}

int main(void) {
    Search searches[THREADS];
    Thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        searches[i] = new_search(1600, 2, 1, 1);
        searches[i].chunks = 3;
        searches[i].platform = -1;
        searches[i].verbosity = 1;
        init(&searches[i]);
        build(&searches[i]);
    }
    for (int i = 0; i < THREADS; i++) start_thread(&threads[i], query_repeatedly, &searches[i]);
    for (int i = 0; i < THREADS; i++) {
        join_thread(&threads[i]);
        free_search(&searches[i]);
    }
    return EXIT_SUCCESS;
}

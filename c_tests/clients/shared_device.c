/* Usage: shared_device POINTS CHUNKS THREADS ROUNDS STEP
 * Each thread has an index of its own on the device that the environment names. Every batch has a
 * size of its own, a multiple of STEP. An error or an inexact answer aborts. */
#include "threads.h"

enum { MOST_THREADS = 8 };

/* The queries that each of a thread's batches has more than the last. */
static int growth;

static void query_ever_more(const Search *all) {
    Search some = *all;
    int most = all->queries.rows, fewest = (most - 1) % growth + 1;
    for (int rows = fewest; rows <= most; rows += growth) {
        some.queries.rows = some.distances.rows = some.indices.rows = rows;
        query_exactly(&some);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 6);
    int count = atoi(argv[3]), rounds = atoi(argv[4]), step = atoi(argv[5]);
    CHECK(count <= MOST_THREADS);
    growth = count * step;
    Search searches[MOST_THREADS];
    Thread threads[MOST_THREADS];
    for (int i = 0; i < count; i++) {
        searches[i] = new_search(atoi(argv[1]), rounds * growth - i * step, 1, 1);
        searches[i].chunks = atoi(argv[2]);
        searches[i].platform = -1;
        searches[i].verbosity = 1;
        init(&searches[i]);
        build(&searches[i]);
    }
    for (int i = 0; i < count; i++) start_thread(&threads[i], query_ever_more, &searches[i]);
    for (int i = 0; i < count; i++) {
        join_thread(&threads[i]);
        free_search(&searches[i]);
    }
    return EXIT_SUCCESS;
}

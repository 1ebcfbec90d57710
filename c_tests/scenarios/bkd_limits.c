/* The bkd_ interface when memory runs short, time runs long, or threads are not worth starting. */
#include <signal.h>
#include <sys/time.h>

#include "indexes.h"
#include "memory.h"
#include "scenario.h"
#include "threads.h"

SCENARIO(bkd_a_radius_result_too_large_for_memory_states_its_size) {
    Search search = new_search(30000, 10, 1, 5);
    bkd_index *index = index_of(search.points);
    bkd_matrix points = packed(search.points);
    bkd_radius_options options = radius_options();
    bkd_neighbors *found;
    options.threads = 2;
    limit_address_space(1024 * MIB);
    EXPECT_STATUS(bkd_index_query_radius(index, &points, (double[]){2}, 1, &options, &found),
                  BKD_ERROR_MEMORY, NUMBER(900000000));
    query_index_exactly(index, &search);

    bkd_index *other;
    bkd_matrix repeated = {points.data, BKD_FLOAT, INT32_MAX, 4096, 0, 0};
    EXPECT_STATUS(bkd_index_build(&repeated, NULL, &other), BKD_ERROR_MEMORY, "bytes");
    bkd_index_free(index);
    free_unbuilt_search(&search);
}

static bkd_progress *interrupted;

static void cancel_once_under_way(int signal_number) {
    (void)signal_number;
    if (bkd_progress_done(interrupted) > 0) bkd_progress_cancel(interrupted);
}

SCENARIO(bkd_a_signal_handler_cancels_a_long_query) {
    Search search = new_search(20000, 10, 40, 5);
    bkd_index *index = index_of(search.points);
    bkd_matrix endless = {search.queries.cells, BKD_FLOAT, (size_t)1 << 40, 40, 0, 1};
    bkd_query_options options = query_options();
    EXPECT_OK(bkd_progress_create(&interrupted));
    options.progress = interrupted;
    CHECK(signal(SIGALRM, cancel_once_under_way) != SIG_ERR);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL) == 0);
    EXPECT_STATUS(bkd_index_query(index, &endless, 5, &options, NULL, NULL, SIZE_MAX),
                  BKD_ERROR_CANCELLED, "cancelled");
    CHECK(signal(SIGALRM, SIG_IGN) != SIG_ERR);
    query_index_exactly(index, &search);
    bkd_progress_free(interrupted);
    bkd_index_free(index);
    free_unbuilt_search(&search);
}

SCENARIO(bkd_threads_start_only_for_a_large_batch_that_allows_them) {
    Search search = new_search(20000, 20000, 3, 5), single = search;
    bkd_index *index = index_of(search.points);
    bkd_query_options alone = query_options(), shared = alone;
    alone.threads = 1;
    shared.threads = 3;
    single.queries.rows = 1;
    threads_started = 0;
    EXPECT_OK(query_index(index, &single, shared));
    EXPECT_OK(query_index(index, &search, alone));
    CHECK(threads_started == 0);
    EXPECT_OK(query_index(index, &search, shared));
    CHECK(threads_started >= 2 && is_exact(&search));
    bkd_index_free(index);
    free_unbuilt_search(&search);
}

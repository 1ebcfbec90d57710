/* The threads that the CPU engine starts, and what it does when it gets none. */
#include <sched.h>

#include "scenario.h"
#include "threads.h"

/* Large enough that building and querying are both worth sharing out. */
static int threads_tried_by_a_search(int threads) {
    Search search = new_search(200000, 20000, 3, 5);
    search.threads = threads;
    threads_started = 0;
    init(&search);
    build(&search);
    query_exactly(&search);
    free_search(&search);
    return threads_started;
}

SCENARIO(one_thread_means_the_calling_thread) {
    CHECK(threads_tried_by_a_search(1) == 0);
    CHECK(threads_tried_by_a_search(2) > 0);
}

SCENARIO(a_short_build_or_query_starts_its_threads_once) {
    Search search = new_search(30000, 30000, 4, 5);
    search.threads = 3;
    threads_started = 0;
    init(&search);
    build(&search);
    CHECK(threads_started == 2);
    query(&search);
    CHECK(threads_started == 4);
    free_search(&search);
}

SCENARIO(the_default_thread_count_respects_affinity) {
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    CHECK(sched_setaffinity(0, sizeof one_cpu, &one_cpu) == 0);
    CHECK(threads_tried_by_a_search(0) == 0);
}

SCENARIO(a_process_that_cannot_start_threads_gets_its_answer) {
    for (thread_limit = 0; thread_limit < 3; thread_limit++)
        CHECK(threads_tried_by_a_search(4) > thread_limit);
}

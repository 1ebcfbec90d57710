/* A forked child answers, and never hangs on a thread or a lock that stayed with its parent. */
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"
#include "threads.h"

enum { SECONDS_UNTIL_HUNG = 60, FORKS = 100 };

static int forking_is_over;

static void search_anew(void) {
    Search search = built_search(700, 20, 3, 5);
    query_exactly(&search);
    free_search(&search);
}

/* The child queries and frees the inherited index, if there is one, and builds its own. */
static void expect_child_to_answer(Search *inherited) {
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(SECONDS_UNTIL_HUNG);
        if (inherited) {
            CHECK(get_max_nXtest_extern(inherited->record, inherited->params) > 0 && !failed());
            query_exactly(inherited);
            extern_free_query_buffers(inherited->record, inherited->params);
            free_search(inherited);
        }
        CHECK(extern_check_platform_device(tested_platform, 0) == 0);
        search_anew();
        exit(EXIT_SUCCESS);
    }
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS);
}

static void keep_querying(const Search *search) {
    while (!__atomic_load_n(&forking_is_over, __ATOMIC_RELAXED)) query_exactly(search);
}

static void keep_building(const Search *search) {
    while (!__atomic_load_n(&forking_is_over, __ATOMIC_RELAXED)) {
        build(search);
        extern_free_resources(search->record, search->params);
    }
}

SCENARIO(fork_after_a_threaded_query) {
    Search search = built_search(20000, 20000, 3, 5);
    query_exactly(&search);
    expect_child_to_answer(&search);
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(fork_after_only_checking_the_device) {
    CHECK(extern_check_platform_device(tested_platform, 0) == 0);
    expect_child_to_answer(NULL);
}

SCENARIO(fork_with_the_device_named_in_the_environment) {
    setenv("BUFFERKDTREE_DEVICE", tested_platform == CPU_PLATFORM ? "cpu" : "opencl:0:0", 1);
    search_anew();
    expect_child_to_answer(NULL);
}

SCENARIO(fork_while_other_threads_query_and_build) {
    Search search = built_search(700, 20, 3, 5);
    Search querying = search_with_k(&search, 5);
    Search building = new_search(5, 1, 3, 5); /* tiny, so that it is often inside a lock */
    Thread threads[2];
    init(&querying);
    init(&building);
    query_exactly(&search);
    start_thread(&threads[0], keep_querying, &querying);
    start_thread(&threads[1], keep_building, &building);
    for (int round = 0; round < FORKS; round++) expect_child_to_answer(&search);
    __atomic_store_n(&forking_is_over, 1, __ATOMIC_RELAXED);
    join_thread(&threads[0]);
    join_thread(&threads[1]);
}

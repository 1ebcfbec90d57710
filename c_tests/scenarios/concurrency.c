/* Calls from several threads. */
#include "scenario.h"
#include "threads.h"

enum { THREADS = 8, ROUNDS = 3 };

static void on_another_thread(void (*work)(const Search *), const Search *search) {
    Thread thread;
    start_thread(&thread, work, search);
    join_thread(&thread);
}

static void free_index(const Search *search) {
    extern_free_resources(search->record, search->params);
}

static void query_in_batches(const Search *search) {
    for (int round = 0; round < ROUNDS; round++) {
        query_exactly(search);
        extern_free_query_buffers(search->record, search->params);
    }
}

static void build_query_and_free(const Search *search) {
    for (int round = 0; round < ROUNDS; round++) {
        init(search);
        build(search);
        query_exactly(search);
        free_index(search);
    }
}

static void query_until_freed(const Search *search) {
    for (query(search); !failed(); query(search)) CHECK(is_exact(search));
    EXPECT_ERROR("record");
    CHECK(is_blank(search));
}

static void expect_no_error_yet(const Search *search) {
    EXPECT_SUCCESS();
    query_exactly(search);
}

SCENARIO(each_call_may_come_from_another_thread) {
    Search search = new_search(700, 20, 3, 5);
    on_another_thread(init, &search);
    on_another_thread(build, &search);
    on_another_thread(query_exactly, &search);
    on_another_thread(free_index, &search);
    query(&search);
    EXPECT_ERROR("record");
    free_search(&search);
}

SCENARIO(threads_query_one_index_with_different_k) {
    const int ks[THREADS] = {1, 2, 5, 10, 16, 17, 33, 101};
    Search shared = built_search(1000, 300, 3, 5), searches[THREADS];
    Thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        searches[i] = search_with_k(&shared, ks[i]);
        init(&searches[i]);
        start_thread(&threads[i], query_in_batches, &searches[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        join_thread(&threads[i]);
        free_search_with_k(&searches[i]);
    }
    free_search(&shared);
}

SCENARIO(threads_run_a_record_each) {
    Search searches[THREADS];
    Thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        searches[i] = new_search(500 + 100 * i, 100, 3, 5);
        start_thread(&threads[i], build_query_and_free, &searches[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        join_thread(&threads[i]);
        free_search(&searches[i]);
    }
}

SCENARIO(an_index_may_be_freed_under_a_running_query) {
    Search search = built_search(1000, 3000, 3, 5);
    Search own = search_with_k(&search, 5);
    TREE_RECORD copy = *search.record;
    Thread thread;
    own.record = &copy;
    init(&own);
    start_thread(&thread, query_until_freed, &own);
    query_in_batches(&search);
    free_index(&search);
    join_thread(&thread);
    free_search_with_k(&own);
    free_search(&search);
}

SCENARIO(the_last_error_belongs_to_its_thread) {
    Search search = built_search(100, 10, 3, 5);
    Search bad = search;
    bad.queries.columns = 2;
    query(&bad);
    on_another_thread(expect_no_error_yet, &search);
    EXPECT_ERROR("column");
    free_search(&search);
}

/* Calls that must succeed. */
#include <limits.h>
#include <string.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "scenario.h"

#define WORKS_WITH(change)                         \
    do {                                           \
        Search search = new_search(700, 20, 3, 5); \
        search.change;                             \
        init(&search);                             \
        build(&search);                            \
        query(&search);                            \
        EXPECT_EXACT(&search);                     \
        free_search(&search);                      \
    } while (0)

SCENARIO(tuning_arguments_never_change_the_answer) {
    WORKS_WITH(depth = 0);
    WORKS_WITH(depth = 9);
    WORKS_WITH(depth = INT_MAX);
    WORKS_WITH(threads = 0);
    WORKS_WITH(threads = 1);
    WORKS_WITH(threads = INT_MAX);
    WORKS_WITH(chunks = 0);
    WORKS_WITH(chunks = 7);
    WORKS_WITH(splitting = SPLITTING_TYPE_LONGEST_BOX);
    WORKS_WITH(point_memory = search.query_memory = 0);
    WORKS_WITH(point_memory = search.query_memory = 0.500004);
    WORKS_WITH(kernels = "/no/such/folder");
}

SCENARIO(k_comes_from_the_params_of_the_query) {
    const int ks[] = {1, 17, 101, 300};
    Search built = built_search(300, 10, 3, 5);
    for (size_t i = 0; i < sizeof ks / sizeof *ks; i++) {
        Search search = search_with_k(&built, ks[i]);
        init(&search);
        query_exactly(&search);
        free_search_with_k(&search);
    }
    free_search(&built);
}

SCENARIO(points_find_themselves_in_a_process_that_flushes_subnormals) {
    Search search = built_search(300, 100, 3, 5);
    memcpy(search.queries.cells, search.points.cells, sizeof(FLOAT_TYPE[100][3]));
#ifdef __SSE__
    /* Flush to zero and denormals are zero, as linking with -ffast-math sets them. */
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(the_device_comes_from_the_build) {
    Search search = built_search(300, 10, 3, 5);
    search.platform = search.device = 99;
    init(&search);
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(spare_output_rows_are_left_alone) {
    Search search = built_search(300, 10, 3, 5);
    for (search.queries.rows = 0; search.queries.rows < 10; search.queries.rows += 7) {
        query_exactly(&search);
        for (int cell = search.queries.rows * 5; cell < 10 * 5; cell++)
            CHECK(search.distances.cells[cell] == 0 && search.indices.cells[cell] == 0);
    }
    free_search(&search);
}

SCENARIO(no_queries_is_no_error) {
    Search search = built_search(300, 1, 3, 5);
    search.queries.rows = search.distances.rows = search.indices.rows = 0;
    query(&search);
    EXPECT_SUCCESS();
    free_search(&search);
}

SCENARIO(points_may_be_overwritten_and_freed_after_the_build) {
    Search search = built_search(700, 20, 3, 5);
    size_t bytes = 700 * 3 * sizeof(FLOAT_TYPE);
    FLOAT_TYPE *given = search.points.cells;
    search.points.cells = memcpy(malloc(bytes), given, bytes); /* for the oracle */
    memset(given, 0xff, bytes);
    query_exactly(&search);
    free(given);
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(queries_go_on_after_their_buffers_are_freed) {
    Search search = built_search(700, 20, 3, 5);
    for (int batch = 0; batch < 3; batch++) {
        extern_free_query_buffers(search.record, search.params);
        query_exactly(&search);
    }
    free_search(&search);
}

SCENARIO(a_batch_may_exceed_one_pass) {
    Search search = new_search(300, 5000, 3, 5);
    search.query_memory = 1e-6;
    init(&search);
    build(&search);
    long pass = get_max_nXtest_extern(search.record, search.params);
    EXPECT_SUCCESS();
    CHECK(pass >= 1 && pass <= (tested_platform == CPU_PLATFORM ? INT_MAX : 4999));
    query_exactly(&search);
    free_search(&search);
}

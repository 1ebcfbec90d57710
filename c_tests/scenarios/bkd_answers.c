/* k-nearest queries through the bkd_ interface: each field of its structs reaches the search. */
#include "indexes.h"
#include "scenario.h"
#include "threads.h"

/* The same cells column by column, backwards, with NaN between them. Free `block` after. */
static bkd_matrix scattered(Floats floats, FLOAT_TYPE **block) {
    ptrdiff_t rows = floats.rows, columns = floats.columns, length = 2 * rows * columns - 1;
    CHECK((*block = malloc(length * sizeof **block)) != NULL);
    FLOAT_TYPE *first = *block + length - 1;
    for (ptrdiff_t cell = 0; cell < length; cell++) (*block)[cell] = NAN;
    for (ptrdiff_t cell = 0; cell < rows * columns; cell++)
        first[-2 * (cell / columns) - 2 * rows * (cell % columns)] = floats.cells[cell];
    return (bkd_matrix){first, BKD_FLOAT, rows, columns, -2, -2 * rows};
}

SCENARIO(bkd_strided_input_is_copied_and_answered_as_packed_input) {
    Search search = new_search(700, 90, 3, 5);
    FLOAT_TYPE *block, copy[700 * 3];
    bkd_index *index;
    bkd_index_options options = index_options();
    bkd_matrix points = scattered(search.points, &block);
    EXPECT_OK(bkd_index_build(&points, &options, &index));
    free(block);
    EXPECT_OK(bkd_index_copy_points(index, copy, 700 * 3));
    CHECK(memcmp(copy, search.points.cells, sizeof copy) == 0);

    int64_t wide[90 * 5];
    bkd_matrix queries = scattered(search.queries, &block);
    EXPECT_OK(bkd_index_query(index, &queries, 5, NULL, search.distances.cells, NULL, 90 * 5));
    EXPECT_OK(bkd_index_query(index, &queries, 5, NULL, NULL, wide, 90 * 5));
    for (int cell = 0; cell < 90 * 5; cell++) search.indices.cells[cell] = (int)wide[cell];
    EXPECT_EXACT(&search);

    queries.row_stride = 0;
    EXPECT_OK(bkd_index_query(index, &queries, 5, NULL, NULL, wide, 90 * 5));
    for (int cell = 0; cell < 90 * 5; cell++) CHECK(wide[cell] == search.indices.cells[cell % 5]);
    free(block);
    bkd_index_free(index);
    free_unbuilt_search(&search);
}

SCENARIO(bkd_query_options_take_effect) {
    FLOAT_TYPE points[] = {0, 0, 0, 3, 4, 0, 0, 0, 6, 0, 0, 0}, origin[] = {0, 0, 0}, distances[4];
    int rows[4];
    Search search = {.k = 3, .queries = {origin, 1, 3}};
    search.distances.cells = distances;
    search.indices.cells = rows;
    bkd_index *index = index_of((Floats){points, 4, 3});

    bkd_query_options options = query_options();
    options.mask = (uint8_t[]){1, 0, 0, 0};
    options.mask_length = 4;
    options.validate = 1;
    EXPECT_OK(query_index(index, &search, options));
    CHECK(SAME(rows, int, 3, 1, 2) && SAME(distances, FLOAT_TYPE, 0, 5, 6));

    options.bound = 6;
    options.missing_index = 4;
    EXPECT_OK(query_index(index, &search, options));
    CHECK(SAME(rows, int, 3, 1, 4) && SAME(distances, FLOAT_TYPE, 0, 5, INFINITY));

    options.bound = INFINITY;
    options.return_keys = 1;
    options.key_bounds = (double[]){25};
    EXPECT_OK(query_index(index, &search, options));
    CHECK(SAME(rows, int, 3, 1, 4) && SAME(distances, FLOAT_TYPE, 0, 25, INFINITY));

    options = query_options();
    EXPECT_OK(bkd_index_query_self(index, 1, &options, distances, rows, 4));
    CHECK(SAME(rows, int, 3, 0, 0, 0) && SAME(distances, FLOAT_TYPE, 0, 5, 6, 0));

    options.p = 1;
    EXPECT_OK(query_index(index, &search, options));
    CHECK(SAME(rows, int, 0, 3, 2));
    options.p = 3; /* No device has kernels for it, so the CPU answers. */
    EXPECT_OK(query_index(index, &search, options));
    CHECK(rows[0] == 0);

    options = query_options();
    options.first_row = 1000;
    origin[0] = origin[1] = MAX_FLOAT_TYPE;
    EXPECT_STATUS(query_index(index, &search, options), BKD_ERROR_RANGE, "row 1000", "overflow");
    bkd_index_free(index);
}

static const bkd_index *shared_index;
static bkd_progress *shared_progress;

/* A failure between successes shows that each thread has its own last error. */
static void query_and_fail(const Search *search) {
    bkd_query_options options = query_options();
    options.progress = shared_progress;
    char wanted[32];
    sprintf(wanted, "k = -%d ", search->k);
    for (int round = 0; round < 3; round++) {
        EXPECT_OK(query_index(shared_index, search, options));
        EXPECT_REFUSAL(bkd_index_query_self(shared_index, -search->k, NULL, NULL, NULL, 0), wanted);
    }
    CHECK(is_exact(search));
}

SCENARIO(bkd_threads_share_an_index_its_counters_and_a_progress_handle) {
    Search search = new_search(300, 20, 3, 1), own[8];
    Thread threads[8];
    bkd_stats *stats;
    bkd_index *index = index_of(search.points);
    shared_index = index;
    EXPECT_OK(bkd_progress_create(&shared_progress));
    EXPECT_OK(bkd_index_get_stats(index, &stats));
    for (int thread = 0; thread < 8; thread++) {
        own[thread] = search_with_k(&search, 2 + thread);
        start_thread(&threads[thread], query_and_fail, &own[thread]);
    }
    for (int thread = 0; thread < 8; thread++) {
        join_thread(&threads[thread]);
        free_search_with_k(&own[thread]);
    }
    EXPECT_SUCCESS();
    CHECK(bkd_progress_done(shared_progress) == 8 * 3 * 20);

    bkd_query_options options = query_options();
    options.progress = shared_progress;
    bkd_progress_cancel(shared_progress);
    EXPECT_STATUS(query_index(index, &search, options), BKD_ERROR_CANCELLED, "cancelled");
    query_index_exactly(index, &search);
    bkd_progress_free(shared_progress);

    bkd_index_free(index);
    CHECK(counter(stats, "queries") == 8 * 3 * 20 + 20 && counter(stats, "distances_computed") > 0);
    CHECK((counter(stats, "bytes_to_device") > 0) == (tested_platform != CPU_PLATFORM));
    bkd_stats_free(stats);
    free_unbuilt_search(&search);
}

SCENARIO(bkd_outer_product_multiplies_every_pair) {
    const FLOAT_TYPE a[] = {1, -2}, b[] = {3, 0.5, 7};
    FLOAT_TYPE product[6];
    const char *device = index_options().device;
    EXPECT_OK(bkd_outer_product(a, 2, b, 3, BKD_FLOAT, device, product, 6));
    CHECK(SAME(product, FLOAT_TYPE, 3, 0.5, 7, -6, -1, -14));
    EXPECT_REFUSAL(bkd_outer_product(a, 2, b, 3, BKD_FLOAT, device, product, 5), NUMBER(6),
                   NUMBER(5));
    EXPECT_REFUSAL(bkd_outer_product(a, 2, NULL, 3, BKD_FLOAT, device, product, 6), "null");
    EXPECT_REFUSAL(bkd_outer_product(product, 2, b, 3, BKD_FLOAT, device, product, 6), "overlap");
}

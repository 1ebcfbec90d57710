/* Bad input: the message names the cause, the outputs are blanked, and the index survives. */
#include <limits.h>

#include "scenario.h"

#define QUERY_FAILS(search, change, ...) \
    do {                                 \
        Search bad = (search);           \
        bad.change;                      \
        query(&bad);                     \
        EXPECT_ERROR(__VA_ARGS__);       \
        CHECK(is_blank(&bad));           \
    } while (0)

/* Every call from the first that fails reports the same cause. */
#define SET_UP_FAILS(change, ...)                                              \
    do {                                                                       \
        Search search = new_search(100, 10, 3, 5);                             \
        Search bad = search;                                                   \
        FLOAT_TYPE points[100 * 3];                                            \
        bad.points.cells = memcpy(points, search.points.cells, sizeof points); \
        bad.change;                                                            \
        init(&bad);                                                            \
        if (failed()) EXPECT_ERROR(__VA_ARGS__);                               \
        build(&bad);                                                           \
        EXPECT_ERROR(__VA_ARGS__);                                             \
        query(&bad);                                                           \
        EXPECT_ERROR(__VA_ARGS__);                                             \
        CHECK(is_blank(&bad));                                                 \
        init(&search);                                                         \
        build(&search);                                                        \
        survives(&search);                                                     \
    } while (0)

static void survives(Search *search) {
    query_exactly(search);
    free_search(search);
}

#define POINTS "point|Xtrain"
#define QUERIES "quer|Xtest"

SCENARIO(non_finite_points_are_named) {
    SET_UP_FAILS(points.cells[0] = NAN, POINTS, "row " NUMBER(0));
    SET_UP_FAILS(points.cells[47 * 3 + 1] = INFINITY, POINTS, "row " NUMBER(47));
    SET_UP_FAILS(points.cells[99 * 3 + 2] = -INFINITY, POINTS, "row " NUMBER(99));
}

SCENARIO(non_finite_queries_are_named_and_the_others_answered) {
    const FLOAT_TYPE values[] = {NAN, INFINITY, -INFINITY};
    const char *rows[] = {"row " NUMBER(0), "row " NUMBER(2500), "row " NUMBER(5000)};
    Search search = built_search(100, 5001, 3, 5), clean = search_with_k(&search, 5);
    init(&clean);
    query_exactly(&clean);
    for (int place = 2; place >= 0; place--) {
        search.queries.cells[place * 2500 * 3 + place] = values[place];
        query(&search);
        EXPECT_ERROR(QUERIES, rows[place]);
        for (int slot = 0; slot < 5001 * 5; slot++) {
            int is_bad = slot / 5 % 2500 == 0 && slot / 5 >= place * 2500;
            CHECK(search.indices.cells[slot] == (is_bad ? -1 : clean.indices.cells[slot]));
            FLOAT_TYPE distance = search.distances.cells[slot];
            CHECK(is_bad ? isnan(distance) : distance == clean.distances.cells[slot]);
        }
    }
    for (int place = 0; place < 3; place++) search.queries.cells[place * 2500 * 3 + place] = 0;
    free_search_with_k(&clean);
    survives(&search);
}

SCENARIO(only_a_distance_beyond_the_float_type_is_refused) {
    Search search = built_search(100, 10, 3, 5);
    search.queries.cells[7 * 3] = MAX_FLOAT_TYPE;
    query(&search);
    CHECK(!failed() && search.distances.cells[7 * 5] == MAX_FLOAT_TYPE);
    QUERY_FAILS(search, queries.cells[7 * 3 + 1] = MIN_FLOAT_TYPE, NUMBER(7), "f64|rescal");
    search.queries.cells[7 * 3] = search.queries.cells[7 * 3 + 1] = 0;
    survives(&search);
}

SCENARIO(k_out_of_range_states_k_and_n) {
    const int ks[] = {0, -1, 101, INT_MAX};
    const char *stated[] = {NUMBER(0), "-" NUMBER(1), NUMBER(101), NUMBER(2147483647)};
    Search search = built_search(100, 10, 3, 5);
    for (int i = 0; i < 4; i++) {
        Search other = search_with_k(&search, ks[i] == 101 ? 101 : 5);
        other.k = ks[i];
        init(&other);
        if (failed()) EXPECT_ERROR("\\bk\\b", stated[i]);
        query(&other);
        EXPECT_ERROR("\\bk\\b", stated[i], NUMBER(100));
        CHECK(is_blank(&other));
        free_search_with_k(&other);
    }
    survives(&search);
}

SCENARIO(unusable_points_are_refused) {
    SET_UP_FAILS(points.cells = NULL, POINTS, "null");
    SET_UP_FAILS(points.rows = 0, POINTS);
    SET_UP_FAILS(points.rows = -7, POINTS, "-" NUMBER(7));
    SET_UP_FAILS(points.columns = 0, "column", NUMBER(0));
    SET_UP_FAILS(points.columns = -7, "-" NUMBER(7));
    SET_UP_FAILS(points.columns = 4097, NUMBER(4097), "4,?096");
    SET_UP_FAILS(points.rows = bad.points.columns = INT_MAX, NUMBER(2147483647));
}

SCENARIO(bad_options_are_reported_by_every_later_call) {
    SET_UP_FAILS(depth = -7, "depth", "-" NUMBER(7));
    SET_UP_FAILS(threads = -7, "threads", "-" NUMBER(7));
    SET_UP_FAILS(chunks = -7, "chunks", "-" NUMBER(7));
    SET_UP_FAILS(platform = -7, "platform", "-" NUMBER(7));
    SET_UP_FAILS(splitting = 7, "splitting", NUMBER(7));
    SET_UP_FAILS(point_memory = -0.25, "mem", "-0\\.25");
    SET_UP_FAILS(query_memory = NAN, "mem", "nan");
    SET_UP_FAILS(point_memory = 0.4501, "mem", "0\\.4501");
    SET_UP_FAILS(query_memory = 55, "mem", NUMBER(55)); /* a percentage, not a fraction */
}

SCENARIO(wrong_shapes_state_expected_and_received) {
    Search search = built_search(100, 10, 3, 5);
    QUERY_FAILS(search, queries.columns = 2, "column", NUMBER(3), NUMBER(2));
    QUERY_FAILS(search, queries.columns = 0, "column", NUMBER(3), NUMBER(0));
    QUERY_FAILS(search, distances.rows = 9, "distances", NUMBER(10), NUMBER(9));
    QUERY_FAILS(search, indices.rows = 9, "indices", NUMBER(10), NUMBER(9));
    QUERY_FAILS(search, distances.columns = 4, "distances", NUMBER(5), NUMBER(4));
    QUERY_FAILS(search, indices.columns = 4, "indices", NUMBER(5), NUMBER(4));
    search.queries.rows = search.distances.rows = search.indices.rows = 8;
    QUERY_FAILS(search, distances.columns = 6, "distances", NUMBER(5), NUMBER(6));
    QUERY_FAILS(search, indices.columns = 6, "indices", NUMBER(5), NUMBER(6));
    survives(&search);
}

SCENARIO(negative_sizes_are_refused) {
    Search search = built_search(100, 10, 3, 5);
    QUERY_FAILS(search, queries.rows = -7, QUERIES, "-" NUMBER(7));
    QUERY_FAILS(search, queries.columns = -7, QUERIES, "-" NUMBER(7));
    QUERY_FAILS(search, distances.rows = -7, "distances", "-" NUMBER(7));
    QUERY_FAILS(search, indices.columns = INT_MIN, "indices", "-" NUMBER(2147483648));
    /* Their product is positive. */
    QUERY_FAILS(search, indices.rows = bad.indices.columns = -700, "indices", "-" NUMBER(700));
    survives(&search);
}

SCENARIO(null_pointers_are_named) {
    Search search = built_search(100, 10, 3, 5);
    QUERY_FAILS(search, queries.cells = NULL, QUERIES, "null");
    QUERY_FAILS(search, distances.cells = NULL, "distances", "null");
    QUERY_FAILS(search, indices.cells = NULL, "indices", "null");
    QUERY_FAILS(search, record = NULL, "record", "null");
    QUERY_FAILS(search, params = NULL, "params", "null");
    survives(&search);
    SET_UP_FAILS(record = NULL, "record", "null");
    SET_UP_FAILS(params = NULL, "params", "null");
}

SCENARIO(overlapping_arrays_are_refused) {
    Search search = built_search(100, 10, 3, 3);
    QUERY_FAILS(search, queries.cells = bad.distances.cells, QUERIES, "distances", "overlap");
    survives(&search);
}

SCENARIO(a_failed_init_fails_the_queries_that_use_it) {
    Search search = built_search(100, 10, 3, 5);
    Search other = search_with_k(&search, 5);
    other.splitting = 7;
    init(&other);
    EXPECT_ERROR("splitting");
    QUERY_FAILS(search, params = other.params, "splitting", NUMBER(7));
    free_search_with_k(&other);
    survives(&search);
}

SCENARIO(a_failed_build_keeps_its_cause_past_other_errors) {
    Search search = new_search(100, 10, 3, 5);
    search.points.cells[47 * 3] = INFINITY;
    init(&search);
    build(&search);
    EXPECT_ERROR("row " NUMBER(47));
    QUERY_FAILS(search, record = NULL, "null");

    TREE_RECORD copy = *search.record;
    CHECK(get_max_nXtest_extern(&copy, search.params) == INT_MAX);
    EXPECT_ERROR("row " NUMBER(47));
    QUERY_FAILS(search, record = &copy, "row " NUMBER(47));
    free_search(&search);
}

SCENARIO(freeing_keeps_the_last_error) {
    Search search = built_search(100, 10, 3, 5);
    search.queries.columns = 2;
    query(&search);
    extern_free_query_buffers(search.record, search.params);
    free_search(&search);
    EXPECT_ERROR("column");
}

#undef neighbors_extern

SCENARIO(the_other_float_type_is_refused) {
    Search search = built_search(100, 10, 3, 1);
    int row = 0;
#if USE_DOUBLE > 0
    float point[3] = {0}, distance = 0;
    neighbors_extern(point, 1, 3, &distance, 1, 1, &row, 1, 1, search.record, search.params);
#else
    double point[3] = {0}, distance = 0;
    neighbors_extern_f64(point, 1, 3, &distance, 1, 1, &row, 1, 1, search.record, search.params);
#endif
    EXPECT_ERROR("f32|float", "f64|double");
    CHECK(isnan(distance) && row == -1);
    survives(&search);
}

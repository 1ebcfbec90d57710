/* Padding, the row of an error, queries from a reader, and merging the answers of two indexes. */
#include "indexes.h"
#include "scenario.h"

static FLOAT_TYPE line[] = {1, 0, 5};

SCENARIO(bkd_invalid_queries_are_named_or_padded) {
    bkd_index *index = index_of((Floats){line, 3, 1});
    bkd_matrix queries = packed((Floats){(FLOAT_TYPE[]){4, NAN, 0}, 3, 1});
    bkd_query_options options = query_options();
    FLOAT_TYPE distances[3];
    int32_t rows[3];

    options.first_row = 100;
    EXPECT_REFUSAL(bkd_index_query(index, &queries, 1, &options, distances, rows, 3), NUMBER(101));
    CHECK(bkd_last_error_row() == 101);
    options.padding = BKD_PAD_INVALID;
    EXPECT_OK(bkd_index_query(index, &queries, 1, &options, distances, rows, 3));
    CHECK(bkd_last_error_row() == -1);
    CHECK(SAME(rows, int32_t, 2, -1, 1) && SAME(distances, FLOAT_TYPE, 1, INFINITY, 0));
    options.padding = 4;
    EXPECT_REFUSAL(bkd_index_query(index, &queries, 1, &options, distances, rows, 3), "padding");
    bkd_index_free(index);
}

SCENARIO(bkd_a_large_k_is_padded_on_request) {
    bkd_index *index = index_of((Floats){line, 3, 1});
    bkd_matrix query = packed((Floats){line, 1, 1});
    bkd_query_options options = query_options();
    int32_t rows[9];

    EXPECT_REFUSAL(bkd_index_query(index, &query, 5, &options, NULL, rows, 5), "k = 5");
    options.padding = BKD_PAD_LARGE_K;
    EXPECT_OK(bkd_index_query(index, &query, 5, &options, NULL, rows, 5));
    CHECK(SAME(rows, int32_t, 0, 1, 2, -1, -1));
    EXPECT_OK(bkd_index_query_self(index, 3, &options, NULL, rows, 9));
    CHECK(SAME(rows, int32_t, 1, 2, -1, 0, 2, -1, 0, 1, -1));
    bkd_index_free(index);
}

static int32_t read_integers(void *context, size_t first, size_t count, void *rows) {
    for (size_t row = 0; row < count; row++) {
        int value = ((int *)context)[first + row];
        if (value < 0) return 1;
        ((FLOAT_TYPE *)rows)[row] = (FLOAT_TYPE)value;
    }
    return 0;
}

SCENARIO(bkd_a_reader_supplies_the_queries_of_a_radius_search) {
    bkd_index *index = index_of((Floats){line, 3, 1});
    bkd_matrix queries = packed((Floats){NULL, 2, 1});
    bkd_radius_options options = radius_options();
    bkd_neighbors *found;
    const double one = 1;
    int integers[] = {4, 0};

    options.reader = read_integers;
    options.reader_context = integers;
    EXPECT_OK(bkd_index_query_radius(index, &queries, &one, 1, &options, &found));
    CHECK(SAME(bkd_neighbors_offsets(found), int64_t, 0, 1, 3));
    CHECK(SAME(bkd_neighbors_indices(found), int64_t, 2, 1, 0));
    bkd_neighbors_free(found);

    integers[1] = -1;
    CHECK(bkd_index_query_radius(index, &queries, &one, 1, &options, &found) == BKD_ERROR_CANCELLED);
    queries.data = line;
    EXPECT_REFUSAL(bkd_index_query_radius(index, &queries, &one, 1, &options, &found), "reader");
    bkd_index_free(index);
}

SCENARIO(bkd_keyed_neighbors_merge_by_key_and_then_by_row) {
    FLOAT_TYPE keys[] = {1, 9, 2, 3}, other_keys[] = {2, 2.5};
    int64_t rows[] = {4, 2, 6, 1}, other_rows[] = {5, 7};
    int16_t exponents[4] = {0}, other_exponents[2] = {0};
    bkd_keyed_neighbors nearest = {.keys = keys, .exponents = exponents, .rows = rows, .float_type = BKD_FLOAT, .queries = 2, .k = 2};
    bkd_keyed_neighbors other = nearest;
    other.keys = other_keys, other.exponents = other_exponents, other.rows = other_rows, other.queries = 1;

    EXPECT_OK(bkd_keyed_neighbors_merge(&nearest, &other, (int64_t[]){1}));
    CHECK(SAME(keys, FLOAT_TYPE, 1, 9, 2, 2) && SAME(rows, int64_t, 4, 2, 5, 6));
    EXPECT_REFUSAL(bkd_keyed_neighbors_merge(&nearest, &other, (int64_t[]){2}), NUMBER(2));
    EXPECT_REFUSAL(bkd_keyed_neighbors_merge(&nearest, &other, NULL), "expected 2, received 1");
    EXPECT_REFUSAL(bkd_keyed_neighbors_merge(&nearest, &nearest, NULL), "overlap");
}

SCENARIO(bkd_a_build_can_skip_rows_or_have_none) {
    FLOAT_TYPE values[] = {3, NAN, 5}, distances[3];
    int64_t rows[3];
    bkd_matrix points = packed((Floats){values, 3, 1});
    bkd_index_options options;
    bkd_index_info info;
    bkd_index *index;
    EXPECT_OK(bkd_index_options_init(&options, sizeof options));
    options.skip_invalid = 1;
    EXPECT_OK(bkd_index_build(&points, &options, &index));
    EXPECT_OK(bkd_index_get_info(index, &info, sizeof info));
    CHECK(info.points == 3 && info.skipped == 1);
    EXPECT_OK(bkd_index_query_self(index, 1, NULL, distances, rows, 3));
    CHECK(SAME(rows, int64_t, 2, -1, 0) && distances[0] == 2);
    bkd_index_free(index);

    points.rows = 0;
    EXPECT_OK(bkd_index_build(&points, NULL, &index));
    EXPECT_OK(bkd_index_save_cancellable(index, "empty", NULL));
    bkd_index_free(index);
    EXPECT_OK(bkd_index_load("empty", NULL, &index));
    EXPECT_OK(bkd_index_get_info(index, &info, sizeof info));
    CHECK(info.points == 0 && info.columns == 1);
    bkd_index_free(index);
}

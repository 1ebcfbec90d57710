/* Matrices of any number type, tables given by columns, and the ranks of a query. */
#include "indexes.h"
#include "scenario.h"

SCENARIO(bkd_a_query_is_rounded_only_on_request) {
    const float cells[] = {1e6f, 0, 1e6f + 0.0625f, 0.01f, 0, 0};
    const double spot[] = {1e6 + 0.031, 0.007};
    const bkd_matrix points = {cells, BKD_F32, 3, 2, 2, 1}, query = {spot, BKD_F64, 1, 2, 2, 1};
    bkd_query_options options = query_options();
    bkd_index *index, *wide;
    float distances[3];
    double exact[3];
    int32_t rows[3];

    EXPECT_OK(bkd_index_build(&points, NULL, &index));
    EXPECT_OK(bkd_index_widen(index, &wide));
    EXPECT_OK(bkd_index_query(wide, &query, 3, &options, exact, NULL, 3));
    EXPECT_OK(bkd_index_query(index, &query, 3, &options, distances, rows, 3));
    CHECK(SAME(rows, int32_t, 1, 0, 2));
    CHECK(SAME(distances, float, (float)exact[0], (float)exact[1], (float)exact[2]));
    options.round_queries = 1;
    EXPECT_OK(bkd_index_query(index, &query, 3, &options, NULL, rows, 3));
    CHECK(SAME(rows, int32_t, 0, 1, 2));
    bkd_index_free(wide);
    bkd_index_free(index);
}

SCENARIO(bkd_an_integer_that_f64_cannot_hold_is_refused) {
    const int64_t times[] = {INT64_C(1) << 60, (INT64_C(1) << 60) + 100};
    bkd_matrix points = {times, BKD_I64, 2, 1, 1, 1};
    bkd_query_options options = query_options();
    bkd_index_info info;
    bkd_index *index;

    EXPECT_REFUSAL(bkd_index_build(&points, NULL, &index), NUMBER(1), "offset");
    points.rows = 1;
    EXPECT_OK(bkd_index_build(&points, NULL, &index));
    EXPECT_OK(bkd_index_get_info(index, &info, sizeof info));
    CHECK(info.float_type == BKD_F64);
    points.rows = 2;
    options.first_row = 40;
    EXPECT_REFUSAL(bkd_index_query(index, &points, 1, &options, NULL, NULL, 2), "offset");
    CHECK(bkd_last_error_row() == 41);
    bkd_index_free(index);
}

SCENARIO(bkd_columns_may_differ_in_type_order_unit_and_gaps) {
    /* Each record is a big-endian int16_t after one byte, and then whether it is missing. */
    uint8_t records[] = {9, 0, 3, 0, 9, 1, 0, 0, 9, 0, 0, 1};
    const float kilometres[] = {0.5f, 2, 4};
    const bkd_column columns[] = {{records + 1, 4, records + 3, 4, 1, BKD_I16, 1},
                                  {kilometres + 2, -4, NULL, 0, 1000, BKD_F32, 0}};
    const bkd_matrix table = {columns, BKD_COLUMNS, 3, 2, 0, 0};
    double copy[6];
    int32_t is_exact = 0;

    EXPECT_OK(bkd_matrix_copy(&table, "table", 0, BKD_F64, copy, 6, &is_exact));
    CHECK(is_exact && copy[0] == 3 && copy[1] == 4000 && copy[2] == 256 && copy[3] == 2000);
    CHECK(isnan(copy[4]) && copy[5] == 500);
    EXPECT_REFUSAL(bkd_matrix_copy(&table, "table", 0, BKD_F64, copy, 5, NULL), "capacity");
    EXPECT_REFUSAL(bkd_matrix_copy(&table, "table", 0, BKD_F32, (void *)kilometres, 6, NULL), "overlap");
}

SCENARIO(bkd_a_dynamic_index_refuses_to_round_until_it_is_widened) {
    const double spots[] = {0.5, 0.1, 1e300};
    bkd_matrix none = {NULL, BKD_F32, 0, 1, 1, 1}, added = {spots, BKD_F64, 1, 1, 1, 1};
    bkd_dynamic *index, *wide;
    int32_t is_exact = 1;
    int64_t ids[3];
    float rounded[3];

    EXPECT_OK(bkd_dynamic_build(&none, NULL, &index));
    EXPECT_OK(bkd_dynamic_add(index, &added, NULL, ids));
    added.rows = 3;
    EXPECT_REFUSAL(bkd_dynamic_add(index, &added, NULL, ids), NUMBER(1), "f32");
    EXPECT_OK(bkd_matrix_copy(&added, "spots", 0, BKD_F32, NULL, 0, &is_exact));
    CHECK(!is_exact);
    EXPECT_REFUSAL(bkd_matrix_copy(&added, "spots", 10, BKD_F32, rounded, 3, NULL), "spots", NUMBER(12));
    EXPECT_OK(bkd_dynamic_widen(index, &wide));
    EXPECT_OK(bkd_dynamic_add(wide, &added, NULL, ids));
    CHECK(SAME(ids, int64_t, 1, 2, 3));
    bkd_dynamic_free(wide);
    bkd_dynamic_free(index);
}

SCENARIO(bkd_ranks_pick_neighbours) {
    bkd_index *index = index_of((Floats){(FLOAT_TYPE[]){1, 0, 5}, 3, 1});
    bkd_query_options options = query_options();
    int32_t rows[3];

    options.ranks = (size_t[]){1};
    options.rank_count = 1;
    EXPECT_OK(bkd_index_query_self(index, 2, &options, NULL, rows, 3));
    CHECK(SAME(rows, int32_t, 2, 2, 1));
    EXPECT_REFUSAL(bkd_index_query_self(index, 1, &options, NULL, rows, 3), "ranks");
    bkd_index_free(index);
}

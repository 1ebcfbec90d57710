/* Dividing points among indexes, routing queries to them, and finishing merged keys. */
#include "indexes.h"
#include "scenario.h"

SCENARIO(bkd_points_are_divided_and_queries_routed) {
    FLOAT_TYPE values[] = {9, 1, NAN, 6, 2}, boxes[4];
    bkd_index *shards[] = {index_of((Floats){(FLOAT_TYPE[]){1, 2}, 2, 1}), index_of((Floats){(FLOAT_TYPE[]){9, 6}, 2, 1})};
    bkd_matrix points = packed((Floats){values, 5, 1}), queries = packed((Floats){(FLOAT_TYPE[]){5, 0}, 2, 1});
    bkd_sharding sharding = {.like = shards[0], .shards = 2, .p = 2, .first_row = 100};
    bkd_split split;
    bkd_neighbors *lists;

    EXPECT_OK(bkd_sharding_choose_splits(&sharding, &points, (int64_t[]){100, 101, 102, 103, 104}, &split));
    CHECK(split.column == 0 && split.value == 6 && split.row == 103);
    EXPECT_REFUSAL(bkd_sharding_divide(&sharding, &points, &split, &lists), NUMBER(102));
    sharding.padding = BKD_PAD_INVALID;
    EXPECT_OK(bkd_sharding_divide(&sharding, &points, &split, &lists));
    CHECK(SAME(bkd_neighbors_offsets(lists), int64_t, 0, 2, 4) && SAME(bkd_neighbors_indices(lists), int64_t, 1, 4, 0, 3));
    bkd_neighbors_free(lists);
    split.column = 1;
    EXPECT_REFUSAL(bkd_sharding_divide(&sharding, &points, &split, &lists), "column of a split");

    EXPECT_REFUSAL(bkd_index_copy_bounds(shards[0], boxes, 4), "expected 2, received 4");
    for (int shard = 0; shard < 2; shard++) EXPECT_OK(bkd_index_copy_bounds(shards[shard], boxes + 2 * shard, 2));
    CHECK(SAME(boxes, FLOAT_TYPE, 1, 2, 6, 9));
    EXPECT_OK(bkd_sharding_route(&sharding, &queries, boxes, NULL, 0, &lists));
    CHECK(SAME(bkd_neighbors_offsets(lists), int64_t, 0, 1, 2) && SAME(bkd_neighbors_indices(lists), int64_t, 1, 0));
    bkd_neighbors_free(lists);
    EXPECT_OK(bkd_sharding_route(&sharding, &queries, boxes, (double[]){3}, 1, &lists));
    CHECK(SAME(bkd_neighbors_offsets(lists), int64_t, 0, 2, 3) && SAME(bkd_neighbors_indices(lists), int64_t, 0, 1, 0));
    bkd_neighbors_free(lists);
    EXPECT_REFUSAL(bkd_sharding_route(&sharding, &queries, boxes, (double[]){3, 3, 3}, 3, &lists), "expected 2, received 3");

    FLOAT_TYPE keys[] = {4, 9, 16, INFINITY};
    bkd_keyed_neighbors nearest = {keys, (int16_t[]){0, 0, 0, 0}, (int64_t[]){0, 1, 2, 5}, BKD_FLOAT, 2, 2};
    EXPECT_OK(bkd_sharding_finish(&sharding, &nearest, 5));
    CHECK(SAME(keys, FLOAT_TYPE, 2, 3, 4, INFINITY));
    CHECK(bkd_sharding_finish(&sharding, &nearest, 6) == BKD_ERROR_RANGE && bkd_last_error_row() == 101);
    bkd_index_free(shards[0]);
    bkd_index_free(shards[1]);
}

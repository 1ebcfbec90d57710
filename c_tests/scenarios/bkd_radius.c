/* Radius queries and other metrics through the bkd_ interface. */
#include "indexes.h"
#include "scenario.h"

static FLOAT_TYPE line[] = {1, 0, 0, 5};

SCENARIO(bkd_radius_lists_follow_their_options_and_outlive_the_index) {
    bkd_index *index = index_of((Floats){line, 4, 1});
    bkd_matrix queries = packed((Floats){(FLOAT_TYPE[]){0, 3, 5}, 3, 1});
    bkd_radius_options options = radius_options();
    bkd_neighbors *found;
    const double one = 1, each[] = {1, 1, 4};

    options.listing = BKD_LIST_BY_ROW | BKD_LIST_NO_DISTANCES;
    options.mask = (uint8_t[]){0, 1, 0, 0};
    options.mask_length = 4;
    EXPECT_OK(bkd_index_query_radius(index, &queries, &one, 1, &options, &found));
    CHECK(SAME(bkd_neighbors_offsets(found), int64_t, 0, 2, 2, 3));
    CHECK(SAME(bkd_neighbors_indices(found), int64_t, 0, 2, 3) && !bkd_neighbors_distances(found));
    bkd_neighbors_free(found);

    options = radius_options();
    options.listing = BKD_LIST_PAIRS_ONCE;
    EXPECT_OK(bkd_index_query_radius_self(index, &one, 1, &options, &found));
    CHECK(SAME(bkd_neighbors_offsets(found), int64_t, 0, 2, 3, 3, 3));
    CHECK(SAME(bkd_neighbors_indices(found), int64_t, 1, 2, 2));
    bkd_neighbors_free(found);
    EXPECT_REFUSAL(bkd_index_query_radius(index, &queries, &one, 1, &options, &found), "pairs");
    CHECK(found == NULL);
    options.listing = 8;
    EXPECT_REFUSAL(bkd_index_query_radius_self(index, &one, 1, &options, &found), "listing");
    EXPECT_REFUSAL(bkd_index_query_radius(index, &queries, each, 2, NULL, &found),
                   "expected 3, received 2");

    bkd_matrix none = packed((Floats){NULL, 0, 1});
    EXPECT_OK(bkd_index_query_radius(index, &none, &one, 1, NULL, &found));
    CHECK(*bkd_neighbors_offsets(found) == 0);
    bkd_neighbors_free(found);

    EXPECT_OK(bkd_index_query_radius(index, &queries, each, 3, NULL, &found));
    bkd_index_free(index);
    CHECK(SAME(bkd_neighbors_offsets(found), int64_t, 0, 3, 3, 5));
    CHECK(SAME(bkd_neighbors_indices(found), int64_t, 1, 2, 0, 3, 0));
    CHECK(SAME(bkd_neighbors_distances(found), FLOAT_TYPE, 0, 0, 1, 0, 4));
    bkd_neighbors_free(found);
}

SCENARIO(bkd_a_reused_result_holds_only_the_latest_lists) {
    bkd_index *index = index_of((Floats){line, 4, 1}), *other;
    bkd_matrix queries = packed((Floats){(FLOAT_TYPE[]){0, 3, 5}, 3, 1});
    bkd_radius_options options = radius_options();
    bkd_neighbors *found = NULL;
    const double one = 1, all = 9;

    options.listing = BKD_LIST_REUSE;
    EXPECT_OK(bkd_index_query_radius(index, &queries, &all, 1, &options, &found));
    CHECK(SAME(bkd_neighbors_offsets(found), int64_t, 0, 4, 8, 12));
    const int64_t *memory = bkd_neighbors_indices(found);
    queries.rows = 2;
    EXPECT_OK(bkd_index_query_radius(index, &queries, &one, 1, &options, &found));
    CHECK(SAME(bkd_neighbors_offsets(found), int64_t, 0, 3, 3));
    CHECK(bkd_neighbors_indices(found) == memory && SAME(memory, int64_t, 1, 2, 0));
    CHECK(SAME(bkd_neighbors_distances(found), FLOAT_TYPE, 0, 0, 1));

    for (int32_t type = 0; type < 2; type++) {
        const void *cells = type ? (void *)(float[]){0, 0.5} : (void *)(double[]){0, 0.5};
        bkd_matrix points = {cells, type ? BKD_F32 : BKD_F64, 2, 1, 1, 1};
        EXPECT_OK(bkd_index_build(&points, NULL, &other));
        EXPECT_OK(bkd_index_query_radius_self(other, &one, 1, &options, &found));
        const void *distances = bkd_neighbors_distances(found);
        CHECK(type ? SAME(distances, float, 0.5, 0.5) : SAME(distances, double, 0.5, 0.5));
        bkd_index_free(other);
    }

    /* The leak check sees that a failure frees it. */
    const double *inside = (const double *)bkd_neighbors_indices(found);
    EXPECT_REFUSAL(bkd_index_query_radius(index, &queries, inside, 1, &options, &found),
                   "radii and neighbors overlap");
    CHECK(found == NULL);
    EXPECT_OK(bkd_index_query_radius(index, &queries, &one, 1, &options, &found));
    EXPECT_REFUSAL(bkd_index_query_radius(NULL, &queries, &one, 1, &options, &found), "index");
    CHECK(found == NULL);
    bkd_index_free(index);
}

SCENARIO(bkd_counts_of_neighbors_and_of_weighted_pairs) {
    bkd_index *index = index_of((Floats){line, 4, 1});
    bkd_matrix queries = packed((Floats){line, 3, 1});
    bkd_radius_options options = radius_options();
    const double radii[] = {0, 1, 4}, of_queries[] = {1, 10, 100}, of_points[] = {1, 2, 3, 4};
    int64_t counts[] = {-1, -1, -1, -1};
    uint64_t pairs[3];
    double sums[3];

    EXPECT_OK(bkd_index_count_radius(index, &queries, radii, 3, NULL, counts, 4));
    CHECK(SAME(counts, int64_t, 1, 3, 3, -1));
    EXPECT_OK(bkd_index_count_pairs(index, &queries, radii, 3, NULL, NULL, NULL, pairs, NULL));
    CHECK(SAME(pairs, uint64_t, 5, 4, 1));
    EXPECT_OK(bkd_index_count_pairs(index, &queries, radii, 3, of_queries, of_points, NULL, NULL,
                                    sums));
    CHECK(SAME(sums, double, 551, 115, 4));

    options.listing = BKD_LIST_BY_ROW;
    EXPECT_REFUSAL(bkd_index_count_radius(index, &queries, radii, 1, &options, counts, 4),
                   "listing");
    options = radius_options();
    options.mask = (uint8_t[]){1, 1, 1, 1};
    options.mask_length = 4;
    EXPECT_OK(bkd_index_count_pairs(index, &queries, radii, 3, NULL, NULL, &options, pairs, NULL));
    CHECK(SAME(pairs, uint64_t, 0, 0, 0));
    bkd_index_free(index);
}

/* The distance between two rows, from an index that also reports its metric and its box. */
static double distance_under(int32_t metric, const double *sides) {
    const double cells[] = {0, 0.5, 1.5, 0};
    bkd_matrix points = {cells, BKD_F64, 2, 2, 2, 1};
    bkd_index_options options = index_options();
    bkd_index_info info;
    bkd_index *index;
    double distances[2], box[6];
    options.metric = metric;
    options.box_sides = sides;
    EXPECT_OK(bkd_index_build(&points, &options, &index));
    EXPECT_OK(bkd_index_get_info(index, &info, sizeof info));
    CHECK(info.metric == metric && info.float_type == BKD_F64 && info.points == 2 &&
          info.columns == 2);
    EXPECT_OK(bkd_index_copy_box(index, box, 2));
    if (sides) CHECK(SAME(box, double, 0, 0, 1.5, 0.5, sides[0], sides[1]));
    EXPECT_OK(bkd_index_query_self(index, 1, NULL, distances, NULL, 2));
    bkd_index_free(index);
    return distances[0];
}

SCENARIO(bkd_each_metric_measures_in_its_own_way) {
    CHECK(distance_under(BKD_METRIC_MINKOWSKI, NULL) == sqrt(2.5));
    CHECK(distance_under(BKD_METRIC_MINKOWSKI, (double[]){2, 0}) == sqrt(0.5));
    CHECK(distance_under(BKD_METRIC_COSINE, NULL) == 1);
    CHECK(fabs(distance_under(BKD_METRIC_HAVERSINE, NULL) - acos(cos(1.5) * cos(0.5))) < 1e-14);
}

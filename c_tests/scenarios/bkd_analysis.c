/* Groups, spanning trees, binned pairs and sums through the bkd_ interface. */
#include "indexes.h"
#include "scenario.h"

static FLOAT_TYPE line[] = {20, 0, 1, 21, 3, 50};

static bkd_radius_options without_row_2(void) {
    static const uint8_t mask[] = {0, 0, 1, 0, 0, 0};
    bkd_radius_options options = radius_options();
    options.mask = mask;
    options.mask_length = 6;
    return options;
}

SCENARIO(bkd_groups_and_dbscan) {
    bkd_index *index = index_of((Floats){line, 6, 1});
    bkd_radius_options options = without_row_2();
    double weights[] = {1, 1, 1, 1, 1, 3};
    int64_t labels[7] = {[6] = 9};
    uint8_t is_core[6];

    EXPECT_OK(bkd_index_friends_of_friends(index, 2, NULL, labels, 7));
    CHECK(SAME(labels, int64_t, 0, 1, 1, 0, 1, 2, 9));
    EXPECT_OK(bkd_index_friends_of_friends(index, 2, &options, labels, 6));
    CHECK(SAME(labels, int64_t, 0, 1, -1, 0, 2, 3));
    EXPECT_OK(bkd_index_dbscan(index, 2, 3, NULL, NULL, labels, NULL, 6));
    CHECK(SAME(labels, int64_t, -1, 0, 0, -1, 0, -1));
    EXPECT_OK(bkd_index_dbscan(index, 2, 3, weights, NULL, labels, is_core, 6));
    CHECK(SAME(labels, int64_t, -1, 0, 0, -1, 0, 1) && SAME(is_core, uint8_t, 0, 0, 1, 0, 0, 1));

    EXPECT_REFUSAL(bkd_index_friends_of_friends(index, 2, NULL, labels, 5), "expected 6, received 5");
    EXPECT_REFUSAL(bkd_index_dbscan(index, 2, 3, weights, NULL, labels, (uint8_t *)weights, 6),
                   "overlap");
    options.query_index = index;
    EXPECT_REFUSAL(bkd_index_friends_of_friends(index, 2, &options, labels, 6), "query_index");
    bkd_index_free(index);
}

SCENARIO(bkd_a_spanning_tree_becomes_clusters) {
    bkd_index *index = index_of((Floats){line, 6, 1});
    bkd_radius_options masked = without_row_2();
    bkd_hdbscan_options options;
    int64_t edges[2 * 5], labels[6];
    FLOAT_TYPE lengths[5];
    double shares[6];
    size_t count;

    EXPECT_REFUSAL(bkd_index_spanning_tree(index, 1, NULL, edges, lengths, 4, &count),
                   "expected 5, received 4");
    EXPECT_OK(bkd_index_spanning_tree(index, 1, &masked, edges, lengths, 5, &count));
    CHECK(count == 4 && SAME(lengths, FLOAT_TYPE, 1, 3, 17, 29));
    EXPECT_OK(bkd_index_spanning_tree(index, 1, NULL, edges, lengths, 5, &count));
    CHECK(count == 5 && SAME(edges, int64_t, 0, 3, 1, 2, 2, 4, 0, 4, 3, 5));

    EXPECT_OK(bkd_hdbscan_options_init(&options, sizeof options));
    options.min_cluster_size = 2;
    EXPECT_OK(bkd_hdbscan(edges, lengths, BKD_FLOAT, count, &options, labels, shares, 6));
    CHECK(SAME(labels, int64_t, 0, 1, 1, 0, 1, -1) && SAME(shares, double, 1, 1, 1, 1, 0.5, 0));
    EXPECT_REFUSAL(bkd_hdbscan(edges, lengths, BKD_FLOAT, count, NULL, labels, shares, 5), "row 4");
    options.selection = 2;
    EXPECT_REFUSAL(bkd_hdbscan(edges, lengths, BKD_FLOAT, count, &options, labels, shares, 6),
                   "selection");
    bkd_index_free(index);
}

SCENARIO(bkd_pairs_in_bins) {
    FLOAT_TYPE points[] = {0, 0, 0, 3, 0, 4, 0, 0, 1};
    bkd_index *index = index_of((Floats){points, 3, 3}), *other = index_of((Floats){points, 1, 3});
    const double edges[] = {0, 1, 5}, weights[] = {1, 2, 3}, ten = 10;
    bkd_pair_bins bins = {.edges = edges, .edge_count = 3};
    uint64_t counts[4];
    double sums[4];

    EXPECT_OK(bkd_index_pair_counts(index, NULL, &bins, weights, NULL, NULL, counts, sums, 4));
    CHECK(SAME(counts, uint64_t, 0, 2) && SAME(sums, double, 0, 9));
    EXPECT_OK(bkd_index_pair_counts(index, other, &bins, weights, &ten, NULL, NULL, sums, 2));
    CHECK(SAME(sums, double, 10, 30));
    bins.pi_edges = (double[]){0, 4, 8};
    bins.pi_edge_count = 3;
    EXPECT_OK(bkd_index_pair_counts(index, NULL, &bins, NULL, NULL, NULL, counts, NULL, 4));
    CHECK(SAME(counts, uint64_t, 1, 0, 1, 1));

    EXPECT_REFUSAL(bkd_index_pair_counts(index, NULL, &bins, NULL, NULL, NULL, counts, NULL, 3),
                   "expected 4, received 3");
    EXPECT_REFUSAL(bkd_index_pair_counts(index, NULL, &bins, NULL, &ten, NULL, counts, NULL, 4),
                   "other_weights");
    bins.line_of_sight = 2;
    EXPECT_REFUSAL(bkd_index_pair_counts(index, NULL, &bins, NULL, NULL, NULL, counts, NULL, 4),
                   "line_of_sight");
    bkd_index_free(index);
    bkd_index_free(other);
}

SCENARIO(bkd_sums_within_radii_and_under_a_kernel) {
    bkd_index *index = index_of((Floats){line, 6, 1});
    bkd_matrix queries = packed((Floats){line, 2, 1});
    const double weights[] = {1, 2, 4, 8, 16, 32}, radii[] = {0, 3, 1, 20};
    double sums[4];

    EXPECT_OK(bkd_index_sum_within(index, &queries, radii, 2, 1, weights, NULL, sums, 4));
    CHECK(SAME(sums, double, 1, 22));
    EXPECT_OK(bkd_index_sum_within(index, &queries, radii, 2, 2, weights, NULL, sums, 4));
    CHECK(SAME(sums, double, 1, 9, 2, 22));
    EXPECT_OK(bkd_index_sum_within(index, &queries, radii, 4, 2, weights, NULL, sums, 4));
    CHECK(SAME(sums, double, 1, 9, 6, 23));
    EXPECT_OK(bkd_index_kernel_sum(index, &queries, BKD_KERNEL_LINEAR, 2, 0, 0, weights, NULL, sums, 2));
    CHECK(fabs(sums[0] - log(5)) < 1e-12 && fabs(sums[1] - log(4)) < 1e-12);

    EXPECT_REFUSAL(bkd_index_sum_within(index, &queries, radii, 2, 2, weights, NULL, sums, 3),
                   "expected 4, received 3");
    EXPECT_REFUSAL(bkd_index_sum_within(index, &queries, radii, 1, 1, NULL, NULL, sums, 4), "weights");
    EXPECT_REFUSAL(bkd_index_kernel_sum(index, &queries, 6, 2, 0, 0, NULL, NULL, sums, 2), "kernel");
    bkd_index_free(index);
}

/* Matching two tables, in any columns and on the sky. */
#include "indexes.h"
#include "scenario.h"

static bkd_match_options match_options(void) {
    bkd_match_options options;
    EXPECT_OK(bkd_match_options_init(&options, sizeof options));
    return options;
}

SCENARIO(bkd_a_match_chooses_its_pairs) {
    bkd_index *index = index_of((Floats){(FLOAT_TYPE[]){1, -2}, 2, 1});
    bkd_matrix left = packed((Floats){(FLOAT_TYPE[]){0, NAN, 1.25}, 3, 1});
    bkd_match_options options = match_options();
    bkd_matches *found;
    const double two = 2;

    EXPECT_OK(bkd_index_match(index, &left, &two, 1, NULL, &found));
    CHECK(bkd_matches_count(found) == 2 && SAME(bkd_matches_left_rows(found), int64_t, 0, 2));
    CHECK(SAME(bkd_matches_right_rows(found), int64_t, 0, 0));
    CHECK(SAME(bkd_matches_separations(found), FLOAT_TYPE, 1, 0.25));
    bkd_matches_free(found);

    options.find = BKD_FIND_UNIQUE;
    EXPECT_OK(bkd_index_match(index, &left, &two, 1, &options, &found));
    CHECK(bkd_matches_count(found) == 2 && SAME(bkd_matches_right_rows(found), int64_t, 1, 0));
    bkd_matches_free(found);

    options.find = BKD_FIND_ALL;
    options.right_radii = (double[]){0, 3};
    options.right_radius_count = 2;
    EXPECT_OK(bkd_index_match(index, &left, (double[]){0, 0, 0.25}, 3, &options, &found));
    CHECK(bkd_matches_count(found) == 3 && SAME(bkd_matches_right_rows(found), int64_t, 1, 0, 1));
    bkd_matches_free(found);

    EXPECT_REFUSAL(bkd_index_match(index, &left, NULL, 1, NULL, &found), "radii");
    options.find = 4;
    EXPECT_REFUSAL(bkd_index_match(index, &left, &two, 1, &options, &found), "find");
    CHECK(found == NULL && bkd_matches_count(found) == 0 && bkd_matches_left_rows(found) == NULL);
    bkd_index_free(index);
}

SCENARIO(bkd_a_match_on_the_sky_takes_degrees_and_arcseconds) {
    const double stars[] = {10, 91, 0.0001, 0}, seen[] = {359.9999, 0}, one = 1;
    bkd_matrix right = {stars, BKD_F64, 2, 2, 2, 1}, left = {seen, BKD_F64, 1, 2, 2, 1};
    bkd_index_options building = index_options();
    bkd_match_options options = match_options();
    bkd_index *index;
    bkd_matches *found;

    EXPECT_OK(bkd_index_build_sky(&right, &building, &index));
    options.sky = 1;
    EXPECT_OK(bkd_index_match(index, &left, &one, 1, &options, &found));
    CHECK(bkd_matches_count(found) == 1 && bkd_matches_right_rows(found)[0] == 1);
    CHECK(fabs(*(const double *)bkd_matches_separations(found) - 0.72) < 1e-6);
    bkd_matches_free(found);
    bkd_index_free(index);

    building.metric = BKD_METRIC_COSINE;
    EXPECT_REFUSAL(bkd_index_build_sky(&right, &building, &index), "haversine");
}

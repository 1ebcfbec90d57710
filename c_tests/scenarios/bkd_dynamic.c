/* A dynamic index through the bkd_ interface. */
#include "indexes.h"
#include "scenario.h"

SCENARIO(bkd_a_dynamic_index_follows_its_updates) {
    bkd_matrix none = packed((Floats){NULL, 0, 1});
    bkd_matrix points = packed((Floats){(FLOAT_TYPE[]){5, 1, 3, 1, 9}, 5, 1});
    bkd_matrix bad = packed((Floats){(FLOAT_TYPE[]){2, NAN}, 2, 1});
    bkd_matrix query = packed((Floats){(FLOAT_TYPE[]){0}, 1, 1});
    bkd_query_options narrow = query_options();
    bkd_dynamic *index;
    bkd_ids *list;
    bkd_neighbors *found;
    const FLOAT_TYPE low = 5, high = 9;
    const double radius = 3;
    FLOAT_TYPE distances[3];
    int64_t ids[5], count;

    EXPECT_OK(bkd_dynamic_build(&none, NULL, &index));
    EXPECT_OK(bkd_dynamic_add(index, &points, NULL, NULL));
    EXPECT_REFUSAL(bkd_dynamic_add(index, &bad, NULL, ids), "row 1");
    EXPECT_OK(bkd_dynamic_add(index, &query, NULL, ids));
    CHECK(ids[0] == 5);
    EXPECT_OK(bkd_dynamic_remove(index, (int64_t[]){1}, 1, NULL));
    EXPECT_REFUSAL(bkd_dynamic_remove(index, (int64_t[]){0, 1}, 2, NULL), "removed");
    EXPECT_OK(bkd_dynamic_remove_box(index, &low, &high, 1, NULL, &list));
    CHECK(bkd_ids_count(list) == 2 && SAME(bkd_ids_values(list), int64_t, 0, 4));
    bkd_ids_free(list);

    EXPECT_OK(bkd_dynamic_query(index, &query, 3, NULL, distances, ids, 3));
    CHECK(SAME(ids, int64_t, 5, 3, 2) && SAME(distances, FLOAT_TYPE, 0, 1, 3));
    EXPECT_REFUSAL(bkd_dynamic_query(index, &query, 3, &narrow, distances, ids, 3), "64-bit");
    EXPECT_OK(bkd_dynamic_query_radius(index, &query, &radius, 1, NULL, &found));
    CHECK(SAME(bkd_neighbors_indices(found), int64_t, 5, 3, 2));
    bkd_neighbors_free(found);
    EXPECT_OK(bkd_dynamic_count_radius(index, &query, &radius, 1, NULL, &count, 1));
    CHECK(count == 3);

    bkd_index *frozen;
    EXPECT_OK(bkd_dynamic_freeze(index, NULL, &frozen));
    EXPECT_OK(bkd_index_copy_points(frozen, distances, 3));
    CHECK(SAME(distances, FLOAT_TYPE, 3, 1, 0));
    EXPECT_OK(bkd_index_save(frozen, "static.bkd"));
    bkd_index_free(frozen);

    bkd_index_info info;
    EXPECT_OK(bkd_dynamic_save(index, "dynamic.bkd", NULL));
    bkd_dynamic_free(index);
    EXPECT_STATUS(bkd_dynamic_load("static.bkd", NULL, &index), BKD_ERROR_FORMAT, "static");
    EXPECT_OK(bkd_dynamic_load("dynamic.bkd", NULL, &index));
    EXPECT_OK(bkd_dynamic_get_info(index, &info, sizeof info));
    void *bytes = malloc(info.saved_bytes);
    EXPECT_OK(bkd_dynamic_to_bytes(index, bytes, info.saved_bytes));
    bkd_dynamic_free(index);
    EXPECT_OK(bkd_dynamic_from_bytes(bytes, info.saved_bytes, NULL, &index));
    free(bytes);
    EXPECT_OK(bkd_dynamic_add(index, &query, NULL, NULL));
    EXPECT_OK(bkd_dynamic_get_ids(index, &list));
    CHECK(bkd_ids_count(list) == 4 && SAME(bkd_ids_values(list), int64_t, 2, 3, 5, 6));
    bkd_ids_free(list);
    bkd_dynamic_free(index);
}

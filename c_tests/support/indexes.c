#include "indexes.h"

bkd_matrix packed(Floats floats) {
    return (bkd_matrix){floats.cells, BKD_FLOAT, floats.rows, floats.columns, floats.columns, 1};
}

bkd_index_options index_options(void) {
    bkd_index_options options;
    EXPECT_OK(bkd_index_options_init(&options, sizeof options));
    options.device = tested_platform == CPU_PLATFORM ? "cpu" : "opencl:0:0";
    return options;
}

bkd_query_options query_options(void) {
    bkd_query_options options;
    EXPECT_OK(bkd_query_options_init(&options, sizeof options));
    options.index_type = BKD_I32;
    return options;
}

bkd_radius_options radius_options(void) {
    bkd_radius_options options;
    EXPECT_OK(bkd_radius_options_init(&options, sizeof options));
    return options;
}

bkd_index *index_of(Floats points) {
    bkd_matrix matrix = packed(points);
    bkd_index_options options = index_options();
    bkd_index *index;
    EXPECT_OK(bkd_index_build(&matrix, &options, &index));
    return index;
}

int32_t query_index(const bkd_index *index, const Search *search, bkd_query_options options) {
    bkd_matrix queries = packed(search->queries);
    size_t cells = queries.rows * search->k;
    memset(search->distances.cells, 0, cells * sizeof(FLOAT_TYPE));
    memset(search->indices.cells, 0, cells * sizeof(INT_TYPE));
    return bkd_index_query(index, &queries, search->k, &options, search->distances.cells,
                           search->indices.cells, cells);
}

void query_index_exactly(const bkd_index *index, const Search *search) {
    EXPECT_OK(query_index(index, search, query_options()));
    EXPECT_EXACT(search);
}

uint64_t counter(const bkd_stats *stats, const char *name) {
    uint64_t value;
    EXPECT_OK(bkd_stats_get(stats, name, &value));
    return value;
}

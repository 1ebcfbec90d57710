/* A C caller of the bkd_ interface, for the benchmark. */

#include "bufferkdtree.h"

static bkd_matrix packed(const float *cells, size_t rows, size_t columns) {
  bkd_matrix matrix = {cells, BKD_F32, rows, columns, (ptrdiff_t)columns, 1};
  return matrix;
}

/* Returns null on failure. */
bkd_index *loop_build(const float *points, size_t rows, size_t columns, size_t threads) {
  bkd_matrix matrix = packed(points, rows, columns);
  bkd_index_options options;
  bkd_index *index = NULL;
  bkd_index_options_init(&options, sizeof options);
  options.threads = threads;
  bkd_index_build(&matrix, &options, &index);
  return index;
}

/* Makes one call for each `batch` queries, and returns the first status that is not BKD_OK. */
int32_t loop_query(const bkd_index *index, const float *queries, size_t count, size_t columns,
                   size_t k, size_t batch, float *distances, int64_t *rows) {
  for (size_t first = 0; first < count; first += batch) {
    size_t size = count - first < batch ? count - first : batch;
    bkd_matrix part = packed(queries + first * columns, size, columns);
    int32_t status =
        bkd_index_query(index, &part, k, NULL, distances + first * k, rows + first * k, size * k);
    if (status != BKD_OK) return status;
  }
  return BKD_OK;
}

/* Lists the neighbours of each query of three columns by a call of its own. Returns their number. */
size_t loop_within(const bkd_index *index, const float *queries, size_t count, double radius) {
  size_t total = 0;
  bkd_neighbors *found = NULL;
  bkd_radius_options options;
  bkd_radius_options_init(&options, sizeof options);
  options.listing = BKD_LIST_REUSE;
  for (size_t query = 0; query < count; query++) {
    bkd_matrix one = packed(queries + query * 3, 1, 3);
    if (bkd_index_query_radius(index, &one, &radius, 1, &options, &found) != BKD_OK) return 0;
    total += bkd_neighbors_offsets(found)[1];
  }
  bkd_neighbors_free(found);
  return total;
}

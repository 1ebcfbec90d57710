/* A C caller of the dynamic index, for the benchmark. suites/dynamic.py describes the functions. */

#include <stdlib.h>

#include "bufferkdtree.h"

enum { COLUMNS = 3, K = 5 };

typedef struct {
  const float *stream;
  bkd_dynamic *index;
} Map;

static bkd_matrix rows_of(const float *values, size_t first, size_t count) {
  bkd_matrix matrix = {values + first * COLUMNS, BKD_F32, count, COLUMNS, COLUMNS, 1};
  return matrix;
}

static void check(int32_t status) {
  if (status != BKD_OK) abort();
}

Map *map_create(const float *stream, size_t setting) {
  Map *map = malloc(sizeof *map);
  bkd_matrix none = rows_of(stream, 0, 0);
  bkd_index_options options;
  bkd_index_options_init(&options, sizeof options);
  options.threads = setting;
  map->stream = stream;
  check(bkd_dynamic_build(&none, &options, &map->index));
  return map;
}

void map_add(Map *map, size_t first, size_t count) {
  bkd_matrix points = rows_of(map->stream, first, count);
  check(bkd_dynamic_add(map->index, &points, NULL, NULL));
}

void map_remove(Map *map, size_t first, size_t count) {
  int64_t *ids = malloc(count * sizeof *ids);
  for (size_t place = 0; place < count; place++) ids[place] = first + place;
  check(bkd_dynamic_remove(map->index, ids, count, NULL));
  free(ids);
}

void map_query(Map *map, const float *queries, size_t count, float *distances, int64_t *ids) {
  bkd_matrix matrix = rows_of(queries, 0, count);
  check(bkd_dynamic_query(map->index, &matrix, K, NULL, distances, ids, count * K));
}

void map_alternate(Map *map, size_t first, const float *queries, size_t count, float *distances,
                   int64_t *ids) {
  for (size_t step = 0; step < count; step++) {
    map_add(map, first + step, 1);
    map_query(map, queries + step * COLUMNS, 1, distances + step * K, ids + step * K);
  }
}

void map_free(Map *map) {
  bkd_dynamic_free(map->index);
  free(map);
}

// nanoflann's dynamic index, for the benchmark. suites/dynamic.py describes the functions.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <nanoflann.hpp>

namespace {

constexpr int columns = 3, k = 5;

struct Points {
  const float *stream;
  size_t rows;

  size_t kdtree_get_point_count() const { return rows; }
  float kdtree_get_pt(size_t row, size_t column) const { return stream[row * columns + column]; }
  template <class Box> bool kdtree_get_bbox(Box &) const { return false; }
};

using Metric = nanoflann::L2_Simple_Adaptor<float, Points>;

}  // namespace

struct Map {
  Points points;
  nanoflann::KDTreeSingleIndexDynamicAdaptor<Metric, Points, columns, uint32_t> index;

  Map(const float *stream, size_t leaf_size) : points{stream, 0}, index(columns, points, {leaf_size}) {}
};

extern "C" {

Map *map_create(const float *stream, size_t leaf_size) { return new Map(stream, leaf_size); }

void map_add(Map *map, size_t first, size_t count) {
  map->points.rows = first + count;
  map->index.addPoints(first, first + count - 1);
}

void map_remove(Map *map, size_t first, size_t count) {
  for (size_t row = first; row < first + count; row++) map->index.removePoint(row);
}

void map_query(Map *map, const float *queries, size_t count, float *distances, int64_t *ids) {
  for (size_t query = 0; query < count; query++, distances += k, ids += k) {
    nanoflann::KNNResultSet<float, int64_t> found(k);
    found.init(ids, distances);
    map->index.findNeighbors(found, queries + query * columns, {});
    for (size_t rank = 0; rank < k; rank++) distances[rank] = std::sqrt(distances[rank]);
  }
}

void map_alternate(Map *map, size_t first, const float *queries, size_t count, float *distances,
                   int64_t *ids) {
  for (size_t step = 0; step < count; step++) {
    map_add(map, first + step, 1);
    map_query(map, queries + step * columns, 1, distances + step * k, ids + step * k);
  }
}

void map_free(Map *map) { delete map; }
}

// nanoflann on three columns, fixed at compile time as is fastest, for the benchmark.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <nanoflann.hpp>

namespace {

constexpr int columns = 3;

struct Points {
  const float *cells;
  size_t rows;

  size_t kdtree_get_point_count() const { return rows; }
  float kdtree_get_pt(size_t row, size_t column) const { return cells[row * columns + column]; }
  template <class Box> bool kdtree_get_bbox(Box &) const { return false; }
};

using Metric = nanoflann::L2_Simple_Adaptor<float, Points>;

}  // namespace

struct Tree {
  Points points;
  nanoflann::KDTreeSingleIndexAdaptor<Metric, Points, columns, uint32_t> index;

  Tree(Points given, size_t leaf_size) : points(given), index(columns, points, {leaf_size}) {}
};

extern "C" {

int loop_version() { return NANOFLANN_VERSION; }

// The tree borrows the points. Returns null for another number of columns.
Tree *loop_build(const float *points, size_t rows, size_t given_columns, size_t leaf_size) {
  return given_columns == columns ? new Tree({points, rows}, leaf_size) : nullptr;
}

void loop_query(const Tree *tree, const float *queries, size_t count, size_t k, float *distances,
                uint32_t *rows) {
  for (size_t query = 0; query < count; query++, distances += k, rows += k) {
    tree->index.knnSearch(queries + query * columns, k, rows, distances);
    for (size_t rank = 0; rank < k; rank++) distances[rank] = std::sqrt(distances[rank]);
  }
}

void loop_free(Tree *tree) { delete tree; }
}

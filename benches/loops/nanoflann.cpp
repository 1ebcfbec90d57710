// nanoflann with its columns fixed at compile time, as is fastest, for the benchmark.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <nanoflann.hpp>
#include <type_traits>
#include <vector>

#ifndef REAL
#define REAL float
#endif

struct Tree {
  virtual ~Tree() = default;
  virtual void query(const REAL *queries, size_t count, size_t k, int threads, REAL *distances,
                     uint32_t *rows) const = 0;
  virtual size_t within(const REAL *queries, size_t count, REAL radius) const = 0;
};

namespace {

template <int columns> struct Points {
  const REAL *values;
  size_t rows;

  size_t kdtree_get_point_count() const { return rows; }
  REAL kdtree_get_pt(size_t row, size_t column) const { return values[row * columns + column]; }
  template <class Box> bool kdtree_get_bbox(Box &) const { return false; }
};

template <int columns> struct TreeOf : Tree {
  using Source = Points<columns>;
  using Metric = std::conditional_t<(columns <= 5), nanoflann::L2_Simple_Adaptor<REAL, Source>,
                                    nanoflann::L2_Adaptor<REAL, Source>>;
  Source points;
  nanoflann::KDTreeSingleIndexAdaptor<Metric, Source, columns, uint32_t> index;

  TreeOf(const REAL *values, size_t rows, size_t leaf_size)
      : points{values, rows}, index(columns, points, {leaf_size}) {}

  void query(const REAL *queries, size_t count, size_t k, int threads, REAL *distances,
             uint32_t *rows) const override {
    const size_t step = count / threads / 16 + 1;
#pragma omp parallel for schedule(dynamic, step) num_threads(threads)
    for (size_t query = 0; query < count; query++) {
      REAL *found = distances + query * k;
      index.knnSearch(queries + query * columns, k, rows + query * k, found);
      for (size_t rank = 0; rank < k; rank++) found[rank] = std::sqrt(found[rank]);
    }
  }

  size_t within(const REAL *queries, size_t count, REAL radius) const override {
    std::vector<std::pair<uint32_t, REAL>> found;
    size_t total = 0;
    for (size_t query = 0; query < count; query++) {
      total += index.radiusSearch(queries + query * columns, radius * radius, found, {});
    }
    return total;
  }
};

template <int... counts>
Tree *build(const REAL *points, size_t rows, size_t columns, size_t leaf_size) {
  Tree *tree = nullptr;
  ((tree = columns == counts ? new TreeOf<counts>(points, rows, leaf_size) : tree), ...);
  return tree;
}

}  // namespace

extern "C" {

int loop_version() { return NANOFLANN_VERSION; }

// The tree borrows the points. Returns null for another number of columns.
Tree *loop_build(const REAL *points, size_t rows, size_t columns, size_t leaf_size) {
  return build<2, 3, 4, 5, 8, 10, 16, 27, 54>(points, rows, columns, leaf_size);
}

void loop_query(const Tree *tree, const REAL *queries, size_t count, size_t k, size_t threads,
                REAL *distances, uint32_t *rows) {
  tree->query(queries, count, k, threads, distances, rows);
}

// Lists each query's neighbours, nearest first, and returns their number.
size_t loop_within(const Tree *tree, const REAL *queries, size_t count, double radius) {
  return tree->within(queries, count, radius);
}

void loop_free(Tree *tree) { delete tree; }
}

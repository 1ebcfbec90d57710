// C++11 with the bkd_ interface: a _free function as a deleter, and a shared const index.
#include "bufferkdtree.h"

#include <cassert>
#include <future>
#include <memory>
#include <numeric>
#include <vector>

static_assert(BKD_OK == 0 && BKD_ERROR_ARGUMENT == 1 && BKD_ERROR_RANGE == 2 &&
                  BKD_ERROR_MEMORY == 3 && BKD_ERROR_DEVICE == 4 && BKD_ERROR_CANCELLED == 5 &&
                  BKD_ERROR_IO == 6 && BKD_ERROR_FORMAT == 7 && BKD_ERROR_VALIDATION == 8 &&
                  BKD_ERROR_INTERNAL == 9,
              "the statuses are fixed");

static bkd_matrix column(const std::vector<double> &values) {
    return {values.data(), BKD_F64, values.size(), 1, 1, 1};
}

static int64_t nearest(std::shared_ptr<const bkd_index> index, double x) {
    const std::vector<double> values{x};
    const bkd_matrix query = column(values);
    int64_t row;
    return bkd_index_query(index.get(), &query, 1, nullptr, nullptr, &row, 1) == BKD_OK ? row : -1;
}

int main() {
    std::vector<double> line(1000);
    std::iota(line.begin(), line.end(), 0);
    const bkd_matrix points = column(line);
    bkd_index *built = nullptr;
    if (bkd_index_build(&points, nullptr, &built) != BKD_OK) return 1;
    const std::shared_ptr<bkd_index> index(built, bkd_index_free);

    auto other = std::async(std::launch::async, nearest, index, 499.75);
    assert(nearest(index, 2.25) == 2 && other.get() == 500);
}

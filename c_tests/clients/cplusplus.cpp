// C++11: the declarations have C linkage, and one index serves several std::threads.
#include "base.h"

#include <numeric>
#include <thread>
#include <type_traits>
#include <vector>

static_assert(std::is_same<FLOAT_TYPE, std::conditional<USE_DOUBLE, double, float>::type>::value,
              "FLOAT_TYPE follows USE_DOUBLE");
static_assert(std::is_same<INT_TYPE, int>::value && std::is_same<UINT_TYPE, unsigned>::value,
              "the integer types are the original's");
static_assert(SPLITTING_TYPE_CYCLIC == 0 && SPLITTING_TYPE_LONGEST_BOX == 1,
              "the splitting types are the original's");

int main() {
    std::vector<FLOAT_TYPE> line(1000);
    std::iota(line.begin(), line.end(), 0);
    TREE_PARAMETERS params;
    TREE_RECORD tree;
    init_extern(2, 3, 1, 1, -2, 0, 0.15, 0.55, SPLITTING_TYPE_CYCLIC, nullptr, 0, &params);
    build_bufferkdtree(line.data(), 1000, 1, &tree, &params);

    std::vector<std::thread> threads;
    for (int row : {0, 499, 998}) {
        threads.emplace_back([&, row] {
            const FLOAT_TYPE query = row + 0.75;
            FLOAT_TYPE distances[2];
            INT_TYPE rows[2];
            neighbors_extern(&query, 1, 1, distances, 1, 2, rows, 1, 2, &tree, &params);
            assert(rows[0] == row + 1 && rows[1] == row);
            assert(distances[0] == 0.25 && distances[1] == 0.75);
        });
    }
    for (std::thread &thread : threads) thread.join();
    extern_free_resources(&tree, &params);
}

/* C99 with the generated header alone: const inputs, and both float types in one program. */
#include "bufferkdtree.h"
#include "bufferkdtree.h" /* its guard holds */

#include <assert.h>

int main(void) {
    const float points32[] = {0, 3, 7}, query32 = 6;
    const double points64[] = {1, 1 + 0x1p-40, 7}, query64 = 1 + 0x1p-39;
    float distance32;
    double distance64;
    int row;
    TREE_PARAMETERS params;
    TREE_RECORD tree32, tree64;

    assert(extern_check_platform_device(-2, 0) == 0);
    init_extern(1, 0, 0, 0, -2, 0, 0, 0, 0, (const char *)"unused", 0, &params);
    build_bufferkdtree(points32, 3, 1, &tree32, &params);
    build_bufferkdtree_f64(points64, 3, 1, &tree64, &params);

    neighbors_extern(&query32, 1, 1, &distance32, 1, 1, &row, 1, 1, &tree32, &params);
    assert(row == 2 && distance32 == 1);
    neighbors_extern_f64(&query64, 1, 1, &distance64, 1, 1, &row, 1, 1, &tree64, &params);
    assert(row == 1 && distance64 == 0x1p-40);

    assert(get_max_nXtest_extern(&tree64, &params) >= 1 && *bkd_last_error() == '\0');
    extern_free_query_buffers(&tree64, &params);
    extern_free_resources(&tree64, &params);
    extern_free_resources(&tree32, &params);
    return 0;
}

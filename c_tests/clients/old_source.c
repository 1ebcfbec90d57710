/* An old program: it includes one compat header, OLD_HEADER, and leans on what that includes. */
#define BUFFERKDTREE_MIN_MAX
#include OLD_HEADER

int main(void) {
    FLOAT_TYPE points[] = {0, 0, 1, 1, 5, 5}, query[2], distance;
    FLOAT_TYPE *copy = (FLOAT_TYPE *)malloc(sizeof points);
    INT_TYPE row;
    char folder[40];
    struct tree_parameters params;
    TREE_RECORD tree;

    memcpy(copy, points, sizeof points);
    sprintf(folder, "kernels-%u", (UINT_TYPE)clock());
    query[0] = MIN(PARSE_FLOAT("2", NULL), MAX_FLOAT_TYPE);
    query[1] = MAX(2, MIN_FLOAT_TYPE);
    init_extern(1, 9, 1, 1, -2, 0, 0.15, 0.55, SPLITTING_TYPE_LONGEST_BOX, folder, -1, &params);
    build_bufferkdtree(copy, 3, 2, &tree, &params);
    neighbors_extern(query, 1, 2, &distance, 1, 1, &row, 1, 1, &tree, &params);
    assert(row == 1 && distance == (FLOAT_TYPE)sqrt(2));
    extern_free_resources(&tree, &params);
    free(copy);
    return 0;
}

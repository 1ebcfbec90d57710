/* The least that a user of the installed library writes. */
#include <bufferkdtree.h>
#include <stdio.h>

int main(void) {
    const double cells[] = {0, 3, 7};
    bkd_matrix points = {cells, BKD_F64, 3, 1, 1, 1};
    bkd_index *index;
    int64_t nearest[3];
    if (bkd_index_build(&points, NULL, &index) ||
        bkd_index_query_self(index, 1, NULL, NULL, nearest, 3)) {
        fprintf(stderr, "%s\n", bkd_last_error());
        return 1;
    }
    printf("%s: %d %d %d\n", bkd_version(), (int)nearest[0], (int)nearest[1], (int)nearest[2]);
    bkd_index_free(index);
    return 0;
}

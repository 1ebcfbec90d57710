/* Brute force under the library's rules: fused keys in column order, ties to the lowest row. */
#include <tgmath.h>

#include "search.h"

/* Longer batches are sampled, to stay quick under valgrind and qemu. */
enum { CHECKED_QUERIES = 40 };

static FLOAT_TYPE key_between(const Search *search, size_t query_row, size_t point_row) {
    size_t columns = search->points.columns;
    FLOAT_TYPE key = 0;
    for (size_t column = 0; column < columns; column++) {
        FLOAT_TYPE difference = search->queries.cells[query_row * columns + column] -
                                search->points.cells[point_row * columns + column];
        key = fma(difference, difference, key);
    }
    return key;
}

static int precedes(FLOAT_TYPE key, int row, FLOAT_TYPE other_key, int other_row) {
    return key < other_key || (key == other_key && row < other_row);
}

/* The k neighbours ascend strictly, and exactly k - 1 points precede the last of them. */
static int row_is_exact(const Search *search, size_t query_row) {
    FLOAT_TYPE last_key = -1;
    int last_row = -1, ahead = 0;
    for (size_t cell = query_row * search->k; cell < (query_row + 1) * search->k; cell++) {
        int row = search->indices.cells[cell];
        if (row < 0 || row >= search->points.rows) return 0;
        FLOAT_TYPE key = key_between(search, query_row, row);
        FLOAT_TYPE distance = sqrt(key);
        if (search->distances.cells[cell] != distance) return 0;
        if (!precedes(last_key, last_row, key, row)) return 0;
        last_key = key;
        last_row = row;
    }
    for (int row = 0; row < search->points.rows; row++)
        ahead += precedes(key_between(search, query_row, row), row, last_key, last_row);
    return ahead == search->k - 1;
}

int is_exact(const Search *search) {
    int step = 1 + search->queries.rows / CHECKED_QUERIES;
    for (int row = search->queries.rows - 1; row >= 0; row -= step)
        if (!row_is_exact(search, row)) return 0;
    return 1;
}

/* Usage: tiny_coordinate point|query
 * Searches on the device that the environment names, with one coordinate whose square is subnormal.
 * Both keys are near 4097^2, which lies halfway between two floats, so that square picks the winner.
 * An error or an inexact answer aborts. */
#include <string.h>

#include "search.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int in_point = !strcmp(argv[1], "point");
    const FLOAT_TYPE points[] = {in_point ? 1e-20f : 0, 4097, 0, 0, 0, 4097};
    const FLOAT_TYPE queries[] = {1, 2, 3, 0, 0, 0, 3, 2, 1};
    Search search = new_search(2, 3, 3, 2);
    memcpy(search.points.cells, points, sizeof points);
    memcpy(search.queries.cells, queries, sizeof queries);
    if (!in_point) {
        search.queries.cells[3] = 1e-20f;
        search.points.cells[3] = 4097;
        search.points.cells[5] = 0;
    }
    search.verbosity = 1;
    init(&search);
    build(&search);
    query_exactly(&search);
    CHECK(search.indices.cells[2] == 1);
    free_search(&search);
    return EXIT_SUCCESS;
}

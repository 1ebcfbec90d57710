/* A caller whose floating point is not the standard one. */
#include "scenario.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

SCENARIO(the_callers_float_mode_changes_no_answer_and_is_kept) {
#ifdef __SSE__
    /* Flush to zero, round up, and denormals are zero. */
    const unsigned standard = _mm_getcsr(), modes = 0xe040, odd = 0xc040;
    const FLOAT_TYPE tiny = sizeof tiny == 4 ? 1e-40 : 1e-310;
    Search search = built_search(300, 100, 3, 5);
    for (int cell = 0; cell < 300 * 3; cell++) search.points.cells[cell] *= tiny;
    for (int cell = 0; cell < 100 * 3; cell++) search.queries.cells[cell] *= tiny;
    FLOAT_TYPE expected[100][5];
    for (int round = 0; round < 2; round++) {
        _mm_setcsr(round ? standard | odd : standard);
        build(&search);
        query(&search);
        CHECK((_mm_getcsr() & modes) == (round ? odd : 0));
        _mm_setcsr(standard);
        if (!round) memcpy(expected, search.distances.cells, sizeof expected);
    }
    CHECK(expected[0][0] > 0 && memcmp(expected, search.distances.cells, sizeof expected) == 0);
    free_search(&search);
#endif
}

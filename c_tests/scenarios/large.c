/* Sizes past 32 bits, and allocations that fail. */
#include <limits.h>
#include <malloc.h>
#include <sys/mman.h>

#include "memory.h"
#include "scenario.h"

#define OUT_OF_MEMORY "memory|allocat"

/* Readable zeros that take address space but no memory. */
static Floats zeros(int rows, int columns) {
    size_t bytes = sizeof(FLOAT_TYPE) * rows * columns;
    void *cells = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(cells != MAP_FAILED);
    return (Floats){cells, rows, columns};
}

/* In 32 bits, these 2^30 + 10 queries times 4 columns, or times k, would seem to be 10 of them. */
SCENARIO(a_huge_batch_with_short_outputs_is_refused) {
    Search search = built_search(100, 10, 4, 4);
    Search huge = search;
    huge.queries = zeros((1 << 30) + 10, 4);
    query(&huge);
    EXPECT_ERROR(NUMBER(1073741834), NUMBER(10));
    CHECK(is_blank(&huge));
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(huge_null_outputs_are_not_filled) {
    Search search = built_search(100, 10, 3, 5);
    Search huge = search;
    huge.distances = (Floats){NULL, INT_MAX, INT_MAX};
    huge.indices = (Ints){NULL, INT_MAX, INT_MAX};
    query(&huge);
    EXPECT_ERROR("distances|indices");
    free_search(&search);
}

SCENARIO(points_past_32_bits_that_do_not_fit_are_refused) {
    Search search = new_search(1, 1, 4096, 1);
    search.points = zeros((1 << 20) + 1, 4096);
    init(&search);
    limit_address_space(256 * MIB);
    build(&search);
    EXPECT_ERROR(OUT_OF_MEMORY);
}

/* Raises the limit until the call succeeds, so that one large allocation after another fails. */
static void succeeds_only_with_memory(void (*call)(const Search *), const Search *search) {
    int failures = 0;
    for (size_t spare = 3 * MIB;; spare += 4 * MIB, failures++) {
        limit_address_space(spare);
        call(search);
        lift_address_space_limit();
        if (!failed()) break;
        EXPECT_ERROR(OUT_OF_MEMORY);
        CHECK(call == build || is_blank(search));
        CHECK(spare < 512 * MIB);
    }
    CHECK(failures > 0);
}

SCENARIO(a_build_without_memory_is_an_error) {
    Search search = new_search(2000000, 2, 3, 5);
    search.threads = 1;
    init(&search);
    succeeds_only_with_memory(build, &search);
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(a_query_without_memory_is_an_error) {
    Search search = new_search(2000000, 1, 3, 2000000);
    search.threads = 1; /* other threads' arenas would hold address space in reserve */
    init(&search);
    build(&search);
    malloc_trim(0);
    succeeds_only_with_memory(query, &search);
    EXPECT_EXACT(&search);
    free_search(&search);
}

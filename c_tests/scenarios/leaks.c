/* Memory levels off. On PoCL, device memory is this process's memory too. */
#include "memory.h"
#include "scenario.h"

static size_t resident_after(int rounds, const Search *search) {
    while (rounds--) {
        build(search);
        query(search);
        EXPECT_SUCCESS();
        extern_free_resources(search->record, search->params);
    }
    return resident_bytes();
}

/* The points, the queries and each output take 32 KB or more: 28 MB if one is kept every round. */
SCENARIO(a_thousand_rounds_of_build_query_and_free) {
    Search search = new_search(2700, 2700, 3, 5);
    init(&search);
    size_t settled = resident_after(100, &search);
    CHECK(resident_after(900, &search) < settled + 8 * MIB);
    free_search(&search);
}

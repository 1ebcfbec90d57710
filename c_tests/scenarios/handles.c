/* The two structs: uninitialised, zeroed, copied, shared and freed. */
#include <limits.h>

#include "scenario.h"

static void expect_no_index(const Search *search) {
    query(search);
    EXPECT_ERROR("record");
    CHECK(is_blank(search));
    CHECK(get_max_nXtest_extern(search->record, search->params) == INT_MAX);
    EXPECT_ERROR("record");
    extern_free_query_buffers(search->record, search->params);
    extern_free_resources(search->record, search->params);
}

SCENARIO(each_struct_is_seven_words) {
    CHECK(sizeof(TREE_PARAMETERS) == 56 && sizeof(TREE_RECORD) == 56);
}

SCENARIO(structs_that_were_never_filled_are_errors) {
    const int fills[] = {0x00, 0x01, 0xa5, 0xff};
    for (int i = 0; i < 4; i++) {
        Search search = new_search(100, 10, 3, 5);
        memset(search.params, fills[i], sizeof *search.params);
        build(&search);
        EXPECT_ERROR("param");
        init(&search);

        memset(search.record, fills[i], sizeof *search.record);
        expect_no_index(&search);
        build(&search);
        query_exactly(&search);

        memset(search.params, fills[i], sizeof *search.params);
        query(&search);
        EXPECT_ERROR("param");
        free_search(&search);
    }
}

SCENARIO(swapped_structs_are_errors) {
    Search search = built_search(100, 10, 3, 5);
    Search swapped = search;
    swapped.params = (TREE_PARAMETERS *)search.record;
    swapped.record = (TREE_RECORD *)search.params;
    query(&swapped);
    EXPECT_ERROR("record|param");
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(a_freed_record_is_an_error_to_query_and_nothing_to_free) {
    Search search = built_search(100, 10, 3, 5);
    extern_free_resources(search.record, search.params);
    extern_free_resources(search.record, search.params);
    expect_no_index(&search);
    build(&search);
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(freeing_accepts_null) {
    Search search = built_search(100, 10, 3, 5);
    extern_free_query_buffers(NULL, NULL);
    extern_free_resources(NULL, search.params);
    query_exactly(&search);
    extern_free_resources(search.record, NULL);
    expect_no_index(&search);
    free_search(&search);
}

SCENARIO(a_copy_is_the_same_handle) {
    Search search = built_search(100, 10, 3, 5);
    TREE_RECORD record = *search.record;
    TREE_PARAMETERS params = *search.params;
    Search copy = search;
    copy.record = &record;
    copy.params = &params;
    query_exactly(&copy);
    extern_free_resources(&record, &params);
    expect_no_index(&search);
    free_search(&search);
}

SCENARIO(a_stale_copy_never_reaches_a_later_index) {
    Search search = built_search(100, 10, 3, 5);
    TREE_RECORD record = *search.record;
    Search stale = search;
    stale.record = &record;
    extern_free_resources(search.record, search.params);
    build(&search);
    expect_no_index(&stale);
    query_exactly(&search);
    free_search(&search);
}

SCENARIO(building_over_a_copy_leaves_its_index_alone) {
    Search first = built_search(100, 10, 3, 5);
    Search second = new_search(200, 10, 2, 5);
    *second.record = *first.record;
    init(&second);
    build(&second);
    query_exactly(&second);

    TREE_RECORD copy = *first.record;
    build_bufferkdtree(NULL, 100, 3, &copy, first.params);
    EXPECT_ERROR("null");
    extern_free_resources(&copy, first.params);

    query_exactly(&first);
    free_search(&first);
    free_search(&second);
}

SCENARIO(one_params_serves_several_records) {
    Search first = built_search(100, 10, 3, 5);
    Search second = new_search(200, 10, 2, 5);
    Search sharing = second;
    sharing.params = first.params;
    build(&sharing);
    query_exactly(&first);
    extern_free_resources(first.record, first.params);
    query_exactly(&sharing);
    *second.params = *first.params;
    free_search(&first);
    free_search(&second);
}

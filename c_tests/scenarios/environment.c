/* The variables are read at each build, and only then. */
#include "scenario.h"

static void expect_reading_at_each_build(const char *variable) {
    Search earlier = built_search(100, 10, 3, 5);
    Search later = new_search(100, 10, 3, 5);
    init(&later);
    setenv(variable, "nonsense", 1);
    build(&later);
    EXPECT_ERROR(variable, "nonsense");
    query_exactly(&earlier);

    unsetenv(variable);
    query(&later);
    EXPECT_ERROR(variable, "nonsense");
    build(&later);
    query_exactly(&later);
    free_search(&earlier);
    free_search(&later);
}

SCENARIO(the_device_variable_is_read_at_each_build) {
    expect_reading_at_each_build("BUFFERKDTREE_DEVICE");
}

SCENARIO(the_schedule_variable_is_read_at_each_build) {
    expect_reading_at_each_build("BUFFERKDTREE_SCHEDULE");
}

SCENARIO(the_simd_variable_is_read_at_each_build) {
    expect_reading_at_each_build("BUFFERKDTREE_SIMD");
}

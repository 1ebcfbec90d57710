/* The conventions of the bkd_ interface: struct sizes, pointers, handles, texts and errors. */
#include "indexes.h"
#include "scenario.h"

static FLOAT_TYPE line[] = {0, 3, 7, 12};
#define LINE ((Floats){line, 4, 1})

/* An older program's struct is shorter. On the heap, valgrind sees any touch beyond it. */
SCENARIO(bkd_structs_may_be_older_but_not_newer_or_unfilled) {
    bkd_matrix points = packed(LINE);
    bkd_index *index;
    int64_t rows[4];
    const size_t released = offsetof(bkd_query_options, padding);
    for (size_t size = released; size <= sizeof(bkd_query_options); size += sizeof(size_t)) {
        size_t other = size == released ? offsetof(bkd_index_options, skip_invalid) : sizeof(bkd_index_options);
        void *for_build = malloc(other), *for_query = malloc(size);
        EXPECT_OK(bkd_index_options_init(for_build, other));
        EXPECT_OK(bkd_query_options_init(for_query, size));
        CHECK(*(size_t *)for_query == size);
        EXPECT_OK(bkd_index_build(&points, for_build, &index));
        EXPECT_OK(bkd_index_query_self(index, 1, for_query, NULL, rows, 4));
        CHECK(SAME(rows, int64_t, 1, 0, 1, 2));
        bkd_index_free(index);
        free(for_build);
        free(for_query);
    }

    index = index_of(LINE);
    bkd_index_info info = {.columns = 99};
    EXPECT_OK(bkd_index_get_info(index, &info, offsetof(bkd_index_info, columns)));
    CHECK(info.points == 4 && info.columns == 99);

    EXPECT_REFUSAL(bkd_index_get_info(index, &info, sizeof &info), "pointer");

    bkd_query_options options = query_options();
    const size_t wrong[] = {0, sizeof &options, 12, released - 8, sizeof options + 8, SIZE_MAX};
    for (int each = 0; each < 6; each++) {
        EXPECT_REFUSAL(bkd_query_options_init(&options, wrong[each]), "size");
        options.size = wrong[each];
        EXPECT_REFUSAL(bkd_index_query_self(index, 1, &options, NULL, rows, 4), "size", "_init");
    }
    bkd_index_free(index);
}

#define EXPECT_NULL_REFUSED(call) EXPECT_REFUSAL(call, "null")

SCENARIO(bkd_null_pointers_are_refused_or_freed_quietly) {
    bkd_index *index = index_of(LINE), *other = index;
    bkd_matrix points = packed(LINE), hollow = packed((Floats){NULL, 4, 1});
    bkd_index_info info;
    bkd_neighbors *neighbors;
    bkd_stats *stats;
    const double radius = 1;
    int64_t cells[4];
    uint64_t value;
    char *text;
    EXPECT_OK(bkd_index_get_info(index, &info, sizeof info));
    EXPECT_OK(bkd_stats_create(&stats));

    EXPECT_NULL_REFUSED(bkd_index_build(NULL, NULL, &other));
    CHECK(other == NULL);
    EXPECT_NULL_REFUSED(bkd_index_build(&hollow, NULL, &other));
    EXPECT_NULL_REFUSED(bkd_index_build(&points, NULL, NULL));
    EXPECT_NULL_REFUSED(bkd_index_options_init(NULL, sizeof(bkd_index_options)));
    EXPECT_NULL_REFUSED(bkd_query_options_init(NULL, sizeof(bkd_query_options)));
    EXPECT_NULL_REFUSED(bkd_radius_options_init(NULL, sizeof(bkd_radius_options)));
    EXPECT_NULL_REFUSED(bkd_index_get_info(NULL, &info, sizeof info));
    EXPECT_NULL_REFUSED(bkd_index_get_info(index, NULL, sizeof info));
    EXPECT_NULL_REFUSED(bkd_index_copy_points(index, NULL, 4));
    EXPECT_NULL_REFUSED(bkd_index_copy_box(index, NULL, 1));
    EXPECT_NULL_REFUSED(bkd_index_query(NULL, &points, 1, NULL, NULL, cells, 4));
    EXPECT_NULL_REFUSED(bkd_index_query(index, NULL, 1, NULL, NULL, cells, 4));
    EXPECT_NULL_REFUSED(bkd_index_query(index, &hollow, 1, NULL, NULL, cells, 4));
    EXPECT_NULL_REFUSED(bkd_index_query_self(NULL, 1, NULL, NULL, cells, 4));
    EXPECT_NULL_REFUSED(bkd_index_query_radius(index, NULL, &radius, 1, NULL, &neighbors));
    EXPECT_NULL_REFUSED(bkd_index_query_radius(index, &points, NULL, 1, NULL, &neighbors));
    EXPECT_NULL_REFUSED(bkd_index_query_radius_self(NULL, &radius, 1, NULL, &neighbors));
    EXPECT_NULL_REFUSED(bkd_index_query_radius_self(index, &radius, 1, NULL, NULL));
    EXPECT_NULL_REFUSED(bkd_index_count_radius(index, &points, &radius, 1, NULL, NULL, 4));
    EXPECT_NULL_REFUSED(bkd_index_count_pairs(index, NULL, &radius, 1, 0, 0, NULL, &value, NULL));
    EXPECT_NULL_REFUSED(bkd_index_save(index, NULL));
    EXPECT_NULL_REFUSED(bkd_index_save(NULL, "index"));
    EXPECT_NULL_REFUSED(bkd_index_load(NULL, NULL, &other));
    EXPECT_NULL_REFUSED(bkd_index_map("index", NULL, NULL));
    EXPECT_NULL_REFUSED(bkd_index_to_bytes(index, NULL, info.saved_bytes));
    EXPECT_NULL_REFUSED(bkd_index_from_bytes(NULL, 64, NULL, &other));
    EXPECT_NULL_REFUSED(bkd_progress_create(NULL));
    EXPECT_NULL_REFUSED(bkd_index_get_stats(index, NULL));
    EXPECT_NULL_REFUSED(bkd_stats_get(stats, NULL, &value));
    EXPECT_NULL_REFUSED(bkd_stats_get(stats, "queries", NULL));
    EXPECT_NULL_REFUSED(bkd_stats_add(NULL, "queries", 1));
    EXPECT_NULL_REFUSED(bkd_stats_add_phase(stats, NULL, 1));
    EXPECT_NULL_REFUSED(bkd_stats_reset(NULL));
    EXPECT_NULL_REFUSED(bkd_stats_report(NULL, &text));
    EXPECT_NULL_REFUSED(bkd_instruction_set(NULL));

    bkd_progress_cancel(NULL);
    CHECK(bkd_progress_done(NULL) == 0 && !bkd_neighbors_offsets(NULL));
    CHECK(!bkd_neighbors_indices(NULL) && !bkd_neighbors_distances(NULL));
    bkd_index_free(NULL);
    bkd_neighbors_free(NULL);
    bkd_progress_free(NULL);
    bkd_stats_free(NULL);
    bkd_text_free(NULL);
    bkd_stats_free(stats);
    CHECK(failed());

    hollow.rows = 0;
    EXPECT_OK(bkd_index_query(index, &hollow, 1, NULL, NULL, NULL, 0));
    bkd_index_free(index);
}

SCENARIO(bkd_arrays_must_be_apart_aligned_and_large_enough) {
    bkd_index *index = index_of(LINE), *other;
    union {
        int64_t rows[16];
        FLOAT_TYPE floats[16];
        double reals[16];
        uint8_t bytes[128];
    } block = {{0}};
    bkd_matrix apart = packed(LINE), inside = packed((Floats){block.floats, 4, 1});
    bkd_query_options options = query_options();
    FLOAT_TYPE *floats = block.floats;

    EXPECT_REFUSAL(bkd_index_query(index, &inside, 1, NULL, floats + 3, NULL, 4), "queries",
                   "overlap");
    EXPECT_OK(bkd_index_query(index, &inside, 1, NULL, floats + 4, NULL, 4));
    inside.data = floats + 7;
    inside.row_stride = -1;
    EXPECT_REFUSAL(bkd_index_query(index, &inside, 1, NULL, floats + 1, NULL, 4), "overlap");
    EXPECT_REFUSAL(bkd_index_query(index, &apart, 1, NULL, floats, block.rows + 1, 4), "overlap");
    options.mask = block.bytes;
    options.mask_length = 4;
    EXPECT_REFUSAL(bkd_index_query_self(index, 1, &options, floats, NULL, 4), "mask", "overlap");
    EXPECT_REFUSAL(bkd_index_count_radius(index, &apart, block.reals, 1, NULL, block.rows, 4),
                   "radii", "overlap");

    EXPECT_REFUSAL(bkd_index_query(index, &apart, 1, NULL, block.bytes + 1, NULL, 4), "misaligned");
    inside.data = block.bytes + 2;
    EXPECT_REFUSAL(bkd_index_build(&inside, NULL, &other), "misaligned");

    EXPECT_REFUSAL(bkd_index_query(index, &apart, 2, NULL, floats, NULL, 7),
                   "expected 8, received 7");
    EXPECT_REFUSAL(bkd_index_count_radius(index, &apart, (double[]){1}, 1, NULL, block.rows, 3),
                   "expected 4, received 3");
    EXPECT_REFUSAL(bkd_index_copy_points(index, floats, 3), "expected 4, received 3");
    EXPECT_REFUSAL(bkd_index_copy_box(index, block.reals, SIZE_MAX), "expected 1");

    /* Sizes whose products wrap around, and negative ones. */
    bkd_matrix huge = {line, BKD_FLOAT, ((size_t)1 << 62) + 1, 1, 0, 0};
    EXPECT_REFUSAL(bkd_index_query(index, &huge, 4, NULL, floats, NULL, 4),
                   "expected 18446744073709551620");
    EXPECT_REFUSAL(bkd_index_query(index, &huge, 1, NULL, floats, NULL, SIZE_MAX), "fit in memory");
    huge.rows = (size_t)-1;
    EXPECT_REFUSAL(bkd_index_build(&huge, NULL, &other), NUMBER(2147483647));
    huge = (bkd_matrix){line, BKD_FLOAT, 3, 1, PTRDIFF_MIN, 1};
    EXPECT_REFUSAL(bkd_index_build(&huge, NULL, &other), "fit in memory");
    bkd_index_free(index);
}

/* Spoils one field of fresh options or of the points, and builds. */
#define EXPECT_BUILD_FAILS(change, status, ...)                                         \
    do {                                                                                \
        bkd_index_options options = index_options();                                    \
        bkd_matrix points = packed(LINE);                                               \
        bkd_index *made = index;                                                        \
        change;                                                                         \
        EXPECT_STATUS(bkd_index_build(&points, &options, &made), status, __VA_ARGS__); \
        CHECK(made == NULL);                                                            \
    } while (0)

#define EXPECT_QUERY_REFUSED(change, ...)                                                      \
    do {                                                                                       \
        bkd_query_options options = query_options();                                           \
        bkd_matrix queries = packed(LINE);                                                     \
        size_t k = 1;                                                                          \
        change;                                                                                \
        EXPECT_REFUSAL(bkd_index_query(index, &queries, k, &options, 0, 0, 99), __VA_ARGS__); \
    } while (0)

SCENARIO(bkd_values_that_mean_nothing_are_refused_by_name) {
    bkd_index *index = index_of(LINE);
    bkd_progress *cancelled;
    EXPECT_OK(bkd_progress_create(&cancelled));
    bkd_progress_cancel(cancelled);
    EXPECT_BUILD_FAILS(points.float_type = 99, BKD_ERROR_ARGUMENT, "float type");
    EXPECT_BUILD_FAILS(points.columns = 4097, BKD_ERROR_ARGUMENT, NUMBER(4096), NUMBER(4097));
    EXPECT_BUILD_FAILS(options.metric = 99, BKD_ERROR_ARGUMENT, "metric");
    EXPECT_BUILD_FAILS(options.splitting = -1, BKD_ERROR_ARGUMENT, "splitting");
    EXPECT_BUILD_FAILS(options.device = "tpu", BKD_ERROR_ARGUMENT, "device", "tpu");
    EXPECT_BUILD_FAILS(options.schedule = "\xff\n", BKD_ERROR_ARGUMENT, "schedule");
    EXPECT_BUILD_FAILS(options.point_memory = 15, BKD_ERROR_ARGUMENT, "fractions");
    EXPECT_BUILD_FAILS(options.box_sides = (double[]){11}, BKD_ERROR_ARGUMENT, "row 3", "outside");
    EXPECT_BUILD_FAILS(options.progress = cancelled, BKD_ERROR_CANCELLED, "cancelled");

    EXPECT_QUERY_REFUSED(k = 0, "k = 0", "n = 4");
    EXPECT_QUERY_REFUSED(k = 5, "k = 5", "n = 4");
    EXPECT_QUERY_REFUSED(queries.float_type = 99, "float type", NUMBER(99));
    EXPECT_QUERY_REFUSED((queries.rows = 2, queries.columns = 2), "expected 1, received 2");
    EXPECT_QUERY_REFUSED(options.p = 0.5, "p must be");
    EXPECT_QUERY_REFUSED(options.index_type = BKD_F32, "index_type");
    EXPECT_QUERY_REFUSED(options.missing_index = INT64_MAX, "missing_index");
    EXPECT_QUERY_REFUSED(options.first_row = SIZE_MAX, "first_row");
    EXPECT_QUERY_REFUSED(options.mask = (uint8_t[4]){0}, "mask", "expected 4, received 0");
    bkd_progress_free(cancelled);
    bkd_index_free(index);
}

/* Whether the text that `give` makes has this part. */
static int says(int32_t (*give)(const bkd_stats *, char **), bkd_stats *stats, const char *part) {
    char *text;
    EXPECT_OK(give(stats, &text));
    int found = strstr(text, part) != NULL;
    bkd_text_free(text);
    return found;
}

SCENARIO(bkd_statistics_are_read_and_added_by_name) {
    bkd_stats *stats;
    uint64_t value;
    EXPECT_OK(bkd_stats_create(&stats));
    CHECK(!says(bkd_stats_summary, stats, "\n") &&
          says(bkd_stats_names, stats, "\nbuffer_rounds\n"));
    for (int amount = 3; amount > 0; amount--) {
        EXPECT_OK(bkd_stats_add(stats, "queries", amount));
        EXPECT_OK(bkd_stats_add(stats, "workers", amount));
        EXPECT_OK(bkd_stats_add_phase(stats, "weighting", amount));
    }
    CHECK(counter(stats, "queries") == 6 && counter(stats, "workers") == 3);
    CHECK(counter(stats, "weighting") == 6 && says(bkd_stats_names, stats, "\nweighting\n"));
    CHECK(says(bkd_stats_summary, stats, "queries") && says(bkd_stats_report, stats, "weighting"));
    EXPECT_REFUSAL(bkd_stats_add(stats, "quarries", 1), "quarries");
    EXPECT_REFUSAL(bkd_stats_add_phase(stats, "queries", 1), "phase");
    EXPECT_OK(bkd_stats_reset(stats));
    CHECK(counter(stats, "queries") == 0);
    EXPECT_REFUSAL(bkd_stats_get(stats, "weighting", &value), "weighting");
    bkd_stats_free(stats);

    char *set;
    CHECK(setenv("BUFFERKDTREE_SIMD", "fallback", 1) == 0);
    EXPECT_OK(bkd_instruction_set(&set));
    CHECK(strcmp(set, "fallback") == 0);
    bkd_text_free(set);
}

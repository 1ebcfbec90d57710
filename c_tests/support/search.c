#include "search.h"

int tested_platform = CPU_PLATFORM;

static void *allocate(size_t count, size_t size) {
    void *memory = malloc(count * size);
    CHECK(memory != NULL);
    return memory;
}

static Floats random_floats(int rows, int columns, uint64_t state) {
    size_t count = (size_t)rows * columns;
    Floats floats = {allocate(count, sizeof(FLOAT_TYPE)), rows, columns};
    for (size_t cell = 0; cell < count; cell++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        floats.cells[cell] = (FLOAT_TYPE)ldexp((double)(state >> 11), -53);
    }
    return floats;
}

Search search_with_k(const Search *shared, int k) {
    Search search = *shared;
    int rows = search.queries.rows;
    search.k = k;
    search.distances = (Floats){allocate((size_t)rows * k, sizeof(FLOAT_TYPE)), rows, k};
    search.indices = (Ints){allocate((size_t)rows * k, sizeof(INT_TYPE)), rows, k};
    search.params = allocate(1, sizeof(TREE_PARAMETERS));
    return search;
}

Search new_search(int points, int queries, int columns, int k) {
    Search inputs = {
        .depth = 4,
        .threads = 2,
        .chunks = 1,
        .platform = tested_platform,
        .splitting = SPLITTING_TYPE_CYCLIC,
        .point_memory = 0.15,
        .query_memory = 0.55,
        .points = random_floats(points, columns, 1),
        .queries = random_floats(queries, columns, 2),
        .record = allocate(1, sizeof(TREE_RECORD)),
    };
    return search_with_k(&inputs, k);
}

Search built_search(int points, int queries, int columns, int k) {
    Search search = new_search(points, queries, columns, k);
    init(&search);
    build(&search);
    EXPECT_SUCCESS();
    return search;
}

void free_search_with_k(Search *search) {
    free(search->distances.cells);
    free(search->indices.cells);
    free(search->params);
}

void free_search(Search *search) {
    extern_free_resources(search->record, search->params);
    free_unbuilt_search(search);
}

void free_unbuilt_search(Search *search) {
    free(search->record);
    free(search->points.cells);
    free(search->queries.cells);
    free_search_with_k(search);
}

void init(const Search *s) {
    init_extern(s->k, s->depth, s->threads, s->chunks, s->platform, s->device, s->point_memory,
                s->query_memory, s->splitting, s->kernels, s->verbosity, s->params);
}

void build(const Search *s) {
    build_bufferkdtree(s->points.cells, s->points.rows, s->points.columns, s->record, s->params);
}

#define USABLE_CELLS(matrix)                                     \
    ((matrix).cells && (matrix).rows > 0 && (matrix).columns > 0 \
         ? (size_t)(matrix).rows * (matrix).columns              \
         : 0)

void query(const Search *s) {
    for (size_t cell = 0; cell < USABLE_CELLS(s->distances); cell++) s->distances.cells[cell] = 0;
    for (size_t cell = 0; cell < USABLE_CELLS(s->indices); cell++) s->indices.cells[cell] = 0;
    neighbors_extern(s->queries.cells, s->queries.rows, s->queries.columns,
                     s->distances.cells, s->distances.rows, s->distances.columns,
                     s->indices.cells, s->indices.rows, s->indices.columns, s->record, s->params);
}

void query_exactly(const Search *search) {
    query(search);
    EXPECT_EXACT(search);
}

int is_blank(const Search *s) {
    for (size_t cell = 0; cell < USABLE_CELLS(s->distances); cell++)
        if (!isnan(s->distances.cells[cell])) return 0;
    for (size_t cell = 0; cell < USABLE_CELLS(s->indices); cell++)
        if (s->indices.cells[cell] != -1) return 0;
    return 1;
}

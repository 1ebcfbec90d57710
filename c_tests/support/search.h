/* One search through the compat headers, in FLOAT_TYPE, and the checks on its outcome. */
#ifndef SEARCH_H
#define SEARCH_H

/* Otherwise the ids (0, 0) would not reach an OpenCL device on the processor. */
#ifndef USE_GPU
#define USE_GPU 1
#endif
#include "base.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* The last call failed, with a message that matches every extended regular expression. */
#define EXPECT_ERROR(...) expect_error(__FILE__, __LINE__, (const char *[]){__VA_ARGS__, NULL})
#define EXPECT_SUCCESS() CHECK(!failed())

/* The last query gave the bits of a brute-force search. */
#define EXPECT_EXACT(search) CHECK(!failed() && is_exact(search))

enum { CPU_PLATFORM = -2 };

typedef struct { FLOAT_TYPE *cells; INT_TYPE rows, columns; } Floats;
typedef struct { INT_TYPE *cells; INT_TYPE rows, columns; } Ints;

/* Every argument of init, build and query, so that a test can copy it and spoil one. */
typedef struct {
    int k, depth, threads, chunks, platform, device, splitting, verbosity;
    double point_memory, query_memory;
    char *kernels;
    Floats points, queries, distances;
    Ints indices;
    TREE_PARAMETERS *params;
    TREE_RECORD *record;
} Search;

/* The platform on which new searches run. */
extern int tested_platform;

/* Seeded random points and queries. Outputs and both structs are left uninitialised. */
Search new_search(int points, int queries, int columns, int k);
/* The same, after init and build. */
Search built_search(int points, int queries, int columns, int k);
/* Shares the points, queries and record of another search, with its own k and outputs. */
Search search_with_k(const Search *shared, int k);
void free_search_with_k(Search *search);
void free_search(Search *search);
/* For a search whose record was never built. */
void free_unbuilt_search(Search *search);

void init(const Search *search);
void build(const Search *search);
/* Zeroes the outputs first, so that an earlier answer cannot pass for this one. */
void query(const Search *search);
void query_exactly(const Search *search);

int failed(void);
int is_exact(const Search *search);
/* Whether each usable output holds only NaN or -1. */
int is_blank(const Search *search);

void fail(const char *file, int line, const char *what);
void expect_message(const char *file, int line, const char **patterns);
/* Also prints on stdout the line that the library must have written to stderr. */
void expect_error(const char *file, int line, const char **patterns);

#endif

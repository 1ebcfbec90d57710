// Keys from a query to points and to boxes.
//
//     key(query, point):                            key(query, box):
//         key = 0                                       the same, with each gap taken to the
//         for each column, in order:                    nearest coordinate in the box
//             gap = |point[column] - query[column]|
//             if the column is periodic: gap = min(gap, side - gap)
//             key = fma(gap, gap, key), key + gap or max(key, gap), for NORM 2, 1 or 0 (infinity)
//
// 1. The operations and their order are the host's, so a key has the same bits on both. Rounding is
//    monotone, so the key of a box never exceeds that of a point in it.
// 2. Data is stored by column. A leaf has 32 coordinates for each column, and a node has the 16 low
//    and then the 16 high sides of its children's boxes.
// 3. With COLUMNS > 0 the query is in registers and the loop over columns is unrolled. With 0 the
//    query is read from global memory, and one program serves any number of columns.

typedef struct {
#if COLUMNS
    real coordinates[COLUMNS];
#else
    global const real *coordinates;
    uint columns;
#endif
    global const real *sides; // 0 for an open column
} Query;

#if COLUMNS
#define COLUMNS_OF(query) COLUMNS
#define UNROLL_COLUMNS UNROLL
#else
#define COLUMNS_OF(query) ((query)->columns)
#define UNROLL_COLUMNS
#endif

#define EACH_COLUMN(query) \
    UNROLL_COLUMNS for (uint column = 0; column < COLUMNS_OF(query); column++)

INLINE void load_query(Query *query, global const real *queries, global const real *sides,
                       uint columns, uint row) {
    global const real *coordinates = queries + (size_t)row * columns;
#if COLUMNS
    EACH_COLUMN(query) query->coordinates[column] = coordinates[column];
#else
    query->coordinates = coordinates;
    query->columns = columns;
#endif
    query->sides = sides;
}

#if NORM == 2
#define ADD_GAP(key, gap) fma(gap, gap, key)
#elif NORM == 1
#define ADD_GAP(key, gap) (key + fabs(gap))
#else
#define ADD_GAP(key, gap) fmax(key, fabs(gap))
#endif

// Defines, for scalars or for vectors, the functions that add one column to a key.
#define DEFINE_ADD_COLUMN(Type, add_point, add_box)                                       \
    INLINE Type add_point(Type key, const Query *query, uint column, Type point) {        \
        Type gap = point - query->coordinates[column];                                    \
        real side = PERIODIC ? query->sides[column] : 0;                                  \
        if (side > 0) gap = fmin(fabs(gap), side - fabs(gap));                            \
        return ADD_GAP(key, gap);                                                         \
    }                                                                                     \
    INLINE Type add_box(Type key, const Query *query, uint column, Type low, Type high) { \
        Type x = query->coordinates[column], gap = fmin(fmax(low, x), high) - x;          \
        real side = PERIODIC ? query->sides[column] : 0;                                  \
        if (side > 0) gap = fmin(fabs(gap), side - fmax(fabs(low - x), fabs(high - x)));  \
        return ADD_GAP(key, gap);                                                         \
    }

DEFINE_ADD_COLUMN(real, add_point, add_box)

INLINE real point_key(const Query *query, global const real *leaf, uint point) {
    global const real *coordinates = leaf + point;
    real key = 0;
    EACH_COLUMN(query) key = add_point(key, query, column, coordinates[LEAF * column]);
    return key;
}

// The key of a child's box, with the lowest row under it. No point in the box precedes this pair.
INLINE Candidate child_bound(const Query *query, global const real *boxes,
                             global const uint *lowest_rows, size_t node, uint child) {
    global const real *lows = boxes + node * COLUMNS_OF(query) * 2 * WIDTH + child;
    global const real *highs = lows + WIDTH;
    real key = 0;
    EACH_COLUMN(query)
        key = add_box(key, query, column, lows[2 * WIDTH * column], highs[2 * WIDTH * column]);
    return candidate(key, lowest_rows[node * WIDTH + child]);
}

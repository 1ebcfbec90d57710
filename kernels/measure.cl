// Keys from a query to points and boxes: for each column in order, subtract, then fma.
//
// A leaf is `columns` times 32 coordinates. A node is `columns` times 16 low and 16 high sides.
// With COLUMNS > 0 the query is in registers; with 0 it is read from global memory as needed.

#if COLUMNS
typedef struct {
    real cells[COLUMNS];
} Query;
#define COLUMNS_OF(query) COLUMNS
#define UNROLL_COLUMNS _Pragma("unroll")
#else
typedef struct {
    global const real *cells;
    uint columns;
} Query;
#define COLUMNS_OF(query) ((query)->columns)
#define UNROLL_COLUMNS
#endif

#define EACH_COLUMN(query) \
    UNROLL_COLUMNS for (uint column = 0; column < COLUMNS_OF(query); column++)

INLINE void load_query(Query *query, global const real *queries, uint columns, uint row) {
    global const real *cells = queries + (size_t)row * columns;
#if COLUMNS
    EACH_COLUMN(query) query->cells[column] = cells[column];
#else
    query->cells = cells;
    query->columns = columns;
#endif
}

// The keys of a leaf's points so far.
typedef struct {
    real16 front, back;
} LeafKeys;

INLINE void add_column(LeafKeys *keys, real16 front, real16 back, real x) {
    front -= x;
    back -= x;
    keys->front = fma(front, front, keys->front);
    keys->back = fma(back, back, keys->back);
}

// Rounding is monotone, so the key of a box never exceeds that of a point in it.
#define GAP(x, low, high) (fmin(fmax(low, x), high) - (x))

INLINE real16 child_keys(const Query *query, global const real16 *node) {
    real16 keys = 0;
    EACH_COLUMN(query) {
        real16 gaps = GAP((real16)query->cells[column], node[2 * column], node[2 * column + 1]);
        keys = fma(gaps, gaps, keys);
    }
    return keys;
}

INLINE real child_key(const Query *query, global const real *node, uint child) {
    global const real *lows = node + child, *highs = lows + WIDTH;
    real key = 0;
    EACH_COLUMN(query) {
        real gap = GAP(query->cells[column], lows[2 * WIDTH * column], highs[2 * WIDTH * column]);
        key = fma(gap, gap, key);
    }
    return key;
}

// A bit for each point whose key is at most `limit`.
INLINE uint at_most(const LeafKeys *keys, real limit) {
    const uint16 bits = (uint16)(1) << (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    uint16 set = (convert_uint16(keys->front <= limit) & bits) |
                 (convert_uint16(keys->back <= limit) & bits << 16);
    uint8 eight = set.lo | set.hi;
    uint4 four = eight.lo | eight.hi;
    return four.x | four.y | four.z | four.w;
}

// Inserts the points of a leaf that belong among the best. `mask` has a bit for each row that is
// left out, or is null. Each work-item loops over its own hits, so a warp pays for the longest
// such loop and not for every point that one of them wants.
INLINE void keep_best(Best *best, const LeafKeys *keys, global const uint *rows,
                      global const uint *mask) {
    uint hits = at_most(keys, key_of(worst(best)));
    if (!hits) return;
    real listed[LEAF];
    vstore16(keys->front, 0, listed);
    vstore16(keys->back, 1, listed);
    for (; hits; hits &= hits - 1) {
        uint point = lowest_bit(hits), row = rows[point];
        Candidate found = candidate(listed[point], row);
        if (precedes(found, worst(best)) && !(mask && mask[row / 32] >> row % 32 & 1))
            insert(best, found);
    }
}

// Keys from a query to points and to boxes, and the update of a top-k from a leaf.
//
//     key(query, point):                            key(query, box):
//         key = 0                                       key(query, clamp(query, box.low, box.high))
//         for each column, in order:
//             gap = point[column] - query[column]   update_top_k(leaf):
//             key = fma(gap, gap, key)                  for each point of the leaf:
//                                                           if (key, row) < threshold and not masked:
//                                                               insert (key, row)
//
// 1. The operations and their order are the host's, so a key has the same bits on both.
// 2. Data is stored by column. A leaf has 32 coordinates for each column, and a node has the 16 low
//    and then the 16 high sides of its children's boxes. One vector handles 16 points or boxes.
// 3. With COLUMNS > 0 the query is in registers and the loop over columns is unrolled. With 0 the
//    query is read from global memory, and one program serves any number of columns.
// 4. A leaf's keys are first compared with the threshold all at once, which gives a bit mask. Each
//    work-item then loops over its own set bits. So a warp runs as many iterations as its busiest
//    work-item, and not one for every point that any of them inserts.

#if COLUMNS
typedef struct {
    real coordinates[COLUMNS];
} Query;
#define COLUMNS_OF(query) COLUMNS
#define UNROLL_COLUMNS _Pragma("unroll")
#else
typedef struct {
    global const real *coordinates;
    uint columns;
} Query;
#define COLUMNS_OF(query) ((query)->columns)
#define UNROLL_COLUMNS
#endif

#define EACH_COLUMN(query) \
    UNROLL_COLUMNS for (uint column = 0; column < COLUMNS_OF(query); column++)

INLINE void load_query(Query *query, global const real *queries, uint columns, uint row) {
    global const real *coordinates = queries + (size_t)row * columns;
#if COLUMNS
    EACH_COLUMN(query) query->coordinates[column] = coordinates[column];
#else
    query->coordinates = coordinates;
    query->columns = columns;
#endif
}

// The keys of a leaf's first and last 16 points, summed over the columns added so far.
typedef struct {
    real16 front, back;
} LeafKeys;

INLINE void add_column(LeafKeys *keys, real16 front, real16 back, real x) {
    front -= x;
    back -= x;
    keys->front = fma(front, front, keys->front);
    keys->back = fma(back, back, keys->back);
}

// The signed distance from x to [low, high]. Rounding is monotone, so the key of a box never
// exceeds that of a point in it.
#define GAP(x, low, high) (fmin(fmax(low, x), high) - (x))

INLINE real16 child_keys(const Query *query, global const real16 *node) {
    real16 keys = 0;
    EACH_COLUMN(query) {
        real16 gaps = GAP((real16)query->coordinates[column], node[2 * column], node[2 * column + 1]);
        keys = fma(gaps, gaps, keys);
    }
    return keys;
}

INLINE real child_key(const Query *query, global const real *node, uint child) {
    global const real *lows = node + child, *highs = lows + WIDTH;
    real key = 0;
    EACH_COLUMN(query) {
        real gap =
            GAP(query->coordinates[column], lows[2 * WIDTH * column], highs[2 * WIDTH * column]);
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

// Inserts the points of a leaf that precede the threshold. `mask` has a set bit for each row that
// is left out, or is null.
INLINE void update_top_k(TopK *top_k, const LeafKeys *keys, global const uint *rows,
                         global const uint *mask) {
    uint hits = at_most(keys, key_of(threshold(top_k)));
    if (!hits) return;
    real listed[LEAF];
    vstore16(keys->front, 0, listed);
    vstore16(keys->back, 1, listed);
    for (; hits; hits &= hits - 1) {
        uint point = trailing_zeros(hits), row = rows[point];
        Candidate found = candidate(listed[point], row);
        if (precedes(found, threshold(top_k)) && !(mask && mask[row / 32] >> row % 32 & 1))
            insert(top_k, found);
    }
}

// One work-item's scan of a leaf, in vectors, into the collector of top_k.cl or within.cl.
//
//     hits = none
//     for each run of the leaf's points:
//         keys = the keys of those points
//         hits += the points whose key is at most the threshold's
//     for each hit:
//         if (key, row) < threshold and the row is not masked:
//             insert (key, row)
//
// 1. On a processor a run is the whole leaf, in two vectors of 16. On a GPU (NARROW) it is one vector
//    of 4, because wider loads take so many registers that few work-items can run at once.
// 2. Each work-item loops over its own hits. So a warp runs as many iterations as its busiest
//    work-item, and not one for every point that any of them inserts.

#if NARROW
#define LANES 4
#define RUN 1
#define LANE_NUMBERS (uint4)(0, 1, 2, 3)
#else
#define LANES 16
#define RUN 2
#define LANE_NUMBERS (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#endif

#define JOIN(name, lanes) name##lanes
#define SUFFIXED(name, lanes) JOIN(name, lanes)
#define VECTOR(name) SUFFIXED(name, LANES)
#define LEAF_VECTORS (LEAF / LANES)
#define EACH_VECTOR(count) UNROLL for (uint v = 0; v < count; v++)

typedef VECTOR(real) Vector;
DEFINE_ADD_COLUMN(Vector, add_points, add_boxes)

// Returns a bit for each of a run's keys that is at most `limit`. If there is any, it copies the
// keys to `listed`, where they can be indexed by a variable.
INLINE uint list_hits(const Vector *keys, real limit, real *listed) {
    VECTOR(uint) set = 0;
    EACH_VECTOR(RUN)
        set |= VECTOR(convert_uint)(keys[v] <= limit) & (VECTOR(uint))(1u << v * LANES) << LANE_NUMBERS;
#if NARROW
    uint4 four = set;
#else
    uint8 eight = set.lo | set.hi;
    uint4 four = eight.lo | eight.hi;
#endif
    uint hits = four.x | four.y | four.z | four.w;
    if (hits) EACH_VECTOR(RUN) VECTOR(vstore)(keys[v], v, listed);
    return hits;
}

INLINE void collect(Collector *collector, uint hits, const real *listed, global const uint *rows,
                    global const uint *mask) {
    for (; hits; hits &= hits - 1) {
        uint point = trailing_zeros(hits), row = rows[point];
        Candidate found = candidate(listed[point], row);
        if (precedes(found, threshold(collector)) && !is_masked(mask, row)) insert(collector, found);
    }
}

// Defines the scan of a leaf in one address space.
#define DEFINE_SCAN_LEAF(name, space)                                                           \
    INLINE void name(Collector *collector, const Query *query, space const Vector *coordinates, \
                     global const uint *rows, global const uint *mask) {                        \
        real limit = key_of(threshold(collector)), listed[LEAF];                                \
        uint hits = 0;                                                                          \
        ROLLED for (uint first = 0; first < LEAF_VECTORS; first += RUN) {                       \
            space const Vector *run = coordinates + first;                                      \
            Vector keys[RUN];                                                                   \
            EACH_VECTOR(RUN) keys[v] = 0;                                                       \
            EACH_COLUMN(query) EACH_VECTOR(RUN)                                                 \
                keys[v] = add_points(keys[v], query, column, run[column * LEAF_VECTORS + v]);   \
            hits |= list_hits(keys, limit, listed + first * LANES) << first * LANES;            \
        }                                                                                       \
        collect(collector, hits, listed, rows, mask);                                           \
    }

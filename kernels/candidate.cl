// A candidate is a (key, row) pair. Neighbours are ordered by it, so ties go to the lower row.
//
// Keys are never negative, so their bits sort as they do, and a pair is compared as integers.

#if DOUBLE
typedef ulong2 Candidate;
INLINE Candidate candidate(real key, uint row) { return (ulong2)(as_ulong(key), (ulong)row); }
INLINE real key_of(Candidate pair) { return as_double(pair.x); }
INLINE uint row_of(Candidate pair) { return (uint)pair.y; }
INLINE uint leading_bits(Candidate pair) { return (uint)(pair.x >> 32); }
INLINE bool precedes(Candidate a, Candidate b) { return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y)); }
#else
typedef ulong Candidate;
INLINE Candidate candidate(real key, uint row) { return (ulong)as_uint(key) << 32 | row; }
INLINE real key_of(Candidate pair) { return as_float((uint)(pair >> 32)); }
INLINE uint row_of(Candidate pair) { return (uint)pair; }
INLINE uint leading_bits(Candidate pair) { return (uint)(pair >> 32); }
INLINE bool precedes(Candidate a, Candidate b) { return a < b; }
#endif

// `mask` has a set bit for each row that is left out, or is null.
INLINE bool is_masked(global const uint *mask, uint row) {
    return mask && mask[row / 32] >> row % 32 & 1;
}

// What a query has found so far, as it is kept between launches.
typedef struct {
    global real *keys;
    global uint *rows;
    uint k;
    global void *limit;
} Stored;

INLINE Candidate get(Stored stored, uint slot) {
    return candidate(stored.keys[slot], stored.rows[slot]);
}

INLINE void put(Stored stored, uint slot, Candidate pair) {
    stored.keys[slot] = key_of(pair);
    stored.rows[slot] = row_of(pair);
}

// The parameters that every search kernel starts with. It handles the queries first..end of a list,
// or of the batch. `sides` are those of the periodic box. The collector's file explains the last four.
#define QUERY_PARAMETERS                                                                     \
    uint first, uint end, uint columns, global const real *queries, global const real *sides, \
    uint k, global real *keys, global uint *rows, global void *limits

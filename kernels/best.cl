// A query's k best so far. Between launches they lie at keys[query * k] and rows[query * k].
//
// With SLOTS > 0 they are sorted, and a launch holds them in the last k of SLOTS registers.
// With SLOTS = 0 they stay in global memory as a heap, worst first, which the host sorts.

// A (key, row) pair. Keys are never negative, so their bit patterns sort as they do.
#if DOUBLE
typedef ulong2 Candidate;
INLINE Candidate candidate(real key, uint row) { return (ulong2)(as_ulong(key), (ulong)row); }
INLINE real key_of(Candidate pair) { return as_double(pair.x); }
INLINE uint row_of(Candidate pair) { return (uint)pair.y; }
INLINE bool precedes(Candidate a, Candidate b) { return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y)); }
#else
typedef ulong Candidate;
INLINE Candidate candidate(real key, uint row) { return (ulong)as_uint(key) << 32 | row; }
INLINE real key_of(Candidate pair) { return as_float((uint)(pair >> 32)); }
INLINE uint row_of(Candidate pair) { return (uint)pair; }
INLINE bool precedes(Candidate a, Candidate b) { return a < b; }
#endif

typedef struct {
    global real *keys;
    global uint *rows;
    uint k;
} Stored;

INLINE Stored stored_best(global real *keys, global uint *rows, uint k, uint query) {
    Stored stored = {keys + (size_t)query * k, rows + (size_t)query * k, k};
    return stored;
}

INLINE Candidate get(Stored stored, uint place) {
    return candidate(stored.keys[place], stored.rows[place]);
}

INLINE void put(Stored stored, uint place, Candidate pair) {
    stored.keys[place] = key_of(pair);
    stored.rows[place] = row_of(pair);
}

INLINE Candidate stored_worst(Stored stored) { return get(stored, SLOTS ? stored.k - 1 : 0); }

#if SLOTS

// Every index into the slots is a constant once the loops are unrolled, which keeps them registers.
typedef struct {
    Candidate slots[SLOTS];
} Best;

INLINE Candidate worst(const Best *best) { return best->slots[SLOTS - 1]; }

INLINE void load_best(Best *best, Stored stored) {
#pragma unroll
    for (uint slot = 0; slot < SLOTS; slot++) {
        // Nothing precedes a spare slot, so it never moves.
        best->slots[slot] = candidate(0, 0);
        if (slot + stored.k >= SLOTS) best->slots[slot] = get(stored, slot + stored.k - SLOTS);
    }
}

INLINE void store_best(const Best *best, Stored stored) {
#pragma unroll
    for (uint slot = 0; slot < SLOTS; slot++)
        if (slot + stored.k >= SLOTS) put(stored, slot + stored.k - SLOTS, best->slots[slot]);
}

// `found` precedes the worst.
INLINE void insert(Best *best, Candidate found) {
    bool moves = true;
#pragma unroll
    for (uint slot = SLOTS - 1; slot > 0; slot--) {
        Candidate before = best->slots[slot - 1];
        Candidate settled = moves ? found : best->slots[slot];
        moves = precedes(found, before);
        best->slots[slot] = moves ? before : settled;
    }
    best->slots[0] = moves ? found : best->slots[0];
}

#else

typedef struct {
    Stored heap;
    Candidate top;
} Best;

INLINE Candidate worst(const Best *best) { return best->top; }

INLINE void load_best(Best *best, Stored stored) {
    best->heap = stored;
    best->top = stored_worst(stored);
}

INLINE void store_best(const Best *best, Stored stored) {}

INLINE void insert(Best *best, Candidate found) {
    Stored heap = best->heap;
    uint place = 0;
    for (uint child = 1; child < heap.k; child = 2 * place + 1) {
        Candidate left = get(heap, child), right = get(heap, min(child + 1, heap.k - 1));
        bool goes_right = precedes(left, right);
        Candidate greater = goes_right ? right : left;
        if (!precedes(found, greater)) break;
        put(heap, place, greater);
        place = child + goes_right;
    }
    put(heap, place, found);
    best->top = stored_worst(heap);
}

#endif

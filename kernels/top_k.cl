// A query's top-k: its k nearest candidates so far. The last of them is its threshold, which a point
// must precede to get in. Between launches the top-k is at keys[query * k] and rows[query * k].
//
//     insert(found), with K_REGISTERS > 0:          insert(found), with K_REGISTERS = 0:
//         i = k - 1                                     i = 0
//         while i > 0 and found < sorted[i - 1]:        while found < the larger child of heap[i]:
//             sorted[i] = sorted[i - 1]                     heap[i] = that child
//             i -= 1                                        i = that child's index
//         sorted[i] = found                             heap[i] = found
//
// 1. Keys are never negative, so their bits sort as they do. A (key, row) pair is therefore compared
//    as integers, and ties go to the lower row.
// 2. The sorted array is private, and its loops are unrolled and free of branches. Every index is
//    then a constant, so the array can stay in registers.
// 3. It fills the last k of K_REGISTERS slots, so one program serves several k, and the threshold is
//    always in the same slot.
// 4. A larger k uses a max-heap in global memory, with a private copy of its root. The host sorts it.

// A (key, row) pair.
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
} StoredTopK;

INLINE StoredTopK stored_top_k(global real *keys, global uint *rows, uint k, uint query) {
    StoredTopK stored = {keys + (size_t)query * k, rows + (size_t)query * k, k};
    return stored;
}

INLINE Candidate get(StoredTopK stored, uint slot) {
    return candidate(stored.keys[slot], stored.rows[slot]);
}

INLINE void put(StoredTopK stored, uint slot, Candidate pair) {
    stored.keys[slot] = key_of(pair);
    stored.rows[slot] = row_of(pair);
}

INLINE Candidate stored_threshold(StoredTopK stored) {
    return get(stored, K_REGISTERS ? stored.k - 1 : 0);
}

#if K_REGISTERS

typedef struct {
    Candidate slots[K_REGISTERS];
} TopK;

INLINE Candidate threshold(const TopK *top_k) { return top_k->slots[K_REGISTERS - 1]; }

INLINE void load_top_k(TopK *top_k, StoredTopK stored) {
#pragma unroll
    for (uint slot = 0; slot < K_REGISTERS; slot++) {
        // An unused slot holds the smallest candidate, so no insertion moves it.
        top_k->slots[slot] = candidate(0, 0);
        if (slot + stored.k >= K_REGISTERS)
            top_k->slots[slot] = get(stored, slot + stored.k - K_REGISTERS);
    }
}

INLINE void store_top_k(const TopK *top_k, StoredTopK stored) {
#pragma unroll
    for (uint slot = 0; slot < K_REGISTERS; slot++)
        if (slot + stored.k >= K_REGISTERS)
            put(stored, slot + stored.k - K_REGISTERS, top_k->slots[slot]);
}

// Requires that `found` precedes the threshold.
INLINE void insert(TopK *top_k, Candidate found) {
    bool moves = true;
#pragma unroll
    for (uint slot = K_REGISTERS - 1; slot > 0; slot--) {
        Candidate before = top_k->slots[slot - 1];
        Candidate settled = moves ? found : top_k->slots[slot];
        moves = precedes(found, before);
        top_k->slots[slot] = moves ? before : settled;
    }
    top_k->slots[0] = moves ? found : top_k->slots[0];
}

#else

typedef struct {
    StoredTopK heap;
    Candidate top;
} TopK;

INLINE Candidate threshold(const TopK *top_k) { return top_k->top; }

INLINE void load_top_k(TopK *top_k, StoredTopK stored) {
    top_k->heap = stored;
    top_k->top = stored_threshold(stored);
}

INLINE void store_top_k(const TopK *top_k, StoredTopK stored) {}

INLINE void insert(TopK *top_k, Candidate found) {
    StoredTopK heap = top_k->heap;
    uint slot = 0;
    for (uint child = 1; child < heap.k; child = 2 * slot + 1) {
        Candidate left = get(heap, child), right = get(heap, min(child + 1, heap.k - 1));
        bool goes_right = precedes(left, right);
        Candidate larger = goes_right ? right : left;
        if (!precedes(found, larger)) break;
        put(heap, slot, larger);
        slot = child + goes_right;
    }
    put(heap, slot, found);
    top_k->top = stored_threshold(heap);
}

#endif

// The collector of a k-nearest search: a query's top-k, its k nearest candidates so far. The last of
// them is its threshold, which a point must precede to get in. Between launches the top-k is at
// keys[query * k] and rows[query * k].
//
//     insert(found), with K_REGISTERS > 0:          insert(found), with K_REGISTERS = 0:
//         i = k - 1                                     i = 0
//         while i > 0 and found < sorted[i - 1]:        while found < the larger child of heap[i]:
//             sorted[i] = sorted[i - 1]                     heap[i] = that child
//             i -= 1                                        i = that child's index
//         sorted[i] = found                             heap[i] = found
//
// 1. The sorted array is private, and its loops are unrolled and free of branches. Every index is
//    then a constant, so the array can stay in registers.
// 2. It fills the last k of K_REGISTERS slots, so one program serves several k, and the threshold is
//    always in the same slot.
// 3. A larger k uses a max-heap in global memory, with a private copy of its root. `sort_top_k`
//    sorts it when the search is over.

INLINE Stored stored_for(global real *keys, global uint *rows, uint k, global void *limits,
                         uint query) {
    Stored stored = {keys + (size_t)query * k, rows + (size_t)query * k, k};
    return stored;
}

INLINE Candidate stored_threshold(Stored stored) {
    return get(stored, K_REGISTERS ? stored.k - 1 : 0);
}

#if K_REGISTERS

typedef struct {
    Candidate slots[K_REGISTERS];
} Collector;

INLINE Candidate threshold(const Collector *top_k) { return top_k->slots[K_REGISTERS - 1]; }

INLINE void load_collector(Collector *top_k, Stored stored) {
#pragma unroll
    for (uint slot = 0; slot < K_REGISTERS; slot++) {
        // An unused slot holds the smallest candidate, so no insertion moves it.
        top_k->slots[slot] = candidate(0, 0);
        if (slot + stored.k >= K_REGISTERS)
            top_k->slots[slot] = get(stored, slot + stored.k - K_REGISTERS);
    }
}

INLINE void store_collector(const Collector *top_k, Stored stored) {
#pragma unroll
    for (uint slot = 0; slot < K_REGISTERS; slot++)
        if (slot + stored.k >= K_REGISTERS)
            put(stored, slot + stored.k - K_REGISTERS, top_k->slots[slot]);
}

// Requires that `found` precedes the threshold.
INLINE void insert(Collector *top_k, Candidate found) {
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
    Stored heap;
    Candidate top;
} Collector;

INLINE Candidate threshold(const Collector *top_k) { return top_k->top; }

INLINE void load_collector(Collector *top_k, Stored stored) {
    top_k->heap = stored;
    top_k->top = stored_threshold(stored);
}

INLINE void store_collector(const Collector *top_k, Stored stored) {}

INLINE void insert(Collector *top_k, Candidate found) {
    Stored heap = top_k->heap;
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

// Does the steps first_pop..end_pop of a heapsort, for the queries first..end. Each step moves the
// largest candidate to the slot behind the heap. After k - 1 steps the top-k is in ascending order.
kernel void sort_top_k(uint first, uint end, uint k, global real *keys, global uint *rows,
                       uint first_pop, uint end_pop) {
    uint query = first + get_global_id(0);
    if (query >= end) return;
    Collector top_k;
    load_collector(&top_k, stored_for(keys, rows, k, 0, query));
    for (uint pop = first_pop; pop < end_pop; pop++) {
        top_k.heap.k = k - 1 - pop;
        Candidate last = get(top_k.heap, top_k.heap.k);
        put(top_k.heap, top_k.heap.k, top_k.top);
        insert(&top_k, last);
    }
}

#endif

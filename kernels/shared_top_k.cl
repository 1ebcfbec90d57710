// A top-k in the registers of 32 lanes, each of which holds K_REGISTERS consecutive slots. Between
// launches it is stored as in top_k.cl, in ascending order.
//
//     insert(found), in all slots at once:
//         if found < the slot before:  slot = the slot before
//         else if found < slot:        slot = found
//
// 1. Only a lane's first slot needs a shuffle, so a larger k costs no more of them.
// 2. It fills the last k slots, so the threshold is always the last slot of the last lane. An unused
//    slot holds the smallest candidate, so no insertion moves it.

typedef struct {
    Candidate slots[K_REGISTERS];
    Candidate threshold;
} SharedTopK;

#define EACH_SLOT UNROLL for (uint slot = 0; slot < K_REGISTERS; slot++)

INLINE Stored stored_for(global real *keys, global uint *rows, uint k, global void *limits,
                         uint query) {
    Stored stored = {keys + (size_t)query * k, rows + (size_t)query * k, k};
    return stored;
}

INLINE Candidate stored_threshold(Stored stored) { return get(stored, stored.k - 1); }

// The stored slot that a lane's slot holds. It is at least k if that slot is unused.
INLINE uint stored_slot(Lanes lanes, uint slot, uint k) {
    return lanes.lane * K_REGISTERS + slot + k - LANES * K_REGISTERS;
}

INLINE void load_top_k(Lanes lanes, SharedTopK *top_k, Stored stored) {
    EACH_SLOT {
        uint place = stored_slot(lanes, slot, stored.k);
        top_k->slots[slot] = place < stored.k ? get(stored, place) : candidate(0, 0);
    }
    top_k->threshold = shuffle_candidate(lanes, top_k->slots[K_REGISTERS - 1], LANES - 1);
}

INLINE void store_top_k(Lanes lanes, const SharedTopK *top_k, Stored stored) {
    EACH_SLOT {
        uint place = stored_slot(lanes, slot, stored.k);
        if (place < stored.k) put(stored, place, top_k->slots[slot]);
    }
}

// Requires that `found` is the same in all lanes, and precedes the threshold.
INLINE void insert(Lanes lanes, SharedTopK *top_k, Candidate found) {
    Candidate before =
        shuffle_candidate(lanes, top_k->slots[K_REGISTERS - 1], (lanes.lane - 1) % LANES);
    bool shifts = (lanes.lane > 0) & precedes(found, before);
    EACH_SLOT {
        Candidate own = top_k->slots[slot];
        bool moves = precedes(found, own);
        top_k->slots[slot] = shifts ? before : moves ? found : own;
        before = own;
        shifts = moves;
    }
    top_k->threshold = shuffle_candidate(lanes, top_k->slots[K_REGISTERS - 1], LANES - 1);
}

// Each lane offers one candidate. The lowest lanes go first: they have the lowest rows, which win ties.
INLINE void insert_all(Lanes lanes, SharedTopK *top_k, Candidate own, bool is_offered) {
    for (uint hits; (hits = ballot(lanes, is_offered & precedes(own, top_k->threshold)));) {
        uint lane = trailing_zeros(hits);
        insert(lanes, top_k, shuffle_candidate(lanes, own, lane));
        is_offered &= lanes.lane != lane;
    }
}

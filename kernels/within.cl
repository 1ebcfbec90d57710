// The collector of a radius search. It counts a query's hits, and lists as many as it has slots for.
//
//     insert(found):
//         if found's row is not excluded:
//             if next < end: keys[next], rows[next] = found
//             next += 1
//
// 1. A count gives no query a slot, so counts and lists are one program.
// 2. The threshold never falls. The host sorts each list.

// A query's entry in `limits`. `RadiusState` on the host has the same layout.
typedef struct {
    ulong limit; // the bits of the largest key that counts
    uint next, end;
    uint first_excluded, end_excluded; // the rows that a self-join leaves out
} RadiusState;

typedef struct {
    Stored lists;
    RadiusState state;
} Collector;

INLINE Stored stored_for(global real *keys, global uint *rows, uint k, global void *limits,
                         uint query) {
    Stored stored = {keys, rows, k, (global RadiusState *)limits + query};
    return stored;
}

INLINE Candidate up_to(ulong limit) {
#if DOUBLE
    return candidate(as_double(limit), NO_ROW);
#else
    return candidate(as_float((uint)limit), NO_ROW);
#endif
}

INLINE Candidate stored_threshold(Stored stored) {
    return up_to(((global RadiusState *)stored.limit)->limit);
}

INLINE Candidate threshold(const Collector *within) { return up_to(within->state.limit); }

INLINE void load_collector(Collector *within, Stored stored) {
    within->lists = stored;
    within->state = *(global RadiusState *)stored.limit;
}

INLINE void store_collector(const Collector *within, Stored stored) {
    ((global RadiusState *)stored.limit)->next = within->state.next;
}

INLINE void insert(Collector *within, Candidate found) {
    RadiusState *state = &within->state;
    if (state->first_excluded <= row_of(found) && row_of(found) < state->end_excluded) return;
    if (state->next < state->end) put(within->lists, state->next, found);
    state->next++;
}

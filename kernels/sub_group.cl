// The operations by which 32 work-items, the lanes, exchange values. All lanes must call them together.
//
//     shuffle_word(value, lane)    that lane's value
//     minimum(value)               the least of all lanes' values
//     ballot(condition)            a bit for each lane whose condition holds
//
// The host defines one of four forms:
//
// 1. PTX, for NVIDIA, whose OpenCL has no sub-groups. Its value is the major compute capability.
// 2. KHRONOS, with cl_khr_subgroup_shuffle and cl_khr_subgroup_ballot.
// 3. INTEL, with cl_intel_subgroups.
// 4. LOCAL_MEMORY, for any device. The lanes are a whole work-group, and each operation has barriers.

#define LANES 32

typedef struct {
    uint lane;
#ifdef LOCAL_MEMORY
    local uint16 *exchange; // a word for each lane
#endif
} Lanes;

#ifdef LOCAL_MEMORY
#define HAS_BARRIERS 1
#else
#define HAS_BARRIERS 0
#endif

#if defined(cl_intel_required_subgroup_size) && !HAS_BARRIERS
#define WITH_32_LANES __attribute__((intel_reqd_sub_group_size(LANES)))
#else
#define WITH_32_LANES
#endif

#if defined(PTX)

#define DECLARE_LANES(name) Lanes name = {get_local_id(0) % LANES}

INLINE uint shuffle_word(Lanes lanes, uint value, uint lane) {
    uint result;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(result) : "r"(value), "r"(lane));
    return result;
}

INLINE uint minimum(Lanes lanes, uint value) {
#if PTX >= 8
    asm volatile("redux.sync.min.u32 %0, %0, -1;" : "+r"(value));
#else
    UNROLL for (uint bit = 1; bit < LANES; bit *= 2)
        value = min(value, shuffle_word(lanes, value, lanes.lane ^ bit));
#endif
    return value;
}

INLINE uint ballot(Lanes lanes, bool condition) {
    uint result;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }"
                 : "=r"(result) : "r"((uint)condition));
    return result;
}

#elif defined(KHRONOS) || defined(INTEL)

// A device may choose a smaller sub-group. The kernel then does nothing, and so fails its self-test.
#define DECLARE_LANES(name)                    \
    if (get_sub_group_size() != LANES) return; \
    Lanes name = {get_sub_group_local_id()}

INLINE uint minimum(Lanes lanes, uint value) { return sub_group_reduce_min(value); }

#ifdef KHRONOS
INLINE uint shuffle_word(Lanes lanes, uint value, uint lane) { return sub_group_shuffle(value, lane); }
INLINE uint ballot(Lanes lanes, bool condition) { return sub_group_ballot(condition).x; }
#else
INLINE uint shuffle_word(Lanes lanes, uint value, uint lane) {
    return intel_sub_group_shuffle(value, lane);
}
INLINE uint ballot(Lanes lanes, bool condition) {
    return sub_group_reduce_add((uint)condition << lanes.lane);
}
#endif

#else

#define DECLARE_LANES(name)   \
    local uint16 exchange[2]; \
    Lanes name = {get_local_id(0), exchange}

// The first barrier waits until every lane has read the previous values.
INLINE void publish(Lanes lanes, uint value) {
    barrier(CLK_LOCAL_MEM_FENCE);
    ((local uint *)lanes.exchange)[lanes.lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE uint shuffle_word(Lanes lanes, uint value, uint lane) {
    publish(lanes, value);
    return ((local uint *)lanes.exchange)[lane];
}

INLINE uint minimum(Lanes lanes, uint value) {
    publish(lanes, value);
    uint16 sixteen = min(lanes.exchange[0], lanes.exchange[1]);
    uint8 eight = min(sixteen.lo, sixteen.hi);
    uint4 four = min(eight.lo, eight.hi);
    return min(min(four.x, four.y), min(four.z, four.w));
}

INLINE uint ballot(Lanes lanes, bool condition) {
    publish(lanes, (uint)condition << lanes.lane);
    uint16 sixteen = lanes.exchange[0] | lanes.exchange[1];
    uint8 eight = sixteen.lo | sixteen.hi;
    uint4 four = eight.lo | eight.hi;
    return four.x | four.y | four.z | four.w;
}

#endif

INLINE Candidate shuffle_candidate(Lanes lanes, Candidate pair, uint lane) {
    uint row = shuffle_word(lanes, row_of(pair), lane);
    uint leading = shuffle_word(lanes, leading_bits(pair), lane);
#if DOUBLE
    return (ulong2)(upsample(leading, shuffle_word(lanes, (uint)pair.x, lane)), (ulong)row);
#else
    return upsample(leading, row);
#endif
}

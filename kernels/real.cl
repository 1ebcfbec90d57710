// The float type, and the constants and helpers that all kernels share. Every program starts with
// this file. The host defines the macros of the variant before it, in `ProgramKey::source`.
//
// A key is a distance, or its square if NORM is 2. A row is a point's index in the caller's array.

// A key must round exactly as on the host, so the only fused operations are those written as fma.
#pragma OPENCL FP_CONTRACT OFF

#if DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double4 real4;
typedef double16 real16;
#else
typedef float real;
typedef float4 real4;
typedef float16 real16;
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define LEAF 32           // points in a leaf
#define WIDTH 16          // children of a node
#define NODE_SPLITS 4     // binary splits that a node spans
#define NO_ROW 0x7fffffff // the row of padding, which sorts after every real one
#define NONE 0xffffffffu  // as a buffer: not assigned; as a cursor: nothing left to visit

INLINE uint trailing_zeros(uint bits) { return 31 - clz(bits & -bits); }

// Reserves the next position in a buffer, and returns the assignment (buffer, rank in that buffer).
// `group_queries` in buffers.cl moves the query there.
INLINE uint2 assign_to_buffer(global uint *counts, uint buffer) {
    return (uint2)(buffer, atomic_inc(&counts[buffer]));
}

// The float type, chosen by DOUBLE. Every program starts with this file.

// A key must round exactly as on the host, so the only fused operations are those written as fma.
#pragma OPENCL FP_CONTRACT OFF

#if DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double16 real16;
#else
typedef float real;
typedef float16 real16;
#endif

#define INLINE static inline __attribute__((always_inline))

#define LEAF 32           // points in a leaf
#define WIDTH 16          // children of a node
#define NODE_SPLITS 4     // binary splits that a node spans
#define NO_ROW 0x7fffffff // the row of padding, which sorts after every real one
#define NONE 0xffffffffu  // no place in a buffer, or nothing left to visit

INLINE uint lowest_bit(uint bits) { return 31 - clz(bits & -bits); }

// A query's place in a buffer: (buffer, rank in it). `group_queries` turns tickets into a list.
INLINE uint2 draw_ticket(global uint *counts, uint buffer) {
    return (uint2)(buffer, atomic_inc(&counts[buffer]));
}

/* bufferkdtree: exact k-nearest-neighbour search. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Generated from src/ffi by `make header`; do not edit.
 *
 * Conventions
 *
 * - Arrays are row-major, aligned for their type, and as large as their stated sizes. Outputs
 *   overlap neither each other nor the input. A null pointer is an error, unless the array is empty.
 * - No pointer to the caller's memory is kept after a call.
 * - Any thread may make any call, and any number may query one index at once.
 * - The library never exits or aborts on bad input. A function that fails sets bkd_last_error(),
 *   writes that line to stderr and returns; the index stays usable. A failed init or build is
 *   recorded in its struct, and later calls report that cause.
 */

#ifndef BUFFERKDTREE_H
#define BUFFERKDTREE_H

#include <stddef.h>
#include <stdint.h>

/**
 * The arguments of `init_extern`. It owns nothing and may serve several records.
 */
typedef struct TREE_PARAMETERS {
  uint64_t opaque[7];
} TREE_PARAMETERS;

/**
 * A handle to an index. A copy is the same handle; a zeroed or freed one is an error to query and
 * nothing to free.
 */
typedef struct TREE_RECORD {
  uint64_t opaque[7];
} TREE_RECORD;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Fills `params`, which may be uninitialised.
 *
 * - `n_neighbors`: k, from 1 to the number of points; a query checks it.
 * - `tree_depth`: binary splits of the top tree. Too deep is clamped; 0 means choose.
 * - `num_threads`: host threads; 0 means all.
 * - `num_nXtrain_chunks`: the least number of pieces in which the points pass through a device.
 * - `platform_id`, `device_id`: the OpenCL device. Platform -1 means choose, -2 the CPU engine.
 *   (0, 0) on a machine with no OpenCL device uses the CPU engine.
 * - `allowed_*`: fractions of device memory for points and for queries; 0 means choose.
 * - `splitting_type`: the top tree's splits cycle through the columns (0) or take the longest
 *   side (1).
 * - `kernels_source_directory`: unused and may be null; the kernels are embedded.
 * - `verbosity_level`: 0 is silent, 1 prints the plan and times on stdout, 2 adds details.
 */
void init_extern(int n_neighbors,
                 int tree_depth,
                 int num_threads,
                 int num_nXtrain_chunks,
                 int platform_id,
                 int device_id,
                 double allowed_train_mem_percent_chunk,
                 double allowed_test_mem_percent,
                 int splitting_type,
                 const char *kernels_source_directory,
                 int verbosity_level,
                 struct TREE_PARAMETERS *params);

/**
 * Builds an index over a copy of `Xtrain` and writes its handle to `tree_record`, which may be
 * uninitialised. Release it with `extern_free_resources`, after a failure too.
 */
void build_bufferkdtree(const float *Xtrain,
                        int nXtrain,
                        int dXtrain,
                        struct TREE_RECORD *tree_record,
                        const struct TREE_PARAMETERS *params);

/**
 * `build_bufferkdtree` for doubles.
 */
void build_bufferkdtree_f64(const double *Xtrain,
                            int nXtrain,
                            int dXtrain,
                            struct TREE_RECORD *tree_record,
                            const struct TREE_PARAMETERS *params);

/**
 * Writes the k nearest points of each query: Euclidean distances, ascending, and 0-based rows of
 * `Xtrain`. Both outputs need k columns and at least `nXtest` rows. k and the verbosity come from
 * `params`, all else from the build. On failure the outputs are filled with NaN and -1.
 */
void neighbors_extern(const float *Xtest,
                      int nXtest,
                      int dXtest,
                      float *distances,
                      int ndistances,
                      int ddistances,
                      int *indices,
                      int nindices,
                      int dindices,
                      const struct TREE_RECORD *tree_record,
                      const struct TREE_PARAMETERS *params);

/**
 * `neighbors_extern` for an index of doubles.
 */
void neighbors_extern_f64(const double *Xtest,
                          int nXtest,
                          int dXtest,
                          double *distances,
                          int ndistances,
                          int ddistances,
                          int *indices,
                          int nindices,
                          int dindices,
                          const struct TREE_RECORD *tree_record,
                          const struct TREE_PARAMETERS *params);

/**
 * Releases the index, once the queries that are running have ended. It may be called twice.
 */
void extern_free_resources(struct TREE_RECORD *tree_record, const struct TREE_PARAMETERS *params);

/**
 * Releases the device memory that queries keep for the next one. The index stays usable.
 */
void extern_free_query_buffers(const struct TREE_RECORD *tree_record,
                               const struct TREE_PARAMETERS *params);

/**
 * The number of queries that one pass holds within the allowed memory, from 1 to `INT_MAX`.
 * A larger batch still works, in passes. On failure it returns `INT_MAX`.
 */
long get_max_nXtest_extern(const struct TREE_RECORD *tree_record,
                           const struct TREE_PARAMETERS *params);

/**
 * 0 if a build with these ids would find an engine. Otherwise -1 for no platforms, -2 for no such
 * platform, -3 for no devices and -4 for no such device. It prints nothing.
 */
int extern_check_platform_device(int platform_id, int device_id);

/**
 * The cause of the calling thread's last failure, or an empty string if its last call succeeded.
 *
 * Never null. The text lasts until the thread's next call that can fail; functions that free leave
 * it alone.
 */
const char *bkd_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* BUFFERKDTREE_H */

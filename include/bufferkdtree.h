/* bufferkdtree: exact k-nearest-neighbour search. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Generated from src/ffi by `make header`; do not edit.
 *
 * Conventions of every function
 *
 * - Arrays are aligned for their type and as large as their stated sizes. Outputs overlap neither
 *   each other nor an input. A null pointer is an error, unless the array is empty or the
 *   function says otherwise.
 * - No pointer to the caller's memory is kept after a call.
 * - Any thread may make any call, and any number may query one index at once.
 * - The library never exits or aborts on bad input. A call that fails sets bkd_last_error(); its
 *   outputs hold no answer, and the index stays usable.
 *
 * Conventions of the bkd_ functions, which new programs should use
 *
 * - A function that can fail returns BKD_OK or a BKD_ERROR_ value, and prints nothing.
 * - A handle or a text comes back through the last argument, which is null after a failure. It is
 *   the caller's to pass to the matching _free, which accepts null.
 * - An options struct is filled by its _init(&options, sizeof options) and then edited. A null
 *   pointer means the defaults. Later releases only append fields.
 * - Counts are size_t and strides count values. Rows count from 0.
 * - A path is the system's own bytes, and on Windows UTF-8.
 * - Unless a device is named, a small batch runs on the calling thread.
 *
 * Conventions of the base.c functions, init_extern to extern_check_platform_device
 *
 * - Arrays are row-major.
 * - A call that fails also writes its error to stderr, as one line. A failed init or build is
 *   recorded in its struct, and later calls report that cause.
 */

#ifndef BUFFERKDTREE_H
#define BUFFERKDTREE_H

#include <stddef.h>
#include <stdint.h>

/**
 * A float type: `float`.
 */
#define BKD_F32 1

/**
 * A float type: `double`.
 */
#define BKD_F64 2

/**
 * A `selection`: the clusters with the greatest total stability.
 */
#define BKD_SELECT_EXCESS_OF_MASS 0

/**
 * A `selection`: the clusters that split no further.
 */
#define BKD_SELECT_LEAF 1

/**
 * The top tree's splits cycle through the columns.
 */
#define BKD_SPLIT_CYCLIC 0

/**
 * The top tree's splits take the longest side.
 */
#define BKD_SPLIT_LONGEST_SIDE 1

/**
 * Each left row's nearest pair.
 */
#define BKD_FIND_BEST 0

/**
 * All pairs.
 */
#define BKD_FIND_ALL 1

/**
 * The pairs that are each other's nearest.
 */
#define BKD_FIND_MUTUAL 2

/**
 * One to one: pairs are taken by (separation, left row, right row), skipping used rows.
 */
#define BKD_FIND_UNIQUE 3

/**
 * The type of a matrix whose `data` is a `bkd_column` for each column. Its strides are not read.
 */
#define BKD_COLUMNS 13

/**
 * A metric: Euclidean, or the p-norm that the options or a query name. It takes `weights`.
 */
#define BKD_METRIC_MINKOWSKI 0

/**
 * A metric: 1 minus the cosine of the angle between two rows.
 */
#define BKD_METRIC_COSINE 1

/**
 * A metric: the angle between two (latitude, longitude) in radians. It needs `BKD_F64`.
 */
#define BKD_METRIC_HAVERSINE 2

/**
 * A metric: the sum of the absolute differences.
 */
#define BKD_METRIC_MANHATTAN 3

/**
 * A metric: the greatest absolute difference.
 */
#define BKD_METRIC_CHEBYSHEV 4

/**
 * A metric: the square of the Euclidean distance.
 */
#define BKD_METRIC_SQEUCLIDEAN 5

/**
 * A metric: Euclidean, with each column divided by the root of its `variances`.
 */
#define BKD_METRIC_SEUCLIDEAN 6

/**
 * A metric: Mahalanobis's, for the covariance in `variances` or for `inverse_covariance`.
 */
#define BKD_METRIC_MAHALANOBIS 7

/**
 * A metric: 1 minus the correlation of two rows.
 */
#define BKD_METRIC_CORRELATION 8

/**
 * A metric: the negated inner product. It serves only the k nearest.
 */
#define BKD_METRIC_INNER_PRODUCT 9

/**
 * A flag of `bkd_neighbor_list`: each pair is listed once, with i at most j.
 */
#define BKD_PAIRS_HALF 1

/**
 * A flag of `bkd_neighbor_list`: each pair's vector is stored.
 */
#define BKD_PAIRS_VECTORS 2

/**
 * A number type: `int32_t`.
 */
#define BKD_I32 3

/**
 * A number type: `int64_t`.
 */
#define BKD_I64 4

/**
 * A number type: IEEE half precision.
 */
#define BKD_F16 5

/**
 * A number type: bfloat16.
 */
#define BKD_BF16 6

/**
 * A number type: `int8_t`.
 */
#define BKD_I8 7

/**
 * A number type: `int16_t`.
 */
#define BKD_I16 8

/**
 * A number type: `uint8_t`.
 */
#define BKD_U8 9

/**
 * A number type: `uint16_t`.
 */
#define BKD_U16 10

/**
 * A number type: `uint32_t`.
 */
#define BKD_U32 11

/**
 * A number type: `uint64_t`.
 */
#define BKD_U64 12

/**
 * A `line_of_sight`: the last column.
 */
#define BKD_SIGHT_LAST_COLUMN 0

/**
 * A `line_of_sight`: the direction from the origin to the pair's midpoint.
 */
#define BKD_SIGHT_MIDPOINT 1

/**
 * A `padding` bit: an invalid query gets no neighbours, in place of an error. A query is invalid if
 * it holds NaN or infinity, is zero under cosine, or has a latitude beyond a pole under haversine.
 */
#define BKD_PAD_INVALID 1

/**
 * A `padding` bit: a k above the number of points gets empty slots, in place of an error.
 */
#define BKD_PAD_LARGE_K 2

/**
 * A kernel of u = distance / bandwidth: exp(-u^2 / 2).
 */
#define BKD_KERNEL_GAUSSIAN 0

/**
 * A kernel: 1 for u below 1.
 */
#define BKD_KERNEL_TOPHAT 1

/**
 * A kernel: 1 - u^2 for u below 1.
 */
#define BKD_KERNEL_EPANECHNIKOV 2

/**
 * A kernel: exp(-u).
 */
#define BKD_KERNEL_EXPONENTIAL 3

/**
 * A kernel: 1 - u for u below 1.
 */
#define BKD_KERNEL_LINEAR 4

/**
 * A kernel: cos(u pi / 2) for u below 1.
 */
#define BKD_KERNEL_COSINE 5

/**
 * Order each query's neighbours by row, and not by (distance, row).
 */
#define BKD_LIST_BY_ROW 1

/**
 * Store no distances.
 */
#define BKD_LIST_NO_DISTANCES 2

/**
 * For `bkd_index_query_radius_self`: list each pair once, under its lower row.
 */
#define BKD_LIST_PAIRS_ONCE 4

/**
 * `*neighbors` is null, or an earlier result whose memory the call reuses. That makes a loop of
 * single queries faster. No input may lie in that result. If the call fails, it frees the result,
 * unless the `size` of the options is wrong.
 */
#define BKD_LIST_REUSE 16

/**
 * The status of a call that succeeded.
 */
#define BKD_OK 0

/**
 * An argument or the data was refused.
 */
#define BKD_ERROR_ARGUMENT 1

/**
 * A distance, or a key that was asked for, is out of the range of the float type.
 */
#define BKD_ERROR_RANGE 2

/**
 * Host memory ran out.
 */
#define BKD_ERROR_MEMORY 3

/**
 * A named device is missing, failed, or cannot do what was asked.
 */
#define BKD_ERROR_DEVICE 4

/**
 * The call was cancelled through its progress handle.
 */
#define BKD_ERROR_CANCELLED 5

/**
 * A file could not be read or written; `bkd_last_errno` tells why.
 */
#define BKD_ERROR_IO 6

/**
 * A saved index is truncated, altered or too new.
 */
#define BKD_ERROR_FORMAT 7

/**
 * A validated answer differed from brute force.
 */
#define BKD_ERROR_VALIDATION 8

/**
 * A fault of the library.
 */
#define BKD_ERROR_INTERNAL 9

/**
 * An index that gains and loses points. Each point gets an id: ids count up from 0 in order of
 * arrival, and are never reused. An update that fails leaves the index as it was.
 *
 * Any threads may use it at once. An update waits for running calls, so each of them sees the index
 * before it or after it. Do not fork while another thread is in a call on it.
 */
typedef struct bkd_dynamic bkd_dynamic;

/**
 * A list of ids.
 */
typedef struct bkd_ids bkd_ids;

/**
 * An index over a copy of some points. Any number of threads may query it at once.
 */
typedef struct bkd_index bkd_index;

/**
 * The pairs of a match, by (left row, separation, right row). Its arrays last until it is freed.
 */
typedef struct bkd_matches bkd_matches;

/**
 * The result of a radius query. Its arrays last until it is freed or reused.
 */
typedef struct bkd_neighbors bkd_neighbors;

/**
 * The result of `bkd_neighbor_list`. Its arrays last until it is freed.
 */
typedef struct bkd_pairs bkd_pairs;

/**
 * The candidates for a job, and the choice among them.
 */
typedef struct bkd_plan bkd_plan;

/**
 * Pass it in a call's options; any thread may then read or cancel it. It may be used by several
 * calls, whose queries add up, and must outlive them.
 * A cancelled one stays cancelled.
 */
typedef struct bkd_progress bkd_progress;

/**
 * Live counters that any thread may read or add to. Times are nanoseconds.
 */
typedef struct bkd_stats bkd_stats;

/**
 * The arguments of `init_extern`. It owns nothing and may be used with several records.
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

/**
 * A table of numbers: row i, column j is `data[i * row_stride + j * column_stride]`. Packed rows
 * have the strides `columns` and 1. A stride may be negative or zero. What lies between the values
 * is never read.
 *
 * Values are converted a batch at a time, and an integer that f64 cannot hold is refused. A query
 * is never rounded: one that an f32 index cannot hold gets the neighbours of an f64 index of the
 * same points, with its distances rounded to f32.
 */
typedef struct bkd_matrix {
  /**
   * Row 0, column 0.
   */
  const void *data;
  /**
   * A number type, such as `BKD_F32`, `BKD_F64` or `BKD_I64`, or else `BKD_COLUMNS`.
   */
  int32_t float_type;
  size_t rows;
  size_t columns;
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;
} bkd_matrix;

/**
 * How to build or load an index. The threads, the device and the tree's shape change no answer.
 */
typedef struct bkd_index_options {
  size_t size;
  /**
   * A `BKD_METRIC_`.
   */
  int32_t metric;
  /**
   * A `BKD_SPLIT_`.
   */
  int32_t splitting;
  /**
   * Null, or the side of a periodic box for each column; 0 leaves a column open.
   */
  const double *box_sides;
  /**
   * For the build, and for queries that name none; 0 means all.
   */
  size_t threads;
  /**
   * "auto", "cpu", "gpu", or "opencl:P:D" once or in a comma list. Null takes
   * `BUFFERKDTREE_DEVICE`, or else "auto".
   */
  const char *device;
  /**
   * "auto", "direct", "buffered" or "scan". Null takes `BUFFERKDTREE_SCHEDULE`, or else "auto".
   */
  const char *schedule;
  /**
   * Binary splits of the top tree; 0 means choose.
   */
  size_t tree_depth;
  /**
   * The least number of chunks in which the points pass through a device.
   */
  size_t chunks;
  /**
   * The fraction of a device's memory for points; 0 means choose.
   */
  double point_memory;
  /**
   * The fraction of a device's memory for queries; 0 means choose.
   */
  double query_memory;
  /**
   * Null, or a handle through which to cancel the build.
   */
  const struct bkd_progress *progress;
  /**
   * Non-zero leaves out the rows that a build would refuse: those with NaN or infinity, or outside
   * the metric's domain. The others keep their numbers.
   */
  uint64_t skip_invalid;
  /**
   * The index's `BKD_F32` or `BKD_F64`, to which the points are rounded. 0, the default, takes
   * `BKD_F32` if that holds every value of their type, and else `BKD_F64`. It takes `BKD_F64` too
   * with `weights` or `metric_of`, and for seuclidean, mahalanobis and correlation.
   */
  int64_t float_type;
  /**
   * For minkowski, the p of every query, or else 0. A query's `p` must then be this one, or keep its
   * default. With `weights`, 0 means 2.
   */
  double p;
  /**
   * For minkowski, null or a weight for each column.
   */
  const double *weights;
  /**
   * A variance for each column under seuclidean, or the covariance matrix under mahalanobis. Null
   * takes those of the points.
   */
  const double *variances;
  /**
   * For mahalanobis, null or a positive semi-definite matrix, in place of `variances`.
   */
  const double *inverse_covariance;
  /**
   * Null, or an index whose metric to take, with its box and all that it took from its points. The
   * two can then be searched together.
   */
  const struct bkd_index *metric_of;
  /**
   * Non-zero forbids node codes, with which an index of five or more columns searches large batches
   * up to twice as fast, in up to 2.5 times the memory of its points.
   */
  uint64_t low_memory;
} bkd_index_options;

/**
 * What an index says about itself.
 */
typedef struct bkd_index_info {
  size_t size;
  size_t points;
  size_t columns;
  /**
   * `BKD_F32` or `BKD_F64`.
   */
  int32_t float_type;
  /**
   * A `BKD_METRIC_`.
   */
  int32_t metric;
  /**
   * Points in a leaf.
   */
  size_t leaf_size;
  /**
   * The size of a saved copy.
   */
  size_t saved_bytes;
  /**
   * How many of the points `skip_invalid` left out.
   */
  size_t skipped;
  /**
   * The p that the metric fixes, or 0 if each query may name one.
   */
  double p;
  /**
   * 0 unless the metric scales or mixes the columns. Within one process, it is the same for indexes
   * with the same weights, variances or covariance.
   */
  uint64_t metric_digest;
  /**
   * The memory of the node codes that a large batch may have built, which are not saved.
   */
  size_t code_bytes;
} bkd_index_info;

/**
 * The options of a k-nearest query.
 */
typedef struct bkd_query_options {
  size_t size;
  /**
   * 0 takes the index's setting.
   */
  size_t threads;
  /**
   * The norm, from 1 to infinity. The default, 2, keeps one that the index's metric fixes.
   */
  double p;
  /**
   * Null, or a byte for each point: non-zero leaves the point out of this call.
   */
  const uint8_t *mask;
  size_t mask_length;
  /**
   * Added to the query rows that errors name, for a caller that passes its queries in parts.
   */
  size_t first_row;
  /**
   * Null, or a handle through which to watch and cancel the call.
   */
  const struct bkd_progress *progress;
  /**
   * Only distances strictly below it count; infinity by default.
   */
  double bound;
  /**
   * The index of an empty slot; -1 by default. Its distance is infinity.
   */
  int64_t missing_index;
  /**
   * `BKD_I64`, the default, or `BKD_I32`.
   */
  int32_t index_type;
  /**
   * Non-zero returns keys in place of distances, for merging the answers of several indexes by
   * (key, row). Without `key_exponents`, a key that overflowed is then returned as infinity, for
   * the caller to refuse, and one that underflowed is an error.
   */
  int32_t return_keys;
  /**
   * Null, or for each query the largest key that counts. It takes the place of `bound`.
   */
  const double *key_bounds;
  /**
   * How many queries, evenly spread, to check again by brute force.
   */
  size_t validate;
  /**
   * Any of the `BKD_PAD_` bits.
   */
  uint64_t padding;
  /**
   * Null, or with `return_keys` an output like the distances: the true key is the returned one
   * times 2 to this power. Keys of any size then come back in order.
   */
  int16_t *key_exponents;
  /**
   * Null, or which of the k nearest to return, counting from 0. A query then has `rank_count`
   * slots in the outputs.
   */
  const size_t *ranks;
  size_t rank_count;
  /**
   * Non-zero rounds the queries to the index's float type, as a build rounds the points. A point
   * that was rounded then finds itself.
   */
  int32_t round_queries;
  /**
   * 0 for the index's float type, or with `return_keys` also `BKD_F64`. The keys of a query that
   * an f32 index cannot hold need that.
   */
  int32_t distance_type;
  /**
   * Null, or for each query the largest distance that counts. It takes the place of `bound`.
   */
  const double *radii;
} bkd_query_options;

/**
 * Writes `count` packed rows to `rows`, from row `first` on, and returns 0. Any other value ends
 * the call with `BKD_ERROR_CANCELLED`. Several of the call's threads may be in it at once. It may
 * be asked for a row twice, and must give the same values then.
 */
typedef int32_t (*bkd_row_reader)(void *context, size_t first, size_t count, void *rows);

/**
 * The options of a radius query, and of the searches that count, sum or group neighbours.
 */
typedef struct bkd_radius_options {
  size_t size;
  /**
   * 0 takes the index's setting.
   */
  size_t threads;
  /**
   * The norm, from 1 to infinity; 2 by default.
   */
  double p;
  /**
   * Null, or a byte for each point: non-zero leaves the point out.
   */
  const uint8_t *mask;
  size_t mask_length;
  /**
   * Added to the query rows that errors name, for a caller that passes its queries in parts.
   */
  size_t first_row;
  /**
   * Null, or a handle through which to watch and cancel the call.
   */
  const struct bkd_progress *progress;
  /**
   * Any of the `BKD_LIST_` bits. Only the functions that list neighbours take them.
   */
  uint64_t listing;
  /**
   * Null, or an index of the same metric, box and float type whose points are the queries, exactly
   * as it holds them. `queries` must then be null.
   */
  const struct bkd_index *query_index;
  /**
   * 0 or `BKD_PAD_INVALID`.
   */
  uint64_t padding;
  /**
   * Null, or a function that makes the queries on demand, such as from a file.
   * `queries` then gives only their shape and float type, and its `data` must be null.
   */
  bkd_row_reader reader;
  /**
   * Passed to `reader`.
   */
  void *reader_context;
  /**
   * Non-zero rounds the queries to the index's float type, as in `bkd_query_options`.
   */
  int64_t round_queries;
} bkd_radius_options;

/**
 * The options of `bkd_hdbscan`.
 */
typedef struct bkd_hdbscan_options {
  size_t size;
  /**
   * The fewest points in a cluster: at least 2, and 5 by default.
   */
  size_t min_cluster_size;
  /**
   * The most points in a cluster that excess of mass selects; `SIZE_MAX` by default.
   */
  size_t max_cluster_size;
  /**
   * A selected cluster that splits from its parent at a shorter length gives way to that parent.
   */
  double epsilon;
  /**
   * One of the `BKD_SELECT_` values; excess of mass by default.
   */
  int32_t selection;
  /**
   * Non-zero lets the root be selected.
   */
  int32_t allow_single_cluster;
} bkd_hdbscan_options;

/**
 * The options of the searches that need no index.
 */
typedef struct bkd_set_options {
  size_t size;
  /**
   * Null for one set, or a label for each point, in any order and with gaps.
   */
  const int64_t *sets;
  /**
   * The number of labels.
   */
  size_t sets_length;
  /**
   * Host threads; 0 means all.
   */
  size_t threads;
  /**
   * Null, or a handle through which to watch and cancel the call.
   */
  const struct bkd_progress *progress;
  /**
   * The float type of the search and its results, as in `bkd_index_options`.
   */
  int64_t float_type;
} bkd_set_options;

/**
 * The options of a match.
 */
typedef struct bkd_match_options {
  size_t size;
  /**
   * 0 takes the index's setting.
   */
  size_t threads;
  /**
   * The norm, from 1 to infinity; 2 by default.
   */
  double p;
  /**
   * Null, or a byte for each point: non-zero leaves the point out.
   */
  const uint8_t *mask;
  size_t mask_length;
  /**
   * Added to the left rows that errors name, for a caller that passes them in parts.
   */
  size_t first_row;
  /**
   * Null, or a handle through which to cancel the call. It counts some rows twice.
   */
  const struct bkd_progress *progress;
  /**
   * A `BKD_FIND_` value.
   */
  int32_t find;
  /**
   * Non-zero for left rows of (RA, Dec) in degrees, and radii and separations in arcseconds. The
   * index must be haversine, as `bkd_index_build_sky` makes it.
   */
  int32_t sky;
  /**
   * Null, or radii that add to the left rows': one for all points, or one for each.
   */
  const double *right_radii;
  size_t right_radius_count;
} bkd_match_options;

/**
 * What a query with `return_keys` wrote: `k` packed keys, exponents and rows for each query, in order.
 */
typedef struct bkd_keyed_neighbors {
  void *keys;
  int16_t *exponents;
  int64_t *rows;
  /**
   * `BKD_F32` or `BKD_F64`.
   */
  int32_t float_type;
  size_t queries;
  size_t k;
} bkd_keyed_neighbors;

/**
 * What the `bkd_sharding_` functions share. They divide points among several indexes, the shards,
 * and find the shards that a query needs. They run on the caller's thread.
 */
typedef struct bkd_sharding {
  /**
   * Any index with the shards' metric, box, columns and float type. It may be empty.
   */
  const struct bkd_index *like;
  /**
   * How many shards there are.
   */
  size_t shards;
  /**
   * The norm of the search, from 1 to infinity.
   */
  double p;
  /**
   * The row of the input's first line among all points or queries.
   */
  size_t first_row;
  /**
   * 0, or `BKD_PAD_INVALID` to send an invalid point or query to no shard.
   */
  uint64_t padding;
} bkd_sharding;

/**
 * A periodic cell, for points of up to 3 columns. Points may lie outside it.
 */
typedef struct bkd_cell {
  /**
   * The sides of a box, a packed matrix with a lattice vector in each row, or such a matrix for
   * each set, by ascending label. Null is open space.
   */
  const double *values;
  size_t values_length;
  /**
   * Null if every axis is periodic. Or else a byte for each axis, for all sets or for each: 0
   * leaves the axis open, and its vector may then be zero.
   */
  const uint8_t *periodic;
  size_t periodic_length;
} bkd_cell;

/**
 * The ascending edges of bins, each of which is [low, high). Zero the fields that you do not use.
 */
typedef struct bkd_pair_bins {
  /**
   * Of the distance; beside `pi_edges`, of the distance across the line of sight.
   */
  const double *edges;
  size_t edge_count;
  /**
   * Null, or of the distance along the line of sight.
   */
  const double *pi_edges;
  size_t pi_edge_count;
  /**
   * Null, or of the absolute cosine of the angle to the line of sight. Not beside `pi_edges`.
   */
  const double *mu_edges;
  size_t mu_edge_count;
  /**
   * One of the `BKD_SIGHT_` values.
   */
  int32_t line_of_sight;
} bkd_pair_bins;

/**
 * Figures that replace the planner's own. NaN, the default of each, leaves it to the planner.
 * Any `device_` figure changes a named device, or else adds an imagined GPU to the candidates.
 */
typedef struct bkd_cost_settings {
  size_t size;
  /**
   * The size of a float in `bkd_plan_estimate`; 8 unless set.
   */
  double bytes_per_cell;
  /**
   * The buffer rounds on a device.
   */
  double loop_trips;
  /**
   * Flops a second on one thread of the host or a worker.
   */
  double compute_rate;
  /**
   * Threads of the host or of each worker; 0 leaves it to the planner.
   */
  size_t threads;
  /**
   * Bytes a second from the memory of the host or a worker.
   */
  double read_bandwidth;
  /**
   * Bytes that the host or a worker may use.
   */
  double memory;
  /**
   * Bytes a second to a device or a worker.
   */
  double network_bandwidth;
  /**
   * Seconds added to each such transfer.
   */
  double latency;
  /**
   * Flops a second that the search reaches on a whole device.
   */
  double device_compute_rate;
  double device_read_bandwidth;
  double device_memory;
  /**
   * Seconds to start a device and compile for it.
   */
  double device_setup;
  /**
   * Non-zero prints each operation's five parts on stdout.
   */
  uint64_t print_operations;
} bkd_cost_settings;

/**
 * One way to run a job. The five parts are seconds, and add up to `seconds`.
 */
typedef struct bkd_candidate {
  size_t size;
  /**
   * It lasts as long as the plan. Its first word is "cpu", "gpu", an OpenCL device, "replicate" or
   * "shard"; the rest may change.
   */
  const char *name;
  double seconds;
  double compute;
  double read;
  double input_transfer;
  double output_transfer;
  double inputs;
  /**
   * 0 if memory rules it out.
   */
  int32_t fits;
  /**
   * Non-zero for the choice.
   */
  int32_t chosen;
} bkd_candidate;

/**
 * A boundary between shards. A point lies below it if its (coordinate, row) is less than
 * (`value`, `row`).
 */
typedef struct bkd_split {
  size_t column;
  double value;
  int64_t row;
} bkd_split;

/**
 * One column of a table whose columns differ, such as a data frame or an array of structs.
 */
typedef struct bkd_column {
  /**
   * Row 0. It need not be aligned.
   */
  const void *data;
  /**
   * The bytes from one row to the next.
   */
  ptrdiff_t stride;
  /**
   * Null, or a byte for each row: non-zero reads the value as NaN.
   */
  const uint8_t *missing;
  ptrdiff_t missing_stride;
  /**
   * Each value is multiplied by it in f64, as for another unit. It is 1 for none, and never 0.
   */
  double scale;
  /**
   * A number type, such as `BKD_F32`.
   */
  int32_t number_type;
  /**
   * Non-zero if the values have the other byte order.
   */
  int32_t swapped;
} bkd_column;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Fills `params`, which may be uninitialised.
 *
 * - `n_neighbors`: k, from 1 to the number of points; a query checks it.
 * - `tree_depth`: binary splits of the top tree. Too deep is clamped; 0 means choose.
 * - `num_threads`: host threads; 0 means all.
 * - `num_nXtrain_chunks`: the least number of chunks in which the points pass through a device.
 * - `platform_id`, `device_id`: the OpenCL device. Platform -1 means choose, -2 the CPU engine.
 *   (0, 0) on a machine with no OpenCL device uses the CPU engine.
 * - `allowed_*`: fractions of device memory for points and for queries; 0 means choose.
 * - `splitting_type`: the top tree's splits cycle through the columns (0) or take the longest
 *   side (1).
 * - `kernels_source_directory`: unused and may be null; the kernels are embedded.
 * - `verbosity_level`: 0 or less is silent, 1 prints the plan and times on stdout, 2 adds details.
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
 * `init_extern`, but ids (0, 0) use the CPU engine also when that OpenCL device is a processor. The
 * headers in `compat` call this in its place, unless `USE_GPU` is above 0.
 */
void init_extern_prefer_cpu(int n_neighbors,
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
 * `params`, all else from the build. On failure the outputs are filled with NaN and -1. A query
 * with NaN or infinity is a failure that fills only its own row: all others get their answers.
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
 * The library's version, such as "1.2.3". The text is static.
 */
const char *bkd_version(void);

/**
 * What the CPU engine of a new index would use: "avx512", "avx2", "neon" or "fallback".
 */
int32_t bkd_instruction_set(char **text);

/**
 * The threads that a count of 0 stands for: all that affinity and quota leave to this process.
 */
size_t bkd_available_threads(void);

/**
 * Converts a matrix into packed rows of `float_type`, rounding if it must. `into` has room for
 * `capacity` values, or is null to only check them. `is_exact` is null, or gets whether nothing was
 * rounded. An error names `name` and a row, to which it adds `first_row`. A value that is too large
 * for the type is an error, or with a null `into` merely not exact.
 */
int32_t bkd_matrix_copy(const struct bkd_matrix *matrix,
                        const char *name,
                        size_t first_row,
                        int32_t float_type,
                        void *into,
                        size_t capacity,
                        int32_t *is_exact);

/**
 * The OpenCL devices, a line each, with these fields between tabs: "opencl:P:D"; "gpu", "cpu",
 * "accelerator" or "other"; memory in bytes; 1 if it has fp64, else 0; the platform's name; the
 * device's name. With no device it fails with `BKD_ERROR_DEVICE`, and says what to install.
 */
int32_t bkd_devices(char **text);

/**
 * Why "auto" could not use a GPU whose driver is installed, and how to mend that; or else an empty
 * text. It loads nothing, so the text is empty until a search or `bkd_devices` has looked for one.
 */
int32_t bkd_device_warning(char **text);

/**
 * Sets `product[i * b_length + j]` to `a[i] * b[j]`. All three arrays are of `float_type`, and
 * `product` has room for `capacity` values.
 *
 * A null `device` takes `BUFFERKDTREE_DEVICE`, or else "auto": the best GPU, or else the first
 * OpenCL device, and the CPU if there is none or it fails.
 */
int32_t bkd_outer_product(const void *a,
                          size_t a_length,
                          const void *b,
                          size_t b_length,
                          int32_t float_type,
                          const char *device,
                          void *product,
                          size_t capacity);

/**
 * `bkd_index_build` for a dynamic index. It searches on the CPU: the device is that of a frozen copy.
 */
int32_t bkd_dynamic_build(const struct bkd_matrix *points,
                          const struct bkd_index_options *options,
                          struct bkd_dynamic **index);

/**
 * `bkd_index_widen` for a dynamic index. The copy has the same ids.
 */
int32_t bkd_dynamic_widen(const struct bkd_dynamic *index, struct bkd_dynamic **wide);

/**
 * Frees the index. No call may still be using it.
 */
void bkd_dynamic_free(struct bkd_dynamic *index);

/**
 * Fills `info`; `size` is `sizeof *info`. Its `points` are the live ones, and `leaf_size` and
 * `skipped` are 0.
 */
int32_t bkd_dynamic_get_info(const struct bkd_dynamic *index,
                             struct bkd_index_info *info,
                             size_t size);

/**
 * Adds a copy of `points`. It refuses a value that the index's float type cannot hold: call
 * `bkd_dynamic_widen`, or round with `bkd_matrix_copy`. `ids` is null, or gets an id for each
 * row: -1 for one that `skip_invalid` leaves out. `progress` is null, or can cancel the call.
 */
int32_t bkd_dynamic_add(struct bkd_dynamic *index,
                        const struct bkd_matrix *points,
                        const struct bkd_progress *progress,
                        int64_t *ids);

/**
 * Removes the live points with these ids. An id may be listed twice.
 */
int32_t bkd_dynamic_remove(struct bkd_dynamic *index,
                           const int64_t *ids,
                           size_t count,
                           const struct bkd_progress *progress);

/**
 * Removes the points from `low` to `high`, faces included, and gives their ascending ids. Both have
 * `columns` values of the index's float type. Cosine and haversine refuse it.
 */
int32_t bkd_dynamic_remove_box(struct bkd_dynamic *index,
                               const void *low,
                               const void *high,
                               size_t columns,
                               const struct bkd_progress *progress,
                               struct bkd_ids **removed);

/**
 * Gives the ids of the live points, ascending. A query's mask has this order.
 */
int32_t bkd_dynamic_get_ids(const struct bkd_dynamic *index, struct bkd_ids **ids);

/**
 * Copies the live points with these `count` ids as packed rows, in the index's float type. `length`
 * is `count` times the columns.
 */
int32_t bkd_dynamic_copy_points(const struct bkd_dynamic *index,
                                const int64_t *ids,
                                size_t count,
                                void *points,
                                size_t length);

/**
 * Builds a static index of the live points, in the order of their ids.
 */
int32_t bkd_dynamic_freeze(const struct bkd_dynamic *index,
                           const struct bkd_progress *progress,
                           struct bkd_index **frozen);

/**
 * The number of ids, or 0 for null.
 */
size_t bkd_ids_count(const struct bkd_ids *ids);

/**
 * The ids, which last until the list is freed.
 */
const int64_t *bkd_ids_values(const struct bkd_ids *ids);

/**
 * Frees the list.
 */
void bkd_ids_free(struct bkd_ids *ids);

/**
 * `bkd_index_save_cancellable` for the live points and their ids. It takes as long as a build.
 */
int32_t bkd_dynamic_save(const struct bkd_dynamic *index,
                         const char *path,
                         const struct bkd_progress *progress);

/**
 * `bkd_index_load` for a saved dynamic index. The file also fixes `skip_invalid`.
 */
int32_t bkd_dynamic_load(const char *path,
                         const struct bkd_index_options *options,
                         struct bkd_dynamic **index);

/**
 * Writes the bytes of a saved file to memory. `length` is the info's `saved_bytes`.
 */
int32_t bkd_dynamic_to_bytes(const struct bkd_dynamic *index, void *bytes, size_t length);

/**
 * `bkd_dynamic_load` from memory, which is copied.
 */
int32_t bkd_dynamic_from_bytes(const void *bytes,
                               size_t length,
                               const struct bkd_index_options *options,
                               struct bkd_dynamic **index);

/**
 * `bkd_index_query` among the live points, with ids for rows. The `index_type` must be `BKD_I64`.
 */
int32_t bkd_dynamic_query(const struct bkd_dynamic *index,
                          const struct bkd_matrix *queries,
                          size_t k,
                          const struct bkd_query_options *options,
                          void *distances,
                          void *ids,
                          size_t capacity);

/**
 * `bkd_index_query_radius` among the live points, with ids for rows.
 */
int32_t bkd_dynamic_query_radius(const struct bkd_dynamic *index,
                                 const struct bkd_matrix *queries,
                                 const double *radii,
                                 size_t radius_count,
                                 const struct bkd_radius_options *options,
                                 struct bkd_neighbors **neighbors);

/**
 * `bkd_index_count_radius` among the live points.
 */
int32_t bkd_dynamic_count_radius(const struct bkd_dynamic *index,
                                 const struct bkd_matrix *queries,
                                 const double *radii,
                                 size_t radius_count,
                                 const struct bkd_radius_options *options,
                                 int64_t *counts,
                                 size_t capacity);

/**
 * Writes the index to a file, which replaces the old one only when it is complete.
 */
int32_t bkd_index_save(const struct bkd_index *index, const char *path);

/**
 * `bkd_index_save`, which leaves the old file as it was if `progress` is cancelled. That may be null.
 */
int32_t bkd_index_save_cancellable(const struct bkd_index *index,
                                   const char *path,
                                   const struct bkd_progress *progress);

/**
 * Reads a saved index. The file fixes the metric, the box and the splits, so `options` must leave
 * those three alone.
 */
int32_t bkd_index_load(const char *path,
                       const struct bkd_index_options *options,
                       struct bkd_index **index);

/**
 * `bkd_index_load` by memory map: the points stay in the file, and processes share them. The file
 * stays open, and may be deleted or replaced by a save. Once it is changed in place, every call that
 * reads the points fails with `BKD_ERROR_IO`. It must not be changed during a call.
 */
int32_t bkd_index_map(const char *path,
                      const struct bkd_index_options *options,
                      struct bkd_index **index);

/**
 * Writes the bytes of a saved file to memory. `length` is the info's `saved_bytes`.
 */
int32_t bkd_index_to_bytes(const struct bkd_index *index, void *bytes, size_t length);

/**
 * `bkd_index_load` from memory, which is copied.
 */
int32_t bkd_index_from_bytes(const void *bytes,
                             size_t length,
                             const struct bkd_index_options *options,
                             struct bkd_index **index);

/**
 * Labels the groups that chains of steps of at most `radius` connect: 0, 1, ... in the order of each
 * group's lowest row, and -1 for a masked point. `capacity` is the room in `labels`, at least the
 * number of points.
 */
int32_t bkd_index_friends_of_friends(const struct bkd_index *index,
                                     double radius,
                                     const struct bkd_radius_options *options,
                                     int64_t *labels,
                                     size_t capacity);

/**
 * Writes DBSCAN's labels, where -1 is noise or a masked point. A point is a core point if the
 * `weights` within `radius`, its own included, add up to `min_samples`; null stands for ones. A
 * border point joins the lowest-numbered cluster that reaches it. `is_core` may be null. `capacity`
 * is the room in each output, at least the number of points.
 */
int32_t bkd_index_dbscan(const struct bkd_index *index,
                         double radius,
                         size_t min_samples,
                         const double *weights,
                         const struct bkd_radius_options *options,
                         int64_t *labels,
                         uint8_t *is_core,
                         size_t capacity);

/**
 * Writes the minimum spanning tree of the points that are not masked, shortest edge first and ties
 * by rows. With `min_samples` above 1 a length is the mutual reachability, and a point counts as its
 * own neighbour.
 *
 * `edges` gets two rows for each edge, the lower one first, and `lengths` has the index's float
 * type. `capacity` is the edges that each has room for, at least the number of points less one.
 * `edge_count` gets the number written.
 */
int32_t bkd_index_spanning_tree(const struct bkd_index *index,
                                size_t min_samples,
                                const struct bkd_radius_options *options,
                                int64_t *edges,
                                void *lengths,
                                size_t capacity,
                                size_t *edge_count);

/**
 * Fills `options` with the defaults; `size` is `sizeof *options`.
 */
int32_t bkd_hdbscan_options_init(struct bkd_hdbscan_options *options, size_t size);

/**
 * Selects HDBSCAN's clusters from what `bkd_index_spanning_tree` wrote; `float_type` is that of the
 * lengths. Each of the `points` gets a label, and a strength of membership from 0 to 1. Labels count
 * from 0 in the order of each cluster's lowest row. Noise, and a point in no edge, gets -1 and 0.
 */
int32_t bkd_hdbscan(const int64_t *edges,
                    const void *lengths,
                    int32_t float_type,
                    size_t edge_count,
                    const struct bkd_hdbscan_options *options,
                    int64_t *labels,
                    double *probabilities,
                    size_t points);

/**
 * Fills `options` with the defaults; `size` is `sizeof *options`.
 */
int32_t bkd_index_options_init(struct bkd_index_options *options, size_t size);

/**
 * Builds an index over a copy of `points`. They may have no rows.
 */
int32_t bkd_index_build(const struct bkd_matrix *points,
                        const struct bkd_index_options *options,
                        struct bkd_index **index);

/**
 * Builds an f64 index of the same points, rows and metric. A periodic box gets its sides as they
 * were given.
 */
int32_t bkd_index_widen(const struct bkd_index *index, struct bkd_index **wide);

/**
 * Frees the index. No call may still be using it.
 */
void bkd_index_free(struct bkd_index *index);

/**
 * Fills `info`; `size` is `sizeof *info`.
 */
int32_t bkd_index_get_info(const struct bkd_index *index, struct bkd_index_info *info, size_t size);

/**
 * Copies the points out as packed rows, in their first order and the index's float type. `length`
 * is points x columns. Cosine and correlation give unit vectors, and other transforms are undone to
 * within rounding. A skipped row gets NaN.
 */
int32_t bkd_index_copy_points(const struct bkd_index *index, void *points, size_t length);

/**
 * Writes three rows of `columns` values: the least and the greatest of the points in each column,
 * and the side of the periodic box as it was given, or 0.
 */
int32_t bkd_index_copy_box(const struct bkd_index *index, double *rows, size_t columns);

/**
 * Finds each point's `k` nearest others in its own set, with the bits that an index of that set
 * gives. Rows are those of the whole matrix. An empty slot holds infinity and `missing_index`.
 *
 * If `queries` is not null, it finds their nearest points instead. If the points have sets,
 * `query_sets` then has a label for each query; otherwise it is null. `distances` has the float type
 * of the search. `capacity` is the room in each output, at least `k` for each query.
 */
int32_t bkd_knn_graph(const struct bkd_matrix *points,
                      size_t k,
                      const struct bkd_matrix *queries,
                      const int64_t *query_sets,
                      const struct bkd_set_options *options,
                      int64_t missing_index,
                      void *distances,
                      int64_t *indices,
                      size_t capacity);

/**
 * Builds a haversine index of a catalogue of (RA, Dec) in degrees, as `BKD_F64`. It always skips
 * the rows with NaN, infinity or a declination beyond 90 degrees. The options must not name the
 * cosine metric or a box.
 */
int32_t bkd_index_build_sky(const struct bkd_matrix *positions,
                            const struct bkd_index_options *options,
                            struct bkd_index **index);

/**
 * Writes (RA, Dec) in degrees as the packed rows of (latitude, longitude) in radians that a match on
 * the sky searches, for the `bkd_sharding_` functions. A position that matches nothing gets NaN.
 * `length` is twice the rows.
 */
int32_t bkd_sky_to_radians(const struct bkd_matrix *positions,
                           double *angles,
                           size_t length);

/**
 * Fills `options` with the defaults; `size` is `sizeof *options`.
 */
int32_t bkd_match_options_init(struct bkd_match_options *options, size_t size);

/**
 * Matches the `left` rows with the index's, which are the right ones. A pair counts if its
 * separation is at most the radius. `radius_count` is 1 for a shared radius, or else the number of
 * left rows. An invalid row matches nothing, and neither does one whose own radius is NaN.
 */
int32_t bkd_index_match(const struct bkd_index *index,
                        const struct bkd_matrix *left,
                        const double *radii,
                        size_t radius_count,
                        const struct bkd_match_options *options,
                        struct bkd_matches **matches);

/**
 * The number of pairs, which is the length of the three arrays.
 */
size_t bkd_matches_count(const struct bkd_matches *matches);

/**
 * Each pair's left row.
 */
const int64_t *bkd_matches_left_rows(const struct bkd_matches *matches);

/**
 * Each pair's row in the index.
 */
const int64_t *bkd_matches_right_rows(const struct bkd_matches *matches);

/**
 * Each pair's separation, in the index's float type.
 */
const void *bkd_matches_separations(const struct bkd_matches *matches);

/**
 * Frees the result and its arrays.
 */
void bkd_matches_free(struct bkd_matches *matches);

/**
 * Keeps in `nearest` the nearest of its own neighbours and those of `other`, by (key, row). That
 * gives the answer of one index over all points, provided that the rows have been made unique and
 * that an empty slot has a greater row than any point.
 *
 * `queries` says for each of `other`'s queries which of `nearest`'s it is. Null means all, in order.
 */
int32_t bkd_keyed_neighbors_merge(const struct bkd_keyed_neighbors *nearest,
                                  const struct bkd_keyed_neighbors *other,
                                  const int64_t *queries);

/**
 * For queries that are the points from `first_row` on: leaves out each one's own row, or else its
 * last neighbour. The others, `k - 1` for each query, end up packed at the start of the arrays. The
 * keys may already be distances.
 */
int32_t bkd_keyed_neighbors_drop_own_rows(const struct bkd_keyed_neighbors *nearest,
                                          int64_t first_row);

/**
 * Turns merged keys into distances, in place. It fails if the float type cannot hold one, except
 * in a slot whose row is `missing_index`. The f64 keys of an f32 index become distances that are
 * rounded to f32.
 */
int32_t bkd_sharding_finish(const struct bkd_sharding *sharding,
                            const struct bkd_keyed_neighbors *nearest,
                            int64_t missing_index);

/**
 * Fills `options` with the defaults; `size` is `sizeof *options`.
 */
int32_t bkd_query_options_init(struct bkd_query_options *options, size_t size);

/**
 * Writes the `k` nearest points of each query as packed rows, nearest first; of equally near points
 * the lowest rows win. `distances` has the index's float type. Either output may be null;
 * `capacity` is the slots that each has room for, at least queries x k.
 */
int32_t bkd_index_query(const struct bkd_index *index,
                        const struct bkd_matrix *queries,
                        size_t k,
                        const struct bkd_query_options *options,
                        void *distances,
                        void *indices,
                        size_t capacity);

/**
 * `bkd_index_query` for each of the index's own points, in their first order, leaving out that row.
 */
int32_t bkd_index_query_self(const struct bkd_index *index,
                             size_t k,
                             const struct bkd_query_options *options,
                             void *distances,
                             void *indices,
                             size_t capacity);

/**
 * Lists every pair of points in one set whose distance is at most `cutoff`, in order of i. With a
 * `cell` that is every image within the cutoff, a point's own images too; null is open space.
 * `flags` is a sum of `BKD_PAIRS_` values.
 */
int32_t bkd_neighbor_list(const struct bkd_matrix *points,
                          double cutoff,
                          const struct bkd_cell *cell,
                          uint64_t flags,
                          const struct bkd_set_options *options,
                          struct bkd_pairs **pairs);

/**
 * The number of pairs.
 */
size_t bkd_pairs_count(const struct bkd_pairs *pairs);

/**
 * The row from which each pair's vector starts, in ascending order.
 */
const int64_t *bkd_pairs_i(const struct bkd_pairs *pairs);

/**
 * The row at whose image it ends.
 */
const int64_t *bkd_pairs_j(const struct bkd_pairs *pairs);

/**
 * For each pair, how many of each lattice vector lead from j to its image; null without a cell.
 */
const int32_t *bkd_pairs_shifts(const struct bkd_pairs *pairs);

/**
 * The lengths of the vectors, in the float type of the search.
 */
const void *bkd_pairs_distances(const struct bkd_pairs *pairs);

/**
 * Packed rows of `points[j] - points[i] + shifts @ cell`, in the same type; null without
 * `BKD_PAIRS_VECTORS`.
 */
const void *bkd_pairs_vectors(const struct bkd_pairs *pairs);

/**
 * Frees the result and its arrays.
 */
void bkd_pairs_free(struct bkd_pairs *pairs);

/**
 * The neighbours of query i are slots `offsets[i]` up to `offsets[i + 1]` of the other two arrays.
 */
const int64_t *bkd_neighbors_offsets(const struct bkd_neighbors *neighbors);

/**
 * The rows of the neighbours.
 */
const int64_t *bkd_neighbors_indices(const struct bkd_neighbors *neighbors);

/**
 * Their distances, in the index's float type; null under `BKD_LIST_NO_DISTANCES`.
 */
const void *bkd_neighbors_distances(const struct bkd_neighbors *neighbors);

/**
 * Frees the result and its arrays.
 */
void bkd_neighbors_free(struct bkd_neighbors *neighbors);

/**
 * Counts pairs in bins. If `other` is null, each unordered pair of the index's points counts once.
 * Otherwise a pair has one point from each index, which must have the same metric, box and float
 * type. The mask is that of `index`, and either weights may be null for ones.
 *
 * `counts` gets the number of pairs in each bin and `sums` the sum of their weights' products, with
 * the pi or mu bin varying fastest. Either may be null. `capacity` is the room in each.
 */
int32_t bkd_index_pair_counts(const struct bkd_index *index,
                              const struct bkd_index *other,
                              const struct bkd_pair_bins *bins,
                              const double *weights,
                              const double *other_weights,
                              const struct bkd_radius_options *options,
                              uint64_t *counts,
                              double *sums,
                              size_t capacity);

/**
 * Fills `settings` with the defaults; `size` is `sizeof *settings`.
 */
int32_t bkd_cost_settings_init(struct bkd_cost_settings *settings, size_t size);

/**
 * Plans a `bkd_index_query` without running it. If `queries` is only a sample of the batch,
 * `query_count` is the size of the whole; otherwise it is 0.
 */
int32_t bkd_index_explain(const struct bkd_index *index,
                          const struct bkd_matrix *queries,
                          size_t query_count,
                          size_t k,
                          const struct bkd_query_options *options,
                          const struct bkd_cost_settings *settings,
                          struct bkd_plan **plan);

/**
 * Plans from sizes alone, assuming that the data prunes like uniform points. With several `workers`
 * it chooses between replicating the index and sharding the points, and includes the build.
 */
int32_t bkd_plan_estimate(uint64_t points,
                          uint64_t queries,
                          size_t columns,
                          size_t k,
                          size_t workers,
                          const struct bkd_cost_settings *settings,
                          struct bkd_plan **plan);

/**
 * The number of candidates; 0 for a null handle.
 */
size_t bkd_plan_count(const struct bkd_plan *plan);

/**
 * Fills `candidate` with the one at `position`; `size` is `sizeof *candidate`.
 */
int32_t bkd_plan_get_candidate(const struct bkd_plan *plan,
                               size_t position,
                               struct bkd_candidate *candidate,
                               size_t size);

/**
 * The plan as a table. Its wording may change.
 */
int32_t bkd_plan_text(const struct bkd_plan *plan, char **text);

/**
 * Frees the plan.
 */
void bkd_plan_free(struct bkd_plan *plan);

/**
 * Makes a handle with no queries done.
 */
int32_t bkd_progress_create(struct bkd_progress **progress);

/**
 * The queries answered so far; 0 for a null handle.
 */
uint64_t bkd_progress_done(const struct bkd_progress *progress);

/**
 * Makes the calls that use it return `BKD_ERROR_CANCELLED` soon. Safe in a signal handler.
 */
void bkd_progress_cancel(const struct bkd_progress *progress);

/**
 * Frees the handle.
 */
void bkd_progress_free(struct bkd_progress *progress);

/**
 * Fills the options with their defaults. `size` is `sizeof *options`.
 */
int32_t bkd_set_options_init(struct bkd_set_options *options, size_t size);

/**
 * Writes the `shards - 1` splits that divide the valid points of a sample evenly. `rows` has each
 * sampled point's row.
 */
int32_t bkd_sharding_choose_splits(const struct bkd_sharding *sharding,
                                   const struct bkd_matrix *sample,
                                   const int64_t *rows,
                                   struct bkd_split *splits);

/**
 * Lists each shard's points, given `shards - 1` splits. The result has a list for each shard, of
 * ascending positions in `points`, and no distances.
 */
int32_t bkd_sharding_divide(const struct bkd_sharding *sharding,
                            const struct bkd_matrix *points,
                            const struct bkd_split *splits,
                            struct bkd_neighbors **lists);

/**
 * Writes the box that `bkd_sharding_route` takes for this index: the least and then the greatest
 * value of each coordinate, in the index's float type. `length` is twice the columns, or 6 under
 * haversine, whose coordinates are those of unit vectors.
 */
int32_t bkd_index_copy_bounds(const struct bkd_index *index, void *bounds, size_t length);

/**
 * Lists the queries that each shard must search, in the form of `bkd_sharding_divide`. `boxes` is
 * the shards' bounds, one after the other. `radius_count` is 1 for a shared radius, or else the
 * number of queries. With 0, each query goes to one shard: that with the nearest box.
 */
int32_t bkd_sharding_route(const struct bkd_sharding *sharding,
                           const struct bkd_matrix *queries,
                           const void *boxes,
                           const double *radii,
                           size_t radius_count,
                           struct bkd_neighbors **lists);

/**
 * A handle to the index's own counters. It may outlive the index.
 */
int32_t bkd_index_get_stats(const struct bkd_index *index, struct bkd_stats **stats);

/**
 * Counters of no index, for adding up those of several.
 */
int32_t bkd_stats_create(struct bkd_stats **stats);

/**
 * The names of the counters and of the caller's phases, a line each.
 */
int32_t bkd_stats_names(const struct bkd_stats *stats, char **text);

/**
 * The value of a counter or a phase.
 */
int32_t bkd_stats_get(const struct bkd_stats *stats, const char *name, uint64_t *value);

/**
 * Adds to a counter. "workers" keeps the greater of the two instead.
 */
int32_t bkd_stats_add(const struct bkd_stats *stats, const char *name, uint64_t amount);

/**
 * Adds time to a phase of the caller's own, which the reports then show.
 */
int32_t bkd_stats_add_phase(const struct bkd_stats *stats, const char *name, uint64_t nanoseconds);

/**
 * Sets every counter to 0 and forgets the phases.
 */
int32_t bkd_stats_reset(const struct bkd_stats *stats);

/**
 * The main counters as a table; empty before any query. Its wording may change.
 */
int32_t bkd_stats_summary(const struct bkd_stats *stats, char **text);

/**
 * Every counter as a table. Its wording may change.
 */
int32_t bkd_stats_report(const struct bkd_stats *stats, char **text);

/**
 * Frees the handle. An index keeps its counters.
 */
void bkd_stats_free(struct bkd_stats *stats);

/**
 * Writes `radii_per_query` sums for each query: of the `weights`, one for each point, within each
 * of its radii. `radius_count` is `radii_per_query` if all queries share them, or else that many for
 * each query. `capacity` is the room in `sums`.
 */
int32_t bkd_index_sum_within(const struct bkd_index *index,
                             const struct bkd_matrix *queries,
                             const double *radii,
                             size_t radius_count,
                             size_t radii_per_query,
                             const double *weights,
                             const struct bkd_radius_options *options,
                             double *sums,
                             size_t capacity);

/**
 * Writes for each query the natural logarithm of the sum of weight x kernel over the points. Its
 * exponential is within `atol` + `rtol` x the true sum. `kernel` is a `BKD_KERNEL_` value, and
 * `weights` is null for ones or holds none that is negative. `capacity` is the room in `log_sums`.
 */
int32_t bkd_index_kernel_sum(const struct bkd_index *index,
                             const struct bkd_matrix *queries,
                             int32_t kernel,
                             double bandwidth,
                             double rtol,
                             double atol,
                             const double *weights,
                             const struct bkd_radius_options *options,
                             double *log_sums,
                             size_t capacity);

/**
 * Frees a text that a function gave through a `char **`.
 */
void bkd_text_free(char *text);

/**
 * Fills `options` with the defaults; `size` is `sizeof *options`.
 */
int32_t bkd_radius_options_init(struct bkd_radius_options *options, size_t size);

/**
 * Finds the points whose distance is at most the radius. `radius_count` is 1 for a shared radius,
 * or else the number of queries.
 */
int32_t bkd_index_query_radius(const struct bkd_index *index,
                               const struct bkd_matrix *queries,
                               const double *radii,
                               size_t radius_count,
                               const struct bkd_radius_options *options,
                               struct bkd_neighbors **neighbors);

/**
 * `bkd_index_query_radius` for each of the index's own points, leaving out that row.
 */
int32_t bkd_index_query_radius_self(const struct bkd_index *index,
                                    const double *radii,
                                    size_t radius_count,
                                    const struct bkd_radius_options *options,
                                    struct bkd_neighbors **neighbors);

/**
 * Writes how many points `bkd_index_query_radius` would find for each query, and stores none.
 * `capacity` is the room in `counts`, at least the number of queries.
 */
int32_t bkd_index_count_radius(const struct bkd_index *index,
                               const struct bkd_matrix *queries,
                               const double *radii,
                               size_t radius_count,
                               const struct bkd_radius_options *options,
                               int64_t *counts,
                               size_t capacity);

/**
 * For each of the ascending `radii`, counts the pairs of a query and a point that lie within it and
 * beyond the one before. `counts` gets their number and `sums` the sum of their weights' products;
 * either may be null. The weights are null for ones, or one for each query and each point.
 */
int32_t bkd_index_count_pairs(const struct bkd_index *index,
                              const struct bkd_matrix *queries,
                              const double *radii,
                              size_t radius_count,
                              const double *query_weights,
                              const double *point_weights,
                              const struct bkd_radius_options *options,
                              uint64_t *counts,
                              double *sums);

/**
 * The cause of the calling thread's last failure, or an empty string if its last call succeeded.
 *
 * Never null. The text lasts until the thread's next call that can fail; functions that free leave
 * it alone.
 */
const char *bkd_last_error(void);

/**
 * The `errno` value behind the calling thread's last failure, or 0.
 */
int32_t bkd_last_errno(void);

/**
 * The row of the points or the queries behind the calling thread's last failure, or -1.
 */
int64_t bkd_last_error_row(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* BUFFERKDTREE_H */

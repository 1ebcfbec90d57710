"""include/bufferkdtree.h in ctypes. `make header` writes this file, so do not edit it."""

import ctypes as c
from pathlib import Path
from typing import Any

# The build gives the library this name on every system.
library = c.CDLL(str(Path(__file__).parents[1] / "libbufferkdtree.so"))


def _handle(name: str) -> Any:
    """A pointer type of its own, so that ctypes refuses a handle of another kind."""
    return c.POINTER(type(name, (c.Structure,), {}))


def _declare(name: str, returns: Any, *arguments: Any) -> None:
    function = getattr(library, name)
    function.restype = returns
    function.argtypes = arguments


F32 = 1
F64 = 2
SELECT_EXCESS_OF_MASS = 0
SELECT_LEAF = 1
SPLIT_CYCLIC = 0
SPLIT_LONGEST_SIDE = 1
FIND_BEST = 0
FIND_ALL = 1
FIND_MUTUAL = 2
FIND_UNIQUE = 3
COLUMNS = 13
METRIC_MINKOWSKI = 0
METRIC_COSINE = 1
METRIC_HAVERSINE = 2
METRIC_MANHATTAN = 3
METRIC_CHEBYSHEV = 4
METRIC_SQEUCLIDEAN = 5
METRIC_SEUCLIDEAN = 6
METRIC_MAHALANOBIS = 7
METRIC_CORRELATION = 8
METRIC_INNER_PRODUCT = 9
PAIRS_HALF = 1
PAIRS_VECTORS = 2
I32 = 3
I64 = 4
F16 = 5
BF16 = 6
I8 = 7
I16 = 8
U8 = 9
U16 = 10
U32 = 11
U64 = 12
SIGHT_LAST_COLUMN = 0
SIGHT_MIDPOINT = 1
PAD_INVALID = 1
PAD_LARGE_K = 2
KERNEL_GAUSSIAN = 0
KERNEL_TOPHAT = 1
KERNEL_EPANECHNIKOV = 2
KERNEL_EXPONENTIAL = 3
KERNEL_LINEAR = 4
KERNEL_COSINE = 5
LIST_BY_ROW = 1
LIST_NO_DISTANCES = 2
LIST_PAIRS_ONCE = 4
LIST_REUSE = 16
OK = 0
ERROR_ARGUMENT = 1
ERROR_RANGE = 2
ERROR_MEMORY = 3
ERROR_DEVICE = 4
ERROR_CANCELLED = 5
ERROR_IO = 6
ERROR_FORMAT = 7
ERROR_VALIDATION = 8
ERROR_INTERNAL = 9

Dynamic = _handle("bkd_dynamic")
Ids = _handle("bkd_ids")
Index = _handle("bkd_index")
Matches = _handle("bkd_matches")
Neighbors = _handle("bkd_neighbors")
Pairs = _handle("bkd_pairs")
Plan = _handle("bkd_plan")
Progress = _handle("bkd_progress")
Stats = _handle("bkd_stats")
RowReader = c.CFUNCTYPE(c.c_int32, c.c_void_p, c.c_size_t, c.c_size_t, c.c_void_p)


class Matrix(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("float_type", c.c_int32),
        ("rows", c.c_size_t),
        ("columns", c.c_size_t),
        ("row_stride", c.c_ssize_t),
        ("column_stride", c.c_ssize_t),
    )


class IndexOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("metric", c.c_int32),
        ("splitting", c.c_int32),
        ("box_sides", c.c_void_p),
        ("threads", c.c_size_t),
        ("device", c.c_char_p),
        ("schedule", c.c_char_p),
        ("tree_depth", c.c_size_t),
        ("chunks", c.c_size_t),
        ("point_memory", c.c_double),
        ("query_memory", c.c_double),
        ("progress", Progress),
        ("skip_invalid", c.c_uint64),
        ("float_type", c.c_int64),
        ("p", c.c_double),
        ("weights", c.c_void_p),
        ("variances", c.c_void_p),
        ("inverse_covariance", c.c_void_p),
        ("metric_of", Index),
        ("low_memory", c.c_uint64),
    )


class IndexInfo(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("points", c.c_size_t),
        ("columns", c.c_size_t),
        ("float_type", c.c_int32),
        ("metric", c.c_int32),
        ("leaf_size", c.c_size_t),
        ("saved_bytes", c.c_size_t),
        ("skipped", c.c_size_t),
        ("p", c.c_double),
        ("metric_digest", c.c_uint64),
        ("code_bytes", c.c_size_t),
    )


class QueryOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("threads", c.c_size_t),
        ("p", c.c_double),
        ("mask", c.c_void_p),
        ("mask_length", c.c_size_t),
        ("first_row", c.c_size_t),
        ("progress", Progress),
        ("bound", c.c_double),
        ("missing_index", c.c_int64),
        ("index_type", c.c_int32),
        ("return_keys", c.c_int32),
        ("key_bounds", c.c_void_p),
        ("validate", c.c_size_t),
        ("padding", c.c_uint64),
        ("key_exponents", c.c_void_p),
        ("ranks", c.c_void_p),
        ("rank_count", c.c_size_t),
        ("round_queries", c.c_int32),
        ("distance_type", c.c_int32),
        ("radii", c.c_void_p),
    )


class RadiusOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("threads", c.c_size_t),
        ("p", c.c_double),
        ("mask", c.c_void_p),
        ("mask_length", c.c_size_t),
        ("first_row", c.c_size_t),
        ("progress", Progress),
        ("listing", c.c_uint64),
        ("query_index", Index),
        ("padding", c.c_uint64),
        ("reader", RowReader),
        ("reader_context", c.c_void_p),
        ("round_queries", c.c_int64),
    )


class HdbscanOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("min_cluster_size", c.c_size_t),
        ("max_cluster_size", c.c_size_t),
        ("epsilon", c.c_double),
        ("selection", c.c_int32),
        ("allow_single_cluster", c.c_int32),
    )


class SetOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("sets", c.c_void_p),
        ("sets_length", c.c_size_t),
        ("threads", c.c_size_t),
        ("progress", Progress),
        ("float_type", c.c_int64),
    )


class MatchOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("threads", c.c_size_t),
        ("p", c.c_double),
        ("mask", c.c_void_p),
        ("mask_length", c.c_size_t),
        ("first_row", c.c_size_t),
        ("progress", Progress),
        ("find", c.c_int32),
        ("sky", c.c_int32),
        ("right_radii", c.c_void_p),
        ("right_radius_count", c.c_size_t),
    )


class KeyedNeighbors(c.Structure):
    _fields_ = (
        ("keys", c.c_void_p),
        ("exponents", c.c_void_p),
        ("rows", c.c_void_p),
        ("float_type", c.c_int32),
        ("queries", c.c_size_t),
        ("k", c.c_size_t),
    )


class Sharding(c.Structure):
    _fields_ = (
        ("like", Index),
        ("shards", c.c_size_t),
        ("p", c.c_double),
        ("first_row", c.c_size_t),
        ("padding", c.c_uint64),
    )


class Cell(c.Structure):
    _fields_ = (
        ("values", c.c_void_p),
        ("values_length", c.c_size_t),
        ("periodic", c.c_void_p),
        ("periodic_length", c.c_size_t),
    )


class PairBins(c.Structure):
    _fields_ = (
        ("edges", c.c_void_p),
        ("edge_count", c.c_size_t),
        ("pi_edges", c.c_void_p),
        ("pi_edge_count", c.c_size_t),
        ("mu_edges", c.c_void_p),
        ("mu_edge_count", c.c_size_t),
        ("line_of_sight", c.c_int32),
    )


class CostSettings(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("bytes_per_cell", c.c_double),
        ("loop_trips", c.c_double),
        ("compute_rate", c.c_double),
        ("threads", c.c_size_t),
        ("read_bandwidth", c.c_double),
        ("memory", c.c_double),
        ("network_bandwidth", c.c_double),
        ("latency", c.c_double),
        ("device_compute_rate", c.c_double),
        ("device_read_bandwidth", c.c_double),
        ("device_memory", c.c_double),
        ("device_setup", c.c_double),
        ("print_operations", c.c_uint64),
    )


class Candidate(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("name", c.c_char_p),
        ("seconds", c.c_double),
        ("compute", c.c_double),
        ("read", c.c_double),
        ("input_transfer", c.c_double),
        ("output_transfer", c.c_double),
        ("inputs", c.c_double),
        ("fits", c.c_int32),
        ("chosen", c.c_int32),
    )


class Split(c.Structure):
    _fields_ = (
        ("column", c.c_size_t),
        ("value", c.c_double),
        ("row", c.c_int64),
    )


class Column(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("stride", c.c_ssize_t),
        ("missing", c.c_void_p),
        ("missing_stride", c.c_ssize_t),
        ("scale", c.c_double),
        ("number_type", c.c_int32),
        ("swapped", c.c_int32),
    )


_declare("bkd_version", c.c_char_p)
_declare("bkd_instruction_set", c.c_int32, c.POINTER(c.POINTER(c.c_char)))
_declare("bkd_available_threads", c.c_size_t)
_declare("bkd_matrix_copy", c.c_int32, c.POINTER(Matrix), c.c_char_p, c.c_size_t, c.c_int32, c.c_void_p, c.c_size_t, c.c_void_p)
_declare("bkd_devices", c.c_int32, c.POINTER(c.POINTER(c.c_char)))
_declare("bkd_device_warning", c.c_int32, c.POINTER(c.POINTER(c.c_char)))
_declare("bkd_outer_product", c.c_int32, c.c_void_p, c.c_size_t, c.c_void_p, c.c_size_t, c.c_int32, c.c_char_p, c.c_void_p, c.c_size_t)
_declare("bkd_dynamic_build", c.c_int32, c.POINTER(Matrix), c.POINTER(IndexOptions), c.POINTER(Dynamic))
_declare("bkd_dynamic_widen", c.c_int32, Dynamic, c.POINTER(Dynamic))
_declare("bkd_dynamic_free", None, Dynamic)
_declare("bkd_dynamic_get_info", c.c_int32, Dynamic, c.POINTER(IndexInfo), c.c_size_t)
_declare("bkd_dynamic_add", c.c_int32, Dynamic, c.POINTER(Matrix), Progress, c.c_void_p)
_declare("bkd_dynamic_remove", c.c_int32, Dynamic, c.c_void_p, c.c_size_t, Progress)
_declare("bkd_dynamic_remove_box", c.c_int32, Dynamic, c.c_void_p, c.c_void_p, c.c_size_t, Progress, c.POINTER(Ids))
_declare("bkd_dynamic_get_ids", c.c_int32, Dynamic, c.POINTER(Ids))
_declare("bkd_dynamic_copy_points", c.c_int32, Dynamic, c.c_void_p, c.c_size_t, c.c_void_p, c.c_size_t)
_declare("bkd_dynamic_freeze", c.c_int32, Dynamic, Progress, c.POINTER(Index))
_declare("bkd_ids_count", c.c_size_t, Ids)
_declare("bkd_ids_values", c.c_void_p, Ids)
_declare("bkd_ids_free", None, Ids)
_declare("bkd_dynamic_save", c.c_int32, Dynamic, c.c_char_p, Progress)
_declare("bkd_dynamic_load", c.c_int32, c.c_char_p, c.POINTER(IndexOptions), c.POINTER(Dynamic))
_declare("bkd_dynamic_to_bytes", c.c_int32, Dynamic, c.c_void_p, c.c_size_t)
_declare("bkd_dynamic_from_bytes", c.c_int32, c.c_void_p, c.c_size_t, c.POINTER(IndexOptions), c.POINTER(Dynamic))
_declare("bkd_dynamic_query", c.c_int32, Dynamic, c.POINTER(Matrix), c.c_size_t, c.POINTER(QueryOptions), c.c_void_p, c.c_void_p, c.c_size_t)
_declare("bkd_dynamic_query_radius", c.c_int32, Dynamic, c.POINTER(Matrix), c.c_void_p, c.c_size_t, c.POINTER(RadiusOptions), c.POINTER(Neighbors))
_declare("bkd_dynamic_count_radius", c.c_int32, Dynamic, c.POINTER(Matrix), c.c_void_p, c.c_size_t, c.POINTER(RadiusOptions), c.c_void_p, c.c_size_t)
_declare("bkd_index_save", c.c_int32, Index, c.c_char_p)
_declare("bkd_index_save_cancellable", c.c_int32, Index, c.c_char_p, Progress)
_declare("bkd_index_load", c.c_int32, c.c_char_p, c.POINTER(IndexOptions), c.POINTER(Index))
_declare("bkd_index_map", c.c_int32, c.c_char_p, c.POINTER(IndexOptions), c.POINTER(Index))
_declare("bkd_index_to_bytes", c.c_int32, Index, c.c_void_p, c.c_size_t)
_declare("bkd_index_from_bytes", c.c_int32, c.c_void_p, c.c_size_t, c.POINTER(IndexOptions), c.POINTER(Index))
_declare("bkd_index_friends_of_friends", c.c_int32, Index, c.c_double, c.POINTER(RadiusOptions), c.c_void_p, c.c_size_t)
_declare("bkd_index_dbscan", c.c_int32, Index, c.c_double, c.c_size_t, c.c_void_p, c.POINTER(RadiusOptions), c.c_void_p, c.c_void_p, c.c_size_t)
_declare("bkd_index_spanning_tree", c.c_int32, Index, c.c_size_t, c.POINTER(RadiusOptions), c.c_void_p, c.c_void_p, c.c_size_t, c.c_void_p)
_declare("bkd_hdbscan_options_init", c.c_int32, c.POINTER(HdbscanOptions), c.c_size_t)
_declare("bkd_hdbscan", c.c_int32, c.c_void_p, c.c_void_p, c.c_int32, c.c_size_t, c.POINTER(HdbscanOptions), c.c_void_p, c.c_void_p, c.c_size_t)
_declare("bkd_index_options_init", c.c_int32, c.POINTER(IndexOptions), c.c_size_t)
_declare("bkd_index_build", c.c_int32, c.POINTER(Matrix), c.POINTER(IndexOptions), c.POINTER(Index))
_declare("bkd_index_widen", c.c_int32, Index, c.POINTER(Index))
_declare("bkd_index_free", None, Index)
_declare("bkd_index_get_info", c.c_int32, Index, c.POINTER(IndexInfo), c.c_size_t)
_declare("bkd_index_copy_points", c.c_int32, Index, c.c_void_p, c.c_size_t)
_declare("bkd_index_copy_box", c.c_int32, Index, c.c_void_p, c.c_size_t)
_declare("bkd_knn_graph", c.c_int32, c.POINTER(Matrix), c.c_size_t, c.POINTER(Matrix), c.c_void_p, c.POINTER(SetOptions), c.c_int64, c.c_void_p, c.c_void_p, c.c_size_t)
_declare("bkd_index_build_sky", c.c_int32, c.POINTER(Matrix), c.POINTER(IndexOptions), c.POINTER(Index))
_declare("bkd_sky_to_radians", c.c_int32, c.POINTER(Matrix), c.c_void_p, c.c_size_t)
_declare("bkd_match_options_init", c.c_int32, c.POINTER(MatchOptions), c.c_size_t)
_declare("bkd_index_match", c.c_int32, Index, c.POINTER(Matrix), c.c_void_p, c.c_size_t, c.POINTER(MatchOptions), c.POINTER(Matches))
_declare("bkd_matches_count", c.c_size_t, Matches)
_declare("bkd_matches_left_rows", c.c_void_p, Matches)
_declare("bkd_matches_right_rows", c.c_void_p, Matches)
_declare("bkd_matches_separations", c.c_void_p, Matches)
_declare("bkd_matches_free", None, Matches)
_declare("bkd_keyed_neighbors_merge", c.c_int32, c.POINTER(KeyedNeighbors), c.POINTER(KeyedNeighbors), c.c_void_p)
_declare("bkd_keyed_neighbors_drop_own_rows", c.c_int32, c.POINTER(KeyedNeighbors), c.c_int64)
_declare("bkd_sharding_finish", c.c_int32, c.POINTER(Sharding), c.POINTER(KeyedNeighbors), c.c_int64)
_declare("bkd_query_options_init", c.c_int32, c.POINTER(QueryOptions), c.c_size_t)
_declare("bkd_index_query", c.c_int32, Index, c.POINTER(Matrix), c.c_size_t, c.POINTER(QueryOptions), c.c_void_p, c.c_void_p, c.c_size_t)
_declare("bkd_index_query_self", c.c_int32, Index, c.c_size_t, c.POINTER(QueryOptions), c.c_void_p, c.c_void_p, c.c_size_t)
_declare("bkd_neighbor_list", c.c_int32, c.POINTER(Matrix), c.c_double, c.POINTER(Cell), c.c_uint64, c.POINTER(SetOptions), c.POINTER(Pairs))
_declare("bkd_pairs_count", c.c_size_t, Pairs)
_declare("bkd_pairs_i", c.c_void_p, Pairs)
_declare("bkd_pairs_j", c.c_void_p, Pairs)
_declare("bkd_pairs_shifts", c.c_void_p, Pairs)
_declare("bkd_pairs_distances", c.c_void_p, Pairs)
_declare("bkd_pairs_vectors", c.c_void_p, Pairs)
_declare("bkd_pairs_free", None, Pairs)
_declare("bkd_neighbors_offsets", c.c_void_p, Neighbors)
_declare("bkd_neighbors_indices", c.c_void_p, Neighbors)
_declare("bkd_neighbors_distances", c.c_void_p, Neighbors)
_declare("bkd_neighbors_free", None, Neighbors)
_declare("bkd_index_pair_counts", c.c_int32, Index, Index, c.POINTER(PairBins), c.c_void_p, c.c_void_p, c.POINTER(RadiusOptions), c.c_void_p, c.c_void_p, c.c_size_t)
_declare("bkd_cost_settings_init", c.c_int32, c.POINTER(CostSettings), c.c_size_t)
_declare("bkd_index_explain", c.c_int32, Index, c.POINTER(Matrix), c.c_size_t, c.c_size_t, c.POINTER(QueryOptions), c.POINTER(CostSettings), c.POINTER(Plan))
_declare("bkd_plan_estimate", c.c_int32, c.c_uint64, c.c_uint64, c.c_size_t, c.c_size_t, c.c_size_t, c.POINTER(CostSettings), c.POINTER(Plan))
_declare("bkd_plan_count", c.c_size_t, Plan)
_declare("bkd_plan_get_candidate", c.c_int32, Plan, c.c_size_t, c.POINTER(Candidate), c.c_size_t)
_declare("bkd_plan_text", c.c_int32, Plan, c.POINTER(c.POINTER(c.c_char)))
_declare("bkd_plan_free", None, Plan)
_declare("bkd_progress_create", c.c_int32, c.POINTER(Progress))
_declare("bkd_progress_done", c.c_uint64, Progress)
_declare("bkd_progress_cancel", None, Progress)
_declare("bkd_progress_free", None, Progress)
_declare("bkd_set_options_init", c.c_int32, c.POINTER(SetOptions), c.c_size_t)
_declare("bkd_sharding_choose_splits", c.c_int32, c.POINTER(Sharding), c.POINTER(Matrix), c.c_void_p, c.POINTER(Split))
_declare("bkd_sharding_divide", c.c_int32, c.POINTER(Sharding), c.POINTER(Matrix), c.POINTER(Split), c.POINTER(Neighbors))
_declare("bkd_index_copy_bounds", c.c_int32, Index, c.c_void_p, c.c_size_t)
_declare("bkd_sharding_route", c.c_int32, c.POINTER(Sharding), c.POINTER(Matrix), c.c_void_p, c.c_void_p, c.c_size_t, c.POINTER(Neighbors))
_declare("bkd_index_get_stats", c.c_int32, Index, c.POINTER(Stats))
_declare("bkd_stats_create", c.c_int32, c.POINTER(Stats))
_declare("bkd_stats_names", c.c_int32, Stats, c.POINTER(c.POINTER(c.c_char)))
_declare("bkd_stats_get", c.c_int32, Stats, c.c_char_p, c.c_void_p)
_declare("bkd_stats_add", c.c_int32, Stats, c.c_char_p, c.c_uint64)
_declare("bkd_stats_add_phase", c.c_int32, Stats, c.c_char_p, c.c_uint64)
_declare("bkd_stats_reset", c.c_int32, Stats)
_declare("bkd_stats_summary", c.c_int32, Stats, c.POINTER(c.POINTER(c.c_char)))
_declare("bkd_stats_report", c.c_int32, Stats, c.POINTER(c.POINTER(c.c_char)))
_declare("bkd_stats_free", None, Stats)
_declare("bkd_index_sum_within", c.c_int32, Index, c.POINTER(Matrix), c.c_void_p, c.c_size_t, c.c_size_t, c.c_void_p, c.POINTER(RadiusOptions), c.c_void_p, c.c_size_t)
_declare("bkd_index_kernel_sum", c.c_int32, Index, c.POINTER(Matrix), c.c_int32, c.c_double, c.c_double, c.c_double, c.c_void_p, c.POINTER(RadiusOptions), c.c_void_p, c.c_size_t)
_declare("bkd_text_free", None, c.POINTER(c.c_char))
_declare("bkd_radius_options_init", c.c_int32, c.POINTER(RadiusOptions), c.c_size_t)
_declare("bkd_index_query_radius", c.c_int32, Index, c.POINTER(Matrix), c.c_void_p, c.c_size_t, c.POINTER(RadiusOptions), c.POINTER(Neighbors))
_declare("bkd_index_query_radius_self", c.c_int32, Index, c.c_void_p, c.c_size_t, c.POINTER(RadiusOptions), c.POINTER(Neighbors))
_declare("bkd_index_count_radius", c.c_int32, Index, c.POINTER(Matrix), c.c_void_p, c.c_size_t, c.POINTER(RadiusOptions), c.c_void_p, c.c_size_t)
_declare("bkd_index_count_pairs", c.c_int32, Index, c.POINTER(Matrix), c.c_void_p, c.c_size_t, c.c_void_p, c.c_void_p, c.POINTER(RadiusOptions), c.c_void_p, c.c_void_p)
_declare("bkd_last_error", c.c_char_p)
_declare("bkd_last_errno", c.c_int32)
_declare("bkd_last_error_row", c.c_int64)

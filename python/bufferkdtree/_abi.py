"""The declarations of include/bufferkdtree.h that the package uses, in ctypes."""

from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_ssize_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

METRICS = ("minkowski", "cosine", "haversine")
SPLITTINGS = ("cyclic", "longest")
KERNELS = ("gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine")
LINES_OF_SIGHT = ("last_column", "midpoint")
SELECTIONS = ("eom", "leaf")
FINDS = ("best", "all", "mutual", "unique")
F32, F64, I32, I64, F16, BF16, I8 = 1, 2, 3, 4, 5, 6, 7
I16, U8, U16, U32, U64, COLUMNS = 8, 9, 10, 11, 12, 13
LIST_BY_ROW, LIST_NO_DISTANCES, LIST_PAIRS_ONCE = 1, 2, 4
LIST_ROWS_ONLY = LIST_BY_ROW | LIST_NO_DISTANCES
PAD_INVALID, PAD_LARGE_K = 1, 2
ERROR_ARGUMENT, ERROR_RANGE, ERROR_MEMORY, ERROR_DEVICE = 1, 2, 3, 4
ERROR_IO, ERROR_FORMAT = 6, 7
MAX_POINTS, MAX_COLUMNS = 2**31 - 1, 4096


class Matrix(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("float_type", c_int32),
        ("rows", c_size_t),
        ("columns", c_size_t),
        ("row_stride", c_ssize_t),
        ("column_stride", c_ssize_t),
    )


class Column(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("stride", c_ssize_t),
        ("missing", c_void_p),
        ("missing_stride", c_ssize_t),
        ("scale", c_double),
        ("number_type", c_int32),
        ("swapped", c_int32),
    )


class IndexOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("metric", c_int32),
        ("splitting", c_int32),
        ("box_sides", c_void_p),
        ("threads", c_size_t),
        ("device", c_char_p),
        ("schedule", c_char_p),
        ("tree_depth", c_size_t),
        ("chunks", c_size_t),
        ("point_memory", c_double),
        ("query_memory", c_double),
        ("progress", c_void_p),
        ("skip_invalid", c_uint64),
        ("float_type", c_int64),
    )


class IndexInfo(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("points", c_size_t),
        ("columns", c_size_t),
        ("float_type", c_int32),
        ("metric", c_int32),
        ("leaf_size", c_size_t),
        ("saved_bytes", c_size_t),
        ("skipped", c_size_t),
    )


_SEARCH_FIELDS = (
    ("size", c_size_t),
    ("threads", c_size_t),
    ("p", c_double),
    ("mask", c_void_p),
    ("mask_length", c_size_t),
    ("first_row", c_size_t),
    ("progress", c_void_p),
)


class QueryOptions(Structure):
    _fields_ = (
        *_SEARCH_FIELDS,
        ("bound", c_double),
        ("missing_index", c_int64),
        ("index_type", c_int32),
        ("return_keys", c_int32),
        ("key_bounds", c_void_p),
        ("validate", c_size_t),
        ("padding", c_uint64),
        ("key_exponents", c_void_p),
        ("ranks", c_void_p),
        ("rank_count", c_size_t),
        ("round_queries", c_int32),
        ("distance_type", c_int32),
    )


RowReader = CFUNCTYPE(c_int32, c_void_p, c_size_t, c_size_t, c_void_p)


class RadiusOptions(Structure):
    _fields_ = (
        *_SEARCH_FIELDS,
        ("listing", c_uint64),
        ("query_index", c_void_p),
        ("padding", c_uint64),
        ("reader", RowReader),
        ("reader_context", c_void_p),
        ("round_queries", c_int64),
    )


class MatchOptions(Structure):
    _fields_ = (
        *_SEARCH_FIELDS,
        ("find", c_int32),
        ("sky", c_int32),
        ("right_radii", c_void_p),
        ("right_radius_count", c_size_t),
    )


class KeyedNeighbors(Structure):
    _fields_ = (
        ("keys", c_void_p),
        ("exponents", c_void_p),
        ("rows", c_void_p),
        ("float_type", c_int32),
        ("queries", c_size_t),
        ("k", c_size_t),
    )


class PairBins(Structure):
    _fields_ = (
        ("edges", c_void_p),
        ("edge_count", c_size_t),
        ("pi_edges", c_void_p),
        ("pi_edge_count", c_size_t),
        ("mu_edges", c_void_p),
        ("mu_edge_count", c_size_t),
        ("line_of_sight", c_int32),
    )


class HdbscanOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("min_cluster_size", c_size_t),
        ("max_cluster_size", c_size_t),
        ("epsilon", c_double),
        ("selection", c_int32),
        ("allow_single_cluster", c_int32),
    )


class Sharding(Structure):
    _fields_ = (
        ("like", c_void_p),
        ("shards", c_size_t),
        ("p", c_double),
        ("first_row", c_size_t),
        ("padding", c_uint64),
    )


class Split(Structure):
    _fields_ = (("column", c_size_t), ("value", c_double), ("row", c_int64))


class CostSettings(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("bytes_per_cell", c_double),
        ("loop_trips", c_double),
        ("compute_rate", c_double),
        ("threads", c_size_t),
        ("read_bandwidth", c_double),
        ("memory", c_double),
        ("network_bandwidth", c_double),
        ("latency", c_double),
        ("device_compute_rate", c_double),
        ("device_read_bandwidth", c_double),
        ("device_memory", c_double),
        ("device_setup", c_double),
        ("print_operations", c_uint64),
    )


class Candidate(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("seconds", c_double),
        ("compute", c_double),
        ("read", c_double),
        ("input_transfer", c_double),
        ("output_transfer", c_double),
        ("inputs", c_double),
        ("fits", c_int32),
        ("chosen", c_int32),
    )


# The build gives the library this name on every system.
library = CDLL(str(Path(__file__).with_name("libbufferkdtree.so")))


def declare(name: str, *arguments: Any, returns: Any = c_int32) -> None:
    function = getattr(library, name)
    function.argtypes, function.restype = arguments, returns


_handle = _array = c_void_p
_new = POINTER(c_void_p)
_matrix = POINTER(Matrix)
_build = POINTER(IndexOptions)
_nearest = c_size_t, POINTER(QueryOptions), _array, _array, c_size_t
_sized = _array, c_size_t
_within = POINTER(RadiusOptions)

declare("bkd_version", returns=c_char_p)
declare("bkd_instruction_set", _new)
declare("bkd_available_threads", returns=c_size_t)
declare("bkd_devices", _new)
declare("bkd_device_warning", _new)
declare("bkd_outer_product", *_sized, *_sized, c_int32, c_char_p, *_sized)
declare("bkd_last_error", returns=c_char_p)
declare("bkd_last_errno")
declare("bkd_text_free", _handle, returns=None)

declare("bkd_matrix_copy", _matrix, c_char_p, c_size_t, c_int32, *_sized, POINTER(c_int32))
declare("bkd_index_options_init", _build, c_size_t)
declare("bkd_index_build", _matrix, _build, _new)
declare("bkd_index_widen", _handle, _new)
declare("bkd_index_free", _handle, returns=None)
declare("bkd_index_get_info", _handle, POINTER(IndexInfo), c_size_t)
declare("bkd_index_copy_points", _handle, _array, c_size_t)
declare("bkd_index_copy_box", _handle, _array, c_size_t)
declare("bkd_index_save_cancellable", _handle, c_char_p, _handle)
declare("bkd_index_load", c_char_p, _build, _new)
declare("bkd_index_map", c_char_p, _build, _new)
declare("bkd_index_to_bytes", _handle, _array, c_size_t)
declare("bkd_index_from_bytes", _array, c_size_t, _build, _new)

declare("bkd_query_options_init", POINTER(QueryOptions), c_size_t)
declare("bkd_index_query", _handle, _matrix, *_nearest)
declare("bkd_index_query_self", _handle, *_nearest)
declare("bkd_keyed_neighbors_merge", POINTER(KeyedNeighbors), POINTER(KeyedNeighbors), _array)

declare("bkd_radius_options_init", _within, c_size_t)
declare("bkd_index_query_radius", _handle, _matrix, *_sized, _within, _new)
declare("bkd_index_query_radius_self", _handle, *_sized, _within, _new)
declare("bkd_index_count_radius", _handle, _matrix, *_sized, _within, _array, c_size_t)
declare("bkd_index_count_pairs", _handle, _matrix, *_sized, _array, _array, _within, _array, _array)
declare("bkd_neighbors_offsets", _handle, returns=POINTER(c_int64))
declare("bkd_neighbors_indices", _handle, returns=POINTER(c_int64))
declare("bkd_neighbors_distances", _handle, returns=_array)
declare("bkd_neighbors_free", _handle, returns=None)

_weighted = _array, _within
_bins, _hdbscan = POINTER(PairBins), POINTER(HdbscanOptions)
declare("bkd_index_friends_of_friends", _handle, c_double, _within, *_sized)
declare("bkd_index_dbscan", _handle, c_double, c_size_t, *_weighted, _array, *_sized)
declare("bkd_index_spanning_tree", _handle, c_size_t, _within, _array, *_sized, POINTER(c_size_t))
declare("bkd_index_pair_counts", _handle, _handle, _bins, _array, *_weighted, _array, *_sized)
declare("bkd_index_sum_within", _handle, _matrix, *_sized, c_size_t, *_weighted, *_sized)
declare("bkd_index_kernel_sum", _handle, _matrix, c_int32, *[c_double] * 3, *_weighted, *_sized)
declare("bkd_hdbscan_options_init", _hdbscan, c_size_t)
declare("bkd_hdbscan", _array, _array, c_int32, c_size_t, _hdbscan, _array, *_sized)
declare("bkd_dynamic_build", _matrix, _build, _new)
declare("bkd_dynamic_widen", _handle, _new)
declare("bkd_dynamic_free", _handle, returns=None)
declare("bkd_dynamic_get_info", _handle, POINTER(IndexInfo), c_size_t)
declare("bkd_dynamic_add", _handle, _matrix, _handle, _array)
declare("bkd_dynamic_remove", _handle, *_sized, _handle)
declare("bkd_dynamic_remove_box", _handle, _array, *_sized, _handle, _new)
declare("bkd_dynamic_get_ids", _handle, _new)
declare("bkd_dynamic_freeze", _handle, _handle, _new)
declare("bkd_dynamic_query", _handle, _matrix, *_nearest)
declare("bkd_dynamic_query_radius", _handle, _matrix, *_sized, _within, _new)
declare("bkd_dynamic_count_radius", _handle, _matrix, *_sized, _within, _array, c_size_t)
declare("bkd_dynamic_save", _handle, c_char_p, _handle)
declare("bkd_dynamic_load", c_char_p, _build, _new)
declare("bkd_dynamic_to_bytes", _handle, *_sized)
declare("bkd_dynamic_from_bytes", *_sized, _build, _new)
declare("bkd_ids_count", _handle, returns=c_size_t)
declare("bkd_ids_values", _handle, returns=_array)
declare("bkd_ids_free", _handle, returns=None)

declare("bkd_index_build_sky", _matrix, _build, _new)
declare("bkd_match_options_init", POINTER(MatchOptions), c_size_t)
declare("bkd_index_match", _handle, _matrix, *_sized, POINTER(MatchOptions), _new)
declare("bkd_matches_count", _handle, returns=c_size_t)
declare("bkd_matches_left_rows", _handle, returns=_array)
declare("bkd_matches_right_rows", _handle, returns=_array)
declare("bkd_matches_separations", _handle, returns=_array)
declare("bkd_matches_free", _handle, returns=None)

_costs = POINTER(CostSettings)
declare("bkd_cost_settings_init", _costs, c_size_t)
declare("bkd_index_explain", _handle, _matrix, c_size_t, *_nearest[:2], _costs, _new)
declare("bkd_plan_estimate", c_uint64, c_uint64, c_size_t, c_size_t, c_size_t, _costs, _new)
declare("bkd_plan_count", _handle, returns=c_size_t)
declare("bkd_plan_get_candidate", _handle, c_size_t, POINTER(Candidate), c_size_t)
declare("bkd_plan_text", _handle, _new)
declare("bkd_plan_free", _handle, returns=None)

_sharding = POINTER(Sharding)
declare("bkd_index_copy_bounds", _handle, *_sized)
declare("bkd_sharding_choose_splits", _sharding, _matrix, _array, POINTER(Split))
declare("bkd_sharding_divide", _sharding, _matrix, POINTER(Split), _new)
declare("bkd_sharding_route", _sharding, _matrix, _array, *_sized, _new)
declare("bkd_sharding_finish", _sharding, POINTER(KeyedNeighbors), c_int64)

declare("bkd_progress_create", _new)
declare("bkd_progress_done", _handle, returns=c_uint64)
declare("bkd_progress_cancel", _handle, returns=None)
declare("bkd_progress_free", _handle, returns=None)

declare("bkd_index_get_stats", _handle, _new)
declare("bkd_stats_create", _new)
declare("bkd_stats_names", _handle, _new)
declare("bkd_stats_get", _handle, c_char_p, POINTER(c_uint64))
declare("bkd_stats_add", _handle, c_char_p, c_uint64)
declare("bkd_stats_add_phase", _handle, c_char_p, c_uint64)
declare("bkd_stats_reset", _handle)
declare("bkd_stats_summary", _handle, _new)
declare("bkd_stats_report", _handle, _new)
declare("bkd_stats_free", _handle, returns=None)

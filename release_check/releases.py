"""The releases whose tests must still pass, and the tests of each that are left out.

A test is named by the start of its pytest id.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    version: str
    commit: str
    # These use private names, which the promise of compatibility does not cover.
    private: list[str]
    # These expect an error for input that now gets its right answer.
    lifted: list[str]


def python(file: str, *tests: str) -> list[str]:
    return [f"python/tests/test_{file}.py::test_{test}" for test in tests]


def scenario(name: str) -> list[str]:
    return [f"c_tests/test_scenarios.py::test_{engine}[{name}-" for engine in ("cpu", "opencl")]


RELEASES = [
    Release(
        version="0.1.0",
        commit="f1e1e43",
        private=[
            *python(
                "dask_answers",
                "a_box_key_is_never_too_high",
                "a_query_starts_at_the_nearest_box",
            ),
            *python(
                "dask_cluster",
                "a_worker_holds_only_its_own_shards",
                "copies_of_one_point_spread_evenly",
                "points_that_no_worker_can_hold_are_sharded",
            ),
            *python("devices", "two_devices_share_a_batch"),
            *python(
                "original_interface",
                "brute_scans_every_point",
                "the_fastest_depth_wins",
                "the_first_choice_of_device_applies",
            ),
            *python(
                "process",
                "a_long_call_needs_no_helper_thread",
                "a_result_too_large_for_memory_states_its_size",
                "ctrl_c_cancels_a_build",
            ),
            *python("query_options", "keys_with_a_bound_for_each_query"),
        ],
        lifted=[
            # A device runs radius searches, and p = 1.
            *python("devices", "a_named_device_refuses_a_radius_and_still_works"),
            "c_tests/test_scenarios.py::test_opencl[bkd_query_options_take_effect-",
            # A distance whose square overflows or underflows is answered.
            *python("hard_inputs", "keys_beyond_float32_advise_float64"),
            *python("query_options", "errors_name_the_row_of_the_whole_batch"),
            *python("dask_answers", "only_keys_that_are_returned_must_be_in_range"),
            *scenario("a_distance_that_overflows_is_refused"),
            *scenario("bkd_query_options_take_effect"),
            # A negative verbosity is silent, and an index may have no points.
            *scenario("bad_options_are_reported_by_every_later_call"),
            *scenario("bkd_values_that_mean_nothing_are_refused_by_name"),
            # The one refusal that is new: options smaller than any release's, whose later fields
            # were silently ignored.
            *scenario("bkd_structs_may_be_older_but_not_newer_or_unfilled"),
            # invalid="pad" pads a query with an impossible latitude.
            *python("query_options", "a_radius_error_names_the_bad_row_and_not_a_padded_one"),
            # neighbors_extern answers the finite rows of a batch that has a NaN.
            *scenario("non_finite_queries_are_named"),
            # An empty index can be saved.
            *python("saving", "an_empty_tree_pickles_but_has_no_file"),
            # A point on the far side of a periodic box is the point at 0.
            *python("hard_inputs", "periodic_queries_are_wrapped_and_points_are_not"),
            # A query is not rounded, so it gets no warning, and may lie beyond float32's range.
            *python(
                "array_forms",
                "a_value_too_large_for_float32_is_named",
                "rounding_warns_only_when_it_matters",
            ),
            *python("dask_answers", "queries_are_rounded_with_a_warning_that_dtype_avoids"),
            # Not an error, but an estimate of 21 minutes for a job that now costs far less.
            *python("docs", "block[dask.md-2]"),
        ],
    ),
]

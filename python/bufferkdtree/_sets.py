"""The options of a search of many sets."""

from ._input.arrays import Array, FloatType, address, float_code
from ._native import abi
from ._native.abi import library
from ._native.calls import defaults
from ._native.threads import thread_count

_DEFAULTS = defaults(abi.SetOptions, library.bkd_set_options_init)


def set_options(labels: Array | None, dtype: FloatType, workers: int | None) -> abi.SetOptions:
    """They keep the labels alive."""
    options = abi.SetOptions.from_buffer_copy(_DEFAULTS)
    options.threads = thread_count(workers)
    options.float_type = float_code(dtype)
    if labels is not None:
        options.owner = labels
        options.sets, options.sets_length = address(labels), len(labels)
    return options

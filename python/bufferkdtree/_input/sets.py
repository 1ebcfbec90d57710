"""Points and their labels, for the searches that need no index."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._native import abi
from .arrays import INT64, Array, FloatType, packed
from .containers import real_array
from .matrices import is_addressable
from .table import Table


def labels(name: str, values: ArrayLike | None, rows: int) -> Array | None:
    """A packed int64 for each row, in the order of the given labels."""
    if values is None:
        return None
    array: Any = real_array(name, values)
    if array.shape != (rows,):
        raise ValueError(f"{name} must have one label for each of {rows} rows, got {array.shape}")
    if array.dtype.kind not in "iub" and rows:
        raise TypeError(f"{name} must hold integers, got {array.dtype}")
    if array.dtype.type is np.uint64 and array.max(initial=0) > np.iinfo(INT64).max:
        raise ValueError(f"{name} must fit int64, got {array.max()}")
    return packed(array, INT64)


def whole_matrix(table: Table, dtype: FloatType) -> abi.Matrix:
    """All rows at once. They are copied to `dtype` only if the library cannot read them."""
    if not is_addressable(table.values):
        table = Table(table.name, table.read_all(dtype))
    return table.matrix()

"""Points or queries as the caller gave them, converted to floats a batch at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._arrays import FLOAT32, Array, FloatType, is_native
from ._containers import from_objects, is_frame, is_sparse, masked_row_error, refuse_other_types
from ._rounding import first_changed_integer
from ._warnings import warn

# The most memory that converting and searching one batch may take.
BATCH_BYTES = 96 << 20
# A converted coordinate and its rounding error; and the same beside a Python object.
_BYTES_PER_NUMBER, _BYTES_PER_OBJECT = 16, 64

# How the caller of `KDTree` asks for float64.
FLOAT64_HINT = 'dtype="float64"'


class Table:
    """Rows of coordinates: a two-dimensional result of `unwrap`, or a CSR matrix.

    The other arguments are for messages. `first_row` is added to the rows that they name.
    """

    __slots__ = ("_changed", "dtype", "first_row", "float64_hint", "name", "shape", "values")

    def __init__(
        self, name: str, values: Any, first_row: int = 0, float64_hint: str = FLOAT64_HINT
    ) -> None:
        self.name, self.values = name, values
        self.first_row, self.float64_hint = first_row, float64_hint
        self.shape: tuple[int, int] = values.shape
        sample = values if type(values) is np.ndarray else self._dense(slice(0))
        refuse_other_types(name, sample)
        self.dtype: np.dtype[Any] = sample.dtype
        # The first row in which a conversion changed an integer, and the float type.
        self._changed: tuple[int, FloatType] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def is_native(self, dtype: FloatType) -> bool:
        """Whether the library can read the table in place."""
        return type(self.values) is np.ndarray and is_native(self.values, dtype)

    def batch_rows(self, scratch_per_row: int = 0) -> int:
        """How many rows fit in a batch, if the caller needs that many more bytes for each."""
        objects = self.dtype.kind == "O" or is_frame(self.values)
        each = _BYTES_PER_OBJECT if objects else _BYTES_PER_NUMBER
        return max(BATCH_BYTES // (self.shape[1] * each + scratch_per_row + 8), 1)

    def slices(self, step: int) -> Iterator[slice]:
        """The rows, `step` at a time. No rows make one slice, so that arguments get checked."""
        rows = self.shape[0]
        return (slice(start, min(start + step, rows)) for start in range(0, rows or 1, step))

    def part(self, rows: slice) -> "Table":
        return Table(self.name, self._slice(rows), self.first_row + rows.start, self.float64_hint)

    def read(
        self, rows: slice, dtype: FloatType, masked_as_nan: bool = False
    ) -> tuple[Array, Array]:
        """These rows as plain numbers in their own precision, and then in `dtype`.

        None and `pandas.NA` become NaN. A masked value is refused, unless `masked_as_nan`.
        """
        if type(self.values) is np.ndarray and self.dtype.kind == "f":
            floats = self.values[rows]
            return floats, self._convert(floats, dtype, rows)
        given = self._dense(rows)
        mask: Any = np.ma.getmask(given)
        if masked := mask is not np.ma.nomask and mask.any():
            if not masked_as_nan:
                raise masked_row_error(self.name, self._row_number(rows, mask.any(axis=1).argmax()))
            given = np.ma.filled(given, 0)  # what lies under the mask must cause no error
        exact = np.asarray(given)
        given = from_objects(self.name, exact) if exact.dtype.kind == "O" else exact
        is_earlier = self._changed is None or self.first_row + (rows.start or 0) < self._changed[0]
        if is_earlier and (row := self._changed_integer(rows, exact, dtype)) is not None:
            self._changed = self._row_number(rows, row), dtype
        if masked:
            given = np.where(mask, np.nan, given)
        return given, self._convert(given, dtype, rows)

    def read_all(self, dtype: FloatType, masked_as_nan: bool = False) -> Array:
        """The whole table in `dtype`, which is a copy unless it is native."""
        if self.is_native(dtype):
            return np.asarray(self.values)
        whole = np.empty(self.shape, dtype)
        # Beside larger values a tiny one is merely rounded. If all are tiny, the points are lost.
        all_tiny, any_changed = True, False
        for rows in self.slices(self.batch_rows()):
            given, converted = self.read(rows, dtype, masked_as_nan)
            whole[rows] = converted
            if all_tiny := all_tiny and not (np.abs(converted) >= np.finfo(dtype).tiny).any():
                any_changed |= bool(((converted != given) & ~np.isnan(converted)).any())
        if all_tiny and any_changed:
            raise ValueError(f"{self.name}: all are too small for {dtype}; {self._advice(dtype)}")
        return whole

    def warn_of_changed_integers(self, warn: Callable[[str], None] = warn) -> None:
        """`read` does not warn itself, because it may run on a helper thread."""
        if self._changed is not None:
            row, dtype = self._changed
            wider = f", or use {self.float64_hint}" if dtype == FLOAT32 else ""
            warn(
                f"{self.name}: row {row} holds an integer that {dtype} rounds, so different rows "
                f"may become equal; subtract an offset from points and queries{wider}"
            )

    def _row_number(self, rows: slice, position: int) -> int:
        return self.first_row + range(len(self))[rows][position]

    def _slice(self, rows: slice) -> Any:
        return self.values.iloc[rows] if is_frame(self.values) else self.values[rows]

    def _dense(self, rows: slice) -> Array:
        part = self._slice(rows)
        dense: Array = np.asanyarray(part.toarray() if is_sparse(part) else part)
        return dense

    def _changed_integer(self, rows: slice, exact: Array, dtype: FloatType) -> int | None:
        if not is_frame(self.values) or exact.dtype.kind == "O":
            return first_changed_integer(exact, dtype)
        # Joining integer columns with float ones has rounded them already.
        columns = (column for _, column in self._slice(rows).items() if column.dtype.kind in "iu")
        found = (first_changed_integer(column.fillna(0).to_numpy(), dtype) for column in columns)
        return min((row for row in found if row is not None), default=None)

    def _convert(self, given: Array, dtype: FloatType, rows: slice) -> Array:
        if is_native(given, dtype):
            return given
        try:
            with np.errstate(over="raise", under="ignore", invalid="ignore"):
                return given.astype(dtype, order="C")
        except FloatingPointError:
            too_large = np.isfinite(given) & (np.abs(given) > np.finfo(dtype).max)
            row = self._row_number(rows, np.argwhere(too_large)[0, 0])
            cause = f"row {row} is too large for {dtype}"
            raise ValueError(f"{self.name}: {cause}; {self._advice(dtype)}") from None

    def _advice(self, dtype: FloatType) -> str:
        return (f"use {self.float64_hint} or " if dtype == FLOAT32 else "") + "rescale the data"

"""What `predict` learns from: numbers, which are averaged, or classes, which vote."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._input.arrays import Array
from .arrays import decoded_type, is_text, to_arrow
from .axes import holds_text, type_of
from .coordinates import Coordinates
from .notation import is_number
from .source import column_field

_SAMPLE_CELLS = 100


class Numbers:
    def __init__(self, values: Array, unit: str) -> None:
        self._values = values
        self.is_known = np.isfinite(values)
        self.fields = [column_field(name, pa.float64(), unit) for name in ("prediction", "spread")]

    def predict(self, neighbors: Array, weights: Array) -> list[pa.Array]:
        """The weighted mean and standard deviation of each row of neighbours."""
        values, totals = self._values[neighbors], np.einsum("ij->i", weights)
        means = np.einsum("ij,ij->i", values, weights) / totals
        values -= means[:, None]
        variances = np.einsum("ij,ij,ij->i", values, values, weights) / totals
        return [to_arrow(means), to_arrow(np.sqrt(variances))]


class Classes:
    def __init__(self, cells: pa.Array) -> None:
        classes = pc.unique(cells).drop_null().sort()
        # FITS has no other way to leave text out.
        self._classes = (
            classes.filter(pc.not_equal(classes, "")) if is_text(cells.type) else classes
        )
        self._codes = pc.index_in(cells, self._classes).fill_null(-1).to_numpy()
        self.is_known = self._codes >= 0
        self.fields = [pa.field("prediction", cells.type), pa.field("share", pa.float64())]

    def predict(self, neighbors: Array, weights: Array) -> list[pa.Array]:
        """The class with the most weight, and its share. Of equals, the first in order wins."""
        codes = self._codes[neighbors]
        order = np.argsort(codes, axis=1, kind="stable")
        codes, weights = (np.take_along_axis(array, order, axis=1) for array in (codes, weights))
        # A run of equal classes gathers its weight at its first place.
        places = np.arange(codes.size).reshape(codes.shape)
        starts = np.maximum.accumulate(np.where(np.diff(codes, prepend=-1), places, 0), axis=1)
        votes = np.bincount(starts.ravel(), weights.ravel(), codes.size).reshape(codes.shape)
        best = np.arange(len(codes)), votes.argmax(axis=1)
        return [self._classes.take(codes[best]), to_arrow(votes[best] / votes.sum(axis=1))]


def read_targets(target: Coordinates) -> Numbers | Classes:
    source, (axis,) = target.source, target.axes
    term = axis.terms[0]
    kind = decoded_type(type_of(source, term))
    if (holds_text(source, term) or kind == pa.bool_()) and len(axis.terms) == 1:
        parts = [
            target.cells(batch, first, term.column).element(term)
            for first, batch in source.batches()
        ]
        cells = pa.chunked_array(parts, kind).combine_chunks()
        if not _are_measurements(cells):
            return Classes(cells)
    return Numbers(target.whole()[:, 0].astype(np.float64), axis.unit)


def _are_measurements(cells: pa.Array) -> bool:
    """Text that is mostly fractions holds numbers, among which a mistyped one is an error."""
    sample = list(map(str, cells.drop_null()[:_SAMPLE_CELLS].to_pylist()))
    return 2 * sum(is_number(cell) and bool(set(cell) & set(".,")) for cell in sample) > len(sample)

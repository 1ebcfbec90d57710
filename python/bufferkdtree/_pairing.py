"""Brings two trees into one space, for the searches between them."""

import numpy as np

from ._index import Index
from ._input.arrays import FLOAT32, FLOAT64, Array
from ._input.table import Table

# Converting a side to another unit rounds the factor and the product.
_CONVERSION_ERROR = 2.0**-50


def in_one_space(ours: Index, theirs: Index) -> tuple[Index, Index]:
    """Both in the first one's units, and in a float type that rounds neither."""
    if ours is theirs:
        return ours, theirs
    scales = scales_between(ours, theirs)
    # Each tree maps its rows about a centre of its own.
    if scales is not None or ours.metric_digest:
        points = Table("other", theirs.copy_points(), scales=scales)
        theirs = Index.build(points, theirs.placement, dtype=FLOAT64, like=ours, invalid="skip")
    if ours.dtype == theirs.dtype:
        return ours, theirs
    return ours.in_float64(), theirs.in_float64()


def scales_between(ours: Index, theirs: Index) -> Array | None:
    """The factors that take the second one's points to the first one's units.

    It refuses trees that cannot be compared.
    """
    _refuse_different("dimensionality", ours.columns, theirs.columns)
    _refuse_different("metrics", ours.metric, theirs.metric)
    _refuse_different("norms", ours.norm or 2, theirs.norm or 2)
    if ours.metric_digest != theirs.metric_digest:
        raise ValueError("the trees have different w, V or VI: give both the same metric_params")
    scales = None if ours.units is theirs.units else ours.units.scales_from("other", theirs.units)
    if scales is not None and ours.metric in ("cosine", "correlation") and np.ptp(scales) == 0:
        scales = None  # the directions are the same
    if scales is None:
        dtype = FLOAT32 if ours.dtype == theirs.dtype == FLOAT32 else FLOAT64
        is_same = ours.sides.astype(dtype).tolist() == theirs.sides.astype(dtype).tolist()
    else:
        is_same = np.allclose(ours.sides, theirs.sides * scales, _CONVERSION_ERROR, 0)
    if not is_same:
        converted = theirs.sides * (1 if scales is None else scales)
        _refuse_different("periodic boxes", ours.sides.tolist(), converted.tolist())
    return scales


def _refuse_different(name: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise ValueError(f"the trees have different {name}: {ours} and {theirs}")

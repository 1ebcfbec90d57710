"""`match` and `match_sky`."""

from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from ._index import Index, Placement
from ._input.arguments import Device, device_text, one_of
from ._input.arrays import INT64, Array, address, float_type, matrix
from ._input.containers import box_sides
from ._input.positions import match_tables, radii_of, sky_positions, wrap_into_box
from ._native import abi, codes
from ._native.abi import library
from ._native.calls import defaults
from ._native.handles import MatchesHandle
from ._native.results import result_array
from ._native.warnings import warn
from ._search import SearchParameters

Find = Literal["best", "all", "mutual", "unique"]


class Matches(NamedTuple):
    """Pairs of rows, ordered by left row, then separation, then right row."""

    left_rows: Array
    right_rows: Array
    separations: Array


def match(
    left: ArrayLike,
    right: ArrayLike,
    radius: Any,
    *,
    find: Find = "best",
    boxsize: ArrayLike | None = None,
    workers: int | None = None,
    device: Device = "auto",
) -> Matches:
    """The pairs of a left and a right row that are at most `radius` apart.

    The result is (left_rows, right_rows, separations). A row with NaN, infinity or a missing value
    matches nothing, and the others keep their numbers. Of equally near rows the lowest wins.

    Parameters
    ----------
    left, right
        Tables with one position a row. They are compared in float32 only if both have that type.
        Quantities are converted to the unit of `right`, which plain numbers and results are in.
    radius
        One number, or the pair (left radii, right radii), which add. Either of the two is one
        number, or one for each row of its side.
    find
        "best" for each left row's nearest, "all", "mutual" for the pairs that are each other's
        nearest, or "unique" for one to one: pairs are taken by (separation, left row, right row),
        skipping used rows.
    boxsize, workers, device
        As for `KDTree` and its `query`. Rows outside the box are wrapped into it.
    """
    one_of("find", find, codes.FINDS)
    tables = match_tables(left, right)
    units = tables[1].units
    radii = radii_of(radius, (len(tables[0]), len(tables[1])), units.length)
    dtype = float_type(None, *(table.dtype for table in tables))
    queries, points = (table.read_all(dtype, masked_as_nan=True) for table in tables)
    if boxsize is not None:
        boxsize = box_sides(boxsize, points.shape[1], units)
        points, outside = wrap_into_box(points, boxsize)
        if outside:
            warn(f"right: {outside:,} of {len(points):,} rows were wrapped into the periodic box")
    placement = Placement(device_text(device))
    index = Index.build(points, placement, boxsize=boxsize, workers=workers, invalid="skip")
    return match_with(index, queries, radii, find, workers)


def match_sky(
    left: Any,
    right: Any,
    radius: Any,
    *,
    find: Find = "best",
    workers: int | None = None,
    device: Device = "auto",
) -> Matches:
    """`match` on the sky, with plain radii and the separations in arcseconds.

    Positions are rows of (RA, Dec) in degrees, a tuple of those two columns, or a `SkyCoord`. Two
    of those are compared in the right one's frame, and one with plain rows in ICRS. astropy's
    angles are converted. A row whose declination is beyond 90 degrees matches nothing, and a
    warning counts such rows.
    """
    one_of("find", find, codes.FINDS)
    queries, points = sky_positions(left, right)
    radii = radii_of(radius, (len(queries), len(points)), "arcsec")
    index = Index.build_sky(points, Placement(device_text(device)), workers)
    return match_with(index, queries, radii, find, workers)


def match_with(
    index: Index, left: Array, radii: tuple[Array, Array], find: str, workers: int | None
) -> Matches:
    """A haversine index makes it a match on the sky."""
    params = SearchParameters(index, workers=workers, float64_hint="pass float64")
    options = defaults(abi.MatchOptions, library.bkd_match_options_init)
    options.threads = 1
    options.find = one_of("find", find, codes.FINDS)
    options.sky = index.metric == "haversine"
    options.right_radii, options.right_radius_count = address(radii[1]), radii[1].size

    def job(options: abi.MatchOptions) -> MatchesHandle:
        inputs = index.handle, matrix(left), address(radii[0]), radii[0].size
        return MatchesHandle(library.bkd_index_match, *inputs, options)

    result = params.run(job, options, len(left), index.points)
    count = library.bkd_matches_count(result)
    return Matches(
        result_array(result, library.bkd_matches_left_rows(result), count, INT64),
        result_array(result, library.bkd_matches_right_rows(result), count, INT64),
        result_array(result, library.bkd_matches_separations(result), count, index.dtype),
    )

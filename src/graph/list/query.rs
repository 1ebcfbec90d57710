//! The options of a neighbour list, and their checks.

use super::cells::Cells;
use super::grid::Grid;
use super::result::{Contents, NeighborList};
use super::search::Search;
use crate::graph::query::SetQuery;
use crate::support::error::{Error, Result};
use crate::support::float::Float;
use crate::support::rows::Rows;

/// The kind of a [`SetQuery`] for the pairs within a cutoff.
#[derive(Clone, Copy, Debug)]
pub struct Cutoff<'a> {
    cutoff: f64,
    cell: Option<&'a [f64]>,
    periodic: Option<&'a [bool]>,
    half: bool,
    has_vectors: bool,
}

/// Every pair of points in one set whose distance is at most `cutoff`. In a periodic cell that is
/// every image within the cutoff, a point's own images too.
///
/// ```
/// let chain = bufferkdtree::neighbor_list(&[[0.0, 0.0], [1.0, 0.0]], 3.0);
/// let pairs = chain.cell(&[3.0, 0.0]).periodic(&[true, false]).half(true).run()?;
/// assert_eq!((pairs.i(), pairs.j()), (&[0, 0, 0, 1][..], &[0, 1, 1, 1][..]));
/// assert_eq!(pairs.distances(), [3.0, 2.0, 1.0, 3.0]);
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
pub fn neighbor_list<'a, T: Float>(
    points: impl Into<Rows<'a, T>>,
    cutoff: f64,
) -> SetQuery<'a, T, Cutoff<'a>> {
    let kind = Cutoff {
        cutoff,
        cell: None,
        periodic: None,
        half: false,
        has_vectors: false,
    };
    SetQuery::new(points.into(), kind)
}

impl<'a, T: Float> SetQuery<'a, T, Cutoff<'a>> {
    /// A periodic cell for up to 3 columns: the sides of a box, a packed matrix with a lattice vector
    /// in each row, or such a matrix for each set, by ascending label. Points may lie outside it.
    pub fn cell(mut self, cell: &'a [f64]) -> Self {
        self.kind.cell = Some(cell);
        self
    }

    /// Whether each axis of the cell is periodic, which is the default, for all sets or for each. The
    /// vector of an open axis may be zero.
    pub fn periodic(mut self, periodic: &'a [bool]) -> Self {
        self.kind.periodic = Some(periodic);
        self
    }

    /// Whether to list each pair once: under its lower row, and of two opposite images of a point
    /// itself only one.
    pub fn half(mut self, half: bool) -> Self {
        self.kind.half = half;
        self
    }

    /// Whether to store each pair's vector.
    pub fn vectors(mut self, store: bool) -> Self {
        self.kind.has_vectors = store;
        self
    }

    /// Lists the pairs. It counts them first, so a result that is too large for memory fails before
    /// any of it is stored.
    pub fn run(&self) -> Result<NeighborList<T>> {
        let kind = self.kind;
        let cutoff = kind.cutoff;
        if cutoff.is_nan() || cutoff < 0.0 {
            return Err(Error::argument("the cutoff", "at least 0", cutoff));
        }
        let input = self.common.check()?;
        let columns = input.points.columns;
        let cells = Cells::new(kind.cell, kind.periodic, columns, input.sets.len())?;
        if cells.are_periodic() && cutoff >= Grid::max_cutoff::<T>() {
            let expected = "well within the range of the float type in a periodic cell";
            return Err(Error::argument(
                "the cutoff",
                expected,
                format!("{cutoff:e}"),
            ));
        }
        let contents = Contents {
            shifts: if kind.cell.is_some() { columns } else { 0 },
            vectors: if kind.has_vectors { columns } else { 0 },
        };
        let search = Search {
            input,
            cells,
            cutoff,
            half: kind.half,
            contents,
        };
        search.run()
    }
}

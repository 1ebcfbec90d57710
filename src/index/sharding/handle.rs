//! The settings of a sharding, and the reading of its input.

use crate::index::handle::Index;
use crate::index::results::RadiusNeighbors;
use crate::metric::Role;
use crate::query::KeyedNeighbors;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::Array;
use crate::support::rows::Rows;

/// Rows are converted this many coordinates at a time, which stay in the cache.
const BATCH_COORDINATES: usize = 1 << 13;

/// Divides points among several indexes, the shards, and finds the shards that a query needs.
///
/// It takes only the metric and the columns from its index, which may be empty. It runs on the
/// caller's thread. Its results have one list for each shard: ascending positions in the input.
///
/// ```
/// use bufferkdtree::{Index, Metric};
///
/// let builder = Index::builder().metric(Metric::periodic([10.0]));
/// let (points, empty) = ([[9.0], [1.0], [6.0], [2.0]], builder.build(&[[0.0]; 0])?);
/// let sharding = empty.sharding();
/// let splits = sharding.choose_splits(&points, &[0, 1, 2, 3], 2)?;
/// let members = sharding.divide(&points, &splits)?;
/// assert_eq!((members.neighbors(0).0, members.neighbors(1).0), (&[1, 3][..], &[0, 2][..]));
///
/// let shards = [builder.build(&[[1.0], [2.0]])?, builder.build(&[[9.0], [6.0]])?];
/// let boxes = shards.map(|shard| shard.bounds()).concat();
/// let visitors = sharding.route(&[[0.0], [3.0]], &boxes, 1.0)?;
/// assert_eq!((visitors.neighbors(0).0, visitors.neighbors(1).0), (&[0, 1][..], &[0][..]));
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Sharding<'a, T: Float> {
    pub(super) index: &'a Index<T>,
    pub(super) p: f64,
    pub(super) first_row: usize,
    skips_invalid: bool,
}

impl<T: Float> Index<T> {
    /// Starts a [`Sharding`] with this index's metric and columns.
    pub fn sharding(&self) -> Sharding<'_, T> {
        Sharding {
            index: self,
            p: 2.0,
            first_row: 0,
            skips_invalid: false,
        }
    }

    /// The box that [`Sharding::route`] takes for this index. It is [`extents`](Self::extents),
    /// except under haversine, where it bounds the three coordinates of the unit vectors.
    pub fn bounds(&self) -> Vec<(T, T)> {
        Vec::from_iter((0..self.tree.columns).map(|column| self.tree.extent(column)))
    }
}

impl<T: Float> Sharding<'_, T> {
    /// The norm of the search, from 1 to infinity; 2 by default.
    pub fn p(self, p: f64) -> Self {
        Self { p, ..self }
    }

    /// The row of the input's first line among all points or queries; 0 by default.
    pub fn first_row(self, first_row: usize) -> Self {
        Self { first_row, ..self }
    }

    /// Whether an invalid point or query goes to no shard, in place of an error.
    pub fn skip_invalid(mut self, skip: bool) -> Self {
        self.skips_invalid = skip;
        self
    }

    /// Turns merged keys into distances, in place. It fails if the float type cannot hold one,
    /// except in a slot whose row is `missing_index`.
    pub fn finish(&self, neighbors: KeyedNeighbors<T>, missing_index: i64) -> Result<()> {
        let formula = self.index.metric().with_p(self.p)?.formula();
        match neighbors.into_distances(formula, missing_index) {
            None => Ok(()),
            Some(query) => Err(Error::Overflow {
                row: self.first_row.saturating_add(query),
                float: T::NAME,
            }),
        }
    }

    /// Calls `take(position, coordinates)` for each valid row.
    #[inline(always)]
    pub(super) fn for_each_row(
        &self,
        rows: &Rows<T>,
        role: Role,
        mut take: impl FnMut(usize, &[T]) -> Result<()>,
    ) -> Result<()> {
        let (metric, width) = (self.index.metric(), self.index.tree.columns);
        expect_size("columns", self.index.columns() as u128, rows.columns())?;
        if self.first_row > 1 << 61 {
            return Err(Error::argument("first_row", "at most 2^61", self.first_row));
        }
        let step = BATCH_COORDINATES.div_ceil(width);
        let mut batch = vec![T::ZERO; step * width];
        for first in (0..rows.rows()).step_by(step) {
            let batch = &mut batch[..step.min(rows.rows() - first) * width];
            metric.read(rows, first, batch)?;
            for (position, row) in (first..).zip(batch.chunks_exact_mut(width)) {
                match metric.transform(row, role, self.first_row + position) {
                    Ok(()) => take(position, row)?,
                    Err(_) if self.skips_invalid => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }
}

pub(super) fn check_shards(shards: usize) -> Result<()> {
    match (1..1 << 31).contains(&shards) {
        true => Ok(()),
        false => Err(Error::argument("shards", "from 1 to 2^31 - 1", shards)),
    }
}

/// Pairs of (shard, position) as a list for each shard, by a counting sort.
pub(super) fn by_shard<T: Float>(
    shards: usize,
    pairs: impl Iterator<Item = (usize, usize)> + Clone,
) -> Result<RadiusNeighbors<T>> {
    let mut counts = Array::zeroed(shards + 1)?;
    let slots = &mut counts[1..];
    pairs.clone().for_each(|(shard, _)| slots[shard] += 1);
    let mut lists = RadiusNeighbors::allocate(counts, false)?;
    let (mut next, positions) = (lists.offsets().to_vec(), lists.indices_mut());
    for (shard, position) in pairs {
        positions[next[shard] as usize] = position as i64;
        next[shard] += 1;
    }
    Ok(lists)
}

//! The settings of a sharding, and the reading of its input.

use crate::index::handle::Index;
use crate::metric::{Frame, Role, Ruler};
use crate::query::KeyedNeighbors;
use crate::query::RadiusNeighbors;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, FloatExt};
use crate::support::memory::{collect_vec, reserve};
use crate::support::rows::Rows;

/// Rows are converted this many coordinates at a time, which stay in the cache.
pub(super) const BATCH_COORDINATES: usize = 1 << 15;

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
    pub(super) skips_invalid: bool,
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
    /// except that it bounds transformed coordinates, of which haversine has three.
    pub fn bounds(&self) -> Vec<(T, T)> {
        Vec::from_iter((0..self.tree.columns).map(|column| self.tree.view().extent(column)))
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
        self.finish_in(Frame::Stored, neighbors, missing_index)
    }

    /// [`finish`](Self::finish) for [f64 keys](crate::Outputs::f64_keys). The distances are rounded
    /// to the index's float type.
    pub fn finish_f64(&self, neighbors: KeyedNeighbors<f64>, missing_index: i64) -> Result<()> {
        self.finish_in(Frame::wide_of::<T>(), neighbors, missing_index)
    }

    fn finish_in<U: Float>(
        &self,
        frame: Frame,
        neighbors: KeyedNeighbors<U>,
        missing_index: i64,
    ) -> Result<()> {
        let formula = self.index.metric().with_p(self.p)?.formula();
        match neighbors.into_distances(Ruler { formula, frame }, missing_index) {
            None => Ok(()),
            Some(query) => Err(Error::Overflow {
                row: self.first_row.saturating_add(query),
                float: T::NAME,
            }),
        }
    }

    /// Converts the points, and gives them to `take` a batch at a time.
    pub(super) fn for_each_batch(
        &self,
        rows: &Rows<T>,
        mut take: impl FnMut(&RowBatch<T>) -> Result<()>,
    ) -> Result<()> {
        let (metric, width) = (self.index.metric(), self.index.tree.columns);
        expect_size("columns", self.index.columns() as u128, rows.columns())?;
        if self.first_row > 1 << 61 {
            return Err(Error::argument("first_row", "at most 2^61", self.first_row));
        }
        let (step, mut coordinates, mut valid) =
            (BATCH_COORDINATES.div_ceil(width), vec![], vec![]);
        for first in (0..rows.rows()).step_by(step) {
            let count = step.min(rows.rows() - first);
            coordinates.resize(count * width, T::ZERO);
            metric.read(rows, first, &mut coordinates)?;
            valid.clear();
            let is_finite = |all, x: &T| all & (x.abs() < T::INF);
            if !metric.transforms() && coordinates.iter().fold(true, is_finite) {
                valid.extend(0..count as u32);
            } else {
                for (offset, row) in coordinates.chunks_exact_mut(width).enumerate() {
                    match metric.transform(row, Role::Points, self.first_row + first + offset) {
                        Ok(()) => valid.push(offset as u32),
                        Err(_) if self.skips_invalid => {}
                        Err(error) => return Err(error),
                    }
                }
            }
            take(&RowBatch {
                first,
                width,
                coordinates: &coordinates,
                valid: &valid,
            })?;
        }
        Ok(())
    }
}

/// Consecutive rows of the input as coordinates. An offset is a row's place among them.
pub(super) struct RowBatch<'a, T> {
    /// The first one's position in the input.
    pub first: usize,
    pub width: usize,
    pub coordinates: &'a [T],
    /// The ascending offsets of the valid rows.
    pub valid: &'a [u32],
}

impl<T> RowBatch<'_, T> {
    pub fn len(&self) -> usize {
        self.coordinates.len() / self.width
    }

    #[inline(always)]
    pub fn row(&self, offset: u32) -> &[T] {
        &self.coordinates[offset as usize * self.width..][..self.width]
    }
}

/// The offsets whose flag is true, and the others. It does not branch on the flags.
#[inline(always)]
pub(super) fn partition(offsets: &[u32], flags: impl Iterator<Item = bool>) -> [Vec<u32>; 2] {
    let (mut yes, mut no, mut count) = (offsets.to_vec(), offsets.to_vec(), 0);
    for (seen, (&offset, flag)) in offsets.iter().zip(flags).enumerate() {
        (yes[count], no[seen - count]) = (offset, offset);
        count += usize::from(flag);
    }
    yes.truncate(count);
    no.truncate(offsets.len() - count);
    [yes, no]
}

pub(super) fn check_shards(shards: usize) -> Result<()> {
    match (1..1 << 31).contains(&shards) {
        true => Ok(()),
        false => Err(Error::argument("shards", "from 1 to 2^31 - 1", shards)),
    }
}

/// A growing list of positions for each shard.
pub(super) struct Lists(Vec<Vec<i64>>);

impl Lists {
    pub fn new(shards: usize) -> Result<Self> {
        check_shards(shards)?;
        collect_vec((0..shards).map(|_| vec![])).map(Self)
    }

    /// Adds these offsets from the position `first`.
    #[inline(always)]
    pub fn add(&mut self, shard: usize, first: usize, offsets: &[u32]) -> Result<()> {
        let list = &mut self.0[shard];
        reserve(list, offsets.len())?;
        list.extend(
            offsets
                .iter()
                .map(|&offset| first as i64 + i64::from(offset)),
        );
        Ok(())
    }

    pub fn finish<T: Float>(self) -> Result<RadiusNeighbors<T>> {
        let mut result = RadiusNeighbors::default();
        let counts = result.counts(self.0.len())?;
        (counts.iter_mut().zip(&self.0)).for_each(|(count, list)| *count = list.len() as i64);
        result.allocate(false)?;
        let (slots, mut start) = (result.indices_mut(), 0);
        for mut list in self.0 {
            list.sort_unstable();
            slots[start..][..list.len()].copy_from_slice(&list);
            start += list.len();
        }
        Ok(result)
    }
}

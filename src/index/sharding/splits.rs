//! Divides points into compact shards of about equal size, by k-d splits of a sample.
//!
//! The splits form a tree without pointers. A range of shards is halved, rounding down, and the
//! split at position i lies between shards i and i + 1.

use super::handle::{Lists, RowBatch, Sharding, check_shards, partition};
use crate::query::RadiusNeighbors;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::{collect_vec, reserved_vec};
use crate::support::rows::Rows;

/// A column's width ignores one in this many values at each end, where fill values lie.
const OUTLYING: usize = 20;

/// A boundary between shards. A point lies below it if its (coordinate, row) is less than
/// (`value`, `row`), so that copies of one point spread evenly too.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Split {
    /// One of the coordinates of [`Index::bounds`](crate::Index::bounds).
    pub column: usize,
    /// The coordinate of the first sampled point above the boundary.
    pub value: f64,
    /// That point's row.
    pub row: i64,
}

impl<T: Float> Sharding<'_, T> {
    /// The `shards - 1` splits that divide a sample evenly. `rows` has each sampled point's row.
    /// Invalid points are left out.
    pub fn choose_splits<'p>(
        &self,
        sample: impl Into<Rows<'p, T>>,
        rows: &[i64],
        shards: usize,
    ) -> Result<Vec<Split>> {
        let (sample, width) = (sample.into(), self.index.tree.columns);
        check_shards(shards)?;
        expect_size("rows of the sample", sample.rows() as u128, rows.len())?;
        let mut coordinates = reserved_vec(rows.len().saturating_mul(width))?;
        let mut valid_rows = reserved_vec(rows.len())?;
        (self.skip_invalid(true)).for_each_batch(&sample, |batch| {
            for &offset in batch.valid {
                coordinates.extend(batch.row(offset).iter().map(|x| x.widen()));
                valid_rows.push(rows[batch.first + offset as usize]);
            }
            Ok(())
        })?;
        let mut points = collect_vec(coordinates.chunks_exact(width).zip(valid_rows))?;
        let mut splits = collect_vec((1..shards).map(|_| Split::default()))?;
        split_evenly(&mut points, &mut splits);
        Ok(splits)
    }

    /// The points of each shard. Without splits there is one shard, which gets all valid points.
    pub fn divide<'p>(
        &self,
        points: impl Into<Rows<'p, T>>,
        splits: &[Split],
    ) -> Result<RadiusNeighbors<T>> {
        if let Some(split) = (splits.iter()).find(|split| split.column >= self.index.tree.columns) {
            let name = "the column of a split";
            return Err(Error::argument(name, "a coordinate", split.column));
        }
        let mut lists = Lists::new(splits.len() + 1)?;
        self.for_each_batch(&points.into(), |batch| {
            self.distribute(batch, batch.valid, splits, 0, &mut lists)
        })?;
        lists.finish()
    }

    /// Adds some points of a batch to the shards from `shard` on, between which these splits lie.
    fn distribute(
        &self,
        batch: &RowBatch<T>,
        offsets: &[u32],
        splits: &[Split],
        shard: usize,
        lists: &mut Lists,
    ) -> Result<()> {
        if splits.is_empty() || offsets.is_empty() {
            return lists.add(shard, batch.first, offsets);
        }
        let (half, first_row) = (splits.len().div_ceil(2), self.first_row + batch.first);
        let Split { column, value, row } = splits[half - 1];
        let is_below = offsets.iter().map(|&offset| {
            let x = batch.row(offset)[column].widen();
            (x < value) | ((x == value) & (first_row as i64 + i64::from(offset) < row))
        });
        let [below, above] = partition(offsets, is_below);
        self.distribute(batch, &below, &splits[..half - 1], shard, lists)?;
        self.distribute(batch, &above, &splits[half..], shard + half, lists)
    }
}

/// A point's coordinates and its row.
type Sampled<'a> = (&'a [f64], i64);

fn split_evenly(points: &mut [Sampled], splits: &mut [Split]) {
    if points.is_empty() || splits.is_empty() {
        return;
    }
    let (shards, column) = (splits.len() + 1, widest_column(points));
    let below = (points.len() as u128 * (shards / 2) as u128 / shards as u128) as usize;
    // Adding zero makes the two zeros equal, as they are in `divide`.
    let (_, &mut (point, row), _) = points.select_nth_unstable_by(below, |a, b| {
        (a.0[column] + 0.0)
            .total_cmp(&(b.0[column] + 0.0))
            .then(a.1.cmp(&b.1))
    });
    let value = point[column];
    splits[shards / 2 - 1] = Split { column, value, row };
    split_evenly(&mut points[..below], &mut splits[..shards / 2 - 1]);
    split_evenly(&mut points[below..], &mut splits[shards / 2..]);
}

fn widest_column(points: &mut [Sampled]) -> usize {
    let (columns, outlying) = (points[0].0.len(), points.len() / OUTLYING);
    let widths = (0..columns).map(|column| {
        let [low, high] = [outlying, points.len() - 1 - outlying].map(|rank| {
            let order = |a: &Sampled, b: &Sampled| a.0[column].total_cmp(&b.0[column]);
            points.select_nth_unstable_by(rank, order).1.0[column]
        });
        // Halved, or it could overflow.
        (high / 2.0 - low / 2.0, column)
    });
    let widest = widths.max_by(|a, b| a.0.total_cmp(&b.0));
    widest.map_or(0, |(_, column)| column)
}

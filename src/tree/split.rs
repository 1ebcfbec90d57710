//! One binary split: which column, which value, and the move of the points to their sides.

use std::cmp::Ordering;

use fearless_simd::prelude::*;

use super::LEAF;
use crate::float::Real;
use crate::simd::{at_most, extent};

/// A whole number of leaves' points, column by column, and their rows.
pub(super) struct Stretch<'a, T> {
    pub cells: &'a mut [T],
    pub rows: &'a mut [u32],
    columns: usize,
}

impl<'a, T> Stretch<'a, T> {
    pub fn new(cells: &'a mut [T], rows: &'a mut [u32]) -> Self {
        let columns = cells.len() / rows.len();
        Self {
            cells,
            rows,
            columns,
        }
    }

    #[inline(always)]
    pub fn split_at(self, points: usize) -> (Self, Self) {
        let columns = self.columns;
        let cells = self.cells.split_at_mut(points * columns);
        let rows = self.rows.split_at_mut(points);
        let part = |cells, rows| Self {
            cells,
            rows,
            columns,
        };
        (part(cells.0, rows.0), part(cells.1, rows.1))
    }

    #[inline(always)]
    fn column(&self, column: usize) -> &[T] {
        &self.cells[column * self.rows.len()..][..self.rows.len()]
    }
}

#[derive(Clone, Copy)]
pub(super) enum ColumnRule {
    InTurn(usize),
    LongestSide,
    /// The largest variance in a sample, which a few outliers or flags sway less than the range.
    MostSpread,
}

impl ColumnRule {
    /// `points` is the size of the stretch without its padding, and more than one leaf.
    #[inline(always)]
    pub fn choose<S: Simd, T: Real>(self, simd: S, stretch: &Stretch<T>, points: usize) -> usize {
        let mut widest = (0, T::ZERO);
        for column in 0..stretch.columns {
            let values = &stretch.column(column)[..points];
            let width = match self {
                Self::InTurn(turn) => return turn % stretch.columns,
                Self::LongestSide => {
                    let (low, high) = extent(simd, values);
                    high - low
                }
                Self::MostSpread => spread(simd, values),
            };
            if width > widest.1 {
                widest = (column, width);
            }
        }
        widest.0
    }
}

/// The variance of evenly spaced runs of `values`, times a factor that depends only on their count.
#[inline(always)]
fn spread<S: Simd, T: Real>(simd: S, values: &[T]) -> T {
    const RUNS: usize = 16;
    let runs = values.as_chunks::<LEAF>().0;
    let zero = T::Vector::<S>::splat(simd, T::ZERO);
    let (mut count, mut sum, mut squares) = (T::ZERO, zero, zero);
    for run in runs.iter().step_by(runs.len().div_ceil(RUNS)) {
        for vector in run.chunks_exact(T::Vector::<S>::LEN) {
            // Measured from one of the values, so that a large offset does not drown the spread.
            let offset = T::Vector::<S>::from_slice(simd, vector) - values[0];
            sum += offset;
            squares = offset.mul_add(offset, squares);
        }
        count += T::from_count(LEAF);
    }
    let sum = sum.reduce_sum();
    squares.reduce_sum() - sum * sum / count
}

/// Moves the `left` points that are lowest in (`column`, row) to the front of `into`, and the rest
/// behind them. Returns the greatest value on the left. `sides` is scratch space.
#[inline(always)]
pub(super) fn split<S: Simd, T: Real>(
    simd: S,
    from: &Stretch<T>,
    into: &mut Stretch<T>,
    column: usize,
    left: usize,
    sides: &mut Vec<u32>,
) -> T {
    let values = from.column(column);
    let pivot = select(values, left - 1, &mut into.cells[..values.len()]);
    mark_left(simd, values, pivot, left, sides);
    for (flip, start, len) in [(0, 0, left), (u32::MAX, left, values.len() - left)] {
        for column in 0..from.columns {
            let place = &mut into.cells[start * from.columns + column * len..];
            gather::<S, T::Vector<S>>(simd, from.column(column), sides, flip, place);
        }
        gather::<S, S::u32s>(simd, from.rows, sides, flip, &mut into.rows[start..]);
    }
    pivot
}

/// The value that sorting would put at `rank`.
#[inline(always)]
fn select<T: Real>(values: &[T], rank: usize, scratch: &mut [T]) -> T {
    scratch.copy_from_slice(values);
    *scratch.select_nth_unstable_by(rank, compare).1
}

#[inline(always)]
fn compare<T: Real>(a: &T, b: &T) -> Ordering {
    #[cfg(test)]
    tests::COMPARISONS.set(tests::COMPARISONS.get() + 1);
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
}

/// Sets a bit for each value below `pivot`, and for the first equal ones until `left` are set.
#[inline(always)]
fn mark_left<S: Simd, T: Real>(simd: S, values: &[T], pivot: T, left: usize, sides: &mut Vec<u32>) {
    let runs = values.as_chunks::<LEAF>().0;
    sides.resize(runs.len(), 0);
    let mut marked = 0;
    for (side, run) in sides.iter_mut().zip(runs) {
        *side = at_most(simd, run, pivot);
        marked += side.count_ones() as usize;
    }
    for (side, run) in sides.iter_mut().zip(runs).rev() {
        if marked == left {
            break;
        }
        for lane in (0..LEAF).rev() {
            let surplus = (run[lane] == pivot) & (marked > left);
            *side ^= u32::from(surplus) << lane;
            marked -= usize::from(surplus);
        }
    }
}

/// Packs the values whose bit in `sides ^ flip` is set at the front of `into`. It may write one
/// vector past them, so callers fill an array from front to back.
#[inline(always)]
fn gather<S: Simd, V: SimdBase<S>>(
    simd: S,
    values: &[V::Element],
    sides: &[u32],
    flip: u32,
    into: &mut [V::Element],
) {
    let mut filled = 0;
    for (run, side) in values.as_chunks::<LEAF>().0.iter().zip(sides) {
        for (part, vector) in run.chunks_exact(V::LEN).enumerate() {
            let bits = u64::from(side ^ flip) >> (part * V::LEN) & ((1 << V::LEN) - 1);
            let kept = V::from_slice(simd, vector).compress(V::Mask::from_bitmask(simd, bits));
            let count = bits.count_ones() as usize;
            match into.get_mut(filled..filled + V::LEN) {
                Some(place) => kept.store_slice(place),
                None => into[filled..][..count].copy_from_slice(&kept.as_slice()[..count]),
            }
            filled += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use crate::{Index, Matrix, Options};

    thread_local! {
        /// All other work of a split depends on its size alone.
        pub static COMPARISONS: Cell<u64> = const { Cell::new(0) };
    }

    fn comparisons(points: &[[f32; 2]]) -> u64 {
        let options = Options {
            threads: 1,
            ..Options::default()
        };
        COMPARISONS.set(0);
        Index::build(
            Matrix::new(points.as_flattened(), points.len(), 2).unwrap(),
            &options,
        )
        .unwrap();
        COMPARISONS.get()
    }

    #[test]
    fn ordered_rows_take_no_more_work_than_shuffled_ones() {
        const ROWS: usize = 90_000;
        let orders: [fn(usize) -> [usize; 2]; 4] = [
            |row| [row, row],
            |row| [ROWS - row, ROWS - row],
            |row| [row.min(ROWS - row); 2],
            |row| [row / 300, row % 300],
        ];
        for order in orders {
            let mut rows: Vec<_> = (0..ROWS).collect();
            let points = |rows: &[usize]| {
                Vec::from_iter(rows.iter().map(|&row| order(row).map(|x| x as f32)))
            };
            let ordered = comparisons(&points(&rows));
            rows.sort_by_key(|row| crc32fast::hash(row.pow(2).to_string().as_bytes()));
            let shuffled = comparisons(&points(&rows));
            assert!(
                ordered > 0 && ordered <= 4 * shuffled,
                "{ordered} against {shuffled}"
            );
        }
    }
}

//! One binary split: which column, which value, and the move of the points to their sides.

use fearless_simd::prelude::*;

use super::select::select;
use crate::support::float::Real;
use crate::support::memory::Plain;
use crate::support::simd::{at_most, extent, pack, pack_both};
use crate::tree::layout::LEAF;

/// A whole number of leaves' points, column by column, and their rows.
pub(super) struct Segment<'a, T> {
    pub coordinates: &'a mut [T],
    pub rows: &'a mut [u32],
    pub columns: usize,
}

impl<'a, T> Segment<'a, T> {
    pub fn new(coordinates: &'a mut [T], rows: &'a mut [u32]) -> Self {
        let columns = coordinates.len() / rows.len();
        Self {
            coordinates,
            rows,
            columns,
        }
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> Segment<'_, T> {
        Segment {
            coordinates: self.coordinates,
            rows: self.rows,
            columns: self.columns,
        }
    }

    #[inline(always)]
    pub fn split_at(self, points: usize) -> (Self, Self) {
        let columns = self.columns;
        let coordinates = self.coordinates.split_at_mut(points * columns);
        let rows = self.rows.split_at_mut(points);
        let part = |coordinates, rows| Self {
            coordinates,
            rows,
            columns,
        };
        (part(coordinates.0, rows.0), part(coordinates.1, rows.1))
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[T] {
        &self.coordinates[column * self.rows.len()..][..self.rows.len()]
    }
}

#[derive(Clone, Copy)]
pub(super) enum ColumnRule {
    InTurn(usize),
    LongestSide,
    /// The largest variance in a sample, which a few outliers affect less than the range.
    MostSpread,
}

impl ColumnRule {
    /// `points` is the size of the segment without its padding.
    #[inline(always)]
    pub fn choose<S: Simd, T: Real>(self, simd: S, segment: &Segment<T>, points: usize) -> usize {
        debug_assert!(points > LEAF);
        let values = |column: usize| &segment.column(column)[..points];
        let mut widest = (0, T::ZERO);
        match self {
            Self::InTurn(turn) => return turn % segment.columns,
            Self::LongestSide => {}
            Self::MostSpread => {
                let mut total = T::ZERO;
                for column in 0..segment.columns {
                    let variance = spread(simd, values(column));
                    total += variance;
                    if variance > widest.1 {
                        widest = (column, variance);
                    }
                }
                if tells_columns_apart(total) {
                    return widest.0;
                }
                widest = (0, T::ZERO);
            }
        }
        for column in 0..segment.columns {
            let (low, high) = extent(simd, values(column));
            if high - low > widest.1 {
                widest = (column, high - low);
            }
        }
        widest.0
    }
}

/// Whether the variances of which this is the sum have neither overflowed nor underflowed.
#[inline(always)]
pub(super) fn tells_columns_apart<T: Real>(variances: T) -> bool {
    (T::SMALLEST_NORMAL..T::INF).contains(&variances)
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
            // Subtracting one of the values avoids cancellation when all are far from zero.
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
/// behind them. Returns the greatest value on the left. Only the rows and the first `moved` columns
/// move. `sides` is scratch space.
#[inline(always)]
pub(super) fn split<S: Simd, T: Real>(
    simd: S,
    from: &Segment<T>,
    into: &mut Segment<T>,
    column: usize,
    left: usize,
    moved: usize,
    sides: &mut Vec<u32>,
) -> T {
    let values = from.column(column);
    into.coordinates[..values.len()].copy_from_slice(values);
    let pivot = select(simd, into.coordinates, values.len(), left - 1);
    mark_left(simd, values, pivot, left, sides);
    let (front, back) = into.coordinates.split_at_mut(left * from.columns);
    let right = values.len() - left;
    for column in 0..moved {
        let positions = (&mut front[column * left..], &mut back[column * right..]);
        partition::<S, T::Vector<S>>(simd, from.column(column), sides, positions);
    }
    partition::<S, S::u32s>(simd, from.rows, sides, into.rows.split_at_mut(left));
    pivot
}

/// Sets a bit for each value below `pivot`, and for the first equal ones until `left` are set.
#[inline(always)]
fn mark_left<S: Simd, T: Real>(simd: S, values: &[T], pivot: T, left: usize, sides: &mut Vec<u32>) {
    sides.resize(values.len() / LEAF, 0);
    let marked = mark_at_most(simd, values, pivot, sides);
    unmark_ties(values, pivot, marked, left, sides);
}

/// Sets a bit for each value up to `pivot`, and returns their number.
#[inline(always)]
pub(super) fn mark_at_most<S: Simd, T: Real>(
    simd: S,
    values: &[T],
    pivot: T,
    sides: &mut [u32],
) -> usize {
    let mut marked = 0;
    for (side, run) in sides.iter_mut().zip(values.as_chunks::<LEAF>().0) {
        *side = at_most(simd, run, pivot);
        marked += side.count_ones() as usize;
    }
    marked
}

/// Clears the bits of the last values that equal `pivot`, until only `left` of the `marked` are set.
#[inline(always)]
pub(super) fn unmark_ties<T: Real>(
    values: &[T],
    pivot: T,
    mut marked: usize,
    left: usize,
    sides: &mut [u32],
) {
    let runs = values.as_chunks::<LEAF>().0;
    for (side, run) in sides.iter_mut().zip(runs).rev() {
        if marked == left {
            break;
        }
        let mut ties = (run.iter().enumerate()).fold(0u32, |ties, (lane, &x)| {
            ties | u32::from(x == pivot) << lane
        });
        let surplus = (marked - left).min(ties.count_ones() as usize);
        for _ in surplus..ties.count_ones() as usize {
            ties &= ties - 1;
        }
        (*side, marked) = (*side ^ ties, marked - surplus);
    }
    debug_assert_eq!(marked, left);
}

/// Packs the values whose bit in `sides` is set at the front of `left`, and the others at the front
/// of `right`. It may overwrite up to 32 slots after them, so callers fill from front to back.
#[inline(always)]
pub(super) fn partition<S: Simd, V: SimdBase<S, Element: Plain>>(
    simd: S,
    values: &[V::Element],
    sides: &[u32],
    (left, right): (&mut [V::Element], &mut [V::Element]),
) {
    let [to_left, to_right] = pack_both::<S, V>(simd, values, sides, [left, right]);
    let (mut left, mut right, done) = (
        &mut left[to_left..],
        &mut right[to_right..],
        to_left + to_right,
    );
    for (run, &side) in values[done..]
        .as_chunks()
        .0
        .iter()
        .zip(&sides[done / LEAF..])
    {
        left = append::<S, V>(simd, run, side, left);
        right = append::<S, V>(simd, run, !side, right);
    }
}

/// [`pack`] into a slice of any length. Gives the part of it that is still free.
#[inline(always)]
pub(super) fn append<'a, S: Simd, V: SimdBase<S, Element: Plain>>(
    simd: S,
    run: &[V::Element; LEAF],
    bits: u32,
    into: &'a mut [V::Element],
) -> &'a mut [V::Element] {
    let count = bits.count_ones() as usize;
    if into.len() >= LEAF {
        pack::<S, V>(simd, run, bits, into);
    } else {
        let mut last = *run;
        pack::<S, V>(simd, run, bits, &mut last);
        into[..count].copy_from_slice(&last[..count]);
    }
    &mut into[count..]
}

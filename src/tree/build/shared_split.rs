//! One large split, shared among threads. It gives exactly the result of `split`.
//!
//! ```text
//! from a sample, take two values that almost surely enclose the pivot
//! in each chunk: count the values below them, and pack those between
//! select the pivot among the packed values
//! in each chunk: mark the values that go left
//! in each chunk: partition every column, into the places that the counts give it
//! ```

use std::cmp::Ordering;

use fearless_simd::Simd;

use super::select::select;
use super::split::{Segment, append, mark_at_most, partition, unmark_ties};
use crate::support::float::Real;
use crate::support::parallel;
use crate::support::simd::{Token, at_most, dispatch};
use crate::tree::layout::LEAF;

/// The left and the right places of one chunk's values.
type Places<'a, V> = (&'a mut [V], &'a mut [V]);

pub(super) fn shared_split<T: Real>(
    token: Token,
    threads: usize,
    from: &Segment<T>,
    into: &mut Segment<T>,
    column: usize,
    left: usize,
) -> T {
    let values = from.column(column);
    let runs = (values.len() / LEAF).div_ceil(threads);
    let pivot = find_pivot(token, values, runs * LEAF, left - 1, into.coordinates);

    let mut sides = vec![0; values.len() / LEAF];
    let chunks = values.chunks(runs * LEAF).zip(sides.chunks_mut(runs));
    let marked = parallel::map(
        threads,
        chunks,
        |(values, sides)| dispatch!(token, simd => mark_at_most(simd, values, pivot, sides)),
    );
    let counts = dispatch!(token, _simd => {
        unmark_ties(values, pivot, marked.iter().sum(), left, &mut sides);
        let mut counts = vec![];
        for sides in sides.chunks(runs) {
            let to_left: usize = sides.iter().map(|side| side.count_ones() as usize).sum();
            counts.push((to_left, sides.len() * LEAF - to_left));
        }
        counts
    });

    let (front, back) = into.coordinates.split_at_mut(left * from.columns);
    let columns = front
        .chunks_mut(left)
        .zip(back.chunks_mut(values.len() - left));
    let mut columns = Vec::from_iter(columns.map(|places| divide(places, &counts)));
    let rows = divide(into.rows.split_at_mut(left), &counts);
    let jobs = rows.map(|rows| {
        (
            rows,
            Vec::from_iter(columns.iter_mut().flat_map(Iterator::next)),
        )
    });
    parallel::map(
        threads,
        jobs.zip(sides.chunks(runs)).enumerate(),
        |(chunk, ((rows, columns), sides))| {
            dispatch!(token, simd => move_chunk(simd, from, chunk * runs * LEAF, sides, rows, columns));
        },
    );
    pivot
}

/// The value at `rank`. Each chunk of so many values gets a thread.
fn find_pivot<T: Real>(
    token: Token,
    values: &[T],
    chunk: usize,
    rank: usize,
    scratch: &mut [T],
) -> T {
    let (low, high) = bracket(values, rank);
    let chunks = values.chunks(chunk).zip(scratch.chunks_mut(chunk));
    let counts = parallel::map(
        chunks.len(),
        chunks,
        |(values, into)| dispatch!(token, simd => pack_between(simd, values, low, high, into)),
    );
    let (mut below, mut between) = (0, 0);
    for (number, (more_below, packed)) in counts.into_iter().enumerate() {
        scratch.copy_within(number * chunk..number * chunk + packed, between);
        (below, between) = (below + more_below, between + packed);
    }
    if !(below..below + between).contains(&rank) {
        scratch[..values.len()].copy_from_slice(values);
        (below, between) = (0, values.len());
    }
    dispatch!(token, simd => select(simd, scratch, between, rank - below))
}

/// Two values such that the one at `rank` is probably above the first and at most the second.
fn bracket<T: Real>(values: &[T], rank: usize) -> (T, T) {
    let step = values.len() / (values.len() / 128).clamp(LEAF, 1 << 14);
    let mut sample = Vec::from_iter(values.iter().copied().step_by(step));
    // Four standard deviations of a sampled rank.
    let (middle, margin) = (rank / step, 2 * sample.len().isqrt());
    let order = |a: &T, b: &T| a.partial_cmp(b).unwrap_or(Ordering::Equal);
    let high = match middle + margin < sample.len() {
        true => *sample.select_nth_unstable_by(middle + margin, order).1,
        false => T::INF,
    };
    let (lower, &mut low, _) = sample.select_nth_unstable_by(middle.saturating_sub(margin), order);
    let below = lower.iter().copied().filter(|&x| x < low).max_by(order);
    (below.unwrap_or(-T::INF), high)
}

/// Packs the values above `low` and at most `high`. Returns how many are lower, and how many it packed.
#[inline(always)]
fn pack_between<S: Simd, T: Real>(
    simd: S,
    values: &[T],
    low: T,
    high: T,
    mut into: &mut [T],
) -> (usize, usize) {
    let (mut below, room) = (0, into.len());
    for run in values.as_chunks::<LEAF>().0 {
        let lower = at_most(simd, run, low);
        below += lower.count_ones() as usize;
        into = append::<S, T::Vector<S>>(simd, run, at_most(simd, run, high) & !lower, into);
    }
    (below, room - into.len())
}

/// Cuts the places of a column into those of each chunk.
fn divide<'a, V>(
    (mut left, mut right): Places<'a, V>,
    counts: &[(usize, usize)],
) -> impl ExactSizeIterator<Item = Places<'a, V>> {
    const FITS: &str = "the counts add up to the sides";
    (counts.iter()).map(move |&(to_left, to_right)| {
        (
            left.split_off_mut(..to_left).expect(FITS),
            right.split_off_mut(..to_right).expect(FITS),
        )
    })
}

#[inline(always)]
fn move_chunk<S: Simd, T: Real>(
    simd: S,
    from: &Segment<T>,
    first: usize,
    sides: &[u32],
    rows: Places<u32>,
    columns: Vec<Places<T>>,
) {
    for (column, places) in columns.into_iter().enumerate() {
        partition::<S, T::Vector<S>>(simd, &from.column(column)[first..], sides, places);
    }
    partition::<S, S::u32s>(simd, &from.rows[first..], sides, rows);
}

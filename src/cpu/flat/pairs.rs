//! Exact keys of the pairs of wide queries and a leaf's points that have passed the codes.
//!
//! A query for which many points have passed measures the whole leaf, which is then faster.

use fearless_simd::prelude::*;

use crate::cpu::distance::{Distance, Euclidean};
use crate::cpu::tile_search::GROUP;
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::Array;
use crate::support::simd::{
    MAX_LANES, above, at_most, each_at_most, is_narrow, set_bits, transpose_floats, transpose_rows,
    vectorized,
};
use crate::tree::{LEAF, LeafColumn};

/// The most points of a leaf that are measured singly for one query.
const MAX_SINGLES: usize = 4;
/// Fewer single pairs gather their points, since turning the whole leaf into rows would take longer.
const MIN_TRANSPOSED: usize = 5;

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Pair<T> {
    pub query: u32,
    pub lane: u32,
    pub key: T,
}

/// A query, with a bit for each of a leaf's points that has passed.
#[derive(Clone, Copy, Default)]
pub(super) struct Passed {
    pub query: u32,
    pub lanes: u32,
}

/// A list that grows without a branch, since what it takes cannot be predicted.
pub(super) struct Selection<'a, I> {
    room: &'a mut [I],
    len: usize,
}

impl<'a, I> Selection<'a, I> {
    #[inline(always)]
    pub fn of(room: &'a mut [I]) -> Self {
        Self { room, len: 0 }
    }

    /// There must be room for the item even if it is not wanted.
    #[inline(always)]
    pub fn push_if(&mut self, item: I, is_wanted: bool) {
        self.room[self.len] = item;
        self.len += usize::from(is_wanted);
    }

    #[inline(always)]
    pub fn items(&self) -> &[I] {
        &self.room[..self.len]
    }
}

pub(super) struct PairMeter<T> {
    pub columns: usize,
    /// The queries that measure the whole leaf.
    wholes: Vec<Passed>,
    /// Queries that measure the point of their lowest bit.
    singles: Vec<Passed>,
    /// The leaf's points, row by row.
    rows: Array<T>,
    found: Vec<Pair<T>>,
    found_len: usize,
}

impl<T: Real> PairMeter<T> {
    pub const BYTES_PER_QUERY: usize =
        LEAF * size_of::<Pair<T>>() + size_of::<Passed>() * (2 + MAX_SINGLES);

    pub fn new(queries: usize, columns: usize) -> Result<Self> {
        Ok(Self {
            columns,
            wholes: vec![Passed::default(); queries],
            singles: vec![Passed::default(); queries * MAX_SINGLES + 1],
            rows: Array::zeroed(LEAF * columns)?,
            found: vec![
                Pair {
                    query: 0,
                    lane: 0,
                    key: T::ZERO
                };
                queries * LEAF
            ],
            found_len: 0,
        })
    }

    #[inline(always)]
    pub fn found(&self) -> &[Pair<T>] {
        &self.found[..self.found_len]
    }

    /// Finds the pairs that have `passed` and whose keys are at most the query's or the point's.
    #[inline(never)]
    pub fn measure<S: Simd>(
        &mut self,
        simd: S,
        passed: &[Passed],
        (queries, thresholds): (&[T], &[T::Candidate]),
        (points, rows, point_keys): (&[LeafColumn<T>], &[u32; LEAF], Option<&[T; LEAF]>),
    ) {
        vectorized!(simd, {
            let (columns, lanes) = (self.columns, T::Vector::<S>::LEN);
            let row_of = |query: u32| &queries[query as usize * columns..][..columns];
            let point_keys = point_keys.copied().unwrap_or([-T::INF; LEAF]);
            let mut wholes = Selection::of(&mut self.wholes);
            let mut singles = Selection::of(&mut self.singles);
            for &passed in passed {
                let is_few = passed.lanes.count_ones() as usize <= MAX_SINGLES;
                wholes.push_if(passed, !is_few);
                singles.push_if(passed, is_few);
            }
            let mut split = 0;
            while let Some(&Passed { query, lanes }) = singles.items().get(split) {
                let lanes = lanes & lanes.wrapping_sub(1);
                singles.push_if(Passed { query, lanes }, lanes != 0);
                split += 1;
            }
            let lane_of = |single: &Passed| single.lanes.trailing_zeros() % LEAF as u32;

            let mut found = Selection::of(&mut self.found);
            for group in wholes.items().chunks(GROUP) {
                // The last group repeats its last query.
                let members =
                    std::array::from_fn(|member| row_of(group[member.min(group.len() - 1)].query));
                let all_keys = group_keys(simd, points, members);
                for (&Passed { query, lanes }, keys) in group.iter().zip(&all_keys) {
                    let near = within(simd, keys, rows, thresholds[query as usize])
                        | each_at_most(simd, keys, &point_keys);
                    for lane in set_bits(near & lanes) {
                        let (lane, key) = (lane as u32, keys[lane % LEAF]);
                        found.push_if(Pair { query, lane, key }, true);
                    }
                }
            }
            let rows = &mut self.rows[..];
            if singles.items().len() >= MIN_TRANSPOSED {
                transpose_rows(simd, |column| &points[column][..], [columns, LEAF], rows);
            } else {
                for lane in singles
                    .items()
                    .iter()
                    .map(|single| lane_of(single) as usize)
                {
                    for (x, column) in rows[lane * columns..].iter_mut().zip(points) {
                        *x = column[lane];
                    }
                }
            }
            for singles in singles.items().chunks(lanes) {
                let mut starts = [[0; 2]; MAX_LANES];
                for (starts, single) in starts.iter_mut().zip(singles) {
                    *starts = [
                        lane_of(single) * columns as u32,
                        single.query * columns as u32,
                    ];
                }
                let keys = pair_keys(simd, [rows, queries], &starts, columns);
                for (single, &key) in singles.iter().zip(keys.as_slice()) {
                    let (query, lane) = (single.query, lane_of(single));
                    let is_near =
                        key <= T::key(thresholds[query as usize]).max(point_keys[lane as usize]);
                    found.push_if(Pair { query, lane, key }, is_near);
                }
            }
            self.found_len = found.len;
        });
    }
}

/// A bit for each point that is at most a threshold. Rows count too, or every copy of a query's last
/// neighbour would be found.
#[inline(always)]
fn within<S: Simd, T: Real>(
    simd: S,
    keys: &[T; LEAF],
    rows: &[u32; LEAF],
    threshold: T::Candidate,
) -> u32 {
    let ties = each_at_most(simd, &[T::key(threshold); LEAF], keys);
    at_most(simd, keys, T::key(threshold)) & !(ties & above(simd, rows, T::row(threshold)))
}

/// The keys of a whole leaf. Measuring for several queries at once hides the latency of the multiply-add.
#[inline(always)]
fn group_keys<S: Simd, T: Real>(
    simd: S,
    points: &[LeafColumn<T>],
    queries: [&[T]; GROUP],
) -> [[T; LEAF]; GROUP] {
    let distance = Euclidean::<0>(points.len());
    if !is_narrow::<S>() {
        return distance.leaf_keys(simd, points, queries, |_| T::INF);
    }
    let [a, b] = distance.leaf_keys(simd, points, [queries[0], queries[1]], |_| T::INF);
    let [c, d] = distance.leaf_keys(simd, points, [queries[2], queries[3]], |_| T::INF);
    [a, b, c, d]
}

/// The keys of as many pairs as a vector has lanes, given where each starts in both `tables`. Each lane
/// goes through the columns in order, as the definition of a key demands, so the differences are
/// transposed a square at a time.
#[inline(always)]
fn pair_keys<S: Simd, T: Real>(
    simd: S,
    tables: [&[T]; 2],
    starts: &[[u32; 2]; MAX_LANES],
    columns: usize,
) -> T::Vector<S> {
    let lanes = T::Vector::<S>::LEN;
    let zero = T::Vector::<S>::splat(simd, T::ZERO);
    let mut keys = zero;
    for first in (0..columns).step_by(lanes) {
        // The last square overlaps the one before.
        let column = first.min(columns - lanes);
        let (points, queries) = (&tables[0][column..], &tables[1][column..]);
        let mut square = [zero; MAX_LANES];
        for (differences, &[point, query]) in square[..lanes].iter_mut().zip(starts) {
            let (point, query) = (point as usize, query as usize);
            *differences = T::Vector::<S>::from_slice(simd, &points[point..point + lanes])
                - T::Vector::<S>::from_slice(simd, &queries[query..query + lanes]);
        }
        for (lane, &difference) in transpose_floats::<S, T>(simd, square)[..lanes]
            .iter()
            .enumerate()
        {
            if column + lane >= first {
                keys = difference.mul_add_precise(difference, keys);
            }
        }
    }
    keys
}

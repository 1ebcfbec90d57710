//! Exact keys of the pairs of wide queries and a leaf's points that have passed the codes.

use fearless_simd::prelude::*;

use crate::cpu::distance::{Distance, Euclidean};
use crate::cpu::tile_search::GROUP;
use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::{Array, reserved_vec};
use crate::support::simd::{
    MAX_LANES, at_most, differing, each_at_most, is_narrow, set_bits, transpose_floats,
    transpose_rows, vectorized,
};
use crate::tree::{LEAF, LeafColumn};

/// The most points of a leaf that are ever measured singly for one query.
const MAX_SINGLES: usize = 6;
/// Fewer single pairs gather their points, since turning the whole leaf into rows would take longer.
const MIN_TRANSPOSED: usize = 5;

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Pair<T> {
    pub query: u32,
    pub lane: u32,
    pub key: T,
}

pub(super) struct PairMeter<T> {
    pub columns: usize,
    /// Queries, each with a bit for every point that has passed.
    passed: Vec<(u32, u32)>,
    /// Queries, each with one point.
    singles: Vec<(u32, u32)>,
    /// The leaf's points, row by row.
    rows: Array<T>,
    pub found: Vec<Pair<T>>,
}

impl<T: Real> PairMeter<T> {
    pub const BYTES_PER_QUERY: usize = LEAF * size_of::<Pair<T>>() + 8 * (1 + MAX_SINGLES);

    pub fn new(queries: usize, columns: usize) -> Result<Self> {
        Ok(Self {
            columns,
            passed: Vec::with_capacity(queries),
            singles: vec![],
            rows: Array::zeroed(LEAF * columns)?,
            found: reserved_vec(queries * LEAF)?,
        })
    }

    /// Takes the `real` points that have `passed` for `count` queries, and returns the number of pairs.
    #[inline(always)]
    pub fn list<S: Simd>(&mut self, simd: S, passed: &[u32], count: usize, real: u32) -> usize {
        self.passed.clear();
        let mut pairs = 0;
        for (first, run) in (0..count).step_by(LEAF).zip(passed.as_chunks().0) {
            let any = differing(simd, run, 0) & u32::MAX >> LEAF.saturating_sub(count - first);
            for offset in set_bits(any) {
                let lanes = run[offset % LEAF] & real;
                self.passed.push(((first + offset) as u32, lanes));
                pairs += lanes.count_ones() as usize;
            }
        }
        pairs
    }

    /// Fills `found` with the listed pairs whose keys are at most the query's or the point's.
    #[inline(never)]
    pub fn measure<S: Simd>(
        &mut self,
        simd: S,
        (queries, query_keys): (&[T], &[T]),
        (points, point_keys): (&[LeafColumn<T>], Option<&[T; LEAF]>),
    ) {
        vectorized!(simd, {
            let (columns, lanes) = (self.columns, T::Vector::<S>::LEN);
            let row_of = |query: u32| &queries[query as usize * columns..][..columns];
            let point_keys = point_keys.copied().unwrap_or([-T::INF; LEAF]);
            self.found.clear();
            self.singles.clear();
            // The cycles of a whole leaf, over those of a single pair.
            let max_singles =
                ((16 * columns / lanes + 16) / (columns / 4 + 25)).clamp(1, MAX_SINGLES);
            self.passed.retain(|&(query, passed)| {
                let is_few = passed.count_ones() as usize <= max_singles;
                if is_few {
                    (self.singles).extend(set_bits(passed).map(|lane| (query, lane as u32)));
                }
                !is_few
            });
            for group in self.passed.chunks(GROUP) {
                // The last group repeats its last query.
                let rows =
                    std::array::from_fn(|member| row_of(group[member.min(group.len() - 1)].0));
                let all_keys = group_keys(simd, points, rows);
                for (&(query, passed), keys) in group.iter().zip(&all_keys) {
                    let near = at_most(simd, keys, query_keys[query as usize])
                        | each_at_most(simd, keys, &point_keys);
                    self.found.extend(set_bits(near & passed).map(|lane| Pair {
                        query,
                        lane: lane as u32,
                        key: keys[lane % LEAF],
                    }));
                }
            }
            let rows = &mut self.rows[..];
            if self.singles.len() >= MIN_TRANSPOSED {
                transpose_rows(simd, |column| &points[column][..], [columns, LEAF], rows);
            } else {
                for lane in self.singles.iter().map(|&(_, lane)| lane as usize % LEAF) {
                    for (x, column) in rows[lane * columns..].iter_mut().zip(points) {
                        *x = column[lane];
                    }
                }
            }
            for singles in self.singles.chunks(lanes) {
                let mut starts = [[0; 2]; MAX_LANES];
                for (starts, &(query, lane)) in starts.iter_mut().zip(singles) {
                    *starts = [lane * columns as u32, query * columns as u32];
                }
                let keys = pair_keys(simd, [rows, queries], &starts, columns);
                for (&(query, lane), &key) in singles.iter().zip(keys.as_slice()) {
                    // Whether it stays cannot be predicted, so no branch asks.
                    let is_near =
                        key <= query_keys[query as usize].max(point_keys[lane as usize % LEAF]);
                    self.found.push(Pair { query, lane, key });
                    self.found
                        .truncate(self.found.len() - usize::from(!is_near));
                }
            }
        });
    }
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

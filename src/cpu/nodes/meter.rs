//! Measures the pairs of a query and a point that have passed the codes.
//!
//! ```text
//! for each four pairs, one in each lane:
//!     for each four columns: subtract the rows, transpose, and add the squares in order
//! ```
//!
//! Points are rows here, so that a pair reads one or two cache lines and not one for each column.

use fearless_simd::{f32x4, prelude::*};

use super::axes::MAX_COLUMNS;
use super::passed::{Listed, MAX_PAIRS, Passed};
use super::table::{NODE, NodeCodes, Points, gather};
use crate::query::Pairs;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::{Array, cast};
use crate::support::simd::{prefetch, vectorized};
use crate::tree::TreeView;

/// The pairs and the columns in a square.
pub(super) const BLOCK: usize = 4;
/// The words of the next node's points that each query prefetches at home.
pub(super) const PREFETCHED: usize = 64;

pub(super) struct Meter<T> {
    columns: usize,
    passed: Array<Passed>,
    listed: Array<Listed>,
    /// For each listed pair, its point's row and its key.
    rows: Vec<u32>,
    keys: Vec<T>,
    /// The points of the listed pairs, if the codes have no copy of them.
    gathered: Vec<T>,
    /// The last two nodes whose points were prefetched whole.
    prefetched: [usize; 2],
}

impl<T: Real> Meter<T> {
    pub fn new(columns: usize) -> Result<Self> {
        Ok(Self {
            columns,
            passed: Array::zeroed(1)?,
            listed: Array::zeroed(1)?,
            rows: vec![0; MAX_PAIRS],
            keys: vec![T::ZERO; MAX_PAIRS],
            gathered: vec![],
            prefetched: [usize::MAX; 2],
        })
    }

    #[inline(always)]
    pub fn passed(&mut self) -> &mut Passed {
        &mut self.passed[0]
    }

    /// The points of the node after a `home`, if so many `queries` there can prefetch them all.
    pub fn upcoming<'a>(&mut self, codes: &'a NodeCodes, home: usize, queries: usize) -> &'a [u32] {
        let points = codes.copy_of(home + 1, self.columns);
        if queries * PREFETCHED < points.len() {
            return &[];
        }
        self.prefetched = [self.prefetched[1], home + 1];
        points
    }

    /// Measures some of the pairs that have passed in a `node`, as [`Passed::take`] lists them. `queries`
    /// are padded to whole blocks.
    #[inline(always)]
    pub fn measure<S: Simd>(
        &mut self,
        simd: S,
        queries: &[T],
        (codes, tree, node): (&NodeCodes, &TreeView<T>, usize),
        rounds: &mut usize,
    ) {
        match &codes.points {
            Points::Copied {
                words,
                is_f32: true,
            } => self.measure_copy::<S, f32>(simd, queries, cast(words), node, rounds),
            Points::Copied { words, .. } => {
                self.measure_copy::<S, T>(simd, queries, cast(words), node, rounds)
            }
            Points::Positions(positions) => {
                self.measure_in_tree(simd, queries, tree, &positions[node * NODE..], rounds)
            }
        }
    }

    fn measure_copy<S: Simd, P: Real>(
        &mut self,
        simd: S,
        queries: &[T],
        points: &[P],
        node: usize,
        rounds: &mut usize,
    ) {
        let points = &points[node * NODE * (self.columns + 1)..];
        let listed = &mut self.listed[0];
        self.passed[0].take(simd, rounds, self.columns + 1, listed);
        if !self.prefetched.contains(&node) {
            for &start in &listed.starts[..listed.len] {
                let start = points.as_ptr().wrapping_add(start as usize);
                prefetch(start);
                prefetch(start.wrapping_add(self.columns));
            }
        }
        self.measure_listed(simd, queries, points);
    }

    fn measure_in_tree<S: Simd>(
        &mut self,
        simd: S,
        queries: &[T],
        tree: &TreeView<T>,
        positions: &[u32],
        rounds: &mut usize,
    ) {
        let listed = &mut self.listed[0];
        self.passed[0].take(simd, rounds, 1, listed);
        let starts = &mut listed.starts[..listed.len];
        starts
            .iter_mut()
            .for_each(|point| *point = positions[*point as usize]);
        let mut gathered = std::mem::take(&mut self.gathered);
        gathered.resize(starts.len() * (self.columns + 1) + Points::SPARE, T::ZERO);
        gather(tree, starts, &mut gathered);
        for (start, pair) in starts.iter_mut().zip(0..) {
            *start = pair * (self.columns as u32 + 1);
        }
        self.measure_listed(simd, queries, &gathered);
        self.gathered = gathered;
    }

    /// Keeps the measured pairs for which `keeps(slot, row)` is true.
    pub fn retain(&mut self, keeps: impl Fn(usize, u32) -> bool) {
        let (listed, mut kept) = (&mut self.listed[0], 0);
        for pair in 0..listed.len {
            let (slot, row) = (listed.slots[pair], self.rows[pair]);
            listed.slots[kept] = slot;
            self.rows[kept] = row;
            self.keys[kept] = self.keys[pair];
            kept += usize::from(keeps(slot as usize, row));
        }
        listed.len = kept;
    }

    /// The measured pairs, whose queries are among these `slots`.
    #[inline(always)]
    pub fn pairs<'a>(&'a self, slots: &'a [u32]) -> Pairs<'a, T> {
        let queries = &self.listed[0].slots[..self.listed[0].len];
        Pairs {
            involved: if queries.len() < slots.len() {
                queries
            } else {
                slots
            },
            queries,
            keys: &self.keys[..queries.len()],
            rows: &self.rows[..queries.len()],
        }
    }

    /// Each of the `points` ends in its row.
    fn measure_listed<S: Simd, P: Real>(&mut self, simd: S, queries: &[T], points: &[P]) {
        let (listed, columns) = (&mut self.listed[0], self.columns);
        listed.slots[listed.len..][..BLOCK].fill(0);
        listed.starts[listed.len..][..BLOCK].fill(0);
        match columns.div_ceil(BLOCK) {
            2 => self.measure_blocks::<S, P, 2>(simd, columns, queries, points),
            3 => self.measure_blocks::<S, P, 3>(simd, columns, queries, points),
            4 => self.measure_blocks::<S, P, 4>(simd, columns, queries, points),
            _ => self.measure_blocks::<S, P, 1>(simd, columns, queries, points),
        }
    }

    /// It reads `B` blocks of a row at once. Those are all, unless `B` is 1.
    #[inline(never)]
    fn measure_blocks<S: Simd, P: Real, const B: usize>(
        &mut self,
        simd: S,
        columns: usize,
        queries: &[T],
        points: &[P],
    ) {
        vectorized!(simd, {
            // As locals with known bounds, these stay in registers and need few checks.
            let (listed, points) = (&self.listed[0], points);
            let (keys, rows) = (&mut self.keys[..MAX_PAIRS], &mut self.rows[..MAX_PAIRS]);
            let queries = queries.as_chunks::<BLOCK>().0.as_chunks::<B>().0;
            let width = if B == 1 {
                columns.next_multiple_of(BLOCK).min(MAX_COLUMNS)
            } else {
                B * BLOCK
            };
            let columns = columns.clamp(width - (BLOCK - 1), width);
            let zero = T::Four::<S>::splat(simd, T::ZERO);
            for first in (0..listed.len.min(MAX_PAIRS).div_ceil(BLOCK)).map(|block| block * BLOCK) {
                let mut sums = zero;
                for column in (0..width).step_by(B * BLOCK) {
                    let mut squares = [[zero; BLOCK]; B];
                    for lane in 0..BLOCK {
                        let slot = listed.slots[first + lane] as usize;
                        let point = listed.starts[first + lane] as usize;
                        let query = &queries[slot * (width / (B * BLOCK)) + column / (B * BLOCK)];
                        let point = &points[point..point + width + 1];
                        rows[first + lane] = cast(&point[columns..=columns])[0];
                        for (block, square) in squares.iter_mut().enumerate() {
                            let point =
                                load::<S, T, P>(simd, &point[column + block * BLOCK..][..BLOCK]);
                            square[lane] = point - T::Four::<S>::from_slice(simd, &query[block]);
                        }
                    }
                    for (block, [a, b, c, d]) in squares.into_iter().enumerate() {
                        let (even, odd) = (a.interleave(c), b.interleave(d));
                        let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
                        for (offset, difference) in
                            [low.0, low.1, high.0, high.1].into_iter().enumerate()
                        {
                            if column + block * BLOCK + offset < columns {
                                sums = difference.mul_add_precise(difference, sums);
                            }
                        }
                    }
                }
                sums.store_slice(&mut keys[first..first + BLOCK]);
            }
        })
    }
}

/// `P` is `T`, or f32 in a widened view.
#[inline(always)]
fn load<S: Simd, T: Real, P: Real>(simd: S, values: &[P]) -> T::Four<S> {
    if size_of::<P>() == size_of::<T>() {
        return T::Four::<S>::from_slice(simd, cast(values));
    }
    let (low, high) = f32x4::from_slice(simd, cast(values)).widen();
    T::Four::<S>::from_slice(simd, cast(low.combine(high).as_slice()))
}

//! Sifts the points of one node for the queries that have reached it.
//!
//! ```text
//! encode the queries on the node's grid, and turn each radius into a limit
//! for each leaf:
//!     for each query whose codes are within its limit of the leaf's box:
//!         list the points whose codes are within that limit
//! ```
//!
//! 1. Queries are in the lanes for the boxes, and points for the leaves. Neither has a branch on the data.
//! 2. A query's limit is folded into its bias, so the sign of a sum tells whether a point passes.
//! 3. A query is numbered by one byte, which needs no bounds check.

use fearless_simd::{f32x16, i8x64, i16x32, i32x16, prelude::*};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::axes::{MAX_AXES, Radius};
use super::passed::{MAX_VISITS, Passed, SLOT_SHIFT};
use super::queries::Queries;
use super::table::{Node, QUERY_CODE, with_words};
use crate::cpu::codes::{PAIRS, RUN, Sums, code_error, limit, pair_words, squared_gaps};
use crate::support::float::Real;
use crate::support::simd::{
    MAX_LANES, Packing, prefetch_start, set_bits, transpose_floats, vectorized,
};
use crate::tree::{LEAF, WIDTH};

/// The most queries that are sifted at once.
pub(super) const CAPACITY: usize = 256;
pub(super) const MAX_WORDS: usize = MAX_AXES / 2;
/// The queries whose box tests fill a line.
const BLOCK: usize = 32;
/// The greatest limit that the sign of a 16-bit sum can stand for.
const MAX_LIMIT: i32 = i16::MAX as i32;

/// A value for each query. The spare line keeps the arrays in different sets of the cache.
type Each<V> = [V; CAPACITY + MAX_LANES];

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(super) struct Sieve {
    /// The queries' rotated coordinates, their radii, and their slots in the tile.
    axes: [Each<f32>; MAX_AXES],
    radii: Each<f32>,
    slots: Each<u32>,
    /// Their codes, the sums that they start from, and the bounds on the errors of a pair.
    pub words: [Each<i32>; MAX_WORDS],
    pub biases: Each<i32>,
    errors: Each<f32>,
    /// Their limits for the squared distance to a box.
    box_limits: Each<i32>,
    /// For each leaf, a bit for each query that passes its box, and where its visits end.
    wanted: [[u32; CAPACITY / BLOCK]; WIDTH],
    ends: [u32; WIDTH],
    pub len: usize,
}

impl Sieve {
    /// Takes the queries in up to [`CAPACITY`] `slots`, and encodes them on a node's grid.
    #[inline(always)]
    pub fn load<S: Simd, T: Real>(
        &mut self,
        simd: S,
        node: Node,
        slots: &[u32],
        queries: &Queries<T>,
    ) {
        self.gather(
            simd,
            2 * node.sides.len(),
            slots,
            (&queries.rotated, &queries.thresholds),
            queries.radius,
        );
        self.encode(simd, node);
    }

    #[inline(never)]
    pub fn gather<S: Simd, T: Real>(
        &mut self,
        simd: S,
        axes: usize,
        slots: &[u32],
        (rotated, thresholds): (&[[f32; MAX_AXES]], &[T::Candidate]),
        radius: Radius<T>,
    ) {
        self.len = slots.len();
        self.slots[..slots.len()].copy_from_slice(slots);
        self.slots[slots.len()..][..MAX_LANES].fill(slots[0]);
        vectorized!(simd, {
            let (sieve, lanes) = (&mut *self, S::f32s::LEN);
            let (rotated, thresholds) = (rotated, &thresholds[..rotated.len()]);
            for first in (0..sieve.len.min(CAPACITY).div_ceil(lanes)).map(|vector| vector * lanes) {
                let mut rows = [&rotated[0]; MAX_LANES];
                let mut keys = [T::ZERO; MAX_LANES];
                for lane in 0..lanes {
                    let slot = sieve.slots[first + lane] as usize;
                    rows[lane] = &rotated[slot];
                    keys[lane] = T::key(thresholds[slot]);
                }
                sieve.radii[first..][..lanes].copy_from_slice(&radius.of_keys(&keys)[..lanes]);
                for axis in (0..axes.min(MAX_AXES).div_ceil(lanes)).map(|square| square * lanes) {
                    let mut square = [S::f32s::splat(simd, 0.0); MAX_LANES];
                    for lane in 0..lanes {
                        square[lane] = S::f32s::from_slice(simd, &rows[lane][axis..][..lanes]);
                    }
                    let square = transpose_floats::<S, f32>(simd, square);
                    for (lane, values) in square[..lanes].iter().enumerate() {
                        values.store_slice(&mut sieve.axes[axis + lane][first..][..lanes]);
                    }
                }
            }
        })
    }

    #[inline(never)]
    pub fn encode<S: Simd>(&mut self, simd: S, node: Node) {
        vectorized!(simd, {
            let len = self.len;
            let grid = node.grid.grid();
            let ranges = node.grid.ranges.map(|range| range.map(f32::from));
            for run in 0..len.min(CAPACITY).div_ceil(RUN) {
                let mut doubled_bias = i32x16::splat(simd, 1);
                let mut squares = f32x16::splat(simd, 0.0);
                for word in 0..node.sides.len().min(MAX_WORDS) {
                    let mut negated = [doubled_bias; 2];
                    for (axis, negated) in (2 * word..).zip(&mut negated) {
                        let values = &self.axes[axis].as_chunks().0[run];
                        let codes = grid.encode_lanes(simd, axis, values, ranges[axis]);
                        doubled_bias += codes.doubled_bias;
                        squares = codes.residuals.mul_add(codes.residuals, squares);
                        *negated = codes.negated;
                    }
                    store(
                        pair_words(negated[0], negated[1]),
                        &mut self.words[word],
                        run,
                    );
                }
                store(doubled_bias >> 1, &mut self.biases, run);
                let errors = <[f32; RUN]>::from(squares).map(code_error);
                let errors = f32x16::simd_from(simd, errors) + node.grid.error;
                store(errors, &mut self.errors, run);
            }
        })
    }

    /// The limits of a `run` of the encoded queries, at these `radii`.
    #[inline(always)]
    pub fn limits<S: Simd>(&self, node: Node, run: usize, radii: f32x16<S>) -> i32x16<S> {
        let errors: f32x16<S> = load(radii.simd, &self.errors, run);
        limit::<S, PAIRS>(radii.mul_add(node.grid.scale, errors))
    }

    /// Lists the points that pass for its encoded queries, and returns the number of leaves tested.
    /// It calls `abandon` with the slot of each query whose radius is too large for the grid.
    #[inline(never)]
    pub fn sift<S: Simd>(
        &mut self,
        simd: S,
        node: Node,
        passed: &mut Passed,
        abandon: impl FnMut(usize),
    ) -> usize {
        vectorized!(simd, self.set_limits(simd, node, abandon));
        with_words!(node.sides.len(), W => self.test_boxes::<S, W>(simd, node));
        let visits = self.list_visits(simd, node, passed);
        with_words!(node.sides.len(), W => self.test_leaves::<S, W>(simd, node, passed));
        vectorized!(simd, passed.drop_empty(simd, visits));
        for first in &mut passed.firsts[..passed.len] {
            let (leaf, query) = (*first >> 8, usize::from(*first as u8));
            *first = self.slots[query] << SLOT_SHIFT | (leaf * LEAF as u32);
        }
        visits
    }

    #[inline(always)]
    fn set_limits<S: Simd>(&mut self, simd: S, node: Node, mut abandon: impl FnMut(usize)) {
        let len = self.len;
        for run in 0..len.min(CAPACITY).div_ceil(RUN) {
            let limits = self.limits::<S>(node, run, load(simd, &self.radii, run));
            let is_too_large = limits.simd_gt(MAX_LIMIT);
            if is_too_large.any_true() {
                let lanes = set_bits(is_too_large.to_bitmask() as u32);
                let queries = lanes
                    .map(|lane| run * RUN + lane)
                    .take_while(|&query| query < len);
                queries.for_each(|query| abandon(self.slots[query] as usize));
            }
            let biases: i32x16<S> = load(simd, &self.biases, run);
            store(
                Sums::<S, PAIRS>::words_below(biases, limits),
                &mut self.biases,
                run,
            );
            // A box's sum is not halved. Beyond the largest gap that it squares rightly, all pass.
            let doubled = limits + limits;
            let is_exact = doubled.simd_le(QUERY_CODE * QUERY_CODE);
            let all = i32x16::splat(simd, MAX_LIMIT);
            store(is_exact.select(doubled, all), &mut self.box_limits, run);
        }
    }

    #[inline(never)]
    fn test_boxes<S: Simd, const W: usize>(&mut self, simd: S, node: Node) {
        vectorized!(simd, {
            let len = self.len;
            let sides = &node.sides[..W];
            for block in 0..len.min(CAPACITY).div_ceil(BLOCK) {
                let limits = narrowed(simd, &self.box_limits, block);
                let mut words = [i8x64::splat(simd, 0); W];
                for (word, values) in words.iter_mut().zip(&self.words) {
                    *word = narrowed(simd, values, block).bitcast();
                }
                let real = u32::MAX >> BLOCK.saturating_sub(len - block * BLOCK);
                for leaf in 0..WIDTH {
                    let mut sums = i16x32::splat(simd, 0);
                    for (&word, [lows, highs]) in words.iter().zip(sides) {
                        sums += squared_gaps(word, lows[leaf], highs[leaf]);
                    }
                    let sums = Sums::<S, PAIRS>::of_shorts(sums);
                    self.wanted[leaf][block] = sums.at_most(Sums::of_shorts(limits)) & real;
                }
            }
        })
    }

    /// Lists each visit as its leaf, above the byte of its query. Returns their number.
    #[inline(never)]
    fn list_visits<S: Simd>(&mut self, simd: S, node: Node, passed: &mut Passed) -> usize {
        let len = self.len;
        vectorized!(simd, {
            let (sieve, visits, width) = (&mut *self, &mut passed.firsts, S::u32s::LEN);
            let (lines, mut count) = (node.sides.len() + 1, 0);
            for leaf in 0..WIDTH {
                prefetch_start(&node.leaves[leaf * lines..][..lines], lines);
                let mut queries = S::u32s::from_fn(simd, |lane| lane as u32) + (leaf as u32 * 256);
                for &wanted in &sieve.wanted[leaf][..len.min(CAPACITY).div_ceil(BLOCK)] {
                    for part in 0..BLOCK / width {
                        let bits = wanted >> (part * width) & u32::MAX >> (BLOCK - width);
                        Packing::of(simd, bits)
                            .store(queries.as_slice(), &mut visits[count.min(MAX_VISITS)..]);
                        count += bits.count_ones() as usize;
                        queries += width as u32;
                    }
                }
                sieve.ends[leaf] = count as u32;
            }
            count
        })
    }

    #[inline(never)]
    fn test_leaves<S: Simd, const W: usize>(&self, simd: S, node: Node, passed: &mut Passed) {
        vectorized!(simd, {
            let (sieve, passed, mut start) = (self, &mut *passed, 0);
            for (lines, end) in node.leaves.chunks_exact(W + 1).zip(sieve.ends) {
                let mut words = [Sums::<S, PAIRS>::splat(simd, 0); W];
                for (word, line) in words.iter_mut().zip(lines) {
                    *word = Sums::load(simd, std::array::from_ref(line));
                }
                let biases = Sums::<S, PAIRS>::load(simd, std::array::from_ref(&lines[W]));
                let visits = start..end as usize;
                for (&visit, lanes) in passed.firsts[visits.clone()]
                    .iter()
                    .zip(&mut passed.lanes[visits])
                {
                    let query = usize::from(visit as u8);
                    let mut sums = biases.plus(Sums::splat(simd, sieve.biases[query]));
                    for (word, queries) in words.iter().zip(&sieve.words) {
                        sums = sums.add_products(*word, queries[query]);
                    }
                    *lanes = sums.negatives();
                }
                start = end as usize;
            }
        })
    }
}

#[inline(always)]
fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], run: usize) -> V {
    V::from_slice(simd, &values[run * RUN..][..RUN])
}

#[inline(always)]
fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], run: usize) {
    vector.store_slice(&mut values[run * RUN..][..RUN]);
}

/// The low halves of a block's `values`.
#[inline(always)]
fn narrowed<S: Simd>(simd: S, values: &Each<i32>, block: usize) -> i16x32<S> {
    load::<S, i32x16<S>>(simd, values, 2 * block).narrow(load(simd, values, 2 * block + 1))
}

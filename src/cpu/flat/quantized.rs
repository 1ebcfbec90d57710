//! The flat scan of wide data, which filters every pair by a dot product of 8-bit codes.
//!
//! ```text
//! quantize the tile's queries
//! for each leaf, in a scattered order:
//!     quantize its points
//!     for each query: note the points that the codes cannot rule out
//!     measure those pairs exactly, queue the hits, and tighten their queries' limits
//! ```
//!
//! 1. It only filters, under the bound of `docs/filter.md`. The index stores no codes.
//! 2. In the tree's order, each leaf could be nearer than all before. Scattered, few are.
//! 3. A query for which many of a leaf's points pass measures the whole leaf, which is then faster.

use fearless_simd::prelude::*;

use super::codes::{Frame, LANES, MAX_QUERY_CODE, PACKED, add_products, bias, max_point_code};
use super::pairs::pair_keys;
use crate::cpu::distance::Distance;
use crate::cpu::tile_search::TileSearch;
use crate::query::{Context, Schedule};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::Array;
use crate::support::simd::{
    InstructionSet, MAX_LANES, is_narrow, prefetch, set_bits, transpose_rows, vectorized,
};
use crate::tree::{Converted, LEAF, LeafColumn};

/// From this many columns on, it is faster than the 16-bit prefilter.
pub(in crate::cpu) const MIN_COLUMNS: usize = 20;
/// The same without AVX-512, where a dot product of bytes takes several instructions.
const MIN_COLUMNS_IF_NARROW: usize = 100;
/// The fewest queries for which it pays to quantize every leaf.
const MIN_QUERIES: usize = 32;
/// The queries that share each load of a leaf's codes: at most this many.
const GROUP: usize = 8;
/// The most points of a leaf that are measured singly for one query.
const MAX_SINGLES: u32 = 8;

/// Scratch space for a tile's queries and one leaf.
pub(in crate::cpu) struct QuantizedScan<T> {
    /// For each group of queries and each word: that word of each query.
    query_words: Array<[i32; GROUP]>,
    queries: Vec<QueryTerms>,
    leaf: LeafTerms,
    /// Sixteen queries column by column, or a leaf's points row by row.
    transposed: Array<T>,
    /// Queries, each with a bit for every point of the leaf that passed.
    passed: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Default)]
struct QueryTerms {
    /// What cancels the offset of the points' codes.
    start: i32,
    step: f32,
    reach: f32,
    min_score: f32,
    squares: f32,
    error: f32,
    is_active: bool,
}

struct LeafTerms {
    words: Array<[i32; LEAF]>,
    step: [f32; LEAF],
    error: [f32; LEAF],
    bias: [f32; LEAF],
}

impl<T: Real> QuantizedScan<T> {
    /// Whether it applies, and pays on tiles of this many `queries`.
    pub fn is_used(context: &Context<T>, schedule: Schedule, queries: usize) -> bool {
        let min_columns = match context.token.set() {
            InstructionSet::Fallback => return false,
            InstructionSet::Avx512 => MIN_COLUMNS,
            InstructionSet::Avx2 | InstructionSet::Neon => MIN_COLUMNS_IF_NARROW,
        };
        schedule == Schedule::Scan
            && context.metric.is_euclidean()
            && context.tree.columns >= min_columns
            && queries >= MIN_QUERIES
    }

    pub fn new(queries: usize, columns: usize) -> Result<Self> {
        let (padded, words) = (queries.next_multiple_of(LANES), columns.div_ceil(PACKED));
        Ok(Self {
            query_words: Array::zeroed(padded / GROUP * words)?,
            queries: Vec::with_capacity(padded),
            leaf: LeafTerms {
                words: Array::zeroed(words)?,
                step: [0.0; LEAF],
                error: [0.0; LEAF],
                bias: [0.0; LEAF],
            },
            transposed: Array::zeroed(LEAF * columns)?,
            passed: vec![(0, 0); padded + 1],
        })
    }

    #[inline(never)]
    fn quantize_queries<S: Simd>(
        &mut self,
        simd: S,
        frame: &Frame<T>,
        coordinates: &[T],
        columns: usize,
    ) {
        vectorized!(simd, {
            let (count, words) = (coordinates.len() / columns, self.leaf.words.len());
            let (query_words, transposed) = (&mut self.query_words[..], &mut self.transposed[..]);
            self.queries.clear();
            for first in (0..count).step_by(LANES) {
                let query = |lane: usize| {
                    &coordinates[(first + lane).min(count - 1) * columns..][..columns]
                };
                transpose_rows(simd, query, [LANES, columns], transposed);
                let by_column = transposed.as_chunks().0;
                let store = |word: usize, codes: fearless_simd::i32x16<S>| {
                    for (group, codes) in
                        (first / GROUP..).zip(codes.as_slice().chunks_exact(GROUP))
                    {
                        query_words[group * words + word].copy_from_slice(codes);
                    }
                };
                let rows = frame.quantize(
                    simd,
                    |column| &by_column[column],
                    (MAX_QUERY_CODE, 0),
                    store,
                );
                self.queries.extend((0..LANES).map(|lane| QueryTerms {
                    start: -rows.code_sum[lane] * (max_point_code::<S>() + 1),
                    step: rows.step[lane],
                    squares: rows.squares[lane],
                    error: rows.error[lane],
                    ..QueryTerms::default()
                }));
            }
        });
    }

    #[inline(never)]
    fn quantize_leaf<S: Simd>(&mut self, simd: S, frame: &Frame<T>, points: &[LeafColumn<T>]) {
        vectorized!(simd, {
            let (leaf, max_code) = (&mut self.leaf, max_point_code::<S>());
            let words = &mut leaf.words[..];
            for half in 0..LEAF / LANES {
                let lanes = half * LANES..(half + 1) * LANES;
                let rows = frame.quantize(
                    simd,
                    #[inline(always)]
                    |column| &points[column].as_chunks().0[half],
                    (max_code, max_code + 1),
                    #[inline(always)]
                    |word, codes| codes.store_slice(&mut words[word][lanes.clone()]),
                );
                rows.step.store_slice(&mut leaf.step[lanes.clone()]);
                rows.error.store_slice(&mut leaf.error[lanes.clone()]);
                bias(rows.error, rows.squares).store_slice(&mut leaf.bias[lanes]);
            }
        });
    }

    /// Fills `passed` for the first `count` queries and the `real` points, and returns its length.
    /// Meanwhile it prefetches the `next` leaf.
    #[inline(never)]
    fn filter<S: Simd>(&mut self, simd: S, count: usize, real: u32, next: &[u8]) -> usize {
        vectorized!(simd, {
            let (leaf, words, mut len) = (&self.leaf, &self.leaf.words[..], 0);
            let groups = (self.queries.as_chunks::<GROUP>().0.iter())
                .zip(self.query_words.chunks_exact(words.len()));
            let mut lines = next.chunks_exact(64);
            let lines_a_group = lines.len().div_ceil(count.div_ceil(GROUP)).min(words.len());
            for (first, (queries, codes)) in (0..count).step_by(GROUP).zip(groups) {
                (lines.by_ref().take(lines_a_group)).for_each(|line| prefetch(&line[0]));
                // Each part has as many sums as the registers hold.
                let mut passed = [0; GROUP];
                if is_narrow::<S>() {
                    for lane in (0..LEAF).step_by(2 * S::i32s::LEN) {
                        test::<S, 0, 4>(simd, leaf, words, lane, queries, codes, &mut passed);
                        test::<S, 4, 4>(simd, leaf, words, lane, queries, codes, &mut passed);
                    }
                } else {
                    test::<S, 0, GROUP>(simd, leaf, words, 0, queries, codes, &mut passed);
                }
                if passed != [0; GROUP] {
                    for ((query, lanes), terms) in (first..count).zip(passed).zip(queries) {
                        self.passed[len] = (query as u32, lanes & real);
                        len += usize::from(lanes & real != 0 && terms.is_active);
                    }
                }
            }
            len
        })
    }
}

/// Tests two vectors of points from `lane` on, for the `Q` queries of a group from `FIRST` on.
#[inline(always)]
fn test<S: Simd, const FIRST: usize, const Q: usize>(
    simd: S,
    leaf: &LeafTerms,
    words: &[[i32; LEAF]],
    lane: usize,
    queries: &[QueryTerms; GROUP],
    codes: &[[i32; GROUP]],
    passed: &mut [u32; GROUP],
) {
    let lanes = S::i32s::LEN;
    let mut sums = [[S::i32s::splat(simd, 0); 2]; Q];
    for q in 0..Q {
        sums[q] = [S::i32s::splat(simd, queries[FIRST + q].start); 2];
    }
    for (points, codes) in words.iter().zip(codes) {
        let low = S::i32s::from_slice(simd, &points[lane..][..lanes]);
        let high = S::i32s::from_slice(simd, &points[lane + lanes..][..lanes]);
        for q in 0..Q {
            let query = S::i32s::splat(simd, codes[FIRST + q]);
            sums[q] = [
                add_products(simd, sums[q][0], low, query),
                add_products(simd, sums[q][1], high, query),
            ];
        }
    }
    let mut scores = [[S::f32s::splat(simd, 0.0); 2]; Q];
    let mut any = S::f32s::splat(simd, 0.0).simd_gt(0.0);
    for q in 0..Q {
        let query = &queries[FIRST + q];
        for half in 0..2 {
            let at = lane + half * lanes..lane + (half + 1) * lanes;
            let rest = S::f32s::from_slice(simd, &leaf.error[at.clone()]).mul_add(
                query.reach,
                S::f32s::from_slice(simd, &leaf.bias[at.clone()]),
            );
            let step = S::f32s::from_slice(simd, &leaf.step[at]) * query.step;
            scores[q][half] = sums[q][half].to_float::<S::f32s>().mul_add(step, rest);
        }
        any |= scores[q][0].max(scores[q][1]).simd_ge(query.min_score);
    }
    if any.any_true() {
        for q in 0..Q {
            for (half, scores) in scores[q].iter().enumerate() {
                let passes = scores.simd_ge(queries[FIRST + q].min_score);
                passed[FIRST + q] |= (passes.to_bitmask() as u32) << (lane + half * lanes);
            }
        }
    }
}

impl<S: Simd, T: Real, D: Distance<T>> TileSearch<'_, S, T, D> {
    /// Scans all leaves for the whole tile. The distance must be Euclidean.
    #[inline(never)]
    pub fn scan_quantized(&mut self, scan: &mut QuantizedScan<T>) {
        vectorized!(self.simd, {
            let (simd, columns, count) = (self.simd, self.columns(), self.tile.len());
            let frame = Frame::fit(self.coordinates, columns);
            scan.quantize_queries(simd, &frame, self.coordinates, columns);
            (0..count).for_each(|query| self.set_limits(&frame, &mut scan.queries, query));
            let (mut leaves, mut whole) = (scattered(self.tree.leaves()).peekable(), vec![]);
            let mut converted = Converted::new();
            while let Some(leaf) = leaves.next().filter(|_| !self.progress.is_cancelled()) {
                let points = self.leaf(leaf, &mut converted);
                let next = self.tree.leaf_bytes(*leaves.peek().unwrap_or(&leaf));
                let rows = self.tree.leaf_rows()[leaf].iter().rev();
                let real = rows.fold(0, |real, &row| real << 1 | u32::from(row != NO_ROW));
                scan.quantize_leaf(simd, &frame, points);
                let len = scan.filter(simd, count, real, next);
                let passed = &scan.passed[..len];
                whole.clear();
                whole.extend(
                    passed
                        .iter()
                        .filter(|(_, lanes)| lanes.count_ones() > MAX_SINGLES)
                        .map(|pair| pair.0),
                );
                if whole.len() < len {
                    transpose_rows(
                        simd,
                        |column| &points[column][..],
                        [columns, LEAF],
                        &mut scan.transposed,
                    );
                    self.measure_singly(leaf, &scan.transposed, passed);
                }
                self.scan_leaf(leaf, points, &whole);
                self.sink.flush(simd);
                for &(query, _) in passed {
                    self.set_limits(&frame, &mut scan.queries, query as usize);
                }
                self.distances_computed += (count * LEAF) as u64;
            }
        });
    }

    #[inline(always)]
    fn set_limits(&self, frame: &Frame<T>, queries: &mut [QueryTerms], query: usize) {
        let (terms, threshold) = (&mut queries[query], self.sink.thresholds[query]);
        (terms.reach, terms.min_score) =
            frame.limits(T::key(threshold), terms.squares, terms.error);
        // The lowest threshold means that nothing counts, but a key of 0 would pass its test.
        terms.is_active = threshold > T::ZERO.candidate(0);
    }

    /// Measures the pairs that `passed`, of the queries with few. `points` has the leaf's packed rows.
    #[inline(never)]
    fn measure_singly(&mut self, leaf: usize, points: &[T], passed: &[(u32, u32)]) {
        vectorized!(self.simd, {
            let (columns, lanes) = (self.columns(), T::Vector::<S>::LEN);
            let few = passed
                .iter()
                .filter(|(_, lanes)| lanes.count_ones() <= MAX_SINGLES);
            let mut waiting =
                few.flat_map(|&(query, lanes)| set_bits(lanes).map(move |lane| (query, lane)));
            let mut all_keys = [[T::ZERO; LEAF]];
            loop {
                let (mut pairs, mut rows, mut count) =
                    ([(0, 0); MAX_LANES], [[&points[..columns]; 2]; MAX_LANES], 0);
                for (query, lane) in waiting.by_ref().take(lanes) {
                    pairs[count] = (query, lane);
                    rows[count] = [
                        &points[lane * columns..][..columns],
                        self.queries(&[query])[0],
                    ];
                    count += 1;
                }
                if count == 0 {
                    break;
                }
                let keys = pair_keys(self.simd, &rows);
                for (&(query, lane), &key) in pairs[..count].iter().zip(keys.as_slice()) {
                    all_keys[0][lane] = key;
                    let is_hit = key <= self.threshold(query);
                    (self.sink.hits).push(leaf, &[query], &all_keys, [u32::from(is_hit) << lane]);
                    if self.sink.hits.needs_flush() {
                        self.sink.flush(self.simd);
                    }
                }
            }
        });
    }
}

/// The numbers below `count`, with their bits reversed.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    let span = count.next_power_of_two();
    let reversed = move |number: usize| number.reverse_bits().rotate_left(span.ilog2());
    (0..span)
        .map(reversed)
        .filter(move |&number| number < count)
}

//! The prefilter, which rules out boxes and leaves in 16-bit integers, two columns an instruction.
//!
//! ```text
//! quantize the queries, once for many leaves
//! filter a leaf:
//!     quantize its points
//!     for each query:
//!         keep it if the squared distance to any point's codes is at most its limit
//! ```
//!
//! 1. It only filters. Whatever passes is measured exactly, so no answer depends on it.
//! 2. A leaf is quantized when queries reach it. The index stores no codes, and the grid can suit
//!    the local density.
//! 3. |p - q|^2 is expanded, so that the inner loop is one dot product.

mod quantizer;

use std::ops::Range;

use fearless_simd::{i16x32, i32x16, prelude::*};

pub(super) use self::quantizer::saves_time;
use self::quantizer::{LANES, Quantizer, add_products};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::{Array, cast, cast_mut};
use crate::support::simd::{is_narrow, vectorized};
use crate::tree::{BoxColumn, LeafColumn};

/// Up to this many words, the code is compiled for their number and keeps them in registers.
const FEW_WORDS: usize = 8;
/// With more, this many queries share each load.
const GROUP: usize = 4;
/// A query's record is its codes and then these words: |q|^2, and the least sum that passes.
const SQUARES: usize = 0;
const MIN_SUM: usize = 1;
const EXTRA: usize = 2;
const READY: &str = "a prefilter is used only when it is ready";

/// Two columns of a leaf's two runs of points, or of a node's low and high sides.
type Word = [[i32; LANES]; 2];

/// Evaluates `$call` with the constant `$words` set to `$count` if that is small, or else to 0.
macro_rules! for_words {
    ($count:expr, $words:ident => $call:expr) => {
        for_words!($count, $words => $call, 3 4 5 6 7 FEW_WORDS)
    };
    ($count:expr, $words:ident => $call:expr, $($few:tt)*) => {
        match $count {
            $($few => { const $words: usize = $few; $call })*
            _ => { const $words: usize = 0; $call }
        }
    };
}

/// Scratch space for the codes of a tile's queries and of one leaf or node.
pub(super) struct PrefilterScratch {
    records: Array<i32>,
    words: Array<Word>,
    passes: Array<u32>,
}

impl PrefilterScratch {
    pub fn bytes_per_query(columns: usize) -> usize {
        (columns.div_ceil(2) + EXTRA + 1) * size_of::<i32>()
    }

    pub fn new(queries: usize, columns: usize) -> Result<Self> {
        Ok(Self {
            records: Array::zeroed(queries * (columns.div_ceil(2) + EXTRA))?,
            words: Array::zeroed(columns.div_ceil(2))?,
            passes: Array::zeroed(queries + LANES)?,
        })
    }
}

pub(super) struct Prefilter<'a, T> {
    quantizer: Option<Quantizer<T>>,
    records: &'a mut [i32],
    words: &'a mut [Word],
    passes: &'a mut [u32],
}

impl<'a, T: Real> Prefilter<'a, T> {
    pub fn new(scratch: &'a mut PrefilterScratch) -> Self {
        let PrefilterScratch {
            records,
            words,
            passes,
        } = scratch;
        Self {
            quantizer: None,
            records,
            words,
            passes,
        }
    }

    /// Whether the last [`Self::fit`] found a grid. No test may be made without one.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        self.quantizer.is_some()
    }

    /// Fits a new grid to some `queries` of the tile, and quantizes them. Others cannot use it.
    #[inline(never)]
    pub fn fit(
        &mut self,
        simd: impl Simd,
        queries: Range<usize>,
        coordinates: &[T],
        thresholds: &[T::Candidate],
    ) {
        vectorized!(simd, {
            let (columns, words) = (coordinates.len() / thresholds.len(), self.words.len());
            let middle = &coordinates[queries.start.midpoint(queries.end) * columns..][..columns];
            self.quantizer = (queries.len() >= GROUP)
                .then(|| Quantizer::fit(middle, &thresholds[queries.clone()]))
                .flatten();
            let Some(quantizer) = &self.quantizer else {
                return;
            };
            let records =
                self.records[queries.start * (words + EXTRA)..].chunks_exact_mut(words + EXTRA);
            let coordinates = &coordinates[queries.start * columns..queries.end * columns];
            for (record, query) in records.zip(coordinates.chunks_exact(columns)) {
                let (codes, extra) = record.split_at_mut(words);
                extra[SQUARES] = quantizer.quantize_query(query, cast_mut(codes));
            }
        });
    }

    /// Updates the limit of every query from its threshold.
    #[inline(always)]
    pub fn set_thresholds(&mut self, thresholds: &[T::Candidate]) {
        let Some(quantizer) = &self.quantizer else {
            return;
        };
        for (record, &threshold) in self
            .records
            .chunks_exact_mut(self.words.len() + EXTRA)
            .zip(thresholds)
        {
            set_limit(
                &mut record[self.words.len()..],
                quantizer.limit(T::key(threshold)),
            );
        }
    }

    /// Updates the limits of `queries`, and sets a bit in `wanted` for each box that may hold a hit.
    #[inline(never)]
    pub fn filter_boxes<S: Simd>(
        &mut self,
        simd: S,
        boxes: &[BoxColumn<T>],
        queries: &[u32],
        thresholds: &[T::Candidate],
        wanted: &mut [u32],
    ) {
        let quantizer = self.quantizer.as_ref().expect(READY);
        vectorized!(
            simd,
            for_words!(self.words.len(), W => {
                let mut few = [[[0; LANES]; 2]; W];
                let words = if W == 0 { &mut *self.words } else { &mut few[..] };
                quantizer.quantize_columns(simd, boxes, words);
                let stride = words.len() + EXTRA;
                for (&query, wanted) in queries.iter().zip(wanted) {
                    let limit = quantizer.limit(T::key(thresholds[query as usize]));
                    let start = query as usize * stride;
                    let (query, extra) = self.records[start..start + stride].split_at_mut(words.len());
                    set_limit(extra, limit);
                    let mut sums = [i32x16::splat(simd, 0); 2];
                    for (&x, [lows, highs]) in query.iter().zip(&*words) {
                        let x: i16x32<S> = i32x16::splat(simd, x).bitcast();
                        let gap = x.min(codes(simd, highs)).max(codes(simd, lows)) - x;
                        sums = [sums[1], add_products(sums[0], gap, gap)];
                    }
                    *wanted = (sums[0] + sums[1]).simd_le(limit).to_bitmask() as u32;
                }
            })
        );
    }

    /// Keeps those of the first `len` `queries` that may have a hit in the leaf, and returns their
    /// number. Their limits must have been set since the last fit.
    #[inline(never)]
    pub fn filter_leaf<S: Simd>(
        &mut self,
        simd: S,
        leaf: &[LeafColumn<T>],
        queries: &mut [u32],
        len: usize,
    ) -> usize {
        debug_assert!(queries.len() >= len.next_multiple_of(LANES));
        let quantizer = self.quantizer.as_ref().expect(READY);
        vectorized!(simd, {
            for_words!(self.words.len(), W => {
                let mut few = [[[0; LANES]; 2]; W];
                let words = if W == 0 { &mut *self.words } else { &mut few[..] };
                quantizer.quantize_columns(simd, cast(leaf), words);
                let start = half_squares(simd, words);
                let (queries, passes) = (&queries[..len], &mut self.passes[..len]);
                let done = match W {
                    0 if is_narrow::<S>() => test_groups::<S, 2>(words, start, self.records, queries, passes),
                    0 => test_groups::<S, GROUP>(words, start, self.records, queries, passes),
                    _ => 0,
                };
                test_groups::<S, 1>(words, start, self.records, &queries[done..], &mut passes[done..]);
            });
            self.passes[len..][..LANES].fill(0);
            let (mut kept, lanes) = (0, S::u32s::LEN);
            for first in (0..len).step_by(lanes) {
                let passed =
                    S::u32s::from_slice(simd, &self.passes[first..first + lanes]).simd_gt(0);
                let survivors =
                    S::u32s::from_slice(simd, &queries[first..first + lanes]).compress(passed);
                survivors.store_slice(&mut queries[kept..kept + lanes]);
                kept += passed.to_bitmask().count_ones() as usize;
            }
            kept
        })
    }
}

/// |p - q|^2 <= limit is tested as p.q - |p|^2 / 2 >= (|q|^2 - limit) / 2.
#[inline(always)]
fn set_limit(extra: &mut [i32], limit: i32) {
    extra[MIN_SUM] = -((limit - extra[SQUARES]) >> 1);
}

/// -|p|^2 / 2 for each point.
#[inline(always)]
fn half_squares<S: Simd>(simd: S, words: &[Word]) -> [i32x16<S>; 2] {
    let mut squares = [i32x16::splat(simd, 0); 2];
    for word in words {
        for (squares, run) in squares.iter_mut().zip(word) {
            *squares = add_products(*squares, codes(simd, run), codes(simd, run));
        }
    }
    [-(squares[0] >> 1), -(squares[1] >> 1)]
}

/// Tests all whole groups of `Q` queries, and returns the number of queries in them.
#[inline(always)]
fn test_groups<S: Simd, const Q: usize>(
    words: &[Word],
    start: [i32x16<S>; 2],
    records: &[i32],
    queries: &[u32],
    passes: &mut [u32],
) -> usize {
    let groups = queries.as_chunks::<Q>().0;
    for (group, passes) in groups.iter().zip(passes.as_chunks_mut().0) {
        *passes = test_points(words, start, records, group);
    }
    groups.len() * Q
}

/// For each query, non-zero if any point passes.
#[inline(always)]
fn test_points<S: Simd, const Q: usize>(
    words: &[Word],
    start: [i32x16<S>; 2],
    records: &[i32],
    queries: &[u32; Q],
) -> [u32; Q] {
    let (simd, stride) = (start[0].simd, words.len() + EXTRA);
    let mut of_query = [records; Q];
    for (record, &query) in of_query.iter_mut().zip(queries) {
        *record = &records[query as usize * stride..query as usize * stride + stride];
    }
    let mut sums = [start; Q];
    for (word, runs) in words.iter().enumerate() {
        let runs = [codes(simd, &runs[0]), codes(simd, &runs[1])];
        for (sums, record) in sums.iter_mut().zip(of_query) {
            let x: i16x32<S> = i32x16::splat(simd, record[word]).bitcast();
            *sums = [
                add_products(sums[0], runs[0], x),
                add_products(sums[1], runs[1], x),
            ];
        }
    }
    let mut passes = [0; Q];
    for ((passes, sums), record) in passes.iter_mut().zip(sums).zip(of_query) {
        let (greatest, least) = (sums[0].max(sums[1]), record[words.len() + MIN_SUM]);
        let (low, high) = greatest.split();
        *passes = match is_narrow::<S>() {
            true => low.max(high).simd_ge(least).to_bitmask() as u32,
            false => greatest.simd_ge(least).to_bitmask() as u32,
        };
    }
    passes
}

#[inline(always)]
fn codes<S: Simd>(simd: S, words: &[i32; LANES]) -> i16x32<S> {
    i32x16::from_slice(simd, words).bitcast()
}

//! Finds the near pairs of a tile of wide queries and one leaf, by their codes.
//!
//! ```text
//! encode the tile's queries, on a grid that suits them
//! for a leaf:
//!     encode its points
//!     for each query: note the points whose sums over the leading words are within the limit
//!     measure those pairs exactly
//! ```
//!
//! 1. The index stores no codes for it. One leaf's encoding serves a thousand queries.
//! 2. A sum over some columns is a lower bound too. So it tests only as many as rule out nearly all pairs.
//! 3. In a graph the points have thresholds as well, and a pair passes if it is within either.
//! 4. A query for which many of a leaf's points pass measures the whole leaf, which is then faster.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::fitting::{Fit, Survey, sampled};
use super::pairs::{Pair, PairMeter};
use crate::cpu::codes::{
    Grid, Line, PAIRS, QUADS, RUN, Sums, code_error, limit, max_code, query_bias, query_word, reach,
};
use crate::cpu::order_statistics::median;
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::Array;
use crate::support::simd::{differing, is_narrow, prefetch, vectorized};
use crate::tree::{Converted, LEAF, LeafColumn, TreeView};

/// The queries whose words lie side by side.
const GROUP: usize = 8;
/// The grid is fitted again when the typical radius has fallen to this share.
const REFIT: f64 = 0.8;

pub(in crate::cpu) struct WideFilter<T> {
    survey: Option<Survey<T>>,
    fit: Fit<T>,
    /// The typical radius that the grid suits. It is NaN before the first fit.
    radius: f64,
    /// The key of each query's threshold.
    keys: Vec<T>,
    /// For each group of queries and each word: that word of each query.
    words: Array<[i32; GROUP]>,
    /// For each word and each query: its bias if the test ends with that word.
    biases: Array<i32>,
    /// Each query's radius and the error of its codes, in steps.
    radii: Vec<f32>,
    errors: Vec<f32>,
    limits: Vec<i32>,
    leaf_words: Array<Line>,
    prefix: Prefix,
    /// For each query, a bit for each point that has passed.
    passed: Vec<u32>,
    converted: Converted<T>,
    meter: PairMeter<T>,
}

/// A leaf, and what goes with it.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Visit<'a, T> {
    pub tree: &'a TreeView<'a, T>,
    pub leaf: usize,
    /// The leaf to prefetch meanwhile.
    pub next: usize,
    /// In a graph, the key of each point's threshold.
    pub point_keys: Option<&'a [T; LEAF]>,
}

impl<T: Real> WideFilter<T> {
    pub fn bytes_per_query(columns: usize) -> usize {
        (columns.next_multiple_of(4) + 4) * size_of::<i32>() + PairMeter::<T>::BYTES_PER_QUERY
    }

    pub fn new(queries: usize, columns: usize) -> Result<Self> {
        let (padded, words) = (queries.next_multiple_of(LEAF), columns.div_ceil(2));
        Ok(Self {
            survey: None,
            fit: Fit {
                scale: T::ZERO,
                form: QUADS,
            },
            radius: f64::NAN,
            keys: Vec::with_capacity(queries),
            words: Array::zeroed(padded / GROUP * words)?,
            biases: Array::zeroed(padded * words)?,
            radii: vec![0.0; padded],
            errors: vec![0.0; padded],
            limits: vec![0; padded],
            leaf_words: Array::zeroed(words + 1)?,
            prefix: Prefix::new(0),
            passed: vec![0; padded],
            converted: Converted::new(),
            meter: PairMeter::new(queries, columns)?,
        })
    }

    /// Starts a tile of packed `queries` in a tree, and returns their centre.
    pub fn begin(&mut self, queries: &[T], tree: &TreeView<T>) -> &[T] {
        self.radius = f64::NAN;
        self.converted = Converted::new();
        &self.survey.insert(Survey::new(queries, tree)).center
    }

    /// Takes the keys of all thresholds, and fits the grid to them if it no longer suits.
    #[inline(never)]
    pub fn update<S: Simd>(&mut self, simd: S, queries: &[T], keys: impl Iterator<Item = T>) {
        self.keys.clear();
        self.keys.extend(keys);
        let radius = median(sampled(self.keys.len()).map(|query| self.keys[query].widen())).sqrt();
        if self.radius.is_nan() || radius < REFIT * self.radius {
            self.radius = radius;
            self.fit = self
                .survey
                .as_ref()
                .expect("a tile has begun")
                .fit::<S>(radius);
            match self.fit.form {
                PAIRS if is_narrow::<S>() => self.encode_queries::<S, PAIRS>(simd, queries),
                _ => self.encode_queries::<S, QUADS>(simd, queries),
            }
        }
        let (columns, scale) = (self.meter.columns, self.fit.scale);
        for (radius, &key) in self.radii.iter_mut().zip(&self.keys) {
            *radius = steps_within(key, columns, scale);
        }
    }

    /// Lowers one query's threshold.
    #[inline(always)]
    fn lower(&mut self, query: usize, key: T) {
        self.keys[query] = key;
        self.radii[query] = steps_within(key, self.meter.columns, self.fit.scale);
    }

    /// The pairs that the last [`Self::sift`] found.
    #[inline(always)]
    pub fn found(&self) -> &[Pair<T>] {
        &self.meter.found
    }

    /// Lowers the threshold of each query that has found a pair, to `key(query)`.
    #[inline(always)]
    pub fn lower_found(&mut self, key: impl Fn(usize) -> T) {
        for pair in 0..self.meter.found.len() {
            let query = self.meter.found[pair].query as usize;
            self.lower(query, key(query));
        }
    }

    /// Finds all pairs whose keys are at most a threshold's, and no padding.
    #[inline(never)]
    pub fn sift<S: Simd>(&mut self, simd: S, queries: &[T], visit: Visit<T>) {
        vectorized!(simd, {
            let mut converted = std::mem::replace(&mut self.converted, Converted::new());
            let points = visit
                .tree
                .leaf(simd, visit.leaf, self.meter.columns, &mut converted);
            let real = differing(simd, &visit.tree.leaf_rows()[visit.leaf], NO_ROW);
            loop {
                match self.fit.form {
                    PAIRS if is_narrow::<S>() => self.test::<S, PAIRS>(simd, points, visit),
                    _ => self.test::<S, QUADS>(simd, points, visit),
                }
                let count = self.keys.len();
                let passes = self.meter.list(simd, &self.passed, count, real);
                if self.prefix.accepts(passes, count * LEAF) {
                    break;
                }
            }
            self.meter
                .measure(simd, (queries, &self.keys), (points, visit.point_keys));
            self.converted = converted;
        });
    }

    #[inline(always)]
    fn grid<S: Simd, const FORM: usize>(survey: &Option<Survey<T>>, fit: Fit<T>) -> Grid<'_, T> {
        Grid {
            center: &survey.as_ref().expect("a tile has begun").center,
            scale: fit.scale,
            max_code: max_code::<S, FORM>(),
        }
    }

    #[inline(never)]
    fn encode_queries<S: Simd, const FORM: usize>(&mut self, simd: S, queries: &[T]) {
        vectorized!(simd, {
            let (columns, padded) = (self.meter.columns, self.radii.len());
            let words = columns.div_ceil(2 * FORM);
            let grid = Self::grid::<S, FORM>(&self.survey, self.fit);
            let (all_words, biases) = (&mut self.words[..], &mut self.biases[..]);
            // The padding is at the centre, so its codes are 0.
            let mut row = vec![T::ZERO; grid.center.len()];
            for (query, values) in queries.chunks_exact(columns).enumerate() {
                row[..columns].copy_from_slice(values);
                let (mut word, mut doubled_bias) = (0, 0);
                let mut squares = f32x16::splat(simd, 0.0);
                for (number, run) in row.as_chunks().0.iter().enumerate() {
                    let codes = grid.encode_query(simd, number * RUN, run);
                    squares = codes.residuals.mul_add(codes.residuals, squares);
                    let negated = codes.negated.as_slice().chunks_exact(2 * FORM);
                    let parts = codes.doubled_bias.as_slice().chunks_exact(2 * FORM);
                    for (negated, parts) in negated.zip(parts).take(words - word) {
                        all_words[query / GROUP * words + word][query % GROUP] =
                            query_word(negated);
                        doubled_bias += parts.iter().sum::<i32>();
                        biases[word * padded + query] =
                            Sums::<S, FORM>::word_of(query_bias(doubled_bias));
                        word += 1;
                    }
                }
                self.errors[query] = code_error(squares.reduce_sum());
            }
            self.prefix = Prefix::new(words);
        });
    }

    /// Fills `passed`.
    #[inline(never)]
    fn test<S: Simd, const FORM: usize>(
        &mut self,
        simd: S,
        points: &[LeafColumn<T>],
        visit: Visit<T>,
    ) {
        vectorized!(simd, {
            let (count, padded, tested) = (self.keys.len(), self.radii.len(), self.prefix.words());
            let grid = Self::grid::<S, FORM>(&self.survey, self.fit);
            let words = &mut self.leaf_words.as_chunks_mut::<FORM>().0[..tested];
            let mut biases = [[0; RUN]; FORM];
            let error = grid.encode_leaf(simd, points, words, &mut biases);

            let mut greatest_error = f32x16::splat(simd, 0.0);
            for first in (0..count).step_by(RUN) {
                let errors = f32x16::from_slice(simd, &self.errors[first..][..RUN]);
                let steps = f32x16::from_slice(simd, &self.radii[first..][..RUN]) + errors + error;
                Sums::<S, FORM>::words_of(limit::<S, FORM>(steps))
                    .store_slice(&mut self.limits[first..][..RUN]);
                greatest_error = greatest_error.max(errors);
            }
            let mut halves = [Sums::<S, FORM>::words_of(i32x16::splat(simd, 0)); 2];
            for (half, keys) in halves.iter_mut().zip(
                visit
                    .point_keys
                    .map_or(&[][..], |keys| keys.as_chunks::<RUN>().0),
            ) {
                let mut radii = [0.0; RUN];
                for (radius, &key) in radii.iter_mut().zip(keys) {
                    *radius = steps_within(key, points.len(), grid.scale);
                }
                let steps =
                    f32x16::from_slice(simd, &radii) + (greatest_error.reduce_max() + error);
                *half = Sums::<S, FORM>::words_of(limit::<S, FORM>(steps));
            }
            let leaf = CodedLeaf {
                words,
                biases: Sums::load(simd, &biases),
                limits: Sums::from_halves(halves),
            };

            let groups = count.div_ceil(GROUP);
            let mut lines = visit.tree.leaf_bytes(visit.next).chunks_exact(64);
            let lines_a_group = lines.len().div_ceil(groups).min(tested);
            let all_words = self.words.chunks_exact(self.prefix.all);
            let all_biases = self.biases[(tested - 1) * padded..].as_chunks().0;
            let terms = all_words.zip(all_biases).zip(self.limits.as_chunks().0);
            for (((words, biases), limits), passed) in
                terms.zip(&mut self.passed.as_chunks_mut().0[..groups])
            {
                (lines.by_ref().take(lines_a_group)).for_each(|line| prefetch(&line[0]));
                let group = Group {
                    words,
                    biases,
                    limits,
                };
                // Each part has as many sums as the registers hold.
                if !is_narrow::<S>() {
                    leaf.test::<GROUP>(simd, group, 0, passed);
                } else if FORM == PAIRS {
                    leaf.test::<4>(simd, group, 0, passed);
                    leaf.test::<4>(simd, group, 4, passed);
                } else {
                    for first in (0..GROUP).step_by(2) {
                        leaf.test::<2>(simd, group, first, passed);
                    }
                }
            }
        });
    }
}

/// The radius of a threshold's `key`, in steps.
#[inline(always)]
fn steps_within<T: Real>(key: T, columns: usize, scale: T) -> f32 {
    (reach(key, columns) * scale).widen() as f32
}

struct CodedLeaf<'a, S: Simd, const FORM: usize> {
    words: &'a [[Line; FORM]],
    biases: Sums<S, FORM>,
    limits: Sums<S, FORM>,
}

#[derive(Clone, Copy)]
struct Group<'a> {
    words: &'a [[i32; GROUP]],
    biases: &'a [i32; GROUP],
    limits: &'a [i32; GROUP],
}

impl<S: Simd, const FORM: usize> CodedLeaf<'_, S, FORM> {
    /// Tests the `Q` queries of a group from `first` on.
    #[inline(always)]
    fn test<const Q: usize>(&self, simd: S, group: Group, first: usize, passed: &mut [u32; GROUP]) {
        let mut sums = [self.biases; Q];
        for (q, sums) in sums.iter_mut().enumerate() {
            *sums = sums.plus(Sums::splat(simd, group.biases[first + q]));
        }
        for (points, queries) in self.words.iter().zip(group.words) {
            let points = Sums::load(simd, points);
            for q in 0..Q {
                sums[q] = sums[q].add_products(points, queries[first + q]);
            }
        }
        for q in 0..Q {
            let limits = self.limits.max(Sums::splat(simd, group.limits[first + q]));
            passed[first + q] = sums[q].at_most(limits);
        }
    }
}

/// How many words to test. It follows the share of pairs that pass, from leaf to leaf.
struct Prefix {
    all: usize,
    length: f32,
    /// A length just above one that failed. It sinks slowly.
    floor: f32,
}

impl Prefix {
    /// At this share, one more word costs about what it saves.
    const SHARE: f32 = 0.0015;
    const GAIN: f32 = 0.03;
    const SINKING: f32 = 0.999;

    fn new(all: usize) -> Self {
        Self {
            all,
            length: all as f32,
            floor: 1.0,
        }
    }

    #[inline(always)]
    fn words(&self) -> usize {
        (self.length + 0.5) as usize
    }

    /// Learns from a test. Returns false if so many pairs passed that it should be made again.
    #[inline(always)]
    fn accepts(&mut self, passes: usize, pairs: usize) -> bool {
        let excess = (passes as f32 + 1.0) / (Self::SHARE * pairs as f32 + 1.0);
        let all = self.all as f32;
        if excess > 10.0 && self.words() < self.all {
            self.floor = all.min(self.length * 1.1 + 1.0);
            self.length = all;
            return false;
        }
        self.floor = (self.floor * Self::SINKING).max(1.0);
        let change = Self::GAIN * (excess - 1.0).min(3.0);
        self.length = (self.length * (1.0 + change)).clamp(self.floor, all);
        true
    }
}

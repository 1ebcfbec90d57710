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
//! 2. It tests only as many words as rule out nearly all pairs.
//! 3. In a graph the points have thresholds as well, and a pair passes if it is within either.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::coded_leaf::{CodedLeaf, GROUP, Group, PART, part_words};
use super::fitting::{Fit, Survey, typical_key};
use super::pairs::{Pair, PairMeter, Passed, Selection};
use super::prefix::Prefix;
use crate::cpu::codes::{
    Grid, Line, PAIRS, QUADS, RUN, Sums, code_error, max_code, query_bias, query_word, reach,
};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::memory::Array;
use crate::support::simd::{differing, is_narrow, prefetch, transpose_rows, vectorized};
use crate::tree::{Converted, LEAF, LeafColumn, TreeView};

/// The grid is fitted again when the typical radius has fallen to this share.
const REFIT: f64 = 0.8;

pub(in crate::cpu) struct WideFilter<T: Real> {
    survey: Option<Survey<T>>,
    fit: Fit<T>,
    /// The typical radius that the grid suits. It is NaN before the first fit.
    radius: f64,
    thresholds: Vec<T::Candidate>,
    /// For each group of queries and each word: that word of each query.
    words: Array<[i32; GROUP]>,
    /// For each word and each query: its bias in that word's part, if the test ends with that word.
    biases: Array<i32>,
    /// For each group of queries: their biases in each whole part.
    part_biases: Vec<[i32; GROUP]>,
    /// Each query's radius and the error of its codes, in steps.
    radii: Vec<f32>,
    errors: Vec<f32>,
    limits: Vec<i32>,
    leaf_words: Array<Line>,
    prefix: Prefix,
    passed: Vec<Passed>,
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
        // The last term is for a copy of the queries that share a grid.
        (columns + columns / PART + 8) * size_of::<i32>()
            + PairMeter::<T>::BYTES_PER_QUERY
            + columns * size_of::<T>()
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
            thresholds: Vec::with_capacity(queries),
            words: Array::zeroed(padded / GROUP * words)?,
            biases: Array::zeroed(padded * words)?,
            part_biases: vec![[0; GROUP]; padded / GROUP * (columns / PART)],
            radii: vec![0.0; padded],
            errors: vec![0.0; padded],
            limits: vec![0; padded],
            leaf_words: Array::zeroed(words + 3 + columns / PART)?,
            prefix: Prefix::new(0),
            passed: vec![Passed::default(); padded],
            converted: Converted::new(),
            meter: PairMeter::new(queries, columns)?,
        })
    }

    /// Starts a tile of queries.
    pub fn begin(&mut self, survey: Survey<T>) {
        self.radius = f64::NAN;
        self.converted = Converted::new();
        self.survey = Some(survey);
    }

    /// Takes all thresholds, and fits the grid to them if it no longer suits.
    #[inline(never)]
    pub fn update<S: Simd>(
        &mut self,
        simd: S,
        queries: &[T],
        thresholds: impl Iterator<Item = T::Candidate>,
    ) {
        self.thresholds.clear();
        self.thresholds.extend(thresholds);
        let radius = typical_key(self.thresholds.len(), |query| {
            T::key(self.thresholds[query])
        })
        .sqrt();
        if self.radius.is_nan() || radius < REFIT * self.radius {
            self.radius = radius;
            let survey = self.survey.as_ref().expect("a tile has begun");
            self.use_grid(simd, queries, survey.fit::<S>(radius));
        }
        let (columns, scale) = (self.meter.columns, self.fit.scale);
        for (radius, &threshold) in self.radii.iter_mut().zip(&self.thresholds) {
            *radius = steps_within(T::key(threshold), columns, scale);
        }
    }

    /// The radii must be updated afterwards.
    pub(super) fn use_grid<S: Simd>(&mut self, simd: S, queries: &[T], fit: Fit<T>) {
        self.fit = fit;
        match fit.form {
            PAIRS if is_narrow::<S>() => self.encode_queries::<S, PAIRS>(simd, queries),
            _ => self.encode_queries::<S, QUADS>(simd, queries),
        }
    }

    /// The pairs that the last [`Self::sift`] found.
    #[inline(always)]
    pub fn found(&self) -> &[Pair<T>] {
        self.meter.found()
    }

    /// Lowers the threshold of each query that has found a pair, to `threshold(query)`.
    #[inline(always)]
    pub fn lower_found(&mut self, threshold: impl Fn(usize) -> T::Candidate) {
        let (columns, scale) = (self.meter.columns, self.fit.scale);
        let (thresholds, radii) = (&mut self.thresholds[..], &mut self.radii[..]);
        for query in self.meter.found().iter().map(|pair| pair.query as usize) {
            let threshold = threshold(query);
            thresholds[query] = threshold;
            radii[query] = steps_within(T::key(threshold), columns, scale);
        }
    }

    /// Finds all pairs within a threshold, some that only tie with one, and no padding.
    #[inline(never)]
    pub fn sift<S: Simd>(&mut self, simd: S, queries: &[T], visit: Visit<T>) {
        vectorized!(simd, {
            let mut converted = std::mem::replace(&mut self.converted, Converted::new());
            let points = visit
                .tree
                .leaf(simd, visit.leaf, self.meter.columns, &mut converted);
            let rows = &visit.tree.leaf_rows()[visit.leaf];
            let real = differing(simd, rows, NO_ROW);
            let count = self.thresholds.len();
            let passed = loop {
                let len = match self.fit.form {
                    PAIRS if is_narrow::<S>() => self.test::<S, PAIRS>(simd, points, real, visit),
                    _ => self.test::<S, QUADS>(simd, points, real, visit),
                };
                let passed = &self.passed[..len];
                let pairs: u32 = passed.iter().map(|passed| passed.lanes.count_ones()).sum();
                if self.prefix.accepts(pairs as usize, count * LEAF) {
                    break passed;
                }
            };
            let (queries, points) = (
                (queries, &self.thresholds[..]),
                (points, rows, visit.point_keys),
            );
            self.meter.measure(simd, passed, queries, points);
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
            let count = queries.len() / columns;
            let mut by_column = vec![[T::ZERO; RUN]; columns];
            for first in (0..count).step_by(RUN) {
                // Each query has a lane, and the last one fills the rest.
                let row =
                    |lane: usize| &queries[(first + lane).min(count - 1) * columns..][..columns];
                transpose_rows(simd, row, [RUN, columns], by_column.as_flattened_mut());
                let mut doubled_biases = i32x16::splat(simd, 0);
                let mut squares = f32x16::splat(simd, 0.0);
                for word in 0..words {
                    // A column that a word lacks has the code 0.
                    let mut negated = [[0; RUN]; 4];
                    for (byte, negated) in negated[..2 * FORM].iter_mut().enumerate() {
                        let column = 2 * FORM * word + byte;
                        let Some(values) = by_column.get(column) else {
                            break;
                        };
                        let center = &[grid.center[column]; RUN];
                        let codes = Grid { center, ..grid }.encode_query(simd, 0, values);
                        squares = codes.residuals.mul_add(codes.residuals, squares);
                        doubled_biases += codes.doubled_bias;
                        codes.negated.store_slice(negated);
                    }
                    let (mut coded, mut bias) = ([0; RUN], doubled_biases.to_array());
                    for lane in 0..RUN {
                        let codes = [
                            negated[0][lane],
                            negated[1][lane],
                            negated[2][lane],
                            negated[3][lane],
                        ];
                        coded[lane] = query_word(&codes[..2 * FORM]);
                        bias[lane] = Sums::<S, FORM>::word_of(query_bias(bias[lane]));
                    }
                    for (group, coded) in (first / GROUP..).zip(coded.as_chunks().0) {
                        all_words[group * words + word] = *coded;
                    }
                    biases[word * padded + first..][..RUN].copy_from_slice(&bias);
                    if (word + 1) % part_words::<FORM>() == 0 && word + 1 < words {
                        for (group, bias) in (first / GROUP..).zip(bias.as_chunks().0) {
                            self.part_biases[group * (columns / PART) + 2 * word / PART] = *bias;
                        }
                        doubled_biases = i32x16::splat(simd, 0);
                    }
                }
                self.errors[first..][..RUN].copy_from_slice(&squares.to_array().map(code_error));
            }
            self.prefix = Prefix::new(words);
        });
    }

    /// Lists in `passed` the queries for which some `real` points pass, and returns their number.
    #[inline(never)]
    fn test<S: Simd, const FORM: usize>(
        &mut self,
        simd: S,
        points: &[LeafColumn<T>],
        real: u32,
        visit: Visit<T>,
    ) -> usize {
        vectorized!(simd, {
            let (count, padded, tested) =
                (self.thresholds.len(), self.radii.len(), self.prefix.words());
            let grid = Self::grid::<S, FORM>(&self.survey, self.fit);
            let mut leaf =
                CodedLeaf::<S, FORM>::new(simd, grid, (points, real), tested, &mut self.leaf_words);

            let mut greatest_error = f32x16::splat(simd, 0.0);
            let radii = self
                .radii
                .as_chunks::<RUN>()
                .0
                .iter()
                .take(count.div_ceil(RUN));
            let terms = radii.zip(self.errors.as_chunks::<RUN>().0);
            for ((radii, errors), limits) in terms.zip(self.limits.as_chunks_mut::<RUN>().0) {
                let errors = f32x16::from_slice(simd, errors);
                leaf.limits(f32x16::from_slice(simd, radii) + errors)
                    .store_slice(limits);
                greatest_error = greatest_error.max(errors);
            }
            if let Some(keys) = visit.point_keys {
                let mut radii = [greatest_error.reduce_max(); LEAF];
                for (radius, &key) in radii.iter_mut().zip(keys) {
                    *radius += steps_within(key, points.len(), grid.scale);
                }
                let (low, high) = radii.split_at(RUN);
                leaf.set_radii([
                    f32x16::from_slice(simd, low),
                    f32x16::from_slice(simd, high),
                ]);
            }

            let groups = count.div_ceil(GROUP);
            let mut lines = visit.tree.leaf_bytes(visit.next).chunks_exact(64);
            let lines_a_group = lines.len().div_ceil(groups).min(tested);
            let last_biases = &self.biases[(tested - 1) * padded..].as_chunks().0[..groups];
            let (words, limits) = (&self.words[..], &self.limits.as_chunks().0[..groups]);
            let (all, parts) = (self.prefix.all, points.len() / PART);
            let early = (tested - 1) / part_words::<FORM>();
            let part_biases = &self.part_biases[..];
            let mut passed = Selection::of(&mut self.passed);
            for number in 0..groups {
                (lines.by_ref().take(lines_a_group)).for_each(|line| prefetch(&line[0]));
                let group = Group {
                    first: number * GROUP,
                    words: &words[number * all..][..tested],
                    early_biases: &part_biases[number * parts..][..early],
                    last_biases: &last_biases[number],
                    limits: &limits[number],
                };
                leaf.test(simd, group, &mut passed);
            }
            // The last group may have padding.
            let is_real = |passed: &Passed| (passed.query as usize) < count;
            passed
                .items()
                .iter()
                .rposition(is_real)
                .map_or(0, |last| last + 1)
        })
    }
}

/// The radius of a threshold's `key`, in steps.
#[inline(always)]
fn steps_within<T: Real>(key: T, columns: usize, scale: T) -> f32 {
    (reach(key.max(T::ZERO), columns) * scale).widen() as f32
}

//! Tests a leaf's codes against those of a group of wide queries.
//!
//! ```text
//! for each query of the group:
//!     total = 0
//!     for each part of the columns:
//!         total += the kernel's sums over that part, shifted down
//!     list the points whose totals are within the query's limit or their own
//! ```
//!
//! 1. A 16-bit sum over many columns would wrap, or need a coarse grid. So each part has its own.
//! 2. The shift makes room for the total. It is 0 where there is one part, as with 32-bit sums.
//! 3. Several queries share each load of the leaf's words: as many as the registers hold sums for.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::pairs::{Passed, Selection};
use crate::cpu::codes::{Grid, Line, PAIRS, Sums, code_error, limit};
use crate::support::float::Real;
use crate::support::simd::is_narrow;
use crate::tree::LeafColumn;

/// The queries whose words lie side by side.
pub(super) const GROUP: usize = 8;
/// The columns in a part of the form [`PAIRS`].
pub(super) const PART: usize = 128;

/// The words in a part.
#[inline(always)]
pub(super) const fn part_words<const FORM: usize>() -> usize {
    match FORM {
        PAIRS => PART / 2,
        _ => usize::MAX / 4,
    }
}

pub(super) struct CodedLeaf<'a, S: Simd, const FORM: usize> {
    words: &'a [[Line; FORM]],
    /// Those of each part.
    biases: &'a [[Line; FORM]],
    /// It is even, and 2 to its power is at least the number of parts.
    shift: u32,
    /// A bound on the error of any point's codes, in steps.
    error: f32,
    limits: Sums<S, FORM>,
    /// A bit for each point that is no padding.
    real: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    /// The number of its first query.
    pub first: usize,
    pub words: &'a [[i32; GROUP]],
    /// For each part but the last, and then for the last.
    pub early_biases: &'a [[i32; GROUP]],
    pub last_biases: &'a [i32; GROUP],
    pub limits: &'a [i32; GROUP],
}

impl<'a, S: Simd, const FORM: usize> CodedLeaf<'a, S, FORM> {
    /// Encodes the leading words of some `points`. The `room` takes a line more for each part.
    #[inline(always)]
    pub fn new<T: Real>(
        simd: S,
        grid: Grid<T>,
        (points, real): (&[LeafColumn<T>], u32),
        words: usize,
        room: &'a mut [Line],
    ) -> Self {
        let parts = words.div_ceil(part_words::<FORM>());
        let (words, biases) = room.as_chunks_mut().0[..words + parts].split_at_mut(words);
        let mut squares = 0.0;
        for (part, words) in words.chunks_mut(part_words::<FORM>()).enumerate() {
            let center = &grid.center[part * PART..];
            let grid = Grid { center, ..grid };
            let error = grid.encode_leaf(simd, &points[part * PART..], words, &mut biases[part]);
            squares += error * error;
        }
        Self {
            words,
            biases,
            shift: parts.next_power_of_two().ilog2().next_multiple_of(2),
            error: code_error(squares),
            limits: Self::zeros(simd),
            real,
        }
    }

    #[inline(always)]
    fn zeros(simd: S) -> Sums<S, FORM> {
        Sums::splat(simd, Sums::<S, FORM>::word_of(0))
    }

    /// The limits of the totals, from radii in steps that include the errors of the queries' codes.
    #[inline(always)]
    pub fn limits(&self, radii: f32x16<S>) -> i32x16<S> {
        let unit = 1.0 / (1 << (self.shift / 2)) as f32;
        Sums::<S, FORM>::words_of(limit::<S, FORM>((radii + self.error) * unit))
    }

    /// Lets a point pass within its own radius too.
    #[inline(always)]
    pub fn set_radii(&mut self, radii: [f32x16<S>; 2]) {
        self.limits = Sums::from_halves([self.limits(radii[0]), self.limits(radii[1])]);
    }

    #[inline(always)]
    pub fn test(&self, simd: S, group: Group, passed: &mut Selection<Passed>) {
        if !is_narrow::<S>() {
            self.test_some::<GROUP>(simd, group, 0, passed);
        } else if FORM == PAIRS {
            self.test_some::<4>(simd, group, 0, passed);
            self.test_some::<4>(simd, group, 4, passed);
        } else {
            for first in (0..GROUP).step_by(2) {
                self.test_some::<2>(simd, group, first, passed);
            }
        }
    }

    /// Tests the `Q` queries of a group from `first` on.
    #[inline(always)]
    fn test_some<const Q: usize>(
        &self,
        simd: S,
        group: Group,
        first: usize,
        passed: &mut Selection<Passed>,
    ) {
        let mut totals = [Self::zeros(simd); Q];
        if FORM != PAIRS || self.shift == 0 {
            totals = self.sums(simd, 0, (group.words, group.last_biases), first);
        } else {
            for part in 0..self.biases.len() {
                let biases = group.early_biases.get(part).unwrap_or(group.last_biases);
                let sums = self.sums::<Q>(simd, part, (group.words, biases), first);
                for q in 0..Q {
                    totals[q] = totals[q].plus_shifted(sums[q], self.shift);
                }
            }
        }
        for (q, totals) in (first..).zip(totals) {
            let limits = self.limits.max(Sums::splat(simd, group.limits[q]));
            let lanes = totals.at_most(limits) & self.real;
            let query = (group.first + q) as u32;
            passed.push_if(Passed { query, lanes }, lanes != 0);
        }
    }

    /// The sums over one part, for `Q` queries from `first` on.
    #[inline(always)]
    fn sums<const Q: usize>(
        &self,
        simd: S,
        part: usize,
        (words, biases): (&[[i32; GROUP]], &[i32; GROUP]),
        first: usize,
    ) -> [Sums<S, FORM>; Q] {
        let mut sums = [Sums::load(simd, &self.biases[part]); Q];
        for (q, sums) in sums.iter_mut().enumerate() {
            *sums = sums.plus(Sums::splat(simd, biases[first + q]));
        }
        let start = part * part_words::<FORM>();
        let end = self.words.len().min(start + part_words::<FORM>());
        for (points, queries) in self.words[start..end].iter().zip(&words[start..end]) {
            let points = Sums::load(simd, points);
            for q in 0..Q {
                sums[q] = sums[q].add_products(points, queries[first + q]);
            }
        }
        sums
    }
}

//! A part of the tree that is still to be split.

use fearless_simd::Simd;

use super::parameters::{BuildParameters, Splitting};
use super::shared_split::shared_split;
use super::split::{ColumnRule, Segment, split};
use super::wide::Gathered;
use crate::support::float::Real;
use crate::support::simd::{dispatch, vectorized};
use crate::tree::layout::LEAF;

pub(super) struct Subtree<'a, T> {
    /// For a wide table, which of its columns the segments hold.
    pub gathered: Option<Gathered<'a, T>>,
    pub here: Segment<'a, T>,
    pub spare: Segment<'a, T>,
    /// Whether `here` is the array that the tree keeps.
    pub in_place: bool,
    /// For each leaf, the split between it and the leaf before.
    pub values: &'a mut [T],
    pub columns: &'a mut [u16],
    /// Its size without the padding.
    pub points: usize,
    pub level: usize,
}

impl<'a, T: Real> Subtree<'a, T> {
    pub fn swap_arrays(&mut self) {
        std::mem::swap(&mut self.here, &mut self.spare);
        self.in_place = !self.in_place;
    }

    pub fn leaves(&self) -> usize {
        self.values.len()
    }

    pub fn left_leaves(&self) -> usize {
        self.leaves().next_power_of_two() / 2
    }

    /// Makes its top split on this many threads. `sides` is scratch space.
    pub fn split(
        mut self,
        parameters: BuildParameters,
        threads: usize,
        sides: &mut Vec<u32>,
    ) -> [Self; 2] {
        let (token, left) = (parameters.token, self.left_leaves() * LEAF);
        if threads == 1 {
            dispatch!(token, simd => self.split_top(simd, parameters, sides));
        } else {
            let column = dispatch!(token, simd => self.choose(simd, parameters, threads));
            let value = shared_split(token, threads, &self.here, &mut self.spare, column, left);
            self.record(column, value);
        }
        self.into_halves()
    }

    /// Makes all its splits, and returns its part of the array that the tree keeps.
    pub fn finish(mut self, parameters: BuildParameters, sides: &mut Vec<u32>) -> Segment<'a, T> {
        let borrowed = Subtree {
            here: self.here.reborrow(),
            spare: self.spare.reborrow(),
            values: self.values,
            columns: self.columns,
            ..self
        };
        dispatch!(parameters.token, simd => borrowed.split_all(simd, parameters, sides));
        if self.in_place { self.here } else { self.spare }
    }

    fn split_all(mut self, simd: impl Simd, parameters: BuildParameters, sides: &mut Vec<u32>) {
        if self.leaves() > 1 {
            self.split_top(simd, parameters, sides);
            if self.leaves() > 2 || !self.in_place {
                let [left, right] = self.into_halves();
                left.split_all(simd, parameters, sides);
                right.split_all(simd, parameters, sides);
            }
        } else if !self.in_place {
            (self.spare.coordinates).copy_from_slice(self.here.coordinates);
            self.spare.rows.copy_from_slice(self.here.rows);
        }
    }

    #[inline(never)]
    fn split_top(&mut self, simd: impl Simd, parameters: BuildParameters, sides: &mut Vec<u32>) {
        vectorized!(simd, {
            let (column, left) = (self.choose(simd, parameters, 1), self.left_leaves() * LEAF);
            let moved = match self.gathered {
                Some(gathered) if gathered.is_used_up() => 0,
                _ => self.here.columns,
            };
            let value = split(
                simd,
                &self.here,
                &mut self.spare,
                column,
                left,
                moved,
                sides,
            );
            self.record(column, value);
        });
    }

    /// The column of `here` by which to split.
    #[inline(always)]
    fn choose(&mut self, simd: impl Simd, parameters: BuildParameters, threads: usize) -> usize {
        let rule = match parameters.splitting {
            _ if self.level >= parameters.top_depth => ColumnRule::MostSpread,
            Splitting::Cyclic => ColumnRule::InTurn(self.level),
            Splitting::LongestSide => ColumnRule::LongestSide,
        };
        if let Some(gathered) = &mut self.gathered
            && gathered.refresh(parameters.token, threads, rule, &mut self.here, self.points)
        {
            return 0;
        }
        rule.choose(simd, &self.here, self.points)
    }

    /// Records the top split, which has moved the points to `spare`.
    #[inline(always)]
    fn record(&mut self, column: usize, value: T) {
        let (between, gathered) = (self.left_leaves(), self.gathered.as_ref());
        self.columns[between] = gathered.map_or(column as u16, |gathered| gathered.columns[column]);
        self.values[between] = value;
        self.swap_arrays();
    }

    #[inline(always)]
    fn into_halves(self) -> [Self; 2] {
        let (left_leaves, gathered) = (self.left_leaves(), self.gathered);
        let (in_place, level, left) = (self.in_place, self.level + 1, left_leaves * LEAF);
        let half = |here, spare, values, columns, points| Self {
            gathered,
            here,
            spare,
            in_place,
            values,
            columns,
            points,
            level,
        };
        let (here, spare) = (self.here.split_at(left), self.spare.split_at(left));
        let values = self.values.split_at_mut(left_leaves);
        let columns = self.columns.split_at_mut(left_leaves);
        [
            half(here.0, spare.0, values.0, columns.0, left),
            half(here.1, spare.1, values.1, columns.1, self.points - left),
        ]
    }
}

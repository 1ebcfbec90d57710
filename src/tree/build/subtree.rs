//! A part of the tree that is still to be split, and how threads share the splitting.

use fearless_simd::Simd;

use super::parameters::{BuildParameters, GRAIN, Splitting};
use super::shared_split::shared_split;
use super::split::{ColumnRule, Segment, split};
use super::wide::Gathered;
use crate::support::float::Real;
use crate::support::parallel;
use crate::support::simd::dispatch;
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

impl<T: Real> Subtree<'_, T> {
    pub fn swap_arrays(&mut self) {
        std::mem::swap(&mut self.here, &mut self.spare);
        self.in_place = !self.in_place;
    }

    /// Splits level by level until the threads can share the subtrees evenly. While there are fewer
    /// subtrees than threads, several threads share each split.
    pub fn split_in_parallel(self, parameters: BuildParameters) {
        let least = GRAIN.max(self.here.coordinates.len() / self.values.len());
        let small = match parameters.threads {
            1 => usize::MAX,
            threads => parallel::job_size(self.here.coordinates.len(), threads, least),
        };
        let (mut large, mut ready) = (vec![self], vec![]);
        loop {
            ready.extend(large.extract_if(.., |subtree| subtree.here.coordinates.len() <= small));
            if large.is_empty() || parameters.progress.is_cancelled() {
                break;
            }
            let total: usize = large.iter().map(|subtree| subtree.points).sum();
            let halves = parallel::map(parameters.threads, large.into_iter(), |mut subtree| {
                let share = (parameters.threads as f64 * subtree.points as f64 / total as f64)
                    .round() as usize;
                let threads = share
                    .min(subtree.here.coordinates.len() / (8 * GRAIN))
                    .max(1);
                let (token, left) = (parameters.token, subtree.left_leaves() * LEAF);
                let column = dispatch!(token, simd => subtree.choose(simd, parameters, threads));
                let value = shared_split(
                    token,
                    threads,
                    &subtree.here,
                    &mut subtree.spare,
                    column,
                    left,
                );
                subtree.into_halves(column, value)
            });
            large = halves.into_iter().flatten().collect();
        }
        ready.sort_by_key(|subtree| std::cmp::Reverse(subtree.points));
        parallel::map(parameters.threads, ready.into_iter(), |subtree| {
            dispatch!(parameters.token, simd => subtree.finish(simd, parameters));
        });
    }

    #[inline(always)]
    fn finish(self, simd: impl Simd, parameters: BuildParameters) {
        let (mut waiting, mut sides) = (vec![self], vec![]);
        while let Some(mut subtree) = waiting.pop()
            && !parameters.progress.is_cancelled()
        {
            if subtree.values.len() > 1 {
                let (column, left) = (
                    subtree.choose(simd, parameters, 1),
                    subtree.left_leaves() * LEAF,
                );
                let value = split(
                    simd,
                    &subtree.here,
                    &mut subtree.spare,
                    column,
                    left,
                    &mut sides,
                );
                waiting.extend(subtree.into_halves(column, value).into_iter().rev());
            } else if !subtree.in_place {
                (subtree.spare.coordinates).copy_from_slice(subtree.here.coordinates);
                subtree.spare.rows.copy_from_slice(subtree.here.rows);
            }
        }
    }

    fn left_leaves(&self) -> usize {
        self.values.len().next_power_of_two() / 2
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

    /// Records a split that has moved the points to `spare`, and returns its sides.
    #[inline(always)]
    fn into_halves(mut self, column: usize, value: T) -> [Self; 2] {
        let (left_leaves, gathered) = (self.left_leaves(), self.gathered);
        self.columns[left_leaves] =
            gathered.map_or(column as u16, |gathered| gathered.columns[column]);
        self.values[left_leaves] = value;
        self.swap_arrays();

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

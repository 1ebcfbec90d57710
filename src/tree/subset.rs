//! Trees of only some points: the valid rows of an input, or a part of another tree.

use super::build::{BuildParameters, GRAIN};
use super::layout::{KdTree, LEAF};
use super::view::TreeView;
use crate::metric::{Metric, Role};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::{collect_vec, reserve, zeroed_vec};
use crate::support::parallel;
use crate::support::rows::{RowSource, Rows};

impl<T: Real> KdTree<T> {
    /// [`Self::build`], but it leaves out the rows that that would refuse.
    pub fn build_valid(
        points: Rows<T>,
        metric: Metric,
        parameters: BuildParameters,
    ) -> Result<Self> {
        let metric = metric.fit::<T>(points.columns())?;
        let skipped = invalid_rows(points, &metric, parameters)?;
        if skipped.is_empty() {
            return Self::build(points, metric, parameters);
        }
        let mut upcoming = skipped.iter().peekable();
        let kept = (0..points.rows() as u32).filter(|row| upcoming.next_if_eq(&row).is_none());
        let kept = collect_vec(kept)?;
        let source = SomeRows(points, &kept);
        let valid = Rows::from_source(&source, kept.len(), points.columns());
        let tree = Self::build_with_rows(valid, Some(&kept), metric, parameters)?;
        Ok(Self { skipped, ..tree })
    }

    /// A tree of the points for which `keep(position, row)` holds. They keep their rows.
    pub fn subset(
        &self,
        keep: impl Fn(usize, usize) -> bool,
        parameters: BuildParameters,
    ) -> Result<Self> {
        let (rows, mut count) = (&self.rows[..self.points], 0);
        let mut positions = zeroed_vec(self.points)?;
        for (position, &row) in rows.iter().enumerate() {
            positions[count] = position as u32;
            count += usize::from(keep(position, row as usize));
        }
        let positions = &positions[..count];
        let labels = collect_vec(positions.iter().map(|&position| rows[position as usize]))?;
        let source = SomePoints(TreeView::new(self), self.columns, positions);
        let points = Rows::from_source(&source, count, self.columns);
        Self::from_coordinates(points, Some(&labels), &self.metric, parameters)
    }

    /// A tree of points that `metric` has already transformed.
    pub fn from_coordinates(
        points: Rows<T>,
        labels: Option<&[u32]>,
        metric: &Metric,
        parameters: BuildParameters,
    ) -> Result<Self> {
        let tree = Self::build_with_rows(points, labels, Metric::minkowski(), parameters)?;
        let metric = metric.clone();
        Ok(Self { metric, ..tree })
    }
}

fn invalid_rows<T: Real>(
    points: Rows<T>,
    metric: &Metric,
    parameters: BuildParameters,
) -> Result<Vec<u32>> {
    let width = metric.tree_columns(points.columns());
    let step = GRAIN.div_ceil(width);
    let starts = (0..points.rows()).step_by(step);
    let parts = parallel::workers(parameters.threads, starts, |starts| -> Result<_> {
        let (mut found, mut block) = (vec![], vec![]);
        for first in starts {
            parameters.progress.check()?;
            block.resize(step.min(points.rows() - first) * width, T::ZERO);
            metric.read(&points, first, &mut block)?;
            for (row, values) in (first..).zip(block.chunks_exact_mut(width)) {
                if metric.transform(values, Role::Points, row).is_err() {
                    reserve(&mut found, 1)?;
                    found.push(row as u32);
                }
            }
        }
        Ok(found)
    });
    let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let mut invalid = collect_vec(parts.into_iter().flatten())?;
    invalid.sort_unstable();
    Ok(invalid)
}

/// An input, and the ascending rows of it that count.
struct SomeRows<'a, T>(Rows<'a, T>, &'a [u32]);

impl<T: Real> RowSource<T> for SomeRows<'_, T> {
    fn read(&self, first: usize, mut into: &mut [T]) -> Result<()> {
        let (Self(points, kept), columns) = (self, self.0.columns());
        for run in kept[first..][..into.len() / columns].chunk_by(|a, b| a + 1 == *b) {
            let part;
            (part, into) = into.split_at_mut(run.len() * columns);
            points.read(run[0] as usize, part)?;
        }
        Ok(())
    }
}

/// A tree, its columns, and the positions in it that count.
struct SomePoints<'a, T>(TreeView<'a, T>, usize, &'a [u32]);

impl<T: Real> RowSource<T> for SomePoints<'_, T> {
    fn read(&self, first: usize, into: &mut [T]) -> Result<()> {
        let Self(tree, columns, positions) = *self;
        for (point, &position) in into.chunks_exact_mut(columns).zip(&positions[first..]) {
            let leaf = tree.leaf(position as usize / LEAF, columns);
            for (slot, column) in point.iter_mut().zip(leaf) {
                *slot = column[position as usize % LEAF];
            }
        }
        Ok(())
    }
}

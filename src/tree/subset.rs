//! Trees of only some points: the valid rows of an input, or parts of other trees.

use super::build::{BuildParameters, GRAIN};
use super::layout::KdTree;
use super::view::TreeView;
use crate::metric::{Frame, Metric, Role};
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::memory::{Array, collect_vec, reserve};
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

    /// A tree of some points of `trees` and of `more` coordinates, whose rows count up from the given
    /// one.
    ///
    /// `label(position, row)` gives a point's new row, if it is kept. Positions run on from tree to
    /// tree. Removed points are never kept.
    pub fn merge(
        trees: &[TreeView<T>],
        metric: &Metric,
        more: Option<(Matrix<T>, u32)>,
        label: impl Fn(usize, u32) -> Option<u32>,
        parameters: BuildParameters,
    ) -> Result<Self> {
        let (more, columns, first_row) = match more {
            Some((more, first_row)) => (more.values, more.columns, first_row),
            None => (&[][..], trees[0].columns, 0),
        };
        let (held, added) = (
            trees.iter().map(|tree| tree.points).sum(),
            more.len() / columns,
        );
        let (mut positions, mut labels) = (Array::zeroed(held)?, Array::zeroed(held + added)?);
        let (positions, labels) = (&mut positions[..], &mut labels[..]);
        let (mut first, mut count) = (0, 0);
        for tree in trees {
            for (position, &row) in (first..).zip(&tree.rows[..tree.points]) {
                let label = (row != NO_ROW).then(|| label(position, row)).flatten();
                (positions[count], labels[count]) = (position as u32, label.unwrap_or(0));
                count += usize::from(label.is_some());
            }
            first += tree.points;
        }
        let labels = &mut labels[..count + added];
        (labels[count..].iter_mut().zip(first_row..)).for_each(|(label, row)| *label = row);
        let source = SomePoints {
            trees,
            columns,
            positions: &positions[..count],
            more,
        };
        let points = Rows::from_source(&source, labels.len(), columns);
        Self::from_coordinates(points, Some(labels), metric, parameters)
    }

    /// A tree whose rows 0, 1 and so on are the points at these `positions`, which run on from tree
    /// to tree.
    pub fn gather(
        trees: &[TreeView<T>],
        metric: &Metric,
        positions: &[u32],
        parameters: BuildParameters,
    ) -> Result<Self> {
        let source = SomePoints {
            trees,
            columns: trees[0].columns,
            positions,
            more: &[],
        };
        let points = Rows::from_source(&source, positions.len(), trees[0].columns);
        Self::from_coordinates(points, None, metric, parameters)
    }

    /// The same points and rows in f64.
    pub fn to_f64(&self, parameters: BuildParameters) -> Result<KdTree<f64>> {
        let view = self.view().in_frame(Frame::wide_of::<T>());
        let metric = self.metric.unrounded();
        let wide = KdTree::merge(&[view], &metric, None, |_, row| Some(row), parameters)?;
        let skipped = collect_vec(self.skipped.iter().copied())?;
        Ok(KdTree { skipped, ..wide })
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

/// The ascending rows that a build would refuse.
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

/// The points at some positions of some trees, tree by tree, and then packed coordinates.
struct SomePoints<'a, T: Real> {
    trees: &'a [TreeView<'a, T>],
    columns: usize,
    positions: &'a [u32],
    more: &'a [T],
}

impl<T: Real> RowSource<T> for SomePoints<'_, T> {
    fn read(&self, first: usize, mut into: &mut [T]) -> Result<()> {
        let (columns, held) = (self.columns, self.positions.len());
        let mut positions =
            &self.positions[first.min(held)..(first + into.len() / columns).min(held)];
        let mut start = 0;
        for tree in self.trees {
            let end = start + tree.points;
            let (here, part);
            (here, positions) =
                positions.split_at(positions.partition_point(|&at| (at as usize) < end));
            (part, into) = into.split_at_mut(here.len() * columns);
            for (point, &position) in part.chunks_exact_mut(columns).zip(here) {
                tree.copy_point(position as usize - start, point);
            }
            start = end;
        }
        into.copy_from_slice(&self.more[first.saturating_sub(held) * columns..][..into.len()]);
        Ok(())
    }
}

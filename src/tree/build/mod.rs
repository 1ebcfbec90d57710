//! Builds the tree by moving the points back and forth between two column-major arrays.
//!
//! ```text
//! copy the points into columns, and pad them to whole leaves
//! split(subtree):
//!     if it is one leaf: done
//!     choose a column
//!     select the value below which the left half's leaves are exactly full
//!     partition every column by that value, into the other array
//!     split(left half); split(right half)
//! compute the boxes, bottom-up
//! ```
//!
//! 1. A subtree owns one segment of both arrays and keeps its points column by column within it, so
//!    a segment of 32 points is a finished leaf.
//! 2. Every partition is stable. Rows stay ascending, which breaks ties by row and keeps the padding
//!    last.

mod select;
mod split;

use fearless_simd::Simd;

use self::split::{ColumnRule, Segment, split};
use super::boxes;
use super::layout::{KdTree, LEAF, depth_for, heap_position, leaves_for};
use crate::metric::{Metric, Role};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::{Array, Plain};
use crate::support::parallel;
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::support::simd::{Token, dispatch};

/// The fewest coordinates that are worth a thread.
pub(super) const GRAIN: usize = 1 << 15;

/// How a split of the top tree picks its column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Splitting {
    /// The columns in turn.
    Cyclic,
    /// The longest side of the box.
    #[default]
    LongestSide,
}

#[derive(Clone, Copy)]
pub(crate) struct BuildParameters<'a> {
    /// How many levels follow `splitting`.
    pub top_depth: usize,
    pub splitting: Splitting,
    pub threads: usize,
    pub token: Token,
    pub progress: &'a Progress,
}

impl<T: Real> KdTree<T> {
    pub fn build(points: Rows<T>, metric: Metric, parameters: BuildParameters) -> Result<Self> {
        Self::build_with_rows(points, None, metric, parameters)
    }

    /// `labels` has the row of each point, unless that is its place in `points`.
    pub fn build_with_rows(
        points: Rows<T>,
        labels: Option<&[u32]>,
        metric: Metric,
        parameters: BuildParameters,
    ) -> Result<Self> {
        debug_assert!(points.columns() > 0);
        let metric = metric.fit::<T>(points.columns())?;
        let width = metric.tree_columns(points.columns());
        let leaves = leaves_for(points.rows());
        let depth = depth_for(leaves);
        let mut coordinates = Array::zeroed(leaves * LEAF * width)?;
        let mut rows = Array::zeroed(leaves * LEAF)?;
        let mut spare_coordinates = Array::zeroed(coordinates.len())?;
        let mut spare_rows = Array::zeroed(rows.len())?;
        let mut values = Array::zeroed(leaves)?;
        let mut columns = Array::zeroed(leaves)?;

        let mut root = Subtree {
            here: Segment::new(&mut coordinates, &mut rows),
            spare: Segment::new(&mut spare_coordinates, &mut spare_rows),
            in_place: true,
            values: &mut values,
            columns: &mut columns,
            points: points.rows(),
            level: 0,
        };
        // Each level swaps the arrays, and most leaves should end in the one that is kept.
        if depth % 2 == 1 {
            root.swap_arrays();
        }
        let has_tiny = transpose(points, &metric, &mut root.here, parameters)?;
        if let Some(labels) = labels {
            root.here.rows[..points.rows()].copy_from_slice(labels);
        }
        root.split_in_parallel(parameters);
        parameters.progress.check()?;
        drop((spare_coordinates, spare_rows));

        Self::over_leaves(
            points.rows(),
            metric,
            (coordinates, rows),
            (&values, &columns),
            has_tiny,
            parameters,
        )
    }

    /// Completes a tree, given its leaves and the split between each leaf and the one before.
    pub(super) fn over_leaves(
        points: usize,
        metric: Metric,
        (coordinates, rows): (Array<T>, Array<u32>),
        (values, columns): (&[T], &[u16]),
        has_tiny: bool,
        parameters: BuildParameters,
    ) -> Result<Self> {
        let (levels, boxes, lowest_rows) = boxes::enclose(
            &coordinates,
            &rows,
            points,
            parameters.threads,
            parameters.token,
        )?;
        Ok(Self {
            points,
            skipped: vec![],
            columns: coordinates.len() / rows.len(),
            metric,
            coordinates,
            rows,
            split_values: heap_order(values, T::INF)?,
            split_columns: heap_order(columns, 0)?,
            boxes,
            lowest_rows,
            levels,
            has_tiny,
        })
    }
}

/// Copies the points into columns and pads them. Returns whether any coordinate is tiny.
fn transpose<T: Real>(
    points: Rows<T>,
    metric: &Metric,
    into: &mut Segment<T>,
    parameters: BuildParameters,
) -> Result<bool> {
    let job_rows = parallel::job_size(points.rows(), parameters.threads, GRAIN / points.columns());
    let padded = into.rows.len();
    let (rows, padding) = into.rows.split_at_mut(points.rows());
    padding.fill(NO_ROW);
    let mut parts: Vec<_> = rows
        .chunks_mut(job_rows)
        .map(|rows| (rows, vec![]))
        .collect();
    for column in into.coordinates.chunks_mut(padded) {
        let (column, padding) = column.split_at_mut(points.rows());
        padding.fill(T::INF);
        for ((_, columns), part) in parts.iter_mut().zip(column.chunks_mut(job_rows)) {
            columns.push(part);
        }
    }
    let jobs = parts.into_iter().enumerate();
    let outcomes = parallel::map(parameters.threads, jobs, |(job, (rows, mut columns))| {
        let first = job * job_rows;
        for (position, row) in rows.iter_mut().enumerate() {
            *row = (first + position) as u32;
        }
        parameters.progress.check()?;
        dispatch!(parameters.token, _simd => transpose_part(&points, metric, first, &mut columns))
    });
    outcomes
        .into_iter()
        .try_fold(false, |any, tiny| Ok(any | tiny?))
}

/// Fills the columns `into` with the points from row `first` on.
#[inline(always)]
fn transpose_part<T: Real>(
    points: &Rows<T>,
    metric: &Metric,
    first: usize,
    into: &mut [&mut [T]],
) -> Result<bool> {
    const CACHED_ROWS: usize = 128;
    let (rows, width) = (into[0].len(), into.len());
    let (mut has_tiny, mut converted) = (false, vec![]);
    for start in (0..rows).step_by(CACHED_ROWS) {
        let (first, count) = (first + start, CACHED_ROWS.min(rows - start));
        let block = match metric.borrow(points) {
            Some(packed) => packed.slice(first, count),
            None => {
                converted.resize(count * width, T::ZERO);
                metric.read(points, first, &mut converted)?;
                if metric.transforms() {
                    for (row, values) in (first..).zip(converted.chunks_exact_mut(width)) {
                        metric.transform(values, Role::Points, row)?;
                    }
                }
                Matrix::new(&converted, count, width)?
            }
        };
        check_finite(block, "points", first)?;
        for &value in block.values {
            has_tiny |= value.is_tiny();
        }
        for (column, coordinates) in into.iter_mut().enumerate() {
            let rows = block.values.chunks_exact(block.columns);
            for (slot, row) in coordinates[start..].iter_mut().zip(rows) {
                *slot = row[column];
            }
        }
    }
    Ok(has_tiny)
}

struct Subtree<'a, T> {
    here: Segment<'a, T>,
    spare: Segment<'a, T>,
    /// Whether `here` is the array that the tree keeps.
    in_place: bool,
    /// For each leaf, the split between it and the leaf before.
    values: &'a mut [T],
    columns: &'a mut [u16],
    /// Its size without the padding.
    points: usize,
    level: usize,
}

impl<T: Real> Subtree<'_, T> {
    fn swap_arrays(&mut self) {
        std::mem::swap(&mut self.here, &mut self.spare);
        self.in_place = !self.in_place;
    }

    /// Splits level by level until the threads can share the subtrees evenly.
    fn split_in_parallel(self, parameters: BuildParameters) {
        let least = GRAIN.max(self.here.coordinates.len() / self.values.len());
        let small = parallel::job_size(self.here.coordinates.len(), parameters.threads, least);
        let (mut large, mut ready) = (vec![self], vec![]);
        while !large.is_empty() && !parameters.progress.is_cancelled() {
            ready.extend(large.extract_if(.., |subtree| subtree.here.coordinates.len() <= small));
            let halves = parallel::map(
                parameters.threads,
                large.into_iter(),
                |subtree| dispatch!(parameters.token, simd => subtree.halve(simd, parameters, &mut vec![])),
            );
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
        while let Some(subtree) = waiting.pop()
            && !parameters.progress.is_cancelled()
        {
            if subtree.values.len() > 1 {
                waiting.extend(
                    subtree
                        .halve(simd, parameters, &mut sides)
                        .into_iter()
                        .rev(),
                );
            } else if !subtree.in_place {
                subtree
                    .spare
                    .coordinates
                    .copy_from_slice(subtree.here.coordinates);
                subtree.spare.rows.copy_from_slice(subtree.here.rows);
            }
        }
    }

    #[inline(always)]
    fn halve(
        mut self,
        simd: impl Simd,
        parameters: BuildParameters,
        sides: &mut Vec<u32>,
    ) -> [Self; 2] {
        let rule = match parameters.splitting {
            _ if self.level >= parameters.top_depth => ColumnRule::MostSpread,
            Splitting::Cyclic => ColumnRule::InTurn(self.level),
            Splitting::LongestSide => ColumnRule::LongestSide,
        };
        let left_leaves = self.values.len().next_power_of_two() / 2;
        let left = left_leaves * LEAF;
        let column = rule.choose(simd, &self.here, self.points);
        self.columns[left_leaves] = column as u16;
        self.values[left_leaves] = split(simd, &self.here, &mut self.spare, column, left, sides);
        self.swap_arrays();

        let (in_place, level) = (self.in_place, self.level + 1);
        let half = |here, spare, values, columns, points| Self {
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

/// Puts the splits in heap order, in which the top levels share a few cache lines.
fn heap_order<V: Plain>(between_leaves: &[V], absent: V) -> Result<Array<V>> {
    let depth = depth_for(between_leaves.len());
    let mut heap = Array::zeroed(1 << depth)?;
    heap.fill(absent);
    let positions = &mut heap[..];
    for (leaf, &value) in between_leaves.iter().enumerate().skip(1) {
        positions[heap_position(leaf, depth)] = value;
    }
    Ok(heap)
}

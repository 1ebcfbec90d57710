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
//! 3. With many columns only a few move, as `wide.rs` shows. `schedule.rs` has the threads.

mod input;
mod parameters;
mod schedule;
mod select;
mod shared_split;
mod split;
mod subtree;
mod wide;

use self::input::transpose;
pub(crate) use self::parameters::BuildParameters;
pub(super) use self::parameters::GRAIN;
pub use self::parameters::Splitting;
use self::schedule::Part;
use self::split::Segment;
use self::subtree::Subtree;
use self::wide::{Filler, Gathered};
use super::boxes::Nodes;
use super::layout::{KdTree, LEAF, depth_for, heap_position, leaves_for};
use crate::metric::Metric;
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::matrix::{Matrix, check_finite};
use crate::support::memory::{Array, Plain};
use crate::support::rows::Rows;

/// From this many columns on, moving them all at every split takes longer than gathering a few.
const MIN_WIDE_COLUMNS: usize = 16;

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
        let is_wide = width >= MIN_WIDE_COLUMNS;
        let moved = leaves * LEAF * if is_wide { wide::GATHERED } else { width };
        let mut coordinates = Array::zeroed(leaves * LEAF * width)?;
        let mut gathered = Array::zeroed(if is_wide { moved } else { 0 })?;
        let mut rows = Array::zeroed(leaves * LEAF)?;
        let mut spare_coordinates = Array::zeroed(moved)?;
        let mut spare_rows = Array::zeroed(rows.len())?;
        let mut values = Array::zeroed(leaves)?;
        let mut columns = Array::zeroed(leaves)?;

        let mut nodes = Nodes::new(leaves, width)?;

        // A converted wide table lies where the leaves go, so they can be filled only at the end.
        let in_place = metric.borrow(&points).filter(|_| labels.is_none());
        let fills_later = is_wide && in_place.is_none();
        let (table, here, wide_leaves) = if fills_later {
            wide::convert(points, &metric, &mut coordinates, parameters)?;
            let converted =
                Matrix::new(&coordinates[..points.rows() * width], points.rows(), width)?;
            (
                metric.borrow(&points).or(Some(converted)),
                &mut gathered[..],
                &mut [][..],
            )
        } else if is_wide {
            (in_place, &mut gathered[..], &mut coordinates[..])
        } else {
            (None, &mut coordinates[..], &mut [][..])
        };
        let mut root = Subtree {
            gathered: table.map(Gathered::new),
            here: Segment::new(here, &mut rows),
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
        let (mut has_tiny, filler) = (
            false,
            Filler {
                points,
                metric: &metric,
            },
        );
        let whole = Part {
            subtree: root,
            nodes: (!fills_later).then(|| nodes.lowest()),
            leaves: wide_leaves,
        };
        let findings = whole.build(parameters, filler, |root, threads| {
            if is_wide {
                let (real, padding) = root.here.rows.split_at_mut(points.rows());
                (real.iter_mut().zip(0..)).for_each(|(slot, row)| *slot = row);
                padding.fill(NO_ROW);
                return Ok(());
            }
            has_tiny = transpose(
                points,
                &metric,
                &mut root.here,
                BuildParameters {
                    threads,
                    ..parameters
                },
            )?;
            if let Some(labels) = labels {
                root.here.rows[..points.rows()].copy_from_slice(labels);
            }
            Ok(())
        })?;
        drop((spare_coordinates, spare_rows, gathered));
        has_tiny |= findings.has_tiny.into_inner();
        if let Some(table) = in_place.filter(|_| findings.has_invalid.into_inner()) {
            check_finite(table, "points", 0)?;
        }
        if fills_later {
            has_tiny = filler.fill_all(&rows, &mut coordinates, parameters)?;
            if let Some(labels) = labels {
                (rows[..points.rows()].iter_mut()).for_each(|row| *row = labels[*row as usize]);
            }
            nodes.enclose_leaves(
                (&coordinates, &rows),
                points.rows(),
                parameters.threads,
                parameters.token,
            );
        }
        nodes.enclose_nodes(parameters.token);
        Self::assemble(
            points.rows(),
            metric,
            (coordinates, rows),
            (&values, &columns),
            has_tiny,
            nodes,
        )
    }

    /// Completes a tree, given its leaves and the split between each leaf and the one before.
    pub(super) fn over_leaves(
        points: usize,
        metric: Metric,
        (coordinates, rows): (Array<T>, Array<u32>),
        splits: (&[T], &[u16]),
        has_tiny: bool,
        parameters: BuildParameters,
    ) -> Result<Self> {
        let mut nodes = Nodes::new(rows.len() / LEAF, coordinates.len() / rows.len())?;
        nodes.enclose_leaves(
            (&coordinates, &rows),
            points,
            parameters.threads,
            parameters.token,
        );
        nodes.enclose_nodes(parameters.token);
        Self::assemble(points, metric, (coordinates, rows), splits, has_tiny, nodes)
    }

    fn assemble(
        points: usize,
        metric: Metric,
        (coordinates, rows): (Array<T>, Array<u32>),
        (values, columns): (&[T], &[u16]),
        has_tiny: bool,
        nodes: Nodes<T>,
    ) -> Result<Self> {
        Ok(Self {
            points,
            skipped: vec![],
            columns: coordinates.len() / rows.len(),
            metric,
            coordinates,
            rows,
            split_values: heap_order(values, T::INF)?,
            split_columns: heap_order(columns, 0)?,
            boxes: nodes.boxes,
            lowest_rows: nodes.lowest_rows,
            levels: nodes.levels,
            has_tiny,
        })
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

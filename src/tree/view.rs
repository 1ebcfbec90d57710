//! A borrowed tree, as the plain slices that inner loops need.

use std::ops::Range;

use super::layout::{BoxColumn, KdTree, LEAF, LeafColumn, WIDTH};
use crate::support::float::Real;
use crate::support::simd::prefetch;

/// What a traversal reads. It holds no search state, so one collector can run through several.
///
/// Some methods take the column count, so that a caller for whom it is a constant can pass that.
#[derive(Clone, Copy)]
pub(crate) struct TreeView<'a, T> {
    columns: usize,
    coordinates: &'a [LeafColumn<T>],
    /// The rows of each leaf's points.
    pub rows: &'a [[u32; LEAF]],
    boxes: &'a [BoxColumn<T>],
    lowest_rows: &'a [[u32; WIDTH]],
    levels: &'a [Range<usize>],
    split_values: &'a [T],
    split_columns: &'a [u16],
}

impl<'a, T: Real> TreeView<'a, T> {
    #[inline(always)]
    pub fn new(tree: &'a KdTree<T>) -> Self {
        Self {
            columns: tree.columns,
            coordinates: tree.coordinates.as_chunks().0,
            rows: tree.rows.as_chunks().0,
            boxes: &tree.boxes,
            lowest_rows: &tree.lowest_rows,
            levels: &tree.levels,
            split_values: &tree.split_values,
            split_columns: &tree.split_columns,
        }
    }

    /// The levels of nodes.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.levels.len()
    }

    #[inline(always)]
    pub fn leaves(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    pub fn leaf(&self, leaf: usize, columns: usize) -> &'a [LeafColumn<T>] {
        debug_assert_eq!(columns, self.columns);
        &self.coordinates[leaf * columns..][..columns]
    }

    /// The boxes of a node's children.
    #[inline(always)]
    pub fn boxes(&self, level: usize, node: usize, columns: usize) -> &'a [BoxColumn<T>] {
        debug_assert!(columns == self.columns && node < self.levels[level].len());
        &self.boxes[(self.levels[level].start + node) * columns..][..columns]
    }

    /// The lowest row under each of a node's children.
    #[inline(always)]
    pub fn lowest_rows(&self, level: usize, node: usize) -> &'a [u32; WIDTH] {
        &self.lowest_rows[self.levels[level].start + node]
    }

    /// A bit for each child that a node has.
    #[inline(always)]
    pub fn children(&self, level: usize, node: usize) -> u32 {
        let below = match level {
            0 => self.leaves(),
            _ => self.levels[level - 1].len(),
        };
        (1 << WIDTH.min(below - node * WIDTH)) - 1
    }

    /// The splits from the root down to the subtree that starts `height` splits above a leaf, as
    /// (column, value, whether the leaf is on the right). No point on the left is above the value,
    /// and none on the right is below it.
    #[inline(always)]
    pub fn splits_above(
        &self,
        leaf: usize,
        height: usize,
    ) -> impl Iterator<Item = (usize, T, bool)> + use<'a, T> {
        let (values, columns) = (self.split_values, self.split_columns);
        let depth = values.len().ilog2() as usize;
        (height..depth).rev().map(move |below| {
            let child = (values.len() + leaf) >> below;
            let column = usize::from(columns[child / 2]);
            (column, values[child / 2], child % 2 == 1)
        })
    }

    #[inline(always)]
    pub fn prefetch_leaf(&self, leaf: usize) {
        prefetch_start(self.leaf(leaf, self.columns).as_flattened());
        prefetch_start(&self.rows[leaf]);
    }

    #[inline(always)]
    pub fn prefetch_boxes(&self, level: usize, node: usize) {
        let boxes = self.boxes(level, node, self.columns);
        prefetch_start(boxes.as_flattened().as_flattened());
    }

    /// Prefetches the leaf or the boxes of child number `child` of a node at `level`.
    #[inline(always)]
    pub fn prefetch_child(&self, level: usize, child: usize) {
        match level {
            0 => self.prefetch_leaf(child),
            _ => self.prefetch_boxes(level - 1, child),
        }
    }
}

/// Prefetches the first lines. The hardware prefetcher takes over on a longer array.
#[inline(always)]
fn prefetch_start<V>(values: &[V]) {
    const LINE: usize = 64;
    const LINES: usize = 32;
    for line in values.chunks_exact(LINE / size_of::<V>()).take(LINES) {
        prefetch(&line[0]);
    }
}

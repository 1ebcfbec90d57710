//! A borrowed tree, as the plain slices that inner loops need.

use std::ops::Range;

use super::layout::{BoxColumn, KdTree, LEAF, LeafColumn, WIDTH};
use crate::support::float::Real;
use crate::support::simd::prefetch_start;

const PREFETCHED_LINES: usize = 32;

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
    pub fn prefetch_leaf(&self, leaf: usize, columns: usize) {
        prefetch_start(self.leaf(leaf, columns), PREFETCHED_LINES);
        prefetch_start(&self.rows[leaf], PREFETCHED_LINES);
    }

    /// Prefetches the leaf or the boxes of child number `child` of a node at `level`.
    #[inline(always)]
    pub fn prefetch_child(&self, level: usize, child: usize, columns: usize) {
        match level {
            0 => self.prefetch_leaf(child, columns),
            _ => prefetch_start(self.boxes(level - 1, child, columns), PREFETCHED_LINES),
        }
    }

    /// The leaf whose cell holds `query`.
    #[inline(always)]
    pub fn home(&self, query: &[T]) -> usize {
        let splits = self.split_values.len();
        (0..splits.ilog2()).fold(1, |node, _| self.descend(node, query)) - splits
    }

    /// [`Self::home`] for each row of `queries`.
    #[inline(always)]
    pub fn homes(&self, queries: &[T], homes: &mut [usize]) {
        let splits = self.split_values.len();
        homes.fill(1);
        // One descent is a chain of dependent loads. Taking many down a level at a time overlaps them.
        for _ in 0..splits.ilog2() {
            for (node, query) in homes.iter_mut().zip(queries.chunks_exact(self.columns)) {
                *node = self.descend(*node, query);
            }
        }
        homes.iter_mut().for_each(|node| *node -= splits);
    }

    #[inline(always)]
    fn descend(&self, split: usize, query: &[T]) -> usize {
        let column = self.split_columns[..self.split_values.len()][split];
        2 * split + usize::from(query[usize::from(column)] > self.split_values[split])
    }
}

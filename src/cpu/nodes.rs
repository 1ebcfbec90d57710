//! The tree as plain slices, for the inner loops.

use std::ops::Range;

use fearless_simd::Simd;

use crate::float::Real;
use crate::simd::prefetch;
use crate::tree::{BoxColumn, LEAF, LeafColumn, Tree, WIDTH};

/// Methods that take `columns` are given a constant where the caller has one.
#[derive(Clone, Copy)]
pub(super) struct Nodes<'a, T> {
    columns: usize,
    cells: &'a [LeafColumn<T>],
    pub rows: &'a [[u32; LEAF]],
    boxes: &'a [BoxColumn<T>],
    lowest_rows: &'a [[u32; WIDTH]],
    levels: &'a [Range<usize>],
}

impl<'a, T: Real> Nodes<'a, T> {
    #[inline(always)]
    pub fn new(tree: &'a Tree<T>) -> Self {
        Self {
            columns: tree.columns,
            cells: tree.cells.as_chunks().0,
            rows: tree.rows.as_chunks().0,
            boxes: &tree.boxes,
            lowest_rows: &tree.lowest_rows,
            levels: &tree.levels,
        }
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.levels.len()
    }

    #[inline(always)]
    pub fn leaf(&self, leaf: usize, columns: usize) -> &'a [LeafColumn<T>] {
        &self.cells[leaf * columns..][..columns]
    }

    #[inline(always)]
    pub fn boxes(&self, level: usize, node: usize, columns: usize) -> &'a [BoxColumn<T>] {
        &self.boxes[(self.levels[level].start + node) * columns..][..columns]
    }

    #[inline(always)]
    pub fn lowest_rows(&self, level: usize, node: usize) -> &'a [u32; WIDTH] {
        &self.lowest_rows[self.levels[level].start + node]
    }

    /// A bit for each child that a node has.
    #[inline(always)]
    pub fn children(&self, level: usize, node: usize) -> u32 {
        let below = if level == 0 {
            self.rows.len()
        } else {
            self.levels[level - 1].len()
        };
        (1 << WIDTH.min(below - node * WIDTH)) - 1
    }

    #[inline(always)]
    pub fn prefetch_leaf(&self, simd: impl Simd, leaf: usize) {
        prefetch_start(simd, self.leaf(leaf, self.columns).as_flattened());
        prefetch_start(simd, &self.rows[leaf]);
    }

    #[inline(always)]
    pub fn prefetch_boxes(&self, simd: impl Simd, level: usize, node: usize) {
        prefetch_start(
            simd,
            self.boxes(level, node, self.columns)
                .as_flattened()
                .as_flattened(),
        );
    }
}

/// The processor follows a longer stretch by itself.
#[inline(always)]
fn prefetch_start<V>(simd: impl Simd, values: &[V]) {
    const LINE: usize = 64;
    const LINES: usize = 32;
    for line in values.chunks_exact(LINE / size_of::<V>()).take(LINES) {
        prefetch(simd, &line[0]);
    }
}

/// The places of the set bits, lowest first.
#[inline(always)]
pub(super) fn bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        place
    })
}

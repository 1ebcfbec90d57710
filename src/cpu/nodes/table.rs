//! How the second tree and its codes lie in memory.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::axes::{Axes, MAX_AXES};
use crate::cpu::codes::{Grid, Line};
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::{Array, cast, cast_mut};
use crate::tree::{BoxColumn, LEAF, TreeView, WIDTH};

/// The points of a node.
pub(super) const NODE: usize = WIDTH * LEAF;
/// The largest code of a point, and that of a query. Two of their products fit 16 bits.
pub(super) const POINT_CODE: i32 = 64;
pub(super) const QUERY_CODE: i32 = 127;

/// A tree of the rotated points, which ends in nodes of codes. It is derived from an index's own tree.
///
/// ```text
/// node      grid | for each word: 16 low sides, 16 high sides | 16 leaves
/// leaf      for each word: 32 pairs of codes | 32 biases                    a line each
/// ```
pub(in crate::cpu) struct NodeCodes {
    pub(super) axes: Axes,
    /// The splits down to the leaves, in heap order from 1.
    pub(super) splits: Array<Split>,
    /// The leading axes that are split at all, and those that are split above the nodes.
    pub(super) split_axes: usize,
    pub(super) box_axes: usize,
    /// The boxes above the nodes of codes, on the `box_axes`, and where each level starts among them.
    pub(super) boxes: Array<BoxColumn<f32>>,
    pub(super) levels: Vec<usize>,
    pub(super) lines: Array<Line>,
    pub(super) points: Points,
}

/// What the points are measured from, in the order of the nodes. Padding fills the last.
pub(super) enum Points {
    /// For each, its coordinates and then the bits of its row, in the index's float type.
    Copied { words: Array<u32>, is_f32: bool },
    /// For each, its position in the index's tree. A mapped index is shared, so it is not copied.
    Positions(Array<u32>),
}

impl Points {
    /// The values that a reader of rows may read beyond the last.
    pub const SPARE: usize = 4;
}

/// Writes the coordinates and then the bits of the row of the point at each position. Padding lies
/// at infinity.
pub(super) fn gather<T: Real, P: Real>(tree: &TreeView<T>, positions: &[u32], into: &mut [P]) {
    for (&position, point) in positions
        .iter()
        .zip(into.chunks_exact_mut(tree.columns + 1))
    {
        let (coordinates, row) = point.split_at_mut(tree.columns);
        if position == NO_ROW {
            coordinates.fill(P::INF);
            cast_mut(row)[0] = NO_ROW;
            continue;
        }
        for (slot, x) in coordinates.iter_mut().zip(tree.point(position as usize)) {
            *slot = P::narrow(x.widen());
        }
        cast_mut(row)[0] = tree.rows[position as usize];
    }
}

/// A query above the value goes right.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(super) struct Split {
    pub value: f32,
    pub axis: u32,
}

/// A node's grid.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(super) struct NodeGrid {
    pub center: [f32; MAX_AXES],
    /// The least and the greatest code of a query. On a side where points are clamped, so is a query.
    pub ranges: [[i8; 2]; MAX_AXES],
    pub scale: f32,
    /// The bound on the error of any point's codes.
    pub error: f32,
    pub unused: [u32; 6],
}

const GRID_LINES: usize = size_of::<NodeGrid>() / size_of::<Line>();

impl NodeGrid {
    #[inline(always)]
    pub fn grid(&self) -> Grid<'_, f32> {
        Grid {
            center: &self.center,
            scale: self.scale,
            max_code: POINT_CODE,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub grid: &'a NodeGrid,
    /// The leaves' boxes, as a query's words are: negated, and each pair twice.
    pub sides: &'a [[Line; 2]],
    pub leaves: &'a [Line],
}

impl<'a> Node<'a> {
    #[inline(always)]
    pub fn of(lines: &'a [Line], words: usize) -> Self {
        let (grid, rest) = lines.split_at(GRID_LINES);
        let (sides, leaves) = rest.split_at(2 * words);
        Self {
            grid: &cast(grid)[0],
            sides: sides.as_chunks().0,
            leaves,
        }
    }
}

impl NodeCodes {
    pub(super) fn lines_in_a_node(words: usize) -> usize {
        GRID_LINES + 2 * words + WIDTH * (words + 1)
    }

    pub(super) fn bytes(&self) -> usize {
        let (Points::Copied { words, .. } | Points::Positions(words)) = &self.points;
        size_of_val(&**words)
            + size_of_val(&*self.lines)
            + size_of_val(&*self.boxes)
            + size_of_val(&*self.splits)
    }

    /// The splits from the root to a leaf.
    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.splits.len().ilog2() as usize
    }

    /// The boxes of the children of a node. Those of `level` 0 have codes.
    #[inline(always)]
    pub(super) fn boxes(&self, level: usize, node: usize) -> &[BoxColumn<f32>] {
        &self.boxes[(self.levels[level] + node) * self.box_axes..][..self.box_axes]
    }

    #[inline(always)]
    pub(super) fn node(&self, node: usize) -> Node<'_> {
        let words = self.axes.words();
        let size = Self::lines_in_a_node(words);
        Node::of(&self.lines[node * size..][..size], words)
    }

    /// The memory of a node's copied points, if it has any.
    pub(super) fn copy_of(&self, node: usize, columns: usize) -> &[u32] {
        let Points::Copied { words, is_f32 } = &self.points else {
            return &[];
        };
        let size = NODE * (columns + 1) * if *is_f32 { 1 } else { 2 };
        words
            .get(node * size..(node + 1) * size)
            .unwrap_or_default()
    }
}

/// The parts of a node's `lines`, for writing.
pub(super) fn split_node(lines: &mut [Line], words: usize) -> [&mut [Line]; 3] {
    let (grid, rest) = lines.split_at_mut(GRID_LINES);
    let (sides, leaves) = rest.split_at_mut(2 * words);
    [grid, sides, leaves]
}

/// Evaluates `$call` with the constant `$words` set to `$count`.
macro_rules! with_words {
    ($count:expr, $words:ident => $call:expr) => {
        $crate::cpu::nodes::table::with_words!($count, $words => $call, 3 4 5 6 7 8)
    };
    ($count:expr, $words:ident => $call:expr, $($each:literal)*) => {
        match $count {
            $($each => { const $words: usize = $each; $call })*
            _ => unreachable!("a node has 3 to 8 words"),
        }
    };
}
pub(super) use with_words;

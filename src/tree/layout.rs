//! How a tree lies in memory.

use std::ops::Range;

use crate::metric::Metric;
use crate::support::float::Real;
use crate::support::memory::Array;

/// Points in a leaf. With 16, queries are no faster from 2 to 54 columns, and often slower.
pub(crate) const LEAF: usize = 32;
/// Binary splits that one node spans.
pub(crate) const NODE_SPLITS: usize = 4;
/// Children of a node.
pub(crate) const WIDTH: usize = 1 << NODE_SPLITS;

/// One column of a leaf's points.
pub(crate) type LeafColumn<T> = [T; LEAF];
/// One column of a node's boxes: the children's low sides, then their high sides.
pub(crate) type BoxColumn<T> = [[T; WIDTH]; 2];

/// A k-d tree without pointers.
///
/// The leaves are the first ones of a perfect binary tree, so the bits of a leaf's number are its
/// path from the root, and every leaf but the last is full. Four binary levels make one level of
/// 16-wide nodes:
///
/// ```text
/// level 1   [ node 0                                    ]     child c of node i is
/// level 0   [ node 0          ][ node 1         ][ 2 ]        node or leaf 16 i + c
/// leaves     0  1  2  ...  15   16 17  ...  31    32 33
///
/// leaf      x0 x1 .. x31 | y0 y1 .. y31 | ...                 a lane is a point
/// node      16 low x | 16 high x | 16 low y | 16 high y | ... a lane is a child
/// ```
///
/// Padding points lie at infinity and absent children have empty boxes. Both have the row
/// `NO_ROW`, so they lose against every real point. A tree of no points has one leaf of padding.
pub(crate) struct KdTree<T: Real> {
    pub points: usize,
    /// The caller's rows that it leaves out as invalid, ascending.
    pub skipped: Vec<u32>,
    pub columns: usize,
    pub metric: Metric,
    /// The leaves, each `columns` times [`LeafColumn`].
    pub coordinates: Array<T>,
    /// The caller's row of each point. Except in a subset, they ascend within a leaf.
    pub rows: Array<u32>,
    /// The binary splits in heap order, from 1: a query above the value goes right.
    pub split_values: Array<T>,
    pub split_columns: Array<u16>,
    /// The nodes, lowest level first, each `columns` times [`BoxColumn`].
    pub boxes: Array<BoxColumn<T>>,
    /// The lowest row under each child of each node, which decides ties without a visit.
    pub lowest_rows: Array<[u32; WIDTH]>,
    /// Where each level lies among the nodes. The last is the root alone.
    pub levels: Vec<Range<usize>>,
    /// Whether a coordinate is so close to zero that a key may underflow.
    pub has_tiny: bool,
}

impl<T: Real> KdTree<T> {
    pub fn leaves(&self) -> usize {
        leaves_for(self.points)
    }

    /// The caller's rows, the skipped ones included.
    pub fn row_count(&self) -> usize {
        self.points + self.skipped.len()
    }

    /// Binary splits from the root to a leaf.
    pub fn depth(&self) -> usize {
        depth_for(self.leaves())
    }
}

/// Where the split between a leaf and the one before lies in heap order.
pub(super) fn heap_position(leaf: usize, depth: usize) -> usize {
    (1 << depth | leaf) >> (leaf.trailing_zeros() + 1)
}

#[inline]
pub(super) fn leaves_for(points: usize) -> usize {
    points.div_ceil(LEAF).max(1)
}

pub(super) fn depth_for(leaves: usize) -> usize {
    leaves.next_power_of_two().ilog2() as usize
}

//! A value for each leaf and node of a tree.

use std::ops::{Index, Range};

use super::layout::{LEAF, NODE_SPLITS, WIDTH};
use super::view::TreeView;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::collect_vec;

/// A leaf, which has the height 0, or a node.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Node {
    pub height: usize,
    /// Its number among those of its height.
    pub index: usize,
}

impl Node {
    #[inline(always)]
    pub fn leaf(index: usize) -> Self {
        Self { height: 0, index }
    }

    #[inline(always)]
    pub fn child(self, child: usize) -> Self {
        Self {
            height: self.height - 1,
            index: self.index * WIDTH + child,
        }
    }

    /// The position of its first point.
    #[inline(always)]
    pub fn start(self) -> usize {
        (self.index * LEAF) << (NODE_SPLITS * self.height)
    }

    /// The positions of its points, in a tree that has `points`.
    #[inline(always)]
    pub fn positions(self, points: usize) -> Range<usize> {
        self.start()..points.min(self.start() + (LEAF << (NODE_SPLITS * self.height)))
    }
}

pub(crate) struct NodeData<V>(Vec<Vec<V>>);

impl<V> NodeData<V> {
    /// Computes each leaf's value from its points' positions, and each node's from its children's.
    pub fn fold<T: Real>(
        tree: &TreeView<T>,
        of_leaf: impl Fn(Range<usize>) -> V,
        combine: impl Fn(&[V]) -> V,
    ) -> Result<Self> {
        let leaves =
            (0..tree.leaves()).map(|leaf| of_leaf(Node::leaf(leaf).positions(tree.points)));
        let mut heights = vec![collect_vec(leaves)?];
        for below in 0..tree.levels.len() {
            heights.push(collect_vec(heights[below].chunks(WIDTH).map(&combine))?);
        }
        Ok(Self(heights))
    }

    pub fn root(&self) -> &V {
        &self.0[self.0.len() - 1][0]
    }
}

impl<V> Index<Node> for NodeData<V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, node: Node) -> &V {
        &self.0[node.height][node.index]
    }
}

//! What a call searches: its trees, the rows that count, and the ids by which results name them.

use fearless_simd::prelude::*;

use super::outputs::Outputs;
use crate::metric::Metric;
use crate::support::error::Result;
use crate::support::float::{NO_ROW, Real};
use crate::support::memory::collect_vec;
use crate::support::simd::{above, differing, set_bits};
use crate::tree::{BuildParameters, KdTree, LEAF, Node, NodeData, TreeView};

#[derive(Clone, Copy)]
pub(crate) struct PointSet<'a, T> {
    /// At least one. No two share a row.
    pub trees: &'a [TreeView<'a, T>],
    pub filter: RowFilter<'a>,
    /// Which points of the only tree the filter shows, for a traversal that takes whole nodes.
    pub live: Option<&'a LiveCounts>,
    /// The id of each row of a dynamic index. Its trees may have padding where a point was removed.
    pub ids: Option<&'a [i64]>,
    /// Whether its only tree is an index's own, which a device may keep between calls.
    pub is_lasting: bool,
}

impl<'a, T: Real> PointSet<'a, T> {
    /// All points of an index's only tree.
    pub fn of(tree: &'a TreeView<'a, T>) -> Self {
        Self {
            trees: std::slice::from_ref(tree),
            filter: RowFilter::default(),
            live: None,
            ids: None,
            is_lasting: true,
        }
    }

    /// Whether it is one tree, of which every point counts.
    pub fn is_whole_tree(&self) -> bool {
        self.trees.len() == 1 && self.filter.mask.is_none() && self.ids.is_none()
    }

    /// The outputs, set to name the points as the caller knows them.
    #[inline(always)]
    pub fn naming<'o>(&self, outputs: Outputs<'o, T>) -> Result<Outputs<'o, T>>
    where
        'a: 'o,
    {
        match self.ids {
            Some(ids) => outputs.with_ids(ids),
            None => Ok(outputs),
        }
    }

    /// One tree of the shown points of all trees but the first `kept`. They keep their rows.
    pub fn gather(
        &self,
        kept: usize,
        metric: &Metric,
        parameters: BuildParameters,
    ) -> Result<KdTree<T>> {
        let label = |_, row| self.filter.shows(row).then_some(row);
        KdTree::merge(&self.trees[kept..], metric, None, label, parameters)
    }
}

/// Which points count for a query, beside being near enough. Padding never does.
#[derive(Clone, Copy, Default)]
pub(crate) struct RowFilter<'a> {
    /// For each row of the points, non-zero to leave it out.
    pub mask: Option<&'a [u8]>,
    pub self_join: SelfJoin,
}

/// Which rows count for a query that is itself one of the points.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum SelfJoin {
    #[default]
    All,
    /// All but its own.
    Others,
    /// Those above its own, so that each pair is found once.
    HigherRows,
}

impl SelfJoin {
    /// Whether a row counts for each lane's query, given their own rows.
    #[inline(always)]
    pub fn allows_each<S: Simd>(self, simd: S, own_rows: S::u32s, row: u32) -> S::mask32s {
        match self {
            Self::All => S::mask32s::splat(simd, true),
            Self::Others => own_rows.simd_ne(row),
            Self::HigherRows => own_rows.simd_lt(row),
        }
    }
}

impl RowFilter<'_> {
    /// Whether it drops only padding, which a finite limit does too.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.mask.is_none() && self.self_join == SelfJoin::All
    }

    /// Whether a point counts for any query.
    #[inline(always)]
    pub fn shows(&self, row: u32) -> bool {
        row != NO_ROW && self.mask.is_none_or(|mask| mask[row as usize] == 0)
    }

    /// Whether a point counts for the query in the caller's row `own_row`.
    #[inline(always)]
    pub fn allows(&self, own_row: usize, row: u32) -> bool {
        self.shows(row)
            && match self.self_join {
                SelfJoin::All => true,
                SelfJoin::Others => row as usize != own_row,
                SelfJoin::HigherRows => row as usize > own_row,
            }
    }

    /// Those of the `lanes` of a leaf with these `rows` that it [`allows`](Self::allows).
    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S, own_row: u32, rows: &[u32; LEAF], mut lanes: u32) -> u32 {
        lanes &= differing(simd, rows, NO_ROW);
        match self.self_join {
            SelfJoin::All => {}
            SelfJoin::Others => lanes &= differing(simd, rows, own_row),
            SelfJoin::HigherRows => lanes &= above(simd, rows, own_row),
        }
        if self.mask.is_some() {
            for lane in set_bits(lanes) {
                lanes ^= u32::from(!self.shows(rows[lane])) << lane;
            }
        }
        lanes
    }
}

/// The points of a tree that a filter shows.
pub(crate) struct LiveCounts {
    /// For each leaf, a bit for each of them.
    lanes: Vec<u32>,
    counts: NodeData<u32>,
    points: usize,
}

impl LiveCounts {
    pub fn new<T: Real>(tree: &TreeView<T>, filter: RowFilter) -> Result<Self> {
        let of_leaf = |rows: &[u32; LEAF]| {
            let bits = (0..LEAF).map(|lane| u32::from(filter.shows(rows[lane])) << lane);
            bits.fold(0, |lanes, bit| lanes | bit)
        };
        let lanes = collect_vec(tree.leaf_rows()[..tree.leaves()].iter().map(of_leaf))?;
        let counts = NodeData::fold(
            tree,
            |positions| lanes[positions.start / LEAF].count_ones(),
            |children| children.iter().sum(),
        )?;
        Ok(Self {
            lanes,
            counts,
            points: tree.points,
        })
    }

    #[inline(always)]
    pub fn lanes(&self, leaf: usize) -> u32 {
        self.lanes[leaf]
    }

    #[inline(always)]
    pub fn has_none(&self, node: Node) -> bool {
        self.counts[node] == 0
    }

    #[inline(always)]
    pub fn has_all(&self, node: Node) -> bool {
        self.counts[node] as usize == node.positions(self.points).len()
    }

    /// The leaves that have some of their points but not all.
    pub fn mixed_leaves(&self) -> usize {
        let leaves = (0..self.lanes.len()).map(Node::leaf);
        leaves
            .filter(|&leaf| !self.has_none(leaf) && !self.has_all(leaf))
            .count()
    }
}

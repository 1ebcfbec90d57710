//! Runs the batches of one call: in the index, or in a tree that it builds if that pays. That
//! tree leaves out masked points, and takes the place of several trees of a dynamic index.

use std::borrow::Cow;

use crate::cpu::subset_pays;
use crate::plan::Planner;
use crate::query::{Batch, Context, Task};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::tree::KdTree;

// Costs, in units of building one point.
const STARTING_A_BUILD: usize = 512;
const A_QUERY_IN_A_TREE: usize = 2;

pub(super) struct Runner<'a, T: Real> {
    planner: &'a Planner,
    /// The queries of the whole call.
    total: usize,
    merged: Option<Box<Merged<T>>>,
}

/// A tree of the unmasked points of all trees but the first `kept`.
struct Merged<T: Real> {
    kept: usize,
    tree: KdTree<T>,
    /// A device holds the index's own tree, so this one stays on the host.
    planner: Planner,
}

impl<'a, T: Real> Runner<'a, T> {
    pub fn new(planner: &'a Planner, total: usize) -> Self {
        Self {
            planner,
            total,
            merged: None,
        }
    }

    /// Returns the name of the backend.
    pub fn run(&mut self, batch: &Batch<T>, task: Task<T>) -> Result<Cow<'static, str>> {
        let context = batch.context;
        if self.merged.is_none()
            && self.planner.named().is_empty()
            && let Some(kept) = self.trees_to_keep(batch, task)
            // Without the memory for it, the search is slower but as right.
            && let Ok(tree) = context.unmasked_tree(kept)
        {
            let planner = self.planner.on_cpu::<T>()?;
            self.merged = Some(Box::new(Merged {
                kept,
                tree,
                planner,
            }));
        }
        let Some(Merged {
            kept,
            tree,
            planner,
        }) = self.merged.as_deref()
        else {
            return self.planner.run(batch, task, self.total);
        };
        let context = match kept.checked_sub(1) {
            None => context.over(tree),
            Some(more) => Context {
                more_trees: &context.more_trees[..more],
                merged_tree: Some(tree),
                mask: context.mask,
                ..context.over(context.tree)
            },
        };
        let backend = planner.run(&batch.against(&context), task, self.total)?;
        context.check_faults().map(|()| backend)
    }

    /// How many trees to keep as they are, if building one of the others saves time.
    fn trees_to_keep(&self, batch: &Batch<T>, task: Task<T>) -> Option<usize> {
        let context = batch.context;
        if context.mask.is_some() && subset_pays(batch, task, self.total) {
            return Some(0);
        }
        let (count, for_a_tree) = (
            context.more_trees.len(),
            self.total.saturating_mul(A_QUERY_IN_A_TREE),
        );
        let gain = |kept: usize| {
            let points: usize = context.trees().skip(kept).map(|tree| tree.points).sum();
            let gain = for_a_tree
                .saturating_mul(count - kept)
                .checked_sub(points + STARTING_A_BUILD);
            gain.map(|gain| (gain, kept))
        };
        (0..count).filter_map(gain).max().map(|(_, kept)| kept)
    }
}

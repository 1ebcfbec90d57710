//! Runs the batches of one call: in the index, or in a tree that it builds if that pays. That
//! tree leaves out masked points, and takes the place of several trees of a dynamic index.

use std::any::Any;
use std::borrow::Cow;

use crate::cpu::subset_pays;
use crate::metric::Frame;
use crate::plan::Planner;
use crate::query::{Batch, Context, Task};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::tree::KdTree;

// Costs, in units of building one point.
const STARTING_A_BUILD: usize = 512;
const A_QUERY_IN_A_TREE: usize = 2;

pub(super) struct Runner<'a> {
    planner: &'a Planner,
    /// The queries of the whole call.
    total: usize,
    /// A [`Merged`] for each frame that has one.
    merged: Vec<(Frame, Box<dyn Any>)>,
}

/// A tree of the unmasked points of all trees but the first `kept`.
struct Merged<T: Real> {
    kept: usize,
    tree: KdTree<T>,
}

impl<'a> Runner<'a> {
    pub fn new(planner: &'a Planner, total: usize) -> Self {
        Self {
            planner,
            total,
            merged: vec![],
        }
    }

    /// Returns the name of the backend.
    pub fn run<T: Real>(&mut self, batch: &Batch<T>, task: Task<T>) -> Result<Cow<'static, str>> {
        let context = batch.context;
        let frame = context.metric.ruler().frame;
        if self.merged::<T>(frame).is_none()
            && self.planner.named().is_empty()
            && let Some(kept) = self.trees_to_keep(batch, task)
            // Without the memory for it, the search is slower but as right.
            && let Ok(tree) = context.unmasked_tree(kept)
        {
            self.merged.push((frame, Box::new(Merged { kept, tree })));
        }
        let Some(Merged { kept, tree }) = self.merged(frame) else {
            return match self.planner.suits_devices::<T>(frame) {
                true => self.planner.run(batch, task, self.total),
                false => self.planner.on_cpu::<T>()?.run(batch, task, self.total),
            };
        };
        let mut trees = Vec::from_iter(context.trees().take(*kept).copied());
        trees.push(tree.view());
        let context = Context {
            more_trees: &trees[1..],
            mask: context.mask.filter(|_| *kept > 0),
            ..context.over(&trees[0])
        };
        // A device holds the index's own tree, so this one stays on the host.
        let planner = self.planner.on_cpu::<T>()?;
        let backend = planner.run(&batch.against(&context), task, self.total)?;
        context.check_faults().map(|()| backend)
    }

    fn merged<T: Real>(&self, frame: Frame) -> Option<&Merged<T>> {
        let (_, merged) = self.merged.iter().find(|(own, _)| *own == frame)?;
        merged.downcast_ref()
    }

    /// How many trees to keep as they are, if building one of the others saves time.
    fn trees_to_keep<T: Real>(&self, batch: &Batch<T>, task: Task<T>) -> Option<usize> {
        let context = batch.context;
        if context.mask.is_some() && subset_pays(batch, task, self.total) {
            return Some(0);
        }
        let count = context.more_trees.len();
        let for_a_tree = self.total.saturating_mul(A_QUERY_IN_A_TREE);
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

//! Runs the batches of one call: in the index, or in one tree of its unmasked points if that pays.

use std::borrow::Cow;

use crate::cpu::subset_pays;
use crate::plan::Planner;
use crate::query::{Batch, Context, Task};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::tree::KdTree;

/// A build has a fixed cost of about this many points.
const MIN_MERGED: usize = 1024;

pub(super) struct Runner<'a, T: Real> {
    planner: &'a Planner,
    /// The queries of the whole call.
    total: usize,
    unmasked: Option<Box<(KdTree<T>, Planner)>>,
}

impl<'a, T: Real> Runner<'a, T> {
    pub fn new(planner: &'a Planner, total: usize) -> Self {
        Self {
            planner,
            total,
            unmasked: None,
        }
    }

    /// Returns the name of the backend.
    pub fn run(&mut self, batch: &Batch<T>, task: Task<T>) -> Result<Cow<'static, str>> {
        let context = batch.context;
        if (context.mask.is_some() || !context.more_trees.is_empty())
            && self.unmasked.is_none()
            && self.planner.named().is_empty()
            && (merging_pays(context, self.total) || subset_pays(batch, task, self.total))
            // Without the memory for it, the search is slower but as right.
            && let Ok(tree) = context.unmasked_tree()
        {
            // A device holds the index's own tree, so this one stays on the host.
            self.unmasked = Some(Box::new((tree, self.planner.on_cpu::<T>()?)));
        }
        let Some((tree, planner)) = self.unmasked.as_deref() else {
            return self.planner.run(batch, task, self.total);
        };
        let context = context.over(tree);
        let backend = planner.run(&batch.against(&context), task, self.total)?;
        context.check_faults().map(|()| backend)
    }
}

/// Whether `queries` would lose more in the further trees than building one tree of all takes. Each
/// further tree costs a query about as much as building two points.
fn merging_pays<T: Real>(context: &Context<T>, queries: usize) -> bool {
    queries.saturating_mul(2 * context.more_trees.len()) > context.tree.points.max(MIN_MERGED)
}

//! Runs the batches of one call: in the index, or in a tree of its unmasked points if that pays.

use std::borrow::Cow;

use crate::cpu::subset_pays;
use crate::plan::Planner;
use crate::query::{Batch, Task};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::tree::KdTree;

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
        if let Some(mask) = context.mask
            && self.unmasked.is_none()
            && self.planner.named().is_empty()
            && subset_pays(batch, task, self.total)
            // Without the memory for it, the masked search is slower but as right.
            && let Ok(tree) = (context.tree).subset(|_, row| mask[row] == 0, context.build_parameters())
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

//! Takes the batches of one call to a backend: in the index's trees, or in one that it builds if
//! that pays. That tree leaves out masked points, and takes the place of several small trees.

use std::any::Any;
use std::borrow::Cow;

use super::planner::Planner;
use crate::cpu::subset_pays;
use crate::metric::Frame;
use crate::query::{Batch, Context, LiveCounts, PointSet, RowFilter, Task};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::tree::{KdTree, LEAF};

// Costs, in units of building one point.
const STARTING_A_BUILD: usize = 512;
const A_QUERY_IN_A_TREE: usize = 2;
const DISTANCES_IN_ONE: usize = 64;

pub(crate) struct Router<'a> {
    pub(super) planner: &'a Planner,
    /// The queries of the whole call.
    pub(super) total: usize,
    /// A [`Gathered`] for each frame that has one.
    gathered: Vec<(Frame, Box<dyn Any>)>,
}

/// A tree of the shown points of all trees but the first `kept`.
struct Gathered<T: Real> {
    kept: usize,
    tree: KdTree<T>,
}

impl<'a> Router<'a> {
    #[inline(always)]
    pub fn new(planner: &'a Planner, total: usize) -> Self {
        Self {
            planner,
            total,
            gathered: vec![],
        }
    }

    /// Returns the name of the backend.
    pub(super) fn run<T: Real>(
        &mut self,
        batch: &Batch<T>,
        task: Task<T>,
    ) -> Result<Cow<'static, str>> {
        let context = batch.context;
        let frame = context.metric.ruler().frame;
        if !context.points.is_whole_tree()
            && self.gathered::<T>(frame).is_none()
            && self.planner.devices_for(context, task.kind()).is_empty()
            && let Some(kept) = self.trees_to_keep(batch, task)
            // Without the memory for it, the search is slower but as right.
            && let Ok(tree) = context.gather(kept)
        {
            self.gathered
                .push((frame, Box::new(Gathered { kept, tree })));
        }
        let Some(Gathered { kept, tree }) = self.gathered(frame) else {
            return self.planner.run(batch, task, self.total);
        };
        let mut trees = context.points.trees[..*kept].to_vec();
        trees.push(tree.view());
        let filter = context.points.filter;
        let context = context.over(PointSet {
            trees: &trees,
            filter: RowFilter {
                mask: filter.mask.filter(|_| *kept > 0),
                ..filter
            },
            is_lasting: false,
            ..context.points
        });
        let backend = (self.planner).run(&batch.against(&context), task, self.total)?;
        context.check_faults().map(|()| backend)
    }

    fn gathered<T: Real>(&self, frame: Frame) -> Option<&Gathered<T>> {
        let (_, gathered) = self.gathered.iter().find(|(own, _)| *own == frame)?;
        gathered.downcast_ref()
    }

    /// How many trees to keep as they are, if building one of the others saves time.
    fn trees_to_keep<T: Real>(&self, batch: &Batch<T>, task: Task<T>) -> Option<usize> {
        if subset_pays(batch, task, self.total) {
            return Some(0);
        }
        let trees = batch.context.points.trees;
        let for_a_tree = self.total.saturating_mul(A_QUERY_IN_A_TREE);
        let gain = |kept: usize| {
            let points: usize = trees[kept..].iter().map(|tree| tree.points).sum();
            let saved = for_a_tree.saturating_mul(trees.len() - 1 - kept);
            Some((saved.checked_sub(points + STARTING_A_BUILD)?, kept))
        };
        (0..trees.len())
            .filter_map(gain)
            .max()
            .map(|(_, kept)| kept)
    }
}

/// Calls `call` with the points as the dual traversal takes them, for so many queries: one tree,
/// with live counts if some of its points do not count.
///
/// Without a number, the points are their own queries, and all points of the tree count.
pub(crate) fn joinable<T: Real, R>(
    context: &Context<T>,
    queries: Option<usize>,
    call: impl FnOnce(&Context<T>) -> Result<R>,
) -> Result<R> {
    let points = context.points;
    if points.is_whole_tree() {
        return call(context);
    }
    if let (Some(queries), [tree]) = (queries, points.trees) {
        let live = LiveCounts::new(tree, points.filter)?;
        // At worst each query measures every leaf that it would otherwise have taken whole.
        let distances = queries.saturating_mul(live.mixed_leaves() * LEAF);
        if distances / DISTANCES_IN_ONE <= tree.points {
            return call(&context.over(PointSet {
                live: Some(&live),
                ..points
            }));
        }
    }
    let tree = context.gather(0)?;
    call(&context.over_tree(&tree.view()))
}

//! Routes a search that reduces its pairs. It runs on the CPU, as a dual traversal.

use crate::analysis::for_each_query_tree;
use crate::cpu::{Join, Pairing};
use crate::metric::Frame;
use crate::query::{Batch, Context, Pass, QuerySet, Reach, Source};
use crate::support::error::Result;
use crate::support::float::Real;

/// A search by a visitor of the dual traversal.
pub(crate) trait JoinTask {
    /// A query's row in the caller's arrays is `base` plus its row in the join's tree of queries.
    fn run<T: Real>(&mut self, join: Join<T>, base: usize) -> Result<()>;

    /// Takes the row of each query that is not searched.
    fn pad(&self, _row: usize) {}

    /// How far it looks, unless it cannot run in a scaled frame.
    fn reach(&self) -> Option<Reach>;
}

/// Takes all queries through a task, in a [joinable](super::joinable) context. The points as their
/// own queries give each unordered pair once.
pub(crate) fn join<T: Real>(
    context: &Context<T>,
    queries: &QuerySet<T>,
    task: &mut impl JoinTask,
) -> Result<()> {
    let other = match queries.source {
        Source::Rows(_) | Source::Doubles(_) => {
            return queries.for_each_batch(context, &mut JoinPass(task));
        }
        Source::PointsOf(other) => Some(other.view()),
        Source::Own => None,
    };
    if let Some(other) = &other {
        (other.skipped.iter()).for_each(|&row| task.pad(row as usize));
        context.advance(other.skipped.len(), 1);
    }
    let frame = match task.reach() {
        Some(reach) => context.frame_for_join(reach, other.as_ref().unwrap_or(context.tree)),
        None => Frame::Stored,
    };
    context.in_frame(frame, |context: &Context<T>| {
        let other = other.map(|tree| tree.in_frame(frame));
        let pairing = other.as_ref().map_or(Pairing::Half, Pairing::Cross);
        task.run(Join::new(context, pairing), 0)
    })
}

struct JoinPass<'a, J>(&'a mut J);

impl<J: JoinTask> Pass for JoinPass<'_, J> {
    fn search<T: Real>(&mut self, batch: &Batch<T>) -> Result<()> {
        for_each_query_tree(batch, |context, queries, base| {
            self.0
                .run(Join::new(context, Pairing::Cross(queries)), base)
        })
    }

    fn pad(&self, row: usize) {
        self.0.pad(row);
    }

    fn reach(&self) -> Option<Reach> {
        self.0.reach()
    }
}

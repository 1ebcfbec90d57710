//! Puts queries into trees of their own, for the dual traversal.

use crate::query::{Batch, Context};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::check_finite;
use crate::support::memory::collect_vec;
use crate::tree::{KdTree, TreeView};

/// The most bytes of queries in one tree.
const TREE_BYTES: usize = 32 << 20;

/// Calls `search(context, tree, base)` with trees that together hold the batch's queries. A query's
/// row in the caller's arrays is `base` plus its row in the tree, and the context's errors say so.
pub(crate) fn for_each_query_tree<T: Real>(
    batch: &Batch<T>,
    mut search: impl FnMut(&Context<T>, &TreeView<T>, usize) -> Result<()>,
) -> Result<()> {
    let context = batch.context;
    let step = TREE_BYTES / (batch.queries.columns * size_of::<T>() + 8);
    for part in (0..batch.len())
        .step_by(step)
        .map(|first| batch.slice(first, step))
    {
        check_finite(part.queries, "queries", part.first_error_row())?;
        let rows = (0..part.len()).map(|query| part.caller_row(query));
        let base = rows.clone().min().unwrap_or(0);
        let labels = collect_vec(rows.map(|row| (row - base) as u32))?;
        let (points, parameters) = (part.queries.into(), context.build_parameters());
        let tree = KdTree::from_coordinates(points, Some(&labels), context.metric, parameters)?;
        let inner = Context {
            row_offset: context.row_offset + base,
            ..context.over(context.points)
        };
        search(&inner, &tree.view(), base)?;
    }
    Ok(())
}

//! The scan schedule, which is brute force: the host's side of `kernels/scan.cl`.

use super::searcher::Searcher;
use super::setup::SearchSetup;
use crate::opencl::kernels::ScanArgs;
use crate::opencl::resident_tree::ResidentTree;
use crate::opencl::stream::Stream;
use crate::query::Batch;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::stats::Counter;
use crate::tree::{LEAF, WIDTH};

/// Compares each query of a batch with every point. The stream must hold the queries, each with an
/// empty collector. One launch covers a range of queries and a range of one chunk's leaves.
#[allow(unsafe_code)]
pub(super) fn scan<T: Real>(
    setup: &SearchSetup,
    batch: &Batch<T>,
    stream: &mut Stream,
    tree: &mut ResidentTree,
    searcher: &mut Searcher,
) -> Result<()> {
    let (layout, queries) = (&setup.layout, batch.len());
    setup.assert_fits(queries, stream, tree);
    let Stream { queue, buffers, .. } = stream;
    let chunks = (0..layout.chunks)
        .map(|chunk| layout.chunk(chunk))
        .collect();
    tree.chunks.for_each(chunks, batch, |chunk| {
        let end = batch.context.tree.leaves().min(chunk.nodes.end * WIDTH);
        let leaves = end - chunk.nodes.start * WIDTH;
        searcher.sizers[0].cover(queries, leaves, |items, leaves| {
            batch.context.progress.check()?;
            let arguments = ScanArgs {
                query: setup.query_arguments(items.clone(), buffers, &tree.upper),
                mask: setup.mask.as_ref(),
                coordinates: &chunk.coordinates,
                point_rows: &chunk.rows,
                first_leaf: leaves.start,
                end_leaf: leaves.end,
            };
            let counter = (batch.context.stats, Counter::Search);
            // SAFETY: the sizer stays within the batch, which fits the stream, and within the
            // chunk's leaves. The mask has a bit for every row of the tree.
            unsafe { queue.run(&searcher.program, items.len(), &arguments, counter) }
        })?;
        (batch.context.stats).add(Counter::DistancesComputed, (queries * leaves * LEAF) as u64);
        Ok(())
    })
}

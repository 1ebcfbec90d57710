//! The scan schedule, which is brute force: the host's side of `kernels/scan.cl`.

use super::setup::SearchSetup;
use crate::opencl::kernels::ScanArgs;
use crate::opencl::launch_sizer::LaunchSizer;
use crate::opencl::resident_tree::ResidentTree;
use crate::opencl::stream::Stream;
use crate::query::Batch;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::stats::Counter;
use crate::tree::{LEAF, WIDTH};

/// Compares each query of a batch with every point. The stream must hold the queries, each with a
/// reset top-k. One launch covers a range of queries and a range of one chunk's leaves.
#[allow(unsafe_code)]
pub(super) fn scan<T: Real>(
    setup: &SearchSetup,
    batch: &Batch<T>,
    stream: &mut Stream,
    tree: &mut ResidentTree,
    sizer: &mut LaunchSizer,
) -> Result<()> {
    let (layout, queries) = (&setup.layout, batch.len());
    setup.assert_fits(queries, stream, tree);
    let Stream { queue, buffers, .. } = stream;
    let mut kernel = setup.search_program.kernel::<ScanArgs>()?;
    let chunks = (0..layout.chunks)
        .map(|chunk| layout.chunk(chunk))
        .collect();
    tree.chunks.for_each(chunks, batch, layout, |chunk| {
        let end = batch.context.tree.leaves().min(chunk.nodes.end * WIDTH);
        let leaves = end - chunk.nodes.start * WIDTH;
        let mut first = 0;
        while first < queries {
            let (items, mut first_leaf) = (sizer.scan_queries(queries - first, leaves), 0);
            while first_leaf < leaves {
                batch.context.progress.check()?;
                let leaf_count = sizer.scan_leaves(items, leaves - first_leaf);
                let arguments = ScanArgs {
                    first,
                    end: first + items,
                    columns: layout.shape.columns,
                    queries: &buffers.queries,
                    k: layout.shape.k,
                    keys: &buffers.keys,
                    rows: &buffers.rows,
                    mask: setup.mask.as_ref(),
                    coordinates: &chunk.coordinates,
                    point_rows: &chunk.rows,
                    first_leaf,
                    end_leaf: first_leaf + leaf_count,
                };
                debug_assert!(arguments.end <= queries && arguments.end_leaf <= leaves);
                // SAFETY: the sizer returns no more than is left, so the queries are in the batch,
                // which fits the stream, and the leaves are in the chunk. The mask has a bit for
                // every row of the tree.
                unsafe { queue.launch(&mut kernel, items, &arguments, Counter::Search) }?;
                sizer.record(items * leaf_count, queue.wait(batch.context.stats)?);
                first_leaf += leaf_count;
            }
            first += items;
        }
        (batch.context.stats).add(Counter::DistancesComputed, (queries * leaves * LEAF) as u64);
        Ok(())
    })
}

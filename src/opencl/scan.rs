//! The scan schedule: the host's side of `kernels/scan.cl`.

use super::arguments;
use super::call::Call;
use super::pace::Pace;
use super::points::Points;
use super::slab::Slab;
use crate::error::Result;
use crate::float::Real;
use crate::search::Search;
use crate::stats::Counter;
use crate::tree::{LEAF, WIDTH};

/// Searches for the queries of a slab whose best lists are reset.
pub(super) fn scan<T: Real>(
    call: &Call,
    search: &Search<T>,
    slab: &mut Slab,
    points: &mut Points,
    pace: &mut Pace,
) -> Result<()> {
    let (layout, all) = (&call.layout, search.queries.rows);
    let Slab { queue, buffers, .. } = slab;
    let mut kernel = call.searching.kernel(c"scan")?;
    let chunks = (0..layout.chunks)
        .map(|chunk| layout.chunk(chunk))
        .collect();
    points.chunks.pass(chunks, search, layout, |chunk| {
        let end = search.tree.leaves().min(chunk.nodes.end * WIDTH);
        let leaves = end - chunk.nodes.start * WIDTH;
        let mut first = 0;
        while first < all {
            let (items, mut first_leaf) = (pace.scanning_queries(all - first, leaves), 0);
            while first_leaf < leaves {
                search.progress.check()?;
                let taken = pace.scanned_leaves(items, leaves - first_leaf);
                let arguments = arguments![
                    first,
                    first + items,
                    layout.shape.columns,
                    &buffers.queries,
                    layout.shape.k,
                    &buffers.keys,
                    &buffers.rows,
                    call.mask(),
                    &chunk.cells,
                    &chunk.rows,
                    first_leaf,
                    first_leaf + taken,
                ];
                queue.launch(&mut kernel, items, &arguments, Counter::Search)?;
                pace.record(items * taken, queue.wait(search.stats)?);
                first_leaf += taken;
            }
            first += items;
        }
        (search.stats).add(Counter::DistancesComputed, (all * leaves * LEAF) as u64);
        Ok(())
    })
}

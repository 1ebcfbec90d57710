//! The direct and the buffered schedule: the host's side of both traversal kernels.
//!
//! ```text
//! order the queries by home leaf
//! for at_home in [true, false]:           // one pass, with all queries, if there is one chunk
//!     for each chunk that a query needs:
//!         waiting = the queries that need it, and whose home is (or is not) in it
//!         while any query is waiting:     // a round
//!             resume the traversal of each waiting query
//!             waiting = those that have not finished, grouped by the top leaf they need next
//! ```
//!
//! 1. A buffered round stops each query at the end of its top leaf, and a direct round only at the
//!    end of the chunk or at its leaf limit. The last few queries always run direct rounds.
//! 2. Searching the home chunks first gives tight thresholds, so few queries need another chunk.
//! 3. The lists of queries stay on the device. The host reads only their length.
#![allow(unsafe_code)]

use std::ops::Range;

use super::searcher::Searcher;
use super::setup::SearchSetup;
use crate::opencl::driver::{Buffer, Queue};
use crate::opencl::kernels::{
    AssignBuffersArgs, FindHomesArgs, GroupQueriesArgs, SumBlocksArgs, SumCountsArgs,
    TraversalArgs, TraverseArgs, TraverseSharedArgs,
};
use crate::opencl::layout::COUNTS_PER_ITEM;
use crate::opencl::resident_tree::{Chunk, ResidentTree, UpperTree};
use crate::opencl::stream::{QueryBuffers, Stream};
use crate::query::Batch;
use crate::query::Schedule;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::stats::Counter;

/// Buffering ends once at most one query in this many is waiting, because such a round would not
/// fill the device.
const STRAGGLER_RATIO: usize = 16;
/// It also ends once at most this many are waiting, however small the batch.
const MIN_STRAGGLERS: usize = 32;

/// Traverses the tree for each query of a batch. The stream must hold the queries, each with an
/// empty collector.
pub(super) fn traverse<T: Real>(
    setup: &SearchSetup,
    batch: &Batch<T>,
    stream: &mut Stream,
    tree: &mut ResidentTree,
    searcher: &mut Searcher,
) -> Result<()> {
    let (layout, queries) = (&setup.layout, batch.len());
    setup.assert_fits(queries, stream, tree);
    let buffers = &stream.buffers;
    let mut rounds = Rounds {
        setup,
        batch,
        buffers,
        upper: &tree.upper,
        queue: &mut stream.queue,
        searcher,
    };
    rounds.order_by_home()?;
    if layout.chunks == 1 {
        let only_chunk = vec![layout.chunk(0)];
        tree.chunks.for_each(only_chunk, batch, |chunk| {
            // SAFETY: `order_by_home` listed every query, with its cursor at its home node, which is
            // in the only chunk.
            unsafe { rounds.search_chunk(chunk, &buffers.ordered, queries) }
        })?;
        return stream.collect_counters(batch.context.stats);
    }
    for at_home in [true, false] {
        let mut needed = vec![];
        for nodes in (0..layout.chunks).map(|chunk| layout.chunk(chunk)) {
            // SAFETY: `order_by_home` has run.
            if unsafe { rounds.assign_buffers(&nodes, at_home) }? > 0 {
                needed.push(nodes);
            }
        }
        tree.chunks.for_each(needed, batch, |chunk| {
            // SAFETY: `order_by_home` has run. `assign_buffers` writes an assignment for each entry
            // of `ordered`, and moves the cursors of the `waiting` assigned queries into this chunk.
            unsafe {
                let waiting = rounds.assign_buffers(&chunk.nodes, at_home)?;
                rounds.group(&buffers.ordered, queries, &buffers.waiting[1])?;
                rounds.search_chunk(chunk, &buffers.waiting[1], waiting)
            }
        })?;
    }
    stream.collect_counters(batch.context.stats)
}

/// The launches for one batch. `buffers` and `upper` have passed `SearchSetup::assert_fits`. Every
/// `list` parameter is one of the three lists in `buffers`.
struct Rounds<'a, T: Real> {
    setup: &'a SearchSetup,
    batch: &'a Batch<'a, T>,
    buffers: &'a QueryBuffers,
    upper: &'a UpperTree,
    queue: &'a mut Queue,
    searcher: &'a mut Searcher,
}

impl<'a, T: Real> Rounds<'a, T> {
    /// Finds each query's home leaf, and lists the queries in that order in `buffers.ordered`.
    fn order_by_home(&mut self) -> Result<()> {
        let (items, depth) = (self.batch.len(), self.batch.context.tree.depth());
        let (shape, buffers, upper) = (self.setup.layout.shape, self.buffers, self.upper);
        let order_depth = shape.order_depth().min(items.ilog2() as usize + 1);
        let arguments = FindHomesArgs {
            items,
            columns: shape.columns,
            queries: &buffers.queries,
            depth,
            split_values: &upper.split_values,
            split_columns: &upper.split_columns,
            homes: &buffers.homes,
            cursors: &buffers.cursors,
            list: &buffers.waiting[0],
            leaves_per_buffer_bits: depth - order_depth,
            counts: &buffers.counts,
            assignments: &buffers.assignments,
        };
        let program = &self.setup.common_program;
        // SAFETY: the batch fits the stream, which has at least 2^order_depth counts. The splits
        // are those of a tree of this depth and these columns.
        unsafe {
            self.queue
                .launch(program, items, &arguments, Counter::BatchIndexing)
        }?;
        self.sum_counts(order_depth)?;
        // SAFETY: `find_homes` wrote the list and its assignments, and their counts are summed.
        unsafe { self.group(&buffers.waiting[0], items, &buffers.ordered) }
    }

    /// Turns the counts of the 2^depth buffers into their start positions.
    fn sum_counts(&mut self, depth: usize) -> Result<()> {
        assert!(depth <= self.setup.layout.shape.order_depth());
        let (buffers, QueryBuffers { counts, starts, .. }) = (1usize << depth, self.buffers);
        let (program, counter) = (&self.setup.common_program, Counter::BatchIndexing);
        let group = program.group_size::<SumCountsArgs>()?;
        let block = group * COUNTS_PER_ITEM;
        let blocks = buffers.div_ceil(block);
        if blocks > 1 {
            let items = (blocks - 1) * program.group_size::<SumBlocksArgs>()?;
            let arguments = SumBlocksArgs {
                buffers,
                block,
                counts,
                starts,
            };
            // SAFETY: a stream has counts and starts for 2^order_depth buffers, and a sum for each
            // full block. No work-group exceeds the kernel's local array.
            unsafe { self.queue.launch(program, items, &arguments, counter) }?;
        }
        let items = blocks * group;
        let arguments = SumCountsArgs {
            buffers,
            block,
            counts,
            starts,
        };
        // SAFETY: as above.
        unsafe { self.queue.launch(program, items, &arguments, counter) }?;
        Ok(())
    }

    /// Sums the counts of the top leaves' buffers, and returns how many queries are in them.
    fn count_waiting(&mut self) -> Result<usize> {
        self.sum_counts(self.setup.layout.top_depth)?;
        let mut total = [0u32];
        (self.queue).read(
            &self.buffers.starts,
            0,
            &mut total,
            self.batch.context.stats,
        )?;
        debug_assert!(total[0] as usize <= self.batch.len());
        Ok(total[0] as usize)
    }

    /// Copies the assigned queries among the first `items` of `list` to `grouped`, buffer by buffer.
    ///
    /// # Safety
    ///
    /// The latest assignments must be those of these `items` entries, with their counts summed.
    unsafe fn group(&mut self, list: &Buffer, items: usize, grouped: &Buffer) -> Result<()> {
        debug_assert!(items <= self.batch.len() && !std::ptr::eq(list, grouped));
        let arguments = GroupQueriesArgs {
            items,
            list,
            assignments: &self.buffers.assignments,
            starts: &self.buffers.starts,
            grouped,
        };
        let program = &self.setup.common_program;
        // SAFETY: by the caller's promise, each start plus rank is less than `items`.
        unsafe { (self.queue).launch(program, items, &arguments, Counter::BatchIndexing) }?;
        Ok(())
    }

    fn traversal_arguments(
        &self,
        list: &'a Buffer,
        items: Range<usize>,
        nodes: &Range<usize>,
    ) -> TraversalArgs<'a> {
        let (layout, buffers, upper) = (&self.setup.layout, self.buffers, self.upper);
        debug_assert!(items.end <= self.batch.len() && nodes.end <= layout.shape.nodes());
        let depth = layout.shape.node_depth();
        TraversalArgs {
            query: self.setup.query_arguments(items, buffers, upper),
            list,
            homes: &buffers.homes,
            cursors: &buffers.cursors,
            counts: &buffers.counts,
            assignments: &buffers.assignments,
            counters: &buffers.counters,
            upper_boxes: &upper.boxes,
            upper_lowest_rows: &upper.lowest_rows,
            level_starts: &upper.level_starts,
            depth,
            top_leaf_bits: depth - layout.top_depth,
            first_node: nodes.start,
            end_node: nodes.end,
        }
    }

    /// Assigns each query that needs one of these bottom nodes to a buffer, and returns their number.
    ///
    /// # Safety
    ///
    /// `order_by_home` must have run, and `nodes` must be a chunk of the layout.
    unsafe fn assign_buffers(&mut self, nodes: &Range<usize>, at_home: bool) -> Result<usize> {
        // A query tests only some dozens of boxes here, so its cost is proportional to its columns.
        const COORDINATES_PER_LAUNCH: usize = 1 << 22;
        let queries = self.batch.len();
        let max_items = COORDINATES_PER_LAUNCH / self.batch.queries.columns;
        for first in (0..queries).step_by(max_items) {
            self.queue.wait(self.batch.context.stats)?;
            self.batch.context.progress.check()?;
            let items = max_items.min(queries - first);
            let traversal =
                self.traversal_arguments(&self.buffers.ordered, first..first + items, nodes);
            let arguments = AssignBuffersArgs { traversal, at_home };
            let program = &self.searcher.program;
            // SAFETY: by the caller's promise, `ordered` and `homes` are written for the whole
            // batch, and the kernel tests only subtrees that exist in the upper tree.
            unsafe {
                self.queue
                    .launch(program, items, &arguments, Counter::Search)
            }?;
        }
        self.count_waiting()
    }

    /// Runs rounds until none of the listed queries needs more of the chunk.
    ///
    /// # Safety
    ///
    /// The first `waiting` entries of `list` must be distinct queries of the batch, each with its
    /// home found and its cursor at a node of `chunk`.
    unsafe fn search_chunk(
        &mut self,
        chunk: &Chunk,
        mut list: &'a Buffer,
        mut waiting: usize,
    ) -> Result<()> {
        let stragglers = MIN_STRAGGLERS.max(self.batch.len() / STRAGGLER_RATIO);
        let mut buffered = self.searcher.schedule == Schedule::Buffered;
        let [mut next, mut after] = self.buffers.waiting.each_ref();
        while waiting > 0 {
            // SAFETY: the caller's promise covers the first list. A later one has only the queries
            // that the previous round left at a node of this chunk.
            unsafe { self.round(chunk, list, waiting, buffered) }?;
            let listed = std::mem::replace(&mut waiting, self.count_waiting()?);
            if waiting > 0 {
                // SAFETY: the round wrote these assignments, and `count_waiting` summed the counts.
                unsafe { self.group(list, listed, next) }?;
            }
            (list, next, after) = (next, after, next);
            buffered &= waiting > stragglers;
        }
        Ok(())
    }

    /// Resumes each of the first `count` queries of `list` once, in as many launches as that takes.
    ///
    /// # Safety
    ///
    /// As for [`Self::search_chunk`].
    unsafe fn round(
        &mut self,
        chunk: &Chunk,
        list: &'a Buffer,
        count: usize,
        buffered: bool,
    ) -> Result<()> {
        let (stats, mut first) = (self.batch.context.stats, 0);
        let (lanes, sizer) = (self.searcher.key.lanes(), usize::from(buffered));
        while first < count {
            self.batch.context.progress.check()?;
            // Some devices number their work-items with 32 bits.
            let left = (count - first).min(i32::MAX as usize / lanes);
            let (items, leaf_limit) = self.searcher.sizers[sizer].traversal(left);
            let arguments = TraverseArgs {
                traversal: self.traversal_arguments(list, first..first + items, &chunk.nodes),
                buffered,
                leaf_limit,
                mask: self.setup.mask.as_ref(),
                boxes: &chunk.boxes,
                lowest_rows: &chunk.lowest_rows,
                coordinates: &chunk.coordinates,
                point_rows: &chunk.rows,
            };
            let (program, counter) = (&self.searcher.program, (stats, Counter::Search));
            // SAFETY: by the caller's promise each cursor starts in the chunk, and the kernel moves
            // it only within the chunk. The mask has a bit for every row of the tree, and a
            // work-group has all the lanes of its queries.
            let time = unsafe {
                if lanes == 1 {
                    self.queue.run(program, items, &arguments, counter)
                } else {
                    let arguments = TraverseSharedArgs { same: arguments };
                    self.queue.run(program, items * lanes, &arguments, counter)
                }
            }?;
            self.searcher.sizers[sizer].record(items, time);
            self.searcher.traversing += time;
            first += items;
        }
        stats.add(Counter::BufferRounds, buffered.into());
        Ok(())
    }
}

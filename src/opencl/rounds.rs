//! The direct and the buffered schedule: the host's side of `kernels/walk.cl`.

use std::ops::Range;

use super::api::{Argument, Buffer, Kernel, Queue};
use super::arguments;
use super::call::Call;
use super::pace::Pace;
use super::points::{Chunk, Points, Upper};
use super::slab::{Buffers, Slab};
use crate::error::Result;
use crate::float::Real;
use crate::options::Schedule;
use crate::search::Search;
use crate::stats::Counter;

/// Once no more than one query in this many still waits, a round would not fill the device.
const STRAGGLER_SHARE: usize = 16;
/// So few queries are stragglers in any slab.
const FEW: usize = 32;

/// Searches for the queries of a slab whose best lists are reset.
pub(super) fn walk<T: Real>(
    call: &Call,
    search: &Search<T>,
    slab: &mut Slab,
    points: &mut Points,
    paces: &mut [Pace; 2],
) -> Result<()> {
    let (layout, all) = (&call.layout, search.queries.rows);
    let buffers = &slab.buffers;
    let mut rounds = Rounds {
        call,
        search,
        buffers,
        upper: &points.upper,
        queue: &mut slab.queue,
        paces,
        walk: call.searching.kernel(c"walk")?,
        enlist: call.searching.kernel(c"enlist")?,
        sum_counts: call.common.kernel(c"sum_counts")?,
        group_queries: call.common.kernel(c"group_queries")?,
    };
    rounds.order()?;
    if layout.chunks == 1 {
        let serve = |chunk: &Chunk| rounds.serve(chunk, &buffers.ordered, all);
        (points.chunks).pass(vec![layout.chunk(0)], search, layout, serve)?;
        return slab.collect_tallies(search.stats);
    }
    // Its home chunk gives a query a tight radius, so the second pass has few visitors.
    for at_home in [true, false] {
        let mut wanted = vec![];
        for nodes in (0..layout.chunks).map(|chunk| layout.chunk(chunk)) {
            if rounds.enlist(&nodes, at_home)? > 0 {
                wanted.push(nodes);
            }
        }
        points.chunks.pass(wanted, search, layout, |chunk| {
            let waiting = rounds.enlist(&chunk.nodes, at_home)?;
            rounds.group(&buffers.ordered, all, &buffers.waiting[1])?;
            rounds.serve(chunk, &buffers.waiting[1], waiting)
        })?;
    }
    slab.collect_tallies(search.stats)
}

struct Rounds<'a, T: Real> {
    call: &'a Call,
    search: &'a Search<'a, T>,
    buffers: &'a Buffers,
    upper: &'a Upper,
    queue: &'a mut Queue,
    /// Of direct launches and of buffered ones.
    paces: &'a mut [Pace; 2],
    walk: Kernel,
    enlist: Kernel,
    sum_counts: Kernel,
    group_queries: Kernel,
}

impl<'a, T: Real> Rounds<'a, T> {
    /// Finds each query's home, and lists the queries in that order.
    fn order(&mut self) -> Result<()> {
        let (all, depth) = (self.search.queries.rows, self.search.tree.depth());
        let (shape, buffers, upper) = (self.call.layout.shape, self.buffers, self.upper);
        let order_depth = shape.order_depth().min(all.ilog2() as usize + 1);
        let arguments = arguments![
            all,
            shape.columns,
            &buffers.queries,
            depth,
            &upper.split_values,
            &upper.split_columns,
            &buffers.homes,
            &buffers.cursors,
            &buffers.waiting[0],
            depth - order_depth,
            &buffers.counts,
            &buffers.tickets,
        ];
        let mut kernel = self.call.common.kernel(c"find_homes")?;
        (self.queue).launch(&mut kernel, all, &arguments, Counter::BatchIndexing)?;
        self.sum_counts(order_depth)?;
        self.group(&buffers.waiting[0], all, &buffers.ordered)
    }

    fn sum_counts(&mut self, depth: usize) -> Result<()> {
        let arguments = arguments![1usize << depth, &self.buffers.counts, &self.buffers.starts];
        (self.queue).launch(&mut self.sum_counts, 1, &arguments, Counter::BatchIndexing)
    }

    /// How many queries have drawn a ticket for a top leaf.
    fn count_waiting(&mut self) -> Result<usize> {
        self.sum_counts(self.call.layout.top_depth)?;
        let mut total = [0u32];
        (self.queue).read(&self.buffers.starts, 0, &mut total, self.search.stats)?;
        Ok(total[0] as usize)
    }

    /// Lists those of the first `count` queries of `list` that hold a ticket, buffer by buffer.
    fn group(&mut self, list: &Buffer, count: usize, into: &Buffer) -> Result<()> {
        let Buffers {
            tickets, starts, ..
        } = self.buffers;
        let arguments = arguments![count, list, tickets, starts, into];
        let kernel = &mut self.group_queries;
        (self.queue).launch(kernel, count, &arguments, Counter::BatchIndexing)
    }

    fn walk_parameters(
        &self,
        list: &'a Buffer,
        items: Range<usize>,
        nodes: &Range<usize>,
    ) -> Vec<Argument<'a>> {
        let (layout, buffers, upper) = (&self.call.layout, self.buffers, self.upper);
        let depth = layout.shape.node_depth();
        Vec::from(arguments![
            items.start,
            items.end,
            list,
            layout.shape.columns,
            &buffers.queries,
            layout.shape.k,
            &buffers.keys,
            &buffers.rows,
            &buffers.homes,
            &buffers.cursors,
            &buffers.counts,
            &buffers.tickets,
            &buffers.tallies,
            &upper.boxes,
            &upper.lowest_rows,
            &upper.level_starts,
            depth,
            depth - layout.top_depth,
            nodes.start,
            nodes.end,
        ])
    }

    /// Gives a ticket to each query that needs these nodes, and counts them.
    fn enlist(&mut self, nodes: &Range<usize>, at_home: bool) -> Result<usize> {
        // A query tests some dozens of boxes here, so its columns set its cost.
        const CELLS_PER_LAUNCH: usize = 1 << 22;
        let all = self.search.queries.rows;
        let most_items = CELLS_PER_LAUNCH / self.search.queries.columns;
        for first in (0..all).step_by(most_items) {
            self.queue.wait(self.search.stats)?;
            self.search.progress.check()?;
            let items = most_items.min(all - first);
            let list = &self.buffers.ordered;
            let mut arguments = self.walk_parameters(list, first..first + items, nodes);
            arguments.push(at_home.into());
            (self.queue).launch(&mut self.enlist, items, &arguments, Counter::Search)?;
        }
        self.count_waiting()
    }

    /// Runs rounds until none of the listed queries needs more of the chunk.
    fn serve(&mut self, chunk: &Chunk, mut list: &'a Buffer, mut waiting: usize) -> Result<()> {
        let stragglers = FEW.max(self.search.queries.rows / STRAGGLER_SHARE);
        let mut buffered = self.call.layout.schedule == Schedule::Buffered;
        let [mut next, mut after] = self.buffers.waiting.each_ref();
        while waiting > 0 {
            self.round(chunk, list, waiting, buffered)?;
            let served = std::mem::replace(&mut waiting, self.count_waiting()?);
            if waiting > 0 {
                self.group(list, served, next)?;
            }
            (list, next, after) = (next, after, next);
            buffered &= waiting > stragglers;
        }
        Ok(())
    }

    fn round(
        &mut self,
        chunk: &Chunk,
        list: &'a Buffer,
        count: usize,
        buffered: bool,
    ) -> Result<()> {
        let (stats, mut first) = (self.search.stats, 0);
        while first < count {
            self.search.progress.check()?;
            let (items, allowance) = self.paces[usize::from(buffered)].next(count - first);
            let mut arguments = self.walk_parameters(list, first..first + items, &chunk.nodes);
            arguments.extend(arguments![
                buffered,
                allowance,
                self.call.mask(),
                &chunk.boxes,
                &chunk.lowest_rows,
                &chunk.cells,
                &chunk.rows,
            ]);
            (self.queue).launch(&mut self.walk, items, &arguments, Counter::Search)?;
            self.paces[usize::from(buffered)].record(items, self.queue.wait(stats)?);
            first += items;
        }
        stats.add(Counter::BufferRounds, buffered.into());
        Ok(())
    }
}

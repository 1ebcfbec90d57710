//! One thread's plain search, which answers any query: the traversal of the index's trees, or their scan.

use super::worker::Worker;
use crate::query::{Batch, Collect, Collector, QueryRef, Schedule};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::stats::{Counter, LapTimer};

pub(super) struct PlainSearch<'a, T: Real> {
    batch: &'a Batch<'a, T>,
    search: &'a dyn Collect<T>,
    schedule: Schedule,
    /// The most queries that it takes at once.
    size: usize,
    /// They are set up when a query first needs them.
    traversal: Option<(Worker<'a, T>, Box<dyn Collector<T> + 'a>)>,
    in_range: Vec<QueryRef>,
}

impl<'a, T: Real> PlainSearch<'a, T> {
    pub fn new(
        batch: &'a Batch<'a, T>,
        search: &'a dyn Collect<T>,
        schedule: Schedule,
        size: usize,
    ) -> Self {
        Self {
            batch,
            search,
            schedule,
            size,
            traversal: None,
            in_range: vec![],
        }
    }

    /// Answers some queries, which are ordered by their homes.
    pub fn answer(&mut self, queries: &[QueryRef], timer: &mut LapTimer) -> Result<()> {
        let (batch, context, size) = (self.batch, self.batch.context, self.size);
        let needs = self.search.requirements();
        let mut rest = match needs.k {
            Some(_) => queries,
            None => answer_wide_queries(batch, self.search, queries, &mut self.in_range),
        };
        while !rest.is_empty() {
            let (worker, collector) = match &mut self.traversal {
                Some(traversal) => traversal,
                None => self.traversal.insert((
                    Worker::new(batch, self.schedule, needs, size)?,
                    self.search.collector(batch, size)?,
                )),
            };
            let tile;
            (tile, rest) = rest.split_at(collector.begin(&rest[..rest.len().min(size)])?);
            debug_assert!(!tile.is_empty(), "a collector must take a query");
            let thresholds = worker.search(tile, &mut **collector)?;
            timer.lap(context.stats, Counter::Search);
            collector.finish(tile, thresholds);
            context.advance(tile.len(), needs.passes);
            timer.lap(context.stats, Counter::Aggregation);
        }
        Ok(())
    }
}

/// Answers the queries of a tile whose keys leave the float type's range, and returns the others.
fn answer_wide_queries<'a, T: Real>(
    batch: &Batch<T>,
    search: &dyn Collect<T>,
    tile: &'a [QueryRef],
    others: &'a mut Vec<QueryRef>,
) -> &'a [QueryRef] {
    let needs = search.requirements();
    let is_wide = |query: &QueryRef| {
        batch.needs_wide_keys(query.query(), batch.limit(query.query()), needs.reads_keys)
    };
    if !tile.iter().any(is_wide) {
        return tile;
    }
    others.clear();
    for query in tile {
        if !is_wide(query) {
            others.push(*query);
        } else if let Err(error) = search.collect_wide(batch, query.query()) {
            batch.context.record_fault(error);
        }
    }
    (batch.context).advance(tile.len() - others.len(), needs.passes);
    others
}

//! Routes a radius search.
//!
//! ```text
//! count: by whole boxes if the queries have very many neighbours, or else by a collector
//! list:  in one pass if the queries are few and their lists short
//!        or else count, make room, and fill it: by a join for two trees in row order, or a collector
//! ```

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::router::{Router, joinable};
use crate::analysis::{BoxCounter, list_by_row};
use crate::cpu::{Join, MAX_FEW_QUERIES, Pairing, RadiusCount, RadiusList, has_packets, list_few};
use crate::metric::Limits;
use crate::query::{
    Batch, Context, Pass, QuerySet, RadiusNeighbors, Reach, SearchKind, Source, Task,
};
use crate::support::error::Result;
use crate::support::float::{Float, Real};
use crate::support::memory::cast_mut;
use crate::support::stats::Counter;

/// The most coordinates of an index that lists its own pairs in one pass.
const MAX_OWN_VALUES: usize = 1200;
/// Longer lists, on average, have more candidates than a packet holds.
const MAX_IN_PACKETS: usize = 512;

/// What a list holds. Its radii are the context's limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Listing {
    /// Whether to order each query's neighbours by row, and not by (distance, row).
    pub by_row: bool,
    pub has_distances: bool,
}

impl Router<'_> {
    /// Writes the number of each query's neighbours.
    pub fn count<T: Real>(
        &mut self,
        context: &Context<T>,
        queries: &QuerySet<T>,
        counts: &mut [i64],
    ) -> Result<()> {
        self.count_for(context, queries, cast_mut(counts), None)
    }

    #[inline(always)]
    pub fn list<T: Float>(
        &mut self,
        context: &Context<T>,
        queries: &QuerySet<T>,
        listing: Listing,
        found: &mut RadiusNeighbors<T>,
    ) -> Result<()> {
        if self.is_few(context, queries) {
            let mut pass = FewPass {
                total: self.total,
                listing,
                found,
                is_done: false,
            };
            queries.for_each_batch(context, &mut pass)?;
            if pass.is_done {
                return Ok(());
            }
        }
        self.list_in_two_passes(context, queries, listing, found)
    }

    fn is_on_host<T: Real>(&self, context: &Context<T>) -> bool {
        (self.planner.devices_for(context, SearchKind::Radius)).is_empty()
    }

    #[inline(always)]
    fn is_few<T: Real>(&self, context: &Context<T>, queries: &QuerySet<T>) -> bool {
        let tree = context.tree;
        let is_few = match queries.source {
            Source::Own => tree.points * tree.columns <= MAX_OWN_VALUES && tree.skipped.is_empty(),
            Source::PointsOf(_) => false,
            Source::Rows(_) | Source::Doubles(_) => self.total <= MAX_FEW_QUERIES,
        };
        // If it gives up, the two passes would count a padded query's progress again.
        let pads_twice = context.reports_progress && (queries.pads_invalid || tree.points == 0);
        is_few && !pads_twice && self.is_on_host(context)
    }

    /// `listed_bytes` is the size of a neighbour, if a second pass will list them.
    fn count_for<T: Real>(
        &mut self,
        context: &Context<T>,
        queries: &QuerySet<T>,
        counts: &[AtomicI64],
        listed_bytes: Option<usize>,
    ) -> Result<()> {
        let by_boxes = BoxCounter {
            filter: context.points.filter,
            counts,
            listed_bytes,
            total: 0,
        };
        let mut pass = CountPass {
            count: RadiusCount {
                counts,
                precedes_list: listed_bytes.is_some(),
            },
            by_boxes: self.is_on_host(context).then_some(by_boxes),
            reach: Reach::of(&context.limits, self.total),
            router: self,
        };
        queries.for_each_batch(context, &mut pass)
    }

    fn list_in_two_passes<T: Float>(
        &mut self,
        context: &Context<T>,
        queries: &QuerySet<T>,
        listing: Listing,
        found: &mut RadiusNeighbors<T>,
    ) -> Result<()> {
        let bytes = RadiusNeighbors::<T>::bytes_of_one(listing.has_distances);
        let counts = cast_mut(found.counts(self.total)?);
        self.count_for(context, queries, counts, Some(bytes))?;
        found.allocate(listing.has_distances)?;
        let (offsets, outputs) = found.outputs();
        let list = RadiusList {
            offsets,
            outputs: context.points.naming(outputs)?,
            by_row: listing.by_row,
        };
        if self.list_by_join(context, queries, &list)? {
            return Ok(());
        }
        let mut pass = ListPass {
            list,
            reach: Reach::of(&context.limits, self.total),
            router: self,
        };
        queries.for_each_batch(context, &mut pass)
    }

    /// Fills the lists by a dual traversal if that suits them, and returns whether it did.
    fn list_by_join<T: Real>(
        &self,
        context: &Context<T>,
        queries: &QuerySet<T>,
        list: &RadiusList<T>,
    ) -> Result<bool> {
        let (tree, radius) = match (queries.source, context.limits) {
            (Source::Own, Limits::Shared(_, radius)) => (*context.tree, radius),
            (Source::PointsOf(other), Limits::Shared(_, radius)) => (other.view(), radius),
            _ => return Ok(false),
        };
        if !list.by_row || !context.points.is_whole_tree() || !self.is_on_host(context) {
            return Ok(false);
        }
        // Packets take queries that are about as dense as the points, unless their lists are long.
        let listed = list.offsets[self.total] as usize;
        let is_dense = 4 * tree.points >= context.tree.points;
        if has_packets(context) && is_dense && listed / MAX_IN_PACKETS < self.total {
            return Ok(false);
        }
        let frame = context.frame_for_join(Reach::Radius(radius), &tree);
        let is_listed = context.in_frame(frame, |context| {
            let tree = tree.in_frame(frame);
            let pairing = match queries.source {
                Source::Own => Pairing::Whole,
                _ => Pairing::Cross(&tree),
            };
            let join = Join {
                passes: 2,
                ..Join::new(context, pairing)
            };
            list_by_row(join, radius, (list.offsets, &list.outputs))
        })?;
        if is_listed {
            context.advance(tree.skipped.len(), 2);
        }
        Ok(is_listed)
    }
}

struct CountPass<'a, 'r> {
    router: &'a mut Router<'r>,
    count: RadiusCount<'a>,
    by_boxes: Option<BoxCounter<'a>>,
    reach: Option<Reach>,
}

impl Pass for CountPass<'_, '_> {
    fn search<T: Real>(&mut self, batch: &Batch<T>) -> Result<()> {
        if let Some(by_boxes) = &mut self.by_boxes
            && by_boxes.pays(batch)
            && joinable(batch.context, Some(batch.len()), |context| {
                by_boxes.run(&batch.against(context))
            })?
        {
            return Ok(());
        }
        self.router.run(batch, Task::Collect(&self.count)).map(drop)
    }

    fn pad(&self, row: usize) {
        self.count.counts[row].store(0, Relaxed);
    }

    fn passes(&self) -> usize {
        1 + usize::from(self.count.precedes_list)
    }

    fn reach(&self) -> Option<Reach> {
        self.reach
    }
}

struct ListPass<'a, 'r, T: Real> {
    router: &'a mut Router<'r>,
    list: RadiusList<'a, T>,
    reach: Option<Reach>,
}

impl<T: Real> Pass for ListPass<'_, '_, T> {
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        let list = RadiusList {
            offsets: self.list.offsets,
            outputs: self.list.outputs.cast(),
            by_row: self.list.by_row,
        };
        self.router.run(batch, Task::Collect(&list)).map(drop)
    }

    fn passes(&self) -> usize {
        2
    }

    fn reach(&self) -> Option<Reach> {
        self.reach
    }
}

/// Lists a few queries at once, if they make one batch and their lists are short.
struct FewPass<'a, T> {
    total: usize,
    listing: Listing,
    found: &'a mut RadiusNeighbors<T>,
    is_done: bool,
}

impl<T: Float> Pass for FewPass<'_, T> {
    #[inline(always)]
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        let context = batch.context;
        if batch.len() != self.total {
            return Ok(());
        }
        let Some(mut hits) = list_few(batch, self.found.counts(self.total)?) else {
            return Ok(());
        };
        self.found.allocate(self.listing.has_distances)?;
        let (offsets, outputs) = self.found.outputs();
        let list = RadiusList::<U> {
            offsets,
            outputs: context.points.naming(outputs.cast())?,
            by_row: self.listing.by_row,
        };
        let mut rest = &mut hits[..];
        for row in (0..batch.len()).map(|query| batch.caller_row(query)) {
            let own;
            (own, rest) = rest.split_at_mut((offsets[row + 1] - offsets[row]) as usize);
            list.write(offsets[row] as usize, own, context);
        }
        context.advance(batch.len(), 1);
        context.stats.add_alone(Counter::Workers, 1);
        self.is_done = true;
        Ok(())
    }

    fn reach(&self) -> Option<Reach> {
        None
    }
}

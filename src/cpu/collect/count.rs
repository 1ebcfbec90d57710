//! Counts the points within each query's limit.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::query::{
    Batch, Collect, Collector, HitQueue, Pairs, QueryRef, RadiusOutputs, Requirements,
};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::simd::dispatch;
use crate::tree::LEAF;

pub(crate) struct RadiusCount<'a> {
    /// A slot for each of the caller's queries.
    pub counts: &'a [AtomicI64],
    /// Whether a second pass will list the neighbours.
    pub precedes_list: bool,
}

impl<T: Real> Collect<T> for RadiusCount<'_> {
    fn requirements(&self) -> Requirements {
        let (name, passes) = match self.precedes_list {
            true => ("a radius search", 2),
            false => ("a radius count", 1),
        };
        Requirements {
            passes,
            ..Requirements::new(name)
        }
    }

    fn radius_outputs(&self) -> Option<RadiusOutputs<'_, T>> {
        Some(RadiusOutputs::Counts(self.counts))
    }

    fn collector<'a>(
        &'a self,
        batch: &'a Batch<'a, T>,
        tile_size: usize,
    ) -> Result<Box<dyn Collector<T> + 'a>> {
        Ok(Box::new(CountCollector {
            search: self,
            batch,
            counts: vec![0; tile_size],
        }))
    }

    fn collect_wide(&self, batch: &Batch<T>, query: usize) -> Result<()> {
        let mut count = 0;
        batch.wide_within(query, |_, _| count += 1)?;
        self.counts[batch.caller_row(query)].store(count, Relaxed);
        Ok(())
    }
}

struct CountCollector<'a, T: Real> {
    search: &'a RadiusCount<'a>,
    batch: &'a Batch<'a, T>,
    counts: Vec<u32>,
}

impl<T: Real> Collector<T> for CountCollector<'_, T> {
    fn begin(&mut self, tile: &[QueryRef]) -> Result<usize> {
        self.counts.fill(0);
        Ok(tile.len())
    }

    fn flush(&mut self, hits: &mut HitQueue<T>, _: &[[u32; LEAF]], _: &mut [T::Candidate]) {
        // The dispatch lets the compiler use the processor's population count.
        dispatch!(self.batch.context.token, _simd => {
            for (query, _, _, lanes) in hits.drain_visits() {
                self.counts[query] += lanes.count_ones();
            }
        });
    }

    fn take(&mut self, pairs: Pairs<T>, thresholds: &mut [T::Candidate]) {
        for (query, key, row) in pairs.iter() {
            self.counts[query] += u32::from(key.candidate(row) < thresholds[query]);
        }
    }

    /// The count of an abandoned query is overwritten later.
    fn finish(&mut self, tile: &[QueryRef], _: &[T::Candidate]) {
        for (query, &count) in tile.iter().zip(&self.counts) {
            let row = self.batch.caller_row(query.query());
            self.search.counts[row].store(count.into(), Relaxed);
        }
    }
}

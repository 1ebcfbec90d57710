//! Keeps an index's node codes, and decides for each batch whether to build or to use them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::axes::{Axes, MAX_COLUMNS};
use super::table::{NODE, NodeCodes};
use super::trial::{self, Trial};
use crate::cpu::codes::has_codes;
use crate::metric::Frame;
use crate::query::{Batch, Collect, Context};
use crate::support::float::Real;
use crate::support::memory::free_bytes;
use crate::support::simd::dispatch;
use crate::support::stats::{Counter, LapTimer};

/// With fewer, packets are faster.
const MIN_COLUMNS: usize = 5;
/// A smaller tree has too few leaves for codes to save time.
const MIN_POINTS: usize = 16 * NODE;
/// Fewer queries do not repay the set-up of a tile.
const MIN_QUERIES: usize = 1024;
/// With more neighbours, measuring whole leaves is as fast as measuring single points.
const MAX_K: usize = 128;
/// No query saves the time that it takes to encode this many points.
const MAX_POINTS_REPAID: usize = 32;

/// A build takes up to this many times the memory of the points and their rows.
const PEAK_SIZE: u64 = 2;

/// It has no lock, which a fork could leave held. While one call builds the codes, others go without.
#[derive(Default)]
pub(crate) struct NodeCache {
    codes: OnceBox<NodeCodes>,
    /// Whether the index lies in a mapped file, whose points must not be copied.
    is_mapped: bool,
    is_building: AtomicBool,
    /// The queries so far, so that many calls add up to a build, and their number at the last trial.
    asked: AtomicUsize,
    tried: AtomicUsize,
    #[cfg(test)]
    is_forced: AtomicBool,
}

impl NodeCache {
    pub fn new(is_mapped: bool) -> Self {
        Self {
            is_mapped,
            ..Self::default()
        }
    }

    /// The memory of the codes, which is 0 until they are built.
    pub fn bytes(&self) -> usize {
        self.codes.get().map_or(0, NodeCodes::bytes)
    }

    /// Whether codes can serve a search with this `k` at all.
    fn applies<T: Real>(context: &Context<T>, k: Option<usize>) -> bool {
        (MIN_COLUMNS..=MAX_COLUMNS).contains(&context.tree.columns)
            && context.tree.points >= MIN_POINTS
            && context.points.is_lasting
            && context.metric.is_euclidean()
            && matches!(context.metric.ruler().frame, Frame::Stored | Frame::Widened)
            && dispatch!(context.token, simd => has_codes(simd))
            && k.is_none_or(|k| k <= MAX_K)
    }

    /// The codes, if they save time on a batch of a call that has `total` queries.
    pub(in crate::cpu) fn codes_for<T: Real>(
        &self,
        batch: &Batch<T>,
        search: &dyn Collect<T>,
        total: usize,
    ) -> Option<&NodeCodes> {
        let context = batch.context;
        #[cfg(test)]
        if self.is_forced.load(Relaxed) && Self::applies(context, search.requirements().k) {
            return self.codes.get();
        }
        if batch.len() < MIN_QUERIES {
            return None;
        }
        let k = search.requirements().k;
        if !Self::applies(context, k) {
            return None;
        }
        let mut timer = LapTimer::start();
        let codes = match self.codes.get() {
            Some(codes) => Trial::run(batch, k, self.is_mapped)
                .is_some_and(|trial| trial.saving(&codes.axes) > 0.0)
                .then_some(codes),
            None => self.build(batch, k, total),
        };
        timer.lap(context.stats, Counter::Setup);
        codes
    }

    /// Builds the codes if the queries so far, with the rest of this call's, would have repaid that.
    fn build<T: Real>(
        &self,
        batch: &Batch<T>,
        k: Option<usize>,
        total: usize,
    ) -> Option<&NodeCodes> {
        let context = batch.context;
        let asked = self
            .asked
            .fetch_add(batch.len(), Relaxed)
            .saturating_add(total - batch.first.min(total));
        // Trials grow rarer, so that data that codes do not suit pays next to nothing for them.
        if asked < context.tree.points / MAX_POINTS_REPAID
            || asked / 3 * 2 < self.tried.load(Relaxed)
        {
            return None;
        }
        let trial = Trial::run(batch, k, self.is_mapped)?;
        self.tried.store(asked, Relaxed);
        let repays = |saving: f64| saving * asked as f64 > trial::building(context);
        if !repays(trial.greatest_saving()) || !has_room(context) {
            return None;
        }
        let axes = Axes::fit(context.tree).filter(|axes| repays(trial.saving(axes)))?;
        let codes = self.build_on(context, axes);
        if context.progress.is_cancelled() {
            self.tried.store(0, Relaxed);
        }
        codes
    }

    fn build_on<T: Real>(&self, context: &Context<T>, axes: Axes) -> Option<&NodeCodes> {
        if !self.is_building.swap(true, Relaxed) {
            // Without the memory for them, the search is slower but as right.
            if self.codes.get().is_none()
                && let Ok(Some(codes)) = NodeCodes::build(context, axes, !self.is_mapped)
            {
                self.codes.get_or_init(|| Box::new(codes));
            }
            self.is_building.store(false, Relaxed);
        }
        self.codes.get()
    }
}

/// Whether the build would take at most half of the free memory.
fn has_room<T: Real>(context: &Context<T>) -> bool {
    let point_bytes = context.tree.columns * size_of::<T>() + size_of::<u32>();
    2 * PEAK_SIZE * (context.tree.points * point_bytes) as u64 <= free_bytes()
}

#[cfg(test)]
impl NodeCache {
    /// Builds the codes if the points have axes, and uses them for every batch, whether or not that pays.
    pub fn force<T: Real>(&self, context: &Context<T>) {
        self.is_forced.store(true, Relaxed);
        Axes::fit(context.tree).and_then(|axes| self.build_on(context, axes));
    }
}

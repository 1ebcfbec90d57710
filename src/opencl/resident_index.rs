//! What one index keeps on one device between calls.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use super::batch_queue::Batching;
use super::layout::Shape;
use super::resident_tree::ResidentTree;
use super::runtime::Runtime;
use super::stream::Stream;
use crate::support::error::Result;
use crate::support::progress::Progress;
use crate::support::stats::{Counter, LapTimer, Stats};

pub(super) struct ResidentIndex {
    pub runtime: Runtime,
    /// A call holds this lock throughout, so concurrent calls cannot exceed the allowed memory.
    allocations: Mutex<Allocations>,
}

#[derive(Default)]
pub(super) struct Allocations {
    pub streams: Vec<Stream>,
    pub tree: Option<ResidentTree>,
}

impl ResidentIndex {
    pub fn new(runtime: Runtime) -> Self {
        let allocations = Mutex::default();
        Self {
            runtime,
            allocations,
        }
    }

    pub fn release_query_memory(&self) {
        let allocations = self.allocations.lock();
        allocations
            .unwrap_or_else(PoisonError::into_inner)
            .streams
            .clear();
    }

    /// Waits until no other call uses the device for this index. It polls, so that a waiting call
    /// can be cancelled.
    pub fn lock(&self, progress: &Progress) -> Result<MutexGuard<'_, Allocations>> {
        loop {
            match self.allocations.try_lock() {
                Ok(guard) => return Ok(guard),
                Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => progress.check()?,
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    /// Keeps the streams of the previous call if they suffice, and otherwise replaces them all.
    pub fn reserve_streams(
        &self,
        streams: &mut Vec<Stream>,
        shape: Shape,
        batching: Batching,
        stats: &Stats,
    ) -> Result<()> {
        let fits = |stream: &Stream| stream.fits(shape, batching.batch_size);
        if streams.len() < batching.streams || !streams.iter().all(fits) {
            let mut timer = LapTimer::start();
            streams.clear();
            for _ in 0..batching.streams {
                streams.push(Stream::new(
                    &self.runtime,
                    shape,
                    batching.batch_size,
                    stats,
                )?);
            }
            timer.lap(stats, Counter::Setup);
        }
        Ok(())
    }
}

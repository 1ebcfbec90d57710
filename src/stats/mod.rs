//! Counters that any thread adds to without loss.

mod report;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::error::{Error, Result};

macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident $name:literal $unit:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Counter {
            $($(#[$doc])* $variant,)*
        }

        impl Counter {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            fn is_time(self) -> bool {
                [$(stringify!($unit)),*][self as usize] == "nanoseconds"
            }
        }
    };
}

counters! {
    /// The most threads or devices that one call used.
    Workers "workers" count,
    /// Whole query calls, by the clock.
    Execution "execution" nanoseconds,
    /// Planning, device start and compilation.
    Setup "setup" nanoseconds,
    IndexBuild "index_build" nanoseconds,
    /// Converting, ordering and cutting queries.
    BatchIndexing "batch_indexing" nanoseconds,
    /// Summed over threads and devices.
    Search "search" nanoseconds,
    /// Putting results into place, summed over threads.
    Aggregation "aggregation" nanoseconds,
    Validation "validation" nanoseconds,
    /// Sending the points or the index to where they are searched.
    Broadcast "broadcast" nanoseconds,
    TransferToDevice "transfer_to_device" nanoseconds,
    TransferFromDevice "transfer_from_device" nanoseconds,
    BytesToDevice "bytes_to_device" count,
    BytesFromDevice "bytes_from_device" count,
    Partitioning "partitioning" nanoseconds,
    TaskSubmission "task_submission" nanoseconds,
    WorkerComputing "worker_computing" nanoseconds,
    Communication "communication" nanoseconds,
    Merge "merge" nanoseconds,
    Queries "queries" count,
    BoxesTested "boxes_tested" count,
    DistancesComputed "distances_computed" count,
    BufferRounds "buffer_rounds" count,
}

impl Counter {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|counter| counter.name() == name)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Stats {
    counters: [AtomicU64; Counter::ALL.len()],
    /// The application's own, in nanoseconds.
    phases: Mutex<BTreeMap<String, u64>>,
}

impl Stats {
    #[inline]
    pub fn add(&self, counter: Counter, amount: u64) {
        if amount > 0 && counter == Counter::Workers {
            self.counters[counter as usize].fetch_max(amount, Relaxed);
        } else if amount > 0 {
            self.counters[counter as usize].fetch_add(amount, Relaxed);
        }
    }

    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        self.counters[counter as usize].load(Relaxed)
    }

    /// Adds what one call counted.
    pub fn absorb(&self, call: &Self) {
        for counter in Counter::ALL {
            self.add(counter, call.get(counter));
        }
    }

    pub fn add_phase(&self, name: &str, nanoseconds: u64) -> Result<()> {
        if name.is_empty() || name.contains(char::is_control) || Counter::named(name).is_some() {
            let expected = "one line of text that is no counter's name";
            return Err(Error::argument(
                "a phase's name",
                expected,
                format!("{name:?}"),
            ));
        }
        let mut phases = self.lock_phases();
        let total = phases.entry(name.into()).or_default();
        *total = total.saturating_add(nanoseconds);
        Ok(())
    }

    pub fn phases(&self) -> BTreeMap<String, u64> {
        self.lock_phases().clone()
    }

    pub fn reset(&self) {
        self.counters
            .iter()
            .for_each(|counter| counter.store(0, Relaxed));
        self.lock_phases().clear();
    }

    fn lock_phases(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.phases.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A stopwatch whose laps go to counters.
#[derive(Clone, Copy)]
pub(crate) struct LapTimer(Instant);

impl LapTimer {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    /// Adds the time since the start or the last lap to `counter`.
    pub fn lap(&mut self, stats: &Stats, counter: Counter) {
        let start = std::mem::replace(&mut self.0, Instant::now());
        stats.add(counter, (self.0 - start).as_nanos() as u64);
    }
}

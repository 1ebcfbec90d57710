//! Counters that any thread adds to without loss.

mod phases;
mod report;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use self::phases::Phases;
use crate::support::error::{Error, Result};

macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident $name:literal $unit:ident,)*) => {
        /// One of the figures in [`Stats`]. Times are in nanoseconds.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Counter {
            $($(#[$doc])* $variant,)*
        }

        impl Counter {
            /// Every counter. Later releases may add more.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in reports, and in C and Python.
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
    /// The build or the load.
    IndexBuild "index_build" nanoseconds,
    /// Converting and ordering queries.
    BatchIndexing "batch_indexing" nanoseconds,
    /// Searching, summed over threads and devices.
    Search "search" nanoseconds,
    /// Writing results, summed over threads.
    Aggregation "aggregation" nanoseconds,
    /// Checking sampled answers by brute force.
    Validation "validation" nanoseconds,
    /// Sending the points or the index to where they are searched.
    Broadcast "broadcast" nanoseconds,
    /// Uploads other than the points.
    TransferToDevice "transfer_to_device" nanoseconds,
    /// Downloads.
    TransferFromDevice "transfer_from_device" nanoseconds,
    /// The size of all uploads.
    BytesToDevice "bytes_to_device" count,
    /// The size of all downloads.
    BytesFromDevice "bytes_from_device" count,
    /// On a cluster: dividing the points into shards.
    Partitioning "partitioning" nanoseconds,
    /// On a cluster: making task graphs.
    TaskSubmission "task_submission" nanoseconds,
    /// On a cluster: searching, summed over the workers.
    WorkerComputing "worker_computing" nanoseconds,
    /// On a cluster: round trips to the shards.
    Communication "communication" nanoseconds,
    /// On a cluster: combining the results of shards.
    Merge "merge" nanoseconds,
    /// Queries answered.
    Queries "queries" count,
    /// Distances from a query to a box.
    BoxesTested "boxes_tested" count,
    /// Distances from a query to a point, those that the prefilter ruled out included.
    DistancesComputed "distances_computed" count,
    /// Rounds of the buffered schedule on a device.
    BufferRounds "buffer_rounds" count,
}

impl Counter {
    /// The counter with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|counter| counter.name() == name)
    }
}

/// Counters of time and work, which any thread may read or add to.
///
/// ```
/// use bufferkdtree::{Counter, Index};
///
/// let index = Index::new(&[[0.0], [1.0], [5.0]])?;
/// index.nearest(&[[2.0], [3.0]], 1).run()?;
/// assert_eq!(index.stats().get(Counter::Queries), 2);
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Stats {
    counters: [AtomicU64; Counter::ALL.len()],
    phases: Phases,
}

impl Stats {
    /// Adds to a counter. [`Counter::Workers`] keeps the greater of the two instead.
    #[inline]
    pub fn add(&self, counter: Counter, amount: u64) {
        let value = &self.counters[counter as usize];
        match counter {
            Counter::Workers if amount > value.load(Relaxed) => {
                _ = value.fetch_max(amount, Relaxed)
            }
            Counter::Workers => {}
            _ if amount > 0 => _ = value.fetch_add(amount, Relaxed),
            _ => {}
        }
    }

    /// [`Self::add`] for a call's own counters, while it has no other threads. It is ten times as
    /// fast, which matters in a single query.
    #[inline(always)]
    pub(crate) fn add_alone(&self, counter: Counter, amount: u64) {
        let total = match counter {
            Counter::Workers => self.get(counter).max(amount),
            _ => self.get(counter) + amount,
        };
        self.counters[counter as usize].store(total, Relaxed);
    }

    /// The current value of a counter.
    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        self.counters[counter as usize].load(Relaxed)
    }

    /// Adds what one call counted.
    pub(crate) fn merge(&self, call: &Self) {
        for &counter in Counter::ALL {
            self.add(counter, call.get(counter));
        }
    }

    /// Adds time to a phase of the caller's own, which the reports then show.
    pub fn add_phase(&self, name: &str, nanoseconds: u64) -> Result<()> {
        if name.is_empty() || name.contains(char::is_control) || Counter::named(name).is_some() {
            let expected = "one line of text that is no counter's name";
            return Err(Error::argument(
                "a phase's name",
                expected,
                format!("{name:?}"),
            ));
        }
        self.phases.add(name, nanoseconds);
        Ok(())
    }

    /// The nanoseconds of each of the caller's phases.
    pub fn phases(&self) -> BTreeMap<String, u64> {
        self.phases.to_map()
    }

    /// Sets every counter to 0 and forgets the phases.
    pub fn reset(&self) {
        self.counters
            .iter()
            .for_each(|counter| counter.store(0, Relaxed));
        self.phases.reset();
    }
}

/// A stopwatch whose laps go to counters.
#[derive(Clone, Copy)]
pub(crate) struct LapTimer(Instant);

impl LapTimer {
    #[inline]
    pub fn start() -> Self {
        Self(Instant::now())
    }

    /// The nanoseconds since the start or the last lap.
    #[inline]
    pub fn elapsed(&self) -> u64 {
        self.0.elapsed().as_nanos() as u64
    }

    /// Adds the time since the start or the last lap to `counter`.
    pub fn lap(&mut self, stats: &Stats, counter: Counter) {
        let start = std::mem::replace(&mut self.0, Instant::now());
        stats.add(counter, (self.0 - start).as_nanos() as u64);
    }
}

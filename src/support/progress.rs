//! How far a call has come, and whether it should stop.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::error::{Error, Result};

/// Lets any thread watch or cancel the calls that it is passed to.
///
/// The queries of several calls add up, and a cancelled handle stays cancelled.
///
/// ```
/// use bufferkdtree::{Error, Index, Progress};
///
/// let (index, progress) = (Index::new(&[[0.0], [1.0], [5.0]])?, Progress::default());
/// index.nearest_self(1).progress(&progress).run()?;
/// assert_eq!(progress.queries_done(), 3);
///
/// progress.cancel();
/// let cancelled = index.nearest_self(1).progress(&progress).run();
/// assert_eq!(cancelled.unwrap_err(), Error::Cancelled);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Progress {
    /// Counts half queries, because a radius search passes over each query twice.
    half_queries: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// A handle that is not cancelled, with no queries done.
    pub const fn new() -> Self {
        Self {
            half_queries: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
        }
    }

    /// The queries answered so far.
    pub fn queries_done(&self) -> u64 {
        self.half_queries.load(Relaxed) / 2
    }

    /// Makes the calls that use this handle return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Counts `queries` that have finished one of their 1 or 2 `passes`.
    pub(crate) fn advance(&self, queries: usize, passes: usize) {
        debug_assert!(matches!(passes, 1 | 2));
        self.half_queries
            .fetch_add((2 * queries / passes) as u64, Relaxed);
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        match self.is_cancelled() {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }
}

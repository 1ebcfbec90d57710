//! How far a call has come, and whether it should stop.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::error::{Error, Result};

/// Shared between a running call and any thread that watches or cancels it.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// In halves, because a radius search passes over each query twice.
    half_queries: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    pub fn advance(&self, queries: usize) {
        self.advance_halfway(2 * queries);
    }

    pub fn advance_halfway(&self, queries: usize) {
        self.half_queries.fetch_add(queries as u64, Relaxed);
    }

    pub fn queries_done(&self) -> u64 {
        self.half_queries.load(Relaxed) / 2
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        match self.is_cancelled() {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }
}

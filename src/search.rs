//! What an engine is given: one slab of packed queries, and the terms of the call.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::Result;
use crate::float::Real;
use crate::matrix::Matrix;
use crate::metric::{Limits, Norm};
use crate::parallel::Threads;
use crate::progress::Progress;
use crate::simd::Token;
use crate::stats::Stats;
use crate::tree::{KeyFault, NearCopies, Tree};

/// A `query` in these methods is a row of `queries`.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a, T: Real> {
    pub tree: &'a Tree<T>,
    /// In the tree's own coordinates. The engine refuses NaN and infinity as it first reads them.
    pub queries: Matrix<'a, T>,
    /// Queries of the call that came before these.
    pub first: usize,
    /// Whether the queries are the tree's own points, in its order.
    pub own: bool,
    /// If the queries are any tree's points: the caller's row of each in the call.
    pub rows: Option<&'a [u32]>,
    /// What the caller wants added to the rows that errors name.
    pub row_offset: usize,
    pub norm: Norm,
    pub limits: Limits<'a, T>,
    /// For each row of the points, non-zero to leave it out.
    pub mask: Option<&'a [u8]>,
    pub threads: Threads,
    pub token: Token,
    pub progress: &'a Progress,
    /// Whether this is the planner's trial, whose queries are no progress.
    pub is_trial: bool,
    /// This call's counters.
    pub stats: &'a Stats,
    pub faults: &'a FirstFault,
}

impl<T: Real> Search<'_, T> {
    /// The same search for up to `count` queries from `first` on.
    pub fn band(&self, first: usize, count: usize) -> Self {
        Self {
            queries: self.queries.band(first, count),
            first: self.first + first,
            ..*self
        }
    }

    /// The query's row in the caller's inputs and outputs.
    #[inline(always)]
    pub fn caller_row(&self, query: usize) -> usize {
        match self.rows {
            Some(rows) => rows[self.first + query] as usize,
            None => self.first + query,
        }
    }

    /// The largest key that counts for a query. Negative if none does.
    #[inline(always)]
    pub fn limit(&self, query: usize) -> T {
        self.limits.get(self.caller_row(query))
    }

    /// Whether the keys are plain Euclidean ones, which every engine can compute.
    #[inline(always)]
    pub fn is_euclidean(&self) -> bool {
        self.norm == Norm::Euclidean && self.tree.space.sides().is_empty()
    }

    /// Checks a query's neighbours: its ascending `keys`, of the points in `rows`.
    #[inline(always)]
    pub fn key_fault(&self, query: usize, keys: &[T], rows: &[u32]) -> Option<KeyFault> {
        let small = *keys.first()? < T::SMALLEST_NORMAL && self.norm == Norm::Euclidean;
        if small && self.near_copies(query).among(keys, rows) {
            return Some(KeyFault::Underflow);
        }
        (keys[keys.len() - 1] == T::INF).then_some(KeyFault::Overflow)
    }

    /// Checks that counting the keys up to `limit` counts the right points.
    #[inline(always)]
    pub fn count_fault(&self, query: usize, limit: T) -> Option<KeyFault> {
        if limit == T::INF && self.tree.may_overflow(self.queries.row(query), self.norm) {
            return Some(KeyFault::Overflow);
        }
        let small = (T::ZERO..T::SMALLEST_NORMAL).contains(&limit) && self.norm == Norm::Euclidean;
        (small && self.near_copies(query).anywhere()).then_some(KeyFault::Underflow)
    }

    #[inline(always)]
    fn near_copies(&self, query: usize) -> NearCopies<'_, T> {
        NearCopies {
            tree: self.tree,
            query: self.queries.row(query),
            mask: self.mask,
        }
    }

    /// Notes that a query's answer cannot be trusted. The call fails once its slab is done.
    #[cold]
    pub fn refuse(&self, query: usize, fault: KeyFault) {
        let row = (self.row_offset + self.caller_row(query)) as u64;
        let code = row << 1 | u64::from(fault == KeyFault::Overflow);
        self.faults.0.fetch_max(!code, Relaxed);
    }
}

/// The refused query of lowest row, so that the error does not depend on the threads.
#[derive(Default)]
pub(crate) struct FirstFault(AtomicU64);

impl FirstFault {
    pub fn check<T: Real>(&self) -> Result<()> {
        match !self.0.load(Relaxed) {
            u64::MAX => Ok(()),
            code if code & 1 == 1 => Err(KeyFault::Overflow.error::<T>((code >> 1) as usize)),
            code => Err(KeyFault::Underflow.error::<T>((code >> 1) as usize)),
        }
    }
}

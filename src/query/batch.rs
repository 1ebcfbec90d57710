//! The queries that an engine gets at once.

use super::context::Context;
use crate::support::float::Real;
use crate::support::matrix::Matrix;

/// Packed queries in the tree's coordinates. A `query` in these methods is a row of `queries`.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a, T: Real> {
    pub context: &'a Context<'a, T>,
    /// They may still hold NaN or infinity, which an engine reports when it first reads them.
    pub queries: Matrix<'a, T>,
    /// How many queries of the call came before these.
    pub first: usize,
    /// Whether the queries are the tree's own points, in the tree's order.
    pub is_own: bool,
    /// Unless the caller's rows are consecutive: a base, and each query's offset from it.
    rows: Option<(usize, &'a [u32])>,
}

impl<'a, T: Real> Batch<'a, T> {
    /// The queries in the caller's rows from `first` on.
    pub fn new(context: &'a Context<'a, T>, queries: Matrix<'a, T>, first: usize) -> Self {
        debug_assert_eq!(queries.columns, context.tree.columns);
        Self {
            context,
            queries,
            first,
            is_own: false,
            rows: None,
        }
    }

    /// The same queries, but in the caller's rows `base + offsets[query]`.
    pub fn in_rows(self, base: usize, offsets: &'a [u32]) -> Self {
        debug_assert_eq!(offsets.len(), self.len());
        let rows = Some((base, offsets));
        Self { rows, ..self }
    }

    /// The same queries in a context with another tree.
    pub fn against<'b>(&self, context: &'b Context<'b, T>) -> Batch<'b, T>
    where
        'a: 'b,
    {
        Batch {
            context,
            is_own: false,
            ..*self
        }
    }

    /// The same queries in another frame, where they have these coordinates.
    pub fn with<'b>(&self, context: &'b Context<'b, T>, queries: Matrix<'b, T>) -> Batch<'b, T>
    where
        'a: 'b,
    {
        Batch {
            context,
            queries,
            ..*self
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.queries.rows
    }

    /// Up to `count` of the queries, from `first` on.
    pub fn slice(&self, first: usize, count: usize) -> Self {
        Self {
            queries: self.queries.slice(first, count),
            first: self.first + first,
            rows: self.rows.map(|(base, offsets)| (base, &offsets[first..])),
            ..*self
        }
    }

    /// The query's row in the caller's inputs and outputs.
    #[inline(always)]
    pub fn caller_row(&self, query: usize) -> usize {
        match self.rows {
            Some((base, offsets)) => base + offsets[query] as usize,
            None => self.first + query,
        }
    }

    /// The row that an error names for the first query.
    pub fn first_error_row(&self) -> usize {
        self.context.row_offset + self.first
    }

    /// The largest key that counts for a query. It is negative if none does.
    #[inline(always)]
    pub fn limit(&self, query: usize) -> T {
        self.context.limits.get(self.caller_row(query))
    }
}

//! What the query functions share: the request, and outputs that overlap nothing.

use std::ops::Range;

use super::index::bkd_index;
use super::matrix::bkd_matrix;
use super::progress::bkd_progress;
use crate::error::Error;
use crate::ffi::any_index::CFloat;
use crate::ffi::guard::Outcome;
use crate::ffi::pointers::{addresses, borrow, check_apart, optional_slice, slice_mut};
use crate::index::{Queries, Request};
use crate::metric::Norm;

/// Where the queries come from.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Given(*const bkd_matrix),
    Own,
    PointsOf(*const bkd_index),
}

/// The fields that the options of every query have.
pub(super) struct Terms {
    pub threads: usize,
    pub p: f64,
    pub mask: (*const u8, usize),
    pub first_row: usize,
    pub progress: *const bkd_progress,
}

impl Terms {
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    pub unsafe fn request<'a, T: CFloat>(&self, source: Source) -> Outcome<Request<'a, T>> {
        if self.first_row > 1 << 61 {
            Err(Error::argument("first_row", "at most 2^61", self.first_row))?;
        }
        // SAFETY: passed on to the caller.
        unsafe {
            Ok(Request {
                queries: match source {
                    Source::Given(queries) => {
                        Queries::Given(borrow("queries", queries)?.view("queries")?)
                    }
                    Source::Own => Queries::Own,
                    Source::PointsOf(other) => Queries::PointsOf(
                        T::unwrap(&borrow("query_index", other)?.0).map_err(|_| {
                            Error::argument("the float type of both indexes", "the same", "two")
                        })?,
                    ),
                },
                norm: Norm::from_p(self.p)?,
                mask: optional_slice("mask", self.mask.0, self.mask.1)?,
                threads: self.threads,
                row_offset: self.first_row,
                progress: self.progress.as_ref().map(|progress| &progress.0),
            })
        }
    }
}

/// The memory that a call uses, so that no output is laid over an input or another output.
pub(super) struct Claims {
    taken: [(&'static str, Range<usize>); 5],
    len: usize,
}

impl Claims {
    /// Starts with the inputs: the request's, and any radii or bounds.
    pub fn new<T: CFloat>(request: &Request<T>, radii: &[f64]) -> Self {
        fn of<V>(values: &[V]) -> Range<usize> {
            values.as_ptr().addr()..values.as_ptr_range().end.addr()
        }
        let queries = match &request.queries {
            Queries::Given(queries) => of(queries.cells),
            _ => 0..0,
        };
        let mask = request.mask.map_or(0..0, of);
        Self {
            taken: [
                ("queries", queries),
                ("mask", mask),
                ("radii", of(radii)),
                ("", 0..0),
                ("", 0..0),
            ],
            len: 3,
        }
    }

    /// # Safety
    /// A non-null `start` has room for `len` values, which no other call uses during `'a`.
    pub unsafe fn output<'a, V>(
        &mut self,
        name: &'static str,
        start: *mut V,
        len: usize,
    ) -> Outcome<&'a mut [V]> {
        let range = addresses(name, start, len as u128, len)?;
        for (other, taken) in &self.taken[..self.len] {
            check_apart((other, taken), (name, &range))?;
        }
        self.taken[self.len] = (name, range);
        self.len += 1;
        // SAFETY: it lies apart from the call's other arrays, and the rest is passed on to the caller.
        unsafe { slice_mut(name, start, len) }
    }
}

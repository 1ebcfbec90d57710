//! What the query functions share: their common options, and outputs that overlap nothing.

use std::ops::Range;

use super::progress::bkd_progress;
use super::table::Table;
use crate::Query;
use crate::ffi::any_index::CFloat;
use crate::ffi::guard::{Failure, Outcome};
use crate::ffi::pointers::{addresses, check_apart, optional_slice, slice_mut, span_of};

/// A `padding` bit: an invalid query gets no neighbours, in place of an error. A query is invalid if
/// it holds NaN or infinity, is zero under cosine, or has a latitude beyond a pole under haversine.
pub const BKD_PAD_INVALID: u64 = 1;
/// A `padding` bit: a k above the number of points gets empty slots, in place of an error.
pub const BKD_PAD_LARGE_K: u64 = 2;

/// The fields that the options of every query have.
pub(super) struct CommonOptions {
    pub threads: usize,
    pub p: f64,
    pub mask: (*const u8, usize),
    pub first_row: usize,
    pub progress: *const bkd_progress,
    pub padding: u64,
}

impl CommonOptions {
    /// Sets these options on a query, and notes the mask among the `arrays`.
    ///
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    #[inline(always)]
    pub unsafe fn apply<'a, T: CFloat, K>(
        &self,
        query: Query<'a, T, K>,
        arrays: &mut Arrays,
    ) -> Outcome<Query<'a, T, K>> {
        let mut query = (query.threads(self.threads).p(self.p))
            .first_row(self.first_row)
            .pad_invalid(self.padding & BKD_PAD_INVALID != 0);
        // SAFETY: passed on to the caller.
        if let Some(mask) = unsafe { optional_slice("mask", self.mask.0, self.mask.1) }? {
            query = query.mask_bytes(arrays.input("mask", mask));
        }
        // SAFETY: passed on to the caller.
        Ok(match unsafe { self.progress.as_ref() } {
            Some(progress) => query.progress(&progress.0),
            None => query,
        })
    }
}

/// Fails if a field has a bit that is not `allowed`.
#[inline(always)]
pub(super) fn check_bits(name: &str, bits: u64, allowed: u64) -> Outcome<()> {
    match bits & !allowed {
        0 => Ok(()),
        _ => Err(Failure::argument(format!(
            "{name}: expected no bits but {allowed}, received {bits}"
        ))),
    }
}

/// The addresses of a call's arrays, so that no output overlaps an input or another output.
#[derive(Default)]
pub(super) struct Arrays {
    spans: [(&'static str, Range<usize>); 8],
    len: usize,
    /// Those of a table that is given by columns.
    columns: Vec<Range<usize>>,
}

impl Arrays {
    #[inline(always)]
    pub fn add(&mut self, name: &'static str, span: Range<usize>) {
        self.spans[self.len] = (name, span);
        self.len += 1;
    }

    #[inline(always)]
    pub fn table(&mut self, table: &Table) {
        self.add(table.array, table.span.clone());
        if !table.column_spans.is_empty() {
            self.columns.extend_from_slice(&table.column_spans);
        }
    }

    pub fn input<'a, V>(&mut self, name: &'static str, values: &'a [V]) -> &'a [V] {
        self.add(name, span_of(values));
        values
    }

    /// # Safety
    /// A non-null `start` has `len` values, and nobody writes them during `'a`.
    pub unsafe fn optional_input<'a, V>(
        &mut self,
        name: &'static str,
        start: *const V,
        len: usize,
    ) -> Outcome<Option<&'a [V]>> {
        // SAFETY: passed on to the caller.
        Ok(unsafe { optional_slice(name, start, len) }?.map(|values| self.input(name, values)))
    }

    /// # Safety
    /// That of [`output`](Self::output).
    pub unsafe fn optional_output<'a, V>(
        &mut self,
        name: &'static str,
        start: *mut V,
        len: usize,
    ) -> Outcome<Option<&'a mut [V]>> {
        // SAFETY: passed on to the caller.
        ((!start.is_null()).then(|| unsafe { self.output(name, start, len) })).transpose()
    }

    #[inline(always)]
    pub fn check_apart(&self, name: &str, span: &Range<usize>) -> Outcome<()> {
        for column in &self.columns {
            check_apart(("a column", column), (name, span))?;
        }
        (self.spans[..self.len].iter())
            .try_for_each(|(other, taken)| check_apart((other, taken), (name, span)))
    }

    /// Comes after all inputs.
    ///
    /// # Safety
    /// A non-null `start` has room for `len` values, which no other call uses during `'a`.
    #[inline(always)]
    pub unsafe fn output<'a, V>(
        &mut self,
        name: &'static str,
        start: *mut V,
        len: usize,
    ) -> Outcome<&'a mut [V]> {
        let span = addresses(name, start, len as u128, len)?;
        self.check_apart(name, &span)?;
        self.add(name, span);
        // SAFETY: it lies apart from the call's other arrays, and the rest is passed on to the caller.
        unsafe { slice_mut(name, start, len) }
    }
}

//! A checked matrix, from which the core reads rows in its own float type.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::c_void;

use super::matrix::{BKD_COLUMNS, bkd_column, bkd_matrix, bkd_row_reader};
use super::numbers::{Run, fits_f32, size_of_type};
use crate::ffi::any_index::{BKD_F32, BKD_F64, CFloat};
use crate::ffi::guard::{Failure, Outcome, invalid};
use crate::ffi::pointers::{addresses, not_null, slice, span_of};
use crate::{Error, Matrix, Queries, RowSource, Rows};

/// The values that are converted at once, on the stack.
const BLOCK: usize = 256;
/// From so many columns on, a row is long enough to be read as one run.
const MIN_ROW_RUN: usize = 16;

pub(super) struct Table<'a> {
    matrix: bkd_matrix,
    access: Access<'a>,
    /// The bytes from its lowest value to its highest, unless it is given by columns.
    pub span: Range<usize>,
    /// Those of each array of a table that is.
    pub column_spans: Vec<Range<usize>>,
    /// Its name in errors, and what they add to its rows.
    pub array: &'static str,
    first_row: usize,
    pub rounding: Rounding,
    pub has_rounded: AtomicBool,
}

/// What becomes of a value that f32 cannot hold, when the table is read as f32.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    Refused,
    /// Unless it is too large.
    Allowed,
    Noted,
}

enum Access<'a> {
    /// Read a value at a time, unless it is packed. A slice would also cover the gaps, which may be
    /// uninitialised or in use by another thread.
    Matrix {
        is_packed: bool,
    },
    Columns(&'a [bkd_column]),
    Reader(bkd_row_reader, *mut c_void),
}

// SAFETY: the constructors' callers promise that any thread may read the values or call the reader.
unsafe impl Sync for Table<'_> {}

impl bkd_matrix {
    /// # Safety
    /// Every value is readable, those of one array lie in one allocation, and nobody writes them
    /// during `'a`.
    #[inline(always)]
    pub(super) unsafe fn view<'a>(
        &self,
        array: &'static str,
        first_row: usize,
    ) -> Outcome<Table<'a>> {
        if self.float_type == BKD_COLUMNS {
            // SAFETY: passed on to the caller.
            return unsafe { self.view_columns(array, first_row) };
        }
        let (rows, columns) = (self.rows, self.columns);
        let is_packed = (columns == 1 || self.column_stride == 1)
            && (rows == 1 || self.row_stride == columns as isize);
        let axes = [(rows, self.row_stride), (columns, self.column_stride)];
        let span = match size_of_type(self.float_type) {
            Some(1) => span::<u8>(array, self.data.cast(), axes, 1),
            Some(2) => span::<u16>(array, self.data.cast(), axes, 1),
            Some(4) => span::<u32>(array, self.data.cast(), axes, 1),
            Some(_) => span::<u64>(array, self.data.cast(), axes, 1),
            None => Err(unknown_number_type(self.float_type)),
        }?;
        let access = Access::Matrix { is_packed };
        Ok(self.table(access, span, array, first_row))
    }

    /// # Safety
    /// That of [`view`](Self::view).
    unsafe fn view_columns<'a>(&self, array: &'static str, first_row: usize) -> Outcome<Table<'a>> {
        // SAFETY: passed on to the caller.
        let columns = unsafe { slice::<bkd_column>(array, self.data.cast(), self.columns) }?;
        let mut table = self.table(Access::Columns(columns), 0..0, array, first_row);
        let bytes = |start, stride, size| span(array, start, [(self.rows, stride), (1, 0)], size);
        table.column_spans.push(span_of(columns));
        for column in columns {
            let code = column.number_type;
            let size = size_of_type(code).ok_or_else(|| unknown_number_type(code))?;
            if !column.scale.is_finite() || column.scale == 0.0 {
                return Err(invalid(
                    "a column's scale",
                    "finite and not 0",
                    column.scale,
                ));
            }
            (table.column_spans).push(bytes(column.data.cast(), column.stride, size)?);
            if !column.missing.is_null() {
                (table.column_spans).push(bytes(column.missing, column.missing_stride, 1)?);
            }
        }
        Ok(table)
    }

    /// A table of this shape whose rows come from a reader, in the index's float type.
    ///
    /// # Safety
    /// During `'a`, any thread may call `reader` with `context`, as [`bkd_row_reader`] describes.
    pub(super) unsafe fn read_by<'a, T: CFloat>(
        &self,
        reader: bkd_row_reader,
        context: *mut c_void,
    ) -> Outcome<Table<'a>> {
        if self.float_type != T::CODE {
            let name = "the float type of a reader's queries";
            return Err(invalid(name, "the index's", self.float_type));
        } else if !self.data.is_null() {
            let name = "the data of the queries";
            return Err(invalid(name, "null beside a reader", "a pointer"));
        }
        Ok(self.table(Access::Reader(reader, context), 0..0, "queries", 0))
    }

    #[inline(always)]
    fn table<'a>(
        &self,
        access: Access<'a>,
        span: Range<usize>,
        array: &'static str,
        first_row: usize,
    ) -> Table<'a> {
        Table {
            matrix: *self,
            access,
            span,
            column_spans: vec![],
            array,
            first_row,
            rounding: Rounding::Refused,
            has_rounded: AtomicBool::new(false),
        }
    }
}

fn unknown_number_type(code: i32) -> Failure {
    invalid("the float type", "a number type such as BKD_F32", code)
}

/// The addresses that a strided array reaches. Each of its values takes `width` units of `V`.
#[inline(always)]
fn span<V>(
    name: &str,
    start: *const V,
    axes: [(usize, isize); 2],
    width: usize,
) -> Outcome<Range<usize>> {
    let [(rows, _), (columns, _)] = axes;
    if rows == 0 || columns == 0 {
        return Ok(0..0);
    }
    not_null(name, start)?;
    let (mut before, mut len) = (0, width as u128);
    for (count, stride) in axes {
        let span = (count - 1) as u128 * stride.unsigned_abs() as u128;
        before += if stride < 0 { span } else { 0 };
        len += span;
    }
    let lowest = start.wrapping_sub(before as usize);
    addresses(name, lowest, len, format_args!("{rows} x {columns}"))
}

impl Table<'_> {
    pub fn shape(&self) -> (usize, usize) {
        (self.matrix.rows, self.matrix.columns)
    }

    /// Lets reading it as f32 round its values.
    #[inline(always)]
    pub fn rounding_if(mut self, rounds: bool) -> Self {
        if rounds {
            self.rounding = Rounding::Allowed;
        }
        self
    }

    #[inline(always)]
    pub fn rows<T: CFloat>(&self) -> Rows<'_, T> {
        let (rows, columns) = self.shape();
        let is_packed = matches!(self.access, Access::Matrix { is_packed: true });
        if is_packed && self.matrix.float_type == T::CODE && !self.span.is_empty() {
            // SAFETY: packed rows have no gaps, so the promise of `view` covers the whole slice, whose
            // alignment and size it has checked.
            let values =
                unsafe { std::slice::from_raw_parts(self.matrix.data.cast(), rows * columns) };
            return Matrix::new(values, rows, columns)
                .expect("it has that size")
                .into();
        }
        Rows::from_source(self, rows, columns)
    }

    /// Its rows as queries, which are rounded only if that was asked for.
    #[inline(always)]
    pub fn queries<T: CFloat>(&self) -> Queries<'_, T> {
        let is_held = match self.access {
            _ if T::CODE == BKD_F64 || self.rounding != Rounding::Refused => true,
            Access::Columns(columns) => {
                (columns.iter()).all(|column| fits_f32(column.number_type) && column.scale == 1.0)
            }
            _ => fits_f32(self.matrix.float_type),
        };
        match is_held {
            true => self.rows::<T>().into(),
            false => Queries::from_f64(self.rows::<f64>()),
        }
    }

    /// The values of a matrix from a row and a column on, `stride` values apart.
    fn run(&self, row: usize, column: usize, stride: isize) -> Run {
        let matrix = &self.matrix;
        let size = size_of_type(matrix.float_type).expect("`view` has checked it") as isize;
        let offset = ((row as isize).wrapping_mul(matrix.row_stride))
            .wrapping_add((column as isize).wrapping_mul(matrix.column_stride));
        Run {
            start: (matrix.data.cast::<u8>()).wrapping_offset(offset.wrapping_mul(size)),
            stride: stride.wrapping_mul(size),
            code: matrix.float_type,
            is_swapped: false,
        }
    }

    /// Converts the values of a run into every `step`-th slot, or fails with the slot and the cause.
    ///
    /// # Safety
    /// The run has that many values, and so have the `column`'s missing flags from row `first` on.
    unsafe fn convert<T: CFloat>(
        &self,
        run: Run,
        column: Option<(&bkd_column, usize)>,
        into: &mut [T],
        step: usize,
    ) -> Result<(), (usize, &'static str)> {
        let mut block = [0.0; BLOCK];
        for (number, slots) in into.chunks_mut(BLOCK * step).enumerate() {
            let start = number * BLOCK;
            let values = &mut block[..slots.len().div_ceil(step)];
            // SAFETY: passed on to the caller.
            unsafe { run.skip(start).read(values) };
            if let Some((column, first)) = column {
                // SAFETY: passed on to the caller.
                unsafe { column.apply(first + start, values) };
            }
            let refuse = |(at, cause)| ((start + at) * step, cause);
            self.check::<T>(run, values).map_err(refuse)?;
            let pairs = |(slot, &value): (&mut T, &f64)| *slot = T::rounded(value);
            match step {
                1 => slots.iter_mut().zip(&*values).for_each(pairs),
                _ => slots.iter_mut().step_by(step).zip(&*values).for_each(pairs),
            }
        }
        Ok(())
    }

    /// Fails with the first value that may not become a `T`, and the cause.
    fn check<T: CFloat>(&self, run: Run, values: &[f64]) -> Result<(), (usize, &'static str)> {
        let refuse = |is_bad: &dyn Fn(f64) -> bool, cause| {
            (values.iter().position(|&x| is_bad(x))).map_or(Ok(()), |at| Err((at, cause)))
        };
        if run.may_be_inexact() && values.iter().fold(false, |any, x| any | x.is_infinite()) {
            let cause =
                "holds an integer that f64 cannot; subtract an offset from points and queries";
            return refuse(&f64::is_infinite, cause);
        }
        let is_rounded = |x: f64| (T::rounded(x).into() != x) & !x.is_nan();
        if T::CODE != BKD_F32 || !values.iter().fold(false, |any, &x| any | is_rounded(x)) {
            return Ok(());
        }
        if !self.has_rounded.load(Relaxed) {
            self.has_rounded.store(true, Relaxed);
        }
        let overflows = |x: f64| x.is_finite() & (x as f32).is_infinite();
        match self.rounding {
            Rounding::Refused => refuse(
                &is_rounded,
                "has a value that f32 cannot hold; use f64, or round it",
            ),
            Rounding::Allowed if values.iter().fold(false, |any, &x| any | overflows(x)) => refuse(
                &overflows,
                "is too large for f32; use f64 or rescale the data",
            ),
            _ => Ok(()),
        }
    }

    /// Fills `into` with some rows, a column at a time. It fails with the first slot that is refused.
    ///
    /// # Safety
    /// The rows are in the table.
    unsafe fn read_columns<T: CFloat>(
        &self,
        first: usize,
        into: &mut [T],
    ) -> Result<(), (usize, &'static str)> {
        let columns = self.matrix.columns;
        let refusals = (0..columns).filter_map(|number| {
            let (run, column) = match self.access {
                Access::Columns(all) => {
                    (all[number].run().skip(first), Some((&all[number], first)))
                }
                _ => (self.run(first, number, self.matrix.row_stride), None),
            };
            // SAFETY: the rows are in the table, so the promise of `view` holds.
            let (slot, cause) =
                unsafe { self.convert(run, column, &mut into[number..], columns) }.err()?;
            Some((slot + number, cause))
        });
        refusals.min().map_or(Ok(()), Err)
    }
}

impl bkd_column {
    fn run(&self) -> Run {
        Run {
            start: self.data.cast(),
            stride: self.stride,
            code: self.number_type,
            is_swapped: self.swapped != 0,
        }
    }

    /// Scales its `values` from row `first` on, and makes the missing ones NaN.
    ///
    /// # Safety
    /// It has these rows.
    unsafe fn apply(&self, first: usize, values: &mut [f64]) {
        if self.scale != 1.0 {
            values.iter_mut().for_each(|value| *value *= self.scale);
        }
        if self.missing.is_null() {
            return;
        }
        for (row, value) in (first as isize..).zip(values) {
            // SAFETY: passed on to the caller.
            if unsafe { self.missing.offset(row * self.missing_stride).read() } != 0 {
                *value = f64::NAN;
            }
        }
    }
}

impl<T: CFloat> RowSource<T> for Table<'_> {
    fn read(&self, first: usize, into: &mut [T]) -> Result<(), Error> {
        let (rows, columns) = self.shape();
        let count = into.len() / columns;
        assert!(first <= rows && count <= rows - first);
        let column_stride = self.matrix.column_stride;
        let step = match self.access {
            Access::Reader(reader, context) => {
                let reader = reader.expect("it was given");
                // SAFETY: the promise of `read_by`, and `into` has room for these rows.
                return match unsafe { reader(context, first, count, into.as_mut_ptr().cast()) } {
                    0 => Ok(()),
                    _ => Err(Error::Cancelled),
                };
            }
            Access::Matrix { is_packed: true } => Some((count.max(1), 1)),
            Access::Matrix { .. }
                if count == 1 || (columns >= MIN_ROW_RUN && column_stride == 1) =>
            {
                Some((1, column_stride))
            }
            _ => None,
        };
        // Some rows make one run, or else each column of a block does.
        let block_rows = step.map_or(BLOCK, |(rows, _)| rows);
        for (row, slots) in (first..)
            .step_by(block_rows)
            .zip(into.chunks_mut(block_rows * columns))
        {
            // SAFETY: the rows are in the table, so the promise of `view` holds.
            let outcome = unsafe {
                match step {
                    Some((_, stride)) => self.convert(self.run(row, 0, stride), None, slots, 1),
                    None => self.read_columns(row, slots),
                }
            };
            outcome.map_err(|(slot, cause)| Error::Outside {
                array: self.array,
                row: self.first_row.saturating_add(row + slot / columns),
                cause,
            })?;
        }
        Ok(())
    }
}

//! Building an index and asking it about itself.

use std::ptr::null;

use libc::{c_char, c_void, size_t};

use super::matrix::bkd_matrix;
use super::metric::{BKD_METRIC_MINKOWSKI, MetricOptions};
use super::numbers::fits_f32;
use super::options::{self, Growable};
use super::progress::bkd_progress;
use super::table::Table;
use crate::ffi::any_index::{AnyIndex, BKD_F32, BKD_F64, CFloat, with_index};
use crate::ffi::guard::{Outcome, invalid, status, wrong_size};
use crate::ffi::pointers::{borrow, c_string, free, hand_over, slice_mut};
use crate::{Index, IndexBuilder, Metric, Options, Splitting};

/// The top tree's splits cycle through the columns.
pub const BKD_SPLIT_CYCLIC: i32 = 0;
/// The top tree's splits take the longest side.
pub const BKD_SPLIT_LONGEST_SIDE: i32 = 1;

/// An index over a copy of some points. Any number of threads may query it at once.
pub struct bkd_index(pub(super) AnyIndex);

/// How to build or load an index. The threads, the device and the tree's shape change no answer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_index_options {
    pub size: size_t,
    /// A `BKD_METRIC_`.
    pub metric: i32,
    /// A `BKD_SPLIT_`.
    pub splitting: i32,
    /// Null, or the side of a periodic box for each column; 0 leaves a column open.
    pub box_sides: *const f64,
    /// For the build, and for queries that name none; 0 means all.
    pub threads: size_t,
    /// "auto", "cpu", "gpu", or "opencl:P:D" once or in a comma list. Null takes
    /// `BUFFERKDTREE_DEVICE`, or else "auto".
    pub device: *const c_char,
    /// "auto", "direct", "buffered" or "scan". Null takes `BUFFERKDTREE_SCHEDULE`, or else "auto".
    pub schedule: *const c_char,
    /// Binary splits of the top tree; 0 means choose.
    pub tree_depth: size_t,
    /// The least number of chunks in which the points pass through a device.
    pub chunks: size_t,
    /// The fraction of a device's memory for points; 0 means choose.
    pub point_memory: f64,
    /// The fraction of a device's memory for queries; 0 means choose.
    pub query_memory: f64,
    /// Null, or a handle through which to cancel the build.
    pub progress: *const bkd_progress,
    /// Non-zero leaves out the rows that a build would refuse: those with NaN or infinity, or outside
    /// the metric's domain. The others keep their numbers.
    pub skip_invalid: u64,
    /// The index's `BKD_F32` or `BKD_F64`, to which the points are rounded. 0, the default, takes
    /// `BKD_F32` if that holds every value of their type, and else `BKD_F64`. It takes `BKD_F64` too
    /// with `weights` or `metric_of`, and for seuclidean, mahalanobis and correlation.
    pub float_type: i64,
    /// For minkowski, the p of every query, or else 0. A query's `p` must then be this one, or keep its
    /// default. With `weights`, 0 means 2.
    pub p: f64,
    /// For minkowski, null or a weight for each column.
    pub weights: *const f64,
    /// A variance for each column under seuclidean, or the covariance matrix under mahalanobis. Null
    /// takes those of the points.
    pub variances: *const f64,
    /// For mahalanobis, null or a positive semi-definite matrix, in place of `variances`.
    pub inverse_covariance: *const f64,
    /// Null, or an index whose metric to take, with its box and all that it took from its points. The
    /// two can then be searched together.
    pub metric_of: *const bkd_index,
    /// Non-zero forbids node codes, with which an index of five or more columns searches large batches
    /// up to twice as fast, in up to 2.5 times the memory of its points.
    pub low_memory: u64,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and pointers, without padding.
unsafe impl Growable for bkd_index_options {
    const MIN_SIZE: usize = std::mem::offset_of!(Self, skip_invalid);
}

impl Default for bkd_index_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            metric: BKD_METRIC_MINKOWSKI,
            splitting: BKD_SPLIT_LONGEST_SIDE,
            box_sides: null(),
            threads: 0,
            device: null(),
            schedule: null(),
            tree_depth: 0,
            chunks: 0,
            point_memory: 0.0,
            query_memory: 0.0,
            progress: null(),
            skip_invalid: 0,
            float_type: 0,
            p: 0.0,
            weights: null(),
            variances: null(),
            inverse_covariance: null(),
            metric_of: null(),
            low_memory: 0,
        }
    }
}

impl bkd_index_options {
    pub(super) fn metric_options(&self) -> MetricOptions {
        MetricOptions {
            code: self.metric,
            p: self.p,
            box_sides: self.box_sides,
            weights: self.weights,
            variances: self.variances,
            inverse_covariance: self.inverse_covariance,
        }
    }

    /// # Safety
    /// The pointers keep the header's conventions, for points of so many columns.
    unsafe fn read_metric(&self, columns: usize) -> Outcome<Metric> {
        let described = self.metric_options();
        // SAFETY: passed on to the caller.
        match unsafe { self.metric_of.as_ref() } {
            // SAFETY: passed on to the caller.
            None => unsafe { described.read(columns) },
            Some(model) if described.are_defaults() => {
                Ok(with_index!(&model.0, index => index.metric().clone()))
            }
            Some(_) => Err(invalid(
                "the metric beside metric_of",
                "the default",
                "another",
            )),
        }
    }

    /// Whether an index of these points has the float type `double`.
    pub(super) fn is_double(&self, points: &bkd_matrix) -> Outcome<bool> {
        match i32::try_from(self.float_type) {
            Ok(0) => Ok(!fits_f32(points.float_type)
                || self.metric_options().computes_coordinates()
                || !self.metric_of.is_null()),
            Ok(code @ (BKD_F32 | BKD_F64)) => Ok(code == BKD_F64),
            _ => Err(invalid(
                "float_type",
                "0, BKD_F32 or BKD_F64",
                self.float_type,
            )),
        }
    }

    /// A builder with all options but the metric.
    ///
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    pub(super) unsafe fn builder<'a, T: CFloat>(&self) -> Outcome<IndexBuilder<'a, T>> {
        let text = |start: *const c_char| {
            // SAFETY: passed on to the caller.
            let given = unsafe { c_string("", start) }.ok();
            given.map(|text| text.to_string_lossy())
        };
        let options = Options {
            threads: self.threads,
            tree_depth: self.tree_depth,
            splitting: match self.splitting {
                BKD_SPLIT_CYCLIC => Splitting::Cyclic,
                BKD_SPLIT_LONGEST_SIDE => Splitting::LongestSide,
                other => Err(invalid("splitting", "a BKD_SPLIT_ value", other))?,
            },
            device: text(self.device).map(|text| text.parse()).transpose()?,
            schedule: text(self.schedule).map(|text| text.parse()).transpose()?,
            chunks: self.chunks,
            point_memory: self.point_memory,
            query_memory: self.query_memory,
            low_memory: self.low_memory != 0,
            ..Options::default()
        };
        let builder = (Index::builder().options(options)).skip_invalid(self.skip_invalid != 0);
        // SAFETY: passed on to the caller.
        Ok(match unsafe { self.progress.as_ref() } {
            Some(progress) => builder.progress(&progress.0),
            None => builder,
        })
    }
}

/// Fills `options` with the defaults; `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_options_init(
    options: *mut bkd_index_options,
    size: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { options::write(options, size, Default::default()) })
}

/// Builds an index over a copy of `points`. They may have no rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_build(
    points: *const bkd_matrix,
    options: *const bkd_index_options,
    index: *mut *mut bkd_index,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("index", index, || {
            let (points, options) = (borrow("points", points)?, options::read(options)?);
            match options.is_double(points)? {
                false => build::<f32>(points, &options),
                true => build::<f64>(points, &options),
            }
        })
    })
}

unsafe fn build<T: CFloat>(points: &bkd_matrix, options: &bkd_index_options) -> Outcome<bkd_index> {
    // SAFETY: the caller keeps the header's conventions.
    let (builder, points) = unsafe { prepare::<T>(points, options) }?;
    Ok(bkd_index(T::wrap(builder.build(points.rows())?)))
}

/// A builder with all options, and the checked points.
///
/// # Safety
/// The pointers keep the header's conventions during `'a`.
pub(super) unsafe fn prepare<'a, T: CFloat>(
    points: &bkd_matrix,
    options: &bkd_index_options,
) -> Outcome<(IndexBuilder<'a, T>, Table<'a>)> {
    Index::<T>::check_shape(points.rows, points.columns)?;
    // SAFETY: the caller keeps the header's conventions.
    let (metric, points) = unsafe {
        (
            options.read_metric(points.columns)?,
            points.view("points", 0)?.rounding_if(true),
        )
    };
    // SAFETY: the caller keeps the header's conventions.
    Ok((unsafe { options.builder() }?.metric(metric), points))
}

/// Builds an f64 index of the same points, rows and metric. A periodic box gets its sides as they
/// were given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_widen(
    index: *const bkd_index,
    wide: *mut *mut bkd_index,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("wide", wide, || {
            let widened = with_index!(&borrow("index", index)?.0, index => index.to_f64())?;
            Ok(bkd_index(f64::wrap(widened)))
        })
    })
}

/// Frees the index. No call may still be using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_free(index: *mut bkd_index) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(index) }
}

/// What an index says about itself.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct bkd_index_info {
    pub size: size_t,
    pub points: size_t,
    pub columns: size_t,
    /// `BKD_F32` or `BKD_F64`.
    pub float_type: i32,
    /// A `BKD_METRIC_`.
    pub metric: i32,
    /// Points in a leaf.
    pub leaf_size: size_t,
    /// The size of a saved copy.
    pub saved_bytes: size_t,
    /// How many of the points `skip_invalid` left out.
    pub skipped: size_t,
    /// The p that the metric fixes, or 0 if each query may name one.
    pub p: f64,
    /// 0 unless the metric scales or mixes the columns. Within one process, it is the same for indexes
    /// with the same weights, variances or covariance.
    pub metric_digest: u64,
    /// The memory of the node codes that a large batch may have built, which are not saved.
    pub code_bytes: size_t,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and pointers, without padding.
unsafe impl Growable for bkd_index_info {}

impl bkd_index_info {
    pub(super) fn of(metric: &Metric) -> Self {
        Self {
            metric: metric.kind() as i32,
            p: metric.p().unwrap_or(0.0),
            metric_digest: metric.digest().unwrap_or(0),
            ..Self::default()
        }
    }
}

/// Fills `info`; `size` is `sizeof *info`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_get_info(
    index: *const bkd_index,
    info: *mut bkd_index_info,
    size: size_t,
) -> i32 {
    fn describe<T: CFloat>(index: &Index<T>) -> bkd_index_info {
        bkd_index_info {
            points: index.points(),
            columns: index.columns(),
            float_type: T::CODE,
            leaf_size: index.leaf_size(),
            saved_bytes: index.saved_bytes(),
            code_bytes: index.code_bytes(),
            skipped: index.skipped_rows().len(),
            ..bkd_index_info::of(index.metric())
        }
    }
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        options::write(
            info,
            size,
            with_index!(&borrow("index", index)?.0, index => describe(index)),
        )
    })
}

/// Copies the points out as packed rows, in their first order and the index's float type. `length`
/// is points x columns. Cosine and correlation give unit vectors, and other transforms are undone to
/// within rounding. A skipped row gets NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_copy_points(
    index: *const bkd_index,
    points: *mut c_void,
    length: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        with_index!(&borrow("index", index)?.0, index => {
            Ok(index.copy_points(slice_mut("points", points.cast(), length)?)?)
        })
    })
}

/// Writes three rows of `columns` values: the least and the greatest of the points in each column,
/// and the side of the periodic box as it was given, or 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_copy_box(
    index: *const bkd_index,
    rows: *mut f64,
    columns: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        with_index!(&borrow("index", index)?.0, index => {
            if columns != index.columns() {
                return Err(wrong_size("columns", index.columns() as u128, columns));
            }
            index.check_file()?;
            copy_box(index, slice_mut("rows", rows, 3 * columns)?);
            Ok(())
        })
    })
}

fn copy_box<T: CFloat>(index: &Index<T>, into: &mut [f64]) {
    let (columns, sides) = (index.columns(), index.metric().exact_box_sides());
    for (column, (low, high)) in index.extents().into_iter().enumerate() {
        into[column] = low.into();
        into[columns + column] = high.into();
        into[2 * columns + column] = sides.get(column).copied().unwrap_or(0.0);
    }
}

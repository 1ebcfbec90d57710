//! Each query's sum of weights, within radii or under a kernel.

use libc::size_t;

use super::index::bkd_index;
use super::matrix::bkd_matrix;
use super::options;
use super::query::Arrays;
use super::within::{as_radii, bkd_radius_options};
use crate::Kernel;
use crate::ffi::any_index::with_index;
use crate::ffi::guard::{invalid, status};
use crate::ffi::pointers::{borrow, slice};

/// A kernel of u = distance / bandwidth: exp(-u^2 / 2).
pub const BKD_KERNEL_GAUSSIAN: i32 = 0;
/// A kernel: 1 for u below 1.
pub const BKD_KERNEL_TOPHAT: i32 = 1;
/// A kernel: 1 - u^2 for u below 1.
pub const BKD_KERNEL_EPANECHNIKOV: i32 = 2;
/// A kernel: exp(-u).
pub const BKD_KERNEL_EXPONENTIAL: i32 = 3;
/// A kernel: 1 - u for u below 1.
pub const BKD_KERNEL_LINEAR: i32 = 4;
/// A kernel: cos(u pi / 2) for u below 1.
pub const BKD_KERNEL_COSINE: i32 = 5;

/// Writes `radii_per_query` sums for each query: of the `weights`, one for each point, within each
/// of its radii. `radius_count` is `radii_per_query` if all queries share them, or else that many for
/// each query. `capacity` is the room in `sums`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_sum_within(
    index: *const bkd_index,
    queries: *const bkd_matrix,
    radii: *const f64,
    radius_count: size_t,
    radii_per_query: size_t,
    weights: *const f64,
    options: *const bkd_radius_options,
    sums: *mut f64,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (options, arrays) = (options::read(options)?, &mut Arrays::default());
        let radii = as_radii(arrays.input("radii", slice("radii", radii, radius_count)?));
        with_index!(&borrow("index", index)?.0, index => {
            let weights = arrays.input("weights", slice("weights", weights, index.points())?);
            let input = options.input(queries)?;
            let query = index.sum_within(input.queries(arrays), radii, weights);
            let query = options.apply(query.radii_per_query(radii_per_query), 0, arrays)?;
            let slots = capacity.min(query.queries().saturating_mul(radii_per_query));
            Ok(query.run_into(arrays.output("sums", sums, slots)?)?)
        })
    })
}

/// Writes for each query the natural logarithm of the sum of weight x kernel over the points. Its
/// exponential is within `atol` + `rtol` x the true sum. `kernel` is a `BKD_KERNEL_` value, and
/// `weights` is null for ones or holds none that is negative. `capacity` is the room in `log_sums`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_kernel_sum(
    index: *const bkd_index,
    queries: *const bkd_matrix,
    kernel: i32,
    bandwidth: f64,
    rtol: f64,
    atol: f64,
    weights: *const f64,
    options: *const bkd_radius_options,
    log_sums: *mut f64,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (options, arrays) = (options::read(options)?, &mut Arrays::default());
        let kernel = match kernel {
            BKD_KERNEL_GAUSSIAN => Kernel::Gaussian,
            BKD_KERNEL_TOPHAT => Kernel::Tophat,
            BKD_KERNEL_EPANECHNIKOV => Kernel::Epanechnikov,
            BKD_KERNEL_EXPONENTIAL => Kernel::Exponential,
            BKD_KERNEL_LINEAR => Kernel::Linear,
            BKD_KERNEL_COSINE => Kernel::Cosine,
            code => return Err(invalid("kernel", "a BKD_KERNEL_ value", code)),
        };
        with_index!(&borrow("index", index)?.0, index => {
            let input = options.input(queries)?;
            let query = index.kernel_sum(input.queries(arrays), kernel, bandwidth);
            let mut query = options.apply(query.tolerance(rtol, atol), 0, arrays)?;
            if let Some(weights) = arrays.optional_input("weights", weights, index.points())? {
                query = query.weights(weights);
            }
            let slots = capacity.min(query.queries());
            Ok(query.run_into(arrays.output("log_sums", log_sums, slots)?)?)
        })
    })
}

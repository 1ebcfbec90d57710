//! The outer product on a device, which is also the first test of its arithmetic.

use std::time::Instant;

use super::cache::Cache;
use super::cost::ProductTimes;
use super::driver::Queue;
use super::kernels::OuterProductArgs;
use super::programs::ProgramKey;
use super::runtime::Runtime;
use crate::query::DeviceId;
use crate::support::error::{Error, Result};
use crate::support::float::{FloatExt, Real};
use crate::support::stats::{Counter, Stats};

/// The most bytes of the product that are on the device at once.
const BATCH_BYTES: usize = 256 << 20;

/// Fills `product`, which has a row for each element of `a`. The planner estimates the
/// device's speed from the times.
pub(crate) fn outer_product<T: Real>(
    id: DeviceId,
    (a, b): (&[T], &[T]),
    product: &mut [T],
) -> Result<ProductTimes> {
    multiply(
        &Runtime::start(id)?,
        (a, b),
        product,
        BATCH_BYTES,
        &Stats::default(),
    )
}

#[allow(unsafe_code)]
pub(super) fn multiply<T: Real>(
    runtime: &Runtime,
    (a, b): (&[T], &[T]),
    product: &mut [T],
    batch_bytes: usize,
    stats: &Stats,
) -> Result<ProductTimes> {
    let (info, connection) = (runtime.info(), &runtime.connection);
    let mut times = ProductTimes::default();
    info.check_float::<T>()?;
    debug_assert_eq!(product.len(), a.len() * b.len());
    if product.is_empty() {
        return Ok(times);
    }
    // A batch is whole rows, or part of one row if a row is too long. Either way it is contiguous.
    let batch_bytes = batch_bytes.min(info.largest_buffer).min(info.memory / 4);
    let elements = (batch_bytes / size_of::<T>()).max(1);
    let (height, width) = (
        (elements / b.len()).clamp(1, a.len()),
        elements.min(b.len()),
    );
    let program = runtime.program(ProgramKey::common::<T>())?;
    let mut queue = Queue::new(connection)?;
    let buffer = |elements| connection.buffer(elements * size_of::<T>());
    let (a_part, b_part, batch) = (buffer(height)?, buffer(width)?, buffer(height * width)?);

    let upload = (stats, Counter::TransferToDevice);
    for (first_column, columns) in (0..).step_by(width).zip(b.chunks(width)) {
        queue.write(&b_part, 0, columns, upload)?;
        for (rows, product) in a.chunks(height).zip(product.chunks_mut(height * b.len())) {
            let items = rows.len() * columns.len();
            queue.write(&a_part, 0, rows, upload)?;
            let arguments = OuterProductArgs {
                items,
                width: columns.len(),
                a: &a_part,
                b: &b_part,
                product: &batch,
            };
            // SAFETY: there are at most `height` rows and `width` columns, which sized the buffers.
            times.kernel +=
                unsafe { queue.run(&program, items, &arguments, (stats, Counter::Search)) }?;
            let start = Instant::now();
            queue.read(&batch, 0, &mut product[first_column..][..items], stats)?;
            times.download += start.elapsed();
        }
    }
    Ok(times)
}

/// Runs the self-test, unless the device has already passed it with this float type.
pub(super) fn ensure_exact_products<T: Real>(runtime: &Runtime) -> Result<()> {
    static PASSED: Cache<(DeviceId, &str), ()> = Cache::new();
    PASSED.get((runtime.info().id, T::NAME), || self_test::<T>(runtime))
}

/// Checks that the device rounds products as the host does. One that does not is not used to search.
fn self_test<T: Real>(runtime: &Runtime) -> Result<()> {
    let inexact = |count: u8| (1..=count).map(|i| T::narrow(10.0 * f64::from(i).sin()));
    let (a, b): (Vec<T>, Vec<T>) = (inexact(13).collect(), inexact(19).collect());
    let mut product = vec![T::ZERO; a.len() * b.len()];
    multiply(
        runtime,
        (&a, &b),
        &mut product,
        BATCH_BYTES,
        &Stats::default(),
    )?;
    compare(runtime.info().id, (&a, &b), &product)
}

pub(super) fn compare<T: Real>(id: DeviceId, (a, b): (&[T], &[T]), product: &[T]) -> Result<()> {
    let pairs = a.iter().flat_map(|&x| b.iter().map(move |&y| (x, y)));
    let wrong = |&((x, y), got): &((T, T), T)| (x * y).to_bits() != got.to_bits();
    match pairs.zip(product.iter().copied()).find(wrong) {
        None => Ok(()),
        Some(((x, y), got)) => Err(Error::Device(format!(
            "{id} failed its self-test: {} x {} gave {}",
            x.widen(),
            y.widen(),
            got.widen()
        ))),
    }
}

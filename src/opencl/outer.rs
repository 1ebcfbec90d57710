//! The outer product on a device, which is also its self-test.

use super::api::Queue;
use super::arguments;
use super::runtime::{Runtime, Variant};
use crate::error::{Error, Result};
use crate::float::Real;
use crate::options::DeviceId;
use crate::stats::{Counter, LapTimer, Stats};

/// The most bytes of the product that are on the device at once.
const BAND_BYTES: usize = 256 << 20;

/// Fills `product`, which has a row for each of `a`. `stats` gets the times of the start, the kernel
/// (as `Search`) and both transfers, which makes this a probe of the device.
pub(crate) fn outer_product<T: Real>(
    id: DeviceId,
    (a, b): (&[T], &[T]),
    product: &mut [T],
    stats: &Stats,
) -> Result<()> {
    let mut timer = LapTimer::start();
    let runtime = Runtime::start(id)?;
    timer.lap(stats, Counter::Setup);
    multiply(&runtime, (a, b), product, BAND_BYTES, stats)
}

pub(super) fn multiply<T: Real>(
    runtime: &Runtime,
    (a, b): (&[T], &[T]),
    product: &mut [T],
    band_bytes: usize,
    stats: &Stats,
) -> Result<()> {
    let (facts, link, mut timer) = (runtime.facts(), &runtime.link, LapTimer::start());
    facts.check_float::<T>()?;
    if product.is_empty() {
        return Ok(());
    }
    // A band is whole rows, or part of one row if that is too long. So it lies in one piece.
    let band_bytes = band_bytes.min(facts.largest_buffer).min(facts.memory / 4);
    let cells = (band_bytes / size_of::<T>()).max(1);
    let (height, width) = ((cells / b.len()).clamp(1, a.len()), cells.min(b.len()));
    let program = runtime.program(Variant::common::<T>())?;
    let (mut kernel, mut queue) = (program.kernel(c"outer_product")?, Queue::new(link)?);
    let buffer = |cells| link.buffer(cells * size_of::<T>());
    let (a_part, b_part, band) = (buffer(height)?, buffer(width)?, buffer(height * width)?);
    timer.lap(stats, Counter::Setup);

    let upload = (stats, Counter::TransferToDevice);
    for (first_column, columns) in (0..).step_by(width).zip(b.chunks(width)) {
        queue.write(&b_part, 0, columns, upload)?;
        for (rows, product) in a.chunks(height).zip(product.chunks_mut(height * b.len())) {
            let items = rows.len() * columns.len();
            queue.write(&a_part, 0, rows, upload)?;
            let arguments = arguments![items, columns.len(), &a_part, &b_part, &band];
            queue.launch(&mut kernel, items, &arguments, Counter::Search)?;
            queue.read(&band, 0, &mut product[first_column..][..items], stats)?;
        }
    }
    Ok(())
}

/// Every device must round a product as the host does. One that cannot is not trusted to search.
pub(super) fn self_test<T: Real>(runtime: &Runtime) -> Result<()> {
    let inexact = |count: u8| (1..=count).map(|i| T::narrow(10.0 * f64::from(i).sin()));
    let (a, b): (Vec<T>, Vec<T>) = (inexact(13).collect(), inexact(19).collect());
    let mut product = vec![T::ZERO; a.len() * b.len()];
    multiply(
        runtime,
        (&a, &b),
        &mut product,
        BAND_BYTES,
        &Stats::default(),
    )?;
    compare(runtime.facts().id, (&a, &b), &product)
}

pub(super) fn compare<T: Real>(id: DeviceId, (a, b): (&[T], &[T]), product: &[T]) -> Result<()> {
    let pairs = a.iter().flat_map(|&x| b.iter().map(move |&y| (x, y)));
    let wrong = |&((x, y), got): &((T, T), T)| (x * y).pattern() != got.pattern();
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

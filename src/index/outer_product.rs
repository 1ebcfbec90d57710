//! The outer product of two vectors.

use crate::opencl;
use crate::query::{Device, DeviceId};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::parallel;

/// Sets `product[i * b.len() + j]` to `a[i] * b[j]`, with the same bits on every device.
///
/// `None` takes `BUFFERKDTREE_DEVICE`, or else chooses. [`Device::Auto`] is the best GPU, or else
/// the first OpenCL device, and the CPU if there is none or it fails. Like a search, it loads no
/// driver on a system that shows no GPU. Several devices share the rows.
///
/// ```
/// use bufferkdtree::{Device, outer_product};
///
/// let mut product = [0.0f32; 6];
/// outer_product(&[1.0, 2.0], &[3.0, 4.0, 5.0], Some(Device::Cpu), &mut product)?;
/// assert_eq!(product, [3.0, 4.0, 5.0, 6.0, 8.0, 10.0]);
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
pub fn outer_product<T: Float>(
    a: &[T],
    b: &[T],
    device: Option<Device>,
    product: &mut [T],
) -> Result<()> {
    let values = a.len() as u128 * b.len() as u128;
    expect_size("length of the product", values, product.len())?;
    let device = Device::or_default(device)?;
    let devices = match device {
        Device::Auto => best_device().into_iter().collect(),
        _ => opencl::locate(&device)?,
    };
    if product.is_empty() {
        return Ok(());
    }
    if !devices.is_empty() {
        match on_devices(&devices, a, b, product) {
            Err(Error::Device(_)) if device == Device::Auto => {}
            outcome => return outcome,
        }
    }
    for (row, &x) in product.chunks_exact_mut(b.len()).zip(a) {
        row.iter_mut().zip(b).for_each(|(slot, &y)| *slot = x * y);
    }
    Ok(())
}

fn best_device() -> Option<DeviceId> {
    let devices = opencl::list_unasked();
    let best = devices.iter().min_by_key(|info| info.rank());
    best.map(|info| info.id)
}

fn on_devices<T: Float>(devices: &[DeviceId], a: &[T], b: &[T], product: &mut [T]) -> Result<()> {
    let rows = a.len().div_ceil(devices.len());
    let parts = a.chunks(rows).zip(product.chunks_mut(rows * b.len()));
    let outcomes = parallel::map(devices.len(), parts.zip(devices), |((a, product), &id)| {
        opencl::outer_product(id, (a, b), product).map(drop)
    });
    outcomes.into_iter().collect()
}

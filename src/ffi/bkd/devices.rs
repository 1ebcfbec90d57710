//! The OpenCL devices, and the outer product.

use libc::{c_char, c_void, size_t};

use super::matrix::unknown_float_type;
use super::text::give_text;
use crate::ffi::any_index::{BKD_F32, BKD_F64};
use crate::ffi::guard::{Outcome, status, wrong_size};
use crate::ffi::pointers::{addresses, c_string, check_apart, slice, slice_mut};
use crate::{Device, DeviceInfo, Float, device_warning, devices, outer_product};

/// The OpenCL devices, a line each, with these fields between tabs: "opencl:P:D"; "gpu", "cpu",
/// "accelerator" or "other"; memory in bytes; 1 if it has fp64, else 0; the platform's name; the
/// device's name. With no device it fails with `BKD_ERROR_DEVICE`, and says what to install.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_devices(text: *mut *mut c_char) -> i32 {
    let line = |info: &DeviceInfo| {
        let (id, kind, fp64) = (info.id, info.kind.name(), u8::from(info.fp64));
        let (memory, platform, name) = (info.memory, &info.platform, &info.name);
        format!("{id}\t{kind}\t{memory}\t{fp64}\t{platform}\t{name}\n")
    };
    let lines = || Ok(devices()?.iter().map(line).collect());
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { give_text(text, lines) })
}

/// Why "auto" could not use a GPU whose driver is installed, and how to mend that; or else an empty
/// text. It loads nothing, so the text is empty until a search or `bkd_devices` has looked for one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_device_warning(text: *mut *mut c_char) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { give_text(text, || Ok(device_warning().unwrap_or_default())) })
}

/// Sets `product[i * b_length + j]` to `a[i] * b[j]`. All three arrays are of `float_type`, and
/// `product` has room for `capacity` values.
///
/// A null `device` takes `BUFFERKDTREE_DEVICE`, or else "auto": the best GPU, or else the first
/// OpenCL device, and the CPU if there is none or it fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_outer_product(
    a: *const c_void,
    a_length: size_t,
    b: *const c_void,
    b_length: size_t,
    float_type: i32,
    device: *const c_char,
    product: *mut c_void,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let device = match device.is_null() {
            true => None,
            false => Some(c_string("device", device)?.to_string_lossy().parse()?),
        };
        let multiply = match float_type {
            BKD_F32 => multiply::<f32>,
            BKD_F64 => multiply::<f64>,
            code => return Err(unknown_float_type(code)),
        };
        multiply((a, a_length), (b, b_length), device, (product, capacity))
    })
}

/// # Safety
/// Each non-null pointer has as many values as stand beside it.
unsafe fn multiply<T: Float>(
    a: (*const c_void, usize),
    b: (*const c_void, usize),
    device: Option<Device>,
    (product, capacity): (*mut c_void, usize),
) -> Outcome<()> {
    let values = a.1 as u128 * b.1 as u128;
    if values > capacity as u128 {
        return Err(wrong_size("capacity of the product", values, capacity));
    }
    let written = addresses("product", product.cast::<T>(), values, values)?;
    for (name, (start, length)) in [("a", a), ("b", b)] {
        let read = addresses(name, start.cast::<T>(), length as u128, length)?;
        check_apart((name, &read), ("product", &written))?;
    }
    // SAFETY: the product lies apart from both vectors, and the rest is passed on to the caller.
    let (a, b, product) = unsafe {
        (
            slice::<T>("a", a.0.cast(), a.1)?,
            slice("b", b.0.cast(), b.1)?,
            slice_mut("product", product.cast(), values as usize)?,
        )
    };
    Ok(outer_product(a, b, device, product)?)
}

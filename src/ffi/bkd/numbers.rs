//! The number types that a caller's arrays may have, and their conversion to f64.

use crate::ffi::any_index::{BKD_F32, BKD_F64};

/// A number type: `int32_t`.
pub const BKD_I32: i32 = 3;
/// A number type: `int64_t`.
pub const BKD_I64: i32 = 4;
/// A number type: IEEE half precision.
pub const BKD_F16: i32 = 5;
/// A number type: bfloat16.
pub const BKD_BF16: i32 = 6;
/// A number type: `int8_t`.
pub const BKD_I8: i32 = 7;
/// A number type: `int16_t`.
pub const BKD_I16: i32 = 8;
/// A number type: `uint8_t`.
pub const BKD_U8: i32 = 9;
/// A number type: `uint16_t`.
pub const BKD_U16: i32 = 10;
/// A number type: `uint32_t`.
pub const BKD_U32: i32 = 11;
/// A number type: `uint64_t`.
pub const BKD_U64: i32 = 12;

/// The bytes of a number type, if the code names one.
#[inline(always)]
pub(super) fn size_of_type(code: i32) -> Option<usize> {
    match code {
        BKD_I8 | BKD_U8 => Some(1),
        BKD_F16 | BKD_BF16 | BKD_I16 | BKD_U16 => Some(2),
        BKD_F32 | BKD_I32 | BKD_U32 => Some(4),
        BKD_F64 | BKD_I64 | BKD_U64 => Some(8),
        _ => None,
    }
}

/// Whether f32 holds every value of a type.
#[inline(always)]
pub(super) fn fits_f32(code: i32) -> bool {
    code == BKD_F32 || size_of_type(code).is_some_and(|size| size <= 2)
}

/// Evenly spaced numbers, of any alignment.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub start: *const u8,
    /// In bytes.
    pub stride: isize,
    pub code: i32,
    pub is_swapped: bool,
}

impl Run {
    /// The same numbers from the one at `first` on.
    pub fn skip(self, first: usize) -> Self {
        let start = (self.start).wrapping_offset((first as isize).wrapping_mul(self.stride));
        Self { start, ..self }
    }

    /// Whether [`read`](Self::read) marks a value that f64 cannot hold, as infinity.
    pub fn may_be_inexact(self) -> bool {
        matches!(self.code, BKD_I64 | BKD_U64)
    }

    /// # Safety
    /// The code names a type, and as many numbers as `into` has slots are readable.
    pub unsafe fn read(self, into: &mut [f64]) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.code {
                BKD_F64 => self.map(into, f64::from_ne_bytes),
                BKD_F32 => self.map(into, |bytes| f32::from_ne_bytes(bytes).into()),
                BKD_F16 => self.map(into, |bytes| from_half(u16::from_ne_bytes(bytes)).into()),
                BKD_BF16 => self.map(into, |bytes| {
                    f32::from_bits(u32::from(u16::from_ne_bytes(bytes)) << 16).into()
                }),
                BKD_I8 => self.map(into, |bytes| i8::from_ne_bytes(bytes).into()),
                BKD_U8 => self.map(into, |bytes| u8::from_ne_bytes(bytes).into()),
                BKD_I16 => self.map(into, |bytes| i16::from_ne_bytes(bytes).into()),
                BKD_U16 => self.map(into, |bytes| u16::from_ne_bytes(bytes).into()),
                BKD_I32 => self.map(into, |bytes| i32::from_ne_bytes(bytes).into()),
                BKD_U32 => self.map(into, |bytes| u32::from_ne_bytes(bytes).into()),
                BKD_I64 => self.map(into, |bytes| {
                    let number = i64::from_ne_bytes(bytes);
                    if_exact(number as f64, number.unsigned_abs())
                }),
                _ => self.map(into, |bytes| {
                    let number = u64::from_ne_bytes(bytes);
                    if_exact(number as f64, number)
                }),
            }
        }
    }

    /// # Safety
    /// That of [`read`](Self::read), and a number has `N` bytes.
    #[inline(always)]
    unsafe fn map<const N: usize>(self, into: &mut [f64], convert: impl Fn([u8; N]) -> f64) {
        let mut fill = |stride: isize, is_swapped: bool| {
            for (at, slot) in (0..).zip(&mut *into) {
                // SAFETY: passed on to the caller.
                let mut bytes = unsafe { self.start.offset(at * stride).cast::<[u8; N]>().read() };
                if is_swapped {
                    bytes.reverse();
                }
                *slot = convert(bytes);
            }
        };
        // With a constant stride the loop vectorizes.
        match (self.stride == N as isize, self.is_swapped) {
            (_, true) => fill(self.stride, true),
            (true, false) => fill(N as isize, false),
            (false, false) => fill(self.stride, false),
        }
    }
}

#[inline(always)]
fn if_exact(rounded: f64, magnitude: u64) -> f64 {
    let unused_bits = magnitude.leading_zeros() + magnitude.trailing_zeros();
    match unused_bits + f64::MANTISSA_DIGITS >= u64::BITS {
        true => rounded,
        false => f64::INFINITY,
    }
}

#[inline(always)]
fn from_half(bits: u16) -> f32 {
    const EXPONENT: u32 = 0x7c00;
    let sign = u32::from(bits & 0x8000) << 16;
    let rest = u32::from(bits & 0x7fff);
    let magnitude = match rest & EXPONENT {
        0 => rest as f32 / (1 << 24) as f32,
        EXPONENT if rest == EXPONENT => f32::INFINITY,
        EXPONENT => f32::NAN,
        // The exponent's bias rises from 15 to 127.
        _ => f32::from_bits((rest << 13) + (112 << 23)),
    };
    f32::from_bits(sign | magnitude.to_bits())
}

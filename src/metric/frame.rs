//! The number system in which a search reads a tree, so that keys are those of the contract.

use std::ops::Range;

use crate::support::float::Real;

/// How stored coordinates become those of a search. Every conversion is exact.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Frame {
    #[default]
    Stored,
    /// f32 points as f64, for queries that f32 cannot hold. Distances are rounded to f32.
    Widened,
    /// Scaled up as for a wide key, so that keys that would underflow are plain ones.
    Magnified,
    /// Scaled down, for keys that would overflow.
    Shrunk,
}

impl Frame {
    /// The frame in which an index of type `T` has f64 coordinates.
    pub fn wide_of<T>() -> Self {
        match size_of::<T>() < size_of::<f64>() {
            true => Self::Widened,
            false => Self::Stored,
        }
    }

    #[inline(always)]
    pub fn is_scaled(self) -> bool {
        matches!(self, Self::Magnified | Self::Shrunk)
    }

    /// The factor from a stored length to one in this frame.
    #[inline(always)]
    pub fn scale<T: Real>(self) -> T {
        power_of_two(self.exponent::<T>())
    }

    #[inline(always)]
    pub fn inverse_scale<T: Real>(self) -> T {
        power_of_two(-self.exponent::<T>())
    }

    #[inline(always)]
    fn exponent<T>(self) -> i16 {
        match self {
            Self::Stored | Self::Widened => 0,
            Self::Magnified => shift::<T>(),
            Self::Shrunk => -shift::<T>(),
        }
    }

    /// Whether a coordinate keeps its bits in this frame, with room for a difference of two.
    #[inline(always)]
    pub fn holds<T: Real>(self, x: T) -> bool {
        let scaled = x * self.scale::<T>();
        let doubled = scaled + scaled;
        doubled * T::narrow(0.5) * self.inverse_scale::<T>() == x
    }

    /// The sums of squares in this frame that are the contract's keys, and whose distance the
    /// result can hold. Others need a wide key, except a zero between equal points.
    #[inline(always)]
    pub(super) fn squares<T: Real>(self) -> Range<T> {
        // A plain key and a scaled one round apart by far less than this.
        const MARGIN: f64 = 1.0 + 1.0 / 256.0;
        let scale = self.scale::<T>();
        let margin = T::narrow(MARGIN);
        match self {
            Self::Stored => T::SMALLEST_NORMAL..T::INF,
            Self::Widened => T::SMALLEST_NORMAL..T::narrow(f64::from(f32::MAX).powi(2)),
            Self::Magnified => T::ZERO..T::SMALLEST_NORMAL * scale * scale / margin,
            Self::Shrunk => {
                let longest = T::LARGEST * scale;
                longest * scale * margin..longest * longest / margin
            }
        }
    }
}

/// Lengths are scaled by 2 to this power, up or down. Every square that matters is then normal.
pub(super) const fn shift<T>() -> i16 {
    if size_of::<T>() == 4 { 100 } else { 700 }
}

#[inline(always)]
pub(super) fn power_of_two<T: Real>(exponent: i16) -> T {
    T::narrow(f64::from_bits(((1023 + exponent) as u64) << 52))
}

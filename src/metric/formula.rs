//! From the differences of a pair to its key, and from a key to its length.

use crate::support::error::{Error, Result};
use crate::support::float::{FloatExt, Real};

/// The arithmetic of a [`Metric`](super::Metric).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Formula {
    #[default]
    Euclidean,
    /// The key of `Euclidean`, as the distance.
    Squared,
    Manhattan,
    Chebyshev,
    /// Any other p above 1. The key is the distance itself, computed so that it cannot overflow.
    Power(f64),
    /// Half the squared Euclidean distance between unit vectors.
    Cosine,
    /// The angle between unit vectors, from their Euclidean distance.
    Haversine,
}

impl Formula {
    #[inline]
    pub fn from_p(p: f64) -> Result<Self> {
        match p {
            1.0 => Ok(Self::Manhattan),
            2.0 => Ok(Self::Euclidean),
            f64::INFINITY => Ok(Self::Chebyshev),
            _ if p > 1.0 => Ok(Self::Power(p)),
            _ => Err(Error::argument("p", "from 1 to infinity", p)),
        }
    }

    /// Whether the tree holds unit vectors.
    #[inline(always)]
    pub fn is_spherical(self) -> bool {
        matches!(self, Self::Cosine | Self::Haversine)
    }

    #[inline(always)]
    pub fn sums_squares(self) -> bool {
        matches!(
            self,
            Self::Euclidean | Self::Squared | Self::Cosine | Self::Haversine
        )
    }

    /// The formula whose key of a box's gaps is never above this one's key of a point inside.
    #[inline(always)]
    pub fn for_boxes(self) -> Self {
        match self {
            // A power does not round monotonically, but is never below the largest difference.
            Self::Power(_) => Self::Chebyshev,
            formula => formula,
        }
    }

    /// One column's step of the key [`for_boxes`](Self::for_boxes).
    #[inline(always)]
    pub fn add_gap<T: Real>(self, key: T, gap: T) -> T {
        match self {
            Self::Euclidean | Self::Squared | Self::Cosine | Self::Haversine => gap.square_add(key),
            Self::Manhattan => key + gap,
            Self::Chebyshev | Self::Power(_) => key.max(gap),
        }
    }

    /// The definition of a key, given the absolute differences in column order.
    #[inline(always)]
    pub fn key<T: Real>(self, differences: impl Iterator<Item = T> + Clone) -> T {
        match self {
            Self::Euclidean | Self::Squared | Self::Cosine | Self::Haversine => {
                // A `fold` may not be inlined, and would then lose the multiply-add instruction.
                let mut sum = T::ZERO;
                for x in differences {
                    sum = x.square_add(sum);
                }
                sum
            }
            Self::Manhattan => differences.fold(T::ZERO, |sum, x| sum + x),
            Self::Chebyshev => differences.fold(T::ZERO, T::max),
            Self::Power(p) => {
                let largest = differences.clone().fold(T::ZERO, T::max);
                if largest == T::ZERO || largest == T::INF {
                    return largest;
                }
                let mut sum = PowerSum::new(p, largest);
                differences.for_each(|x| sum.add(x));
                sum.norm()
            }
        }
    }

    #[inline(always)]
    pub(super) fn distance<T: Real>(self, key: T) -> T {
        match self {
            Self::Euclidean => key.sqrt(),
            Self::Squared | Self::Manhattan | Self::Chebyshev | Self::Power(_) => key,
            // Unit vectors are rounded, so opposite ones can have a key just above 4.
            Self::Cosine => (key * T::narrow(0.5)).min(T::narrow(2.0)),
            Self::Haversine => T::narrow(2.0 * (key.widen().sqrt() / 2.0).min(1.0).asin()),
        }
    }
}

/// A p-norm in the making. Its terms are scaled by the largest difference, which is positive and finite.
pub(crate) struct PowerSum<T> {
    p: f64,
    largest: T,
    sum: f64,
}

impl<T: Real> PowerSum<T> {
    #[inline(always)]
    pub fn new(p: f64, largest: T) -> Self {
        Self {
            p,
            largest,
            sum: 0.0,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, difference: T) {
        let (base, p) = (difference.widen() / self.largest.widen(), self.p);
        self.sum += match f64::from(p as u8) == p {
            _ if base == 1.0 => base,
            true => base.powi(p as i32),
            false => base.powf(p),
        };
    }

    #[inline(always)]
    pub fn norm(self) -> T {
        T::narrow(self.largest.widen() * self.sum.powf(self.p.recip()))
    }
}

#[cfg(test)]
mod tests {
    use super::Formula::*;

    #[test]
    fn a_high_power_does_not_overflow() {
        assert_eq!(Power(1000.0).key([3.0f32, 4.0].into_iter()), 4.0);
    }
}

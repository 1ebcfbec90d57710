//! From the differences of a pair to its key, from a key to its distance, and back.

use crate::support::error::{Error, Result};
use crate::support::float::{FloatExt, Real};

/// The arithmetic of a [`Metric`](super::Metric).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Formula {
    #[default]
    Euclidean,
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
        matches!(self, Self::Euclidean | Self::Cosine | Self::Haversine)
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
            Self::Euclidean | Self::Cosine | Self::Haversine => gap.square_add(key),
            Self::Manhattan => key + gap,
            Self::Chebyshev | Self::Power(_) => key.max(gap),
        }
    }

    /// The definition of a key, given the absolute differences in column order.
    #[inline(always)]
    pub fn key<T: Real>(self, differences: impl Iterator<Item = T> + Clone) -> T {
        match self {
            Self::Euclidean | Self::Cosine | Self::Haversine => {
                differences.fold(T::ZERO, |sum, x| x.square_add(sum))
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
    pub fn distance<T: Real>(self, key: T) -> T {
        match self {
            Self::Euclidean => key.sqrt(),
            Self::Manhattan | Self::Chebyshev | Self::Power(_) => key,
            // Unit vectors are rounded, so opposite ones can have a key just above 4.
            Self::Cosine => (key * T::narrow(0.5)).min(T::narrow(2.0)),
            Self::Haversine => T::narrow(2.0 * (key.widen().sqrt() / 2.0).min(1.0).asin()),
        }
    }

    /// The largest key whose distance is at most `radius`, or a negative one if there is none.
    ///
    /// If every finite key is within the radius it is infinity, so that a search also meets the keys
    /// that overflowed.
    pub fn limit<T: Real>(self, radius: f64) -> T {
        let is_within = |bits: i64| self.distance(T::from_bits(bits)).widen() <= radius;
        let largest = T::INF.to_bits() - 1;
        if !is_within(0) {
            return T::narrow(-1.0);
        } else if is_within(largest) {
            return T::INF;
        }
        let guess = T::narrow(match self {
            Self::Euclidean => radius * radius,
            Self::Manhattan | Self::Chebyshev | Self::Power(_) => radius,
            Self::Cosine => 2.0 * radius,
            Self::Haversine => (2.0 * (radius / 2.0).sin()).powi(2),
        });
        let guess = guess.abs().to_bits().min(largest);
        let (mut inside, mut outside) = (0, largest);
        // The guess is nearly always within a few floats of the limit, so the bisection starts there.
        let mut probes = [guess - 4, guess + 4].into_iter();
        while inside + 1 < outside {
            let near = probes.find(|probe| (inside + 1..outside).contains(probe));
            let probe = near.unwrap_or(inside + (outside - inside) / 2);
            match is_within(probe) {
                true => inside = probe,
                false => outside = probe,
            }
        }
        T::from_bits(inside)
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
    use super::*;

    fn check_limit<T: Real>(formula: Formula, key: T) {
        let radius = formula.distance(key).widen();
        let limit: T = formula.limit(radius);
        assert!(limit >= key && formula.distance(limit).widen() <= radius);
        if limit != T::INF {
            assert!(formula.distance(T::from_bits(limit.to_bits() + 1)).widen() > radius);
        }
    }

    #[test]
    fn a_limit_is_the_largest_key_within_the_radius() {
        for formula in [Manhattan, Euclidean, Cosine, Haversine] {
            for step in 0..2000 {
                check_limit(formula, f32::from_bits(step * 1_069_547));
                check_limit(formula, f64::from(step) * 0.002);
            }
            assert!(formula.limit::<f32>(-1e-300) < 0.0);
            assert!(formula.limit::<f64>(0f64.next_down()) < 0.0);
        }
        assert_eq!(Euclidean.limit::<f32>(1e30), f32::INFINITY);
    }

    #[test]
    fn a_high_power_does_not_overflow() {
        assert_eq!(Power(1000.0).key([3.0f32, 4.0].into_iter()), 4.0);
    }
}

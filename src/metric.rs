//! From a pair of points to a key, from a key to a distance, and from a radius back to a key.

use crate::error::{Error, Result};
use crate::float::Real;

/// How the differences in the columns add up to a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Norm {
    Euclidean,
    Manhattan,
    Chebyshev,
    /// Any other p above 1. Its key is the distance itself, which cannot overflow on the way.
    Power(f64),
}

impl Norm {
    pub fn from_p(p: f64) -> Result<Self> {
        match p {
            1.0 => Ok(Self::Manhattan),
            2.0 => Ok(Self::Euclidean),
            f64::INFINITY => Ok(Self::Chebyshev),
            _ if p > 1.0 => Ok(Self::Power(p)),
            _ => Err(Error::argument("p", "from 1 to infinity", p)),
        }
    }

    /// The definition of a key, given the absolute differences in column order.
    #[inline(always)]
    pub fn key<T: Real>(self, differences: impl Iterator<Item = T> + Clone) -> T {
        match self {
            Self::Euclidean => differences.fold(T::ZERO, |sum, x| x.square_add(sum)),
            Self::Manhattan => differences.fold(T::ZERO, |sum, x| sum + x),
            Self::Chebyshev => differences.fold(T::ZERO, T::greater),
            Self::Power(p) => {
                let largest = differences.clone().fold(T::ZERO, T::greater);
                if largest == T::ZERO || largest == T::INF {
                    return largest;
                }
                let term = |x: T| power(x.widen() / largest.widen(), p);
                T::narrow(largest.widen() * differences.map(term).sum::<f64>().powf(p.recip()))
            }
        }
    }
}

#[inline(always)]
fn power(base: f64, p: f64) -> f64 {
    match f64::from(p as u8) == p {
        true => base.powi(p as i32),
        false => base.powf(p),
    }
}

/// What a caller gets for a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scale {
    Key,
    Root,
    /// The cosine distance of unit vectors.
    Half,
    /// The angle between unit vectors.
    Angle,
}

impl Scale {
    #[inline(always)]
    pub fn distance<T: Real>(self, key: T) -> T {
        match self {
            Self::Key => key,
            Self::Root => key.root(),
            Self::Half => key * T::narrow(0.5),
            Self::Angle => T::narrow(2.0 * (key.widen().sqrt() / 2.0).min(1.0).asin()),
        }
    }

    /// The largest key whose distance is at most `radius`, or a negative one if there is none.
    /// If every finite key passes it is infinity, so that an overflow is met and refused.
    pub fn limit<T: Real>(self, radius: f64) -> T {
        let passes = |pattern: i64| self.distance(T::from_pattern(pattern)).widen() <= radius;
        let largest = T::INF.pattern() - 1;
        if !passes(0) {
            return T::narrow(-1.0);
        } else if passes(largest) {
            return T::INF;
        }
        let guess = T::narrow(match self {
            Self::Key => radius,
            Self::Root => radius * radius,
            Self::Half => 2.0 * radius,
            Self::Angle => (2.0 * (radius / 2.0).sin()).powi(2),
        });
        let guess = guess.magnitude().pattern().min(largest);
        let (mut inside, mut outside) = (0, largest);
        // The guess is nearly always a few steps off at most, which cuts the bisection short.
        let mut probes = [guess - 4, guess + 4].into_iter();
        while inside + 1 < outside {
            let near = probes.find(|probe| (inside + 1..outside).contains(probe));
            let probe = near.unwrap_or(inside + (outside - inside) / 2);
            *(if passes(probe) {
                &mut inside
            } else {
                &mut outside
            }) = probe;
        }
        T::from_pattern(inside)
    }
}

/// How far each query looks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Radii<'a> {
    Shared(f64),
    /// One for each query.
    Each(&'a [f64]),
}

/// [`Radii`] as the largest keys that pass.
#[derive(Clone, Copy)]
pub(crate) enum Limits<'a, T> {
    Shared(T),
    Each {
        radii: &'a [f64],
        scale: Scale,
        strict: bool,
    },
}

impl<'a, T: Real> Limits<'a, T> {
    /// A `strict` radius leaves out the points at exactly that distance.
    pub fn new(radii: Radii<'a>, scale: Scale, strict: bool) -> Result<Self> {
        let name = "a radius or bound";
        match radii {
            Radii::Shared(radius) if radius.is_nan() => {
                Err(Error::argument(name, "a number", "NaN"))
            }
            Radii::Shared(radius) => Ok(Self::Shared(limit(radius, scale, strict))),
            Radii::Each(radii) => match radii.iter().position(|radius| radius.is_nan()) {
                Some(row) => Err(Error::argument(
                    name,
                    "a number",
                    format!("NaN in row {row}"),
                )),
                None => Ok(Self::Each {
                    radii,
                    scale,
                    strict,
                }),
            },
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> T {
        match *self {
            Self::Shared(limit) => limit,
            Self::Each {
                radii,
                scale,
                strict,
            } => limit(radii[row], scale, strict),
        }
    }
}

fn limit<T: Real>(radius: f64, scale: Scale, strict: bool) -> T {
    match radius {
        f64::INFINITY => T::INF,
        _ if strict => scale.limit(radius.next_down()),
        _ => scale.limit(radius),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_limit<T: Real>(scale: Scale, key: T) {
        let radius = scale.distance(key).widen();
        let limit: T = scale.limit(radius);
        assert!(limit >= key && scale.distance(limit).widen() <= radius);
        if limit != T::INF {
            assert!(scale.distance(T::from_pattern(limit.pattern() + 1)).widen() > radius);
        }
    }

    #[test]
    fn a_limit_is_the_largest_key_that_passes() {
        for scale in [Scale::Key, Scale::Root, Scale::Half, Scale::Angle] {
            for step in 0..2000 {
                check_limit(scale, f32::from_bits(step * 1_069_547));
                check_limit(scale, f64::from(step) * 0.002);
            }
            assert!(scale.limit::<f32>(-1e-300) < 0.0);
            assert!(limit::<f64>(0.0, scale, true) < 0.0);
        }
        assert_eq!(Scale::Root.limit::<f32>(1e30), f32::INFINITY);
    }

    #[test]
    fn a_high_power_does_not_overflow() {
        assert_eq!(Norm::Power(1000.0).key([3.0f32, 4.0].into_iter()), 4.0);
    }
}

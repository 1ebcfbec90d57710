//! From a key to the distance that a search returns, and back.

use std::ops::Range;

use super::formula::Formula;
use super::frame::Frame;
use crate::support::float::{FloatExt, Real};

/// A formula in a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Ruler {
    pub formula: Formula,
    pub frame: Frame,
}

impl Ruler {
    /// Under it a key is its own distance.
    pub const IDENTITY: Self = Self {
        formula: Formula::Manhattan,
        frame: Frame::Stored,
    };

    #[inline(always)]
    pub fn distance<T: Real>(self, key: T) -> T {
        let length = self.formula.distance(key);
        match self.frame {
            Frame::Stored => length,
            _ => self.returned(length * self.frame.inverse_scale::<T>()),
        }
    }

    /// A distance as the caller gets it.
    #[inline(always)]
    pub(super) fn returned<T: Real>(self, distance: T) -> T {
        match self.frame {
            Frame::Widened => T::narrow(f64::from(distance.widen() as f32)),
            _ => distance,
        }
    }

    /// The greatest distance that the caller can get.
    #[inline(always)]
    pub fn longest<T: Real>(self) -> T {
        match self.frame {
            Frame::Widened => T::narrow(f32::MAX.into()),
            _ => T::LARGEST,
        }
    }

    /// The least distance that the caller can get with all its digits.
    pub fn shortest<T: Real>(self) -> f64 {
        match self.frame {
            Frame::Widened => f32::MIN_POSITIVE.into(),
            _ => T::SMALLEST_NORMAL.widen(),
        }
    }

    /// The keys that need no second look. Any other calls for a wide key, except a zero between
    /// equal points.
    #[inline(always)]
    pub fn plain_keys<T: Real>(self) -> Range<T> {
        match self.frame {
            Frame::Widened if self.formula == Formula::Squared => {
                T::SMALLEST_NORMAL..self.longest()
            }
            _ if self.formula.sums_squares() => self.frame.squares(),
            Frame::Widened => T::ZERO..self.longest(),
            _ => T::ZERO..T::INF,
        }
    }

    /// The largest key whose distance is at most `radius`, or a negative one if there is none.
    ///
    /// If every distance that the caller can get is within the radius it is infinity, so that a
    /// search also meets those that overflowed.
    pub fn limit<T: Real>(self, radius: f64) -> T {
        let distance = |bits: i64| self.distance(T::from_bits(bits)).min(self.longest());
        let is_within = |bits: i64| distance(bits).widen() <= radius;
        let largest = T::INF.to_bits() - 1;
        if !is_within(0) {
            return T::narrow(-1.0);
        } else if is_within(largest) {
            return T::INF;
        }
        let guess = T::narrow(self.guess_limit::<T>(radius));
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

    fn guess_limit<T: Real>(self, radius: f64) -> f64 {
        let length = match self.frame {
            Frame::Stored => radius,
            Frame::Widened => rounding_edge(radius),
            frame => radius * frame.scale::<T>().widen(),
        };
        match self.formula {
            Formula::Euclidean => length * length,
            Formula::Squared | Formula::Manhattan | Formula::Chebyshev | Formula::Power(_) => {
                length
            }
            Formula::Cosine => 2.0 * length,
            Formula::Haversine => (2.0 * (length / 2.0).sin()).powi(2),
        }
    }
}

/// The length from which on the nearest f32 is above `radius`.
fn rounding_edge(radius: f64) -> f64 {
    let nearest = radius as f32;
    let inside = match f64::from(nearest) <= radius {
        true => nearest,
        false => nearest.next_down(),
    };
    f64::from(inside).midpoint(inside.next_up().into())
}

#[cfg(test)]
mod tests {
    use super::Formula::*;
    use super::*;

    fn check_limit<T: Real>(formula: Formula, frame: Frame, key: T) {
        let ruler = Ruler { formula, frame };
        let radius = ruler.distance(key).widen();
        let limit: T = ruler.limit(radius);
        assert!(limit >= key);
        if limit != T::INF {
            assert!(ruler.distance(limit).widen() <= radius);
            assert!(ruler.distance(T::from_bits(limit.to_bits() + 1)).widen() > radius);
        }
    }

    #[test]
    fn a_limit_is_the_largest_key_within_the_radius() {
        for formula in [Manhattan, Euclidean, Squared, Cosine, Haversine] {
            for step in 0..2000 {
                check_limit(formula, Frame::Stored, f32::from_bits(step * 1_069_547));
                check_limit(formula, Frame::Stored, f64::from(step) * 0.002);
                check_limit(formula, Frame::Widened, f64::from(step) * 0.002);
                check_limit(Euclidean, Frame::Magnified, step as f32 * 0.002);
                check_limit(Euclidean, Frame::Shrunk, step as f32 * 0.002);
            }
            let frame = Frame::Stored;
            assert!(Ruler { formula, frame }.limit::<f32>(-1e-300) < 0.0);
            assert!(Ruler { formula, frame }.limit::<f64>(0f64.next_down()) < 0.0);
        }
        assert_eq!(Ruler::default().limit::<f32>(1e30), f32::INFINITY);
    }
}

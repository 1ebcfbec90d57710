//! Keys with a wider exponent, for pairs whose squared distance leaves the range of the float type.

use super::formula::Formula;
use super::frame::{power_of_two, shift};
use super::ruler::Ruler;
use crate::support::float::{FloatExt, Real};

/// The key `value * 2^exponent`. The derived order is that of the distances.
///
/// A key in the normal range keeps its bits, with the exponent 0. Otherwise every difference is
/// scaled by one power of two, which is exact, and the squares are summed again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WideKey {
    pub exponent: i16,
    bits: i64,
}

impl WideKey {
    #[inline(always)]
    pub fn new<T: Real>(value: T, exponent: i16) -> Self {
        let bits = value.to_bits();
        Self { exponent, bits }
    }

    /// The key of these absolute differences, which are in the ruler's frame. The key is in none.
    /// Like a plain key, it never falls when a difference grows.
    #[inline(always)]
    pub fn of<T: Real>(ruler: Ruler, differences: impl Iterator<Item = T> + Clone) -> Self {
        let Ruler { formula, frame } = ruler;
        let differences = differences.map(move |x| x * frame.inverse_scale::<T>());
        if !formula.sums_squares() {
            return Self::new(formula.key(differences), 0);
        }
        // Arithmetic that underflows is slow, so a key that surely would is not computed.
        let surely_small = T::SMALLEST_NORMAL.sqrt() * power_of_two::<T>(-7);
        let plain = match differences.clone().all(|x| x < surely_small) {
            true => T::ZERO,
            false => formula.key(differences.clone()),
        };
        let shift = match plain {
            _ if plain < T::SMALLEST_NORMAL => shift::<T>(),
            _ if plain == T::INF => -shift::<T>(),
            _ => return Self::new(plain, 0),
        };
        let scale = power_of_two::<T>(shift);
        let value = formula.key(differences.map(|x| x * scale));
        // The second sum rounds differently, and must not cross back into the normal range.
        let value = match shift > 0 {
            true => value.min(T::SMALLEST_NORMAL * scale * scale),
            false => value.max(T::LARGEST * scale * scale),
        };
        Self::new(value, -2 * shift)
    }

    #[inline(always)]
    pub fn value<T: Real>(self) -> T {
        T::from_bits(self.bits)
    }

    /// The nearest plain key.
    pub fn rounded<T: Real>(self) -> T {
        let scale = power_of_two::<T>(self.exponent / 2);
        self.value::<T>() * scale * scale
    }

    /// It is infinite if the float type cannot hold it.
    #[inline(always)]
    pub fn distance<T: Real>(self, ruler: Ruler) -> T {
        let formula = ruler.formula;
        ruler.returned(match formula {
            _ if self.exponent == 0 => formula.distance(self.value()),
            Formula::Squared | Formula::Cosine => formula.distance(self.rounded()),
            // So small an angle equals its chord.
            _ => self.value::<T>().sqrt() * power_of_two::<T>(self.exponent / 2),
        })
    }
}

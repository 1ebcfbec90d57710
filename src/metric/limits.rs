//! Radii and bounds, as the largest key that counts for each query.

use super::frame::Frame;
use super::ruler::Ruler;
use super::wide::WideKey;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{FloatExt, Real};

/// The radius of a search. An `f64` or a slice of them converts into it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Radii<'a> {
    /// The same for all queries.
    Shared(f64),
    /// One for each query.
    Each(&'a [f64]),
}

impl From<f64> for Radii<'_> {
    fn from(radius: f64) -> Self {
        Self::Shared(radius)
    }
}

impl<'a, R: AsRef<[f64]> + ?Sized> From<&'a R> for Radii<'a> {
    fn from(radii: &'a R) -> Self {
        Self::Each(radii.as_ref())
    }
}

/// The largest key that counts for each query. It is negative if none does.
#[derive(Clone, Copy)]
pub(crate) enum Limits<'a, T> {
    /// The limit, and the radius that it stands for.
    Shared(T, f64),
    /// Converted when they are read, so that they take no memory.
    /// Without a ruler they are keys, and not radii.
    Each(&'a [f64], Option<Ruler>),
}

impl<'a, T: Real> Limits<'a, T> {
    pub const NONE: Self = Self::Shared(T::INF, f64::INFINITY);

    /// Counts the distances up to and including the radii, for a call of `queries` queries.
    pub fn within(radii: Radii<'a>, ruler: Ruler, queries: usize) -> Result<Self> {
        let not_a_number = |received| Error::argument("a radius or bound", "a number", received);
        match radii {
            Radii::Shared(radius) if radius.is_nan() => Err(not_a_number("NaN".into())),
            Radii::Shared(f64::INFINITY) => Ok(Self::NONE),
            Radii::Shared(radius) => Ok(Self::Shared(ruler.limit(radius), radius)),
            Radii::Each(radii) => {
                let what = "radii or bounds, one for each query";
                expect_size(what, queries as u128, radii.len())?;
                match radii.iter().position(|radius| radius.is_nan()) {
                    Some(row) => Err(not_a_number(format!("NaN in row {row}"))),
                    None => Ok(Self::Each(radii, Some(ruler))),
                }
            }
        }
    }

    /// Counts the distances strictly below `bound`.
    #[inline]
    pub fn below(bound: f64, ruler: Ruler) -> Result<Self> {
        match bound {
            f64::INFINITY => Ok(Self::NONE),
            _ => Self::within(Radii::Shared(bound.next_down()), ruler, 0),
        }
    }

    /// Counts the keys up to and including each query's own.
    pub fn of_keys(keys: &'a [f64], queries: usize) -> Result<Self> {
        Self::within(Radii::Each(keys), Ruler::IDENTITY, queries)?;
        Ok(Self::Each(keys, None))
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> T {
        match *self {
            Self::Shared(limit, _) => limit,
            Self::Each(radii, ruler) => ruler.unwrap_or(Ruler::IDENTITY).limit(radii[row]),
        }
    }

    /// The same radii or keys, for a search with this ruler.
    pub fn under<U: Real>(&self, ruler: Ruler) -> Limits<'a, U> {
        match *self {
            Self::Shared(_, radius) => Limits::Shared(ruler.limit(radius), radius),
            Self::Each(radii, old) => Limits::Each(radii, old.map(|_| ruler)),
        }
    }

    pub fn are_keys(&self) -> bool {
        matches!(self, Self::Each(_, None))
    }

    /// A query's radius, unless it has a key in its place.
    pub fn radius(&self, row: usize) -> Option<f64> {
        match *self {
            Self::Shared(_, radius) => Some(radius),
            Self::Each(radii, ruler) => ruler.map(|_| radii[row]),
        }
    }

    pub fn wide(&self, row: usize, ruler: Ruler) -> WideLimit<T> {
        match self.radius(row) {
            Some(radius) => WideLimit::new(radius, ruler),
            None => WideLimit {
                limit: self.get(row),
                radius: None,
            },
        }
    }
}

/// One query's limit, for keys of any size.
#[derive(Clone, Copy)]
pub(crate) struct WideLimit<T> {
    limit: T,
    radius: Option<f64>,
}

impl<T: Real> WideLimit<T> {
    pub fn new(radius: f64, mut ruler: Ruler) -> Self {
        // A wide key is not scaled.
        if ruler.frame.is_scaled() {
            ruler.frame = Frame::Stored;
        }
        Self {
            limit: ruler.limit(radius),
            radius: Some(radius),
        }
    }

    pub fn radius(&self) -> Option<f64> {
        self.radius
    }

    /// A distance that the float type cannot hold counts if every other does.
    #[inline(always)]
    pub fn admits(&self, key: WideKey, ruler: Ruler) -> bool {
        match self.radius {
            _ if key.exponent == 0 => key.value::<T>() <= self.limit,
            Some(radius) => key.distance::<T>(ruler).min(ruler.longest()).widen() <= radius,
            None => key.rounded::<T>() <= self.limit,
        }
    }
}

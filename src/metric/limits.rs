//! Radii and bounds, as the largest key that counts for each query.

use super::formula::Formula;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Real;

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
    Shared(T),
    /// Converted when they are read, so that they take no memory.
    Each(&'a [f64], Formula),
}

impl<'a, T: Real> Limits<'a, T> {
    pub const NONE: Self = Self::Shared(T::INF);

    /// Counts the distances up to and including the radii, for a call of `queries` queries.
    pub fn within(radii: Radii<'a>, formula: Formula, queries: usize) -> Result<Self> {
        let not_a_number = |received| Error::argument("a radius or bound", "a number", received);
        match radii {
            Radii::Shared(radius) if radius.is_nan() => Err(not_a_number("NaN".into())),
            Radii::Shared(f64::INFINITY) => Ok(Self::NONE),
            Radii::Shared(radius) => Ok(Self::Shared(formula.limit(radius))),
            Radii::Each(radii) => {
                let what = "radii or bounds, one for each query";
                expect_size(what, queries as u128, radii.len())?;
                match radii.iter().position(|radius| radius.is_nan()) {
                    Some(row) => Err(not_a_number(format!("NaN in row {row}"))),
                    None => Ok(Self::Each(radii, formula)),
                }
            }
        }
    }

    /// Counts the distances strictly below `bound`.
    pub fn below(bound: f64, formula: Formula) -> Result<Self> {
        match bound {
            f64::INFINITY => Ok(Self::NONE),
            _ => Self::within(Radii::Shared(bound.next_down()), formula, 0),
        }
    }

    /// Counts the keys up to and including each query's own.
    pub fn of_keys(keys: &'a [f64], queries: usize) -> Result<Self> {
        // Under this formula a key is its own distance.
        Self::within(Radii::Each(keys), Formula::Manhattan, queries)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> T {
        match *self {
            Self::Shared(limit) => limit,
            Self::Each(radii, formula) => formula.limit(radii[row]),
        }
    }
}

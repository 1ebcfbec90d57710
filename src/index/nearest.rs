//! The k-nearest query.

use super::engines::Choice;
use super::{Index, Queries, Request, validate};
use crate::answers::{Answers, Outputs};
use crate::error::{Error, Result};
use crate::float::Float;
use crate::metric::{Radii, Scale};
use crate::stats::Stats;

/// The terms that only a k-nearest query has. The index's own points leave out their own rows.
#[derive(Clone, Copy)]
pub(crate) struct Nearest<'a> {
    pub k: usize,
    /// Only distances strictly below it count.
    pub bound: f64,
    /// For each query, the largest key that counts. It takes the place of `bound`.
    pub key_bounds: Option<&'a [f64]>,
    /// Return keys, for a caller that merges answers and then refuses infinite ones itself.
    pub keys: bool,
    /// The index of an empty place.
    pub missing: i64,
    /// How many queries to check again by brute force.
    pub validate: usize,
}

impl Nearest<'_> {
    pub fn new(k: usize) -> Self {
        Self {
            k,
            bound: f64::INFINITY,
            key_bounds: None,
            keys: false,
            missing: -1,
            validate: 0,
        }
    }
}

/// What one call did.
pub(crate) struct Run {
    /// None if there was nothing to do.
    pub choice: Option<Choice>,
    pub stats: Stats,
}

impl<T: Float> Index<T> {
    pub(crate) fn check_k(&self, k: i128) -> Result<usize> {
        let points = self.points();
        let valid = usize::try_from(k).ok().filter(|k| (1..=points).contains(k));
        valid.ok_or(Error::NeighborCount { k, points })
    }

    pub(crate) fn nearest(
        &self,
        request: &Request<T>,
        terms: &Nearest,
        outputs: Outputs<T>,
    ) -> Result<Run> {
        let own = matches!(request.queries, Queries::Own);
        let (k, points) = (terms.k, self.points());
        if own && !(1..points).contains(&k) {
            return Err(Error::OtherNeighborCount { k, points });
        }
        self.check_k(k as i128)?;
        let queries = self.check(request)?;
        outputs.expect_cells(queries as u128 * k as u128)?;
        let scale = self.tree.space.scale(request.norm)?;
        let limits = match terms.key_bounds {
            None => self.limits(Radii::Shared(terms.bound), queries, scale, true)?,
            Some(_) if terms.bound != f64::INFINITY => {
                return Err(Error::argument(
                    "the bound",
                    "infinite beside key bounds",
                    terms.bound,
                ));
            }
            Some(bounds) => self.limits(Radii::Each(bounds), queries, Scale::Key, false)?,
        };
        let answers = Answers {
            k: k + usize::from(own),
            width: k,
            outputs,
            scale: if terms.keys { Scale::Key } else { scale },
            missing: terms.missing,
            keeps_overflow: terms.keys,
        };
        let (choice, stats) = self.counted(queries, |stats| {
            let mut choice = None;
            self.in_slabs(request, limits, stats, &mut |slab| {
                choice = Some(self.engines.nearest(slab, &answers, queries, &self.stats)?);
                validate::sample(slab, &answers, terms.validate, queries)
            })?;
            Ok(choice)
        })?;
        Ok(Run { choice, stats })
    }
}

//! The query builder, and the settings that every kind of search has.

use std::borrow::Cow;

use zerocopy::IntoBytes;

use super::handle::Index;
use crate::metric::{Metric, MetricKind};
use crate::query::SelfJoin;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::tree::Forest;

/// The queries of a search: anything that converts into [`Rows`], or an `&Index`.
///
/// An index stands for its points, exactly as it holds them. It must have the same metric. For f64
/// queries of an f32 index, use [`from_f64`](Self::from_f64).
#[derive(Clone, Copy, Debug)]
pub struct Queries<'a, T: Float>(pub(super) Source<'a, T>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Source<'a, T: Float> {
    Rows(Rows<'a, T>),
    /// Rows that `T` may not hold.
    Doubles(Rows<'a, f64>),
    PointsOf(&'a Index<T>),
    /// The searched index's own points, each of which leaves out its own row.
    Own,
}

impl<'a, T: Float> Queries<'a, T> {
    /// Queries in f64, which are never rounded, whatever the index's float type.
    ///
    /// A query that an f32 index cannot hold gets the neighbours of an f64 index of the same points,
    /// with its distances rounded to f32.
    ///
    /// ```
    /// use bufferkdtree::{Index, Queries};
    ///
    /// let index = Index::new(&[[1e6f32, 0.0], [1e6 + 0.0625, 0.01]])?;
    /// let found = index.nearest(Queries::from_f64(&[[1e6 + 0.031, 0.007]]), 2).run()?;
    /// assert_eq!(found.indices(), [1, 0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn from_f64(rows: impl Into<Rows<'a, f64>>) -> Self {
        Self(Source::Doubles(rows.into()))
    }
}

impl<'a, T: Float, R: Into<Rows<'a, T>>> From<R> for Queries<'a, T> {
    fn from(rows: R) -> Self {
        Self(Source::Rows(rows.into()))
    }
}

impl<'a, T: Float> From<&'a Index<T>> for Queries<'a, T> {
    fn from(index: &'a Index<T>) -> Self {
        Self(Source::PointsOf(index))
    }
}

/// A search that has not run yet. `K` is its kind, such as [`Nearest`](crate::Nearest) or
/// [`Within`](crate::Within).
///
/// Setting an option never fails. A bad value is reported when the search runs.
///
/// ```
/// let index = bufferkdtree::Index::new(&[[0.0, 0.0], [2.0, 2.0], [3.0, 0.0]])?;
/// let query = index.nearest(&[[0.0, 0.0]], 1).mask(&[true, false, false]);
/// assert_eq!(query.run()?.indices(), [1]);
/// assert_eq!(query.p(1.0).run()?.indices(), [2]);
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "a query does nothing until it is run"]
pub struct Query<'a, T: Float, K> {
    pub(super) common: Common<'a, T>,
    pub(super) kind: K,
}

/// The part of a [`Query`] that does not depend on its kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Common<'a, T: Float> {
    pub index: &'a Index<T>,
    /// The rest of a dynamic index, of which `index` has the first tree.
    pub forest: Option<&'a Forest<T>>,
    pub source: Source<'a, T>,
    pub p: f64,
    pub mask: Option<&'a [u8]>,
    pub self_join: SelfJoin,
    pub pads_invalid: bool,
    pub threads: usize,
    pub first_row: usize,
    pub progress: Option<&'a Progress>,
}

impl<'a, T: Float, K> Query<'a, T, K> {
    pub(super) fn new(index: &'a Index<T>, source: Source<'a, T>, kind: K) -> Self {
        let common = Common {
            index,
            forest: None,
            source,
            p: 2.0,
            mask: None,
            self_join: SelfJoin::All,
            pads_invalid: false,
            threads: 0,
            first_row: 0,
            progress: None,
        };
        Self { common, kind }
    }

    /// The norm, from 1 to infinity; 2 by default. Cosine and haversine take only 2.
    ///
    /// If the metric [fixes it](Metric::p), any other than that one and the default is refused.
    pub fn p(mut self, p: f64) -> Self {
        self.common.p = p;
        self
    }

    /// A flag for each point: true leaves it out of this search.
    pub fn mask(self, mask: &'a [bool]) -> Self {
        self.mask_bytes(mask.as_bytes())
    }

    /// [`mask`](Self::mask) with a byte for each point, where non-zero leaves it out.
    pub fn mask_bytes(mut self, mask: &'a [u8]) -> Self {
        self.common.mask = Some(mask);
        self
    }

    /// Whether an invalid query gets no neighbours, in place of an error. A query is invalid if it
    /// holds NaN or infinity, is zero under cosine, or has a latitude beyond a pole under haversine.
    pub fn pad_invalid(mut self, pad: bool) -> Self {
        self.common.pads_invalid = pad;
        self
    }

    /// Host threads; 0, the default, takes the index's setting.
    pub fn threads(mut self, threads: usize) -> Self {
        self.common.threads = threads;
        self
    }

    /// A number to add to the query rows that errors name, for queries that are passed in parts.
    pub fn first_row(mut self, first_row: usize) -> Self {
        self.common.first_row = first_row;
        self
    }

    /// A handle through which to watch and cancel the search.
    pub fn progress(mut self, progress: &'a Progress) -> Self {
        self.common.progress = Some(progress);
        self
    }

    /// The number of queries.
    pub fn queries(&self) -> usize {
        self.common.queries()
    }
}

impl<'a, T: Float> Common<'a, T> {
    pub fn queries(&self) -> usize {
        match self.source {
            Source::Rows(rows) => rows.rows(),
            Source::Doubles(rows) => rows.rows(),
            Source::PointsOf(other) => other.points(),
            Source::Own => self.index.points(),
        }
    }

    /// The points that a mask and k are measured against.
    pub fn points(&self) -> usize {
        self.forest
            .map_or(self.index.points(), |forest| forest.ids.live())
    }

    pub fn is_own(&self) -> bool {
        matches!(self.source, Source::Own)
    }

    /// Checks that there is a weight for each point.
    pub fn check_weights(&self, weights: Option<&[f64]>) -> Result<()> {
        let points = self.index.points();
        expect_size(
            "weights of the points",
            points as u128,
            weights.map_or(points, <[f64]>::len),
        )
    }

    /// Checks the settings against the index, and returns the metric of this search.
    #[inline(always)]
    pub fn check(&self) -> Result<Cow<'a, Metric>> {
        if self.index.metric().kind() == MetricKind::InnerProduct {
            let expected = "a distance, since the inner product serves only the k nearest";
            return Err(Error::argument("the metric", expected, "inner_product"));
        }
        self.check_under_any_metric()
    }

    #[inline(always)]
    pub fn check_under_any_metric(&self) -> Result<Cow<'a, Metric>> {
        let index = self.index;
        if self.first_row > 1 << 61 {
            return Err(Error::argument("first_row", "at most 2^61", self.first_row));
        }
        if let Some(mask) = self.mask {
            expect_size("length of the mask", self.points() as u128, mask.len())?;
        }
        index.check_file()?;
        if let Source::PointsOf(other) = self.source {
            other.check_file()?;
        }
        let columns = match self.source {
            Source::Rows(rows) => rows.columns(),
            Source::Doubles(rows) => rows.columns(),
            Source::PointsOf(other) if other.metric() != index.metric() => {
                let name = "the metric and box of both indexes";
                return Err(Error::argument(name, "the same", "two"));
            }
            Source::PointsOf(other) => other.columns(),
            Source::Own => index.columns(),
        };
        expect_size("columns of the queries", index.columns() as u128, columns)?;
        index.tree.metric.with_p(self.p)
    }
}

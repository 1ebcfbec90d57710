//! The k-nearest search.

use super::handle::{Index, check_k};
use super::products::greatest_products;
use super::query::{Queries, Query, Source};
use super::results::{NearestNeighbors, Report};
use crate::cpu::OneQuery;
use crate::metric::{Limits, Metric, MetricKind, Radii, Ruler};
use crate::query::{NearestWriter, Outputs};
use crate::support::error::{Error, Result};
use crate::support::float::Float;
use crate::support::matrix::Matrix;

/// The kind of a [`Query`] for the k nearest points.
#[derive(Clone, Copy, Debug)]
pub struct Nearest<'a> {
    pub(super) k: usize,
    pub(super) bound: f64,
    radii: Option<&'a [f64]>,
    key_bounds: Option<&'a [f64]>,
    ranks: Option<&'a [usize]>,
    returns_keys: bool,
    pads_large_k: bool,
    missing_index: i64,
    validated: usize,
}

impl Nearest<'_> {
    pub(super) fn new(k: usize) -> Self {
        Self {
            k,
            bound: f64::INFINITY,
            radii: None,
            key_bounds: None,
            ranks: None,
            returns_keys: false,
            pads_large_k: false,
            missing_index: -1,
            validated: 0,
        }
    }
}

impl<T: Float> Index<T> {
    /// The `k` nearest points of each query, nearest first. Of equally near points the lowest rows
    /// win.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0, 0.0], [3.0, 4.0], [1.0, 0.0]])?;
    /// let found = index.nearest(&[[3.0, 0.0]], 2).run()?;
    /// assert_eq!((found.indices(), found.distances()), (&[2, 0][..], &[2.0, 3.0][..]));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn nearest<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        k: usize,
    ) -> Query<'a, T, Nearest<'a>> {
        Query::new(self, queries.into().0, Nearest::new(k))
    }

    /// Each point's `k` nearest others. A point is left out by its row, so its duplicates are found.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [0.0], [5.0]])?;
    /// assert_eq!(index.nearest_self(1).run()?.indices(), [1, 0, 0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn nearest_self(&self, k: usize) -> Query<'_, T, Nearest<'_>> {
        Query::new(self, Source::Own, Nearest::new(k))
    }

    /// [`nearest`](Self::nearest) for one query into the caller's arrays, whose length is k.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0, 0.0], [3.0, 4.0], [1.0, 0.0]])?;
    /// let (mut distances, mut indices) = ([0.0; 2], [0; 2]);
    /// index.query_one(&[3.0, 0.0], &mut distances, &mut indices)?;
    /// assert_eq!((indices, distances), ([2, 0], [2.0, 3.0]));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn query_one(&self, query: &[T], distances: &mut [T], indices: &mut [i64]) -> Result<()> {
        let query = self.nearest(Matrix::new(query, 1, query.len())?, distances.len());
        query.run_into(Outputs::new(distances, indices)).map(drop)
    }
}

impl<'a, T: Float> Query<'a, T, Nearest<'a>> {
    /// Only distances strictly below `bound` count. A slot that stays empty holds infinity and the
    /// [`missing_index`](Self::missing_index).
    pub fn bound(mut self, bound: f64) -> Self {
        self.kind.bound = bound;
        self
    }

    /// For each query, the largest distance that counts. It takes the place of the bound.
    pub fn radii(mut self, radii: &'a [f64]) -> Self {
        self.kind.radii = Some(radii);
        self
    }

    /// For each query, the largest key that counts. It takes the place of the bound.
    pub fn key_bounds(mut self, keys: &'a [f64]) -> Self {
        self.kind.key_bounds = Some(keys);
        self
    }

    /// Which of the k nearest to return, counting from 0. A query then has a slot for each of them.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// assert_eq!(index.nearest_self(2).ranks(&[1]).run()?.distances(), [5.0, 4.0, 5.0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn ranks(mut self, ranks: &'a [usize]) -> Self {
        self.kind.ranks = Some(ranks);
        self
    }

    /// The slots of each query in the outputs.
    pub fn width(&self) -> usize {
        self.kind.ranks.map_or(self.kind.k, <[usize]>::len)
    }

    /// Whether to return keys in place of distances, for [merging](crate::KeyedNeighbors) the
    /// answers of several indexes. Without [`Outputs::key_exponents`], a key that overflowed is then
    /// returned as infinity, and one that underflowed is an error.
    pub fn return_keys(mut self, keys: bool) -> Self {
        self.kind.returns_keys = keys;
        self
    }

    /// Whether a k above the number of points gets empty slots, in place of an error.
    pub fn pad_large_k(mut self, pad: bool) -> Self {
        self.kind.pads_large_k = pad;
        self
    }

    /// The index of an empty slot; -1 by default.
    pub fn missing_index(mut self, index: i64) -> Self {
        self.kind.missing_index = index;
        self
    }

    /// How many queries, evenly spread, to check again by brute force. This catches a faulty driver.
    pub fn validate(mut self, queries: usize) -> Self {
        self.kind.validated = queries;
        self
    }

    /// Runs the search, and returns its results.
    pub fn run(&self) -> Result<NearestNeighbors<T>> {
        self.neighbors_to_find()?;
        let mut found = NearestNeighbors::allocate(self.queries(), self.width())?;
        self.run_into(found.outputs())?;
        Ok(found)
    }

    /// Runs the search into the caller's arrays. After an error they hold no answer.
    ///
    /// ```
    /// use bufferkdtree::{Index, Outputs};
    ///
    /// let (index, mut indices) = (Index::new(&[[0.0], [4.0], [9.0]])?, [0i32; 2]);
    /// index.nearest(&[[8.0], [1.0]], 1).run_into(Outputs::default().indices(&mut indices))?;
    /// assert_eq!(indices, [2, 0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    #[inline(always)]
    pub fn run_into(&self, outputs: Outputs<T>) -> Result<Report> {
        let slots = self.queries() as u128 * self.width() as u128;
        if let Some(query) = self.as_one_query(&outputs)
            && outputs.check(slots, self.kind.missing_index).is_ok()
            && let Some(report) = self.common.run_one(&query)?
        {
            return Ok(report);
        }
        self.run_batches(outputs, slots)
    }

    /// The search, if it is for one plain query.
    #[inline(always)]
    fn as_one_query<'o>(&self, outputs: &'o Outputs<T>) -> Option<OneQuery<'o, T>>
    where
        'a: 'o,
    {
        // No field is left out with `..`, so that a new one cannot be forgotten here.
        let Nearest {
            k,
            bound,
            radii: None,
            key_bounds: None,
            ranks: None,
            returns_keys: false,
            pads_large_k: _,
            missing_index: missing,
            validated: 0,
        } = self.kind
        else {
            return None;
        };
        let coordinates = self.common.one_plain_query()?;
        let limit = Limits::below(bound, Ruler::default()).ok()?.get(0);
        (!outputs.has_exponents()).then_some(OneQuery {
            coordinates,
            k,
            limit,
            outputs,
            missing,
        })
    }

    #[inline(never)]
    fn run_batches(&self, outputs: Outputs<T>, slots: u128) -> Result<Report> {
        let Self { common, kind } = self;
        let k = self.neighbors_to_find()?;
        let metric = common.check_under_any_metric()?;
        outputs.check(slots, kind.missing_index)?;
        if outputs.has_exponents() && !kind.returns_keys {
            let expected = "absent without return_keys";
            return Err(Error::argument("key_exponents", expected, "an array"));
        }
        let writer = NearestWriter {
            k,
            wanted: kind.k,
            ranks: kind.ranks,
            drops_own_row: common.is_own(),
            outputs,
            returns_keys: kind.returns_keys,
            missing: kind.missing_index,
        };
        let mut report = Report::default();
        report.backend = common.run(&metric, self.limits(&metric)?, &report.stats, |context| {
            let queries = &common.query_set();
            if metric.kind() == MetricKind::InnerProduct {
                let planner = &common.index.planner;
                greatest_products(context, planner, queries, writer, kind.validated)?;
                return Ok("cpu, inner product".into());
            }
            (common.router()).nearest(context, queries, writer, kind.validated)
        })?;
        Ok(report)
    }

    /// Checks k, and returns how many neighbours an engine must find for it.
    #[inline(always)]
    pub(super) fn neighbors_to_find(&self) -> Result<usize> {
        let (index, k, is_own) = (self.common.index, self.kind.k, self.common.is_own());
        let points = self.common.points();
        if let Some(ranks) = self.kind.ranks
            && ranks.iter().max().is_none_or(|&last| last >= k)
        {
            let received = format!("{ranks:?} with k = {k}");
            return Err(Error::argument(
                "the ranks",
                "at least one, all below k",
                received,
            ));
        }
        if !self.kind.pads_large_k || k == 0 {
            if is_own && !(1..points).contains(&k) {
                return Err(Error::OtherNeighborCount { k, points });
            }
            check_k(k, points)?;
        }
        Ok(k.saturating_add(usize::from(is_own))
            .min(points - index.skipped_rows().len()))
    }

    #[inline(always)]
    fn limits(&self, metric: &Metric) -> Result<Limits<'a, T>> {
        match (self.kind.key_bounds, self.kind.radii, self.kind.bound) {
            (None, None, bound) => Limits::below(bound, metric.ruler()),
            (Some(keys), None, f64::INFINITY) => Limits::of_keys(keys, self.queries()),
            (None, Some(radii), f64::INFINITY) => {
                Limits::within(Radii::Each(radii), metric.ruler(), self.queries())
            }
            _ => {
                let name = "the bound, the radii and the key bounds";
                Err(Error::argument(name, "at most one of them", "more"))
            }
        }
    }
}

//! The radius search: the neighbours, or their number.

use super::handle::Index;
use super::query::{Queries, Query, Source};
use crate::metric::{Limits, Radii};
use crate::plan::Listing;
use crate::query::{Context, RadiusNeighbors, SelfJoin};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::zeroed_vec;
use crate::support::stats::Stats;

/// The kind of a [`Query`] for the points within a radius.
#[derive(Clone, Copy, Debug)]
pub struct Within<'a> {
    radii: Radii<'a>,
    listing: Listing,
}

impl<'a> Within<'a> {
    pub(super) fn new(radii: Radii<'a>) -> Self {
        Self {
            radii,
            listing: Listing {
                by_row: false,
                has_distances: true,
            },
        }
    }
}

impl<T: Float> Index<T> {
    /// The points whose distance from each query is at most the radius, nearest first. `radii` is
    /// one `f64`, or a slice with one for each query.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// let found = index.within(&[[0.75], [9.0]], &[1.0, 4.0]).run()?;
    /// assert_eq!(found.neighbors(0), (&[1, 0][..], Some(&[0.25, 0.75][..])));
    /// assert_eq!(index.within(&[[0.75], [9.0]], 1.0).count()?, [2, 0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn within<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        radii: impl Into<Radii<'a>>,
    ) -> Query<'a, T, Within<'a>> {
        Query::new(self, queries.into().0, Within::new(radii.into()))
    }

    /// [`within`](Self::within) for each of the index's own points, leaving out that row.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// let pairs = index.within_self(1.0).pairs_once(true).run()?;
    /// assert_eq!((pairs.offsets(), pairs.indices()), (&[0, 1, 1, 1][..], &[1][..]));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn within_self<'a>(&'a self, radii: impl Into<Radii<'a>>) -> Query<'a, T, Within<'a>> {
        Query::new(self, Source::Own, Within::new(radii.into())).pairs_once(false)
    }
}

impl<'a, T: Float> Query<'a, T, Within<'a>> {
    /// Whether to order each query's neighbours by row, and not by (distance, row).
    pub fn by_row(mut self, by_row: bool) -> Self {
        self.kind.listing.by_row = by_row;
        self
    }

    /// Whether to store the distances, which is the default.
    pub fn distances(mut self, store: bool) -> Self {
        self.kind.listing.has_distances = store;
        self
    }

    /// Whether [`Index::within_self`] finds each pair only under its lower row.
    pub fn pairs_once(mut self, once: bool) -> Self {
        self.common.self_join = match (once, self.common.is_own()) {
            (true, _) => SelfJoin::HigherRows,
            (false, true) => SelfJoin::Others,
            (false, false) => SelfJoin::All,
        };
        self
    }

    /// Lists the neighbours. It counts them first, so a result that is too large for memory fails
    /// before any of it is stored.
    pub fn run(&self) -> Result<RadiusNeighbors<T>> {
        let mut found = RadiusNeighbors::default();
        self.list_into(&mut found).map(|()| found)
    }

    /// [`run`](Self::run) into an earlier result, whose memory it reuses. That makes a loop of single
    /// queries faster. After an error the result is empty.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?;
    /// let mut found = bufferkdtree::RadiusNeighbors::default();
    /// for (query, rows) in [(0.25, &[0, 1][..]), (4.5, &[2])] {
    ///     index.within(&[[query]], 1.0).list_into(&mut found)?;
    ///     assert_eq!(found.indices(), rows);
    /// }
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn list_into(&self, found: &mut RadiusNeighbors<T>) -> Result<()> {
        let common = &self.common;
        let listed = self.run_with(|context| {
            (common.router()).list(context, &common.query_set(), self.kind.listing, found)
        });
        listed.inspect_err(|_| *found = RadiusNeighbors::default())
    }

    /// Counts each query's neighbours, and stores none.
    pub fn count(&self) -> Result<Vec<i64>> {
        let mut counts = zeroed_vec(self.queries())?;
        self.count_into(&mut counts)?;
        Ok(counts)
    }

    /// [`count`](Self::count) into the caller's array, which has a slot for each query.
    pub fn count_into(&self, counts: &mut [i64]) -> Result<()> {
        let common = &self.common;
        self.run_with(|context| {
            expect_size("length of the counts", self.queries() as u128, counts.len())?;
            common.router().count(context, &common.query_set(), counts)
        })
    }

    #[inline(always)]
    fn run_with(&self, call: impl FnOnce(&Context<T>) -> Result<()>) -> Result<()> {
        let common = &self.common;
        let metric = common.check()?;
        let limits = Limits::within(self.kind.radii, metric.ruler(), self.queries())?;
        if common.self_join == SelfJoin::HigherRows && !common.is_own() {
            let expected = "off unless the index queries itself";
            return Err(Error::argument("pairs_once", expected, "on"));
        }
        common.run(&metric, limits, &Stats::default(), call)
    }
}

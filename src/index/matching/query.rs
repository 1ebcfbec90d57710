//! The public query of a match.

use super::search::Search;
use super::sky::{ARCSECONDS_PER_RADIAN, SkyRows};
use super::{own_radii, shared_radius};
use crate::analysis::{Find, Matches};
use crate::index::handle::Index;
use crate::index::query::{Query, Source};
use crate::metric::{Metric, Radii};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::rows::Rows;

/// The kind of a [`Query`] that matches its rows with those of the index.
#[derive(Clone, Copy, Debug)]
pub struct Match<'a> {
    left_radii: Radii<'a>,
    right_radii: Radii<'a>,
    find: Find,
    is_sky: bool,
}

impl<T: Float> Index<T> {
    /// Matches the `left` rows with the index's, which are the right ones. A pair counts if its
    /// separation is at most the radius, which is one `f64`, or a slice with one for each left row.
    ///
    /// An invalid left row matches nothing, unless [`pad_invalid`](Query::pad_invalid) is turned
    /// off. Some rows are searched twice, and a [`Progress`](crate::Progress) counts both times.
    ///
    /// ```
    /// use bufferkdtree::{Find, Index};
    ///
    /// let (left, right) = ([[0.0], [f64::NAN], [1.25]], Index::new(&[[1.0], [-2.0]])?);
    /// let best = right.matches(&left, 2.0).run()?;
    /// assert_eq!(Vec::from_iter(best.iter()), [(0, 0, 1.0), (2, 0, 0.25)]);
    /// let unique = right.matches(&left, 2.0).find(Find::Unique).run()?;
    /// assert_eq!(Vec::from_iter(unique.iter()), [(0, 1, 2.0), (2, 0, 0.25)]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn matches<'a>(
        &'a self,
        left: impl Into<Rows<'a, T>>,
        radii: impl Into<Radii<'a>>,
    ) -> Query<'a, T, Match<'a>> {
        let kind = Match {
            left_radii: radii.into(),
            right_radii: Radii::Shared(0.0),
            find: Find::Best,
            is_sky: false,
        };
        Query::new(self, Source::Rows(left.into()), kind).pad_invalid(true)
    }

    /// [`matches`](Self::matches) for (RA, Dec) in degrees, with radii and separations in
    /// arcseconds. The index must be haversine, as [`build_sky`](crate::IndexBuilder::build_sky)
    /// makes it.
    ///
    /// ```
    /// let catalogue = bufferkdtree::Index::builder().build_sky(&[[180.0, 45.0], [0.0001, 0.0]])?;
    /// let found = catalogue.matches_sky(&[[359.9999, 0.0]], 1.0).run()?;
    /// assert_eq!(found.right_rows(), [1]);
    /// assert!((found.separations()[0] - 0.72).abs() < 1e-6);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn matches_sky<'a>(
        &'a self,
        left: impl Into<Rows<'a, T>>,
        arcseconds: impl Into<Radii<'a>>,
    ) -> Query<'a, T, Match<'a>> {
        let mut query = self.matches(left, arcseconds);
        query.kind.is_sky = true;
        query
    }
}

impl<'a, T: Float> Query<'a, T, Match<'a>> {
    /// Which pairs to return; each left row's nearest by default.
    pub fn find(mut self, find: Find) -> Self {
        self.kind.find = find;
        self
    }

    /// A radius for each row of the index, which adds to the left row's. On either side, a row
    /// whose own radius is NaN matches nothing.
    pub fn right_radii(mut self, radii: impl Into<Radii<'a>>) -> Self {
        self.kind.right_radii = radii.into();
        self
    }

    /// Runs the match.
    pub fn run(&self) -> Result<Matches<T>> {
        let (mut common, kind) = (self.common, self.kind);
        let mut scale = 1.0;
        let sky_rows;
        if let (true, Source::Rows(positions)) = (kind.is_sky, common.source) {
            if *common.index.metric() != Metric::haversine() {
                let name = "the metric of a match on the sky";
                return Err(Error::argument(name, "haversine", "another"));
            }
            sky_rows = SkyRows::new(positions)?;
            (common.source, scale) = (Source::Rows(sky_rows.rows()), ARCSECONDS_PER_RADIAN);
        }
        common.check()?;
        let (rows, points) = (common.queries(), common.index.points());
        check_radii("radii of the left rows", kind.left_radii, rows)?;
        check_radii("radii of the right rows", kind.right_radii, points)?;
        let search = Search { common, scale };
        match (kind.left_radii, kind.right_radii) {
            (Radii::Shared(a), Radii::Shared(b)) => shared_radius::find(search, a + b, kind.find),
            (left, right) => own_radii::find(search, left, right, kind.find),
        }
    }
}

fn check_radii(what: &'static str, radii: Radii, rows: usize) -> Result<()> {
    let received = match radii {
        Radii::Shared(0.0..) => None,
        Radii::Shared(radius) => Some(radius.to_string()),
        Radii::Each(radii) => {
            expect_size(what, rows as u128, radii.len())?;
            let negative = radii.iter().position(|&radius| radius < 0.0);
            negative.map(|row| format!("{} in row {row}", radii[row]))
        }
    };
    received.map_or(Ok(()), |received| {
        Err(Error::argument("a radius", "at least 0", received))
    })
}

//! What a distance is: the transform of input rows, the key of a pair, and the distance of a key.

mod formula;
mod frame;
mod kinds;
mod limits;
mod linear;
mod moments;
mod recipe;
mod ruler;
mod transform;
mod wide;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use formula::{Formula, PowerSum};
pub(crate) use frame::Frame;
pub use kinds::MetricKind;
pub use limits::Radii;
pub(crate) use limits::{Limits, WideLimit};
pub(crate) use linear::LinearMap;
use recipe::Recipe;
pub(crate) use ruler::Ruler;
pub(crate) use transform::Role;
pub(crate) use wide::WideKey;

use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{FloatExt, Real};
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::support::simd::Token;

/// How an index measures distances. The default is [`minkowski`](Self::minkowski).
///
/// The weighted, standardised and Mahalanobis metrics map each row in f64, about a centre that a build
/// takes from its points. An f32 index rounds the result. To search two such indexes together, build the
/// second with a clone of the first one's [`metric`](crate::Index::metric).
///
/// ```
/// use bufferkdtree::{Index, Metric};
///
/// let ring = Index::builder().metric(Metric::periodic([10.0])).build(&[[1.0], [6.0]])?;
/// assert_eq!(ring.nearest(&[[9.5]], 1).run()?.distances(), [1.5]);
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Metric {
    kind: MetricKind,
    formula: Formula,
    frame: Frame,
    /// In an index, each is a value of its float type.
    sides: Option<Box<[f64]>>,
    /// The sides as the caller gave them, if the float type has rounded any.
    exact_sides: Option<Box<[f64]>>,
    /// A build turns it into the map.
    recipe: Option<Arc<Recipe>>,
    map: Option<Arc<LinearMap>>,
}

/// Two indexes can be searched together if their metrics are equal.
impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.ruler() == other.ruler()
            && self.sides == other.sides
            && self.recipe == other.recipe
            && self.map == other.map
    }
}

impl Metric {
    /// The Euclidean distance, or the p-norm that a query names with [`p`](crate::Query::p).
    pub const fn minkowski() -> Self {
        Self::open(MetricKind::Minkowski, Formula::Euclidean)
    }

    /// [`minkowski`](Self::minkowski) in a periodic box with these sides, one for each column. A
    /// side of 0 leaves its column open. Points must lie in the box, to within rounding, and queries
    /// are wrapped into it.
    pub fn periodic(sides: impl IntoIterator<Item = f64>) -> Self {
        Self::minkowski().in_box(sides)
    }

    /// This metric in a [`periodic`](Self::periodic) box. A build accepts that for a norm without
    /// weights, and for the squared Euclidean distance.
    pub fn in_box(self, sides: impl IntoIterator<Item = f64>) -> Self {
        Self {
            sides: Some(sides.into_iter().collect()),
            exact_sides: None,
            ..self
        }
    }

    /// The p-norm, for every query. 1 gives the Manhattan distance, and infinity Chebyshev's.
    pub fn norm(p: f64) -> Self {
        // A build refuses a p below 1.
        let formula = Formula::from_p(p).unwrap_or(Formula::Power(p));
        let kind = match formula {
            Formula::Manhattan => MetricKind::Manhattan,
            Formula::Chebyshev => MetricKind::Chebyshev,
            _ => MetricKind::Minkowski,
        };
        Self::open(kind, formula)
    }

    /// The p-th root of the sum of `weight * |difference|^p`. A weight may be 0.
    ///
    /// ```
    /// use bufferkdtree::{Index, Metric};
    ///
    /// let index = Index::builder().metric(Metric::weighted([4.0, 0.0], 2.0)).build(&[[1.0, 7.0]])?;
    /// assert_eq!(index.nearest(&[[4.0, 0.0]], 1).run()?.distances(), [6.0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn weighted(weights: impl IntoIterator<Item = f64>, p: f64) -> Self {
        let weights = weights.into_iter().collect();
        Self {
            formula: Self::norm(p).formula,
            ..Self::linear(MetricKind::Minkowski, Recipe::Weights { weights, p })
        }
    }

    /// The square of the Euclidean distance.
    pub const fn squared_euclidean() -> Self {
        Self::open(MetricKind::SquaredEuclidean, Formula::Squared)
    }

    /// The Euclidean distance, with each column divided by its standard deviation among the points.
    pub fn standardized() -> Self {
        Self::linear(MetricKind::Standardized, Recipe::Variances(None))
    }

    /// [`standardized`](Self::standardized) with these variances, one for each column.
    pub fn with_variances(variances: impl IntoIterator<Item = f64>) -> Self {
        let recipe = Recipe::Variances(Some(variances.into_iter().collect()));
        Self::linear(MetricKind::Standardized, recipe)
    }

    /// The Mahalanobis distance for the points' covariance.
    pub fn mahalanobis() -> Self {
        Self::linear(MetricKind::Mahalanobis, Recipe::Covariance(None))
    }

    /// [`mahalanobis`](Self::mahalanobis) for this positive definite covariance, row by row.
    pub fn with_covariance(matrix: impl IntoIterator<Item = f64>) -> Self {
        let recipe = Recipe::Covariance(Some(matrix.into_iter().collect()));
        Self::linear(MetricKind::Mahalanobis, recipe)
    }

    /// [`mahalanobis`](Self::mahalanobis) for this positive semi-definite inverse covariance.
    pub fn with_inverse_covariance(matrix: impl IntoIterator<Item = f64>) -> Self {
        let recipe = Recipe::InverseCovariance(matrix.into_iter().collect());
        Self::linear(MetricKind::Mahalanobis, recipe)
    }

    /// 1 minus the correlation of two rows, which is [`cosine`](Self::cosine) after each has lost its
    /// mean.
    pub const fn correlation() -> Self {
        Self::open(MetricKind::Correlation, Formula::Cosine)
    }

    /// 1 minus the cosine of the angle between two rows.
    pub const fn cosine() -> Self {
        Self::open(MetricKind::Cosine, Formula::Cosine)
    }

    /// The angle between two (latitude, longitude) rows, all in radians. It needs `f64`.
    pub const fn haversine() -> Self {
        Self::open(MetricKind::Haversine, Formula::Haversine)
    }

    /// The negated inner product, so that the greatest product comes first. It serves only
    /// [`nearest`](crate::Index::nearest) and [`nearest_self`](crate::Index::nearest_self).
    ///
    /// ```
    /// use bufferkdtree::{Index, Metric};
    ///
    /// let index = Index::builder().metric(Metric::inner_product()).build(&[[1.0], [5.0]])?;
    /// assert_eq!(index.nearest(&[[2.0]], 2).run()?.distances(), [-10.0, -2.0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub const fn inner_product() -> Self {
        // Its search has keys of its own. This formula fixes p, and makes a key its distance.
        Self::open(MetricKind::InnerProduct, Formula::Squared)
    }

    fn linear(kind: MetricKind, recipe: Recipe) -> Self {
        Self {
            recipe: Some(Arc::new(recipe)),
            ..Self::open(kind, Formula::Euclidean)
        }
    }

    const fn open(kind: MetricKind, formula: Formula) -> Self {
        Self {
            kind,
            formula,
            frame: Frame::Stored,
            sides: None,
            exact_sides: None,
            recipe: None,
            map: None,
        }
    }

    /// Its family.
    pub fn kind(&self) -> MetricKind {
        self.kind
    }

    /// The only p that its queries take, or `None` if each may name its own.
    pub fn p(&self) -> Option<f64> {
        match self.formula {
            Formula::Euclidean if !self.is_linear() => None,
            Formula::Manhattan => Some(1.0),
            Formula::Chebyshev => Some(f64::INFINITY),
            Formula::Power(p) => Some(p),
            _ => Some(2.0),
        }
    }

    /// For an index that scales or mixes its columns, a hash of how it does. Within one process, it is
    /// the same for indexes with the same weights, variances or covariance.
    pub fn digest(&self) -> Option<u64> {
        self.map().map(LinearMap::digest)
    }

    /// Whether it scales or mixes the columns.
    pub(crate) fn is_linear(&self) -> bool {
        self.recipe.is_some() || self.map.is_some()
    }

    #[inline(always)]
    pub(crate) fn map(&self) -> Option<&LinearMap> {
        self.map.as_deref()
    }

    pub(crate) fn with_map(self, map: Option<LinearMap>) -> Self {
        Self {
            recipe: None,
            map: map.map(Arc::new),
            ..self
        }
    }

    /// This metric with all that it still has to take from the points.
    pub(crate) fn learn<T: Real>(
        &self,
        points: &Rows<T>,
        token: Token,
        progress: &Progress,
    ) -> Result<Self> {
        let centre = || match points.rows() {
            0 => Ok(vec![]),
            _ => moments::centre(points),
        };
        let map = match (&self.recipe, self.map()) {
            (Some(recipe), _) => {
                Formula::from_p(self.p().unwrap_or(2.0))?;
                let centre = centre()?;
                let map = recipe.map(points, &centre, token, progress)?;
                LinearMap { centre, ..map }
            }
            (None, Some(map)) if map.centre.is_empty() => LinearMap {
                centre: centre()?,
                ..map.clone()
            },
            _ => return Ok(self.clone()),
        };
        Ok(self.clone().with_map(Some(map)))
    }

    /// The sides of the periodic box, or none if the space is open.
    #[inline(always)]
    pub fn box_sides(&self) -> &[f64] {
        self.sides.as_deref().unwrap_or_default()
    }

    #[inline(always)]
    pub(crate) fn formula(&self) -> Formula {
        self.formula
    }

    #[inline(always)]
    pub(crate) fn ruler(&self) -> Ruler {
        Ruler {
            formula: self.formula,
            frame: self.frame,
        }
    }

    /// [`box_sides`](Self::box_sides) before an index rounded them to its float type. They hold for
    /// the queries that that type cannot hold.
    pub fn exact_box_sides(&self) -> &[f64] {
        self.exact_sides.as_deref().unwrap_or(self.box_sides())
    }

    /// [`Self::exact_box_sides`], if any of them was rounded.
    pub(crate) fn rounded_from(&self) -> Option<&[f64]> {
        self.exact_sides.as_deref()
    }

    /// The metric of an f64 index that is built as this one's was.
    pub(crate) fn unrounded(&self) -> Self {
        Self {
            sides: self.exact_sides.clone().or_else(|| self.sides.clone()),
            exact_sides: None,
            ..self.clone()
        }
    }

    /// This metric in a frame, whose float type is `T`.
    pub(crate) fn in_frame<T: Real>(&self, frame: Frame) -> Self {
        let mut metric = match frame {
            Frame::Widened => self.unrounded(),
            _ => self.clone(),
        };
        for side in metric.sides.iter_mut().flatten() {
            *side *= frame.scale::<T>().widen();
        }
        Self { frame, ..metric }
    }

    /// Whether keys are plain sums of squares, with no periodic box.
    #[inline(always)]
    pub(crate) fn is_euclidean(&self) -> bool {
        self.formula.sums_squares() && self.sides.is_none()
    }

    /// This metric with the p-norm of one query. The default, 2, leaves it as it is.
    #[inline(always)]
    pub(crate) fn with_p(&self, p: f64) -> Result<Cow<'_, Self>> {
        let formula = match Formula::from_p(p)? {
            Formula::Euclidean => return Ok(Cow::Borrowed(self)),
            formula if formula == self.formula => return Ok(Cow::Borrowed(self)),
            _ if self.p().is_some() => {
                let expected = "left at its default, since the index's metric fixes it";
                return Err(Error::argument("p", expected, p));
            }
            formula => formula,
        };
        Ok(Cow::Owned(Self {
            formula,
            ..self.clone()
        }))
    }

    /// Checks that it suits rows of `columns` values of type `T`, and rounds its sides to `T`.
    pub(crate) fn fit<T: Real>(mut self, columns: usize) -> Result<Self> {
        if self.formula == Formula::Haversine && T::NAME != f64::NAME {
            let name = "the float type for haversine";
            return Err(Error::argument(name, "f64", T::NAME));
        } else if self.formula == Formula::Haversine {
            expect_size("columns for haversine", 2, columns)?;
        }
        debug_assert!(self.recipe.is_none());
        Formula::from_p(self.p().unwrap_or(2.0))?;
        if let Some(map) = self.map().filter(|map| !map.is_valid(columns)) {
            expect_size("columns of the metric", map.scales.len() as u128, columns)?;
            return Err(Error::argument("the metric's factors", "finite", "others"));
        }
        let has_no_box = self.computes_coordinates() || self.kind == MetricKind::InnerProduct;
        if self.sides.is_some() && has_no_box {
            let expected = "minkowski without weights, manhattan, chebyshev or sqeuclidean";
            return Err(Error::argument(
                "the metric of a periodic box",
                expected,
                "another",
            ));
        }
        self = self.unrounded();
        if let Some(sides) = &mut self.sides {
            let is_rounded = |&side: &f64| T::narrow(side).widen() != side;
            self.exact_sides = sides.iter().any(is_rounded).then(|| sides.clone());
            expect_size("sides of the periodic box", columns as u128, sides.len())?;
            for side in sides {
                let (name, rounded) = ("a side of the periodic box", T::narrow(*side).widen());
                if rounded == 0.0 && *side != 0.0 {
                    let expected = "0 or within the range of the float type";
                    return Err(Error::argument(name, expected, format!("{side:e}")));
                } else if !(0.0..f64::INFINITY).contains(&rounded) {
                    return Err(Error::argument(name, "finite and at least 0", rounded));
                }
                *side = rounded;
            }
        }
        Ok(self)
    }

    /// The side of the box in a column, if that column is periodic.
    #[inline(always)]
    pub(crate) fn side<T: Real>(&self, column: usize) -> Option<T> {
        let side = *self.box_sides().get(column)?;
        (side > 0.0).then(|| T::narrow(side))
    }

    /// Half of the shortest periodic side, or infinity. No smaller difference wraps.
    pub(crate) fn half_side(&self) -> f64 {
        let periodic = self.box_sides().iter().copied().filter(|&side| side > 0.0);
        periodic.fold(f64::INFINITY, f64::min) / 2.0
    }

    /// The absolute difference of two coordinates, the shorter way round a periodic box.
    #[inline(always)]
    pub(crate) fn difference<T: Real>(&self, column: usize, a: T, b: T) -> T {
        let direct = (a - b).abs();
        match self.side::<T>(column) {
            Some(side) if side - direct < direct => (side - direct).abs(),
            _ => direct,
        }
    }

    /// The least [`difference`](Self::difference) of `x` and a value from `low` to `high`.
    #[inline(always)]
    pub(crate) fn gap<T: Real>(&self, column: usize, (low, high): (T, T), x: T) -> T {
        match self.side::<T>(column) {
            None => (low - x).max(x - high).max(T::ZERO),
            Some(_) if (low..=high).contains(&x) => T::ZERO,
            Some(_) => (self.difference(column, low, x)).min(self.difference(column, high, x)),
        }
    }

    /// The [`difference`](Self::difference)s of a point and a query, in column order.
    #[inline(always)]
    pub(crate) fn differences<T: Real>(
        &self,
        point: impl Iterator<Item = T> + Clone,
        query: &[T],
    ) -> impl Iterator<Item = T> + Clone {
        let pairs = point.zip(query).enumerate();
        pairs.map(|(column, (a, &b))| self.difference(column, a, b))
    }

    /// The key of a point and a query. This is the scalar reference that every engine must match.
    #[inline(always)]
    pub(crate) fn key<T: Real>(&self, point: impl Iterator<Item = T> + Clone, query: &[T]) -> T {
        self.formula.key(self.differences(point, query))
    }

    /// [`key`](Self::key), with a wider exponent where that one underflows or overflows.
    #[inline(always)]
    pub(crate) fn wide_key<T: Real>(
        &self,
        point: impl Iterator<Item = T> + Clone,
        query: &[T],
    ) -> WideKey {
        WideKey::of(self.ruler(), self.differences(point, query))
    }
}

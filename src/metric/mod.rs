//! What a distance is: the transform of input rows, the key of a pair, and the distance of a key.

mod formula;
mod frame;
mod limits;
mod ruler;
mod transform;
mod wide;

use std::borrow::Cow;

pub(crate) use formula::{Formula, PowerSum};
pub(crate) use frame::Frame;
pub use limits::Radii;
pub(crate) use limits::{Limits, WideLimit};
pub(crate) use ruler::Ruler;
pub(crate) use transform::Role;
pub(crate) use wide::WideKey;

use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{FloatExt, Real};

/// How an index measures distances. The default is [`minkowski`](Self::minkowski).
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
    formula: Formula,
    frame: Frame,
    /// In an index, each is a value of its float type.
    sides: Option<Box<[f64]>>,
    /// The sides as the caller gave them, if the float type has rounded any.
    exact_sides: Option<Box<[f64]>>,
}

/// Two indexes can be searched together if their metrics are equal.
impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.ruler() == other.ruler() && self.sides == other.sides
    }
}

impl Metric {
    /// The Euclidean distance, or the p-norm that a query names with [`p`](crate::Query::p).
    pub const fn minkowski() -> Self {
        Self::open(Formula::Euclidean)
    }

    /// [`minkowski`](Self::minkowski) in a periodic box with these sides, one for each column. A
    /// side of 0 leaves its column open. Points must lie in the box, to within rounding, and queries
    /// are wrapped into it.
    pub fn periodic(sides: impl IntoIterator<Item = f64>) -> Self {
        Self {
            sides: Some(sides.into_iter().collect()),
            ..Self::minkowski()
        }
    }

    /// 1 minus the cosine of the angle between two rows.
    pub const fn cosine() -> Self {
        Self::open(Formula::Cosine)
    }

    /// The angle between two (latitude, longitude) rows, all in radians. It needs `f64`.
    pub const fn haversine() -> Self {
        Self::open(Formula::Haversine)
    }

    const fn open(formula: Formula) -> Self {
        Self {
            formula,
            frame: Frame::Stored,
            sides: None,
            exact_sides: None,
        }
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
            ..*self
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

    /// This metric with the p-norm of one query.
    #[inline(always)]
    pub(crate) fn with_p(&self, p: f64) -> Result<Cow<'_, Self>> {
        let formula = match Formula::from_p(p)? {
            Formula::Euclidean => return Ok(Cow::Borrowed(self)),
            _ if self.formula.is_spherical() => {
                return Err(Error::argument("p", "2 for cosine and haversine", p));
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

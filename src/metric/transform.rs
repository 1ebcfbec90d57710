//! From the caller's rows to the coordinates that the tree holds, and back.

use std::f64::consts::FRAC_PI_2;

use super::{Formula, Metric, MetricKind};
use crate::support::error::{Error, Result};
use crate::support::float::{FloatExt, Real};
use crate::support::matrix::Matrix;
use crate::support::memory::cast_mut;
use crate::support::rows::Rows;

/// How far a value may lie beyond the edge of its domain, as a share of the domain's size. It covers
/// values that were rounded to f32 on their way here, whatever the index's float type.
const EDGE_TOLERANCE: f64 = 2.0 * f32::EPSILON as f64;

/// Rows of up to so many columns are widened on the stack.
const SHORT_ROW: usize = 32;
const TOO_LARGE: &str = "is too large for the float type, once the metric has transformed it";

/// Which input a row belongs to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Points,
    Queries,
}

impl Metric {
    /// The tree's columns for input of `columns`. Haversine turns two angles into a unit vector.
    pub(crate) fn tree_columns(&self, columns: usize) -> usize {
        columns + usize::from(self.formula == Formula::Haversine)
    }

    pub(crate) fn input_columns(&self, tree_columns: usize) -> usize {
        tree_columns - usize::from(self.formula == Formula::Haversine)
    }

    /// Whether coordinates are computed in f64, and then rounded to the index's float type.
    #[inline]
    pub(crate) fn computes_coordinates(&self) -> bool {
        self.formula.is_spherical() || self.map.is_some()
    }

    /// Whether coordinates differ from the input, or need a check beyond being finite.
    pub(crate) fn transforms(&self) -> bool {
        self.computes_coordinates() || self.sides.is_some()
    }

    /// The rows themselves, if the tree can use them in place.
    #[inline]
    pub(crate) fn borrow<'a, T>(&self, rows: &Rows<'a, T>) -> Option<Matrix<'a, T>> {
        rows.as_matrix().filter(|_| !self.transforms())
    }

    /// [`borrow`](Self::borrow), also for periodic queries that all lie in the box.
    #[inline]
    pub(crate) fn borrow_queries<'a, T: Real>(&self, rows: &Rows<'a, T>) -> Option<Matrix<'a, T>> {
        let Some(sides) = &self.sides else {
            return self.borrow(rows);
        };
        let shortest = T::narrow(2.0 * self.half_side());
        let is_in_cube = |values: &[T]| {
            (values.iter()).fold(true, |all, &x| all & (x >= T::ZERO) & (x < shortest))
        };
        let is_in_box = |row: &[T]| {
            (row.iter().zip(sides))
                .all(|(x, &side)| side == 0.0 || (0.0..side).contains(&x.widen()))
        };
        rows.as_matrix().filter(|queries| {
            let mut blocks = queries.values.chunks(256 * sides.len());
            blocks.all(|block| is_in_cube(block) || block.chunks_exact(sides.len()).all(is_in_box))
        })
    }

    /// Copies rows from `first` on, each to the front of a row of the tree's columns.
    pub(crate) fn read<T: Real>(&self, rows: &Rows<T>, first: usize, into: &mut [T]) -> Result<()> {
        let (columns, width) = (rows.columns(), self.tree_columns(rows.columns()));
        let count = into.len() / width;
        rows.read(first, &mut into[..count * columns])?;
        if width > columns {
            for row in (0..count).rev() {
                into.copy_within(row * columns..(row + 1) * columns, row * width);
                into[row * width + columns..(row + 1) * width].fill(T::ZERO);
            }
        }
        Ok(())
    }

    /// Turns a row that [`read`](Self::read) gave into coordinates. An error names `row`.
    #[inline(always)]
    pub(crate) fn transform<T: Real>(
        &self,
        values: &mut [T],
        role: Role,
        row: usize,
    ) -> Result<()> {
        let array = match role {
            Role::Points => "points",
            Role::Queries => "queries",
        };
        if !are_finite(values) {
            return Err(Error::NotFinite { array, row });
        }
        let outcome = match (self.kind, self.map()) {
            (MetricKind::Cosine, _) => normalize(values),
            (MetricKind::Haversine, _) => to_unit_vector(values),
            (MetricKind::Correlation, _) => in_f64(values, centre_and_normalize),
            (_, Some(map)) => in_f64(
                values,
                #[inline(always)]
                |row| {
                    map.apply(row);
                    Ok(())
                },
            ),
            _ => wrap(values, self.box_sides(), role),
        };
        outcome.map_err(|cause| Error::Outside { array, row, cause })
    }

    /// Turns coordinates back into a caller's row, in place. It is a row that the metric cannot tell
    /// from the given one, to within rounding. So a unit vector stays one.
    pub(crate) fn invert<T: Real>(&self, point: &mut [T]) {
        if let Some(map) = self.map() {
            let mut wide = Vec::from_iter(point.iter().map(|x| x.widen()));
            map.invert(&mut wide);
            (point.iter_mut().zip(wide)).for_each(|(x, y)| *x = T::narrow(y));
        }
        if let (Formula::Haversine, [x, y, z]) = (self.formula, point) {
            let (x64, y64) = (x.widen(), y.widen());
            *x = T::narrow(z.widen().atan2(x64.hypot(y64)));
            *y = T::narrow(y64.atan2(x64));
        }
    }
}

#[inline(always)]
fn are_finite<T: Real>(values: &[T]) -> bool {
    (values.iter()).fold(true, |all, x| all & (x.abs() < T::INF))
}

/// Changes a row in f64, and rounds it once.
#[inline(always)]
fn in_f64<T: Real>(
    row: &mut [T],
    change: impl FnOnce(&mut [f64]) -> Result<(), &'static str>,
) -> Result<(), &'static str> {
    if size_of::<T>() == size_of::<f64>() {
        change(cast_mut(row))?;
        return are_finite(row).then_some(()).ok_or(TOO_LARGE);
    }
    let (mut short, mut long);
    let wide = if row.len() <= SHORT_ROW {
        short = [0.0; SHORT_ROW];
        &mut short[..row.len()]
    } else {
        long = vec![0.0; row.len()];
        &mut long[..]
    };
    (wide.iter_mut().zip(&*row)).for_each(|(y, x)| *y = x.widen());
    change(wide)?;
    (row.iter_mut().zip(wide)).for_each(|(x, y)| *x = T::narrow(*y));
    are_finite(row).then_some(()).ok_or(TOO_LARGE)
}

fn centre_and_normalize(row: &mut [f64]) -> Result<(), &'static str> {
    // Without its first value, a constant row is exactly zero, and an offset costs the mean no digits.
    let (first, count) = (row[0], row.len() as f64);
    row.iter_mut().for_each(|x| *x -= first);
    let mean = row.iter().sum::<f64>() / count;
    if !mean.is_finite() {
        return Err(TOO_LARGE);
    }
    row.iter_mut().for_each(|x| *x -= mean);
    normalize(row).map_err(|_| "is constant, so it has no correlation with another row")
}

fn wrap<T: Real>(row: &mut [T], sides: &[f64], role: Role) -> Result<(), &'static str> {
    for (x, &side) in row.iter_mut().zip(sides) {
        if side == 0.0 || (0.0..side).contains(&x.widen()) {
            continue;
        }
        let margin = side * EDGE_TOLERANCE;
        if role == Role::Points && !(-margin..=side + margin).contains(&x.widen()) {
            return Err("lies outside the periodic box, which runs from 0 to its side");
        }
        // A value just below zero rounds up to the side itself.
        let wrapped = T::narrow(x.widen().rem_euclid(side));
        *x = if wrapped.widen() < side {
            wrapped
        } else {
            T::ZERO
        };
    }
    Ok(())
}

#[inline(always)]
fn normalize<T: Real>(row: &mut [T]) -> Result<(), &'static str> {
    const IS_ZERO: &str = "is zero, so it has no direction for the cosine metric";
    if size_of::<T>() < size_of::<f64>() {
        // In f64 no square of an f32 overflows or underflows. A sum for each lane lets it vectorize.
        let mut sums = [0.0; 16];
        for run in row.chunks(sums.len()) {
            (sums.iter_mut().zip(run)).for_each(|(sum, x)| *sum += x.widen() * x.widen());
        }
        let length = sums.iter().sum::<f64>().sqrt();
        row.iter_mut()
            .for_each(|x| *x = T::narrow(x.widen() * length.recip()));
        return if length > 0.0 { Ok(()) } else { Err(IS_ZERO) };
    }
    let largest = Formula::Chebyshev.key(row.iter().map(|x| x.abs()));
    if largest == T::ZERO {
        return Err(IS_ZERO);
    }
    // Scaling by the largest value first keeps the length from overflowing or underflowing.
    row.iter_mut().for_each(|x| *x /= largest);
    let length = row.iter().fold(T::ZERO, |sum, &x| sum + x * x).sqrt();
    row.iter_mut().for_each(|x| *x /= length);
    Ok(())
}

fn to_unit_vector<T: Real>(row: &mut [T]) -> Result<(), &'static str> {
    let (latitude, longitude) = (row[0].widen(), row[1].widen());
    if latitude.abs() > FRAC_PI_2 * (1.0 + EDGE_TOLERANCE) {
        return Err("has a latitude beyond pi / 2; haversine takes latitude, longitude in radians");
    }
    let latitude = latitude.clamp(-FRAC_PI_2, FRAC_PI_2);
    let ((z, ring), (sine, cosine)) = (latitude.sin_cos(), longitude.sin_cos());
    row.copy_from_slice(&[ring * cosine, ring * sine, z].map(T::narrow));
    Ok(())
}

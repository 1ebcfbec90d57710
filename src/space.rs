//! What the caller's rows mean, and how they become the points of the tree.

use std::f64::consts::FRAC_PI_2;

use crate::error::{Error, Result, expect_size};
use crate::float::Real;
use crate::matrix::{Matrix, Strided, check_finite};
use crate::metric::{Norm, Scale};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Space<T> {
    Open,
    /// The side of the box in each column; 0 leaves a column open.
    Periodic(Vec<T>),
    /// The tree holds unit vectors.
    Cosine,
    /// Rows are latitude and longitude; the tree holds unit vectors of three columns.
    Haversine,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Points,
    Queries,
}

impl<T: Real> Space<T> {
    /// Checks that rows of `columns` values can live here, and gives the tree's column count.
    pub fn tree_columns(&self, columns: usize) -> Result<usize> {
        if self.is_spherical() && T::NAME != f64::NAME {
            let name = "the float type for cosine and haversine";
            return Err(Error::argument(name, "f64", T::NAME));
        }
        match self {
            Self::Periodic(sides) => {
                expect_size("sides of the periodic box", columns as u128, sides.len())?;
                let fit = |side: &&T| **side >= T::ZERO && **side < T::INF;
                match sides.iter().find(|side| !fit(side)) {
                    Some(side) => {
                        let name = "a side of the periodic box";
                        Err(Error::argument(name, "finite and at least 0", side.widen()))
                    }
                    None => Ok(columns),
                }
            }
            Self::Haversine => expect_size("columns for haversine", 2, columns).map(|()| 3),
            Self::Open | Self::Cosine => Ok(columns),
        }
    }

    pub fn caller_columns(&self, tree_columns: usize) -> usize {
        tree_columns - usize::from(*self == Self::Haversine)
    }

    fn is_spherical(&self) -> bool {
        matches!(self, Self::Cosine | Self::Haversine)
    }

    /// Empty unless the space is periodic.
    #[inline(always)]
    pub fn sides(&self) -> &[T] {
        match self {
            Self::Periodic(sides) => sides,
            _ => &[],
        }
    }

    pub fn scale(&self, norm: Norm) -> Result<Scale> {
        match (self, norm) {
            (Self::Cosine, Norm::Euclidean) => Ok(Scale::Half),
            (Self::Haversine, Norm::Euclidean) => Ok(Scale::Angle),
            (_, Norm::Euclidean) => Ok(Scale::Root),
            _ if self.is_spherical() => Err(Error::argument(
                "p",
                "2 for cosine and haversine",
                "another",
            )),
            _ => Ok(Scale::Key),
        }
    }

    /// The absolute difference of two coordinates of the tree.
    #[inline(always)]
    pub fn difference(&self, column: usize, a: T, b: T) -> T {
        let direct = (a - b).magnitude();
        match self.sides().get(column) {
            Some(&side) if side > T::ZERO && side - direct < direct => (side - direct).magnitude(),
            _ => direct,
        }
    }

    /// The rows themselves, if the tree can use them as they are.
    pub fn borrow<'a>(&self, rows: Strided<'a, T>) -> Option<Matrix<'a, T>> {
        rows.packed().filter(|_| *self == Self::Open)
    }

    /// Fills `into` with packed rows as the tree sees them. Errors count rows from `first`.
    pub fn convert(
        &self,
        rows: Strided<T>,
        role: Role,
        first: usize,
        into: &mut [T],
    ) -> Result<()> {
        let array = if role == Role::Points {
            "points"
        } else {
            "queries"
        };
        let width = into.len() / rows.rows;
        rows.copy_to(into, width);
        if *self == Self::Open {
            return Ok(());
        }
        for (place, cells) in into.chunks_exact_mut(width).enumerate() {
            let row = first + place;
            check_finite(
                Matrix::new(&cells[..rows.columns], 1, rows.columns)?,
                array,
                row,
            )?;
            let outside = |cause| Error::Outside { array, row, cause };
            match self {
                Self::Periodic(sides) => wrap(cells, sides, role).map_err(outside)?,
                Self::Cosine => normalize(cells).map_err(outside)?,
                _ => to_unit_vector(cells).map_err(outside)?,
            }
        }
        Ok(())
    }

    /// Turns a point of the tree back into a caller's row, in place. A cosine point stays a unit
    /// vector, and angles come back to within rounding.
    pub fn restore(&self, point: &mut [T]) {
        if let (Self::Haversine, [x, y, z]) = (self, point) {
            let (x64, y64) = (x.widen(), y.widen());
            *x = T::narrow(z.widen().atan2(x64.hypot(y64)));
            *y = T::narrow(y64.atan2(x64));
        }
    }
}

type Fit = std::result::Result<(), &'static str>;

fn wrap<T: Real>(row: &mut [T], sides: &[T], role: Role) -> Fit {
    for (x, &side) in row.iter_mut().zip(sides) {
        if side == T::ZERO || (*x >= T::ZERO && *x < side) {
            continue;
        } else if role == Role::Points {
            return Err("lies outside the periodic box, which runs from 0 to just below its side");
        }
        // A value just below zero rounds up to the side itself.
        let wrapped = T::narrow(x.widen().rem_euclid(side.widen()));
        *x = if wrapped < side { wrapped } else { T::ZERO };
    }
    Ok(())
}

fn normalize<T: Real>(row: &mut [T]) -> Fit {
    let largest = Norm::Chebyshev.key(row.iter().map(|x| x.magnitude()));
    if largest == T::ZERO {
        return Err("is zero, so it has no direction for the cosine metric");
    }
    // Two steps, so that the length neither overflows nor underflows.
    row.iter_mut().for_each(|x| *x /= largest);
    let length = row.iter().fold(T::ZERO, |sum, &x| sum + x * x).root();
    row.iter_mut().for_each(|x| *x /= length);
    Ok(())
}

fn to_unit_vector<T: Real>(row: &mut [T]) -> Fit {
    let (latitude, longitude) = (row[0].widen(), row[1].widen());
    if latitude.abs() > FRAC_PI_2 {
        return Err("has a latitude beyond pi / 2; haversine takes latitude, longitude in radians");
    }
    let ((z, ring), (sine, cosine)) = (latitude.sin_cos(), longitude.sin_cos());
    row.copy_from_slice(&[ring * cosine, ring * sine, z].map(T::narrow));
    Ok(())
}

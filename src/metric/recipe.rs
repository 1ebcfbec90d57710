//! From weights, variances or a covariance to a [`LinearMap`].

use nalgebra::{Cholesky, DMatrix};

use super::linear::LinearMap;
use super::moments::{self, Spread};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Real;
use crate::support::progress::Progress;
use crate::support::rows::Rows;
use crate::support::simd::Token;

/// A semi-definite matrix has no Cholesky factor, and rounding can leave it slightly indefinite. So its
/// unit diagonal is raised by the first of these that helps, times the number of columns.
const LIFTS: [f64; 4] = [0.0, 1e-15, 1e-14, 1e-12];
/// A column with less of its variance to itself is a combination of the others, up to rounding.
const LEAST_OWN_VARIANCE: f64 = 1e-14;
const ASYMMETRY: f64 = 1e-6;

/// A metric's parameters as the caller gave them. `None` is taken from the points.
#[derive(Debug, PartialEq)]
pub(super) enum Recipe {
    Weights { weights: Vec<f64>, p: f64 },
    Variances(Option<Vec<f64>>),
    Covariance(Option<Vec<f64>>),
    InverseCovariance(Vec<f64>),
}

impl Recipe {
    /// The map, still without its `centre`.
    pub fn map<T: Real>(
        &self,
        points: &Rows<T>,
        centre: &[f64],
        token: Token,
        progress: &Progress,
    ) -> Result<LinearMap> {
        let columns = points.columns();
        let spread = |kind| moments::spread(kind, points, centre, token, progress);
        match self {
            Self::Weights { weights, p } => of_weights(weights, *p, columns),
            Self::Variances(Some(given)) => of_variances("V", given, columns),
            Self::Variances(None) => of_variances(
                "the points' variances",
                &spread(Spread::Variances)?,
                columns,
            ),
            Self::Covariance(Some(given)) => of_covariance("V", given, columns),
            Self::Covariance(None) => {
                let name = "the points' covariance";
                of_covariance(name, &spread(Spread::Covariance)?, columns)
            }
            Self::InverseCovariance(given) => of_inverse_covariance(given, columns),
        }
    }
}

fn check_each(
    name: &'static str,
    expected: &'static str,
    values: &[f64],
    is_valid: impl Fn(f64) -> bool,
) -> Result<()> {
    let Some(column) = values.iter().position(|&x| !is_valid(x)) else {
        return Ok(());
    };
    let received = format!("{} for column {column}", values[column]);
    Err(Error::argument(name, expected, received))
}

fn of_weights(weights: &[f64], p: f64, columns: usize) -> Result<LinearMap> {
    expect_size("length of w", columns as u128, weights.len())?;
    let is_valid = |weight| (0.0..f64::INFINITY).contains(&weight);
    check_each("w", "finite and at least 0", weights, is_valid)?;
    let scale = |&weight: &f64| match p {
        _ if weight == 0.0 => 0.0,
        1.0 => weight,
        2.0 => weight.sqrt(),
        _ => weight.powf(p.recip()),
    };
    Ok(LinearMap::scaling(weights.iter().map(scale).collect()))
}

fn of_variances(name: &'static str, variances: &[f64], columns: usize) -> Result<LinearMap> {
    expect_size("length of V", columns as u128, variances.len())?;
    let is_valid = |variance: f64| variance > 0.0 && variance.is_finite();
    check_each(name, "a finite variance above 0", variances, is_valid)?;
    let scales = variances.iter().map(|variance| variance.sqrt().recip());
    Ok(LinearMap::scaling(scales.collect()))
}

/// With V = D L L' D for a diagonal D, the map is the inverse of D L.
fn of_covariance(name: &'static str, values: &[f64], columns: usize) -> Result<LinearMap> {
    let matrix = square(name, values, columns)?;
    let scales = of_variances(name, matrix.diagonal().as_slice(), columns)?.scales;
    let unit = scaled(&matrix, &scales);
    if (&unit - unit.transpose()).amax() > ASYMMETRY {
        return Err(Error::argument(name, "symmetric", "a matrix that is not"));
    }
    let is_regular = |factor: &DMatrix<f64>| factor.diagonal().min().powi(2) > LEAST_OWN_VARIANCE;
    let factor = Cholesky::new(unit).map(Cholesky::unpack).filter(is_regular);
    let identity = DMatrix::identity(columns, columns);
    let Some(inverse) = factor.and_then(|factor| factor.solve_lower_triangular(&identity)) else {
        let received = "a singular or indefinite matrix; VI may be semi-definite";
        return Err(Error::argument(name, "positive definite", received));
    };
    Ok(LinearMap {
        mixing: inverse.as_slice().to_vec(),
        ..LinearMap::scaling(scales)
    })
}

/// With VI = D L' L D for a diagonal D, the map is L D. That L is the transposed Cholesky factor of
/// the matrix with its rows and columns in reverse.
fn of_inverse_covariance(values: &[f64], columns: usize) -> Result<LinearMap> {
    let indefinite = || Error::argument("VI", "positive semi-definite", "a matrix that is not");
    let matrix = square("VI", values, columns)?;
    // A distance depends only on the symmetric part.
    let matrix = &matrix / 2.0 + matrix.transpose() / 2.0;
    let scales = Vec::from_iter(matrix.diagonal().iter().map(|x| x.sqrt()));
    let is_unused = |column| matrix.column(column).iter().all(|&x| x == 0.0);
    if !(0..columns).all(|column| scales[column] > 0.0 || is_unused(column)) {
        return Err(indefinite());
    }
    let inverse = |&scale: &f64| if scale > 0.0 { scale.recip() } else { 0.0 };
    let mut reversed = scaled(&matrix, &Vec::from_iter(scales.iter().map(inverse)));
    reversed.as_mut_slice().reverse();
    let factor = LIFTS.iter().find_map(|lift| {
        let mut lifted = reversed.clone();
        lifted.fill_diagonal(1.0 + lift * columns as f64);
        Cholesky::new(lifted)
    });
    let mut mixing = factor.ok_or_else(indefinite)?.unpack().transpose();
    mixing.as_mut_slice().reverse();
    Ok(LinearMap {
        mixing: mixing.as_slice().to_vec(),
        ..LinearMap::scaling(scales)
    })
}

fn square(name: &'static str, values: &[f64], columns: usize) -> Result<DMatrix<f64>> {
    let size = (columns as u128).pow(2);
    expect_size("values of the metric's matrix", size, values.len())?;
    match values.iter().find(|x| !x.is_finite()) {
        Some(value) => Err(Error::argument(name, "finite", value)),
        None => Ok(DMatrix::from_row_slice(columns, columns, values)),
    }
}

/// Scaling to a unit diagonal makes the tolerances hold for columns of any size.
fn scaled(matrix: &DMatrix<f64>, scales: &[f64]) -> DMatrix<f64> {
    matrix.map_with_location(|row, column, x| x * scales[row] * scales[column])
}

//! Owned points, and the arithmetic that the oracle does on them.

use std::fmt::Debug;

use crate::{Float, Matrix};

/// The standard library's operations, so that the oracle uses none of the library's.
pub trait Scalar: Float + Debug {
    const LEAST_NORMAL: f64;
    const GREATEST: f64;
    const PRECISION: f64;
    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn absolute(self) -> Self;
    fn square_root(self) -> Self;
    fn fused(self, factor: Self, addend: Self) -> Self;
}

macro_rules! scalar {
    ($($float:ident)*) => {$(
        impl Scalar for $float {
            const LEAST_NORMAL: f64 = $float::MIN_POSITIVE as f64;
            const GREATEST: f64 = $float::MAX as f64;
            const PRECISION: f64 = $float::EPSILON as f64;
            fn of(value: f64) -> Self {
                value as Self
            }
            fn wide(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn absolute(self) -> Self {
                self.abs()
            }
            fn square_root(self) -> Self {
                self.sqrt()
            }
            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}
scalar!(f32 f64);

/// Row-major points or queries.
#[derive(Clone)]
pub struct Table<T> {
    pub values: Vec<T>,
    pub columns: usize,
}

impl<T: Scalar> Table<T> {
    pub fn new(columns: usize, values: &[f64]) -> Self {
        let values = values.iter().copied().map(T::of).collect();
        Self { values, columns }
    }

    pub fn from_fn(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> f64) -> Self {
        let values = (0..rows * columns).map(|place| T::of(cell(place / columns, place % columns)));
        Self {
            values: values.collect(),
            columns,
        }
    }

    /// The integer points of a square, with row = `side` x + y.
    pub fn grid(side: usize) -> Self {
        Self::from_fn(side * side, 2, |row, column| {
            [row / side, row % side][column] as f64
        })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let values = rows.into_iter().flat_map(|row| self.row(row)).copied();
        Self {
            values: values.collect(),
            columns: self.columns,
        }
    }

    /// The same distances in more columns: zeros, and then these.
    pub fn padded_to(&self, columns: usize) -> Self {
        Self::from_fn(self.rows(), columns, |row, column| {
            let own = (column + self.columns).checked_sub(columns);
            own.map_or(0.0, |column| self.row(row)[column].wide())
        })
    }

    pub fn matrix(&self) -> Matrix<'_, T> {
        Matrix::new(&self.values, self.rows(), self.columns).unwrap()
    }
}

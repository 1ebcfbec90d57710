//! The principal axes of the points, along which a tree prunes correlated columns better, and the ball
//! that leaves out their outliers.

use fearless_simd::prelude::*;
use nalgebra::{DMatrix, SymmetricEigen};

use crate::cpu::codes::{Grid, reach};
use crate::cpu::order_statistics::median;
use crate::support::float::Real;
use crate::support::simd::MAX_LANES;
use crate::tree::TreeView;

pub(super) const MAX_COLUMNS: usize = 64;
/// Of more columns, only the axes of the largest variance are kept.
pub(super) const MAX_AXES: usize = 16;
/// The radius of the ball of points that have codes, in typical distances from its centre. One fill
/// value in a node would spoil its box and its grid for all queries.
pub(super) const BALL: f32 = 8.0;
/// If a tenth of the ball's points lie beyond this, densities differ too much in a node for one grid.
const TAIL: f32 = 2.85;
/// The most points that the axes are fitted to.
const SAMPLE: usize = 512;
/// Below this correlation the columns stay, since a box suits them better than any rotated one.
const MIN_CORRELATION: f64 = 0.25;

/// A shift, a scale that brings the typical length of a point to 1, and a rotation.
pub(super) struct Axes {
    center: Vec<f64>,
    scale: f64,
    /// For each pair of axes, each column's part in both. The last axis of an odd number is zero.
    weights: Vec<[f32; 2]>,
    /// The variance along each axis, largest first.
    variances: Vec<f64>,
    /// Whether the axes are other than the columns.
    pub is_rotated: bool,
}

/// As many shifted and scaled rows as a vector has lanes, column by column.
pub(super) struct Packet([[f32; MAX_LANES]; MAX_COLUMNS]);

impl Packet {
    pub fn new() -> Self {
        Self([[0.0; MAX_LANES]; MAX_COLUMNS])
    }
}

impl Axes {
    /// It fails if most points are equal or too far apart, or if their tails are heavy.
    pub fn fit<T: Real>(tree: &TreeView<T>) -> Option<Self> {
        // An odd step meets all lanes of the leaves.
        let positions = (0..tree.points).step_by(tree.points.div_ceil(SAMPLE) | 1);
        let count = positions.len();
        let values = positions.flat_map(|position| tree.point(position).map(T::widen));
        let mut sample = DMatrix::<f64>::from_iterator(tree.columns, count, values);
        let mut center = vec![];
        for mut column in sample.row_iter_mut() {
            let middle = median(column.iter().copied());
            column.add_scalar_mut(-middle);
            center.push(middle);
        }
        let typical = median(sample.column_iter().map(|point| point.norm()));
        // Queries of both float types may use it.
        let scale = f64::from(Grid::<f32>::usable_scale(typical.recip()));
        if !(0.5..2.0).contains(&(scale * typical)) {
            return None;
        }
        sample *= scale;
        let within = |length: f32| {
            Vec::from_iter((0..count).filter(|&point| sample.column(point).norm() <= length.into()))
        };
        let inliers = within(BALL);
        if within(TAIL).len() * 10 < inliers.len() * 9 {
            return None;
        }
        let (axes, variances) = principal_axes(sample.select_columns(&inliers))?;
        let part = |column: usize, axis: usize| *axes.get((column, axis)).unwrap_or(&0.0) as f32;
        let mut weights = vec![];
        for axis in (0..axes.ncols()).step_by(2) {
            let parts = |column| [part(column, axis), part(column, axis + 1)];
            weights.extend((0..tree.columns).map(parts));
        }
        Some(Self {
            center,
            scale,
            weights,
            variances,
            is_rotated: axes.iter().any(|&part| part != 0.0 && part != 1.0),
        })
    }

    /// The pairs of axes, each of which makes a word of codes.
    #[inline(always)]
    pub fn words(&self) -> usize {
        self.weights.len() / self.center.len()
    }

    /// How many leading axes a tree of this `depth` is likely to split.
    pub fn likely_split(&self, depth: usize) -> usize {
        // Halving the first axes down to the spread of another takes so many splits.
        let splits_before = |axis: usize| -> f64 {
            let ratios = self.variances[..axis]
                .iter()
                .map(|wider| wider / self.variances[axis].max(1e-30));
            ratios.map(|ratio| ratio.log2() / 2.0).sum()
        };
        (1..self.variances.len())
            .take_while(|&axis| splits_before(axis) < depth as f64)
            .count()
            + 1
    }

    /// Puts a row into a `lane` of a packet.
    #[inline(always)]
    pub fn put<T: Real>(&self, row: impl Iterator<Item = T>, lane: usize, packet: &mut Packet) {
        for ((x, center), column) in row.zip(&self.center).zip(&mut packet.0) {
            column[lane % MAX_LANES] = ((x.widen() - center) * self.scale) as f32;
        }
    }

    /// Puts rows that are given as `columns` into a packet.
    #[inline(always)]
    pub fn put_columns<'a, T: Real>(
        &self,
        columns: impl Iterator<Item = &'a [T]>,
        packet: &mut Packet,
    ) {
        for ((values, center), column) in columns.zip(&self.center).zip(&mut packet.0) {
            for (x, shifted) in values.iter().zip(column) {
                *shifted = ((x.widen() - center) * self.scale) as f32;
            }
        }
    }

    /// The length of each row.
    #[inline(always)]
    pub fn lengths<S: Simd>(&self, simd: S, packet: &Packet) -> S::f32s {
        let mut squares = S::f32s::splat(simd, 0.0);
        for column in &packet.0[..self.center.len()] {
            let values = S::f32s::from_slice(simd, &column[..S::f32s::LEN]);
            squares = values.mul_add(values, squares);
        }
        squares.sqrt()
    }

    /// Writes a vector for each of the first axes, a `stride` apart. Outside the ball they mean nothing.
    #[inline(always)]
    pub fn rotate<S: Simd>(
        &self,
        simd: S,
        packet: &Packet,
        words: usize,
        into: &mut [f32],
        stride: usize,
    ) {
        let (lanes, columns) = (S::f32s::LEN, &packet.0[..self.center.len()]);
        for word in 0..words {
            let mut sums = [S::f32s::splat(simd, 0.0); 2];
            for (column, weights) in columns.iter().zip(&self.weights[word * columns.len()..]) {
                let values = S::f32s::from_slice(simd, &column[..lanes]);
                sums[0] = values.mul_add(weights[0], sums[0]);
                sums[1] = values.mul_add(weights[1], sums[1]);
            }
            sums[0].store_slice(&mut into[2 * word * stride..][..lanes]);
            sums[1].store_slice(&mut into[(2 * word + 1) * stride..][..lanes]);
        }
    }

    /// Whether all points within a [`Radius`] of a query of this length have codes.
    #[inline(always)]
    pub fn has_ball(length: f32, radius: f32) -> bool {
        length + radius <= BALL * 0.999
    }

    /// About the same for a query and a radius as the caller has them.
    pub fn holds(&self, query: &[f64], radius: f64) -> bool {
        let squares = query
            .iter()
            .zip(&self.center)
            .map(|(x, center)| (x - center).powi(2));
        (squares.sum::<f64>().sqrt() + radius) * self.scale <= BALL.into()
    }

    pub fn radius<T: Real>(&self) -> Radius<T> {
        let axes = (2 * self.words()) as f32;
        Radius {
            key_scale: T::narrow(self.scale * self.scale),
            rounding: BALL * axes.sqrt() * (self.center.len() + 3) as f32 * f32::EPSILON,
        }
    }
}

/// Turns a query's threshold into a distance on the axes, beyond which no point matters.
#[derive(Clone, Copy)]
pub(super) struct Radius<T> {
    key_scale: T,
    /// What the rounding of the rotation can add to the distance of two rows in the ball.
    pub rounding: f32,
}

#[cfg(test)]
impl Radius<f32> {
    /// For rows that are on the axes already.
    pub const UNSCALED: Self = Self {
        key_scale: 1.0,
        rounding: 0.0,
    };
}

impl<T: Real> Radius<T> {
    #[inline(always)]
    pub fn of(self, threshold: T::Candidate) -> f32 {
        self.of_key(T::key(threshold))
    }

    #[inline(always)]
    pub fn of_key(self, key: T) -> f32 {
        let underflow = T::from_count(MAX_COLUMNS) * T::SMALLEST_NORMAL;
        reach(
            ((key + underflow) * self.key_scale).widen() as f32,
            MAX_AXES,
        ) + self.rounding
    }

    /// The radii of these `keys`.
    #[inline(always)]
    pub fn of_keys<const N: usize>(self, keys: &[T; N]) -> [f32; N] {
        let mut radii = [0.0; N];
        for lane in 0..N {
            radii[lane] = self.of_key(keys[lane]);
        }
        radii
    }
}

/// The leading axes of some `points` as orthonormal columns, and the variance along each.
fn principal_axes(points: DMatrix<f64>) -> Option<(DMatrix<f64>, Vec<f64>)> {
    const MAX_ITERATIONS: usize = 10_000;
    let columns = points.nrows();
    let mut points = points.transpose();
    for mut column in points.column_iter_mut() {
        let mean = column.mean();
        column.add_scalar_mut(-mean);
    }
    let covariance = points.tr_mul(&points);
    let mut variances = covariance.diagonal();
    let mut axes = DMatrix::identity(columns, columns);
    let is_correlated = |a: usize, b: usize| {
        covariance[(a, b)].abs() > MIN_CORRELATION * (variances[a] * variances[b]).sqrt()
    };
    if (0..columns).any(|a| (0..a).any(|b| is_correlated(a, b))) {
        let eigen = SymmetricEigen::try_new(covariance, f64::EPSILON, MAX_ITERATIONS)?;
        (variances, axes) = (eigen.eigenvalues, eigen.eigenvectors);
    }
    let mut order = Vec::from_iter(0..columns);
    order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    order.truncate(MAX_AXES);
    let axes = axes.select_columns(&order);
    // The bound rests on this, so it is checked and not assumed.
    let is_orthonormal = axes.tr_mul(&axes).is_identity(1e-9);
    is_orthonormal.then(|| (axes, order.iter().map(|&axis| variances[axis]).collect()))
}

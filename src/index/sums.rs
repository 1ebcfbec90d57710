//! Sums over each query's neighbours: of weights within radii, and of a kernel.

use std::sync::atomic::AtomicU64;

use super::handle::Index;
use super::query::{Queries, Query};
use crate::analysis::{Kernel, KernelSums, RadiusSums, Weights};
use crate::cpu::Join;
use crate::metric::{Limits, Radii, Ruler};
use crate::plan::{JoinTask, join};
use crate::query::Reach;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, Real};
use crate::support::memory::{cast_mut, collect_vec, zeroed_vec};

/// The kind of a [`Query`] for the sum of the weights within a radius.
#[derive(Clone, Copy, Debug)]
pub struct Sums<'a> {
    radii: Radii<'a>,
    radii_per_query: Option<usize>,
    weights: &'a [f64],
}

/// The kind of a [`Query`] for the sum of a kernel over the points.
#[derive(Clone, Copy, Debug)]
pub struct KernelSum<'a> {
    kernel: Kernel,
    bandwidth: f64,
    rtol: f64,
    atol: f64,
    weights: Option<&'a [f64]>,
}

impl<T: Float> Index<T> {
    /// For each query, the sum of the `weights` of the points within its radius.
    ///
    /// ```
    /// let (index, weights) = (bufferkdtree::Index::new(&[[0.0], [1.0], [5.0]])?, [0.5, 2.0, 4.0]);
    /// assert_eq!(index.sum_within(&[[0.0], [4.0]], 1.0, &weights).run()?, [2.5, 4.0]);
    /// let profile = index.sum_within(&[[0.0]], &[0.5, 9.0], &weights).radii_per_query(2);
    /// assert_eq!(profile.run()?, [0.5, 6.5]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn sum_within<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        radii: impl Into<Radii<'a>>,
        weights: &'a [f64],
    ) -> Query<'a, T, Sums<'a>> {
        let (radii, radii_per_query) = (radii.into(), None);
        Query::new(
            self,
            queries.into().0,
            Sums {
                radii,
                radii_per_query,
                weights,
            },
        )
    }

    /// For each query, the natural logarithm of the sum of a kernel of its distance to each point,
    /// over `bandwidth`. For a density, divide the sum by the kernel's integral and the total weight.
    ///
    /// ```
    /// use bufferkdtree::{Index, Kernel};
    ///
    /// let index = Index::new(&[[0.0], [1.0]])?;
    /// let logs = index.kernel_sum(&[[0.5], [101.0]], Kernel::Gaussian, 1.0).run()?;
    /// assert!((logs[0] - (2f64.ln() - 0.125)).abs() < 1e-12 && logs[1] == -5000.0);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn kernel_sum<'a>(
        &'a self,
        queries: impl Into<Queries<'a, T>>,
        kernel: Kernel,
        bandwidth: f64,
    ) -> Query<'a, T, KernelSum<'a>> {
        let (rtol, atol, weights) = (0.0, 0.0, None);
        Query::new(
            self,
            queries.into().0,
            KernelSum {
                kernel,
                bandwidth,
                rtol,
                atol,
                weights,
            },
        )
    }
}

impl<T: Float> Query<'_, T, Sums<'_>> {
    /// Sums within each of `count` radii in one pass. The radii are then a slice of `count` that all
    /// queries share, or of `count` for each query. The result has `count` sums for each query.
    pub fn radii_per_query(mut self, count: usize) -> Self {
        self.kind.radii_per_query = Some(count);
        self
    }

    /// Returns the sums.
    pub fn run(&self) -> Result<Vec<f64>> {
        let mut sums = zeroed_vec(
            self.queries()
                .saturating_mul(self.kind.radii_per_query.unwrap_or(1)),
        )?;
        self.run_into(&mut sums).map(|()| sums)
    }

    /// [`run`](Self::run) into the caller's array.
    pub fn run_into(&self, sums: &mut [f64]) -> Result<()> {
        let (
            Sums {
                radii,
                radii_per_query,
                weights,
            },
            count,
        ) = (self.kind, self.kind.radii_per_query.unwrap_or(1));
        if count == 0 {
            return Err(Error::argument(
                "the radii of a query",
                "at least one",
                count,
            ));
        }
        expect_size(
            "length of the sums",
            self.queries() as u128 * count as u128,
            sums.len(),
        )?;
        self.common.check_weights(Some(weights))?;
        let is_shared = matches!(radii, Radii::Each(radii) if Some(radii.len()) == radii_per_query);
        Limits::<T>::within(
            radii,
            Ruler::IDENTITY,
            if is_shared { count } else { sums.len() },
        )?;
        let radius = |row: usize, number: usize| match radii {
            Radii::Shared(radius) => radius,
            Radii::Each(radii) => radii[usize::from(!is_shared) * row * count + number],
        };
        // A query that is not searched keeps these.
        sums.fill(0.0);
        let slots: &[AtomicU64] = cast_mut(sums);
        self.common.run_joinable(|context| {
            let weights = Weights::of_points(context, Some(weights))?;
            let mut task = SumTask {
                radii_per_query: count,
                radius: &radius,
                weights: &weights,
                sums: slots,
            };
            join(context, &self.common.query_set(), &mut task)
        })
    }
}

impl<'a, T: Float> Query<'a, T, KernelSum<'a>> {
    /// A weight for each point, which must not be negative; 1 by default.
    pub fn weights(mut self, weights: &'a [f64]) -> Self {
        self.kind.weights = Some(weights);
        self
    }

    /// Allows each sum an error of `atol` plus `rtol` times the true sum. Both are 0 by default, which
    /// leaves only rounding.
    pub fn tolerance(mut self, rtol: f64, atol: f64) -> Self {
        (self.kind.rtol, self.kind.atol) = (rtol, atol);
        self
    }

    /// Returns the logarithms. That of an empty sum is minus infinity.
    pub fn run(&self) -> Result<Vec<f64>> {
        let mut logs = zeroed_vec(self.queries())?;
        self.run_into(&mut logs).map(|()| logs)
    }

    /// [`run`](Self::run) into the caller's array, which has a slot for each query.
    pub fn run_into(&self, logs: &mut [f64]) -> Result<()> {
        let weights = self.kind.weights;
        expect_size("length of the sums", self.queries() as u128, logs.len())?;
        self.check_kernel()?;
        let slots: &[AtomicU64] = cast_mut(logs);
        // A point without weight must not be the nearest, to which the sum is held relative.
        let mut common = self.common;
        common.check()?;
        let hidden;
        if let Some(weights) = weights.filter(|weights| weights.contains(&0.0)) {
            let is_masked = |row: usize| common.mask.is_some_and(|mask| mask[row] != 0);
            let flags =
                (0..weights.len()).map(|row| u8::from(weights[row] == 0.0 || is_masked(row)));
            hidden = collect_vec(flags)?;
            common.mask = Some(&hidden);
        }
        common.run_joinable(|context| {
            let mut task = KernelTask {
                kind: self.kind,
                weights: &Weights::of_points(context, weights)?,
                logs: slots,
            };
            join(context, &common.query_set(), &mut task)
        })
    }

    fn check_kernel(&self) -> Result<()> {
        let KernelSum {
            bandwidth,
            rtol,
            atol,
            weights,
            ..
        } = self.kind;
        self.common.check_weights(weights)?;
        // Keys within many bandwidths, and down to a tiny part of one, must be in range.
        let usable = T::SMALLEST_NORMAL.widen().sqrt() * 1e4..T::LARGEST.widen().sqrt() / 1e3;
        if !usable.contains(&bandwidth) {
            let expected = "positive, with a square well within the float type's range";
            return Err(Error::argument(
                "the bandwidth",
                expected,
                format!("{bandwidth:e}"),
            ));
        } else if !(rtol >= 0.0 && atol >= 0.0) {
            return Err(Error::argument(
                "rtol and atol",
                "at least 0",
                format!("{rtol} and {atol}"),
            ));
        }
        match weights
            .unwrap_or_default()
            .iter()
            .position(|&weight| weight < 0.0)
        {
            Some(row) => Err(Error::Outside {
                array: "weights",
                row,
                cause: "is negative",
            }),
            None => Ok(()),
        }
    }
}

struct SumTask<'a> {
    radii_per_query: usize,
    /// The radius of a row with this number.
    radius: &'a (dyn Fn(usize, usize) -> f64 + Sync),
    weights: &'a Weights,
    sums: &'a [AtomicU64],
}

impl JoinTask for SumTask<'_> {
    fn run<T: Real>(&mut self, join: Join<T>, base: usize) -> Result<()> {
        let count = self.radii_per_query;
        let sums = RadiusSums {
            radii_per_query: count,
            radius: &|row, number| (self.radius)(base + row, number),
            weights: Some(self.weights),
            enough: None,
            write: &|row, number, sum| sum.store(&self.sums[(base + row) * count + number]),
        };
        sums.run(join)
    }

    fn reach(&self) -> Option<Reach> {
        (!self.sums.is_empty()).then(|| Reach::Radius((self.radius)(0, 0)))
    }
}

struct KernelTask<'a> {
    kind: KernelSum<'a>,
    weights: &'a Weights,
    logs: &'a [AtomicU64],
}

impl JoinTask for KernelTask<'_> {
    fn run<T: Real>(&mut self, join: Join<T>, base: usize) -> Result<()> {
        let sums = KernelSums {
            kernel: self.kind.kernel,
            bandwidth: self.kind.bandwidth,
            rtol: self.kind.rtol,
            atol: self.kind.atol,
            weights: self.weights,
            write: &|row, log| log.store(&self.logs[base + row]),
        };
        sums.run(join)
    }

    fn pad(&self, row: usize) {
        f64::NEG_INFINITY.store(&self.logs[row]);
    }

    /// The bandwidth keeps the keys that matter in range.
    fn reach(&self) -> Option<Reach> {
        None
    }
}

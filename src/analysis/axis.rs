//! One axis of a pair count, and the bin of a value on it: the number of limits below the value.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::support::error::Result;
use crate::support::float::{FloatExt, Real};
use crate::support::memory::collect_vec;
use crate::support::simd::{at_most, extent};
use crate::tree::LEAF;

/// With more limits than this among some values, each one's bin is found by binary search.
pub(super) const MAX_COMPARED: usize = 64;
/// The share of a bin by which a limit may be off an even spacing.
const MAX_UNEVENNESS: f64 = 1e-3;

pub(super) struct Axis<T> {
    /// They ascend. The limit of a negative radius is negative.
    pub limits: Vec<T>,
    /// The same, padded with infinity, if they fit.
    run: Option<[T; LEAF]>,
    grid: Option<Grid<T>>,
}

/// Evenly spaced limits: `value * scale + offset` is within `error` of b + 1 at limit b.
///
/// That function is monotone as it is rounded. So where it is further than `error` from a whole
/// number, its floor is exactly the bin.
struct Grid<T> {
    scale: T,
    offset: T,
    error: T,
}

impl<T: Real> Grid<T> {
    fn fit(radii: &[f64], limits: &[T]) -> Option<Self> {
        let scale = (radii.len() - 1) as f64 / (radii[radii.len() - 1] - radii[0]);
        let (scale, offset) = (T::narrow(scale), T::narrow(1.0 - radii[0] * scale));
        let mut error = T::ZERO;
        for (bin, (&limit, &radius)) in limits.iter().zip(radii).enumerate() {
            let limit = if radius < 0.0 {
                T::narrow(radius)
            } else {
                limit
            };
            let off = (limit * scale + offset - T::from_count(bin + 1)).abs();
            error = error.max(Some(off).filter(|off| off.widen() < MAX_UNEVENNESS)?);
        }
        Some(Self {
            scale,
            offset,
            error,
        })
    }
}

impl<T: Real> Axis<T> {
    /// `limit` gives the largest value within each of the ascending `radii`, of which there is one
    /// or more.
    pub fn new(radii: &[f64], limit: impl Fn(f64) -> T) -> Result<Self> {
        let limits = collect_vec(radii.iter().map(|&radius| limit(radius)))?;
        let padded = std::array::from_fn(|bin| limits.get(bin).copied().unwrap_or(T::INF));
        Ok(Self {
            run: (limits.len() <= LEAF).then_some(padded),
            grid: Grid::fit(radii, &limits),
            limits,
        })
    }

    #[inline(always)]
    pub fn last(&self) -> T {
        self.limits[self.limits.len() - 1]
    }

    #[inline(always)]
    pub fn bin(&self, value: T) -> usize {
        self.limits.partition_point(|&limit| limit < value)
    }

    /// The bin that holds all values from `low` to `high`, if one does.
    #[inline(always)]
    pub fn shared_bin(&self, low: T, high: T) -> Option<usize> {
        let bin = (high <= self.last()).then(|| self.bin(low))?;
        (high <= self.limits[bin]).then_some(bin)
    }

    /// The limits that may lie among values from `low` to `high`. Values beyond the last don't count.
    #[inline(always)]
    pub fn crossing<S: Simd>(&self, simd: S, low: T, high: T) -> Range<usize> {
        let [start, end] = match &self.run {
            Some(run) if low > T::ZERO => {
                let below = T::from_bits(low.to_bits() - 1);
                [at_most(simd, run, below), at_most(simd, run, high)]
                    .map(|bits| bits.count_ones() as usize)
            }
            _ => [self.bin(low), self.bin(high)],
        };
        start..end.min(self.limits.len() - 1)
    }

    /// Adds `stride` times each value's bin to its slot. No value is beyond the last limit, and
    /// their number is a multiple of `LEAF`.
    #[inline(always)]
    pub fn add_bins<S: Simd>(&self, simd: S, values: &[T], stride: usize, slots: &mut [T]) {
        let (lanes, stride) = (T::Vector::<S>::LEN, T::from_count(stride));
        let crossing = match self.grid {
            Some(_) => 0..self.limits.len() - 1,
            None => {
                let (low, high) = extent(simd, values);
                self.crossing(simd, low, high)
            }
        };
        let (first, limits) = (T::from_count(crossing.start), &self.limits[crossing]);
        for (values, slots) in values
            .chunks_exact(2 * lanes)
            .zip(slots.chunks_exact_mut(2 * lanes))
        {
            let values = [
                T::Vector::<S>::from_slice(simd, &values[..lanes]),
                T::Vector::<S>::from_slice(simd, &values[lanes..]),
            ];
            let (mut bins, mut is_known) = (values, false);
            if let Some(grid) = &self.grid {
                let mut margin = T::Vector::<S>::splat(simd, T::INF);
                for bins in &mut bins {
                    let place = (*bins * grid.scale + grid.offset).max(T::narrow(0.5));
                    *bins = place.floor();
                    margin = margin.min((place - place.round_ties_even()).abs());
                }
                is_known = margin.simd_gt(grid.error).all_true();
            }
            if !is_known {
                bins = [T::Vector::<S>::splat(simd, first); 2];
                if limits.len() <= MAX_COMPARED {
                    for &limit in limits {
                        for (bins, values) in bins.iter_mut().zip(values) {
                            *bins = values.simd_gt(limit).select(*bins + T::narrow(1.0), *bins);
                        }
                    }
                } else {
                    for (bins, values) in bins.iter_mut().zip(values) {
                        *bins = T::Vector::<S>::from_fn(simd, |lane| {
                            T::from_count(self.bin(values.as_slice()[lane]))
                        });
                    }
                }
            }
            for (bins, slots) in bins.into_iter().zip(slots.chunks_exact_mut(lanes)) {
                (bins * stride + T::Vector::<S>::from_slice(simd, slots)).store_slice(slots);
            }
        }
    }
}

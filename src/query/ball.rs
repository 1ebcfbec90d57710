//! A rough test of many points or boxes against a ball of any size.
//!
//! Gaps are measured in radii, so their squares stay in range wherever the answer is in doubt.

use fearless_simd::Simd;

use crate::metric::{Formula, Metric};
use crate::support::float::{FloatExt, Real};
use crate::support::simd::at_most;

/// It covers the rounding of a sum over the most columns, here and in a key.
const MARGIN: f64 = 1.01;

pub(super) struct Ball<'a, T> {
    metric: &'a Metric,
    center: &'a [T],
    /// The inverse of the radius in the metric's frame, unless the ball may hold anything.
    inverse_radius: Option<T>,
}

impl<'a, T: Real> Ball<'a, T> {
    /// It holds the points whose returned distance is at most `radius`.
    #[inline(always)]
    pub fn new(metric: &'a Metric, center: &'a [T], radius: f64) -> Self {
        let ruler = metric.ruler();
        let radius = radius.max(ruler.shortest::<T>());
        let inverse = T::narrow((radius * ruler.frame.scale::<T>().widen()).recip());
        // Such a radius also counts the distances that overflow.
        let is_usable = ruler.formula == Formula::Euclidean
            && radius < ruler.longest::<T>().widen()
            && (T::SMALLEST_NORMAL..T::INF).contains(&inverse);
        Self {
            metric,
            center,
            inverse_radius: is_usable.then_some(inverse),
        }
    }

    /// A bit for each of `N` boxes that may reach into the ball, given each column's low and high
    /// sides.
    #[inline(always)]
    pub fn may_touch<'s, S: Simd, const N: usize>(
        &self,
        simd: S,
        columns: impl Iterator<Item = [&'s [T; N]; 2]>,
    ) -> u32 {
        let Some(inverse_radius) = self.inverse_radius else {
            return u32::MAX >> (32 - N);
        };
        let mut sums = [T::ZERO; N];
        for (column, ([lows, highs], &x)) in columns.zip(self.center).enumerate() {
            let side = self.metric.side::<T>(column);
            for lane in 0..N {
                let (below, above) = (lows[lane] - x, x - highs[lane]);
                let direct = below.max(above);
                let gap = side.map_or(direct, |side| direct.min(side + below.min(above)));
                sums[lane] = (gap.max(T::ZERO) * inverse_radius).square_add(sums[lane]);
            }
        }
        at_most(simd, &sums, T::narrow(MARGIN))
    }
}

//! Plans a k-nearest search without running it.

use super::nearest::Nearest;
use super::query::{Query, Source};
use crate::metric::{Frame, Limits};
use crate::plan::{CostSettings, Plan, Planner};
use crate::query::{Batch, Context, Converted};
use crate::support::error::Result;
use crate::support::float::{Float, Real};
use crate::support::matrix::Matrix;
use crate::support::stats::Stats;

/// How many queries are converted for the planner, which samples no more.
const SAMPLE: usize = 32;

impl<'a, T: Float> Query<'a, T, Nearest<'a>> {
    /// How the search would run, and the other candidates with their predicted times.
    ///
    /// ```
    /// use bufferkdtree::{CostSettings, Device, Index};
    ///
    /// let index = Index::builder().device(Device::Cpu).build(&[[0.0], [1.0], [5.0]])?;
    /// let plan = index.nearest_self(1).explain(&CostSettings::default())?;
    /// assert!(plan.chosen().name.starts_with("cpu"));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn explain(&self, settings: &CostSettings) -> Result<Plan> {
        self.explain_for(self.queries(), settings)
    }

    /// [`explain`](Self::explain) for a call of `total` queries, of which these are a sample.
    pub fn explain_for(&self, total: usize, settings: &CostSettings) -> Result<Plan> {
        let common = &self.common;
        let k = self.neighbors_to_find()?.max(1);
        let metric = common.check()?;
        let limits = Limits::below(self.kind.bound, metric.ruler())?;
        common.with_context(&metric, limits, &Stats::default(), |context| {
            let (frame, sample) = self.sample(context)?;
            let planner = &common.index.planner;
            match frame {
                Frame::Widened => context.in_frame::<f64, _>(frame, |context| {
                    explain(planner, context, &sample, (k, total), settings)
                }),
                _ => explain(planner, context, &sample, (k, total), settings),
            }
        })
    }

    /// The coordinates of some queries, evenly spread, and the frame that they need.
    fn sample(&self, context: &Context<T>) -> Result<(Frame, Vec<f64>)> {
        let points = match self.common.source {
            Source::PointsOf(other) => Some(other.tree.view()),
            Source::Own => Some(*context.tree),
            Source::Rows(_) | Source::Doubles(_) => None,
        };
        let available = points.map_or(self.queries(), |tree| tree.points);
        let count = SAMPLE.min(available);
        let mut frame = Frame::Stored;
        let mut values = vec![];
        let mut converted = Converted::default();
        for which in 0..count {
            let row = ((2 * which + 1) as u128 * available as u128 / (2 * count) as u128) as usize;
            if let Some(tree) = &points {
                values.extend(tree.point(row).map(T::widen));
                continue;
            }
            self.common
                .query_set()
                .convert(context, row..row + 1, &mut converted)?;
            if let Some((needed, query)) = converted.first(context.tree.columns) {
                values.extend(query);
                if needed != Frame::Stored {
                    frame = needed;
                }
            }
        }
        Ok((frame, values))
    }
}

fn explain<T: Real>(
    planner: &Planner,
    context: &Context<T>,
    sample: &[f64],
    (k, total): (usize, usize),
    settings: &CostSettings,
) -> Result<Plan> {
    let columns = context.tree.columns;
    let values = Vec::from_iter(sample.iter().copied().map(T::narrow));
    let batch = Batch::new(
        context,
        Matrix::new(&values, values.len() / columns, columns)?,
        0,
    );
    planner.explain(&batch, k, total, settings)
}

//! Plans a k-nearest search without running it.

use super::nearest::Nearest;
use super::query::{Query, Source};
use crate::metric::Limits;
use crate::plan::{CostSettings, Plan};
use crate::query::Batch;
use crate::support::error::Result;
use crate::support::float::Float;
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
        let (common, index) = (&self.common, self.common.index);
        let (k, metric) = (self.neighbors_to_find()?.max(1), common.check()?);
        let (limits, columns) = (
            Limits::below(self.kind.bound, metric.formula())?,
            index.tree.columns,
        );
        common.with_context(&metric, limits, &Stats::default(), |context| {
            let tree = match common.source {
                Source::PointsOf(other) => &other.tree,
                _ => &index.tree,
            };
            let available = match common.source {
                Source::Rows(rows) => rows.rows(),
                _ => tree.points,
            };
            let (count, mut values) = (SAMPLE.min(available), vec![]);
            for which in 0..count {
                let row =
                    ((2 * which + 1) as u128 * available as u128 / (2 * count) as u128) as usize;
                let Source::Rows(rows) = common.source else {
                    values.extend(tree.point(row));
                    continue;
                };
                let mut query = vec![T::ZERO; columns];
                if !common.convert(context, &rows, row, &mut query)? {
                    values.extend(query);
                }
            }
            let queries = Matrix::new(&values, values.len() / columns, columns)?;
            (index.planner).explain(&Batch::new(context, queries, 0), k, total, settings)
        })
    }
}

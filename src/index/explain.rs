//! Plans a k-nearest query without running it.

use super::{Index, Nearest, Queries, Request};
use crate::error::Result;
use crate::float::Float;
use crate::metric::Radii;
use crate::plan::{Overrides, Plan};
use crate::stats::Stats;

/// The planner samples far fewer; the rest need not be converted.
const CONVERTED_QUERIES: usize = 256;

impl<T: Float> Index<T> {
    /// The plan for `total` queries like those of the request.
    pub(crate) fn explain(
        &self,
        request: &Request<T>,
        terms: &Nearest,
        total: usize,
        overrides: Overrides,
    ) -> Result<Plan> {
        self.check(request)?;
        let mut request = *request;
        if let Queries::Given(queries) = &mut request.queries {
            let step = (queries.rows / CONVERTED_QUERIES).max(1);
            (queries.rows, queries.row_stride) =
                (queries.rows / step, queries.row_stride * step as isize);
        }
        let scale = self.tree.space.scale(request.norm)?;
        let limits = self.limits(Radii::Shared(terms.bound), total, scale, true)?;
        let mut plan = None;
        self.in_slabs(&request, limits, &Stats::default(), &mut |slab| {
            plan = Some(
                self.engines
                    .plan(slab, terms.k, total, &self.stats, Some(overrides))?,
            );
            Ok(())
        })?;
        Ok(plan.expect("even no queries make a slab"))
    }
}

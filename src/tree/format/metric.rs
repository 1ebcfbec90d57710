//! The sections of a metric that the header's code does not describe in full.

use std::borrow::Cow;

use zerocopy::IntoBytes;

use super::header::{EXACT_SIDES, altered};
use crate::metric::{LinearMap, Metric, MetricKind};
use crate::support::error::Result;

/// The number of its kind, and its fixed p or else 0.
const KIND: &str = "metric";
const CENTRE: &str = "centre";
const SCALES: &str = "scales";
const MIXING: &str = "mixing";

pub(crate) fn metric_sections(metric: &Metric) -> Vec<(&'static str, Cow<'_, [u8]>)> {
    let mut sections = vec![];
    if let Some(sides) = metric.rounded_from() {
        sections.push((EXACT_SIDES, sides.as_bytes().into()));
    }
    let is_in_header = match metric.kind() {
        MetricKind::Minkowski => metric.p().is_none(),
        kind => matches!(kind, MetricKind::Cosine | MetricKind::Haversine),
    };
    if !is_in_header {
        let kind = [f64::from(metric.kind() as u8), metric.p().unwrap_or(0.0)];
        sections.push((KIND, kind.as_bytes().to_vec().into()));
    }
    if let Some(map) = metric.map() {
        sections.push((CENTRE, map.centre.as_bytes().into()));
        sections.push((SCALES, map.scales.as_bytes().into()));
        sections.push((MIXING, map.mixing.as_bytes().into()));
    }
    sections
}

/// The metric of a file whose header describes `plain`. `take` gives a section by its name.
pub(super) fn read_metric(
    plain: Metric,
    mut take: impl FnMut(&str) -> Result<Option<Vec<f64>>>,
) -> Result<Metric> {
    let Some(kind) = take(KIND)? else {
        return Ok(plain);
    };
    let map = match (take(CENTRE)?, take(SCALES)?, take(MIXING)?) {
        (None, None, None) => None,
        (Some(centre), Some(scales), Some(mixing)) => Some(LinearMap {
            centre,
            scales,
            mixing,
        }),
        _ => return Err(altered("a part of its metric is missing")),
    };
    let unknown = || altered("its metric is unknown");
    let &[number, p] = &kind[..] else {
        return Err(unknown());
    };
    let known = [
        Metric::norm(p),
        Metric::weighted([], p),
        Metric::squared_euclidean(),
        Metric::standardized(),
        Metric::mahalanobis(),
        Metric::correlation(),
        Metric::inner_product(),
    ];
    let is_saved = |metric: &Metric| {
        f64::from(metric.kind() as u8) == number && metric.is_linear() == map.is_some()
    };
    let metric = known.into_iter().find(is_saved).ok_or_else(unknown)?;
    let metric = metric.with_map(map);
    Ok(match plain.exact_box_sides() {
        [] => metric,
        sides => metric.in_box(sides.iter().copied()),
    })
}

//! Checks a sample of the answers by brute force, which catches a faulty driver or device.
//!
//! It shares no search code with the engines: one point at a time, straight from the definition.

use std::collections::BinaryHeap;

use super::batch::Batch;
use super::nearest::NearestWriter;
use super::wide::WideCandidate;
use crate::metric::WideKey;
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::memory::reserved_vec;
use crate::support::parallel;
use crate::support::simd::dispatch;
use crate::support::stats::{Counter, LapTimer};

/// Of `wanted` queries spread evenly over a call of `total`, checks those that are in the batch.
pub(crate) fn validate<T: Real>(
    batch: &Batch<T>,
    writer: &NearestWriter<T>,
    wanted: usize,
    total: usize,
) -> Result<()> {
    if wanted == 0 || total == 0 {
        return Ok(());
    }
    let (context, mut timer) = (batch.context, LapTimer::start());
    context.check_faults()?;
    let (wanted, total) = (wanted.min(total) as u128, total as u128);
    let samples_before = |query: usize| (query as u128 * wanted).div_ceil(total) as usize;
    let samples = samples_before(batch.first)..samples_before(batch.first + batch.len());
    let check = |sample: usize| {
        let query = (sample as u128 * total / wanted) as usize - batch.first;
        let expected = dispatch!(context.token, _simd => brute_force(batch, query, writer))?;
        let row = batch.caller_row(query);
        match writer.holds(context, row, &expected) {
            true => Ok(()),
            false => Err(Error::Validation {
                row: context.row_offset + row,
            }),
        }
    };
    parallel::workers(context.threads.count(), samples, |samples| {
        samples
            .filter_map(|sample| check(sample).err())
            .take(1)
            .for_each(|error| context.record_fault(error));
    });
    timer.lap(context.stats, Counter::Validation);
    context.check_faults()
}

#[inline(always)]
fn brute_force<T: Real>(
    batch: &Batch<T>,
    query: usize,
    writer: &NearestWriter<T>,
) -> Result<Vec<WideCandidate>> {
    let (context, own_row) = (batch.context, batch.caller_row(query));
    let (metric, limit) = (
        context.metric,
        context.limits.wide(own_row, context.metric.ruler()),
    );
    let (query, k) = (batch.queries.row(query), writer.k.min(writer.wanted));
    let mut nearest = BinaryHeap::from(reserved_vec(k + 1)?);
    for tree in context.points.trees {
        for (position, &row) in tree.rows[..tree.points].iter().enumerate() {
            context.progress.check()?;
            let key = match writer.takes_wide_keys() {
                true => metric.wide_key(tree.point(position), query),
                false => WideKey::new(metric.key(tree.point(position), query), 0),
            };
            let counts = (nearest.len() < k || nearest.peek() > Some(&(key, row)))
                && limit.admits(key, metric.ruler())
                && !(batch.is_own && own_row == row as usize)
                && context.points.filter.shows(row);
            nearest.extend(counts.then_some((key, row)));
            if nearest.len() > k {
                nearest.pop();
            }
        }
    }
    Ok(nearest.into_sorted_vec())
}

//! Checks a sample of the answers by brute force, which catches a faulty driver or device.
//!
//! It shares no search code with the engines: one point at a time, straight from the definition.

use std::collections::BinaryHeap;

use crate::query::{Batch, NearestWriter};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::parallel;
use crate::support::simd::dispatch;
use crate::support::stats::{Counter, LapTimer};

/// Of `wanted` queries spread evenly over a call of `total`, checks those that are in the batch.
pub(super) fn sample<T: Real>(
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
    let outcomes = parallel::map(context.threads.count(), samples, |sample| {
        let query = (sample as u128 * total / wanted) as usize - batch.first;
        let expected = dispatch!(context.token, _simd => brute_force(batch, query, writer.width))?;
        let row = batch.caller_row(query);
        match writer.holds(row, &expected) {
            true => Ok(()),
            false => Err(Error::Validation {
                row: context.row_offset + row,
            }),
        }
    });
    timer.lap(context.stats, Counter::Validation);
    outcomes.into_iter().collect()
}

#[inline(always)]
fn brute_force<T: Real>(batch: &Batch<T>, query: usize, k: usize) -> Result<Vec<T::Candidate>> {
    let (context, limit) = (batch.context, batch.limit(query));
    let own_row = batch.is_own.then(|| batch.caller_row(query));
    let (tree, query) = (context.tree, batch.queries.row(query));
    let mut nearest = BinaryHeap::new();
    for (position, &row) in tree.rows[..tree.points].iter().enumerate() {
        context.progress.check()?;
        let key = context.metric.key(tree.point(position), query);
        let counts = key <= limit
            && own_row != Some(row as usize)
            && context.mask.is_none_or(|mask| mask[row as usize] == 0);
        if counts && (nearest.len() < k || nearest.peek() > Some(&key.candidate(row))) {
            nearest.push(key.candidate(row));
            if nearest.len() > k {
                nearest.pop();
            }
        }
    }
    Ok(nearest.into_sorted_vec())
}

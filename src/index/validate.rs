//! Checks a sample of the answers by brute force, which catches a faulty driver or device.
//!
//! It shares no search code with the engines: one point at a time, straight from the definition.

use std::collections::BinaryHeap;

use crate::answers::Answers;
use crate::error::{Error, Result};
use crate::float::Real;
use crate::parallel;
use crate::search::Search;
use crate::simd::dispatch;
use crate::stats::{Counter, LapTimer};

/// Checks the slab's share of `wanted` queries, spread evenly over a call of `total`.
pub(super) fn sample<T: Real>(
    slab: &Search<T>,
    answers: &Answers<T>,
    wanted: usize,
    total: usize,
) -> Result<()> {
    if wanted == 0 || total == 0 {
        return Ok(());
    }
    slab.faults.check::<T>()?;
    let mut timer = LapTimer::start();
    let (wanted, total) = (wanted.min(total) as u128, total as u128);
    let before = |place: usize| (place as u128 * wanted).div_ceil(total) as usize;
    let samples = before(slab.first)..before(slab.first + slab.queries.rows);
    let outcomes = parallel::map(slab.threads.count(), samples, |sample| {
        let query = (sample as u128 * total / wanted) as usize - slab.first;
        let expected = dispatch!(slab.token, _simd => brute_force(slab, query, answers.width))?;
        let row = slab.caller_row(query);
        match answers.holds(row, &expected) {
            true => Ok(()),
            false => Err(Error::Validation {
                row: slab.row_offset + row,
            }),
        }
    });
    timer.lap(slab.stats, Counter::Validation);
    outcomes.into_iter().collect()
}

#[inline(always)]
fn brute_force<T: Real>(search: &Search<T>, query: usize, k: usize) -> Result<Vec<T::Candidate>> {
    let (tree, limit) = (search.tree, search.limit(query));
    let own_row = search.own.then(|| search.caller_row(query));
    let query = search.queries.row(query);
    let mut best = BinaryHeap::new();
    for (position, &row) in tree.rows[..tree.points].iter().enumerate() {
        search.progress.check()?;
        let pairs = tree.point(position).zip(query).enumerate();
        let key = search
            .norm
            .key(pairs.map(|(column, (a, &b))| tree.space.difference(column, a, b)));
        let counts = key <= limit
            && own_row != Some(row as usize)
            && search.mask.is_none_or(|mask| mask[row as usize] == 0);
        if counts && (best.len() < k || best.peek() > Some(&key.candidate(row))) {
            best.push(key.candidate(row));
            if best.len() > k {
                best.pop();
            }
        }
    }
    Ok(best.into_sorted_vec())
}

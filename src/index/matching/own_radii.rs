//! A match in which rows have radii of their own, which add.
//!
//! ```text
//! best:        find each left row's partner
//! mutual:      then let each right row that was chosen find its own, in an index of the left rows
//! all, unique: list each pair from the row with the larger radius, within twice that radius
//! ```
//!
//! 1. Best and mutual never list the pairs, so their memory is linear with any radii.
//! 2. One row with a huge radius does not widen the search of any other.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::search::Search;
use crate::analysis::{Find, Matches, Pair, Partners};
use crate::cpu::Join;
use crate::metric::Radii;
use crate::plan::{JoinTask, join};
use crate::query::Reach;
use crate::support::error::Result;
use crate::support::float::{Float, Real};
use crate::support::memory::{Array, cast_mut, collect_vec, reserve, zeroed_vec};

pub(super) fn find<T: Float>(
    search: Search<T>,
    left: Radii,
    right: Radii,
    find: Find,
) -> Result<Matches<T>> {
    let pairs = match (find, right) {
        (Find::Best, _) => {
            return best(search, &|row| radius_of(left, row), &|row| {
                radius_of(right, row)
            });
        }
        (Find::Mutual, _) => return mutual(search, left, right),
        (_, Radii::Shared(radius)) => search.list(|row| radius_of(left, row) + radius)?,
        (_, Radii::Each(right)) => from_both_sides(search, left, right)?,
    };
    let mut matches = Matches::collect(pairs.len(), pairs.into_iter())?;
    matches.choose(find, search.common.index.points())?;
    Ok(matches)
}

fn best<T: Float>(
    search: Search<T>,
    of_query: &(dyn Fn(usize) -> f64 + Sync),
    of_point: &dyn Fn(usize) -> f64,
) -> Result<Matches<T>> {
    let common = search.common;
    // For each query, 1 + its partner's row, and the bits of their separation.
    let mut found = Array::<[u64; 2]>::zeroed(common.queries())?;
    let slots: &[[AtomicU64; 2]] = cast_mut(&mut found);
    common.run_joinable(|context| {
        let mut task = PartnerTask {
            partners: Partners::new(context.tree, of_point, search.scale)?,
            of_query,
            slots,
        };
        join(context, &common.query_set(), &mut task)
    })?;
    let pairs = found
        .iter()
        .enumerate()
        .filter_map(|(query, &[row, bits])| {
            let row = row.checked_sub(1)?;
            Some(Pair::new(query, row as usize, f64::from_bits(bits)))
        });
    Matches::collect(found.len(), pairs)
}

struct PartnerTask<'a> {
    partners: Partners,
    of_query: &'a (dyn Fn(usize) -> f64 + Sync),
    slots: &'a [[AtomicU64; 2]],
}

impl JoinTask for PartnerTask<'_> {
    fn run<T: Real>(&mut self, join: Join<T>, base: usize) -> Result<()> {
        (self.partners).find(join, &|row| (self.of_query)(base + row), &|pair| {
            let [row, separation] = &self.slots[base + pair.left];
            row.store(1 + pair.right as u64, Relaxed);
            separation.store(pair.separation().to_bits(), Relaxed);
        })
    }

    fn reach(&self) -> Option<Reach> {
        Some(Reach::Nearest)
    }
}

fn mutual<T: Float>(search: Search<T>, left: Radii, right: Radii) -> Result<Matches<T>> {
    let mut matches = best(search, &|row| radius_of(left, row), &|row| {
        radius_of(right, row)
    })?;
    // A left row without a partner is within reach of no right row.
    let mut rivals = collect_vec(matches.pairs().map(|pair| pair.left))?;
    let index = search.index_of(&mut rivals)?;
    let points = search.common.index.points();
    let mut if_chosen = collect_vec(std::iter::repeat_n(f64::NAN, points))?;
    for pair in matches.pairs() {
        if_chosen[pair.right] = radius_of(right, pair.right);
    }
    let of_rival = |slot: usize| radius_of(left, rivals[slot]);
    let answers = best(search.reversed(&index), &|row| if_chosen[row], &of_rival)?;
    let mut choices = zeroed_vec::<usize>(points)?;
    for answer in answers.pairs() {
        choices[answer.left] = rivals[answer.right];
    }
    matches.retain(|_, pair| choices[pair.right] == pair.left);
    Ok(matches)
}

fn radius_of(radii: Radii, row: usize) -> f64 {
    match radii {
        Radii::Shared(radius) => radius,
        Radii::Each(radii) => radii[row],
    }
}

fn from_both_sides<T: Float>(search: Search<T>, left: Radii, right: &[f64]) -> Result<Vec<Pair>> {
    let (rows, left) = (0..search.common.queries(), |row| radius_of(left, row));
    let is_within = |pair: &Pair| pair.separation() <= left(pair.left) + right[pair.right];
    let widest_left = rows.clone().map(left).fold(0.0, f64::max);
    let widest_right = right.iter().copied().fold(0.0, f64::max);

    let mut pairs = search.list(|row| left(row) + left(row).min(widest_right))?;
    pairs.retain(|pair| right[pair.right] <= left(pair.left) && is_within(pair));

    let mut narrower = collect_vec(rows.filter(|&row| left(row) < widest_right))?;
    if narrower.is_empty() {
        return Ok(pairs);
    }
    let (index, mask) = (search.index_of(&mut narrower)?, search.common.mask);
    let reversed = search.reversed(&index).list(|row| match mask {
        Some(mask) if mask[row] != 0 => f64::NAN,
        _ => right[row] + right[row].min(widest_left),
    })?;
    reserve(&mut pairs, reversed.len())?;
    pairs.extend(
        (reversed.into_iter())
            .map(|pair| Pair::new(narrower[pair.right], pair.left, pair.separation()))
            .filter(|pair| left(pair.left) < right[pair.right] && is_within(pair)),
    );
    pairs.sort_unstable();
    Ok(pairs)
}

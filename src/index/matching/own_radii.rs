//! A match in which rows have radii of their own, which add.
//!
//! Each pair is found from the row with the larger radius, within twice that radius. So one row
//! with a huge radius does not widen the search of any other.

use super::search::Search;
use crate::analysis::{Find, Matches, Pair};
use crate::metric::Radii;
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::memory::{collect_vec, reserve};

pub(super) fn find<T: Float>(
    search: Search<T>,
    left: Radii,
    right: Radii,
    find: Find,
) -> Result<Matches<T>> {
    let pairs = match right {
        Radii::Shared(radius) => search.list(|row| radius_of(left, row) + radius)?,
        Radii::Each(right) => from_both_sides(search, left, right)?,
    };
    let mut matches = Matches::collect(pairs.len(), pairs.into_iter())?;
    matches.choose(find, search.common.index.points())?;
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

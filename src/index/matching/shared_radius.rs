//! A match within one radius.
//!
//! ```text
//! find the two nearest right rows of each left row, within the radius
//! a left row with one is finished; a row with two is crowded
//! all, unique: list the pairs of the crowded rows
//! best:        take the nearest, and list the pairs only where the two are equally near
//! mutual:      take the best, and let each right row search an index of the crowded rows
//! ```
//!
//! 1. In most catalogues few rows are crowded, so every mode costs about one pass.
//! 2. Best and mutual never list the pairs within the radius, so theirs may be infinite.

use super::search::{NearestTwo, Search};
use crate::analysis::{Find, Matches, Pair};
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::memory::{collect_vec, reserved_vec, zeroed_vec};

/// Ties are listed about this many pairs at a time, since a point may have any number of copies.
const TIE_BATCH: usize = 1 << 21;
const FIRST_TIES: usize = 64;

pub(super) fn find<T: Float>(search: Search<T>, radius: f64, find: Find) -> Result<Matches<T>> {
    let (nearest, points) = (search.nearest_two(radius)?, search.common.index.points());
    if find == Find::Best {
        return best(search, &nearest, radius);
    }
    let mut crowded = collect_vec(
        nearest
            .iter()
            .filter_map(|(pair, next)| next.and(Some(pair.left))),
    )?;
    if find != Find::Mutual {
        let listed = search.list_some(&crowded, |_| radius)?;
        let alone = (nearest.iter()).filter_map(|(pair, next)| {
            (next.is_none() && pair.separation() <= radius).then_some(pair)
        });
        let capacity = search.common.queries() - crowded.len() + listed.len();
        let mut matches = Matches::collect(capacity, merged(alone, listed))?;
        return matches.choose(find, points).map(|()| matches);
    }
    let mut matches = best(search, &nearest, radius)?;
    drop(nearest);
    matches.choose(Find::Mutual, points)?;
    if !crowded.is_empty() {
        // Only a crowded row can be nearer to a right row that is not its own best.
        let index = search.index_of(&mut crowded)?;
        let reversed = search.reversed(&index);
        let rivals = best(reversed, &reversed.nearest_two(radius)?, radius)?;
        // For each right row, 1 + its position among the rivals.
        let mut slots = zeroed_vec::<u32>(points)?;
        for (slot, &right) in (1..).zip(rivals.left_rows()) {
            slots[right as usize] = slot;
        }
        matches.retain(|_, pair| {
            (slots[pair.right] as usize)
                .checked_sub(1)
                .is_none_or(|slot| {
                    let left = crowded[rivals.right_rows()[slot] as usize];
                    pair.rank()
                        <= Pair::new(left, pair.right, rivals.separations()[slot].widen()).rank()
                })
        });
    }
    Ok(matches)
}

fn best<T: Float>(search: Search<T>, nearest: &NearestTwo<T>, radius: f64) -> Result<Matches<T>> {
    // Two keys can share a separation, so a lower row may lie beyond the nearest two. Only one key
    // has the separation 0.
    let is_tied = |pair: Pair, next| next == Some(pair.separation()) && pair.separation() > 0.0;
    let within = || {
        nearest
            .iter()
            .filter(|(pair, _)| pair.separation() <= radius)
    };
    let tied =
        collect_vec(within().filter_map(|(pair, next)| is_tied(pair, next).then_some(pair)))?;
    let clear = within().filter_map(|(pair, next)| (!is_tied(pair, next)).then_some(pair));
    Matches::collect(
        search.common.queries(),
        merged(clear, lowest_rows(search, &tied)?),
    )
}

/// For each pair, the one of the same query and separation that has the lowest row.
fn lowest_rows<T: Float>(search: Search<T>, mut tied: &[Pair]) -> Result<Vec<Pair>> {
    let (mut lowest, mut count) = (reserved_vec(tied.len())?, FIRST_TIES);
    while !tied.is_empty() {
        let batch;
        (batch, tied) = tied.split_at(count.min(tied.len()));
        let queries = collect_vec(batch.iter().map(|pair| pair.left))?;
        let listed = search.list_some(&queries, |position| batch[position].separation())?;
        lowest.extend(
            listed
                .chunk_by(|a, b| a.left == b.left)
                .map(|pairs| pairs[0]),
        );
        count = (count * TIE_BATCH / listed.len().max(1)).clamp(1, 16 * count);
    }
    Ok(lowest)
}

/// Two ordered lists of pairs that share no left row, as one.
fn merged(many: impl Iterator<Item = Pair>, few: Vec<Pair>) -> impl Iterator<Item = Pair> {
    let (mut many, mut few) = (many.peekable(), few.into_iter().peekable());
    std::iter::from_fn(move || {
        let end = many.peek().map_or(usize::MAX, |pair| pair.left);
        few.next_if(|pair| pair.left < end).or_else(|| many.next())
    })
}

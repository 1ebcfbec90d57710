//! The neighbours in open space that no grid suits, as in many columns.

use std::ops::Range;

use super::pass::{Pass, length};
use crate::graph::query::{Input, in_whole_array};
use crate::query::RadiusNeighbors;
use crate::support::error::{Error, Result};
use crate::support::float::Float;
use crate::support::simd::dispatch;

/// Up to so many points, measuring every pair is faster than building a tree.
pub(super) const MAX_MEASURED: usize = 48;

/// Counts or lists the neighbours in a small set.
pub(super) fn measure_all<T: Float>(rows: &[u32], cutoff: f64, pass: &Pass<T>) -> Result<()> {
    let mut tally = pass.tally();
    // It is for the fused multiply-add.
    dispatch!(pass.input.token, _simd => {
        for (place, &own) in rows.iter().enumerate() {
            let list = pass.lists().map(|lists| lists.of(own));
            let mut count = 0;
            for &row in &rows[if pass.half { place } else { 0 }..] {
                if row == own {
                    continue;
                }
                let distance = length(vector(pass.input, own, row));
                if distance.widen() > cutoff && cutoff < T::LARGEST.widen() {
                    continue;
                } else if distance == T::INF {
                    return Err(Error::Overflow { row: own as usize, float: T::NAME });
                } else if let Some(list) = &list {
                    list.put(count, row, distance);
                    list.put_vector(count, vector(pass.input, own, row));
                }
                count += 1;
            }
            tally.count(own, count)?;
        }
        tally.flush()
    })
}

/// The neighbours in a large set, by their places in it.
pub(super) fn search_tree<T: Float>(
    input: &Input<T>,
    rows: &[u32],
    cutoff: f64,
    half: bool,
    threads: usize,
) -> Result<RadiusNeighbors<T>> {
    let index = input.index(rows, threads)?;
    let query = index.within_self(cutoff).pairs_once(half).by_row(true);
    (query.progress(input.progress).run()).map_err(|error| in_whole_array(error, rows))
}

/// Counts or lists what [`search_tree`] found for some `places` of the set.
pub(super) fn copy_found<T: Float>(
    found: &RadiusNeighbors<T>,
    rows: &[u32],
    places: Range<usize>,
    pass: &Pass<T>,
) -> Result<()> {
    let mut tally = pass.tally();
    for place in places {
        pass.input.progress.check()?;
        let own = rows[place];
        let (others, distances) = found.neighbors(place);
        let Some(lists) = pass.lists() else {
            tally.count(own, others.len())?;
            continue;
        };
        let list = lists.of(own);
        let pairs = others.iter().zip(distances.unwrap_or_default());
        for (slot, (&other, &distance)) in pairs.enumerate() {
            let row = rows[other as usize];
            list.put(slot, row, distance);
            list.put_vector(slot, vector(pass.input, own, row));
        }
    }
    tally.flush()
}

#[inline(always)]
fn vector<'a, T: Float>(
    input: &'a Input<T>,
    from: u32,
    to: u32,
) -> impl Iterator<Item = T> + Clone + 'a {
    let pairs = input.points.row(to).iter().zip(input.points.row(from));
    pairs.map(|(&to, &from)| to - from)
}

//! Lists each query's neighbours by row, for queries that are in a tree and have been counted.
//!
//! ```text
//! for each pair of leaves: append the rows and keys within the limit to each lane's list
//! at the end of a query leaf: sort each list, and write it to its slots
//! ```
//!
//! A short list is sorted without a branch: an entry's place is the number of lower rows.

use std::ops::{Range, RangeInclusive};

use fearless_simd::prelude::*;

use crate::cpu::{Bounds, Join, LeafPair, Visitor, ranks_among};
use crate::metric::Ruler;
use crate::query::Outputs;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::{cast, zeroed_vec};
use crate::support::simd::{at_most, dispatch, pack};
use crate::tree::{LEAF, Node};

/// The longest list. A thread holds one for each point of a leaf.
const MAX_LISTED: usize = 1 << 12;
/// Longer lists are sorted by comparisons.
const MAX_RANKED: usize = 256;

/// Fills the slots that `offsets` gives each row of the queries. If a list is too long for this
/// method it does nothing, and returns false.
pub(crate) fn list_by_row<T: Real>(
    join: Join<T>,
    radius: f64,
    (offsets, outputs): (&[i64], &Outputs<T>),
) -> Result<bool> {
    let longest = offsets
        .windows(2)
        .map(|ends| (ends[1] - ends[0]) as usize)
        .max()
        .unwrap_or(0);
    if longest > MAX_LISTED {
        return Ok(false);
    }
    // Packing writes a whole run. An odd number of runs spreads the lists over the cache's sets.
    let room = ((longest / LEAF + 2) | 1) * LEAF;
    let new = || {
        Ok(Lister {
            join,
            radius,
            limit: join.context.finite_limit(radius),
            offsets,
            outputs,
            queries: &[],
            room,
            rows: zeroed_vec((LEAF + 1) * room)?,
            keys: zeroed_vec((LEAF + 1) * room)?,
            lengths: [0; LEAF],
            is_wide: false,
        })
    };
    join.run(new).map(|()| true)
}

struct Lister<'a, T: Real> {
    join: Join<'a, T>,
    radius: f64,
    limit: T,
    offsets: &'a [i64],
    outputs: &'a Outputs<'a, T>,
    /// The rows of the query leaf.
    queries: &'a [u32],
    /// `rows` and `keys` have this room for each lane's list, and for a sorted one after them.
    room: usize,
    rows: Vec<u32>,
    keys: Vec<T>,
    lengths: [usize; LEAF],
    /// Whether the leaf's pairs came with their distances, in place of keys.
    is_wide: bool,
}

impl<T: Real> Lister<'_, T> {
    #[inline(always)]
    fn slots(&self, row: u32) -> Range<usize> {
        self.offsets[row as usize] as usize..self.offsets[row as usize + 1] as usize
    }

    #[inline(always)]
    fn write<S: Simd>(&mut self, simd: S, lane: usize) {
        let (slots, length) = (self.slots(self.queries[lane]), self.lengths[lane]);
        assert_eq!(length, slots.len(), "both passes find the same pairs");
        let (rows, sorted_rows) = self.rows.split_at_mut(LEAF * self.room);
        let (keys, sorted_keys) = self.keys.split_at_mut(LEAF * self.room);
        let (rows, keys) = (
            &rows[lane * self.room..],
            &keys[lane * self.room..][..length],
        );
        if length <= MAX_RANKED {
            let signed: &[i32] = cast(rows);
            for first in (0..length).step_by(LEAF) {
                let places = ranks_among(simd, &signed[first..], &signed[..length]);
                for ((&place, &row), &key) in places.iter().zip(&rows[first..]).zip(&keys[first..])
                {
                    (sorted_rows[place as usize], sorted_keys[place as usize]) = (row, key);
                }
            }
        } else {
            let order = &mut sorted_rows[..length];
            order
                .iter_mut()
                .zip(0..)
                .for_each(|(slot, entry)| *slot = entry);
            order.sort_unstable_by_key(|&entry| rows[entry as usize]);
            for (slot, key) in order.iter_mut().zip(sorted_keys.iter_mut()) {
                (*slot, *key) = (rows[*slot as usize], keys[*slot as usize]);
            }
        }
        let ruler = match self.is_wide {
            true => Ruler::IDENTITY,
            false => self.join.context.metric.ruler(),
        };
        self.outputs.write(
            slots.start,
            ruler,
            &sorted_keys[..length],
            &sorted_rows[..length],
        );
    }
}

impl<T: Real> Visitor<T> for Lister<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        let queries = self.join.queries();
        self.queries = &queries.rows[Node::leaf(leaf).positions(queries.points)];
        (self.lengths, self.is_wide) = ([0; LEAF], false);
        for (limit, &row) in limits.iter_mut().zip(self.queries) {
            let slots = self.slots(row);
            if !slots.is_empty() {
                *limit = self.limit;
                (slots.clone().step_by(8).take(4)).for_each(|slot| self.outputs.prefetch([slot]));
                self.outputs.prefetch([slots.end - 1]);
            }
        }
        Some(0.0..=self.radius)
    }

    fn accept(&mut self, _: Node, _: Bounds<T>, lanes: u32, _: &mut [T; LEAF]) -> u32 {
        lanes
    }

    fn scan(&mut self, pair: &LeafPair<T>, _: &mut [T; LEAF]) {
        let others = &self.join.context.tree.leaf_rows()[pair.leaf];
        let (rows, all_keys) = (&mut self.rows[..], &mut self.keys[..]);
        let filter = self.join.context.points.filter;
        let has_distances = self.outputs.has_distances();
        dispatch!(self.join.context.token, simd => {
            for (lane, keys) in pair.rows() {
                let (own, end) = (self.queries[lane], lane * self.room + self.lengths[lane]);
                let hits = filter.lanes(simd, own, others, at_most(simd, keys, self.limit));
                if has_distances {
                    pack::<_, T::Vector<_>>(simd, keys, hits, &mut all_keys[end..]);
                }
                self.lengths[lane] += pack_words(simd, others, hits, &mut rows[end..]);
            }
        });
    }

    fn wide_pair(&mut self, lane: usize, position: usize, distance: T) {
        let row = self.join.context.tree.rows[position];
        if (self.join.context.points.filter).allows(self.queries[lane] as usize, row) {
            let end = lane * self.room + self.lengths[lane];
            (self.rows[end], self.keys[end], self.is_wide) = (row, distance, true);
            self.lengths[lane] += 1;
        }
    }

    fn end(&mut self) {
        dispatch!(self.join.context.token, simd => {
            for lane in 0..self.queries.len() {
                self.write(simd, lane);
            }
        });
    }
}

#[inline(always)]
fn pack_words<S: Simd>(simd: S, values: &[u32; LEAF], bits: u32, into: &mut [u32]) -> usize {
    pack::<S, S::u32s>(simd, values, bits, into)
}

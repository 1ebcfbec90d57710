//! One thread's search of tiles in packets.
//!
//! ```text
//! for each group of the tile:
//!     if packets have not been paying: leave it to the buffered search
//!     split it into packets
//!     for each packet: search it, and leave the lanes that it cannot answer
//! ```
//!
//! Each packet prefetches some queries of the next group.

use std::ops::Range;

use fearless_simd::Simd;

use super::budget::Budget;
use super::goal::Goal;
use super::groups::Grouping;
use super::lanes::{MAX_COLUMNS, Point, lanes_of, with_lanes};
use super::nearest::NearestSearch;
use super::packet::Packet;
use super::pool::Pool;
use super::radius::RadiusSearch;
use super::region::Region;
use super::split::{MAX_GROUP, split};
use crate::query::{Batch, QueryRef};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::simd::{MAX_LANES, prefetch, set_bits};
use crate::support::stats::Counter;
use crate::tree::LEAF;

enum Search<'a, T: Real> {
    Nearest(NearestSearch<'a, T>),
    Radius(RadiusSearch<'a, T>),
}

pub(in crate::cpu) struct Packets<'a, T: Real> {
    batch: &'a Batch<'a, T>,
    grouping: Grouping,
    search: Search<'a, T>,
    pool: Pool<'a, T>,
    budget: Budget,
    /// The tile in the order of its groups, and whether each of its queries is still to do.
    ordered: Vec<QueryRef>,
    is_left: Vec<bool>,
    groups: Vec<Range<usize>>,
    /// The queries of a group, and where they lie from its first.
    points: Box<[Point<T>; MAX_GROUP]>,
    offsets: Box<[Point<f32>; MAX_GROUP]>,
}

impl<'a, T: Real> Packets<'a, T> {
    /// Packets for a batch that the goal [suits](Goal::suits), if a tile of it has use for them.
    pub fn for_tile(batch: &'a Batch<'a, T>, goal: Goal<'a, T>, tile: &[QueryRef]) -> Option<Self> {
        let context = batch.context;
        let grouping = Grouping::new(lanes_of(context.token)?, context.tree.points);
        if !grouping.finds_any(tile) {
            return None;
        }
        Some(Self {
            batch,
            grouping,
            search: match goal {
                Goal::Nearest(writer) => Search::Nearest(NearestSearch::new(batch, writer)),
                Goal::Radius(outputs) => Search::Radius(RadiusSearch::new(batch, outputs)),
            },
            pool: Pool::new(context),
            budget: Budget::new(goal, context.tree.columns, grouping.lanes),
            ordered: vec![],
            is_left: vec![],
            groups: vec![],
            points: Box::new([[T::ZERO; MAX_COLUMNS]; MAX_GROUP]),
            offsets: Box::new([[0.0; MAX_COLUMNS]; MAX_GROUP]),
        })
    }

    /// Answers what it can of a tile, and returns the other queries, in order.
    pub fn answer<'t>(&'t mut self, tile: &'t [QueryRef]) -> Result<&'t [QueryRef]> {
        if self.budget.is_spent() {
            self.budget.wait(tile.len());
            return Ok(tile);
        }
        if !self.grouping.finds_any(tile) {
            return Ok(tile);
        }
        let context = self.batch.context;
        self.grouping.cut(tile, &mut self.ordered, &mut self.groups);
        self.is_left.clear();
        self.is_left.resize(tile.len(), true);
        let mut last_end = None;
        for number in 0..self.groups.len() {
            context.progress.check()?;
            let group = self.groups[number].clone();
            if self.budget.is_spent() {
                self.budget.wait(group.len());
                continue;
            }
            if let Search::Nearest(search) = &mut self.search
                && last_end != Some(group.start)
            {
                search.forget();
            }
            last_end = Some(group.end);
            with_lanes!(context.token, simd => self.answer_group(simd, group));
        }
        let mut is_left = self.is_left.iter();
        self.ordered.retain(|_| is_left.next() == Some(&true));
        Ok(&self.ordered)
    }

    #[inline(always)]
    fn answer_group<S: Simd>(&mut self, simd: S, group: Range<usize>) {
        let (batch, lanes) = (self.batch, self.grouping.lanes);
        let empty = Region::empty(batch.context.metric, batch.queries.columns);
        let region = match batch.queries.columns {
            2 => self.gather::<2>(group.clone(), empty),
            3 => self.gather::<3>(group.clone(), empty),
            _ => self.gather::<MAX_COLUMNS>(group.clone(), empty),
        };
        self.pool.begin(region);
        let mut order: [u8; MAX_GROUP] = std::array::from_fn(|number| number as u8);
        // The tree's own points are already split down to leaves.
        let part = match batch.is_own && group.len().is_multiple_of(LEAF) {
            true => LEAF,
            false => group.len(),
        };
        for numbers in order[..group.len()].chunks_mut(part) {
            split(simd, &self.offsets, numbers);
        }

        let mut packet = Packet::new(empty);
        // Where each lane's query is in the tile.
        let mut members = [0; MAX_LANES];
        let mut next = group.end;
        for numbers in order[..group.len()].chunks(lanes) {
            self.prefetch(next, lanes);
            next += lanes;
            let queries = &self.ordered[group.clone()];
            packet.clear();
            for number in numbers.iter().map(|&number| usize::from(number)) {
                let query = queries[number].query();
                let limit = batch.limit(query);
                if !matches!(&self.search, Search::Radius(search) if !search.takes(query, limit)) {
                    members[packet.len] = group.start + number;
                    packet.push(query, &self.points[number], limit);
                }
            }
            let home = queries[usize::from(numbers[0])].home();
            let open = match &mut self.search {
                Search::Nearest(search) => search.search(simd, &packet, home, &mut self.pool),
                Search::Radius(search) => search.search(simd, &packet, &mut self.pool),
            };
            for lane in set_bits(packet.lanes() & !open) {
                self.is_left[members[lane]] = false;
                self.pool.effort.answered += 1;
            }
            let effort = &mut self.pool.effort;
            effort.queries += numbers.len();
            // A pool that fails the first packet is likely to fail the others.
            if effort.answered == 0 || self.budget.credit_after(effort) < 0.0 {
                break;
            }
        }
        // All of them were split, even if some were not searched.
        self.pool.effort.queries = group.len();
        self.book();
    }

    /// Prefetches `count` queries of the tile, from `first` on, as far as it has them.
    #[inline(always)]
    fn prefetch(&self, first: usize, count: usize) {
        let queries = self.batch.queries;
        for later in self.ordered.iter().skip(first).take(count) {
            let start = (queries.values.as_ptr()).wrapping_add(later.query() * queries.columns);
            prefetch(start);
            prefetch(start.wrapping_add(queries.columns - 1));
            if let Search::Radius(search) = &self.search {
                search.prefetch(later.query());
            }
        }
    }

    /// Copies the queries of a group, and returns their region.
    #[inline(always)]
    fn gather<const COLUMNS: usize>(
        &mut self,
        group: Range<usize>,
        mut region: Region<T>,
    ) -> Region<T> {
        let all = self.batch.queries.values.as_chunks::<COLUMNS>().0;
        let queries = &self.ordered[group];
        for (query, point) in queries.iter().zip(&mut *self.points) {
            point[..COLUMNS].copy_from_slice(&all[query.query()]);
        }
        // A loop of its own, since a vector that is loaded just after its parts were stored stalls.
        let origin = self.points[0];
        for (point, offset) in self.points[..queries.len()].iter().zip(&mut *self.offsets) {
            region.include(point);
            for column in 0..MAX_COLUMNS {
                offset[column] = (point[column] - origin[column]).widen() as f32;
            }
        }
        region
    }

    /// Books the work of a group.
    fn book(&mut self) {
        let effort = std::mem::take(&mut self.pool.effort);
        self.budget.book(&effort);
        let stats = self.batch.context.stats;
        let distances = effort.leaves_scanned * LEAF + effort.candidates * self.grouping.lanes;
        stats.add(Counter::BoxesTested, effort.boxes_tested as u64);
        stats.add(Counter::DistancesComputed, distances as u64);
    }
}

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

use fearless_simd::prelude::*;

use super::budget::Budget;
use super::goal::Goal;
use super::groups::Grouping;
use super::lanes::{MAX_COLUMNS, lanes_of, with_lanes};
use super::nearest::NearestSearch;
use super::packet::Packet;
use super::pool::Pool;
use super::radius::RadiusSearch;
use super::split::{MAX_GROUP, encode, number_of, split};
use crate::query::{Batch, QueryRef};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::simd::{extent, prefetch};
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
    /// The queries of a group: their coordinates, their codes in order, and their packets.
    columns: Box<[[T; MAX_GROUP]; MAX_COLUMNS]>,
    codes: Box<[u32; MAX_GROUP]>,
    packets: Vec<Packet<T>>,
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
            columns: Box::new([[T::ZERO; MAX_GROUP]; MAX_COLUMNS]),
            codes: Box::new([0; MAX_GROUP]),
            packets: vec![],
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
        let lanes = S::u32s::LEN;
        match self.batch.queries.columns {
            2 => self.arrange::<S, 2>(simd, group.clone()),
            3 => self.arrange::<S, 3>(simd, group.clone()),
            _ => self.arrange::<S, MAX_COLUMNS>(simd, group.clone()),
        }
        for number in 0..group.len().div_ceil(lanes) {
            self.prefetch(group.end + number * lanes, lanes);
            let packet = &self.packets[number];
            let codes = &self.codes[number * lanes..][..lanes];
            let member = |lane: usize| group.start + number_of(codes[lane]);
            let home = self.ordered[member(0)].home();
            let open = match &mut self.search {
                Search::Nearest(search) => search.search(simd, packet, home, &mut self.pool),
                Search::Radius(search) => search.search(simd, packet, &mut self.pool),
            };
            for lane in 0..packet.queries.len {
                self.is_left[member(lane)] = open >> lane & 1 != 0;
            }
            let effort = &mut self.pool.effort;
            effort.queries += packet.queries.len;
            effort.answered += packet.queries.len - open.count_ones() as usize;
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

    /// Splits a group into packets, and gives the pool its region.
    #[inline(always)]
    fn arrange<S: Simd, const COLUMNS: usize>(&mut self, simd: S, group: Range<usize>) {
        let (batch, lanes) = (self.batch, S::u32s::LEN);
        let (queries, columns) = (&self.ordered[group], &mut *self.columns);
        let all = batch.queries.values.as_chunks::<COLUMNS>().0;
        let padded = queries.len().next_multiple_of(lanes).min(MAX_GROUP);
        for number in 0..padded {
            let point = &all[queries[number.min(queries.len() - 1)].query()];
            for (column, &x) in columns.iter_mut().zip(point) {
                column[number] = x;
            }
        }
        let mut region = self.pool.group;
        for (column, values) in columns[..COLUMNS].iter().enumerate() {
            (region.low[column], region.high[column]) = extent(simd, &values[..padded]);
        }
        self.pool.begin(region);

        let codes = &mut self.codes[..padded];
        encode::<T, COLUMNS>(columns, &region, queries.len(), codes);
        // The tree's own points are already split down to leaves.
        let part = match batch.is_own && queries.len().is_multiple_of(LEAF) {
            true => LEAF,
            false => padded,
        };
        if part > lanes {
            (codes.chunks_mut(part)).for_each(|codes| split(simd, COLUMNS, codes));
        }
        if self.packets.len() < padded / lanes {
            self.packets.resize(padded / lanes, Packet::EMPTY);
        }
        for (packet, codes) in (self.packets.iter_mut()).zip(codes[..queries.len()].chunks(lanes)) {
            for (lane, &code) in codes.iter().enumerate() {
                let number = number_of(code);
                for (into, from) in packet.columns.iter_mut().zip(&columns[..COLUMNS]) {
                    into[lane] = from[number];
                }
            }
            let numbers = codes.iter().map(|&code| queries[number_of(code)].query());
            packet.queries.fill(batch, numbers);
        }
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

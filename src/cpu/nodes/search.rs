//! Takes a tile of ordered queries through the second tree, as the buffered traversal does.
//!
//! ```text
//! ascend(level, queries):
//!     for each node at this level, with the queries whose home is under it:
//!         if level is 0: search it as their home
//!         else: ascend(level - 1, those queries), and visit the node's other children
//! visit(node, queries):
//!     for each child, with the queries whose radius reaches its box:
//!         sift it if it has codes, or else visit it
//! ```
//!
//! A query is abandoned as soon as the codes cannot serve it: if its radius leaves the ball or
//! outgrows a grid, or if too many points pass, as they do among duplicates.

use std::ops::Range;

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::axes::MAX_AXES;
use super::home::Home;
use super::meter::Meter;
use super::queries::Queries;
use super::sieve::{self, Sieve};
use super::table::{Node, NodeCodes};
use crate::cpu::codes::RUN;
use crate::cpu::distance::{Distance, Euclidean};
use crate::cpu::tile_search::GROUP;
use crate::cpu::traverse::{ActiveQueries, Level, nearest_first};
use crate::query::{Batch, Collector, QueryRef};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::Array;
use crate::support::simd::{at_most, prefetch_start, vectorized};
use crate::tree::{BoxColumn, NODE_SPLITS, WIDTH};

/// So many points of a leaf may pass without counting against a query's allowance.
const FREE_PAIRS: usize = 8;

/// One thread's space for tiles.
pub(super) struct Scratch<'a, T: Real> {
    pub queries: Queries<'a, T>,
    identity: Vec<u32>,
    sieve: Array<Sieve>,
    home: Array<Home>,
    meter: Meter<T>,
}

impl<'a, T: Real> Scratch<'a, T> {
    pub fn new(codes: &'a NodeCodes, queries: usize, columns: usize) -> Result<Self> {
        Ok(Self {
            queries: Queries::new(&codes.axes, queries, columns)?,
            identity: ActiveQueries::identity(queries),
            sieve: Array::zeroed(1)?,
            home: Array::zeroed(1)?,
            meter: Meter::new(columns)?,
        })
    }
}

pub(super) struct NodeSearch<'a, 's, S, T: Real> {
    simd: S,
    batch: &'a Batch<'a, T>,
    codes: &'a NodeCodes,
    tile: &'a [QueryRef],
    collector: &'a mut dyn Collector<T>,
    queries: &'a mut Queries<'s, T>,
    identity: &'a [u32],
    sieve: &'a mut Sieve,
    home: &'a mut Home,
    meter: &'a mut Meter<T>,
    pub boxes_tested: usize,
    pub leaves_tested: usize,
}

impl<'a, 's, S: Simd, T: Real> NodeSearch<'a, 's, S, T> {
    /// The scratch space must have loaded the tile.
    pub fn new(
        simd: S,
        (batch, tile): (&'a Batch<'a, T>, &'a [QueryRef]),
        codes: &'a NodeCodes,
        collector: &'a mut dyn Collector<T>,
        scratch: &'a mut Scratch<'s, T>,
    ) -> Self {
        Self {
            simd,
            batch,
            codes,
            tile,
            collector,
            queries: &mut scratch.queries,
            identity: &scratch.identity,
            sieve: &mut scratch.sieve[0],
            home: &mut scratch.home[0],
            meter: &mut scratch.meter,
            boxes_tested: 0,
            leaves_tested: 0,
        }
    }

    /// Gives the collector all hits of the queries that it does not abandon. Without a `k`, thresholds
    /// never fall, so no node is a home. `levels` are those above the nodes of codes.
    pub fn run(&mut self, k: Option<usize>, levels: &mut [Level<f32>]) {
        let all = 0..self.tile.len();
        if let Some(k) = k {
            return self.ascend(all, levels, k);
        }
        self.visit(
            0,
            ActiveQueries::new(self.identity, all.len()),
            levels,
            false,
        );
    }

    /// Searches the node over the home of each of some `slots`, at the last of `levels`.
    fn ascend(&mut self, mut slots: Range<usize>, levels: &mut [Level<f32>], k: usize) {
        let (height, shift) = (levels.len(), NODE_SPLITS * (levels.len() + 1));
        while !slots.is_empty() && !self.batch.context.progress.is_cancelled() {
            let node = self.tile[slots.start].home() >> shift;
            let len =
                self.tile[slots.clone()].partition_point(|query| query.home() >> shift == node);
            let at_home = slots.start..slots.start + len;
            if height == 0 {
                self.search_home(node, at_home, k);
            } else {
                self.ascend(at_home, &mut levels[..height - 1], k);
                self.visit(
                    node,
                    ActiveQueries::new(&self.identity[slots.start..], len),
                    levels,
                    true,
                );
            }
            slots.start += len;
        }
    }

    /// Searches a node whose level is the last of `levels`. Queries that are `ascending` have already
    /// searched the child over their home.
    #[inline(never)]
    fn visit(
        &mut self,
        node: usize,
        active: ActiveQueries,
        levels: &mut [Level<f32>],
        ascending: bool,
    ) {
        vectorized!(self.simd, {
            let (here, below) = levels.split_last_mut().expect("a node has a level");
            let slots = active.queries();
            let boxes = self.codes.boxes(below.len(), node);
            self.test_boxes(boxes, active, here.wanted);
            if ascending {
                let shift = NODE_SPLITS * (below.len() + 1);
                for (wanted, query) in here
                    .wanted
                    .iter_mut()
                    .zip(&self.tile[slots[0] as usize..][..slots.len()])
                {
                    *wanted &= !(1 << ((query.home() >> shift) % WIDTH));
                }
            }
            // The middle query stands for all in the order of the children.
            let middle = &self.queries.rotated[slots[slots.len() / 2] as usize][..];
            let [min_keys] =
                Euclidean::<0>(boxes.len()).min_keys(self.simd, boxes, [middle], |_| 0.0);
            for child in nearest_first(here.wanted_by_any(self.simd, slots.len()), &min_keys) {
                let len = here.select(self.simd, child, slots.len(), active.padded);
                let (child, buffer) = (node * WIDTH + child, ActiveQueries::new(here.buffer, len));
                match below.is_empty() {
                    _ if self.batch.context.progress.is_cancelled() => return,
                    true => self.search_node(child, buffer.queries()),
                    false => self.visit(child, buffer, below, false),
                }
            }
        })
    }

    /// Sets a bit in `wanted` for each box that a query's radius reaches. That of an absent child is
    /// infinitely far, and only an abandoned query has an infinite radius.
    #[inline(never)]
    fn test_boxes(&mut self, boxes: &[BoxColumn<f32>], active: ActiveQueries, wanted: &mut [u32]) {
        self.boxes_tested += active.len * WIDTH;
        vectorized!(self.simd, {
            let (simd, radius) = (self.simd, self.queries.radius);
            let rotated = &self.queries.rotated[..];
            let thresholds = &self.queries.thresholds[..rotated.len()];
            let boxes = &boxes[..boxes.len().min(MAX_AXES)];
            // The lists have room for a whole last group, whose other slots are stale.
            let groups = active.padded.as_chunks::<GROUP>().0[..active.len.div_ceil(GROUP)].iter();
            for (slots, wanted) in groups.zip(wanted.as_chunks_mut::<GROUP>().0) {
                let mut rows = [&[][..]; GROUP];
                let mut keys = [T::ZERO; GROUP];
                for q in 0..GROUP {
                    rows[q] = &rotated[slots[q] as usize][..];
                    keys[q] = T::key(thresholds[slots[q] as usize]);
                }
                let min_keys = Euclidean::<0>(boxes.len()).min_keys(simd, boxes, rows, |_| 0.0);
                let radii = radius.of_keys(&keys);
                for q in 0..GROUP {
                    wanted[q] = at_most(simd, &min_keys[q], radii[q] * radii[q]);
                }
            }
        })
    }

    fn search_node(&mut self, number: usize, slots: &[u32]) {
        let node = self.codes.node(number);
        prefetch_start(std::slice::from_ref(node.grid), 2);
        prefetch_start(node.sides, 2 * sieve::MAX_WORDS);
        self.boxes_tested += slots.len() * WIDTH;
        for slots in slots.chunks(sieve::CAPACITY) {
            self.sieve.load(self.simd, node, slots, self.queries);
            let abandon = |slot| self.queries.abandon(slot);
            self.leaves_tested += self
                .sieve
                .sift(self.simd, node, self.meter.passed(), abandon);
            self.measure_passed(number, slots);
        }
    }

    fn search_home(&mut self, number: usize, slots: Range<usize>, k: usize) {
        let node = self.codes.node(number);
        self.leaves_tested += slots.len() * WIDTH;
        let mut upcoming = self.meter.upcoming(self.codes, number, slots.len());
        for slots in self.identity[slots.clone()].chunks(sieve::CAPACITY) {
            self.sieve.load(self.simd, node, slots, self.queries);
            for (run, slots) in slots.chunks(RUN).enumerate() {
                self.home
                    .begin(self.simd, node, self.sieve, (run, k), &mut upcoming);
                self.widen_cuts(number, run, slots);
            }
        }
        for slot in slots {
            if !self.queries.is_in_ball(slot) {
                self.queries.abandon(slot);
            }
        }
    }

    /// Measures the home node's points for a `run` of the sieve's queries, until none is left within a limit.
    #[inline(never)]
    fn widen_cuts(&mut self, number: usize, run: usize, slots: &[u32]) {
        vectorized!(self.simd, {
            let (node, first) = (self.codes.node(number), slots[0] as usize);
            let real = (1 << slots.len()) - 1;
            self.home.cap(self.home_limits(node, run, first));
            let mut lanes = real;
            while lanes != 0 {
                self.home.list(self.simd, first, lanes, self.meter.passed());
                self.measure_passed(number, slots);
                lanes = self.home.raise(self.home_limits(node, run, first)) & real;
            }
        })
    }

    /// The limits of a run of the sieve's queries, from the `first` slot on.
    #[inline(always)]
    fn home_limits(&self, node: Node, run: usize, first: usize) -> i32x16<S> {
        let thresholds = &self.queries.thresholds[first..][..RUN];
        let radii = self
            .queries
            .radius
            .of_keys::<RUN>(&std::array::from_fn(|lane| T::key(thresholds[lane])));
        self.sieve
            .limits(node, run, f32x16::simd_from(self.simd, radii))
    }

    /// Gives the collector all pairs that have passed in a node, whose queries are among some `slots`.
    #[inline(never)]
    fn measure_passed(&mut self, node: usize, slots: &[u32]) {
        let (batch, tile) = (self.batch, self.tile);
        let filter = batch.context.points.filter;
        let mut rounds = FREE_PAIRS;
        while self.meter.passed().len > 0 {
            let points = (self.codes, batch.context.tree, node);
            self.meter
                .measure(self.simd, &self.queries.coordinates, points, &mut rounds);
            if !filter.is_open() {
                self.meter
                    .retain(|slot, row| filter.allows(batch.caller_row(tile[slot].query()), row));
            }
            let pairs = self.meter.pairs(slots);
            self.collector.take(pairs, &mut self.queries.thresholds);
            if rounds == 0 {
                self.meter
                    .passed()
                    .retain(|slot, pairs| self.queries.charge(slot, pairs));
                rounds = usize::MAX;
            }
        }
    }
}

//! One thread's use of node codes: it answers what it can of each tile.

use fearless_simd::prelude::*;

use super::axes::{MAX_AXES, Packet};
use super::queries::Queries;
use super::search::{NodeSearch, Scratch};
use super::table::NodeCodes;
use crate::cpu::codes::has_codes;
use crate::cpu::traverse::Buffers;
use crate::query::{Batch, Collect, Collector, Homes, QueryRef, abandoned};
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::matrix::Matrix;
use crate::support::simd::{Token, dispatch};
use crate::support::stats::{Counter, LapTimer};
use crate::tree::LEAF;

pub(in crate::cpu) struct NodeEngine<'a, T: Real> {
    batch: &'a Batch<'a, T>,
    search: &'a dyn Collect<T>,
    codes: &'a NodeCodes,
    collector: Box<dyn Collector<T> + 'a>,
    scratch: Scratch<'a, T>,
    buffers: Buffers<f32>,
}

impl<'a, T: Real> NodeEngine<'a, T> {
    pub fn bytes_per_query(codes: &NodeCodes, columns: usize) -> usize {
        Queries::<T>::bytes_per_query(columns) + Buffers::<f32>::bytes_per_query(codes.levels.len())
    }

    /// An engine for tiles of up to `size` queries.
    pub fn new(
        batch: &'a Batch<'a, T>,
        search: &'a dyn Collect<T>,
        codes: &'a NodeCodes,
        size: usize,
    ) -> Result<Self> {
        Ok(Self {
            batch,
            search,
            codes,
            collector: search.collector(batch, size)?,
            buffers: Buffers::new(size, codes.levels.len())?,
            scratch: Scratch::new(codes, size, batch.queries.columns)?,
        })
    }

    /// Adds the queries that it does not answer to those `left`, with their homes in the index's tree.
    pub fn answer(
        &mut self,
        mut rest: &[QueryRef],
        left: &mut Vec<QueryRef>,
        timer: &mut LapTimer,
    ) -> Result<()> {
        let (batch, context) = (self.batch, self.batch.context);
        let needs = self.search.requirements();
        while !rest.is_empty() {
            let tile;
            (tile, rest) = rest.split_at(self.collector.begin(rest)?);
            dispatch!(context.token, simd => if has_codes(simd) {
                self.scratch.queries.load(simd, batch, tile, needs);
                let mut search = NodeSearch::new(simd, (batch, tile), self.codes, &mut *self.collector, &mut self.scratch);
                search.run(needs.k, &mut self.buffers.levels());
                context.stats.add(Counter::BoxesTested, search.boxes_tested as u64);
                context.stats.add(Counter::DistancesComputed, (search.leaves_tested * LEAF) as u64);
            });
            // A cancelled traversal stops early, so its hits are incomplete.
            context.progress.check()?;
            timer.lap(context.stats, Counter::Search);
            let (queries, left_before) = (&mut self.scratch.queries, left.len());
            for (slot, query) in tile.iter().map(|query| query.query()).enumerate() {
                if queries.rotated[slot][0].is_nan() {
                    queries.thresholds[slot] = abandoned::<T>();
                    left.push(QueryRef::new(
                        context.tree.home(batch.queries.row(query)),
                        query,
                    ));
                }
            }
            self.collector
                .finish(tile, &queries.thresholds[..tile.len()]);
            context.advance(tile.len() - (left.len() - left_before), needs.passes);
            timer.lap(context.stats, Counter::Aggregation);
        }
        Ok(())
    }
}

impl<T: Real> Homes<T> for NodeCodes {
    fn depth(&self) -> usize {
        self.depth()
    }

    fn find(&self, token: Token, queries: Matrix<T>, homes: &mut [usize]) {
        dispatch!(token, simd => self.find_homes(simd, queries, homes));
    }
}

impl NodeCodes {
    #[inline(always)]
    fn find_homes<S: Simd, T: Real>(&self, simd: S, queries: Matrix<T>, homes: &mut [usize]) {
        /// One descent is a chain of dependent loads, so this many go down a level at a time.
        const GROUP: usize = 32;
        let (lanes, splits) = (S::f32s::LEN, &self.splits[..]);
        let mut packet = Packet::new();
        let mut rotated = [[0.0; GROUP]; MAX_AXES];
        let groups = queries.values.chunks(GROUP * queries.columns);
        for (group, homes) in groups.zip(homes.chunks_mut(GROUP)) {
            for (number, rows) in group.chunks(lanes * queries.columns).enumerate() {
                for (lane, row) in rows.chunks_exact(queries.columns).enumerate() {
                    self.axes.put(row.iter().copied(), lane, &mut packet);
                }
                let into = &mut rotated.as_flattened_mut()[number * lanes..];
                self.axes
                    .rotate(simd, &packet, self.split_axes.div_ceil(2), into, GROUP);
            }
            let mut places = [1; GROUP];
            for _ in 0..self.depth() {
                for (query, place) in places.iter_mut().enumerate() {
                    let split = splits[*place];
                    let x = rotated[split.axis as usize % MAX_AXES][query];
                    *place = 2 * *place + usize::from(x > split.value);
                }
            }
            for (home, place) in homes.iter_mut().zip(&places) {
                *home = place - splits.len();
            }
        }
    }
}

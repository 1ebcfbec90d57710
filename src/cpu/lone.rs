//! The k nearest of queries that lie too far apart to share any work.
//!
//! Such a query mostly waits for memory, and its call may be a microsecond long. So this path asks
//! for memory early, and allocates nothing.

use fearless_simd::Simd;

use super::list::{self, EMPTY};
use super::measure::{Measure, with_measure};
use super::nodes::{Nodes, bits};
use super::seed::Seeder;
use crate::answers::Answers;
use crate::float::Real;
use crate::search::Search;
use crate::simd::{at_most, dispatch, vectorized};
use crate::stats::Counter;
use crate::tree::{LEAF, NODE_SPLITS, Placed, WIDTH};

pub(super) const LARGEST_K: usize = 32;
/// Queries whose memory is on its way while one is searched.
const AHEAD: usize = 2;
const PREFETCHED_BYTES: usize = 16 << 10;

/// Answers each of the `placed` queries on its own. The search has no mask.
pub(super) fn answer_each<T: Real>(search: &Search<T>, answers: &Answers<T>, placed: &[Placed]) {
    dispatch!(search.token, simd => with_measure!(search, measure => {
        answer_with(simd, measure, search, answers, placed);
    }));
}

#[inline(never)]
fn answer_with<S: Simd, T: Real>(
    simd: S,
    measure: impl Measure<T>,
    search: &Search<T>,
    answers: &Answers<T>,
    placed: &[Placed],
) {
    vectorized!(simd, {
        let (k, nodes) = (answers.k, Nodes::new(search.tree));
        let mut seeder = Seeder::new(search, k);
        let mut room = [EMPTY; 2 * LARGEST_K];
        let mut lone = Lone {
            simd,
            measure,
            nodes,
            search,
            k,
            query: &[],
            list: &mut room[..list::places(k, search.token) * list::words::<T>()],
            worst: T::ZERO.candidate(0),
            visited: [0; 2],
        };
        let (mut keys, mut rows) = ([T::ZERO; LARGEST_K], [0; LARGEST_K]);
        for step in 0..placed.len() + AHEAD {
            if let Some(later) = placed.get(step) {
                seeder
                    .leaves_near(later.home())
                    .for_each(|leaf| nodes.prefetch_leaf(simd, leaf));
                nodes.prefetch_boxes(simd, 0, later.home() / WIDTH);
                answers.prefetch(simd, search, later.row());
            }
            let Some(placed) = placed.get(step.wrapping_sub(AHEAD)) else {
                continue;
            };
            let (query, home) = (placed.row(), placed.home());
            lone.query = search.queries.row(query);
            lone.list.fill(EMPTY);
            lone.worst = seeder.first_worst(simd, measure, lone.query, home, search.limit(query));
            for level in 0..nodes.height() {
                let child = home >> (NODE_SPLITS * level);
                lone.visit(
                    level,
                    child / WIDTH,
                    u32::from(level > 0) << (child % WIDTH),
                );
            }
            list::unpack(lone.list, &mut keys, &mut rows);
            answers.deliver(search, query, &keys[..k], &rows[..k]);
        }
        let [nodes, leaves] = lone.visited;
        search
            .stats
            .add(Counter::BoxesTested, (nodes * WIDTH) as u64);
        search.stats.add(
            Counter::DistancesComputed,
            (leaves * LEAF + placed.len() * seeder.points()) as u64,
        );
    });
}

struct Lone<'a, S, T: Real, M> {
    simd: S,
    measure: M,
    nodes: Nodes<'a, T>,
    search: &'a Search<'a, T>,
    k: usize,
    query: &'a [T],
    list: &'a mut [f64],
    worst: T::Candidate,
    /// Nodes and leaves.
    visited: [usize; 2],
}

impl<S: Simd, T: Real, M: Measure<T>> Lone<'_, S, T, M> {
    /// Searches a node, but for the children whose bits are in `done`.
    #[inline(never)]
    fn visit(&mut self, level: usize, node: usize, done: u32) {
        vectorized!(self.simd, {
            let (simd, nodes, radius) = (self.simd, self.nodes, T::key(self.worst));
            let boxes = nodes.boxes(level, node, self.measure.columns());
            let [bounds] = self
                .measure
                .box_bounds(simd, boxes, [self.query], |_| radius);
            let mut children = at_most(simd, &bounds, radius) & nodes.children(level, node) & !done;
            self.visited[0] += 1;
            // A long stretch of leaves comes fastest in its own order, which the processor foresees.
            let stretch = children.count_ones() as usize * LEAF * size_of_val(self.query);
            let is_streamed = level == 0 && stretch > PREFETCHED_BYTES;
            for child in bits(children).filter(|_| !is_streamed) {
                match level {
                    0 => nodes.prefetch_leaf(simd, node * WIDTH + child),
                    _ => nodes.prefetch_boxes(simd, level - 1, node * WIDTH + child),
                }
            }
            let next = |children| match is_streamed {
                true => bits(children).next(),
                false => bits(children).min_by_key(|&child| bounds[child].pattern()),
            };
            while let Some(child) = next(children).filter(|_| !self.search.progress.is_cancelled())
            {
                children ^= 1 << child;
                let (bound, radius) = (bounds[child], T::key(self.worst));
                let loses_ties = || nodes.lowest_rows(level, node)[child] >= T::row(self.worst);
                if bound > radius || (bound == radius && loses_ties()) {
                    continue;
                }
                match level {
                    0 => self.measure_leaf(node * WIDTH + child),
                    _ => self.visit(level - 1, node * WIDTH + child, 0),
                }
            }
        });
    }

    #[inline(always)]
    fn measure_leaf(&mut self, leaf: usize) {
        let (cells, radius) = (
            self.nodes.leaf(leaf, self.measure.columns()),
            T::key(self.worst),
        );
        let [keys] = self
            .measure
            .leaf_keys(self.simd, cells, [self.query], |_| radius);
        let (rows, list) = (&self.nodes.rows[leaf], &mut *self.list);
        for lane in bits(at_most(self.simd, &keys, radius)) {
            list::insert(self.simd, list, keys[lane], rows[lane]);
        }
        self.worst = self.worst.min(list::candidate::<T>(list, self.k - 1));
        self.visited[1] += 1;
    }
}

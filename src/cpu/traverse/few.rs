//! Finds the points within the limits of a few queries, with no set-up.
//!
//! ```text
//! visit(node):
//!     for each child whose min key is within the limit:
//!         visit(child), or if it is a leaf hand over its hits
//! ```
//!
//! It gives up on whatever is not short and plain. The buffered traversal then answers.

use fearless_simd::Simd;

use crate::cpu::distance::{Distance, with_distance};
use crate::query::{Batch, Collect, Collector, HitQueue, QueryRef, RowFilter};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::simd::{at_most, dispatch, set_bits, vectorized};
use crate::support::stats::Counter;
use crate::tree::{Converted, LEAF, TreeView, WIDTH};

/// More queries are worth ordering.
pub(crate) const MAX_QUERIES: usize = 32;
/// A search that measures more coordinates is worth threads, and must notice when it is cancelled.
const MAX_WORK: usize = 1 << 18;

/// The unordered hits of each query in turn, unless it gave up. Their number goes to the query's
/// row of `counts`.
#[inline(always)]
pub(crate) fn list_few<T: Real>(batch: &Batch<T>, counts: &mut [i64]) -> Option<Vec<T::Candidate>> {
    let mut hits = Vec::with_capacity(1024 / size_of::<T::Candidate>());
    search(batch, Sink::List(&mut hits, counts)).then_some(hits)
}

/// Runs a search that has no k, and returns whether it did.
pub(in crate::cpu) fn collect_few<T: Real>(
    batch: &Batch<T>,
    task: &dyn Collect<T>,
) -> Result<bool> {
    let tile = Vec::from_iter((0..batch.len()).map(|query| QueryRef::new(0, query)));
    let mut collector = task.collector(batch, tile.len())?;
    if collector.begin(&tile)? < tile.len() {
        return Ok(false);
    }
    let limits = (0..batch.len()).map(|query| batch.limit(query).max(T::ZERO));
    let mut thresholds = Vec::from_iter(limits.map(|limit| limit.candidate(NO_ROW)));
    let mut queue = HitQueue::new();
    let is_done = search(
        batch,
        Sink::Collector(&mut *collector, &mut queue, &mut thresholds),
    );
    if is_done {
        collector.finish(&tile, &thresholds);
        (batch.context).advance(batch.len(), task.requirements().passes);
        batch.context.stats.add_alone(Counter::Workers, 1);
    }
    Ok(is_done)
}

/// Where the hits go.
enum Sink<'a, T: Real> {
    /// To a list, with the number of each query's in its row.
    List(&'a mut Vec<T::Candidate>, &'a mut [i64]),
    /// Through a queue, with each query's threshold.
    Collector(
        &'a mut dyn Collector<T>,
        &'a mut HitQueue<T>,
        &'a mut [T::Candidate],
    ),
}

fn search<T: Real>(batch: &Batch<T>, sink: Sink<T>) -> bool {
    let context = batch.context;
    let is_euclidean = context.metric.is_euclidean();
    dispatch!(context.token, simd => with_distance!(context, is_euclidean, distance => {
        let mut search = Search {
            simd,
            distance,
            tree: context.tree,
            converted: Converted::new(),
            filter: context.points.filter,
            number: 0,
            own_row: 0,
            query: &[],
            limit: T::ZERO,
            sink,
            nodes: 0,
            leaves: 0,
        };
        for number in 0..batch.len() {
            let query = &batch.queries.row(number)[..Distance::<T>::columns(distance)];
            let limit = batch.limit(number);
            // An infinite limit would let the padding through.
            let is_plain = query.iter().all(|x| x.abs() < T::INF)
                && limit < context.plain_keys.end
                && context.fault_within(query, limit).is_none()
                && context.fault_within(query, limit.min(T::ZERO)).is_none();
            if !is_plain {
                return false;
            }
            search.number = number;
            search.own_row = batch.caller_row(number);
            search.query = query;
            search.limit = limit;
            for tree in context.points.trees {
                search.tree = tree;
                if !search.visit(tree.height() - 1, 0) {
                    return false;
                }
            }
        }
        context.stats.add_alone(Counter::BoxesTested, (search.nodes * WIDTH) as u64);
        context.stats.add_alone(Counter::DistancesComputed, (search.leaves * LEAF) as u64);
        true
    }))
}

struct Search<'a, 's, S, T: Real, D> {
    simd: S,
    distance: D,
    tree: &'a TreeView<'a, T>,
    converted: Converted<T>,
    filter: RowFilter<'a>,
    /// The query's place in the batch, and in the caller's arrays.
    number: usize,
    own_row: usize,
    query: &'a [T],
    limit: T,
    sink: Sink<'s, T>,
    nodes: usize,
    leaves: usize,
}

impl<S: Simd, T: Real, D: Distance<T>> Search<'_, '_, S, T, D> {
    /// Returns false if it gave up.
    #[inline(never)]
    fn visit(&mut self, mut level: usize, mut node: usize) -> bool {
        vectorized!(self.simd, {
            let simd = self.simd;
            let limit = self.limit;
            let columns = self.distance.columns();
            let query = &self.query[..columns];
            loop {
                let boxes = (self.tree).boxes(simd, (level, node), columns, &mut self.converted);
                let [min_keys] = (self.distance).min_keys(simd, boxes, [query], |_| limit);
                let children = at_most(simd, &min_keys, limit) & self.tree.children(level, node);
                self.nodes += 1;
                if (self.leaves + self.nodes) * LEAF * columns > MAX_WORK {
                    return false;
                } else if level == 0 {
                    for leaf in set_bits(children).map(|child| node * WIDTH + child) {
                        let points = self.tree.leaf(simd, leaf, columns, &mut self.converted);
                        let [keys] = (self.distance).leaf_keys(simd, points, [query], |_| limit);
                        self.hand_over(leaf, &keys);
                    }
                    return true;
                } else if children == 0 {
                    return true;
                }
                // Most nodes have one child to visit, which then needs no call.
                for child in set_bits(children & (children - 1)) {
                    if !self.visit(level - 1, node * WIDTH + child) {
                        return false;
                    }
                }
                node = node * WIDTH + children.trailing_zeros() as usize;
                level -= 1;
            }
        })
    }

    /// Hands over the hits among a leaf's `keys`.
    #[inline(always)]
    fn hand_over(&mut self, leaf: usize, keys: &[T; LEAF]) {
        let rows = &self.tree.leaf_rows()[leaf];
        let mut lanes = at_most(self.simd, keys, self.limit);
        if !self.filter.is_open() {
            lanes = (self.filter).lanes(self.simd, self.own_row as u32, rows, lanes);
        }
        self.leaves += 1;
        match &mut self.sink {
            Sink::List(hits, counts) => {
                counts[self.own_row] += i64::from(lanes.count_ones());
                hits.extend((0..lanes.count_ones()).map(|_| {
                    let lane = lanes.trailing_zeros() as usize % LEAF;
                    lanes &= lanes.wrapping_sub(1);
                    keys[lane].candidate(rows[lane])
                }));
            }
            Sink::Collector(collector, queue, thresholds) if lanes != 0 => {
                queue.push(leaf, &[self.number as u32], &[*keys], [lanes]);
                collector.flush(queue, self.tree.leaf_rows(), thresholds);
            }
            Sink::Collector(..) => {}
        }
    }
}

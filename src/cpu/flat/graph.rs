//! The k nearest of all points of a wide table among themselves, with each pair tested once.
//!
//! ```text
//! cut the tree's order into blocks
//! for each block: scan it for its own points, which gives them thresholds, and set some aside
//! sort the blocks by their typical threshold, widest first
//! for each block, as a tile of queries:
//!     for each later block, nearest first:
//!         find the pairs within the threshold of either point, and offer them to both
//! write each point's list
//! search for the neighbours of those set aside, as for any queries
//! ```
//!
//! 1. Threads need no schedule. A threshold is read without a lock, since an old one only lets more
//!    pairs pass, and a block's lists are locked just for one leaf's offers.
//! 2. A list ends as the k least (key, row) of all offers, in whatever order those came.
//! 3. Of two blocks the wider lends its grid, on which the other's radii then fit too.
//! 4. On that grid an outlier's radius would let every pair pass, and a point with k copies would be
//!    offered all its other copies. So both are set aside: they are only offered to other points.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use fearless_simd::Simd;

use super::fitting::{Survey, typical_key};
use super::wide_filter::{Visit, WideFilter};
use super::wide_scan::{Blocks, scans_by_codes};
use crate::cpu::codes::has_codes;
use crate::cpu::collect::sorted_list;
use crate::cpu::distance::Euclidean;
use crate::cpu::initial_bound::InitialBound;
use crate::metric::Frame;
use crate::query::{Batch, Context, NearestWriter, Schedule};
use crate::support::error::Result;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::matrix::Matrix;
use crate::support::memory::{Array, cast_mut};
use crate::support::parallel;
use crate::support::simd::{dispatch, prefetch, transpose_rows};
use crate::support::stats::{Counter, LapTimer};
use crate::tree::{Converted, LEAF, WIDTH};

/// The most bytes of all lists.
const MAX_LIST_BYTES: usize = 144 << 20;
/// The most bytes that the tiles of all threads take together.
const MAX_TILE_BYTES: usize = 64 << 20;
/// The most bytes of the points set aside that are searched for at once.
const MAX_ASIDE_BYTES: usize = 16 << 20;
/// The threshold of a point that is set aside. No key is within it.
const ASIDE: f64 = -1.0;
/// The points under a node of the lowest level.
const NODE: usize = WIDTH * LEAF;
/// The fewest blocks for each thread. With fewer, the first block's share is too large.
const MIN_BLOCKS: usize = 3;
/// With more neighbours, keeping sorted lists takes longer than testing each pair twice.
const MAX_K: usize = 128;
/// With more columns, an initial bound takes longer than the insertions that it saves.
const MAX_BOUNDED_COLUMNS: usize = 100;
/// The words of a list that is short.
const SHORT_LIST: usize = 32;

/// Whether a scan of this batch for the `k` nearest builds the graph, and so answers the whole call.
pub(crate) fn is_graph<T: Real>(batch: &Batch<T>, k: usize) -> bool {
    batch.is_own && batch.first == 0 && may_be_graph(batch.context, k)
}

/// Whether it does so for the first batch of the tree's own points.
pub(crate) fn may_be_graph<T: Real>(context: &Context<T>, k: usize) -> bool {
    let points = context.tree.points;
    scans_by_codes(context, Schedule::Scan, points)
        && context.points.is_whole_tree()
        && context.points.filter.is_open()
        && context.metric.ruler().frame == Frame::Stored
        && k <= MAX_K
        && points * k.next_multiple_of(8) * size_of::<T::Candidate>() <= MAX_LIST_BYTES
        && points >= MIN_BLOCKS * NODE * context.threads.count()
        && tile_bytes(context, 1) <= MAX_TILE_BYTES
}

/// The memory of all threads' tiles, if each has so many nodes.
fn tile_bytes<T: Real>(context: &Context<T>, nodes: usize) -> usize {
    let columns = context.tree.columns;
    let a_query = columns * size_of::<T>() + WideFilter::<T>::bytes_per_query(columns);
    context.threads.count() * nodes * NODE * a_query
}

struct Graph<'a, T: Real> {
    context: &'a Context<'a, T>,
    k: usize,
    blocks: Blocks,
    /// For each block, a sorted list for each of its points.
    lists: Vec<Mutex<&'a mut [f64]>>,
    /// The words in a list, and the address of the first list, for prefetching without a lock.
    words: usize,
    lists_address: usize,
    /// For each position, its limit, the key of its k-th nearest so far, or [`ASIDE`].
    thresholds: &'a [T::Slot],
    block_points: usize,
}

/// One thread's block of queries.
struct Tile<T: Real> {
    queries: Array<T>,
    filter: WideFilter<T>,
}

/// Writes the neighbours of all the tree's points. It leaves those that it sets aside to `search`.
pub(in crate::cpu) fn write_graph<T: Real>(
    context: &Context<T>,
    writer: &NearestWriter<T>,
    search: impl Fn(&Batch<T>) -> Result<()>,
) -> Result<()> {
    let tree = context.tree;
    let aside = write_most(context, writer)?;
    for positions in aside.chunks(MAX_ASIDE_BYTES / (tree.columns * size_of::<T>())) {
        let mut values = Array::zeroed(positions.len() * tree.columns)?;
        for (&position, row) in positions.iter().zip(values.chunks_exact_mut(tree.columns)) {
            tree.copy_point(position, row);
        }
        let rows = Vec::from_iter(positions.iter().map(|&position| tree.rows[position]));
        let queries = Matrix::new(&values, rows.len(), tree.columns)?;
        search(&Batch::new(context, queries, 0).in_rows(0, &rows))?;
    }
    context.is_answered.store(true, Relaxed);
    Ok(())
}

/// Returns the positions of the points that it has set aside.
fn write_most<T: Real>(context: &Context<T>, writer: &NearestWriter<T>) -> Result<Vec<usize>> {
    let (tree, k, threads) = (context.tree, writer.k, context.threads.count());
    let mut timer = LapTimer::start();
    // A larger tile shares the encoding of each leaf among more queries.
    let is_large = tree.points >= 32 * NODE * threads && tile_bytes(context, 2) <= MAX_TILE_BYTES;
    let nodes = if is_large { 2 } else { 1 };
    let words =
        dispatch!(context.token, simd => sorted_list::slots(simd, k)) * sorted_list::words::<T>();
    let mut lists = Array::zeroed(tree.points * words)?;
    lists.fill(sorted_list::EMPTY);
    let mut thresholds = Array::<T>::zeroed(tree.leaves() * LEAF)?;
    for (threshold, &row) in thresholds.iter_mut().zip(&tree.rows[..tree.points]) {
        // The result writer drops what is beyond a limit, even a negative one.
        *threshold = context.limits.get(row as usize).max(T::ZERO);
    }
    let graph = Graph {
        words,
        lists_address: lists.as_ptr().addr(),
        context,
        k,
        blocks: Blocks::new(tree, nodes),
        lists: Vec::from_iter(lists.chunks_mut(nodes * NODE * words).map(Mutex::new)),
        thresholds: cast_mut(&mut thresholds),
        block_points: nodes * NODE,
    };
    let count = graph.blocks.len();
    graph.for_each(count, |block, tile| graph.scan(block, &mut [block], tile))?;
    let aside = Vec::from_iter((0..tree.points).filter(|&position| graph.is_aside(position)));
    let mut order = Vec::from_iter(0..count);
    order.sort_by_cached_key(|&block| std::cmp::Reverse(graph.typical_key(block).to_bits()));
    // Progress counts points, so each block reports its share of all pairs.
    let answered = tree.points - aside.len();
    let done_before = |place: usize| answered - answered * (count - place).pow(2) / count.pow(2);
    graph.for_each(count, |place, tile| {
        graph.scan(order[place], &mut order[place + 1..].to_vec(), tile)?;
        context.advance(done_before(place + 1) - done_before(place), 1);
        Ok(())
    })?;
    timer.lap(context.stats, Counter::Search);
    graph.for_each(count, |block, tile| graph.write(block, writer, tile))?;
    timer.lap(context.stats, Counter::Aggregation);
    context.stats.add(Counter::Workers, threads as u64);
    Ok(aside)
}

impl<T: Real> Graph<'_, T> {
    /// Shares `count` jobs among the threads.
    fn for_each(
        &self,
        count: usize,
        job: impl Fn(usize, &mut Tile<T>) -> Result<()> + Sync,
    ) -> Result<()> {
        let columns = self.context.tree.columns;
        let outcomes = parallel::workers(self.context.threads.count(), 0..count, |numbers| {
            let mut tile = Tile {
                queries: Array::zeroed(self.block_points * columns)?,
                filter: WideFilter::new(self.block_points, columns)?,
            };
            for number in numbers {
                self.context.progress.check()?;
                job(number, &mut tile)?;
            }
            Ok(())
        });
        outcomes.into_iter().collect()
    }

    fn positions(&self, block: usize) -> Range<usize> {
        block * self.block_points
            ..self
                .context
                .tree
                .points
                .min((block + 1) * self.block_points)
    }

    fn threshold(&self, position: usize) -> T {
        T::load(&self.thresholds[position])
    }

    fn is_aside(&self, position: usize) -> bool {
        self.threshold(position) < T::ZERO
    }

    fn typical_key(&self, block: usize) -> f64 {
        let positions = self.positions(block);
        typical_key(positions.len(), |offset| {
            self.threshold(positions.start + offset)
        })
    }

    /// A block's points, row by row.
    fn copy<'q>(&self, block: usize, into: &'q mut [T]) -> &'q [T] {
        let (tree, mut converted) = (self.context.tree, Converted::new());
        let leaves = self
            .blocks
            .leaves(block)
            .zip(into.chunks_exact_mut(LEAF * tree.columns));
        dispatch!(self.context.token, simd => for (leaf, rows) in leaves {
            let points = tree.leaf(simd, leaf, tree.columns, &mut converted);
            transpose_rows(simd, |column| &points[column][..], [tree.columns, LEAF], rows);
        });
        &into[..self.positions(block).len() * tree.columns]
    }

    /// Sets a block's outliers aside, and gives its other points their first thresholds.
    fn start(&self, block: usize, queries: &[T], survey: &Survey<T>) {
        let (tree, distance) = (self.context.tree, Euclidean::<0>(self.context.tree.columns));
        let initial = InitialBound::new(
            tree,
            (tree.columns <= MAX_BOUNDED_COLUMNS).then_some(self.k),
        );
        let mut keys = vec![[T::ZERO; LEAF]; initial.span];
        let mut converted = Converted::new();
        let points = self
            .positions(block)
            .zip(queries.chunks_exact(tree.columns));
        dispatch!(self.context.token, simd => for (position, query) in points {
            let mut threshold = T::narrow(ASIDE);
            if !survey.is_outlier(query) {
                let terms = (query, position / LEAF, self.threshold(position));
                let bound = initial.threshold(simd, distance, tree, terms, &mut keys, &mut converted);
                threshold = T::key(bound);
            }
            threshold.store(&self.thresholds[position]);
        });
    }

    /// Tests the points of one block against those of the `others`.
    fn scan(&self, block: usize, others: &mut [usize], tile: &mut Tile<T>) -> Result<()> {
        let (tree, positions) = (self.context.tree, self.positions(block));
        let queries = self.copy(block, &mut tile.queries);
        let row = |query: usize| &queries[query * tree.columns..][..tree.columns];
        let survey = Survey::new(positions.len(), row, tree);
        if *others == [block] {
            self.start(block, queries, &survey);
        }
        self.blocks.nearest_first(others, &survey.center);
        tile.filter.begin(survey);
        // `scans_by_codes` has asked already, so this only keeps unused code from being compiled.
        dispatch!(self.context.token, simd => if has_codes(simd) {
            self.sweep(simd, block, others, queries, &mut tile.filter);
        });
        self.context.progress.check()
    }

    #[inline(always)]
    fn sweep<S: Simd>(
        &self,
        simd: S,
        block: usize,
        others: &[usize],
        queries: &[T],
        filter: &mut WideFilter<T>,
    ) {
        let (tree, own) = (self.context.tree, self.positions(block));
        let visits = self
            .blocks
            .visits(others)
            .take_while(|_| !self.context.progress.is_cancelled());
        let mut leaves = 0usize;
        for (leaf, next) in visits {
            if leaves.is_multiple_of(8 * WIDTH) || leaves >= 4 && leaves.is_power_of_two() {
                filter.update(
                    simd,
                    queries,
                    own.clone()
                        .map(|position| self.threshold(position).candidate(NO_ROW)),
                );
            }
            let first = leaf * LEAF;
            for word in (first * self.words..(first + LEAF) * self.words).step_by(8) {
                prefetch(
                    std::ptr::without_provenance::<f64>(self.lists_address).wrapping_add(word),
                );
            }
            // Within one block, each pair comes up once for each of its points.
            let is_mutual = !own.contains(&first);
            let point_keys =
                is_mutual.then(|| std::array::from_fn(|lane| self.threshold(first + lane)));
            filter.sift(
                simd,
                queries,
                Visit {
                    tree,
                    leaf,
                    next,
                    point_keys: point_keys.as_ref(),
                },
            );
            let pairs = (filter.found().iter()).map(|pair| {
                (
                    own.start + pair.query as usize,
                    first + pair.lane as usize,
                    pair.key,
                )
            });
            self.offer(simd, block, pairs.clone());
            if is_mutual {
                self.offer(
                    simd,
                    first / self.block_points,
                    pairs.map(|(query, point, key)| (point, query, key)),
                );
            } else {
                for (position, ..) in pairs.filter(|pair| self.threshold(pair.0) == T::ZERO) {
                    T::narrow(ASIDE).store(&self.thresholds[position]);
                }
            }
            filter.lower_found(|query| self.threshold(own.start + query).candidate(NO_ROW));
            leaves += 1;
        }
        (self.context.stats).add(
            Counter::DistancesComputed,
            (leaves * LEAF * own.len()) as u64,
        );
    }

    /// Each pair is (a position in the `block`, its neighbour's position, their key).
    #[inline(always)]
    fn offer<S: Simd>(
        &self,
        simd: S,
        block: usize,
        pairs: impl Iterator<Item = (usize, usize, T)>,
    ) {
        let mut lists = self.lists[block]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let (lists, words, start) = (&mut **lists, self.words, block * self.block_points);
        let (rows, thresholds, k) = (self.context.tree.rows, self.thresholds, self.k);
        for (position, neighbor, key) in pairs {
            let (threshold, row) = (T::load(&thresholds[position]), rows[neighbor]);
            let list = &mut lists[(position - start) * words..][..words];
            let last = |list: &[f64]| sorted_list::candidate::<T>(list, k - 1);
            // Inserting into a short list is faster than telling whether the pair is a hit. Ties
            // and points set aside can be predicted, since they are either rare or come in runs.
            if (words > SHORT_LIST || threshold < T::ZERO) && key > threshold
                || key == threshold && key.candidate(row) > last(list)
            {
                continue;
            }
            sorted_list::insert_one(simd, list, key, row);
            // The key of an empty slot may be NaN, which `min` ignores on its right.
            threshold
                .min(T::key(last(list)))
                .store(&thresholds[position]);
        }
    }

    fn write(&self, block: usize, writer: &NearestWriter<T>, tile: &mut Tile<T>) -> Result<()> {
        let (tree, positions) = (self.context.tree, self.positions(block));
        let queries = Matrix::new(
            self.copy(block, &mut tile.queries),
            positions.len(),
            tree.columns,
        )?;
        let batch = Batch::new(self.context, queries, positions.start)
            .in_rows(0, &tree.rows[positions.clone()]);
        let lists = self.lists[block]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let slots = self.words / sorted_list::words::<T>();
        let (mut keys, mut rows) = (vec![T::ZERO; slots], vec![0; slots]);
        for (query, list) in lists.chunks(self.words).enumerate() {
            if !self.is_aside(positions.start + query) {
                sorted_list::unpack(list, &mut keys, &mut rows);
                writer.write(&batch, query, &keys, &rows);
            }
        }
        Ok(())
    }
}

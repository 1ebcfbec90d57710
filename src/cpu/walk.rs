//! Takes a tile of ordered queries through the tree together.
//!
//! At a node each query tests the 16 boxes. Each child then gets a buffer of the queries that still
//! need it and serves them all at once, so its points stay in registers and cache while they pass.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::buffers::{Level, Party};
use super::finds::Finds;
use super::measure::Measure;
use super::nodes::{Nodes, bits};
use super::sieve::Sieve;
use crate::float::Real;
use crate::progress::Progress;
use crate::search::Search;
use crate::simd::{at_most, vectorized};
use crate::tree::{BoxColumn, LEAF, LeafColumn, NODE_SPLITS, Placed, Tree, WIDTH};

/// Queries that are measured together, to hide the latency of the multiply-add.
const GROUP: usize = 4;
/// The fewest queries that repay the encoding of a node's boxes and of a leaf's points.
const SIEVED_AT_A_NODE: usize = 6;
const SIEVED_AT_A_LEAF: usize = 4;
/// The fewest queries that repay finding the walls of a node's cell.
const WALLED_AT_A_NODE: usize = 8;
/// The lowest levels, whose boxes are tested by codes.
const SIEVED_LEVELS: usize = 2;
/// A sieve passes a leaf faster than memory delivers the next, so several are asked for early.
const CHILDREN_AHEAD: usize = 3;

/// One tile's search.
pub(super) struct Walk<'a, S, T: Real, M> {
    simd: S,
    measure: M,
    tree: &'a Tree<T>,
    nodes: Nodes<'a, T>,
    progress: &'a Progress,
    tile: &'a [Placed],
    coordinates: &'a [T],
    /// 0, 1, 2 and so on, past the size of the tile.
    numbers: &'a [u32],
    finds: Finds<'a, T>,
    pub sieve: Option<Sieve<'a, T>>,
    pub boxes_tested: u64,
    pub distances_computed: u64,
}

impl<'a, S: Simd, T: Real, M: Measure<T>> Walk<'a, S, T, M> {
    #[inline(always)]
    pub fn new(
        simd: S,
        measure: M,
        search: &Search<'a, T>,
        tile: &'a [Placed],
        coordinates: &'a [T],
        numbers: &'a [u32],
        finds: Finds<'a, T>,
    ) -> Self {
        Self {
            simd,
            measure,
            tree: search.tree,
            nodes: Nodes::new(search.tree),
            progress: search.progress,
            tile,
            coordinates,
            numbers,
            finds,
            sieve: None,
            boxes_tested: 0,
            distances_computed: 0,
        }
    }

    #[inline(always)]
    fn columns(&self) -> usize {
        self.measure.columns()
    }

    #[inline(always)]
    fn queries<const Q: usize>(&self, queries: &[u32; Q]) -> [&'a [T]; Q] {
        let mut coordinates = [self.coordinates; Q];
        for (coordinates, &query) in coordinates.iter_mut().zip(queries) {
            let start = query as usize * self.columns();
            *coordinates = &coordinates[start..start + self.columns()];
        }
        coordinates
    }

    #[inline(always)]
    fn radius(&self, query: u32) -> T {
        T::key(self.finds.worst[query as usize])
    }

    /// Searches the node at the last of `levels` over each of the `queries`' homes: first the child over
    /// the home, which gives a tight radius, then the rest. It lists in `unsettled` the queries that
    /// may have neighbours outside that node, and gives their number.
    #[inline(never)]
    pub fn climb(
        &mut self,
        queries: Range<usize>,
        levels: &mut [Level<T>],
        unsettled: &mut [u32],
    ) -> usize {
        vectorized!(self.simd, {
            let (height, shift) = (levels.len(), NODE_SPLITS * levels.len());
            let (unsettled, lower) = unsettled.split_at_mut(unsettled.len() / (height + 1));
            let (mut first, mut count) = (queries.start, 0);
            while first < queries.end {
                let node = self.tile[first].home() >> shift;
                let size = self.tile[first..queries.end]
                    .partition_point(|placed| placed.home() >> shift == node);
                let family = first..first + size;
                let party = match height {
                    1 => Party {
                        padded: &self.numbers[first..],
                        len: size,
                    },
                    _ => Party {
                        len: self.climb(family.clone(), &mut levels[..height - 1], lower),
                        padded: lower,
                    },
                };
                if height > 1 {
                    self.fit_sieve(family);
                }
                if party.len > 0 {
                    self.visit(node, party, levels, height > 1);
                    count += self.keep_unsettled(
                        node << shift,
                        shift,
                        party.queries(),
                        &mut unsettled[count..],
                    );
                }
                first += size;
            }
            self.finds.absorb(self.simd);
            count
        })
    }

    /// Copies the `queries` whose radius reaches a wall of the cell around `2^splits` leaves from
    /// `first_leaf` on. Only in few columns do enough of them stay inside to repay the test.
    #[inline(always)]
    fn keep_unsettled(
        &mut self,
        first_leaf: usize,
        splits: usize,
        queries: &[u32],
        into: &mut [u32],
    ) -> usize {
        if !M::HAS_FEW_COLUMNS || queries.len() < WALLED_AT_A_NODE {
            into[..queries.len()].copy_from_slice(queries);
            return queries.len();
        }
        self.finds.absorb(self.simd);
        let mut walls = [[-T::INF, T::INF]; 3];
        for (column, value, is_right) in self.tree.splits_above(first_leaf, splits) {
            walls[column][usize::from(!is_right)] = value;
        }
        let mut count = 0;
        for &query in queries {
            let [coordinates] = self.queries(&[query]);
            let gaps = coordinates
                .iter()
                .zip(walls)
                .map(|(&x, [low, high])| (x - low).lesser(high - x));
            let gap = gaps.fold(T::INF, T::lesser);
            into[count] = query;
            count += usize::from(gap * gap <= self.radius(query));
        }
        count
    }

    /// Serves every leaf to every query, with no boxes.
    #[inline(never)]
    pub fn scan(&mut self, here: &mut Level<T>) {
        vectorized!(self.simd, {
            // A query with a negative limit must not meet the points at key 0.
            let wants = |query: &u32| self.finds.worst[*query as usize] > T::ZERO.candidate(0);
            let everyone: Vec<_> = (0..self.tile.len() as u32).filter(wants).collect();
            for leaf in (0..self.finds.rows.len()).take_while(|_| !self.progress.is_cancelled()) {
                // Radii shrink ever more slowly.
                if leaf % WIDTH == 0 && (leaf == 0 || leaf.is_power_of_two()) {
                    self.fit_sieve(0..self.tile.len());
                }
                if let Some(sieve) = ready::<T, M>(&mut self.sieve).filter(|_| leaf % WIDTH == 0) {
                    sieve.aim_all(self.finds.worst);
                }
                here.buffer[..everyone.len()].copy_from_slice(&everyone);
                self.sift_and_serve(leaf, here.buffer, everyone.len());
            }
            self.finds.absorb(self.simd);
        });
    }

    #[inline(always)]
    fn fit_sieve(&mut self, queries: Range<usize>) {
        if let Some(sieve) = self.sieve.as_mut().filter(|_| M::IS_SIEVED) {
            sieve.fit(self.simd, queries, self.coordinates, self.finds.worst);
        }
    }

    /// Searches a node whose level is the last of `levels`. Queries that are `climbing` have already
    /// searched the child over their home.
    #[inline(never)]
    fn visit(&mut self, node: usize, party: Party, levels: &mut [Level<T>], climbing: bool) {
        vectorized!(self.simd, {
            let (here, below) = levels.split_last_mut().expect("a node has a level");
            let (level, queries) = (below.len(), party.queries());
            let lowest_rows = self.nodes.lowest_rows(level, node);
            self.test_boxes(self.nodes.boxes(level, node, self.columns()), queries, here);
            if climbing {
                for (wanted, &query) in here.wanted.iter_mut().zip(queries) {
                    let home = self.tile[query as usize].home();
                    *wanted &= !(1 << ((home >> (NODE_SPLITS * level)) % WIDTH));
                }
            }
            let children =
                here.wanted_by_any(self.simd, queries.len()) & self.nodes.children(level, node);
            if below.is_empty() {
                for child in bits(children) {
                    let len = self.fill_buffer(lowest_rows, child, queries, here);
                    if len > 0 {
                        self.serve(node * WIDTH + child, &here.buffer[..len]);
                        self.distances_computed += (len * LEAF) as u64;
                    }
                }
                return;
            }
            for child in nearest_first(children, &here.bounds[queries.len() / 2]) {
                let len = self.fill_buffer(lowest_rows, child, queries, here);
                self.descend(
                    node * WIDTH + child,
                    Party {
                        padded: here.buffer,
                        len,
                    },
                    below,
                );
            }
        });
    }

    /// Searches a node that is not over the party's homes.
    #[inline(always)]
    fn descend(&mut self, node: usize, party: Party, levels: &mut [Level<T>]) {
        let is_large = levels.len() <= SIEVED_LEVELS && party.len >= SIEVED_AT_A_NODE;
        if is_large && ready::<T, M>(&mut self.sieve).is_some() {
            self.visit_by_codes(node, party, levels);
        } else if party.len > 0 && !self.progress.is_cancelled() {
            self.visit(node, party, levels, false);
        }
    }

    /// [`Self::visit`] without exact bounds. A low node does not need them: its own bound has settled
    /// the ties, and away from home radii hardly shrink within it.
    #[inline(never)]
    fn visit_by_codes(&mut self, node: usize, party: Party, levels: &mut [Level<T>]) {
        vectorized!(self.simd, {
            let (here, below) = levels.split_last_mut().expect("a node has a level");
            let (simd, nodes, level) = (self.simd, self.nodes, below.len());
            let sieve = self.sieve.as_mut().expect("the caller has checked");
            let boxes = nodes.boxes(level, node, self.measure.columns());
            sieve.test_boxes(simd, boxes, party.queries(), self.finds.worst, here.wanted);
            self.boxes_tested += (party.len * WIDTH) as u64;
            let children = here.wanted_by_any(simd, party.len) & nodes.children(level, node);
            let prefetch = |child: usize| match level {
                0 => nodes.prefetch_leaf(simd, node * WIDTH + child),
                _ => nodes.prefetch_boxes(simd, level - 1, node * WIDTH + child),
            };
            let mut upcoming = bits(children);
            upcoming.by_ref().take(CHILDREN_AHEAD).for_each(prefetch);
            for child in bits(children).take_while(|_| !self.progress.is_cancelled()) {
                upcoming.next().into_iter().for_each(prefetch);
                let len = here.select(simd, child, party.len, party.padded);
                match level {
                    0 => self.sift_and_serve(node * WIDTH + child, here.buffer, len),
                    _ => self.descend(
                        node * WIDTH + child,
                        Party {
                            padded: here.buffer,
                            len,
                        },
                        below,
                    ),
                }
            }
        });
    }

    #[inline(always)]
    fn sift_and_serve(&mut self, leaf: usize, buffer: &mut [u32], mut len: usize) {
        self.distances_computed += (len * LEAF) as u64;
        let cells = self.nodes.leaf(leaf, self.columns());
        if len >= SIEVED_AT_A_LEAF
            && let Some(sieve) = ready::<T, M>(&mut self.sieve)
        {
            len = sieve.sift(self.simd, cells, buffer, len);
        }
        self.serve(leaf, &buffer[..len]);
    }

    #[inline(always)]
    fn test_boxes(&mut self, boxes: &[BoxColumn<T>], queries: &[u32], here: &mut Level<T>) {
        let (groups, rest) = queries.as_chunks::<GROUP>();
        for (group, queries) in groups.iter().enumerate() {
            self.test_group(boxes, queries, group * GROUP, here);
        }
        for (single, &query) in rest.iter().enumerate() {
            self.test_group(boxes, &[query], groups.len() * GROUP + single, here);
        }
        self.boxes_tested += (queries.len() * WIDTH) as u64;
    }

    #[inline(always)]
    fn test_group<const Q: usize>(
        &self,
        boxes: &[BoxColumn<T>],
        queries: &[u32; Q],
        start: usize,
        here: &mut Level<T>,
    ) {
        let radius = |q: usize| self.radius(queries[q]);
        let bounds = self
            .measure
            .box_bounds(self.simd, boxes, self.queries(queries), radius);
        here.bounds[start..][..Q].copy_from_slice(&bounds);
        for (q, wanted) in here.wanted[start..][..Q].iter_mut().enumerate() {
            *wanted = at_most(self.simd, &bounds[q], radius(q));
        }
    }

    /// Fills the buffer with the queries for which `child` may still hold something better than their
    /// worst, and gives their number.
    #[inline(always)]
    fn fill_buffer(
        &self,
        lowest_rows: &[u32; WIDTH],
        child: usize,
        queries: &[u32],
        here: &mut Level<T>,
    ) -> usize {
        let len = here.select(self.simd, child, queries.len(), self.numbers);
        // Radii have shrunk since the box test, and an equal bound loses to a lower row.
        let lowest_row = lowest_rows[child];
        let (buffer, bounds) = (&mut here.buffer[..len], &here.bounds[..queries.len()]);
        let (worst, mut kept) = (&*self.finds.worst, 0);
        for next in 0..len {
            let position = buffer[next] as usize;
            let (query, best_case) = (queries[position], bounds[position][child % WIDTH]);
            buffer[kept] = query;
            kept += usize::from(best_case.candidate(lowest_row) < worst[query as usize]);
        }
        kept
    }

    #[inline(always)]
    fn serve(&mut self, leaf: usize, queries: &[u32]) {
        let cells = self.nodes.leaf(leaf, self.columns());
        let (groups, rest) = queries.as_chunks::<GROUP>();
        for queries in groups {
            self.serve_group(leaf, cells, queries);
        }
        let (pairs, rest) = rest.as_chunks::<2>();
        if let Some(pair) = pairs.first() {
            self.serve_group(leaf, cells, pair);
        }
        if let Some(&query) = rest.first() {
            self.serve_group(leaf, cells, &[query]);
        }
    }

    #[inline(always)]
    fn serve_group<const Q: usize>(
        &mut self,
        leaf: usize,
        cells: &[LeafColumn<T>],
        queries: &[u32; Q],
    ) {
        let radius = |q: usize| self.radius(queries[q]);
        let keys = self
            .measure
            .leaf_keys(self.simd, cells, self.queries(queries), radius);
        let mut lanes = [0; Q];
        for q in 0..Q {
            lanes[q] = at_most(self.simd, &keys[q], radius(q));
        }
        self.finds.hits.push(leaf, queries, &keys, lanes);
        if self.finds.hits.is_due() {
            self.finds.absorb(self.simd);
        }
    }
}

#[inline(always)]
fn ready<'a, 'b, T: Real, M: Measure<T>>(
    sieve: &'b mut Option<Sieve<'a, T>>,
) -> Option<&'b mut Sieve<'a, T>> {
    sieve
        .as_mut()
        .filter(|sieve| M::IS_SIEVED && sieve.is_ready())
}

/// The set bits of `children`, by rising bound. Equal bounds go in order, so that of identical
/// points the lowest rows are met first.
#[inline(always)]
fn nearest_first<T: Real>(
    children: u32,
    bounds: &[T; WIDTH],
) -> impl Iterator<Item = usize> + use<T> {
    let mut ranks = [u32::MAX; WIDTH];
    for (child, rank) in ranks.iter_mut().enumerate() {
        // The leading bits of a bound order it well enough.
        let leading = (bounds[child].pattern() >> (8 * size_of::<T>() - 32)) as u32;
        *rank = leading & !(WIDTH as u32 - 1) | child as u32;
    }
    let mut order = [0u8; WIDTH];
    for (child, rank) in ranks.iter().enumerate() {
        order[ranks.iter().filter(|other| *other < rank).count() % WIDTH] = child as u8;
    }
    order
        .into_iter()
        .map(usize::from)
        .filter(move |child| children >> child & 1 != 0)
}

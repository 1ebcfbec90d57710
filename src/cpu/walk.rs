//! Takes a tile of ordered queries through the tree together.
//!
//! At a node each query tests the 16 boxes. Each child then gets a buffer of the queries that still
//! need it and serves them all at once, so its points stay in registers and cache while they pass.

use std::ops::Range;
use std::slice::Chunks;

use fearless_simd::{mask32x16, prelude::*, u32x16};

use super::finds::Finds;
use super::measure::Measure;
use super::seed::first_radius;
use crate::error::Result;
use crate::float::{NO_ROW, Real};
use crate::memory::Array;
use crate::progress::Progress;
use crate::search::Search;
use crate::simd::{at_most, vectorized};
use crate::tree::{BoxColumn, LEAF, LeafColumn, NODE_SPLITS, Placed, WIDTH};

/// Queries that are measured together, to hide the latency of the multiply-add.
const GROUP: usize = 4;
const LANES: usize = 16;

/// Scratch space for the visit of one node, for each level of the tree.
pub(super) struct Buffers<T> {
    bounds: Array<[T; WIDTH]>,
    lists: Array<u32>,
    capacity: usize,
}

struct Level<'a, T> {
    /// For each query at the node, its bound to each child,
    bounds: &'a mut [[T; WIDTH]],
    /// and a bit for each child within its radius.
    wanted: &'a mut [u32],
    /// The queries for the child being served.
    buffer: &'a mut [u32],
}

impl<T: Real> Buffers<T> {
    pub fn bytes_per_query(levels: usize) -> usize {
        levels * (size_of::<[T; WIDTH]>() + 2 * size_of::<u32>())
    }

    pub fn new(queries: usize, levels: usize) -> Result<Self> {
        let capacity = queries + LANES;
        Ok(Self {
            bounds: Array::zeroed(levels * capacity)?,
            lists: Array::zeroed(levels * 2 * capacity)?,
            capacity,
        })
    }

    fn levels(&mut self) -> Vec<Level<'_, T>> {
        let lists = self.lists.chunks_exact_mut(2 * self.capacity);
        let parts = self.bounds.chunks_exact_mut(self.capacity).zip(lists);
        parts
            .map(|(bounds, lists)| {
                let (wanted, buffer) = lists.split_at_mut(bounds.len());
                Level {
                    bounds,
                    wanted,
                    buffer,
                }
            })
            .collect()
    }
}

/// One tile's search.
pub(super) struct Walk<'a, S, T: Real, M> {
    simd: S,
    measure: M,
    cells: &'a [LeafColumn<T>],
    boxes: &'a [BoxColumn<T>],
    lowest_rows: &'a [[u32; WIDTH]],
    levels: &'a [Range<usize>],
    progress: &'a Progress,
    tile: &'a [Placed],
    coordinates: &'a [T],
    finds: Finds<'a, T>,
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
        finds: Finds<'a, T>,
    ) -> Self {
        let tree = search.tree;
        Self {
            simd,
            measure,
            cells: tree.cells.as_chunks().0,
            boxes: &tree.boxes,
            lowest_rows: &tree.lowest_rows,
            levels: &tree.levels,
            progress: search.progress,
            tile,
            coordinates,
            finds,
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
    fn radii<const Q: usize>(&self, queries: &[u32; Q]) -> [T; Q] {
        let mut radii = [T::ZERO; Q];
        for (radius, &query) in radii.iter_mut().zip(queries) {
            *radius = T::key(self.finds.worst[query as usize]);
        }
        radii
    }

    /// Gives each query a first radius from the `span` leaves around its home.
    #[inline(never)]
    pub fn narrow(&mut self, k: usize, span: usize) {
        if span == 0 {
            return;
        }
        vectorized!(self.simd, {
            let (keys, columns) = (&mut vec![[T::ZERO; LEAF]; span], self.columns());
            let (aligned, last) = (
                !(span.next_power_of_two() - 1),
                self.finds.rows.len() - span,
            );
            let queries = self.tile.iter().zip(self.coordinates.chunks_exact(columns));
            for ((placed, query), worst) in queries.zip(&mut *self.finds.worst) {
                let start = (placed.home() & aligned).min(last);
                let near = &self.cells[start * columns..][..span * columns];
                let radius = first_radius(self.simd, self.measure, near, query, k, keys);
                *worst = radius.candidate(NO_ROW).min(*worst);
            }
            self.distances_computed += (self.tile.len() * span * LEAF) as u64;
        });
    }

    /// Searches the node over each query's home, then the rest of each ancestor in turn.
    /// The queries of a party go together.
    #[inline(always)]
    pub fn climb(&mut self, parties: Chunks<u32>, buffers: &mut Buffers<T>) {
        let (tile, mut levels) = (self.tile, buffers.levels());
        for party in parties {
            for level in 0..levels.len() {
                let ancestor =
                    |query: &u32| tile[*query as usize].home() >> (NODE_SPLITS * (level + 1));
                for family in party.chunk_by(|a, b| ancestor(a) == ancestor(b)) {
                    let node = ancestor(&family[0]);
                    self.visit(node, family, &mut levels[..=level], level > 0);
                }
                self.finds.absorb(self.simd);
            }
        }
    }

    /// Serves every leaf to `everyone`, with no boxes.
    #[inline(never)]
    pub fn scan(&mut self, everyone: &[u32]) {
        vectorized!(self.simd, {
            let wants = |query: &u32| self.finds.worst[*query as usize] > T::ZERO.candidate(0);
            let queries: Vec<_> = everyone.iter().copied().filter(wants).collect();
            for leaf in 0..self.finds.rows.len() {
                if self.progress.is_cancelled() {
                    break;
                }
                self.serve(leaf, &queries);
            }
            self.finds.absorb(self.simd);
        });
    }

    /// Searches a node whose level is the last of `levels`. Queries that are `climbing` have already
    /// searched the child over their home.
    #[inline(never)]
    fn visit(&mut self, node: usize, queries: &[u32], levels: &mut [Level<T>], climbing: bool) {
        vectorized!(self.simd, {
            let (here, below) = levels.split_last_mut().expect("a node has a level");
            let place = self.levels[below.len()].start + node;
            self.test_boxes(place, queries, here);
            let wanted = &mut here.wanted[..queries.len()];
            if climbing {
                for (wanted, &query) in wanted.iter_mut().zip(queries) {
                    let home = self.tile[query as usize].home();
                    *wanted &= !(1 << ((home >> (NODE_SPLITS * below.len())) % WIDTH));
                }
            }
            let mut children = wanted.iter().fold(0, |any, wanted| any | wanted);
            if below.is_empty() {
                while children != 0 {
                    let child = children.trailing_zeros() as usize % WIDTH;
                    children &= children - 1;
                    let buffer = self.fill_buffer(place, child, queries, here);
                    if !buffer.is_empty() {
                        self.serve(node * WIDTH + child, buffer);
                    }
                }
                return;
            }
            for child in nearest_first(children, &here.bounds[queries.len() / 2]) {
                let buffer = self.fill_buffer(place, child, queries, here);
                if !buffer.is_empty() && !self.progress.is_cancelled() {
                    self.visit(node * WIDTH + child, buffer, below, false);
                }
            }
        });
    }

    #[inline(always)]
    fn test_boxes(&mut self, place: usize, queries: &[u32], here: &mut Level<T>) {
        let boxes = &self.boxes[place * self.columns()..][..self.columns()];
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
        let radii = self.radii(queries);
        let bounds = self
            .measure
            .box_bounds(self.simd, boxes, self.queries(queries), radii);
        here.bounds[start..][..Q].copy_from_slice(&bounds);
        for (q, wanted) in here.wanted[start..][..Q].iter_mut().enumerate() {
            *wanted = at_most(self.simd, &bounds[q], radii[q]);
        }
    }

    /// The queries for which `child` may still hold something better than their worst.
    #[inline(always)]
    fn fill_buffer<'b>(
        &self,
        place: usize,
        child: usize,
        queries: &[u32],
        here: &'b mut Level<T>,
    ) -> &'b [u32] {
        let simd = self.simd;
        let mut positions = u32x16::from_fn(simd, |lane| lane as u32);
        let mut len = 0;
        for wanted in here.wanted[..queries.len().next_multiple_of(LANES)].chunks_exact(LANES) {
            let wants: mask32x16<S> = (u32x16::from_slice(simd, wanted) & (1 << child)).simd_gt(0);
            let wants = wants & positions.simd_lt(queries.len() as u32);
            positions
                .compress(wants)
                .store_slice(&mut here.buffer[len..][..LANES]);
            len += wants.to_bitmask().count_ones() as usize;
            positions += LANES as u32;
        }
        // Radii have shrunk since the box test, and an equal bound loses to a lower row.
        let lowest_row = self.lowest_rows[place][child];
        let (buffer, bounds) = (&mut here.buffer[..len], &here.bounds[..queries.len()]);
        let mut kept = 0;
        for next in 0..len {
            let position = buffer[next] as usize;
            let (query, best_case) = (queries[position], bounds[position][child % WIDTH]);
            buffer[kept] = query;
            kept += usize::from(best_case.candidate(lowest_row) < self.finds.worst[query as usize]);
        }
        &buffer[..kept]
    }

    #[inline(always)]
    fn serve(&mut self, leaf: usize, queries: &[u32]) {
        let cells = &self.cells[leaf * self.columns()..][..self.columns()];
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
        self.distances_computed += (queries.len() * LEAF) as u64;
    }

    #[inline(always)]
    fn serve_group<const Q: usize>(
        &mut self,
        leaf: usize,
        cells: &[LeafColumn<T>],
        queries: &[u32; Q],
    ) {
        let radii = self.radii(queries);
        let keys = self
            .measure
            .leaf_keys(self.simd, cells, self.queries(queries), radii);
        let mut lanes = [0; Q];
        for q in 0..Q {
            lanes[q] = at_most(self.simd, &keys[q], radii[q]);
        }
        self.finds.hits.push(leaf, queries, &keys, lanes);
        if self.finds.hits.is_due() {
            self.finds.absorb(self.simd);
        }
    }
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

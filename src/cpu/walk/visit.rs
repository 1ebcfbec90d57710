//! One node's visit: each query tests the 16 boxes, and each child gets a buffer of those that need it.

use fearless_simd::Simd;

use super::{GROUP, Walk};
use crate::cpu::buffers::{Level, Party};
use crate::cpu::measure::Measure;
use crate::cpu::nodes::bits;
use crate::float::Real;
use crate::simd::{at_most, vectorized};
use crate::tree::{BoxColumn, LEAF, NODE_SPLITS, WIDTH};

/// The fewest queries that repay the encoding of a node's boxes.
const SIEVED_AT_A_NODE: usize = 6;
/// The lowest levels, whose boxes are tested by codes.
const SIEVED_LEVELS: usize = 2;
/// A sieve passes a leaf faster than memory delivers the next, so several are asked for early.
const CHILDREN_AHEAD: usize = 3;

impl<S: Simd, T: Real, M: Measure<T>> Walk<'_, S, T, M> {
    /// Searches a node whose level is the last of `levels`. Queries that are `climbing` have already
    /// searched the child over their home.
    #[inline(never)]
    pub(super) fn visit(
        &mut self,
        node: usize,
        party: Party,
        levels: &mut [Level<T>],
        climbing: bool,
    ) {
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
        if Self::SIEVES && is_large && self.ready_sieve().is_some() {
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

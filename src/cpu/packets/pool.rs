//! The leaves near a group of queries, from which each of its packets lists its candidates.
//!
//! ```text
//! widen(reach):  for each tree, a level at a time: keep the nodes within reach of the group's box
//!                copy the leaves that are new, with their boxes
//! list(packet):  for each copied leaf whose box is within reach of the packet's:
//!                    append the positions of its points that are
//! ```
//!
//! 1. One traversal serves all packets of a group.
//! 2. The copy is where several trees, masks and frames end: a packet sees only plain leaves.
//! 3. Boxes and points are in the lanes, and those that pass are packed without a branch.

use fearless_simd::prelude::*;

use super::budget::Effort;
use super::lanes::{with_lanes, with_shape};
use super::region::Region;
use super::scratch::Scratch;
use crate::query::Context;
use crate::support::float::{FloatExt, NO_ROW, Real};
use crate::support::simd::{MAX_LANES, at_most, pack, set_bits, vectorized};
use crate::tree::{Converted, LEAF, TreeView, WIDTH};

/// A group that needs more leaves is left to the buffered search.
const MAX_LEAVES: usize = 512;
/// The most candidates of a packet.
pub(super) const MAX_CANDIDATES: usize = 4096 - MAX_LANES;
/// The boxes that are tested at once.
const RUN: usize = 32;
/// The position of a point at infinity, which pads the candidates.
const NOWHERE: u32 = 0;

pub(super) struct Pool<'a, T: Real> {
    context: &'a Context<'a, T>,
    group: Region<T>,
    /// Every leaf within this key of the group is here.
    reach: T,
    /// The least reach for which there was no room.
    refused: T,
    /// The leaves that it holds, and may hold. The first is padding.
    len: usize,
    capacity: usize,
    /// Each column has `capacity` leaves.
    coordinates: Scratch<T>,
    rows: Scratch<u32>,
    /// For each run of leaves and each column, the low and the high sides.
    boxes: Scratch<T>,
    converted_boxes: Converted<T>,
    converted_leaves: Converted<T>,
    /// The nodes of one level of a traversal, and of the next.
    nodes: [Vec<u32>; 2],
    near_leaves: Scratch<u32>,
    positions: Scratch<u32>,
    listed: usize,
    pub effort: Effort,
}

/// The points that a packet measures.
#[derive(Clone, Copy)]
pub(super) struct Candidates<'a, T> {
    /// Positions in the other arrays.
    pub positions: &'a [u32],
    pub rows: &'a [u32],
    /// The columns, each as long as `rows`.
    coordinates: &'a [T],
}

impl<'a, T> Candidates<'a, T> {
    #[inline(always)]
    pub fn row(&self, number: usize) -> u32 {
        self.rows[self.positions[number] as usize]
    }

    #[inline(always)]
    pub fn columns<const COLUMNS: usize>(&self) -> [&'a [T]; COLUMNS] {
        let mut columns = [self.coordinates; COLUMNS];
        for (number, column) in columns.iter_mut().enumerate() {
            *column = &column[number * self.rows.len()..][..self.rows.len()];
        }
        columns
    }
}

impl<'a, T: Real> Pool<'a, T> {
    pub fn new(context: &'a Context<'a, T>) -> Self {
        let columns = context.tree.columns;
        let leaves: usize = context.points.trees.iter().map(TreeView::leaves).sum();
        // An odd number spreads the columns over the cache's sets.
        let capacity = (leaves.min(MAX_LEAVES) + 1) | 1;
        let mut coordinates = Scratch::zeroed(columns * capacity * LEAF);
        coordinates[..LEAF].fill(T::INF);
        let mut rows = Scratch::zeroed(capacity * LEAF);
        rows[..LEAF].fill(NO_ROW);
        Self {
            context,
            group: Region::empty(context.metric, columns),
            reach: -T::INF,
            refused: T::INF,
            len: 1,
            capacity,
            coordinates,
            rows,
            boxes: Scratch::zeroed(capacity.div_ceil(RUN) * columns * 2 * RUN),
            converted_boxes: Converted::new(),
            converted_leaves: Converted::new(),
            nodes: Default::default(),
            near_leaves: Scratch::zeroed(capacity + RUN),
            positions: Scratch::zeroed(MAX_CANDIDATES.min(capacity * LEAF) + 4 * LEAF),
            listed: 0,
            effort: Effort::default(),
        }
    }

    /// Empties it for another group.
    pub fn begin(&mut self, group: Region<T>) {
        self.group = group;
        self.reach = -T::INF;
        self.refused = T::INF;
        self.len = 1;
    }

    /// Makes it hold the leaves within a finite key of the group, if there is room. If it has to
    /// traverse the trees for that, it takes all within `generous`.
    #[inline(never)]
    fn cover(&mut self, needed: T, generous: T) -> bool {
        if needed < self.refused {
            let reach = match generous < self.refused {
                true => generous,
                false => needed,
            };
            let (context, len) = (self.context, self.len);
            let mut copy = |tree| with_lanes!(context.token, simd => self.copy(simd, tree, reach));
            if context.points.trees.iter().all(&mut copy) {
                self.reach = reach;
            } else {
                self.refused = needed;
                self.len = len;
            }
        }
        needed <= self.reach
    }

    /// Adds a tree's leaves that lie between the old reach and a new one, if there is room.
    #[inline(always)]
    fn copy<S: Simd>(&mut self, simd: S, tree: &TreeView<T>, reach: T) -> bool {
        let columns = self.group.columns;
        let [nodes, children] = &mut self.nodes;
        nodes.clear();
        nodes.push(0);
        for level in (1..tree.height()).rev() {
            self.effort.boxes_tested += nodes.len() * WIDTH;
            children.clear();
            for &node in nodes.iter() {
                let place = (level, node as usize);
                let boxes = tree.boxes(simd, place, columns, &mut self.converted_boxes);
                let near = at_most(simd, &self.group.keys_to_boxes(simd, boxes), reach);
                children.extend(set_bits(near).map(|child| node * WIDTH as u32 + child as u32));
            }
            if children.len() > MAX_LEAVES {
                return false;
            }
            std::mem::swap(nodes, children);
        }
        self.effort.boxes_tested += nodes.len() * WIDTH;
        let coordinates = self.coordinates.as_chunks_mut::<LEAF>().0;
        let rows = self.rows.as_chunks_mut::<LEAF>().0;
        let filter = self.context.points.filter;
        let copied_boxes = self.boxes.as_chunks_mut::<RUN>().0.as_chunks_mut::<2>().0;
        for node in nodes.iter().map(|&node| node as usize) {
            let boxes = tree.boxes(simd, (0, node), columns, &mut self.converted_boxes);
            let keys = self.group.keys_to_boxes(simd, boxes);
            let new = at_most(simd, &keys, reach) & !at_most(simd, &keys, self.reach);
            if self.len + new.count_ones() as usize > self.capacity {
                return false;
            }
            for child in set_bits(new) {
                let (leaf, slot) = (node * WIDTH + child, self.len);
                let points = tree.leaf(simd, leaf, columns, &mut self.converted_leaves);
                let sides = copied_boxes[slot / RUN * columns..].iter_mut().zip(boxes);
                for (column, ((into, from), points)) in sides.zip(points).enumerate() {
                    into[0][slot % RUN] = from[0][child];
                    into[1][slot % RUN] = from[1][child];
                    coordinates[column * self.capacity + slot] = *points;
                }
                rows[slot] = tree.leaf_rows()[leaf];
                if filter.mask.is_some() {
                    for (x, &row) in coordinates[slot].iter_mut().zip(&rows[slot]) {
                        *x = if filter.shows(row) { *x } else { T::INF };
                    }
                }
                self.len += 1;
                self.effort.leaves_copied += 1;
            }
        }
        true
    }

    /// Lists the points within a finite `reach` of a packet's region, and returns their number. It
    /// gives up if they are over `most`, or if their leaves do not fit.
    #[inline(always)]
    pub fn list<S: Simd>(
        &mut self,
        simd: S,
        region: &Region<T>,
        reach: T,
        generous: T,
        most: usize,
    ) -> Option<usize> {
        debug_assert!(most <= MAX_CANDIDATES);
        if reach > self.reach && !self.cover(reach, generous.max(reach)) {
            return None;
        }
        let (near_leaves, mut near) = (&mut self.near_leaves[..], 0);
        let boxes = self.boxes.as_chunks::<RUN>().0.as_chunks::<2>().0;
        for run in 0..self.len.div_ceil(RUN) {
            let keys = region.keys_to_boxes(simd, &boxes[run * region.columns..][..region.columns]);
            let held = u32::MAX >> (RUN - RUN.min(self.len - run * RUN));
            let is_near = at_most(simd, &keys, reach) & held & !u32::from(run == 0);
            near += pack_numbers(simd, (run * RUN) as u32, is_near, &mut near_leaves[near..]);
        }
        self.effort.rounds += 1;
        self.effort.boxes_tested += self.len;
        self.effort.leaves_scanned += near;
        self.listed = with_shape!(region, self.scan::<S>(simd, region, reach, near, most));
        (self.listed <= most).then_some(self.listed)
    }

    #[inline(never)]
    fn scan<S: Simd, const COLUMNS: usize, const WRAPS: bool>(
        &mut self,
        simd: S,
        region: &Region<T>,
        reach: T,
        near: usize,
        most: usize,
    ) -> usize {
        vectorized!(simd, {
            let (region, capacity) = (*region, self.capacity);
            let mut columns = [self.coordinates.as_chunks::<LEAF>().0; COLUMNS];
            for (number, column) in columns.iter_mut().enumerate() {
                *column = &column[number * capacity..][..capacity];
            }
            let (positions, mut listed) = (&mut self.positions[..], 0);
            for &leaf in &self.near_leaves[..near] {
                let mut points = [&columns[0][0]; COLUMNS];
                for (points, column) in points.iter_mut().zip(columns) {
                    *points = &column[leaf as usize];
                }
                let keys = region.keys_to_points::<S, COLUMNS, WRAPS>(simd, points);
                let is_near = at_most(simd, &keys, reach);
                listed += pack_numbers(simd, leaf * LEAF as u32, is_near, &mut positions[listed..]);
                if listed > most {
                    break;
                }
            }
            listed
        })
    }

    /// What [`Self::list`] found, padded to at least `fewest` and to a multiple of `step`.
    #[inline(always)]
    pub fn candidates(&mut self, fewest: usize, step: usize) -> Candidates<'_, T> {
        let len = self.listed.max(fewest).next_multiple_of(step);
        let positions = &mut self.positions[..];
        positions[self.listed..][..MAX_LANES].fill(NOWHERE);
        if len > self.listed + MAX_LANES {
            positions[self.listed..len].fill(NOWHERE);
        }
        self.effort.candidates += len;
        Candidates {
            positions: &positions[..len],
            rows: &self.rows,
            coordinates: &self.coordinates,
        }
    }
}

/// Writes `first` plus the place of each set bit, and returns how many those are.
#[inline(always)]
fn pack_numbers<S: Simd>(simd: S, first: u32, bits: u32, into: &mut [u32]) -> usize {
    let mut numbers = [0; RUN];
    for (part, numbers) in numbers.chunks_exact_mut(S::u32s::LEN).enumerate() {
        let places = S::u32s::from_fn(simd, |lane| (part * S::u32s::LEN + lane) as u32);
        (places + first).store_slice(numbers);
    }
    pack::<S, S::u32s>(simd, &numbers, bits, into)
}

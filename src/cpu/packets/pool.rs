//! The leaves near a group of queries, from which each of its packets lists its candidates.
//!
//! ```text
//! cover(reach):  for each tree, a level at a time: keep the nodes within reach of the group's box
//!                add the leaves that are new, with their boxes
//! list(packet):  for each of those leaves whose box is within reach of the packet's:
//!                    append the positions of its points that are
//! ```
//!
//! 1. One traversal serves all packets of a group.
//! 2. A packet sees only the plain leaves of one array. With several trees, a mask or a frame, the
//!    pool copies them there.
//! 3. Boxes and points are in the lanes, and those that pass are packed without a branch.

use fearless_simd::prelude::*;

use super::budget::Effort;
use super::lanes::{with_lanes, with_shape};
use super::region::Region;
use super::scratch::Scratch;
use crate::query::Context;
use crate::support::float::{FloatExt, Real};
use crate::support::simd::{MAX_LANES, at_most, pack, prefetch_start, set_bits, vectorized};
use crate::tree::{Converted, LEAF, Part, TreeView, WIDTH};

/// A group that needs more leaves is left to the buffered search.
const MAX_LEAVES: usize = 512;
/// The most candidates of a packet.
pub(super) const MAX_CANDIDATES: usize = 4096 - MAX_LANES;
/// The boxes that are tested at once.
const RUN: usize = 32;

pub(super) struct Pool<'a, T: Real> {
    context: &'a Context<'a, T>,
    pub group: Region<T>,
    /// Every leaf within this key of the group is here.
    reach: T,
    /// The least reach for which there was no room.
    refused: T,
    /// The number of leaves that it holds, and where they are in `stored` or else in the copies.
    len: usize,
    leaves: Scratch<u32>,
    stored: Option<&'a [T]>,
    copied_coordinates: Scratch<T>,
    copied_rows: Scratch<u32>,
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
    /// Positions in the other arrays, which are laid out like a tree's.
    pub positions: &'a [u32],
    pub rows: &'a [u32],
    pub coordinates: &'a [T],
}

impl<'a, T: Real> Pool<'a, T> {
    pub fn new(context: &'a Context<'a, T>) -> Self {
        let (columns, points) = (context.tree.columns, context.points);
        let leaves: usize = points.trees.iter().map(TreeView::leaves).sum();
        let capacity = leaves.clamp(1, MAX_LEAVES).next_multiple_of(RUN);
        let is_plain = points.trees.len() == 1 && points.filter.mask.is_none();
        let stored = context.tree.stored(Part::Coordinates).filter(|_| is_plain);
        let copied = if stored.is_some() { 0 } else { capacity * LEAF };
        Self {
            context,
            group: Region::empty(context.metric, columns),
            reach: -T::INF,
            refused: T::INF,
            len: 0,
            leaves: Scratch::zeroed(capacity),
            stored,
            copied_coordinates: Scratch::zeroed(copied * columns),
            copied_rows: Scratch::zeroed(copied),
            boxes: Scratch::zeroed(capacity * columns * 2),
            converted_boxes: Converted::new(),
            converted_leaves: Converted::new(),
            nodes: Default::default(),
            near_leaves: Scratch::zeroed(capacity + RUN),
            positions: Scratch::zeroed(MAX_CANDIDATES.min(capacity * LEAF) + 2 * LEAF),
            listed: 0,
            effort: Effort::default(),
        }
    }

    /// Empties it for another group.
    pub fn begin(&mut self, group: Region<T>) {
        self.group = group;
        self.reach = -T::INF;
        self.refused = T::INF;
        self.len = 0;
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
            let mut add = |tree| with_lanes!(context.token, simd => self.add(simd, tree, reach));
            if context.points.trees.iter().all(&mut add) {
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
    fn add<S: Simd>(&mut self, simd: S, tree: &TreeView<T>, reach: T) -> bool {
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
        let filter = self.context.points.filter;
        let held_boxes = self.boxes.as_chunks_mut::<RUN>().0.as_chunks_mut::<2>().0;
        let leaves = &mut self.leaves[..];
        for node in nodes.iter().map(|&node| node as usize) {
            let boxes = tree.boxes(simd, (0, node), columns, &mut self.converted_boxes);
            let keys = self.group.keys_to_boxes(simd, boxes);
            let new = at_most(simd, &keys, reach) & !at_most(simd, &keys, self.reach);
            let slots = self.len..self.len + new.count_ones() as usize;
            if slots.end > leaves.len() {
                return false;
            }
            self.len = slots.end;
            self.effort.leaves_added += slots.len();
            for (slot, child) in slots.zip(set_bits(new)) {
                let leaf = node * WIDTH + child;
                for (into, from) in held_boxes[slot / RUN * columns..].iter_mut().zip(boxes) {
                    into[0][slot % RUN] = from[0][child];
                    into[1][slot % RUN] = from[1][child];
                }
                let rows = &tree.leaf_rows()[leaf];
                if let Some(stored) = self.stored {
                    leaves[slot] = leaf as u32;
                    let size = columns * LEAF;
                    prefetch_start(&stored[leaf * size..][..size], usize::MAX);
                    prefetch_start(rows, usize::MAX);
                    continue;
                }
                leaves[slot] = slot as u32;
                let copy =
                    &mut self.copied_coordinates.as_chunks_mut().0[slot * columns..][..columns];
                copy.copy_from_slice(tree.leaf(simd, leaf, columns, &mut self.converted_leaves));
                self.copied_rows.as_chunks_mut().0[slot] = *rows;
                if filter.mask.is_some() {
                    for (x, &row) in copy[0].iter_mut().zip(rows) {
                        *x = if filter.shows(row) { *x } else { T::INF };
                    }
                }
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
        self.listed = with_shape!(region, self.scan::<S>(simd, region, reach, most));
        (self.listed <= most).then_some(self.listed)
    }

    #[inline(never)]
    fn scan<S: Simd, const COLUMNS: usize, const WRAPS: bool>(
        &mut self,
        simd: S,
        region: &Region<T>,
        reach: T,
        most: usize,
    ) -> usize {
        vectorized!(simd, {
            let (near_leaves, mut near) = (&mut self.near_leaves[..], 0);
            let boxes = self.boxes.as_chunks::<RUN>().0.as_chunks::<2>().0;
            for run in 0..self.len.div_ceil(RUN) {
                let keys = region.keys_to_boxes(simd, &boxes[run * COLUMNS..][..COLUMNS]);
                let held = u32::MAX >> (RUN - RUN.min(self.len - run * RUN));
                let is_near = at_most(simd, &keys, reach) & held;
                let leaves = &self.leaves.as_chunks().0[run];
                near += pack::<S, S::u32s>(simd, leaves, is_near, &mut near_leaves[near..]);
            }
            self.effort.rounds += 1;
            self.effort.boxes_tested += self.len;
            self.effort.leaves_scanned += near;

            let region = *region;
            let coordinates = self.stored.unwrap_or(&self.copied_coordinates);
            let all = coordinates.as_chunks().0.as_chunks().0;
            let (positions, mut listed) = (&mut self.positions[..], 0);
            for &leaf in &near_leaves[..near] {
                let keys = region.keys_to_points::<S, COLUMNS, WRAPS>(simd, &all[leaf as usize]);
                let is_near = at_most(simd, &keys, reach);
                listed += pack_numbers(simd, leaf * LEAF as u32, is_near, &mut positions[listed..]);
                if listed > most {
                    break;
                }
            }
            listed
        })
    }

    /// What [`Self::list`] found. Any other points fill it up to a multiple of `step`.
    #[inline(always)]
    pub fn candidates(&mut self, step: usize) -> Candidates<'_, T> {
        let len = self.listed.next_multiple_of(step);
        self.positions[self.listed..][..step].fill(0);
        self.effort.candidates += len;
        Candidates {
            positions: &self.positions[..len],
            rows: match self.stored {
                Some(_) => self.context.tree.leaf_rows().as_flattened(),
                None => &self.copied_rows,
            },
            coordinates: self.stored.unwrap_or(&self.copied_coordinates),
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

//! Friends-of-friends: the connected components of the pairs within a radius.
//!
//! ```text
//! in each leaf: find the components of its own points, as bit masks
//! join all points of each node whose box is smaller than the radius
//! for each pair of leaves: join the components that have a pair within the radius
//! ```
//!
//! 1. A union stands for two components of leaves, not for two points, so there are few.
//! 2. A node wholly within the radius of a leaf is joined without measuring it.
//! 3. A node known to be one group is skipped once the leaf is in that group too.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::union_find::UnionFind;
use crate::cpu::{Bounds, Join, LeafPair, Pairing, Visitor};
use crate::query::Context;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::collect_vec;
use crate::support::simd::{at_most, dispatch, set_bits};
use crate::tree::{LEAF, Node, NodeData};

/// A node without members has this in place of its first.
const NONE: u32 = u32::MAX;

/// Gives each row of the context's tree its group, numbered by their lowest rows. Others get -1.
pub(crate) fn friends_of_friends<T: Real>(
    context: &Context<T>,
    radius: f64,
    labels: &mut [i64],
) -> Result<()> {
    let tree = context.tree;
    let filled = |leaf| (1u64 << Node::leaf(leaf).positions(tree.points).len()) - 1;
    let members = collect_vec((0..tree.leaves()).map(|leaf| filled(leaf) as u32))?;
    label_groups(context, radius, &members, labels, 1)
}

/// [`friends_of_friends`] among the `members`: some lanes of each leaf.
pub(super) fn label_groups<T: Real>(
    context: &Context<T>,
    radius: f64,
    members: &[u32],
    labels: &mut [i64],
    passes: usize,
) -> Result<()> {
    let tree = context.tree;
    let alone = (0..tree.rows.len()).map(|position| AtomicU32::new(1 << (position % LEAF)));
    let mut groups = Groups {
        context,
        radius,
        limit: context.finite_limit(radius),
        members,
        firsts: NodeData::fold(
            tree,
            |positions| {
                let first = set_bits(members[positions.start / LEAF]).next();
                first.map_or(NONE, |lane| (positions.start + lane) as u32)
            },
            |firsts| firsts.iter().copied().fold(NONE, u32::min),
        )?,
        sets: UnionFind::new(tree.points)?,
        mates: collect_vec(alone)?,
        is_one_group: NodeData::fold(tree, |_| AtomicBool::new(false), |_| AtomicBool::new(false))?,
    };
    // Under a limit that is no plain key, a key proves nothing, and only the second pass can tell.
    let plain = &context.plain_keys;
    if groups.limit < plain.end && (groups.limit >= plain.start || !tree.has_tiny) {
        let inside = Join {
            passes: 0,
            ..Join::new(context, Pairing::Whole)
        };
        inside.run(|| Ok(WithinLeaves(&groups)))?;
        groups.join_small_nodes();
    }
    let between = Join {
        passes,
        ..Join::new(context, Pairing::Half)
    };
    between.run(|| {
        Ok(BetweenLeaves {
            groups: &groups,
            leaf: 0,
        })
    })?;

    labels.fill(-1);
    let rows = tree.rows;
    for (leaf, &lanes) in members.iter().enumerate() {
        for position in set_bits(lanes).map(|lane| leaf * LEAF + lane) {
            labels[rows[position] as usize] = groups.sets.find(position) as i64;
        }
    }
    // The masks have done their work, so their memory holds each group's number plus 1.
    let (numbers, mut count) = (&mut groups.mates, 0);
    numbers.fill_with(AtomicU32::default);
    for label in labels.iter_mut().filter(|label| **label >= 0) {
        let number = numbers[*label as usize].get_mut();
        let is_new = *number == 0;
        count += u32::from(is_new);
        *number = std::hint::select_unpredictable(is_new, count, *number);
        *label = i64::from(*number) - 1;
    }
    Ok(())
}

struct Groups<'a, T: Real> {
    context: &'a Context<'a, T>,
    radius: f64,
    limit: T,
    members: &'a [u32],
    /// The position of each node's first member.
    firsts: NodeData<u32>,
    /// Of positions.
    sets: UnionFind,
    /// For each position, the lanes of its leaf that are known to be in its group.
    mates: Vec<AtomicU32>,
    is_one_group: NodeData<AtomicBool>,
}

impl<T: Real> Groups<'_, T> {
    /// Joins the point at a position with some lanes of a leaf.
    #[inline(always)]
    fn join_lanes(&self, position: usize, leaf: usize, mut lanes: u32) {
        while lanes != 0 {
            let other = leaf * LEAF + lanes.trailing_zeros() as usize;
            self.sets.union(position, other);
            lanes &= !self.mates[other].load(Relaxed);
        }
    }

    /// Sets the limits of a leaf's members.
    fn open(&self, leaf: usize, limits: &mut [T; LEAF]) {
        let members = self.members[leaf];
        for (lane, limit) in limits.iter_mut().enumerate() {
            *limit = if members >> lane & 1 == 1 {
                self.limit
            } else {
                *limit
            };
        }
    }

    /// Joins all members of a node with the one at a position.
    fn join_node(&self, position: usize, node: Node) {
        let positions = node.positions(self.context.tree.points);
        if self.firsts[node] == NONE {
            return;
        } else if self.is_one_group[node].load(Relaxed) {
            self.sets.union(position, self.firsts[node] as usize);
        } else if node.height == 0 {
            self.join_lanes(position, node.index, self.members[node.index]);
        } else {
            let children = (0..).map(|child| node.child(child));
            (children.take_while(|child| child.start() < positions.end))
                .for_each(|child| self.join_node(position, child));
        }
        self.is_one_group[node].store(true, Relaxed);
    }

    fn join_small_nodes(&self) {
        let tree = self.context.tree;
        for (level, nodes) in tree.levels.iter().enumerate().skip(1).rev() {
            for index in 0..nodes.len() {
                for slot in set_bits(tree.children(level, index)) {
                    let sides = tree.sides((level, index), slot);
                    let diagonal = self
                        .context
                        .metric
                        .formula()
                        .key(sides.map(|(low, high)| high - low));
                    // The margin covers powers, which do not round monotonically.
                    if diagonal * T::narrow(1.0001) <= self.limit {
                        let child = Node {
                            height: level + 1,
                            index,
                        }
                        .child(slot);
                        self.join_node(self.firsts[child] as usize, child);
                    }
                }
            }
        }
    }
}

/// Finds the components within each leaf, and stops there.
struct WithinLeaves<'a, T: Real>(&'a Groups<'a, T>);

impl<T: Real> Visitor<T> for WithinLeaves<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        self.0.open(leaf, limits);
        None
    }

    fn accept(&mut self, _: Node, _: Bounds<T>, lanes: u32, _: &mut [T; LEAF]) -> u32 {
        lanes
    }

    fn scan(&mut self, pair: &LeafPair<T>, limits: &mut [T; LEAF]) {
        let (groups, start, mut friends) = (self.0, pair.leaf * LEAF, [0; LEAF]);
        dispatch!(groups.context.token, simd => {
            for (lane, keys) in pair.rows() {
                friends[lane] = at_most(simd, keys, groups.limit);
            }
        });
        let all = groups.members[pair.leaf];
        let mut rest = all;
        while rest != 0 {
            let (first, mut done) = (rest.trailing_zeros() as usize, 0);
            let mut component = 1u32 << first;
            while component != done && component != rest {
                let lane = (component & !done).trailing_zeros() as usize % LEAF;
                (component, done) = (component | friends[lane] & all, done | 1 << lane);
            }
            for lane in set_bits(component) {
                groups.mates[start + lane].store(component, Relaxed);
                groups.sets.attach(start + lane, start + first);
            }
            groups.is_one_group[Node::leaf(pair.leaf)].store(component == all, Relaxed);
            rest &= !component;
        }
        limits.fill(T::narrow(-1.0));
    }
}

struct BetweenLeaves<'a, T: Real> {
    groups: &'a Groups<'a, T>,
    leaf: usize,
}

impl<T: Real> Visitor<T> for BetweenLeaves<'_, T> {
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>> {
        self.leaf = leaf;
        self.groups.open(leaf, limits);
        Some(self.groups.radius..=self.groups.radius)
    }

    fn accept(&mut self, node: Node, bounds: Bounds<T>, lanes: u32, _: &mut [T; LEAF]) -> u32 {
        let (groups, own) = (self.groups, Node::leaf(self.leaf));
        let [ours, theirs] = [own, node].map(|node| groups.firsts[node] as usize);
        if theirs == NONE as usize {
            return 0;
        } else if bounds.max_key <= groups.limit {
            groups.join_node(theirs, own);
            groups.join_node(ours, node);
            return 0;
        }
        let is_joined = groups.is_one_group[own].load(Relaxed)
            && groups.is_one_group[node].load(Relaxed)
            && groups.sets.find(ours) == groups.sets.find(theirs);
        if is_joined { 0 } else { lanes }
    }

    fn scan(&mut self, pair: &LeafPair<T>, _: &mut [T; LEAF]) {
        let (groups, start) = (self.groups, self.leaf * LEAF);
        // The friends of each component, under its first lane.
        let (mut friends, mut components) = ([0; LEAF], 0);
        dispatch!(groups.context.token, simd => {
            let own = u32::from(pair.leaf == self.leaf).wrapping_neg();
            let members = groups.members[pair.leaf];
            for (lane, keys) in pair.rows() {
                let mates = groups.mates[start + lane].load(Relaxed);
                let first = mates.trailing_zeros() as usize % LEAF;
                let found = at_most(simd, keys, groups.limit) & members & !(mates & own);
                friends[first] |= found;
                components |= u32::from(found != 0) << first;
            }
        });
        for first in set_bits(components) {
            groups.join_lanes(start + first, pair.leaf, friends[first]);
        }
    }

    fn wide_pair(&mut self, lane: usize, position: usize, _: T) {
        if self.groups.members[position / LEAF] >> (position % LEAF) & 1 == 1 {
            self.groups.sets.union(self.leaf * LEAF + lane, position);
        }
    }
}

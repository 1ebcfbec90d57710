//! Disjoint sets that several threads join at once.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::support::error::Result;
use crate::support::memory::collect_vec;

/// Each member's parent. A parent is never above its child, so no order of writes can make a cycle.
pub(super) struct UnionFind(Vec<AtomicU32>);

impl UnionFind {
    pub fn new(members: usize) -> Result<Self> {
        collect_vec((0..members as u32).map(AtomicU32::new)).map(Self)
    }

    /// The lowest member of a set. It halves the path on the way.
    #[inline]
    pub fn find(&self, mut member: usize) -> usize {
        loop {
            let parent = self.0[member].load(Relaxed);
            let grandparent = self.0[parent as usize].load(Relaxed);
            if grandparent == parent {
                return parent as usize;
            }
            self.0[member].store(grandparent, Relaxed);
            member = grandparent as usize;
        }
    }

    /// Returns whether the two were in different sets.
    #[inline]
    pub fn union(&self, mut a: usize, mut b: usize) -> bool {
        loop {
            (a, b) = (self.find(a), self.find(b));
            let (low, high) = (a.min(b) as u32, a.max(b) as u32);
            if low == high {
                return false;
            } else if (self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed)).is_ok()
            {
                return true;
            }
        }
    }

    /// Joins a member that is still alone to a lower one. No other thread may be using it.
    #[inline]
    pub fn attach(&self, member: usize, to: usize) {
        debug_assert!(to <= member && self.find(member) == member);
        self.0[member].store(to as u32, Relaxed);
    }
}

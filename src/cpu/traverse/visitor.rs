//! The interface between the dual traversal and a search that reduces pairs.

use std::ops::RangeInclusive;

use crate::support::float::Real;
use crate::tree::{LEAF, Node};

/// One thread's state in a dual traversal. A `lane` is a point of the current query leaf.
///
/// For each query leaf the calls are `begin`, then any number of `accept` and `scan` or else of
/// `wide_pair`, then `end`. `limits` has the largest key that counts for each lane, or a negative one
/// if none does. Any call may lower them. Padding has an infinite key, so a finite limit excludes it.
pub(crate) trait Visitor<T: Real> {
    /// Sets the limits, which start negative.
    ///
    /// It returns the least and the greatest distance at which it tells pairs apart. If keys cannot
    /// do that for this leaf, its pairs go to `wide_pair`. With `None` they never do.
    fn begin(&mut self, leaf: usize, limits: &mut [T; LEAF]) -> Option<RangeInclusive<f64>>;

    /// May take or skip a node whole, for some of the `lanes`. Returns those that must look inside.
    /// A leaf meets itself with an infinite `max_key`.
    fn accept(&mut self, node: Node, bounds: Bounds<T>, lanes: u32, limits: &mut [T; LEAF]) -> u32;

    /// Takes the keys between the query leaf and another.
    fn scan(&mut self, pair: &LeafPair<T>, limits: &mut [T; LEAF]);

    /// Takes a pair within the greatest distance that `begin` returned.
    fn wide_pair(&mut self, _lane: usize, _position: usize, _distance: T) {}

    fn end(&mut self) {}
}

/// What holds for all pairs between a query leaf and a node.
#[derive(Clone, Copy)]
pub(crate) struct Bounds<T> {
    pub min_key: T,
    /// It may be infinite if it is above every limit.
    pub max_key: T,
    /// In a cylinder, the least and the greatest difference in the last column.
    pub depths: [T; 2],
}

pub(crate) struct LeafPair<'a, T> {
    /// The other leaf.
    pub leaf: usize,
    pub bounds: Bounds<T>,
    /// The lanes that may have a hit in it, and the keys from each to its points. A key is infinite
    /// if the pair does not count, and may be if it is above the lane's limit.
    pub lanes: &'a [u32],
    pub keys: &'a [[T; LEAF]],
}

impl<T> LeafPair<'_, T> {
    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[T; LEAF])> {
        (self.lanes.iter().map(|&lane| lane as usize % LEAF)).zip(self.keys)
    }
}

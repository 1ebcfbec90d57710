//! Scratch space for leaves and nodes in the frame of a search.

use fearless_simd::prelude::*;

use super::layout::{LEAF, LeafColumn, WIDTH};
use crate::support::float::Real;
use crate::support::memory::{cast, cast_mut};
use crate::support::simd::vectorized;

const CACHE_LINE: usize = 64;
/// Successive queries need the same few leaves, so those of one node are kept.
const SLOTS: usize = WIDTH;
/// Fewer are kept of so many columns that they would take more than this many values.
const MAX_VALUES: usize = 1 << 13;

/// The last few leaves or nodes that were converted. It takes no memory until it is used.
pub(crate) struct Converted<T> {
    values: Vec<T>,
    /// The address of what each slot was made from.
    sources: Vec<usize>,
}

impl<T: Real> Converted<T> {
    /// For the trees of one search, which stay in one frame and in one place meanwhile.
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            values: vec![],
            sources: vec![],
        }
    }

    /// The values of a leaf or a node with this `number`, times `scale`.
    #[inline(always)]
    pub(super) fn of<S: Simd, V: Real>(
        &mut self,
        simd: S,
        number: usize,
        source: &[V],
        scale: T,
    ) -> &[LeafColumn<T>] {
        let len = source.len();
        let slots = if SLOTS * len <= MAX_VALUES { SLOTS } else { 4 };
        let slot = number & (slots - 1);
        if self.values.is_empty() {
            self.grow(slots * len + CACHE_LINE);
        }
        let start = self.values.as_ptr().align_offset(CACHE_LINE) + slot * len;
        let columns = self.values[start..][..len].as_chunks_mut::<LEAF>().0;
        let address = source.as_ptr().addr();
        if std::mem::replace(&mut self.sources[slot], address) != address {
            vectorized!(simd, convert(simd, source.as_chunks().0, scale, columns));
        }
        columns
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.values = vec![T::ZERO; len];
        self.sources = vec![0; SLOTS];
    }
}

#[inline(always)]
fn convert<S: Simd, V: Real, T: Real>(
    simd: S,
    from: &[LeafColumn<V>],
    scale: T,
    into: &mut [LeafColumn<T>],
) {
    for (from, into) in from.iter().zip(into) {
        if size_of::<V>() == size_of::<T>() {
            let lanes = T::Vector::<S>::LEN;
            for (from, into) in cast::<V, T>(from)
                .chunks_exact(lanes)
                .zip(into.chunks_exact_mut(lanes))
            {
                (T::Vector::<S>::from_slice(simd, from) * scale).store_slice(into);
            }
        } else {
            let lanes = S::f32s::LEN;
            let into = cast_mut::<T, f64>(into).chunks_exact_mut(lanes);
            for (from, into) in cast::<V, f32>(from).chunks_exact(lanes).zip(into) {
                let (low, high) = S::f32s::from_slice(simd, from).widen();
                low.store_slice(&mut into[..lanes / 2]);
                high.store_slice(&mut into[lanes / 2..]);
            }
        }
    }
}

//! The lists of queries that wait at each level of the tree.

use fearless_simd::{prelude::*, u32x16};

use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::Array;
use crate::tree::{Converted, WIDTH};

const LANES: usize = 16;

/// Scratch space for the visit of one node, for each level of the tree.
pub(in crate::cpu) struct Buffers<T> {
    min_keys: Array<[T; WIDTH]>,
    lists: Array<u32>,
    capacity: usize,
}

pub(in crate::cpu) struct Level<'a, T> {
    /// For each query at the node, its min key to each child,
    pub min_keys: &'a mut [[T; WIDTH]],
    /// and a bit for each child within its threshold.
    pub wanted: &'a mut [u32],
    /// The queries for the child whose turn it is.
    pub buffer: &'a mut [u32],
    pub converted: Converted<T>,
}

impl<T: Real> Buffers<T> {
    pub fn bytes_per_query(levels: usize) -> usize {
        levels * (size_of::<[T; WIDTH]>() + 2 * size_of::<u32>())
    }

    pub fn new(queries: usize, levels: usize) -> Result<Self> {
        let capacity = queries.next_multiple_of(LANES) + LANES;
        Ok(Self {
            min_keys: Array::zeroed(levels * capacity)?,
            lists: Array::zeroed(levels * 2 * capacity)?,
            capacity,
        })
    }

    pub fn levels(&mut self) -> Vec<Level<'_, T>> {
        let lists = self.lists.chunks_exact_mut(2 * self.capacity);
        let parts = self.min_keys.chunks_exact_mut(self.capacity).zip(lists);
        parts
            .map(|(min_keys, lists)| {
                let (wanted, buffer) = lists.split_at_mut(min_keys.len());
                Level {
                    min_keys,
                    wanted,
                    buffer,
                    converted: Converted::new(),
                }
            })
            .collect()
    }
}

impl<T> Level<'_, T> {
    /// The children that any of the first `count` queries wants.
    #[inline(always)]
    pub fn wanted_by_any(&mut self, simd: impl Simd, count: usize) -> u32 {
        self.wanted[count..][..LANES].fill(0);
        let mut any = u32x16::splat(simd, 0);
        for wanted in self.wanted[..count.next_multiple_of(LANES)].chunks_exact(LANES) {
            any |= u32x16::from_slice(simd, wanted);
        }
        any.as_slice().iter().fold(0, |any, wanted| any | wanted)
    }

    /// Fills the buffer with the `labels` of those of `count` queries that want `child`, and returns
    /// their number. [`Self::wanted_by_any`] must have cleared the bits after the last query.
    #[inline(always)]
    pub fn select<S: Simd>(
        &mut self,
        simd: S,
        child: usize,
        count: usize,
        labels: &[u32],
    ) -> usize {
        debug_assert!(self.wanted[count..][..LANES] == [0; LANES]);
        let (mut len, lanes) = (0, S::u32s::LEN);
        let (padded, buffer) = (count.next_multiple_of(lanes), &mut *self.buffer);
        for (wanted, labels) in self.wanted[..padded]
            .chunks_exact(lanes)
            .zip(labels[..padded].chunks_exact(lanes))
        {
            let wants = (S::u32s::from_slice(simd, wanted) & (1 << child)).simd_eq(1 << child);
            S::u32s::from_slice(simd, labels)
                .compress(wants)
                .store_slice(&mut buffer[len..len + lanes]);
            len += wants.to_bitmask().count_ones() as usize;
        }
        len
    }
}

/// The first `len` entries of `padded` are queries. The rest lets a loop read whole vectors.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct ActiveQueries<'a> {
    pub padded: &'a [u32],
    pub len: usize,
}

impl<'a> ActiveQueries<'a> {
    #[inline(always)]
    pub fn new(padded: &'a [u32], len: usize) -> Self {
        debug_assert!(padded.len() >= len.next_multiple_of(LANES));
        Self { padded, len }
    }

    /// The list of all queries of a tile, padded.
    pub fn identity(queries: usize) -> Vec<u32> {
        (0..(queries + LANES) as u32).collect()
    }

    #[inline(always)]
    pub fn queries(self) -> &'a [u32] {
        &self.padded[..self.len]
    }
}

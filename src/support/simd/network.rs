//! A bitonic sorting network for integers in vectors. It has no branch that depends on the values.
//!
//! ```text
//! sort each lane across the vectors
//! merge neighbouring lanes, then pairs of lanes, and so on
//! transpose, so that the order runs along the vectors
//! ```
//!
//! 1. Most stages compare whole vectors, and need no shuffle.
//! 2. A lane that must descend is negated, so that every comparison goes the same way.

use fearless_simd::prelude::*;

use super::vectorized;

/// The most vectors that [`sort`] takes.
pub(crate) const MAX_SORTED_VECTORS: usize = 32;
/// The lanes that descend once runs of 1, 2, 4, 8 and 16 lanes are sorted.
const DESCENDING: [u64; 5] = [0xaaaa, 0xcccc, 0xf0f0, 0xff00, 0];

/// A loop that is sure to be unrolled, so that the vectors stay in registers.
macro_rules! unrolled {
    (for $name:ident in [$($value:literal),*] if $condition:expr => $body:expr) => {
        $(
            let $name: usize = $value;
            if $condition {
                $body;
            }
        )*
    };
}

/// Sorts signed integers that fill 2, 4, 8, 16 or 32 vectors. None may be its type's least.
#[inline(never)]
pub(crate) fn sort<S: Simd, V: SimdInt<S>, const N: usize>(simd: S, values: &mut [V::Element; N]) {
    vectorized!(simd, {
        let mut vectors = [V::splat(simd, Default::default()); MAX_SORTED_VECTORS];
        let vectors = &mut vectors[..N / V::LEN];
        for (vector, run) in vectors.iter_mut().zip(values.chunks_exact(V::LEN)) {
            *vector = negated(simd, V::from_slice(simd, run), DESCENDING[0]);
        }
        unrolled!(for run in [2, 4, 8, 16, 32] if run <= vectors.len() => {
            merge_vectors(vectors, run)
        });
        unrolled!(for bits in [1, 2, 3, 4] if 1 << bits <= V::LEN => {
            merge_lanes(simd, vectors, bits);
            merge_vectors(vectors, vectors.len())
        });
        unrolled!(for gap in [16, 8, 4, 2, 1] if gap < vectors.len() => {
            for low in lower_of_pairs(vectors.len(), gap) {
                (vectors[low], vectors[low + gap]) = vectors[low].interleave(vectors[low + gap]);
            }
        });
        for (vector, run) in vectors.iter().zip(values.chunks_exact_mut(V::LEN)) {
            vector.store_slice(run);
        }
    })
}

/// The stages between vectors that sort each bitonic `run` of them, up and down in turn.
#[inline(always)]
fn merge_vectors<S: Simd, V: SimdInt<S>>(vectors: &mut [V], run: usize) {
    unrolled!(for gap in [16, 8, 4, 2, 1] if gap < run => {
        for first in lower_of_pairs(vectors.len(), gap) {
            let low = if first & run == 0 { first } else { first + gap };
            let (a, b) = (vectors[low], vectors[low ^ gap]);
            (vectors[low], vectors[low ^ gap]) = (a.min(b), a.max(b));
        }
    });
}

/// The stages between lanes that start the merge of each `2^bits` of them.
#[inline(always)]
fn merge_lanes<S: Simd, V: SimdInt<S>>(simd: S, vectors: &mut [V], bits: usize) {
    let turned = DESCENDING[bits - 1] ^ DESCENDING[bits];
    for [a, b] in vectors.as_chunks_mut().0 {
        (*a, *b) = (negated(simd, *a, turned), negated(simd, *b, turned));
        // The lanes to compare then lie at the same place in both vectors.
        for _ in 0..bits {
            (*a, *b) = a.deinterleave(*b);
        }
        for _ in 0..bits {
            (*a, *b) = a.min(*b).interleave(a.max(*b));
        }
    }
}

/// The first place of each pair that is `gap` apart.
#[inline(always)]
fn lower_of_pairs(places: usize, gap: usize) -> impl Iterator<Item = usize> {
    (0..places / 2).map(move |pair| pair + (pair & !(gap - 1)))
}

#[inline(always)]
fn negated<S: Simd, V: SimdInt<S>>(simd: S, vector: V, lanes: u64) -> V {
    let zero = V::splat(simd, Default::default());
    V::Mask::from_bitmask(simd, lanes).select(zero - vector, vector)
}

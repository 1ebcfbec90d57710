//! Moves the chosen lanes of a vector to their front.

use fearless_simd::prelude::*;

use crate::support::memory::{Plain, cast, cast_mut};

/// For each byte, the positions of its set bits and those of its clear ones.
#[cfg(target_arch = "x86_64")]
pub(super) static POSITIONS: [[[u8; 8]; 256]; 2] = {
    let (mut table, mut entry) = ([[[0; 8]; 256]; 2], 0);
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8, entry % 8);
        table[0][byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
        table[1][byte][(!byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
        entry += 1;
    }
    table
};

/// A choice among the lanes of a vector of 32-bit values.
#[derive(Clone, Copy)]
pub(crate) struct Packing<S: Simd> {
    simd: S,
    bits: u32,
}

impl<S: Simd> Packing<S> {
    #[inline(always)]
    pub fn of(simd: S, bits: u32) -> Self {
        Self { simd, bits }
    }

    /// Puts the chosen ones of a vector of `values` first, and overwrites a whole vector of `into`.
    #[inline(always)]
    pub fn store<V: Plain>(self, values: &[V], into: &mut [V]) {
        let lanes = S::u32s::LEN;
        let (values, into) = (cast(&values[..lanes]), cast_mut(&mut into[..lanes]));
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = avx2::for_words::<S, V>(self.simd) {
            let values = fearless_simd::u32x8::from_slice(avx2, values);
            return avx2::store_lanes(avx2, values, &POSITIONS[0][self.bits as usize % 256], into);
        }
        let chosen = S::mask32s::from_bitmask(self.simd, self.bits.into());
        S::u32s::from_slice(self.simd, values)
            .compress(chosen)
            .store_slice(into);
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2 {
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, kernel, prelude::*, u32x8};

    /// The token, if the instruction set is no more than AVX2 and a `V` has 32 bits.
    #[inline(always)]
    pub fn for_words<S: Simd, V>(simd: S) -> Option<Avx2> {
        let fits = S::u32s::LEN == 8 && size_of::<V>() == 4;
        simd.level().as_avx2().filter(|_| fits)
    }

    kernel!(
        #[inline(always)]
        pub fn store_lanes(avx2: Avx2, run: u32x8<Avx2>, lanes: &[u8; 8], into: &mut [u32]) {
            let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(*lanes)));
            let kept = _mm256_permutevar8x32_epi32(run.into(), order);
            u32x8::simd_from(avx2, kept).store_slice(&mut into[..8]);
        }
    );
}

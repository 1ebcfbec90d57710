//! The kernel: half the squared distances from one query's codes to those of a leaf's 32 points.
//!
//! ```text
//! for each point, in its own lane:
//!     sum = the point's bias + the query's bias
//!     for each word:
//!         sum += the point's bytes . the query's bytes
//!     the point passes if sum <= limit
//! ```
//!
//! 1. The instructions multiply an unsigned byte by a signed one. So a point stores its codes plus
//!    an offset, a query stores its codes negated, and the query's bias cancels the offset.
//! 2. In the form [`PAIRS`] a word has two columns and a sum 16 bits, which is twice as fast without
//!    VNNI. Sums then wrap. A true sum is never negative, so that can only let a point pass.
//! 3. In the form [`QUADS`] a word has four columns and a sum 32 bits.
//! 4. AVX2 compares only signed numbers, so all sums and limits are 2^15 lower than they stand for.

use fearless_simd::{i8x64, i16x32, i32x16, prelude::*, u16x32};

use crate::support::simd::is_narrow;

/// A cache line of codes or sums.
pub(in crate::cpu) type Line = [i32; 16];

/// The forms, as the number of lines in one word of a leaf.
pub(in crate::cpu) const PAIRS: usize = 1;
pub(in crate::cpu) const QUADS: usize = 2;

const LOWERED: i32 = 1 << 15;

/// Whether codes pay with an instruction set. It is a constant, so that they are not compiled otherwise.
#[inline(always)]
pub(in crate::cpu) fn has_codes<S: Simd>(_: S) -> bool {
    S::f32s::LEN >= 8 || cfg!(target_arch = "aarch64")
}

/// The largest code that points and queries can both have. Without VNNI, two products must fit 16 bits.
#[inline(always)]
pub(in crate::cpu) const fn max_code<S: Simd, const FORM: usize>() -> i32 {
    match FORM == QUADS && !is_narrow::<S>() {
        true => 127,
        false => 90,
    }
}

/// A sum, or a limit, for each point of a leaf.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Sums<S: Simd, const FORM: usize>([i32x16<S>; FORM]);

impl<S: Simd, const FORM: usize> Sums<S, FORM> {
    /// A query's bias or limit as the kernel takes it: lowered, and in each lane of a word.
    #[inline(always)]
    pub fn word_of(value: i32) -> i32 {
        match FORM {
            PAIRS => (value.wrapping_sub(LOWERED) & 0xffff).wrapping_mul(0x1_0001),
            _ => value - LOWERED,
        }
    }

    /// [`Self::word_of`] in each lane.
    #[inline(always)]
    pub fn words_of(values: i32x16<S>) -> i32x16<S> {
        let lowered = values - LOWERED;
        match FORM {
            PAIRS => (lowered & 0xffff) | (lowered << 16),
            _ => lowered,
        }
    }

    #[inline(always)]
    pub fn splat(simd: S, word: i32) -> Self {
        Self([i32x16::splat(simd, word); FORM])
    }

    /// From the values of the first and the last 16 points. They are not lowered.
    #[inline(always)]
    pub fn from_halves(halves: [i32x16<S>; 2]) -> Self {
        let mut lines = [halves[0]; FORM];
        lines[FORM - 1] = match FORM {
            PAIRS => halves[0].narrow(halves[1]).bitcast(),
            _ => halves[1],
        };
        Self(lines)
    }

    #[inline(always)]
    pub fn load(simd: S, lines: &[Line; FORM]) -> Self {
        let mut vectors = [i32x16::from_slice(simd, &lines[0]); FORM];
        vectors[FORM - 1] = i32x16::from_slice(simd, &lines[FORM - 1]);
        Self(vectors)
    }

    #[inline(always)]
    pub fn store(self, lines: &mut [Line; FORM]) {
        for (vector, line) in self.0.iter().zip(lines) {
            vector.store_slice(line);
        }
    }

    #[inline(always)]
    pub fn plus(mut self, other: Self) -> Self {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = match FORM {
                PAIRS => (shorts(*own) + shorts(other)).bitcast(),
                _ => *own + other,
            };
        }
        self
    }

    /// Adds `other`, divided by 2^`shift` and rounded down. Both are lowered, and of the form [`PAIRS`].
    #[inline(always)]
    pub fn plus_shifted(mut self, other: Self, shift: u32) -> Self {
        debug_assert_eq!(FORM, PAIRS);
        let raised = other.0[0].bitcast::<u16x32<S>>() ^ LOWERED as u16;
        self.0[0] = (self.0[0].bitcast::<u16x32<S>>() + (raised >> shift)).bitcast();
        self
    }

    #[inline(always)]
    pub fn max(mut self, other: Self) -> Self {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = match FORM {
                PAIRS => shorts(*own).max(shorts(other)).bitcast(),
                _ => (*own).max(other),
            };
        }
        self
    }

    /// Adds the products of one word of the `points` and of a `query`.
    #[inline(always)]
    pub fn add_products(mut self, points: Self, query: i32) -> Self {
        let query = i32x16::splat(points.0[0].simd, query);
        for (sums, points) in self.0.iter_mut().zip(points.0) {
            *sums = match FORM {
                PAIRS => (shorts(*sums) + pair_products(points, query)).bitcast(),
                _ => add_quad_products(*sums, points, query),
            };
        }
        self
    }

    /// A bit for each point whose sum is at most its limit.
    #[inline(always)]
    pub fn at_most(self, limits: Self) -> u32 {
        if FORM == PAIRS {
            return shorts_at_most(shorts(self.0[0]), shorts(limits.0[0]));
        }
        let first = self.0[0].simd_gt(limits.0[0]).to_bitmask();
        let second = self.0[FORM - 1].simd_gt(limits.0[FORM - 1]).to_bitmask();
        !(first | second << 16) as u32
    }
}

impl<S: Simd> Sums<S, PAIRS> {
    /// In each lane, the word of a query's bias from which a sum ends negative if it is at most the
    /// limit. That must be below 2^15.
    #[inline(always)]
    pub fn words_below(biases: i32x16<S>, limits: i32x16<S>) -> i32x16<S> {
        Self::words_of(biases - limits + (LOWERED - 1))
    }

    #[inline(always)]
    pub fn of_shorts(values: i16x32<S>) -> Self {
        Self([values.bitcast()])
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self::of_shorts(shorts(self.0[0]).min(shorts(other.0[0])))
    }

    /// A bit for each point whose sum is negative.
    #[inline(always)]
    pub fn negatives(self) -> u32 {
        let sums = shorts(self.0[0]);
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = sums.simd.level().as_avx2().filter(|_| is_narrow::<S>()) {
            let (low, high) = sums.split();
            return x86::signs_256(avx2, low.into(), high.into());
        }
        sums.simd_lt(0).to_bitmask() as u32
    }
}

/// The squared distances from the pairs of codes of 32 queries to those of a box, whose sides are
/// words. One is exact if neither of its gaps is above 127.
#[inline(always)]
pub(in crate::cpu) fn squared_gaps<S: Simd>(queries: i8x64<S>, low: i32, high: i32) -> i16x32<S> {
    let side = |word: i32| i32x16::splat(queries.simd, word).bitcast::<i8x64<S>>();
    let gaps = (queries.max(side(low)) - queries.min(side(high))).bitcast();
    pair_products(gaps, gaps)
}

#[inline(always)]
fn shorts<S: Simd>(line: i32x16<S>) -> i16x32<S> {
    line.bitcast()
}

/// In each 16-bit lane, the two products of its bytes: unsigned in `points`, and signed in `query`.
#[inline(always)]
fn pair_products<S: Simd>(points: i32x16<S>, query: i32x16<S>) -> i16x32<S> {
    #[cfg(target_arch = "x86_64")]
    {
        let simd = points.simd;
        if let Some(avx512) = simd.level().as_avx512() {
            return x86::pairs_512(avx512, points.into(), query.into()).simd_into(simd);
        } else if let Some(avx2) = simd.level().as_avx2() {
            let (points, query) = (points.split(), query.split());
            let low = x86::pairs_256(avx2, points.0.into(), query.0.into());
            let high = x86::pairs_256(avx2, points.1.into(), query.1.into());
            let low = fearless_simd::i16x16::simd_from(simd, low);
            return low.combine(fearless_simd::i16x16::simd_from(simd, high));
        }
    }
    // NEON has no product of mixed signs. It unpacks a leaf's bytes once for several queries.
    let (points, query) = (shorts(points), shorts(query));
    (points & 0xff) * (query << 8 >> 8) + ((points >> 8) & 0xff) * (query >> 8)
}

/// Adds to each 32-bit lane the four products of its bytes.
#[inline(always)]
fn add_quad_products<S: Simd>(sums: i32x16<S>, points: i32x16<S>, query: i32x16<S>) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = sums.simd.level().as_avx512() {
        return x86::quads_512(avx512, sums.into(), points.into(), query.into())
            .simd_into(sums.simd);
    }
    sums + pair_products(points, query).pairwise_widening_add()
}

#[inline(always)]
fn shorts_at_most<S: Simd>(sums: i16x32<S>, limits: i16x32<S>) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = sums.simd.level().as_avx2().filter(|_| is_narrow::<S>()) {
        let (sums, limits) = (sums.split(), limits.split());
        let sums = [sums.0.into(), sums.1.into()];
        return !x86::above_256(avx2, sums, [limits.0.into(), limits.1.into()]);
    }
    sums.simd_le(limits).to_bitmask() as u32
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::kernel;

    kernel!(
        #[inline(always)]
        pub fn pairs_256(avx2: Avx2, points: __m256i, query: __m256i) -> __m256i {
            _mm256_maddubs_epi16(points, query)
        }
    );

    kernel!(
        #[inline(always)]
        pub fn pairs_512(avx512: Avx512, points: __m512i, query: __m512i) -> __m512i {
            _mm512_maddubs_epi16(points, query)
        }
    );

    kernel!(
        #[inline(always)]
        pub fn quads_512(
            avx512: Avx512,
            sums: __m512i,
            points: __m512i,
            query: __m512i,
        ) -> __m512i {
            _mm512_dpbusd_epi32(sums, points, query)
        }
    );

    kernel!(
        #[inline(always)]
        pub fn above_256(avx2: Avx2, sums: [__m256i; 2], limits: [__m256i; 2]) -> u32 {
            let low = _mm256_cmpgt_epi16(sums[0], limits[0]);
            let high = _mm256_cmpgt_epi16(sums[1], limits[1]);
            signs_256(avx2, low, high)
        }
    );

    kernel!(
        #[inline(always)]
        pub fn signs_256(avx2: Avx2, low: __m256i, high: __m256i) -> u32 {
            let bytes = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi16(low, high));
            _mm256_movemask_epi8(bytes) as u32
        }
    );
}

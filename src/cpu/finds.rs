//! What a tile's search has found, and what each query still wants.

use fearless_simd::{prelude::*, u32x16};

use super::best::Best;
use super::hits::Hits;
use super::nodes::bits;
use crate::answers::Answers;
use crate::float::{NO_ROW, Real};
use crate::simd::vectorized;
use crate::tree::LEAF;

/// Which rows may pair with a query that is itself a point of the tree.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Partners {
    All,
    Others,
    /// Each pair once.
    HigherRows,
}

/// Where hits end up.
pub(super) enum Store<'a, T: Real> {
    Nearest(&'a mut Best<T>, &'a Answers<'a, T>),
    Counts(&'a mut [u32]),
    Lists {
        places: &'a mut [T::Candidate],
        /// Each query's next free place.
        next: &'a mut [usize],
    },
}

impl<T: Real> Store<'_, T> {
    pub fn reborrow(&mut self) -> Store<'_, T> {
        match self {
            Self::Nearest(best, answers) => Store::Nearest(best, answers),
            Self::Counts(counts) => Store::Counts(counts),
            Self::Lists { places, next } => Store::Lists { places, next },
        }
    }
}

/// Points that do not count although they are near enough.
#[derive(Clone, Copy)]
pub(super) struct Exclusions<'a> {
    pub mask: Option<&'a [u8]>,
    pub partners: Partners,
    /// Each query's own row, unless all are partners.
    pub own_rows: &'a [u32],
}

impl Exclusions<'_> {
    /// Those of the `lanes` of a leaf with these `rows` that count for a query.
    #[inline(always)]
    fn allowed<S: Simd>(&self, simd: S, query: usize, rows: &[u32; LEAF], mut lanes: u32) -> u32 {
        for (half, rows) in rows.chunks_exact(LEAF / 2).enumerate() {
            let rows = u32x16::from_slice(simd, rows);
            let excluded = rows.simd_eq(NO_ROW)
                | match self.partners {
                    Partners::All => rows.simd_eq(NO_ROW),
                    Partners::Others => rows.simd_eq(self.own_rows[query]),
                    Partners::HigherRows => rows.simd_le(self.own_rows[query]),
                };
            lanes &= !((excluded.to_bitmask() as u32) << (half * LEAF / 2));
        }
        let Some(mask) = self.mask else { return lanes };
        bits(lanes).fold(lanes, |lanes, lane| {
            lanes ^ u32::from(mask[rows[lane] as usize] != 0) << lane
        })
    }
}

pub(super) struct Finds<'a, T: Real> {
    /// What a point must beat to matter to each query.
    pub worst: &'a mut [T::Candidate],
    pub hits: &'a mut Hits<T>,
    pub store: Store<'a, T>,
    pub exclusions: Option<Exclusions<'a>>,
    pub rows: &'a [[u32; LEAF]],
}

impl<T: Real> Finds<'_, T> {
    /// Empties the queue of hits into the store.
    #[inline(always)]
    pub fn absorb<S: Simd>(&mut self, simd: S) {
        if !self.hits.is_empty() {
            self.absorb_some(simd);
        }
    }

    #[inline(never)]
    fn absorb_some<S: Simd>(&mut self, simd: S) {
        vectorized!(simd, {
            let (hits, rows) = (&mut *self.hits, self.rows);
            if let Some(exclusions) = self.exclusions {
                hits.retain(
                    #[inline(always)]
                    |query, leaf, lanes| exclusions.allowed(simd, query, &rows[leaf], lanes),
                );
            }
            match &mut self.store {
                Store::Nearest(best, _) => best.absorb(simd, hits, rows, self.worst),
                Store::Counts(counts) => {
                    for (query, _, _, lanes) in hits.drain_visits() {
                        counts[query] += lanes.count_ones();
                    }
                }
                Store::Lists { places, next } => {
                    hits.drain(rows, |query, key, row| {
                        places[next[query]] = key.candidate(row);
                        next[query] += 1;
                    });
                }
            }
        });
    }
}

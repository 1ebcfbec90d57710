//! The best neighbours so far of each query in a tile.

use fearless_simd::prelude::*;

use super::hits::Hits;
use super::list::{self, EMPTY};
use super::pool::{self, Pool};
use crate::error::Result;
use crate::float::Real;
use crate::memory::Array;
use crate::simd::{Token, vectorized};
use crate::tree::LEAF;

/// An insertion shifts the whole list, so beyond this k a pool is faster.
const LARGEST_LIST: usize = 24;

pub(super) enum Best<T: Real> {
    /// k = 1: the worst neighbour is the only one.
    Single,
    Lists(Lists<T>),
    Pools(Pools<T>),
}

impl<T: Real> Best<T> {
    pub fn bytes_per_query(k: usize, token: Token) -> usize {
        let places = match k <= LARGEST_LIST {
            true => list::places(k, token),
            false => pool::places(k),
        };
        (places + 2) * size_of::<T::Candidate>()
    }

    pub fn new(queries: usize, k: usize, token: Token) -> Result<Self> {
        Ok(match k {
            1 => Self::Single,
            _ if k <= LARGEST_LIST => Self::Lists(Lists::new(queries, k, token)?),
            _ => Self::Pools(Pools::new(queries, k)?),
        })
    }

    /// Empties the places of `queries` queries.
    pub fn reset(&mut self, queries: usize) {
        match self {
            Self::Single => {}
            Self::Lists(lists) => {
                lists.words[..queries * lists.keys.len() * list::words::<T>()].fill(EMPTY);
            }
            Self::Pools(pools) => pools.filled[..queries].fill(0),
        }
    }

    /// Takes in the hits, and lowers the `worst` candidates to match.
    #[inline(always)]
    pub fn absorb<S: Simd>(
        &mut self,
        simd: S,
        hits: &mut Hits<T>,
        rows: &[[u32; LEAF]],
        worst: &mut [T::Candidate],
    ) {
        match self {
            Self::Single => {
                hits.drain(rows, |query, key, row| {
                    worst[query] = worst[query].min(key.candidate(row));
                });
            }
            // A known length unrolls the insertion.
            Self::Lists(lists) => match lists.keys.len() {
                4 if S::f64s::LEN <= 4 => lists.absorb(simd, hits, rows, worst, 4),
                8 => lists.absorb(simd, hits, rows, worst, 8),
                12 if S::f64s::LEN <= 4 => lists.absorb(simd, hits, rows, worst, 12),
                16 => lists.absorb(simd, hits, rows, worst, 16),
                places => lists.absorb(simd, hits, rows, worst, places),
            },
            Self::Pools(pools) => pools.absorb(simd, hits, rows, worst),
        }
    }

    /// Hands each query its neighbours in order, as (query, keys, rows).
    #[inline(always)]
    pub fn finish(
        &mut self,
        simd: impl Simd,
        worst: &[T::Candidate],
        mut take: impl FnMut(usize, &[T], &[u32]),
    ) {
        for (query, &worst) in worst.iter().enumerate() {
            let single = ([T::key(worst)], [T::row(worst)]);
            let (keys, rows) = match self {
                Self::Single => (&single.0[..], &single.1[..]),
                Self::Lists(lists) => lists.sorted(query),
                Self::Pools(pools) => pools.sorted(simd, query),
            };
            take(query, keys, rows);
        }
    }
}

pub(super) struct Lists<T> {
    k: usize,
    words: Array<f64>,
    /// The places of one list, unpacked.
    keys: Vec<T>,
    rows: Vec<u32>,
}

impl<T: Real> Lists<T> {
    fn new(queries: usize, k: usize, token: Token) -> Result<Self> {
        let places = list::places(k, token);
        Ok(Self {
            k,
            words: Array::zeroed(queries * places * list::words::<T>())?,
            keys: vec![T::ZERO; places],
            rows: vec![0; places],
        })
    }

    #[inline(always)]
    fn absorb(
        &mut self,
        simd: impl Simd,
        hits: &mut Hits<T>,
        rows: &[[u32; LEAF]],
        worst: &mut [T::Candidate],
        places: usize,
    ) {
        let (lists, words) = (&mut self.words[..], places * list::words::<T>());
        let list_of = |query: usize| query * words..query * words + words;
        let changed = hits.drain(
            rows,
            #[inline(always)]
            |query, key, row| list::insert(simd, &mut lists[list_of(query)], key, row),
        );
        let last = (self.k - 1).min(places - 1);
        for query in changed.iter().map(|&query| query as usize) {
            worst[query] = worst[query].min(list::candidate::<T>(&lists[list_of(query)], last));
        }
    }

    #[inline(always)]
    fn sorted(&mut self, query: usize) -> (&[T], &[u32]) {
        let words = self.keys.len() * list::words::<T>();
        let list = &self.words[query * words..][..words];
        list::unpack(list, &mut self.keys, &mut self.rows);
        (&self.keys, &self.rows)
    }
}

pub(super) struct Pools<T: Real> {
    k: usize,
    keys: Array<T>,
    rows: Array<u32>,
    filled: Vec<usize>,
    /// As many places as one pool has.
    scratch: Array<T::Candidate>,
}

impl<T: Real> Pools<T> {
    fn new(queries: usize, k: usize) -> Result<Self> {
        let places = pool::places(k);
        Ok(Self {
            k,
            keys: Array::zeroed(queries * places)?,
            rows: Array::zeroed(queries * places)?,
            filled: vec![0; queries],
            scratch: Array::zeroed(places)?,
        })
    }

    #[inline(never)]
    fn absorb(
        &mut self,
        simd: impl Simd,
        hits: &mut Hits<T>,
        leaf_rows: &[[u32; LEAF]],
        worst: &mut [T::Candidate],
    ) {
        vectorized!(simd, {
            let (keys, rows, scratch) = (&mut *self.keys, &mut *self.rows, &mut *self.scratch);
            for (query, leaf, leaf_keys, lanes) in hits.drain_visits() {
                let mut pool = Pool::of(query, scratch.len(), keys, rows, &mut self.filled);
                if pool.add(simd, leaf_keys, &leaf_rows[leaf], lanes) {
                    worst[query] = worst[query].min(pool.cut(simd, self.k, scratch));
                }
            }
        });
    }

    #[inline(never)]
    fn sorted(&mut self, simd: impl Simd, query: usize) -> (&[T], &[u32]) {
        let (keys, rows, scratch) = (&mut *self.keys, &mut *self.rows, &mut *self.scratch);
        let mut pool = Pool::of(query, scratch.len(), keys, rows, &mut self.filled);
        vectorized!(simd, pool.sort(simd, self.k, scratch));
        (pool.keys, pool.rows)
    }
}

//! The best neighbours so far of each query in a tile.

use fearless_simd::Simd;

use super::hits::Hits;
use super::list::{self, EMPTY, RUN, Run};
use crate::error::Result;
use crate::float::{NO_ROW, Real};
use crate::memory::{Array, cast, cast_mut};
use crate::simd::{InstructionSet, Token};
use crate::tree::LEAF;

/// An insertion shifts the whole list, so beyond these k a pool is faster. The greater needs
/// candidates of one word, and AVX-512's minimum of 64-bit integers.
const LARGEST_LIST: [usize; 2] = [24, 128];

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// k = 1: the worst neighbour is the only one.
    Single,
    List,
    /// Candidates in no order, cut back to the best k whenever they fill their room.
    Pool,
}

pub(super) struct Best<T: Real> {
    form: Form,
    k: usize,
    /// Candidates that one query has room for.
    room: usize,
    places: Array<T::Candidate>,
    /// How many candidates each pool holds.
    filled: Vec<u32>,
}

impl<T: Real> Best<T> {
    fn layout(k: usize, token: Token) -> (Form, usize) {
        let is_cheap = token.set() == InstructionSet::Avx512 && list::runs::<T>(1) == 1;
        match k {
            1 => (Form::Single, 0),
            _ if k <= LARGEST_LIST[usize::from(is_cheap)] => (Form::List, k.next_multiple_of(RUN)),
            _ => (Form::Pool, k + k.min(1 << 16).max(k / 8)),
        }
    }

    pub fn bytes_per_query(k: usize, token: Token) -> usize {
        (Self::layout(k, token).1 + 2) * size_of::<T::Candidate>()
    }

    pub fn new(queries: usize, k: usize, token: Token) -> Result<Self> {
        let (form, room) = Self::layout(k, token);
        Ok(Self {
            form,
            k,
            room,
            places: Array::zeroed(queries * room)?,
            filled: Vec::new(),
        })
    }

    /// Empties the lists of `queries` queries.
    #[inline(always)]
    pub fn reset(&mut self, queries: usize) {
        match self.form {
            Form::Single => {}
            Form::List => cast_mut(&mut self.places[..queries * self.room]).fill(EMPTY),
            Form::Pool => self.filled = vec![0; queries],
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
        match (self.form, self.room) {
            (Form::Single, _) => hits.drain(rows, |query, key, row| {
                worst[query] = worst[query].min(key.candidate(row));
            }),
            // A known length unrolls the insertion.
            (Form::List, 8) => self.absorb_in_lists(simd, hits, rows, worst, 8),
            (Form::List, 16) => self.absorb_in_lists(simd, hits, rows, worst, 16),
            (Form::List, room) => self.absorb_in_lists(simd, hits, rows, worst, room),
            (Form::Pool, _) => self.absorb_in_pools(hits, rows, worst),
        }
    }

    #[inline(always)]
    fn absorb_in_lists<S: Simd>(
        &mut self,
        simd: S,
        hits: &mut Hits<T>,
        rows: &[[u32; LEAF]],
        worst: &mut [T::Candidate],
        room: usize,
    ) {
        let before_last = (self.k - 2).min(room - 1);
        let lists: &mut [Run] = cast_mut(&mut self.places);
        let runs = list::runs::<T>(room);
        hits.drain(
            rows,
            #[inline(always)]
            |query, key, row| {
                let list = &mut lists[query * runs..][..runs];
                // Read before the insertion, whose wide stores would hold the load up.
                let last = list::candidate::<T>(list, before_last).max(key.candidate(row));
                worst[query] = worst[query].min(last);
                list::insert(simd, list, key, row);
            },
        );
    }

    #[inline(always)]
    fn absorb_in_pools(
        &mut self,
        hits: &mut Hits<T>,
        rows: &[[u32; LEAF]],
        worst: &mut [T::Candidate],
    ) {
        let (k, room, pools) = (self.k, self.room, &mut self.places[..]);
        hits.drain(rows, |query, key, row| {
            let (pool, filled) = (&mut pools[query * room..][..room], &mut self.filled[query]);
            pool[*filled as usize] = key.candidate(row);
            *filled += u32::from(key.candidate(row) < worst[query]);
            if *filled as usize == room {
                worst[query] = *pool.select_nth_unstable(k - 1).1;
                *filled = k as u32;
            }
        });
    }

    /// Hands each query its neighbours in order, as (query, keys, rows).
    #[inline(always)]
    pub fn finish(
        &mut self,
        worst: &[T::Candidate],
        sorted: &mut Sorted<T>,
        mut take: impl FnMut(usize, &[T], &[u32]),
    ) {
        let (keys, rows) = (&mut sorted.keys[..], &mut sorted.rows[..]);
        let places = &mut self.places[..];
        for (query, &worst) in worst.iter().enumerate() {
            let places = &mut places[query * self.room..][..self.room];
            match self.form {
                Form::Single => (keys[0], rows[0]) = (T::key(worst), T::row(worst)),
                Form::List => list::unpack(cast(places), keys, rows),
                Form::Pool => {
                    let pool = &mut places[..self.filled[query] as usize];
                    let found = pool.len().min(self.k);
                    if found > 0 {
                        pool.select_nth_unstable(found - 1).0.sort_unstable();
                    }
                    for (place, &candidate) in pool[..found].iter().enumerate() {
                        (keys[place], rows[place]) = (T::key(candidate), T::row(candidate));
                    }
                    rows[found..].fill(NO_ROW);
                }
            }
            take(query, &keys[..self.k], &rows[..self.k]);
        }
    }
}

/// Room for one query's finished neighbours.
pub(super) struct Sorted<T> {
    keys: Array<T>,
    rows: Array<u32>,
}

impl<T: Real> Sorted<T> {
    pub fn new(k: usize) -> Result<Self> {
        Ok(Self {
            keys: Array::zeroed(k.next_multiple_of(RUN))?,
            rows: Array::zeroed(k.next_multiple_of(RUN))?,
        })
    }
}

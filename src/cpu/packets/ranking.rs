//! Orders a packet's candidates for all of its queries at once, by 32-bit tags.
//!
//! A tag is the leading bits of a key or a row, followed by the candidate's number. Tags whose
//! leading bits differ are in the order of neighbours. The others are *near ties*, and are sorted
//! again by their whole key and row.

use fearless_simd::prelude::*;

use super::pool::Candidates;
use super::scratch::Scratch;
use crate::support::float::Real;

/// Longer lists with near ties are not sorted by insertion, which could take quadratic time.
const MAX_INSERTED: usize = 64;
/// What the mispredicted branches of an insertion cost, in steps of a scan.
const STEPS_FOR_A_TIE: usize = 20;

/// `tags`, `keys` and `sorted` have a value for each lane, in each of their places.
pub(super) struct Ranking<T: Real> {
    /// The bits of a tag that hold the number. No number has them all.
    pub numbers: u32,
    pub tags: Scratch<u32>,
    pub keys: Scratch<T>,
    pub sorted: Scratch<u32>,
    /// Each lane's neighbours, one lane after the other.
    list_keys: Scratch<T>,
    list_rows: Scratch<u32>,
    /// The places in `sorted`, and in each lane's list.
    places: usize,
    lanes: usize,
    long_list: Vec<T::Candidate>,
}

impl<T: Real> Ranking<T> {
    pub fn new() -> Self {
        Self {
            numbers: 0,
            tags: Scratch::default(),
            keys: Scratch::default(),
            sorted: Scratch::default(),
            list_keys: Scratch::default(),
            list_rows: Scratch::default(),
            places: 0,
            lanes: 0,
            long_list: vec![],
        }
    }

    /// Makes room for the tags and keys of `len` candidates, and for `places` sorted ones.
    #[inline(always)]
    pub fn begin(&mut self, len: usize, places: usize, lanes: usize) {
        self.numbers = (len as u32 + 1).next_power_of_two() - 1;
        self.places = places;
        self.lanes = lanes;
        self.tags.resize(len * lanes);
        self.keys.resize((self.numbers as usize + 1) * lanes);
        self.sorted.resize(places * lanes);
        self.list_keys.resize(places * lanes);
        self.list_rows.resize(places * lanes);
    }

    /// The lanes with a near tie among their first `places` sorted tags, of those up to `highest`.
    #[inline(always)]
    pub fn near_ties<S: Simd>(&self, simd: S, places: usize, highest: u32) -> u32 {
        let mut closest = S::u32s::splat(simd, u32::MAX);
        let mut vectors = self.sorted[..places * S::u32s::LEN].chunks_exact(S::u32s::LEN);
        let Some(first) = vectors.next() else {
            return 0;
        };
        let mut before = S::u32s::from_slice(simd, first);
        for tags in vectors {
            let tags = S::u32s::from_slice(simd, tags);
            closest = (tags.simd_le(highest)).select(closest.min(tags ^ before), closest);
            before = tags;
        }
        closest.simd_le(self.numbers).to_bitmask() as u32
    }

    /// Turns the first `len(lane)` sorted tags of some lanes into their lists.
    #[inline(always)]
    pub fn unpack<S: Simd>(
        &mut self,
        _: S,
        candidates: Candidates<T>,
        lanes: impl Iterator<Item = usize>,
        len: impl Fn(usize) -> usize,
    ) {
        let width = S::u32s::LEN;
        let (sorted, numbers) = (&self.sorted[..], self.numbers as usize);
        let keys = &self.keys[..];
        let (list_keys, list_rows) = (&mut self.list_keys[..], &mut self.list_rows[..]);
        for lane in lanes {
            let (lane, slots) = (
                lane % width,
                lane * self.places..lane * self.places + len(lane),
            );
            let list = list_keys[slots.clone()]
                .iter_mut()
                .zip(&mut list_rows[slots]);
            for ((key, row), tags) in list.zip(sorted.chunks_exact(width)) {
                let number = tags[lane] as usize & numbers;
                *row = candidates.row(number);
                *key = keys[number * width + lane];
            }
        }
    }

    /// The keys and the rows of the first `len` in a lane's list.
    #[inline(always)]
    pub fn list(&self, lane: usize, len: usize) -> (&[T], &[u32]) {
        let slots = lane * self.places..lane * self.places + len;
        (&self.list_keys[slots.clone()], &self.list_rows[slots])
    }

    /// Orders the first `len` of a lane's list by key and row, or else by row.
    pub fn settle(&mut self, lane: usize, len: usize, by_row: bool) {
        let keys = &mut self.list_keys[lane * self.places..][..len];
        let rows = &mut self.list_rows[lane * self.places..][..len];
        if len <= MAX_INSERTED {
            for last in 1..len {
                sink(keys, rows, last, by_row);
            }
            return;
        }
        let list = &mut self.long_list;
        list.clear();
        list.extend(
            keys.iter()
                .zip(&*rows)
                .map(|(key, &row)| key.candidate(row)),
        );
        match by_row {
            true => list.sort_by_key(|&candidate| T::row(candidate)),
            false => list.sort(),
        }
        for (place, &candidate) in list.iter().enumerate() {
            (keys[place], rows[place]) = (T::key(candidate), T::row(candidate));
        }
    }

    /// Lets the near ties of a lane's `k`-th tag into its settled list of `k`. Returns about how many
    /// steps that took.
    pub fn admit_ties(&mut self, candidates: Candidates<T>, lane: usize, k: usize) -> usize {
        let last = self.sorted[(k - 1) * self.lanes + lane];
        let highest = last | self.numbers;
        if self.sorted[k * self.lanes + lane] > highest {
            return 0;
        }
        let keys = &mut self.list_keys[lane * self.places..][..k];
        let rows = &mut self.list_rows[lane * self.places..][..k];
        let others = match self.sorted[(self.places - 1) * self.lanes + lane] > highest {
            true => &self.sorted[k * self.lanes..],
            false => &self.tags[..],
        };
        let mut steps = others.len() / self.lanes;
        for &tag in others[lane..].iter().step_by(self.lanes) {
            if tag.wrapping_sub(last + 1) < highest - last {
                steps += STEPS_FOR_A_TIE;
                let number = (tag & self.numbers) as usize;
                let (key, row) = (
                    self.keys[number * self.lanes + lane],
                    candidates.row(number),
                );
                if key.candidate(row) < keys[k - 1].candidate(rows[k - 1]) {
                    (keys[k - 1], rows[k - 1]) = (key, row);
                    sink(keys, rows, k - 1, false);
                }
            }
        }
        steps
    }
}

/// Moves the neighbour at `place` down into the sorted ones before it.
#[inline(always)]
fn sink<T: Real>(keys: &mut [T], rows: &mut [u32], mut place: usize, by_row: bool) {
    let (key, row) = (keys[place], rows[place]);
    let precedes = |other_key: T, other_row: u32| match by_row {
        true => row < other_row,
        false => key.candidate(row) < other_key.candidate(other_row),
    };
    while place > 0 && precedes(keys[place - 1], rows[place - 1]) {
        (keys[place], rows[place]) = (keys[place - 1], rows[place - 1]);
        place -= 1;
    }
    (keys[place], rows[place]) = (key, row);
}

//! Orders a packet's candidates for all of its queries at once, by 32-bit tags.
//!
//! A tag is the leading bits of a key or a row, followed by the candidate's number. Tags whose
//! leading bits differ are in the order of neighbours. The others are *near ties*, and are sorted
//! again by their whole key and row, by insertion in all lanes at once.

use fearless_simd::prelude::*;

use super::packet::{in_lanes, parts};
use super::scratch::Scratch;
use crate::query::LaneLists;
use crate::support::float::Real;
use crate::support::simd::set_bits;

/// Insertion may take this many steps, and these for each place.
const FREE_STEPS: usize = 128;
const MAX_STEPS: usize = 12;
/// What it costs to sort one place of one list, in such steps.
const STEPS_FOR_A_SORT: usize = 2;

/// All arrays but `rows` have a value for each lane, in each of their places.
pub(super) struct Ranking<T: Real> {
    /// The bits of a tag that hold the number. No candidate's has them all.
    pub numbers: u32,
    /// The candidates, by their numbers.
    pub tags: Scratch<u32>,
    pub keys: Scratch<T>,
    pub rows: Scratch<u32>,
    pub sorted: Scratch<u32>,
    /// The neighbours that the sorted tags stand for.
    list_keys: Scratch<T>,
    list_rows: Scratch<u32>,
    list: Vec<T::Candidate>,
    /// What near ties have taken.
    pub steps: usize,
}

impl<T: Real> Ranking<T> {
    pub fn new() -> Self {
        Self {
            numbers: 0,
            tags: Scratch::default(),
            keys: Scratch::default(),
            rows: Scratch::default(),
            sorted: Scratch::default(),
            list_keys: Scratch::default(),
            list_rows: Scratch::default(),
            list: vec![],
            steps: 0,
        }
    }

    /// Makes room for `len` candidates, and for `places` sorted ones.
    #[inline(always)]
    pub fn begin<S: Simd>(&mut self, _: S, len: usize, places: usize) {
        let (numbers, lanes) = ((len + 1).next_power_of_two() - 1, S::u32s::LEN);
        self.numbers = numbers as u32;
        self.steps = 0;
        self.tags.resize(len * lanes);
        self.keys.resize((numbers + 1) * lanes);
        self.rows.resize(numbers + 1);
        self.sorted.resize(places * lanes);
        self.list_keys.resize(places * lanes);
        self.list_rows.resize(places * lanes);
        // The tag of an empty place stands for a neighbour that sorts last.
        self.keys[numbers * lanes..][..lanes].fill(T::INF);
        self.rows[numbers] = u32::MAX;
    }

    /// Gives the candidates after the first `len` a `tag` that stands for none.
    #[inline(always)]
    pub fn pad<S: Simd>(&mut self, simd: S, len: usize, tag: u32) {
        for slots in self.tags[len * S::u32s::LEN..].chunks_exact_mut(S::u32s::LEN) {
            S::u32s::splat(simd, tag).store_slice(slots);
        }
    }

    /// Each lane's sorted tag in a place.
    #[inline(always)]
    pub fn tags_at<S: Simd>(&self, simd: S, place: usize) -> S::u32s {
        S::u32s::from_slice(simd, &self.sorted[place * S::u32s::LEN..][..S::u32s::LEN])
    }

    /// The lanes with a near tie among their first `places` sorted tags, of those up to `highest`.
    #[inline(always)]
    pub fn near_ties<S: Simd>(&self, simd: S, places: usize, highest: u32) -> u32 {
        let mut closest = S::u32s::splat(simd, u32::MAX);
        let mut before = self.tags_at(simd, 0);
        let lanes = S::u32s::LEN;
        for tags in self.sorted[lanes..places * lanes].chunks_exact(lanes) {
            let tags = S::u32s::from_slice(simd, tags);
            closest = (tags.simd_le(highest)).select(closest.min(tags ^ before), closest);
            before = tags;
        }
        closest.simd_le(self.numbers).to_bitmask() as u32
    }

    /// Turns the first `places` of the sorted tags into the lists.
    #[inline(always)]
    pub fn unpack<S: Simd>(&mut self, _: S, places: usize) {
        let (numbers, lanes) = (self.numbers as usize, S::u32s::LEN);
        let slots = ..places * lanes;
        let rows = &self.rows[..=numbers];
        // Masks in place of bounds checks.
        let last = ((self.numbers + 1) * lanes as u32 - 1) as usize;
        let keys = &self.keys[..=last];
        let list_keys = self.list_keys[slots].chunks_exact_mut(lanes);
        let list_rows = self.list_rows[slots].chunks_exact_mut(lanes);
        let sorted = self.sorted[slots].chunks_exact(lanes);
        for ((list_keys, list_rows), tags) in list_keys.zip(list_rows).zip(sorted) {
            for lane in 0..lanes {
                let tag = tags[lane] as usize;
                list_rows[lane] = rows[tag & numbers];
                list_keys[lane] = keys[(tag * lanes + lane) & last];
            }
        }
    }

    /// The first `places` of the lists.
    #[inline(always)]
    pub fn lists<S: Simd>(&mut self, _: S, places: usize) -> LaneLists<'_, T> {
        let lanes = S::u32s::LEN;
        LaneLists {
            width: lanes,
            keys: &mut self.list_keys[..places * lanes],
            rows: &self.list_rows[..places * lanes],
        }
    }

    /// Orders the first `places` of some lanes' lists by key and row, or else by row.
    #[inline(always)]
    pub fn settle<S: Simd>(&mut self, simd: S, lanes: u32, places: usize, by_row: bool) {
        for place in 1..places {
            self.sink(simd, lanes, place, by_row);
            if self.steps > MAX_STEPS * place + FREE_STEPS {
                return self.sort_each(S::u32s::LEN, lanes, places, by_row);
            }
        }
    }

    /// [`Self::settle`] for lists of so many ties that insertion would take quadratic time.
    #[inline(never)]
    fn sort_each(&mut self, width: usize, lanes: u32, places: usize, by_row: bool) {
        let (keys, rows) = (&mut self.list_keys[..], &mut self.list_rows[..]);
        for lane in set_bits(lanes) {
            let slots = (lane..places * width).step_by(width);
            self.list.clear();
            (self.list).extend(slots.clone().map(|slot| keys[slot].candidate(rows[slot])));
            match by_row {
                true => self.list.sort_unstable_by_key(|&neighbor| T::row(neighbor)),
                false => self.list.sort_unstable(),
            }
            for (slot, &neighbor) in slots.zip(&self.list) {
                (keys[slot], rows[slot]) = (T::key(neighbor), T::row(neighbor));
            }
            self.steps += STEPS_FOR_A_SORT * places;
        }
    }

    /// Lets the near ties of the `k`-th tag that were not selected into some lanes' settled lists.
    #[inline(always)]
    pub fn admit_ties<S: Simd>(&mut self, simd: S, lanes: u32, k: usize) {
        let width = S::u32s::LEN;
        let last = self.tags_at(simd, self.sorted.len() / width - 1);
        let highest = self.tags_at(simd, k - 1) | self.numbers;
        if last.simd_lt(highest).to_bitmask() as u32 & lanes == 0 {
            return;
        }
        self.steps += self.tags.len() / width / 4;
        for number in 0..self.tags.len() / width {
            let tags = S::u32s::from_slice(simd, &self.tags[number * width..][..width]);
            let tied = (tags.simd_gt(last) & tags.simd_le(highest)).to_bitmask() as u32 & lanes;
            if tied != 0 {
                let keys = &self.keys[number * width..][..width];
                self.list_keys[k * width..][..width].copy_from_slice(keys);
                self.list_rows[k * width..][..width].fill(self.rows[number]);
                self.sink(simd, tied, k, false);
            }
        }
    }

    /// In some lanes, moves the neighbour at `place` down into the sorted ones before it.
    #[inline(always)]
    fn sink<S: Simd>(&mut self, simd: S, mut lanes: u32, place: usize, by_row: bool) {
        let (width, part_width) = (S::u32s::LEN, T::Vector::<S>::LEN);
        let (keys, rows) = (&mut self.list_keys[..], &mut self.list_rows[..]);
        let own_keys = in_lanes(simd, &keys[place * width..]);
        let own_rows = S::u32s::from_slice(simd, &rows[place * width..][..width]);
        for first in (0..place).rev().map(|place| place * width) {
            self.steps += 1;
            let keys = &mut keys[first..][..2 * width];
            let rows = &mut rows[first..][..2 * width];
            let other_rows = S::u32s::from_slice(simd, &rows[..width]);
            let mut precedes = own_rows.simd_lt(other_rows).to_bitmask();
            if !by_row {
                let other_keys = in_lanes(simd, keys);
                let (mut is_less, mut is_equal) = (0, 0);
                for part in 0..parts::<T>() {
                    let (own, other) = (own_keys[part], other_keys[part]);
                    is_less |= own.simd_lt(other).to_bitmask() << (part * part_width);
                    is_equal |= own.simd_eq(other).to_bitmask() << (part * part_width);
                }
                precedes = is_less | is_equal & precedes;
            }
            lanes &= precedes as u32;
            if lanes == 0 {
                return;
            }
            exchange::<S, S::u32s>(simd, rows, lanes);
            for lane in (0..parts::<T>()).map(|part| part * part_width) {
                exchange::<S, T::Vector<S>>(simd, &mut keys[lane..], lanes >> lane);
            }
        }
    }
}

/// In some lanes, exchanges the first vector of a list with the one in the next place.
#[inline(always)]
fn exchange<S: Simd, V: SimdBase<S>>(simd: S, places: &mut [V::Element], lanes: u32) {
    let (first, second) = places.split_at_mut(S::u32s::LEN);
    let (first, second) = (&mut first[..V::LEN], &mut second[..V::LEN]);
    let (earlier, later) = (V::from_slice(simd, first), V::from_slice(simd, second));
    let moves = V::Mask::from_bitmask(simd, lanes.into());
    moves.select(later, earlier).store_slice(first);
    moves.select(earlier, later).store_slice(second);
}

//! The pairs of a match, and the rules that choose among them.

use std::fmt;

use crate::support::error::{Error, Result};
use crate::support::float::{Float, Real};
use crate::support::memory::{Array, collect_vec, zeroed_vec};

/// Which of the pairs within the radius a match returns. Of equally near rows the lowest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Find {
    /// Each left row's nearest.
    #[default]
    Best,
    /// All of them.
    All,
    /// Those that are each other's nearest.
    Mutual,
    /// One to one: pairs are taken by (separation, left row, right row), skipping used rows.
    Unique,
}

/// Pairs of a left row and a row of the index, ordered by (left row, separation, right row).
pub struct Matches<T> {
    left_rows: Array<i64>,
    right_rows: Array<i64>,
    separations: Array<T>,
    len: usize,
}

/// Its fields are in the order of the result. A separation is never negative, so its bits sort as
/// it does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pair {
    pub left: usize,
    separation_bits: u64,
    pub right: usize,
}

impl Pair {
    #[inline(always)]
    pub fn new(left: usize, right: usize, separation: f64) -> Self {
        Self {
            left,
            separation_bits: separation.to_bits(),
            right,
        }
    }

    #[inline(always)]
    pub fn separation(self) -> f64 {
        f64::from_bits(self.separation_bits)
    }

    /// The order in which pairs compete for a right row.
    #[inline(always)]
    pub fn rank(self) -> (u64, usize) {
        (self.separation_bits, self.left)
    }
}

/// A distance in the unit of a match's radii and results.
#[inline(always)]
pub(crate) fn separation<T: Real>(distance: T, scale: f64) -> f64 {
    distance.widen() * scale
}

/// A distance that takes in every separation up to `radius`, and perhaps a few floats more.
/// The caller then tests the separations themselves, so a returned one always finds its pair.
#[inline]
pub(crate) fn reach(radius: f64, scale: f64) -> f64 {
    match radius >= 0.0 {
        true => (radius / scale * (1.0 + 4.0 * f64::EPSILON)).next_up(),
        false => -1.0,
    }
}

impl<T: Float> Matches<T> {
    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether nothing matched.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Each pair's row among the queries.
    pub fn left_rows(&self) -> &[i64] {
        &self.left_rows[..self.len]
    }

    /// Each pair's row in the index.
    pub fn right_rows(&self) -> &[i64] {
        &self.right_rows[..self.len]
    }

    /// Each pair's distance, which is in arcseconds for a match on the sky.
    pub fn separations(&self) -> &[T] {
        &self.separations[..self.len]
    }

    /// The pairs, as (left row, right row, separation).
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, usize, T)> {
        self.pairs()
            .map(|pair| (pair.left, pair.right, T::narrow(pair.separation())))
    }

    /// Stores at most `capacity` pairs, which come in the order of the result.
    pub(crate) fn collect(capacity: usize, pairs: impl Iterator<Item = Pair>) -> Result<Self> {
        let too_large = |_| Error::ResultTooLarge {
            neighbors: capacity as u128,
            bytes: capacity as u128 * (2 * size_of::<i64>() + size_of::<T>()) as u128,
        };
        let mut matches = Self {
            left_rows: Array::zeroed(capacity).map_err(too_large)?,
            right_rows: Array::zeroed(capacity).map_err(too_large)?,
            separations: Array::zeroed(capacity).map_err(too_large)?,
            len: 0,
        };
        let (left, right) = (&mut matches.left_rows[..], &mut matches.right_rows[..]);
        let separations = &mut matches.separations[..];
        matches.len = pairs.fold(0, |slot, pair| {
            (left[slot], right[slot]) = (pair.left as i64, pair.right as i64);
            separations[slot] = T::narrow(pair.separation());
            slot + 1
        });
        Ok(matches)
    }

    pub(crate) fn pairs(&self) -> impl ExactSizeIterator<Item = Pair> {
        let rows = self.left_rows().iter().zip(self.right_rows());
        (rows.zip(self.separations()))
            .map(|((&left, &right), x)| Pair::new(left as usize, right as usize, x.widen()))
    }

    /// Keeps the pairs for which `keep(position, pair)` holds. It sees them in order.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(usize, Pair) -> bool) {
        let (left, right) = (&mut self.left_rows[..], &mut self.right_rows[..]);
        let (separations, mut kept) = (&mut self.separations[..], 0);
        for slot in 0..self.len {
            let (a, b, separation) = (left[slot], right[slot], separations[slot]);
            (left[kept], right[kept], separations[kept]) = (a, b, separation);
            kept += usize::from(keep(
                slot,
                Pair::new(a as usize, b as usize, separation.widen()),
            ));
        }
        self.len = kept;
    }

    /// Drops the pairs that lose their right row, which is below `points`, if the rule lets them
    /// compete for it. For `Best` and `Mutual` each left row must have only its nearest.
    pub(crate) fn choose(&mut self, find: Find, points: usize) -> Result<()> {
        if matches!(find, Find::Mutual | Find::Unique) {
            let lost = self.losers(find == Find::Unique, points)?;
            self.retain(|slot, _| !lost[slot]);
        }
        Ok(())
    }

    /// For each pair, whether one of lower rank has taken its right row. If `one_to_one`, a pair
    /// takes its left row too, and a pair that has lost takes nothing.
    fn losers(&self, one_to_one: bool, points: usize) -> Result<Vec<bool>> {
        let left_rows = self.left_rows();
        let mut uses = zeroed_vec::<u8>(points)?;
        for &right in self.right_rows() {
            uses[right as usize] = uses[right as usize].saturating_add(1);
        }
        // Most pairs share no row with another, and need no sorting.
        let shares_left = |slot: usize| {
            let neighbors = [slot.wrapping_sub(1), slot + 1];
            (neighbors.iter()).any(|&other| left_rows.get(other) == Some(&left_rows[slot]))
        };
        let contested = (self.pairs().enumerate())
            .filter(|&(slot, pair)| uses[pair.right] > 1 || (one_to_one && shares_left(slot)));
        // Among equal separations, the order of the slots is that of (left row, right row).
        let mut order = collect_vec(contested.map(|(slot, pair)| (pair.separation_bits, slot)))?;
        order.sort_unstable();

        let left_count = left_rows.last().map_or(0, |&last| last as usize + 1);
        let mut is_left_taken = zeroed_vec::<bool>(left_count)?;
        let mut is_right_taken = zeroed_vec::<bool>(points)?;
        let (right_rows, mut lost) = (self.right_rows(), zeroed_vec(self.len)?);
        for (_, slot) in order {
            let (left, right) = (left_rows[slot] as usize, right_rows[slot] as usize);
            lost[slot] = is_left_taken[left] || is_right_taken[right];
            if !lost[slot] {
                (is_left_taken[left], is_right_taken[right]) = (one_to_one, true);
            }
        }
        Ok(lost)
    }
}

impl<T: Float> fmt::Debug for Matches<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

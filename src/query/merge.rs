//! Merges the k nearest that several indexes found for the same queries.

use crate::metric::{Ruler, WideKey};
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, FloatExt};

/// Each query's nearest neighbours as keys, their exponents and rows, in order: what a search with
/// [`return_keys`](crate::Query::return_keys) writes.
///
/// Merging by key gives the answer of one index over all points, provided that the rows have been
/// made unique and that an empty slot has a greater row than any point.
///
/// ```
/// use bufferkdtree::KeyedNeighbors;
///
/// let (mut keys, mut exponents, mut rows) = ([1.0, 9.0], [0, 0], [4, 2]);
/// let mut nearest = KeyedNeighbors::new(&mut keys, &mut exponents, &mut rows, 2)?;
/// nearest.merge((&[1.0, 4.0], &[0, 0], &[3, 7]), 2, None)?;
/// assert_eq!((keys, rows), ([1.0, 1.0], [3, 4]));
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
#[derive(Debug)]
pub struct KeyedNeighbors<'a, T> {
    keys: &'a mut [T],
    exponents: &'a mut [i16],
    rows: &'a mut [i64],
    k: usize,
}

/// Keys, their exponents, and rows.
type Lists<'a, T> = (&'a [T], &'a [i16], &'a [i64]);

impl<'a, T: Float> KeyedNeighbors<'a, T> {
    /// Views arrays with `k` slots for each query.
    pub fn new(
        keys: &'a mut [T],
        exponents: &'a mut [i16],
        rows: &'a mut [i64],
        k: usize,
    ) -> Result<Self> {
        count_queries((keys, exponents, rows), k)?;
        Ok(Self {
            keys,
            exponents,
            rows,
            k,
        })
    }

    /// Keeps the nearest of its own neighbours and the `other` keys, exponents and rows, which have
    /// `k` slots for each query.
    ///
    /// `queries` says which of its own queries they belong to. `None` means all, in order.
    pub fn merge(&mut self, other: Lists<T>, k: usize, queries: Option<&[i64]>) -> Result<()> {
        let (own, count) = (self.keys.len() / self.k, count_queries(other, k)?);
        let expected = queries.map_or(own, <[i64]>::len);
        expect_size("queries to merge", expected as u128, count)?;
        let is_outside = |query: &&i64| !(0..own as i64).contains(query);
        if let Some(query) = queries.unwrap_or_default().iter().find(is_outside) {
            let expected = "one of those merged into";
            return Err(Error::argument("a query to merge", expected, query));
        }
        for list in 0..count {
            let query = queries.map_or(list, |queries| queries[list] as usize);
            self.merge_one(query * self.k, other, list * k, k);
        }
        Ok(())
    }

    /// For queries that are the points from `first_row` on: leaves out each one's own row, or else its
    /// last neighbour. The others, `k - 1` for each query, end up packed at the start of the arrays.
    pub fn drop_own_rows(self, first_row: i64) {
        let mut kept = 0;
        for (query, start) in (0..self.rows.len()).step_by(self.k).enumerate() {
            let own_row = first_row.saturating_add(query as i64);
            let rows = &self.rows[start..][..self.k];
            let dropped = rows.iter().position(|&row| row == own_row);
            let dropped = start + dropped.unwrap_or(self.k - 1);
            for slot in (start..start + self.k).filter(|&slot| slot != dropped) {
                self.keys[kept] = self.keys[slot];
                self.exponents[kept] = self.exponents[slot];
                self.rows[kept] = self.rows[slot];
                kept += 1;
            }
        }
    }

    /// Replaces the keys by distances. Returns the first query with one that overflows.
    pub(crate) fn into_distances(self, ruler: Ruler, missing: i64) -> Option<usize> {
        let mut overflow = None;
        for (slot, (key, &exponent)) in self.keys.iter_mut().zip(&*self.exponents).enumerate() {
            if *key < T::INF {
                *key = WideKey::new(*key, exponent).distance(ruler);
            }
            if *key == T::INF && self.rows[slot] != missing {
                overflow.get_or_insert(slot / self.k);
            }
        }
        overflow
    }

    /// Merges in place: it counts how many of each list stay, and then fills the slots from the back.
    fn merge_one(&mut self, start: usize, other: Lists<T>, other_start: usize, len: usize) {
        let theirs = |slot: usize| neighbor(other, other_start + slot);
        let ours = |own: &Self, slot| neighbor((own.keys, own.exponents, own.rows), start + slot);
        // A first reply replaces a list of empty slots.
        if len == self.k && rank(theirs(len - 1)) < rank(ours(self, 0)) {
            self.keys[start..][..len].copy_from_slice(&other.0[other_start..][..len]);
            self.exponents[start..][..len].copy_from_slice(&other.1[other_start..][..len]);
            return self.rows[start..][..len].copy_from_slice(&other.2[other_start..][..len]);
        }
        let (mut kept, mut taken) = (self.k, 0);
        while kept > 0 && taken < len && rank(theirs(taken)) < rank(ours(self, kept - 1)) {
            (kept, taken) = (kept - 1, taken + 1);
        }
        while taken > 0 {
            let slot = start + kept + taken - 1;
            let keeps = kept > 0 && rank(theirs(taken - 1)) < rank(ours(self, kept - 1));
            let last = match keeps {
                true => ours(self, kept - 1),
                false => theirs(taken - 1),
            };
            (self.keys[slot], self.exponents[slot], self.rows[slot]) = last;
            (kept, taken) = (kept - usize::from(keeps), taken - usize::from(!keeps));
        }
    }
}

fn count_queries<T>((keys, exponents, rows): Lists<T>, k: usize) -> Result<usize> {
    if k == 0 {
        return Err(Error::argument("k", "at least 1", k));
    }
    let slots = (keys.len() as u128).next_multiple_of(k as u128);
    expect_size("length of the keys", slots, keys.len())?;
    expect_size("length of the exponents", slots, exponents.len())?;
    expect_size("length of the rows", slots, rows.len())?;
    Ok(keys.len() / k)
}

fn neighbor<T: Copy>((keys, exponents, rows): Lists<T>, slot: usize) -> (T, i16, i64) {
    (keys[slot], exponents[slot], rows[slot])
}

/// It sorts in the order of neighbours. Zero comes first and infinity last, whatever their exponent.
fn rank<T: Float>((key, exponent, row): (T, i16, i64)) -> (i16, i64, i64) {
    let exponent = match key {
        _ if key == T::ZERO => i16::MIN,
        _ if key == T::INF => i16::MAX,
        _ => exponent,
    };
    (exponent, key.to_bits(), row)
}

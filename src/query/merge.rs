//! Merges the k nearest that several indexes found for the same queries.

use crate::support::error::{Error, Result, expect_size};
use crate::support::float::{Float, FloatExt};

/// Each query's nearest neighbours as keys and rows, in order: what a search with
/// [`return_keys`](crate::Query::return_keys) writes.
///
/// Merging by key gives the answer of one index over all points, provided that the rows have been
/// made unique and that an empty slot has a greater row than any point.
///
/// ```
/// use bufferkdtree::KeyedNeighbors;
///
/// let (mut keys, mut rows) = ([1.0, 9.0], [4, 2]);
/// let mut nearest = KeyedNeighbors::new(&mut keys, &mut rows, 2)?;
/// nearest.merge(&[1.0, 4.0], &[3, 7], 2, None)?;
/// assert_eq!((keys, rows), ([1.0, 1.0], [3, 4]));
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
#[derive(Debug)]
pub struct KeyedNeighbors<'a, T> {
    keys: &'a mut [T],
    rows: &'a mut [i64],
    k: usize,
}

impl<'a, T: Float> KeyedNeighbors<'a, T> {
    /// Views arrays with `k` slots for each query.
    pub fn new(keys: &'a mut [T], rows: &'a mut [i64], k: usize) -> Result<Self> {
        count_queries(keys, rows, k)?;
        Ok(Self { keys, rows, k })
    }

    /// Keeps the nearest of its own neighbours and these, which have `k` slots for each query.
    ///
    /// `queries` says which of its own queries they belong to. `None` means all, in order.
    pub fn merge(
        &mut self,
        keys: &[T],
        rows: &[i64],
        k: usize,
        queries: Option<&[i64]>,
    ) -> Result<()> {
        let (own, count) = (self.keys.len() / self.k, count_queries(keys, rows, k)?);
        let expected = queries.map_or(own, <[i64]>::len);
        expect_size("queries to merge", expected as u128, count)?;
        let is_outside = |query: &&i64| !(0..own as i64).contains(query);
        if let Some(query) = queries.unwrap_or_default().iter().find(is_outside) {
            let expected = "one of those merged into";
            return Err(Error::argument("a query to merge", expected, query));
        }
        for (list, (keys, rows)) in keys.chunks(k).zip(rows.chunks(k)).enumerate() {
            let start = self.k * queries.map_or(list, |queries| queries[list] as usize);
            let own_keys = &mut self.keys[start..][..self.k];
            merge_one((own_keys, &mut self.rows[start..][..self.k]), (keys, rows));
        }
        Ok(())
    }
}

fn count_queries<T>(keys: &[T], rows: &[i64], k: usize) -> Result<usize> {
    if k == 0 {
        return Err(Error::argument("k", "at least 1", k));
    }
    let slots = (keys.len() as u128).next_multiple_of(k as u128);
    expect_size("length of the keys", slots, keys.len())?;
    expect_size("length of the rows", slots, rows.len())?;
    Ok(keys.len() / k)
}

/// Merges in place: it counts how many of each list stay, and then fills the slots from the back.
fn merge_one<T: Float>((keys, rows): (&mut [T], &mut [i64]), other: (&[T], &[i64])) {
    let theirs = |slot: usize| (other.0[slot].to_bits(), other.1[slot]);
    let (mut kept, mut taken) = (keys.len(), 0);
    while kept > 0
        && taken < other.0.len()
        && theirs(taken) < (keys[kept - 1].to_bits(), rows[kept - 1])
    {
        (kept, taken) = (kept - 1, taken + 1);
    }
    while taken > 0 {
        let slot = kept + taken - 1;
        if kept > 0 && theirs(taken - 1) < (keys[kept - 1].to_bits(), rows[kept - 1]) {
            kept -= 1;
            (keys[slot], rows[slot]) = (keys[kept], rows[kept]);
        } else {
            taken -= 1;
            (keys[slot], rows[slot]) = (other.0[taken], other.1[taken]);
        }
    }
}

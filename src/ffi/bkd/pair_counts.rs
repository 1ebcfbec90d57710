//! Counts of pairs in bins.

use libc::size_t;

use super::index::bkd_index;
use super::options;
use super::query::Arrays;
use super::within::bkd_radius_options;
use crate::ffi::any_index::{CFloat, with_index};
use crate::ffi::guard::{Outcome, invalid, status, wrong_size};
use crate::ffi::pointers::{borrow, optional_slice, slice};
use crate::{BinnedPairs, Index, LineOfSight, Query};

/// A `line_of_sight`: the last column.
pub const BKD_SIGHT_LAST_COLUMN: i32 = 0;
/// A `line_of_sight`: the direction from the origin to the pair's midpoint.
pub const BKD_SIGHT_MIDPOINT: i32 = 1;

/// The ascending edges of bins, each of which is [low, high). Zero the fields that you do not use.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_pair_bins {
    /// Of the distance; beside `pi_edges`, of the distance across the line of sight.
    pub edges: *const f64,
    pub edge_count: size_t,
    /// Null, or of the distance along the line of sight.
    pub pi_edges: *const f64,
    pub pi_edge_count: size_t,
    /// Null, or of the absolute cosine of the angle to the line of sight. Not beside `pi_edges`.
    pub mu_edges: *const f64,
    pub mu_edge_count: size_t,
    /// One of the `BKD_SIGHT_` values.
    pub line_of_sight: i32,
}

impl bkd_pair_bins {
    /// # Safety
    /// The pointers keep the header's conventions during `'a`.
    unsafe fn query<'a, T: CFloat>(
        &self,
        index: &'a Index<T>,
    ) -> Outcome<Query<'a, T, BinnedPairs<'a>>> {
        // SAFETY: passed on to the caller.
        let (edges, pi_edges, mu_edges) = unsafe {
            (
                slice("edges", self.edges, self.edge_count)?,
                optional_slice("pi_edges", self.pi_edges, self.pi_edge_count)?,
                optional_slice("mu_edges", self.mu_edges, self.mu_edge_count)?,
            )
        };
        let mut query = index.pair_counts(edges);
        if let Some(edges) = pi_edges {
            query = query.pi_bins(edges);
        }
        if let Some(edges) = mu_edges {
            query = query.mu_bins(edges);
        }
        match self.line_of_sight {
            BKD_SIGHT_LAST_COLUMN => Ok(query),
            BKD_SIGHT_MIDPOINT => Ok(query.line_of_sight(LineOfSight::Midpoint)),
            code => Err(invalid("line_of_sight", "a BKD_SIGHT_ value", code)),
        }
    }
}

/// Counts pairs in bins. If `other` is null, each unordered pair of the index's points counts once.
/// Otherwise a pair has one point from each index, which must have the same metric, box and float
/// type. The mask is that of `index`, and either weights may be null for ones.
///
/// `counts` gets the number of pairs in each bin and `sums` the sum of their weights' products, with
/// the pi or mu bin varying fastest. Either may be null. `capacity` is the room in each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_pair_counts(
    index: *const bkd_index,
    other: *const bkd_index,
    bins: *const bkd_pair_bins,
    weights: *const f64,
    other_weights: *const f64,
    options: *const bkd_radius_options,
    counts: *mut u64,
    sums: *mut f64,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions. The outputs are borrowed last.
    status(|| unsafe {
        let (options, arrays) = (options::read(options)?, &mut Arrays::default());
        let found = with_index!(&borrow("index", index)?.0, index => {
            let mut query = options.apply_without_queries(borrow("bins", bins)?.query(index)?, arrays)?;
            if let Some(weights) = optional_slice("weights", weights, index.points())? {
                query = query.weights(weights);
            }
            if let Some(other) = other.as_ref() {
                let other = other.of_same_type()?;
                query = query.with(other);
                if let Some(weights) = optional_slice("other_weights", other_weights, other.points())? {
                    query = query.other_weights(weights);
                }
            } else if !other_weights.is_null() {
                return Err(invalid("other_weights", "null without another index", "a pointer"));
            }
            query.run()?
        });
        if capacity < found.len() {
            return Err(wrong_size(
                "room for the bins",
                found.len() as u128,
                capacity,
            ));
        }
        let counts = arrays.optional_output("counts", counts, found.len())?;
        let sums = arrays.optional_output("sums", sums, found.len())?;
        (counts.into_iter().flatten().zip(&found)).for_each(|(slot, bin)| *slot = bin.pairs);
        (sums.into_iter().flatten().zip(&found)).for_each(|(slot, bin)| *slot = bin.weight);
        Ok(())
    })
}

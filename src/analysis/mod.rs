//! Searches that reduce many pairs to a few numbers.

mod pair_counts;

pub use pair_counts::PairBin;
pub(crate) use pair_counts::{PairCounter, Weights};

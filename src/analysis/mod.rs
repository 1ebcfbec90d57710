//! Searches that reduce their pairs during the traversal, in memory linear in the points.

mod axis;
mod bins;
mod counts;
mod dbscan;
mod groups;
mod hdbscan;
mod kernel_sums;
mod lists;
mod matches;
mod pair_counts;
mod partners;
mod query_trees;
mod sight_counts;
mod spanning_tree;
mod sums;
mod union_find;
mod weights;

pub(crate) use bins::Bins;
pub use bins::PairBin;
pub(crate) use counts::BoxCounter;
pub(crate) use dbscan::dbscan;
pub(crate) use groups::friends_of_friends;
pub use hdbscan::{ClusterSelection, Hdbscan};
pub use kernel_sums::Kernel;
pub(crate) use kernel_sums::KernelSums;
pub(crate) use lists::list_by_row;
pub use matches::{Find, Matches};
pub(crate) use matches::{Pair, reach, separation};
pub(crate) use pair_counts::count_by_distance;
pub(crate) use partners::Partners;
pub(crate) use query_trees::for_each_query_tree;
pub use sight_counts::LineOfSight;
pub(crate) use sight_counts::{MAX_BINS, SecondAxis, count_by_line_of_sight};
pub(crate) use spanning_tree::spanning_tree;
pub(crate) use sums::RadiusSums;
pub(crate) use weights::Weights;

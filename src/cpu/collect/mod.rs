//! The kinds of search, each a collector of the traversal's hits.

mod count;
mod list;
mod reservoir;
pub(super) mod sorted_list;
mod top_k;

pub(crate) use count::RadiusCount;
pub(crate) use list::RadiusList;
pub(super) use top_k::MAX_SORTED;
pub(crate) use top_k::TopK;

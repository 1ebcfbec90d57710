//! The CPU engine: it orders the queries, cuts them into tiles, and gives the tiles to threads.

mod backend;
mod coded;
mod codes;
mod collect;
mod cost;
mod distance;
mod flat;
mod initial_bound;
mod mask_cost;
mod nodes;
mod order_statistics;
mod packets;
mod plain;
mod prefilter;
mod tile_search;
mod tiles;
mod traverse;
mod walls;
mod worker;

pub(crate) use backend::{CpuBackend, unplanned_schedule};
pub(crate) use coded::CodedBackend;
pub(crate) use collect::{RadiusCount, RadiusList};
pub(crate) use cost::TileCost;
pub(crate) use flat::{is_graph, may_be_graph};
pub(crate) use mask_cost::subset_pays;
pub(crate) use nodes::NodeCache;
pub(crate) use order_statistics::ranks_among;
pub(crate) use packets::{has_nearest_packets, has_packets};
pub(crate) use tiles::{MAX_BATCH, is_small};
pub(crate) use traverse::{
    Bounds, Join, LeafPair, MAX_FEW_QUERIES, MAX_SINGLE_K, OneQuery, Pairing, Visitor, list_few,
    search_one,
};

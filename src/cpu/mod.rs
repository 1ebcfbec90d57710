//! The CPU engine: order the queries, cut them into tiles, and give the tiles to threads.

mod batch;
mod best;
mod buffers;
mod codes;
mod finds;
mod general;
mod hits;
mod list;
mod lone;
mod measure;
mod nearest;
mod nodes;
mod pairs;
mod pool;
mod ranks;
mod seed;
mod sieve;
mod tile;
mod walk;
mod within;

pub(crate) use batch::{SLAB, is_small, tile_for};
pub(crate) use finds::Partners;
pub(crate) use nearest::{nearest, unplanned_schedule};
pub(crate) use pairs::{PairCounter, Weights};
pub(crate) use within::{Lists, count_within, list_within};

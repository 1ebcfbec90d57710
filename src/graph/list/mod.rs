//! Every pair within a cutoff, in open space or among the images of a periodic cell.

mod cells;
mod grid;
mod images;
mod lattice;
mod open;
mod pass;
mod query;
mod result;
mod scan;
mod search;

pub use query::{Cutoff, neighbor_list};
pub use result::NeighborList;

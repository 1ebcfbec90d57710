//! The `bkd_` interface.

mod about;
mod devices;
mod dynamic;
mod dynamic_files;
mod dynamic_queries;
mod files;
mod groups;
mod hdbscan;
mod index;
mod matching;
mod matrix;
mod merge;
mod nearest;
mod neighbors;
mod options;
mod pair_counts;
mod plan;
mod progress;
mod query;
mod sharding;
mod stats;
mod sums;
mod target;
mod text;
mod within;

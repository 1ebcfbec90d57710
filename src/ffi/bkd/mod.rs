//! The `bkd_` interface.

mod about;
mod devices;
mod files;
mod index;
mod matrix;
mod merge;
mod nearest;
mod options;
mod plan;
mod progress;
mod query;
mod stats;
mod text;
mod within;

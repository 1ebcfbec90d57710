//! The `bkd_` interface.

mod about;
mod devices;
mod files;
mod index;
mod matrix;
mod nearest;
mod options;
mod plan;
mod progress;
mod request;
mod stats;
mod text;
mod within;

pub(super) use matrix::{BKD_F32, BKD_F64};

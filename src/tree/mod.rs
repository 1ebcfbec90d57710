//! The k-d tree that every engine searches: its layout, its build and its file format.

mod boxes;
mod build;
mod format;
mod layout;
mod subset;
mod view;

pub(crate) use build::BuildParameters;
pub use build::Splitting;
pub(crate) use format::Image;
pub use format::SavedIndex;
pub(crate) use layout::{BoxColumn, KdTree, LEAF, LeafColumn, NODE_SPLITS, WIDTH};
pub(crate) use view::TreeView;

//! The k-d tree that every engine searches: its layout, its build, its updates and its file format.

mod boxes;
mod build;
mod conversion;
mod edit;
mod forest;
mod format;
mod ids;
mod layout;
mod node_data;
mod subset;
mod view;

pub(crate) use build::BuildParameters;
pub use build::Splitting;
pub(crate) use conversion::Converted;
pub(crate) use forest::Forest;
pub use format::SavedIndex;
pub(crate) use format::{Image, MappedFile, MoreSections};
pub(crate) use layout::{BoxColumn, KdTree, LEAF, LeafColumn, NODE_SPLITS, WIDTH};
pub(crate) use node_data::{Node, NodeData};
pub(crate) use view::{Part, TreeView};

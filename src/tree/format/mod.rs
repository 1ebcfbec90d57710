//! The saved form of a tree. `docs/file-format.md` describes it.
//!
//! A file holds the points in their order and the splits. The boxes are computed again on loading,
//! so whatever passes the checks here is searched in bounds and answered exactly.

mod audit;
mod header;
mod mapped;
mod metric;
mod read;
mod replace;
mod write;

pub(crate) use self::metric::metric_sections;
pub(crate) use header::altered;
pub(crate) use mapped::MappedFile;
pub(crate) use read::MoreSections;
pub use read::SavedIndex;
pub(crate) use write::Image;

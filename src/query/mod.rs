//! What the index hands to an engine, and what an engine hands back.

mod backend;
mod ball;
mod batch;
mod batches;
mod collector;
mod context;
mod conversion;
mod device;
mod hits;
mod job;
mod key_range;
mod merge;
mod nearest;
mod order;
mod outputs;
mod points;
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
mod radius;
mod radius_neighbors;
mod scaling;
mod schedule;
mod source;
mod validate;
mod wide;
mod work;

pub(crate) use backend::{Backend, SearchKind, Task, Unfinished};
pub(crate) use batch::Batch;
pub(crate) use batches::Pass;
pub(crate) use collector::{Collect, Collector, Requirements};
pub(crate) use context::{Context, KeyFault};
pub(crate) use conversion::Converted;
pub use device::{Device, DeviceId};
pub(crate) use hits::HitQueue;
pub(crate) use job::{FLOPS_PER_COORDINATE, Job, Pruning};
pub use merge::KeyedNeighbors;
pub(crate) use nearest::NearestWriter;
pub(crate) use order::{QueryOrder, QueryRef};
pub use outputs::{Outputs, RowIndex};
pub(crate) use points::{LiveCounts, PointSet, RowFilter, SelfJoin};
pub(crate) use radius::RadiusOutputs;
pub use radius_neighbors::RadiusNeighbors;
pub(crate) use scaling::Reach;
pub use schedule::Schedule;
pub(crate) use source::{QuerySet, Source};
pub(crate) use validate::validate;
pub(crate) use work::{DeviceRates, Pipeline, Site, Step, Work};

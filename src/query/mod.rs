//! What the index hands to an engine, and what an engine hands back.

mod backend;
mod ball;
mod batch;
mod collector;
mod context;
mod device;
mod hits;
mod job;
mod key_range;
mod merge;
mod nearest;
mod order;
mod outputs;
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
mod radius;
mod scaling;
mod schedule;
mod wide;
mod work;

pub(crate) use backend::{Backend, SearchKind, Task, Unfinished};
pub(crate) use batch::Batch;
pub(crate) use collector::{Collect, Collector, Requirements, SelfJoin};
pub(crate) use context::{Context, KeyFault};
pub use device::{Device, DeviceId};
pub(crate) use hits::HitQueue;
pub(crate) use job::{FLOPS_PER_COORDINATE, Job, Pruning};
pub use merge::KeyedNeighbors;
pub(crate) use nearest::NearestWriter;
pub(crate) use order::{QueryOrder, QueryRef};
pub use outputs::{Outputs, RowIndex};
pub(crate) use radius::RadiusOutputs;
pub(crate) use scaling::Reach;
pub use schedule::Schedule;
pub(crate) use wide::WideCandidate;
pub(crate) use work::{DeviceRates, Pipeline, Site, Step, Work};

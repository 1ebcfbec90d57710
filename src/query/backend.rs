//! The one interface of all engines.

use std::borrow::Cow;
use std::ops::Range;

use super::batch::Batch;
use super::collector::Collect;
use super::job::Job;
use super::nearest::NearestWriter;
use super::work::Work;
use crate::support::error::{Error, Result};
use crate::support::float::Real;

/// One way to run a search: an engine, with its schedule and devices. All give the same bits.
pub(crate) trait Backend<T: Real> {
    /// Its name in plans and reports.
    fn name(&self) -> Cow<'static, str>;

    /// The work of a k-nearest job, which the planner turns into seconds.
    fn estimate(&self, job: &Job) -> Work;

    /// Runs a task. The planner gives it only those that it can.
    fn run(&self, batch: &Batch<T>, task: Task<T>) -> Result<(), Unfinished>;
}

/// What to do with the points near each query.
#[derive(Clone, Copy)]
pub(crate) enum Task<'a, T: Real> {
    /// Write the k nearest. This search also has kernels and a traversal of its own.
    Nearest(&'a NearestWriter<'a, T>),
    /// Give those within the limit to collectors.
    Collect(&'a dyn Collect<T>),
}

impl<T: Real> Task<'_, T> {
    pub fn kind(&self) -> SearchKind {
        match self {
            Self::Nearest(_) => SearchKind::Nearest,
            Self::Collect(search) if search.radius_outputs().is_some() => SearchKind::Radius,
            Self::Collect(search) => SearchKind::Other(search.requirements().name),
        }
    }
}

/// What decides whether a device can run a search.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SearchKind {
    Nearest,
    /// A count or a list.
    Radius,
    /// Its name in a plan, such as "a pair count".
    Other(&'static str),
}

/// Why a backend stopped, and the queries of the batch that another could still answer.
#[derive(Debug)]
pub(crate) struct Unfinished {
    pub error: Error,
    pub queries: Vec<Range<usize>>,
}

/// An error that no other backend would avoid.
impl From<Error> for Unfinished {
    fn from(error: Error) -> Self {
        let queries = vec![];
        Self { error, queries }
    }
}

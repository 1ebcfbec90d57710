//! How threads share a build.
//!
//! ```text
//! while a large subtree is worth several threads: let them share its split
//! each thread takes a subtree, and goes down it depth first:
//!     if a thread is idle: hand it the largest subtree that still waits
//!     over 16 leaves: split it
//!     else: split it to the leaves, and compute their boxes while they are in the cache
//! ```
//!
//! A build that is too small for shared splits starts its threads only once.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::parameters::{BuildParameters, GRAIN};
use super::subtree::Subtree;
use super::wide::Filler;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::parallel::{self, WorkQueue};
use crate::tree::boxes::NodeRun;
use crate::tree::layout::{LEAF, WIDTH};

/// The fewest coordinates for which a thread is started just to share one split.
const SHARED_GRAIN: usize = 8 * GRAIN;

/// A subtree of whole nodes, and what is computed from its finished leaves.
pub(super) struct Part<'a, T> {
    pub subtree: Subtree<'a, T>,
    /// Its lowest nodes, unless the leaves are filled later.
    pub nodes: Option<NodeRun<'a, T>>,
    /// Its leaves if they are filled from a wide table as it goes. Otherwise it is empty.
    pub leaves: &'a mut [T],
}

/// What the filling of leaves has found.
#[derive(Default)]
pub(super) struct Findings {
    pub has_tiny: AtomicBool,
    pub has_invalid: AtomicBool,
}

impl<T: Real> Part<'_, T> {
    /// Builds the whole tree. `load` fills the root's segment, on as many threads as it is given.
    pub fn build(
        mut self,
        parameters: BuildParameters,
        filler: Filler<T>,
        load: impl FnOnce(&mut Subtree<T>, usize) -> Result<()>,
    ) -> Result<Findings> {
        let (segment, findings) = (&self.subtree.here, Findings::default());
        // A point costs about as much as three of its coordinates.
        let work = segment.coordinates.len() + 3 * segment.rows.len();
        let threads = parameters.threads.min(work.div_ceil(GRAIN));
        let job =
            |part: Self, queue: &WorkQueue<Self>| part.run(queue, parameters, filler, &findings);
        if threads > 1 && segment.coordinates.len() >= 2 * SHARED_GRAIN {
            load(&mut self.subtree, threads)?;
            let parts = self.split_together(BuildParameters {
                threads,
                ..parameters
            });
            WorkQueue::run(threads, || parts, job);
        } else {
            let mut loaded = Ok(());
            let first = || {
                loaded = load(&mut self.subtree, 1);
                Vec::from_iter(loaded.is_ok().then_some(self))
            };
            WorkQueue::run(threads, first, job);
            loaded?;
        }
        parameters.progress.check().map(|()| findings)
    }

    /// Splits level by level, while a part is worth several threads. The largest part comes last.
    fn split_together(self, parameters: BuildParameters) -> Vec<Self> {
        let for_a_point = parameters.threads as f64 / self.subtree.points as f64;
        let threads = |Self { subtree, .. }: &Self| {
            let share = (for_a_point * subtree.points as f64).round() as usize;
            share.min(subtree.here.coordinates.len() / SHARED_GRAIN)
        };
        let (mut large, mut ready) = (vec![self], vec![]);
        while !large.is_empty() && !parameters.progress.is_cancelled() {
            let halves = parallel::map(parameters.threads, large.into_iter(), |part| {
                let threads = threads(&part);
                part.split(parameters, threads, &mut vec![])
            });
            large = halves.into_iter().flatten().collect();
            ready.extend(large.extract_if(.., |part| threads(part) < 2));
        }
        ready.sort_by_key(|part| part.subtree.points);
        ready
    }

    fn run(
        self,
        queue: &WorkQueue<Self>,
        parameters: BuildParameters,
        filler: Filler<T>,
        findings: &Findings,
    ) {
        let (mut waiting, mut sides) = (VecDeque::from([self]), vec![]);
        while let Some(part) = waiting.pop_back()
            && !parameters.progress.is_cancelled()
        {
            if queue.has_idle_thread()
                && let Some(largest) = waiting.pop_front()
            {
                queue.push(largest);
            }
            if part.subtree.leaves() > WIDTH {
                waiting.extend(part.split(parameters, 1, &mut sides).into_iter().rev());
                continue;
            }
            let (points, segment) = (
                part.subtree.points,
                part.subtree.finish(parameters, &mut sides),
            );
            let Some(node) = part.nodes else { continue };
            let mut coordinates = &*segment.coordinates;
            if !part.leaves.is_empty() {
                match filler.fill(segment.rows, part.leaves, parameters) {
                    Ok(true) => findings.has_tiny.store(true, Relaxed),
                    Ok(false) => {}
                    Err(_) => findings.has_invalid.store(true, Relaxed),
                }
                coordinates = part.leaves;
            }
            node.enclose(parameters.token, coordinates, segment.rows, points);
        }
    }

    fn split(self, parameters: BuildParameters, threads: usize, sides: &mut Vec<u32>) -> [Self; 2] {
        let (left, all) = (self.subtree.left_leaves(), self.subtree.leaves());
        debug_assert!(left.is_multiple_of(WIDTH));
        let width = self.leaves.len() / (all * LEAF);
        let leaves = self.leaves.split_at_mut(left * LEAF * width);
        let nodes = self.nodes.map(|nodes| nodes.split_at(left / WIDTH)).unzip();
        let part = |subtree, nodes, leaves| Self {
            subtree,
            nodes,
            leaves,
        };
        let [left, right] = self.subtree.split(parameters, threads, sides);
        [
            part(left, nodes.0, leaves.0),
            part(right, nodes.1, leaves.1),
        ]
    }
}

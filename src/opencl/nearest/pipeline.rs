//! Takes batches of queries through one device: upload, search, download.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::scan::scan;
use super::setup::SearchSetup;
use super::traverse::traverse;
use crate::opencl::batch_queue::BatchQueue;
use crate::opencl::launch_sizer::LaunchSizer;
use crate::opencl::layout::Layout;
use crate::opencl::resident_index::{Allocations, ResidentIndex};
use crate::opencl::resident_tree::ResidentTree;
use crate::opencl::stream::Stream;
use crate::query::Batch;
use crate::query::NearestWriter;
use crate::query::Schedule;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::parallel;

/// Answers the batch `first`, and then more from `batches` until none is left. An error is recorded
/// in `batches`.
pub(in crate::opencl) fn search_batches<T: Real>(
    resident: &ResidentIndex,
    (batch, writer): (&Batch<T>, &NearestWriter<T>),
    layout: Layout,
    batches: &BatchQueue,
    first: Range<usize>,
) {
    let (runtime, batching) = (&resident.runtime, batches.batching);
    let outcome = resident
        .lock(batch.context.progress)
        .and_then(|mut allocations| {
            // These are put back only on success, so the next call never sees half-updated buffers.
            let Allocations { mut streams, tree } = std::mem::take(&mut *allocations);
            let tree = tree.filter(|tree| tree.fits(&layout));
            resident.reserve_streams(&mut streams, layout.shape, batching, batch.context.stats)?;
            let setup = SearchSetup::new(runtime, batch, layout)?;
            let upload_tree = || ResidentTree::new(&runtime.connection, batch, &layout);
            let mut tree = tree.map_or_else(upload_tree, Ok)?;

            let sizers = [LaunchSizer::new(runtime.info(), layout.shape); 2];
            let pipeline = Pipeline {
                setup: &setup,
                batch,
                writer,
                batches,
                device: Mutex::new((&mut tree, sizers)),
            };
            if pipeline.run(&mut streams[..batching.streams], first.clone()) {
                let tree = Some(tree);
                *allocations = Allocations { streams, tree };
            }
            Ok(())
        });
    outcome.unwrap_or_else(|error| batches.fail(&first, error));
}

/// Runs a host thread for each stream. Only one stream searches at a time, and the transfers and
/// host work of the others overlap its kernels.
struct Pipeline<'a, T: Real> {
    setup: &'a SearchSetup,
    batch: &'a Batch<'a, T>,
    writer: &'a NearestWriter<'a, T>,
    batches: &'a BatchQueue,
    /// Locked by the stream that is searching. The second sizer is for buffered launches, and the
    /// first for all others.
    device: Mutex<(&'a mut ResidentTree, [LaunchSizer; 2])>,
}

impl<T: Real> Pipeline<'_, T> {
    /// Returns whether every stream finished without an error.
    fn run(self, streams: &mut [Stream], first: Range<usize>) -> bool {
        let (threads, streams) = (streams.len(), streams.iter_mut().enumerate());
        let succeeded = parallel::map(threads, streams, |(number, stream)| {
            let reserved = (number == 0).then(|| first.clone());
            let taken = std::iter::from_fn(|| self.batches.take());
            reserved.into_iter().chain(taken).all(|range| {
                let outcome = self.answer(stream, &range);
                (outcome.map_err(|error| self.batches.fail(&range, error))).is_ok()
            })
        });
        !succeeded.contains(&false)
    }

    fn answer(&self, stream: &mut Stream, range: &Range<usize>) -> Result<()> {
        let (setup, batch) = (self.setup, self.batch.slice(range.start, range.len()));
        let threads = self.batches.batching.threads;
        stream.upload_queries(&batch, threads)?;
        {
            let mut device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
            let (tree, sizers) = &mut *device;
            setup.reset_top_k(&batch, stream)?;
            match setup.layout.schedule {
                Schedule::Scan => scan(setup, &batch, stream, tree, &mut sizers[0])?,
                _ => traverse(setup, &batch, stream, tree, sizers)?,
            }
        }
        stream.download_results(&batch, self.writer, threads, |count| {
            self.batches.mark_answered(range, count);
        })
    }
}

//! A search program, with what one call has learnt of the length of its launches.

use std::sync::Arc;
use std::time::Duration;

use crate::opencl::driver::ClProgram;
use crate::opencl::kernels::{SortTopKArgs, TraverseSharedArgs};
use crate::opencl::launch_sizer::LaunchSizer;
use crate::opencl::layout::Layout;
use crate::opencl::programs::{Collector, ProgramKey};
use crate::opencl::runtime::Runtime;
use crate::opencl::stream::Stream;
use crate::query::{Batch, Schedule};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::stats::Counter;
use crate::tree::LEAF;

pub(super) struct Searcher {
    pub key: ProgramKey,
    pub program: Arc<ClProgram>,
    pub schedule: Schedule,
    /// For direct launches or a scan's, and for buffered ones.
    pub sizers: [LaunchSizer; 2],
    sort_sizer: LaunchSizer,
    /// How long its traversal kernel has run, by the wall clock.
    pub traversing: Duration,
}

impl Searcher {
    pub fn new(runtime: &Runtime, key: ProgramKey, layout: &Layout) -> Result<Self> {
        let (program, lanes, id) = (runtime.program(key)?, key.lanes(), runtime.info().id);
        // The kernel relies on this to stay within its buffers.
        if lanes > 1 && program.group_size::<TraverseSharedArgs>()? % lanes != 0 {
            let cause = format!("{id}: its work-groups cannot hold {lanes} work-items for a query");
            return Err(Error::Device(cause));
        }
        // Buffers let work-items share a leaf. Lanes that share a query do that anyway.
        let drops_buffers = lanes > 1 && !layout.is_schedule_forced;
        let sizer = LaunchSizer::new(runtime.info(), layout.shape);
        Ok(Self {
            key,
            program,
            schedule: match drops_buffers {
                true => Schedule::Direct,
                false => layout.schedule,
            },
            sizers: [sizer; 2],
            sort_sizer: sizer,
            traversing: Duration::ZERO,
        })
    }

    /// Sorts the top-k of each query in the batch, if the search left it as a heap.
    #[allow(unsafe_code)]
    pub fn sort_top_k<T: Real>(
        &mut self,
        batch: &Batch<T>,
        layout: &Layout,
        stream: &mut Stream,
    ) -> Result<()> {
        assert!(stream.fits(layout.shape, batch.len()));
        let (k, Stream { queue, buffers, .. }) = (layout.shape.k, stream);
        if self.key.collector != Collector::Heap {
            return Ok(());
        }
        // Popping as many candidates as a leaf has points costs no more than inserting that leaf.
        let runs = (k - 1).div_ceil(LEAF);
        self.sort_sizer.cover(batch.len(), runs, |queries, runs| {
            batch.context.progress.check()?;
            let arguments = SortTopKArgs {
                first: queries.start,
                end: queries.end,
                k,
                keys: &buffers.keys,
                rows: &buffers.rows,
                first_pop: runs.start * LEAF,
                end_pop: (runs.end * LEAF).min(k - 1),
            };
            let counter = (batch.context.stats, Counter::Aggregation);
            // SAFETY: as asserted, each query has k keys and rows, and it pops fewer than k.
            unsafe { queue.run(&self.program, queries.len(), &arguments, counter) }
        })
    }
}

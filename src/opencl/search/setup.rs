//! What all batches of one call share on one device: the layout, the common program and the mask.

use std::ops::Range;
use std::sync::Arc;

use crate::metric::Limits;
use crate::opencl::driver::{Buffer, ClProgram, Queue};
use crate::opencl::kernels::{QueryArgs, ResetTopKArgs};
use crate::opencl::layout::{Layout, Shape};
use crate::opencl::programs::ProgramKey;
use crate::opencl::resident_tree::{ResidentTree, UpperTree};
use crate::opencl::runtime::Runtime;
use crate::opencl::stream::{QueryBuffers, Stream, as_upload};
use crate::query::Batch;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::Array;
use crate::support::stats::Counter;

pub(super) struct SearchSetup {
    pub layout: Layout,
    pub common_program: Arc<ClProgram>,
    /// A bit for each row, set if it is left out.
    pub mask: Option<Buffer>,
}

impl SearchSetup {
    pub fn new<T: Real>(runtime: &Runtime, batch: &Batch<T>, layout: Layout) -> Result<Self> {
        assert!(layout.shape.has_tree_of(Shape::of(batch.context.tree, 1)));
        let upload_mask = |mask: &[u8]| -> Result<Buffer> {
            let mut words = Array::<u32>::zeroed(mask.len().div_ceil(u32::BITS as usize))?;
            for (word, bytes) in words.iter_mut().zip(mask.chunks(u32::BITS as usize)) {
                *word = (bytes.iter()).rfold(0, |word, &byte| word << 1 | u32::from(byte != 0));
            }
            let buffer = runtime.connection.buffer(size_of_val(&words[..]))?;
            let counter = as_upload(batch.context.stats);
            Queue::new(&runtime.connection)?.write(&buffer, 0, &words, counter)?;
            Ok(buffer)
        };
        Ok(Self {
            layout,
            common_program: runtime.program(ProgramKey::common::<T>())?,
            mask: batch
                .context
                .points
                .filter
                .mask
                .map(upload_mask)
                .transpose()?,
        })
    }

    /// Panics unless the device's buffers were sized for this layout and a batch of `queries`.
    /// Kernels do not check bounds, so this is checked in release builds too.
    pub fn assert_fits(&self, queries: usize, stream: &Stream, tree: &ResidentTree) {
        assert!(stream.fits(self.layout.shape, queries) && tree.fits(&self.layout));
    }

    pub fn query_arguments<'a>(
        &self,
        items: Range<usize>,
        buffers: &'a QueryBuffers,
        upper: &'a UpperTree,
    ) -> QueryArgs<'a> {
        QueryArgs {
            first: items.start,
            end: items.end,
            columns: self.layout.shape.columns,
            queries: &buffers.queries,
            sides: &upper.sides,
            k: self.layout.shape.k,
            keys: &buffers.keys,
            rows: &buffers.rows,
            limits: &buffers.limits,
        }
    }

    /// Empties the top-k of each query in the batch, and sets its threshold to the query's limit.
    #[allow(unsafe_code)]
    pub fn reset_top_k<T: Real>(&self, batch: &Batch<T>, stream: &mut Stream) -> Result<()> {
        assert!(stream.fits(self.layout.shape, batch.len()));
        let (k, buffers) = (self.layout.shape.k, &stream.buffers);
        let items = batch.len() * k;
        let arguments = ResetTopKArgs {
            items,
            k,
            limits: &buffers.limits,
            limit_stride: matches!(batch.context.limits, Limits::Each(..)).into(),
            keys: &buffers.keys,
            rows: &buffers.rows,
        };
        let program = &self.common_program;
        // SAFETY: as asserted, the stream has a limit, k keys and k rows for each query.
        unsafe { (stream.queue).launch(program, items, &arguments, Counter::BatchIndexing) }?;
        Ok(())
    }
}

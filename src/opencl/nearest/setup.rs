//! What all batches of one call share on one device: the layout, the programs and the mask.

use std::sync::Arc;

use crate::metric::Limits;
use crate::opencl::driver::{Buffer, ClProgram, Queue};
use crate::opencl::kernels::{ProgramKey, ProgramKind, ResetTopKArgs};
use crate::opencl::layout::{Layout, Shape};
use crate::opencl::outer_product::ensure_self_tested;
use crate::opencl::resident_tree::ResidentTree;
use crate::opencl::runtime::Runtime;
use crate::opencl::stream::{Stream, as_upload};
use crate::query::Batch;
use crate::query::Schedule;
use crate::support::error::Result;
use crate::support::float::Real;
use crate::support::memory::Array;
use crate::support::stats::{Counter, LapTimer};

pub(super) struct SearchSetup {
    pub layout: Layout,
    pub common_program: Arc<ClProgram>,
    /// The traversal or the scan, as the schedule requires.
    pub search_program: Arc<ClProgram>,
    /// A bit for each point, set if its row is left out.
    pub mask: Option<Buffer>,
}

impl SearchSetup {
    pub fn new<T: Real>(runtime: &Runtime, batch: &Batch<T>, layout: Layout) -> Result<Self> {
        let (shape, mut timer) = (layout.shape, LapTimer::start());
        assert_eq!(shape, Shape::of(batch.context.tree, shape.k));
        ensure_self_tested::<T>(runtime)?;
        let kind = match layout.schedule {
            Schedule::Scan => ProgramKind::Scan,
            _ => ProgramKind::Traverse,
        };
        let common_program = runtime.program(ProgramKey::common::<T>())?;
        let search_program = runtime.program(ProgramKey::new::<T>(kind, shape.columns, shape.k))?;
        timer.lap(batch.context.stats, Counter::Setup);

        let upload_mask = |mask: &[u8]| -> Result<Buffer> {
            let mut words = Array::<u32>::zeroed(shape.mask_words())?;
            for (word, bytes) in words.iter_mut().zip(mask.chunks(u32::BITS as usize)) {
                *word = (bytes.iter()).rfold(0, |word, &byte| word << 1 | u32::from(byte != 0));
            }
            let buffer = runtime.connection.buffer(size_of_val(&words[..]))?;
            Queue::new(&runtime.connection)?.write(
                &buffer,
                0,
                &words,
                as_upload(batch.context.stats),
            )?;
            Ok(buffer)
        };
        Ok(Self {
            layout,
            common_program,
            search_program,
            mask: batch.context.mask.map(upload_mask).transpose()?,
        })
    }

    /// Panics unless the device's buffers were sized for this layout and a batch of `queries`.
    /// Kernels do not check bounds, so this is checked in release builds too.
    pub fn assert_fits(&self, queries: usize, stream: &Stream, tree: &ResidentTree) {
        assert!(stream.fits(self.layout.shape, queries) && tree.fits(&self.layout));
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
            limit_stride: matches!(batch.context.limits, Limits::Each { .. }).into(),
            keys: &buffers.keys,
            rows: &buffers.rows,
        };
        let mut kernel = self.common_program.kernel::<ResetTopKArgs>()?;
        // SAFETY: as asserted, the stream has a limit, k keys and k rows for each query.
        unsafe {
            stream
                .queue
                .launch(&mut kernel, items, &arguments, Counter::BatchIndexing)
        }
    }
}

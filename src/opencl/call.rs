//! What one call has on one device, whichever slab it is working on.

use std::sync::Arc;

use super::api::{Argument, Buffer, Program, Queue};
use super::layout::Layout;
use super::pace::Pace;
use super::points::Points;
use super::runtime::{Runtime, Source, Variant};
use super::slab::{Slab, upload};
use super::{arguments, rounds, scan};
use crate::error::Result;
use crate::float::Real;
use crate::memory::Array;
use crate::metric::Limits;
use crate::options::Schedule;
use crate::search::Search;
use crate::stats::{Counter, LapTimer};

pub(super) struct Call {
    pub layout: Layout,
    pub common: Arc<Program>,
    /// The program of the schedule.
    pub searching: Arc<Program>,
    /// A bit for each row that is left out.
    mask: Option<Buffer>,
}

impl Call {
    pub fn new<T: Real>(runtime: &Runtime, search: &Search<T>, layout: Layout) -> Result<Self> {
        let (shape, mut timer) = (layout.shape, LapTimer::start());
        runtime.ensure_tested::<T>()?;
        let source = match layout.schedule {
            Schedule::Scan => Source::Scan,
            _ => Source::Walk,
        };
        let common = runtime.program(Variant::common::<T>())?;
        let searching = runtime.program(Variant::new::<T>(source, shape.columns, shape.k))?;
        timer.lap(search.stats, Counter::Setup);

        let send_mask = |mask: &[u8]| -> Result<Buffer> {
            let mut words = Array::<u32>::zeroed(shape.mask_words())?;
            for (word, bytes) in words.iter_mut().zip(mask.chunks(u32::BITS as usize)) {
                *word = (bytes.iter()).rfold(0, |word, &byte| word << 1 | u32::from(byte != 0));
            }
            let buffer = runtime.link.buffer(size_of_val(&words[..]))?;
            Queue::new(&runtime.link)?.write(&buffer, 0, &words, upload(search.stats))?;
            Ok(buffer)
        };
        Ok(Self {
            layout,
            common,
            searching,
            mask: search.mask.map(send_mask).transpose()?,
        })
    }

    pub fn mask(&self) -> Argument<'_> {
        Argument::Memory(self.mask.as_ref())
    }

    /// Leaves the answers to the slab's queries, which are on the device, in its best lists.
    pub fn search<T: Real>(
        &self,
        search: &Search<T>,
        slab: &mut Slab,
        points: &mut Points,
        paces: &mut [Pace; 2],
    ) -> Result<()> {
        let (k, buffers) = (self.layout.shape.k, &slab.buffers);
        let places = search.queries.rows * k;
        let each = matches!(search.limits, Limits::Each { .. });
        let arguments = arguments![
            places,
            k,
            &buffers.limits,
            each,
            &buffers.keys,
            &buffers.rows
        ];
        let mut reset = self.common.kernel(c"reset_best")?;
        (slab.queue).launch(&mut reset, places, &arguments, Counter::BatchIndexing)?;
        match self.layout.schedule {
            Schedule::Scan => scan::scan(self, search, slab, points, &mut paces[0]),
            _ => rounds::walk(self, search, slab, points, paces),
        }
    }
}

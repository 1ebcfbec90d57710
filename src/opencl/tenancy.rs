//! What one index keeps on one device between calls, and one call's use of it.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use super::batch::{Batch, Cut};
use super::call::Call;
use super::layout::Layout;
use super::pace::Pace;
use super::points::Points;
use super::runtime::Runtime;
use super::slab::Slab;
use crate::answers::Answers;
use crate::error::Result;
use crate::float::Real;
use crate::parallel;
use crate::progress::Progress;
use crate::search::Search;
use crate::stats::{Counter, LapTimer};

pub(super) struct Tenancy {
    pub runtime: Runtime,
    /// Calls take turns, so the allowed memory holds however many threads ask.
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    slabs: Vec<Slab>,
    points: Option<Points>,
}

impl Tenancy {
    pub fn new(runtime: Runtime) -> Self {
        let held = Mutex::default();
        Self { runtime, held }
    }

    pub fn release_query_memory(&self) {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        held.slabs.clear();
    }

    fn await_turn(&self, progress: &Progress) -> Result<MutexGuard<'_, Held>> {
        loop {
            match self.held.try_lock() {
                Ok(held) => return Ok(held),
                Err(TryLockError::Poisoned(held)) => return Ok(held.into_inner()),
                Err(TryLockError::WouldBlock) => progress.check()?,
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    /// Answers the `first` slab, and more from the batch while it has any. Failures go to the batch.
    pub fn serve<T: Real>(
        &self,
        (search, answers): (&Search<T>, &Answers<T>),
        layout: Layout,
        batch: &Batch,
        first: Range<usize>,
    ) {
        let served = self.await_turn(search.progress).and_then(|mut turn| {
            // Taken out, so that nothing half-done is left for the next call after a failure.
            let Held { mut slabs, points } = std::mem::take(&mut *turn);
            let points = points.filter(|points| points.chunk_count == layout.chunks);
            self.make_room(&mut slabs, search, &layout, batch.cut)?;
            let call = Call::new(&self.runtime, search, layout)?;
            let new_points = || Points::new(&self.runtime.link, search, &layout);
            let mut points = points.map_or_else(new_points, Ok)?;

            let paces = [Pace::new(self.runtime.facts(), layout.shape); 2];
            let lanes = Lanes {
                call: &call,
                search,
                answers,
                batch,
                device: Mutex::new((&mut points, paces)),
            };
            if lanes.run(&mut slabs[..batch.cut.lanes], first.clone()) {
                let points = Some(points);
                *turn = Held { slabs, points };
            }
            Ok(())
        });
        served.unwrap_or_else(|error| batch.fail(&first, error));
    }

    /// Keeps the slabs of the last call if they will do.
    fn make_room<T: Real>(
        &self,
        slabs: &mut Vec<Slab>,
        search: &Search<T>,
        layout: &Layout,
        cut: Cut,
    ) -> Result<()> {
        let fits = |slab: &Slab| slab.shape == layout.shape && slab.capacity >= cut.slab;
        if slabs.len() < cut.lanes || !slabs.iter().all(fits) {
            let mut timer = LapTimer::start();
            slabs.clear();
            for _ in 0..cut.lanes {
                let slab = Slab::new(&self.runtime, layout.shape, cut.slab, search.stats);
                slabs.push(slab?);
            }
            timer.lap(search.stats, Counter::Setup);
        }
        Ok(())
    }
}

/// Threads that each take a slab to the device and back. One searches at a time, while the
/// transfers and the host work of the others overlap its kernels.
struct Lanes<'a, T: Real> {
    call: &'a Call,
    search: &'a Search<'a, T>,
    answers: &'a Answers<'a, T>,
    batch: &'a Batch,
    device: Mutex<(&'a mut Points, [Pace; 2])>,
}

impl<T: Real> Lanes<'_, T> {
    /// Returns whether every lane ended well.
    fn run(self, slabs: &mut [Slab], first: Range<usize>) -> bool {
        let sound = parallel::map(slabs.len(), slabs.iter_mut().enumerate(), |(lane, slab)| {
            let dealt = (lane == 0).then(|| first.clone());
            let taken = std::iter::from_fn(|| self.batch.take());
            dealt.into_iter().chain(taken).all(|queries| {
                let outcome = self.answer(slab, &queries);
                (outcome.map_err(|error| self.batch.fail(&queries, error))).is_ok()
            })
        });
        !sound.contains(&false)
    }

    fn answer(&self, slab: &mut Slab, queries: &Range<usize>) -> Result<()> {
        let search = self.search.band(queries.start, queries.len());
        let threads = self.batch.cut.threads;
        slab.send(&search, threads)?;
        {
            let mut device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
            let (points, paces) = &mut *device;
            self.call.search(&search, slab, points, paces)?;
        }
        slab.receive(&search, self.answers, threads, |count| {
            self.batch.answered(queries, count);
        })
    }
}

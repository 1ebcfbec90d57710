//! Threads that share a queue of jobs and end with the call.
//!
//! There is no pool, so nothing idles in the caller's process and a forked child has no dead
//! workers to wait for.

use std::panic::resume_unwind;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

/// The threads that a setting of 0 stands for: all that affinity and quota allow this process.
pub fn available_threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The host threads that a call may use.
///
/// Asking the system takes longer than a small query, so it is done on first use.
#[derive(Clone, Debug)]
pub(crate) struct Threads {
    given: usize,
    available: OnceLock<usize>,
}

impl Threads {
    /// 0 means [`available_threads`].
    #[inline]
    pub fn new(given: usize) -> Self {
        let available = OnceLock::new();
        Self { given, available }
    }

    pub fn count(&self) -> usize {
        match self.given {
            0 => *self.available.get_or_init(available_threads),
            given => given,
        }
    }
}

/// Runs `worker` on up to `threads` threads, the calling one among them. Each draws from `jobs`
/// until none is left, so a thread that cannot be started costs only time.
pub(crate) fn workers<J, R: Send>(
    threads: usize,
    mut jobs: impl ExactSizeIterator<Item = J> + Send,
    worker: impl Fn(&mut dyn Iterator<Item = J>) -> R + Sync,
) -> Vec<R> {
    let threads = threads.min(jobs.len());
    if threads <= 1 {
        return vec![worker(&mut jobs)];
    }
    let jobs = Mutex::new(jobs);
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || worker(&mut std::iter::from_fn(next));
    thread::scope(|scope| {
        let (callers_cpu, work) = (placement::current_cpu(), &work);
        let help = move || {
            placement::leave(callers_cpu);
            work()
        };
        let helpers: Vec<_> = (1..threads)
            .map_while(|_| thread::Builder::new().spawn_scoped(scope, help).ok())
            .collect();
        // A new thread may be queued on this CPU. Yielding lets it run and move to another.
        thread::yield_now();
        let mut results = vec![work()];
        for helper in helpers {
            results.push(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    })
}

/// The results of `job`, in the order of `jobs`.
pub(crate) fn map<J, R: Send>(
    threads: usize,
    jobs: impl ExactSizeIterator<Item = J> + Send,
    job: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    if threads.min(jobs.len()) <= 1 {
        return jobs.map(job).collect();
    }
    let parts = workers(threads, jobs.enumerate(), |jobs| {
        jobs.map(|(position, input)| (position, job(input)))
            .collect::<Vec<_>>()
    });
    let mut results: Vec<_> = parts.into_iter().flatten().collect();
    results.sort_unstable_by_key(|&(position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A job size that gives each thread a few jobs, but is at least `least`, below which a
/// thread costs more to start than it saves.
pub(crate) fn job_size(total: usize, threads: usize, least: usize) -> usize {
    total.div_ceil(threads.saturating_mul(4)).max(least).max(1)
}

/// Some schedulers, mostly in virtual machines, start a thread on its parent's CPU and take up to a
/// second to notice that another is idle. That would halve the speed of every shorter call.
#[cfg(target_os = "linux")]
mod placement {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    pub use rustix::thread::sched_getcpu as current_cpu;

    /// Moves this thread to any other CPU that it is allowed, and leaves it free to move again.
    pub fn leave(cpu: usize) {
        if current_cpu() == cpu
            && cpu < CpuSet::MAX_CPU
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut others = allowed;
            others.unset(cpu);
            // It fails if there is no other, and then staying is right.
            let _ =
                sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod placement {
    pub fn current_cpu() -> usize {
        0
    }

    pub fn leave(_cpu: usize) {}
}

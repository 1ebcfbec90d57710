//! Threads that share a queue of jobs and end with the call.
//!
//! There is no pool, so nothing idles in the caller's process and a forked child has no dead
//! workers to wait for. Starting a thread takes as long as a few hundred queries, so a short call
//! starts its threads once, and shares its steps through a [`Phase`] or a [`WorkQueue`].

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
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

/// Runs `helper` on up to `threads - 1` new threads, and `caller` on this one. They must share their
/// work, so that a thread that cannot be started costs only time.
fn beside(threads: usize, helper: &(dyn Fn() + Sync), caller: &mut dyn FnMut()) {
    if threads <= 1 {
        return caller();
    }
    thread::scope(|scope| {
        let callers_cpu = placement::current_cpu();
        let help = move || {
            placement::leave(callers_cpu);
            helper();
        };
        let helpers: Vec<_> = (1..threads)
            .map_while(|_| thread::Builder::new().spawn_scoped(scope, help).ok())
            .collect();
        // A new thread may be queued on this CPU. Yielding lets it run and move to another.
        thread::yield_now();
        caller();
        for helper in helpers {
            helper.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
    });
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives another thread about as long to get `ready` as waking this one from sleep would take.
fn wait_briefly(ready: impl Fn() -> bool) {
    const TRIES: usize = 64;
    (0..TRIES)
        .take_while(|_| !ready())
        .for_each(|_| thread::yield_now());
}

/// Runs `worker` on up to `threads` threads, the calling one among them. Each draws from `jobs`
/// until none is left.
pub(crate) fn workers<J, R: Send>(
    threads: usize,
    mut jobs: impl ExactSizeIterator<Item = J> + Send,
    worker: impl Fn(&mut dyn Iterator<Item = J>) -> R + Sync,
) -> Vec<R> {
    let threads = threads.min(jobs.len());
    if threads <= 1 {
        return vec![worker(&mut jobs)];
    }
    let (jobs, results) = (Mutex::new(jobs), Mutex::new(vec![]));
    let work = || {
        let result = worker(&mut std::iter::from_fn(|| lock(&jobs).next()));
        lock(&results).push(result);
    };
    beside(threads, &work, &mut || work());
    results.into_inner().unwrap_or_else(PoisonError::into_inner)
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

/// Numbered jobs for threads that are already running, all of which must end before the next step.
pub(crate) struct Phase<R> {
    next: AtomicUsize,
    results: Vec<OnceLock<R>>,
}

impl<R> Phase<R> {
    pub fn new(jobs: usize) -> Self {
        Self {
            next: AtomicUsize::new(0),
            results: (0..jobs).map(|_| OnceLock::new()).collect(),
        }
    }

    /// Does jobs until none is left, waits for those of other threads, and returns all results.
    pub fn run(&self, job: impl Fn(usize) -> R) -> Vec<&R> {
        let result = |number: usize| self.results[number].get_or_init(|| job(number));
        let drawn = std::iter::repeat_with(|| self.next.fetch_add(1, Relaxed));
        (drawn.take_while(|&number| number < self.results.len()))
            .for_each(|number| _ = result(number));
        wait_briefly(|| self.results.iter().all(|result| result.get().is_some()));
        (0..self.results.len()).map(result).collect()
    }
}

/// Jobs that divide as they run. A busy thread hands a part over when another has nothing to do.
pub(crate) struct WorkQueue<J> {
    /// The waiting jobs, and the number of threads that have one.
    state: Mutex<(Vec<J>, usize)>,
    changed: Condvar,
    /// The threads for which there is no job. It is a hint that can be read without the lock.
    idle: AtomicIsize,
}

impl<J: Send> WorkQueue<J> {
    /// Runs the jobs that `first` makes, and those that they push. The threads start meanwhile, and
    /// take the last of the first jobs first.
    pub fn run(threads: usize, first: impl FnOnce() -> Vec<J>, job: impl Fn(J, &Self) + Sync) {
        let queue = Self {
            state: Mutex::new((vec![], 1)),
            changed: Condvar::new(),
            idle: AtomicIsize::new(threads as isize - 1),
        };
        let work = || {
            while let Some((next, _busy)) = queue.pop(threads) {
                job(next, &queue);
            }
        };
        let mut first = Some(first);
        beside(threads, &work, &mut || {
            let busy = Busy(&queue);
            let mut jobs = first.take().map_or(vec![], |first| first());
            let own = jobs.pop();
            jobs.into_iter().for_each(|job| queue.push(job));
            own.into_iter().for_each(|own| job(own, &queue));
            drop(busy);
            work();
        });
    }

    #[inline(always)]
    pub fn has_idle_thread(&self) -> bool {
        self.idle.load(Relaxed) > 0
    }

    pub fn push(&self, job: J) {
        self.idle.fetch_sub(1, Relaxed);
        lock(&self.state).0.push(job);
        self.changed.notify_one();
    }

    /// Waits for a job, or until no running one is left that could push any.
    fn pop(&self, threads: usize) -> Option<(J, Busy<'_, J>)> {
        let must_wait = |(jobs, busy): &mut (Vec<J>, usize)| jobs.is_empty() && *busy > 0;
        if threads > 1 {
            wait_briefly(|| !must_wait(&mut lock(&self.state)));
        }
        let state = self.changed.wait_while(lock(&self.state), must_wait);
        let (jobs, busy) = &mut *state.unwrap_or_else(PoisonError::into_inner);
        let job = jobs.pop()?;
        *busy += 1;
        Some((job, Busy(self)))
    }
}

/// Counts a thread as busy until it is dropped, also by a panic.
struct Busy<'a, J>(&'a WorkQueue<J>);

impl<J> Drop for Busy<'_, J> {
    fn drop(&mut self) {
        let (_, busy) = &mut *lock(&self.0.state);
        *busy -= 1;
        // A wake-up is a system call, which one thread alone can spare.
        let others = self.0.idle.fetch_add(1, Relaxed);
        if *busy == 0 && others > 0 {
            self.0.changed.notify_all();
        }
    }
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

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn every_thread_of_a_phase_gets_all_results_and_no_job_runs_twice() {
        let (phase, runs) = (Phase::new(500), AtomicUsize::new(0));
        workers(4, 0..4, |_| {
            let results = phase.run(|job| (job, runs.fetch_add(1, Relaxed)));
            assert!(results.iter().map(|result| result.0).eq(0..500));
        });
        assert_eq!(runs.into_inner(), 500);
    }

    /// Counts the leaves of a binary tree of jobs, and fails at job `failing`.
    fn count_leaves(threads: usize, failing: usize) -> usize {
        let leaves = AtomicUsize::new(0);
        WorkQueue::run(
            threads,
            || vec![2, 3],
            |job, queue| match job {
                _ if job == failing => panic!("this job fails"),
                ..1024 => (0..2).for_each(|side| queue.push(2 * job + side)),
                _ => _ = leaves.fetch_add(1, Relaxed),
            },
        );
        leaves.into_inner()
    }

    #[test]
    fn a_queue_runs_all_pushed_jobs_and_passes_a_panic_on() {
        for threads in [1, 2, 7] {
            assert_eq!(count_leaves(threads, 0), 1024);
            for failing in [2, 3, 1500] {
                assert!(catch_unwind(|| count_leaves(threads, failing)).is_err());
            }
        }
    }
}

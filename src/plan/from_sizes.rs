//! Plans a job from its sizes alone.

use super::candidates::{Candidates, Constraints};
use super::cost::Settings;
use super::planner::is_sampled;
use super::settings::CostSettings;
use super::table::{Candidate, Plan};
use super::{cluster, probes};
use crate::opencl;
use crate::query::Job;
use crate::support::error::{Error, MAX_COLUMNS, MAX_POINTS, Result};
use crate::support::parallel::available_threads;
use crate::support::simd::Token;

/// The sizes of a k-nearest job, for [`Plan::estimate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobSize {
    /// The points of the index.
    pub points: u64,
    /// The queries.
    pub queries: u64,
    /// The columns of both.
    pub columns: usize,
    /// The neighbours of each query.
    pub k: usize,
    /// 1 for this machine, or the size of a cluster of machines like it.
    pub workers: usize,
}

impl Plan {
    /// Plans from sizes alone, assuming that the data prunes like uniform points.
    ///
    /// With several workers it chooses between replicating the index and sharding the points, and
    /// includes the build.
    ///
    /// ```
    /// use bufferkdtree::{CostSettings, JobSize, Plan};
    ///
    /// let size = JobSize { points: 1_000_000, queries: 1_000_000, columns: 3, k: 10, workers: 1 };
    /// let mut settings = CostSettings::default();
    /// settings.compute_rate = Some(5e10);
    /// assert_eq!(Plan::estimate(size, &settings)?.chosen().name, "cpu, buffered");
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn estimate(size: JobSize, settings: &CostSettings) -> Result<Self> {
        settings.check()?;
        let (columns, workers, points) = (size.columns, size.workers, size.points as usize);
        if !(1..=MAX_COLUMNS).contains(&columns) {
            return Err(Error::ColumnCount { columns });
        } else if !(1..=points).contains(&size.k) {
            let k = size.k as i128;
            return Err(Error::NeighborCount { k, points });
        } else if workers == 0 {
            return Err(Error::argument("the number of workers", "at least 1", 0));
        } else if workers == 1 && points > MAX_POINTS {
            return Err(Error::PointCount { points });
        }
        let token = Token::detect(None)?;
        let rate = (settings.compute_rate).unwrap_or_else(|| probes::host_rate(token));
        let host = match workers {
            1 => settings.on_host(rate, available_threads()),
            _ => settings.on_host(rate, Settings::default().remote.threads),
        };
        host.check()?;
        let (queries, k) = (size.queries as f64, size.k as f64);
        let job = Job::assumed(
            points as f64,
            queries,
            columns as f64,
            k,
            host.bytes_per_cell,
        );
        if workers > 1 {
            let (shards, sharded) = cluster::shard(&job, workers, &host)?;
            let replicated = cluster::replicate(&job, workers, &host)?;
            if !(sharded.fits || replicated.fits) {
                return Err(cluster::too_little_memory(&sharded, workers, &host));
            }
            let candidates = [
                ("replicate".into(), replicated),
                (format!("shard, {shards} shards"), sharded),
            ];
            let candidates = candidates.map(|(name, estimate)| Candidate { name, estimate });
            return Self::choose(candidates.into(), job.pruning, |one| one.remote_memory);
        }
        let engine = opencl::Engine::new(Default::default(), Default::default());
        let may_scan = is_sampled(size.queries as usize);
        // No backend is run, so its float type does not matter.
        let mut candidates = Candidates::<f32>::new(job, host, Constraints::default(), may_scan);
        candidates.add_cpu(|plain| plain)?;
        if settings.describes_a_device() {
            candidates.add_imagined_gpu(&engine, settings)?;
        }
        Ok(candidates.choose()?.0)
    }
}

//! The candidates for a job, and the choice among them.

use std::fmt;

use super::cost::{Cost, Estimate};
use super::job::Pruning;
use crate::error::{Error, Result};
use crate::opencl;
use crate::options::Schedule;

/// How a candidate would run.
#[derive(Clone)]
pub(crate) enum Route {
    Cpu(Schedule),
    OpenCl(opencl::Config),
    /// Over workers, which the caller drives.
    Cluster,
}

pub(crate) struct Candidate {
    pub name: String,
    pub estimate: Estimate,
    pub route: Route,
}

pub(crate) struct Plan {
    pub candidates: Vec<Candidate>,
    /// The place of the fastest candidate that fits in memory.
    pub choice: usize,
    pruning: Pruning,
}

impl Plan {
    pub(super) fn choose(candidates: Vec<Candidate>, pruning: Pruning) -> Result<Self> {
        let fitting = (0..candidates.len()).filter(|&place| candidates[place].estimate.fits);
        let seconds = |&place: &usize| candidates[place].estimate.seconds();
        if let Some(choice) = fitting.min_by(|a, b| seconds(a).total_cmp(&seconds(b))) {
            return Ok(Self {
                candidates,
                choice,
                pruning,
            });
        }
        let need = |candidate: &Candidate| {
            let Estimate {
                local_memory,
                remote_memory,
                ..
            } = candidate.estimate;
            match candidate.route {
                Route::Cluster => remote_memory,
                _ => local_memory,
            }
        };
        let least = candidates.iter().map(need).fold(f64::INFINITY, f64::min);
        let needs = format!("less: no candidate fits, and the least needs over {least:.3e} bytes");
        Err(Error::argument("the memory", "enough for the job", needs))
    }

    pub fn chosen(&self) -> &Candidate {
        &self.candidates[self.choice]
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self
            .candidates
            .iter()
            .map(|candidate| candidate.name.len())
            .fold(9, usize::max);
        write!(f, "  {:width$}", "candidate")?;
        for title in Cost::NAMES.iter().chain(&["seconds"]) {
            write!(f, "  {title:>9}")?;
        }
        for (place, Candidate { name, estimate, .. }) in self.candidates.iter().enumerate() {
            write!(
                f,
                "\n{} {name:width$}",
                if place == self.choice { '*' } else { ' ' }
            )?;
            for (title, seconds) in Cost::NAMES.iter().zip(estimate.cost.parts()) {
                write!(f, "  {seconds:>0$.4}", title.len().max(9))?;
            }
            write!(f, "  {:>9.4}", estimate.seconds())?;
            f.write_str(if estimate.fits { "" } else { "  does not fit" })?;
        }
        write!(f, "\n* is the choice; {}", self.pruning)
    }
}

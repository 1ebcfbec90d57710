//! The candidates for a job, and the choice among them.

use std::fmt;

use super::cost::{Cost, Estimate};
use crate::query::Pruning;
use crate::support::error::{Error, Result};

/// One way to run a job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// Its first word is `cpu`, `gpu`, an OpenCL device, `replicate` or `shard`. The rest may change.
    pub name: String,
    /// Its time and memory.
    pub estimate: Estimate,
}

/// The candidates for a job, and the fastest that fits in memory. It displays as a table.
#[derive(Clone, Debug)]
pub struct Plan {
    candidates: Vec<Candidate>,
    choice: usize,
    pruning: Pruning,
    /// Why the caller's devices are not among the candidates.
    pub(super) remark: Option<String>,
}

impl Plan {
    /// Fails if none fits. The error then states the least memory that `needs` gives for any.
    pub(super) fn choose(
        candidates: Vec<Candidate>,
        pruning: Pruning,
        needs: fn(&Estimate) -> f64,
    ) -> Result<Self> {
        let fitting = (0..candidates.len()).filter(|&which| candidates[which].estimate.fits);
        let seconds = |&which: &usize| candidates[which].estimate.seconds();
        let Some(choice) = fitting.min_by(|a, b| seconds(a).total_cmp(&seconds(b))) else {
            let needed = candidates.iter().map(|one| needs(&one.estimate));
            let least = needed.fold(f64::INFINITY, f64::min);
            let less =
                format!("less: no candidate fits, and the least needs over {least:.3e} bytes");
            return Err(Error::argument("the memory", "enough for the job", less));
        };
        Ok(Self {
            candidates,
            choice,
            pruning,
            remark: None,
        })
    }

    /// Every way that was considered.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// The position of the chosen one among the candidates.
    pub fn choice(&self) -> usize {
        self.choice
    }

    /// The fastest candidate that fits in memory.
    pub fn chosen(&self) -> &Candidate {
        &self.candidates[self.choice]
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.candidates.iter().map(|candidate| candidate.name.len());
        let width = names.fold(9, usize::max);
        write!(f, "  {:width$}", "candidate")?;
        for title in Cost::NAMES.iter().chain(&["seconds"]) {
            write!(f, "  {title:>9}")?;
        }
        for (which, Candidate { name, estimate }) in self.candidates.iter().enumerate() {
            let mark = if which == self.choice { '*' } else { ' ' };
            write!(f, "\n{mark} {name:width$}")?;
            for (title, seconds) in Cost::NAMES.iter().zip(estimate.cost.parts()) {
                write!(f, "  {seconds:>0$.4}", title.len().max(9))?;
            }
            write!(f, "  {:>9.4}", estimate.seconds())?;
            f.write_str(if estimate.fits { "" } else { "  does not fit" })?;
        }
        write!(f, "\n* is the choice; {}", self.pruning)?;
        (self.remark.iter()).try_for_each(|remark| write!(f, "\n{remark}"))
    }
}

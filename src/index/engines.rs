//! Decides which engine answers, and calls it.

use std::fmt;
use std::marker::PhantomData;

use crate::answers::Answers;
use crate::cpu;
use crate::error::Result;
use crate::float::Real;
use crate::options::{self, Options, Schedule};
use crate::parallel::Threads;
use crate::search::Search;
use crate::simd::Token;
use crate::tree::Tree;

pub(crate) struct Engines<T> {
    schedule: Schedule,
    float: PhantomData<T>,
}

/// What answered a query.
pub(crate) struct Choice {
    schedule: Schedule,
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cpu, {}", self.schedule)
    }
}

impl<T: Real> Engines<T> {
    pub fn new(options: &Options) -> Result<Self> {
        let schedule = options::or_variable(options.schedule, options::SCHEDULE_VARIABLE)?;
        Ok(Self {
            schedule: schedule.unwrap_or_default(),
            float: PhantomData,
        })
    }

    /// Answers one slab of a call that has `_total` queries.
    pub fn nearest(
        &self,
        search: &Search<T>,
        answers: &Answers<T>,
        _total: usize,
    ) -> Result<Choice> {
        cpu::nearest(search, answers, self.schedule)?;
        Ok(Choice {
            schedule: self.schedule,
        })
    }

    /// The schedule for a `_job` that only the CPU engine can do. A named device refuses it.
    pub fn cpu_only(&self, _job: &str) -> Result<Schedule> {
        Ok(self.schedule)
    }

    pub fn describe(&self, token: Token, threads: Threads) -> String {
        format!("cpu, {}, {} threads", token.set(), threads.count())
    }

    pub fn queries_per_pass(&self, _tree: &Tree<T>, _k: usize) -> Result<usize> {
        Ok(cpu::SLAB)
    }

    pub fn release_query_memory(&self) {}
}

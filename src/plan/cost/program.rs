//! Blocks, loops and branches over the operations of a graph.

use super::settings::check_amount;
use super::{Estimate, Graph, OperationId, Settings};
use crate::support::error::Result;

/// Control flow. Each root pays for all that it depends on, each time that it is reached.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Program {
    /// One operation and its inputs.
    Root(OperationId),
    /// Blocks in turn, whose costs add up. It may be empty.
    Sequence(Vec<Program>),
    /// Costs trips x (bounds + body).
    CountedLoop {
        /// May be an average, and so a fraction.
        trips: f64,
        /// What finds the loop's start, end and step.
        bounds: Vec<OperationId>,
        /// What is repeated.
        body: Box<Program>,
    },
    /// Costs the predicate alone + [`Settings::loop_trips`] x (the predicate's inputs + body).
    OpenLoop {
        /// What decides whether to go on.
        predicate: OperationId,
        /// What is repeated.
        body: Box<Program>,
    },
    /// Costs the predicate + the mean of the arms. Both arms must fit in memory.
    Branch {
        /// What decides between the arms.
        predicate: OperationId,
        /// One of them runs.
        arms: Box<[Program; 2]>,
    },
}

impl Graph {
    /// The cost of a program over this graph's operations. It fails as [`Graph::estimate`] does.
    pub fn estimate_program(&self, program: &Program, settings: &Settings) -> Result<Estimate> {
        settings.check()?;
        let of_root = |root: &OperationId| self.estimate(*root, settings);
        let of_block = |block: &Program| self.estimate_program(block, settings);
        let add = |sum: Estimate, next: Result<Estimate>| next.map(|next| sum.then(next, 1.0));
        Ok(match program {
            Program::Root(root) => of_root(root)?,
            Program::Sequence(blocks) => blocks
                .iter()
                .map(of_block)
                .try_fold(Estimate::NOTHING, add)?,
            Program::CountedLoop {
                trips,
                bounds,
                body,
            } => {
                check_amount("a loop's trips", *trips)?;
                let trip = bounds.iter().map(of_root).try_fold(of_block(body)?, add)?;
                Estimate::NOTHING.then(trip, *trips)
            }
            Program::OpenLoop { predicate, body } => {
                let mut test = of_root(predicate)?;
                test.cost.inputs *= settings.loop_trips;
                test.then(of_block(body)?, settings.loop_trips)
            }
            Program::Branch { predicate, arms } => of_root(predicate)?
                .then(of_block(&arms[0])?, 0.5)
                .then(of_block(&arms[1])?, 0.5),
        })
    }
}

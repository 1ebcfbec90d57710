//! Whether packets pay. They earn what the buffered search would have spent on their queries, and
//! are charged for their own work. In debt they wait, so data that does not suit them costs only a
//! few percent.
//!
//! Costs are in about the time of a vector operation, and leave out what both searches do alike.

use super::goal::Goal;
use crate::query::RadiusOutputs;
use crate::support::float::Real;
use crate::tree::LEAF;

const FIRST_CREDIT: f64 = 3e4;
/// The most that is saved up.
const MAX_CREDIT: f64 = 2e6;
/// The share of its cost that a query earns by going to the buffered search.
const PATIENCE: f64 = 0.015;
/// Finding a query's place in a packet.
const A_QUERY: f64 = 460.0;
const A_ROUND: f64 = 1100.0;
/// A step of sorting near ties again.
const A_TIE_STEP: f64 = 40.0;
const A_POOLED_LEAF: f64 = 60.0;
/// What the buffered search spends on a query without neighbours, in f32 and three columns.
const A_BUFFERED_QUERY: f64 = 690.0;

/// What packets have done.
#[derive(Clone, Copy, Default)]
pub(super) struct Effort {
    pub queries: usize,
    pub answered: usize,
    /// Those of the answered queries. A list of the k nearest counts only if it is full.
    pub neighbors: usize,
    pub rounds: usize,
    pub boxes_tested: usize,
    pub leaves_added: usize,
    pub leaves_scanned: usize,
    /// Each is measured against a whole packet.
    pub candidates: usize,
    pub tie_steps: usize,
}

pub(super) struct Budget {
    credit: f64,
    /// The costs of a box or a point in a lane, and of a candidate.
    a_lane: f64,
    a_candidate: f64,
    /// The buffered search's costs of a query, and of each of its neighbours.
    a_buffered_query: f64,
    a_buffered_neighbor: f64,
    /// The neighbours that a query is known to have.
    expected: f64,
}

impl Budget {
    pub fn new<T: Real>(goal: Goal<T>, columns: usize, lanes: usize) -> Self {
        let vectors = (size_of::<T>() / size_of::<f32>()) as f64;
        let measuring = 4.0 * columns as f64 * vectors;
        let (ranking, a_neighbor) = match goal {
            Goal::Nearest(writer) => {
                let k = writer.k as f64;
                // Beyond a sorted list's length, a query also sorts a reservoir.
                let collecting = if writer.k <= 24 { 210.0 } else { 2800.0 };
                (4.0 + 0.75 * k, 85.0 + collecting / k)
            }
            Goal::Radius(RadiusOutputs::Counts(_)) => (4.0, 32.0),
            Goal::Radius(RadiusOutputs::Lists { .. }) => (16.0, 100.0),
        };
        let scale = 1.25f64.powi(columns as i32 - 3) * (0.5 + 0.5 * vectors);
        Self {
            credit: FIRST_CREDIT,
            a_lane: (measuring + 4.0) / lanes as f64,
            a_candidate: measuring + ranking,
            a_buffered_query: A_BUFFERED_QUERY * scale,
            a_buffered_neighbor: a_neighbor * scale,
            expected: match goal {
                Goal::Nearest(writer) => writer.k as f64,
                Goal::Radius(_) => 0.0,
            },
        }
    }

    pub fn is_spent(&self) -> bool {
        self.credit < 0.0
    }

    /// Books some queries that packets did not try.
    pub fn wait(&mut self, queries: usize) {
        let cost = self.a_buffered_query + self.expected * self.a_buffered_neighbor;
        self.credit += queries as f64 * cost * PATIENCE;
    }

    pub fn book(&mut self, effort: &Effort) {
        self.credit = self.credit_after(effort).min(MAX_CREDIT);
    }

    #[inline(always)]
    pub fn credit_after(&self, effort: &Effort) -> f64 {
        let lanes = effort.boxes_tested + effort.leaves_scanned * LEAF;
        let spent = effort.queries as f64 * A_QUERY
            + effort.rounds as f64 * A_ROUND
            + effort.leaves_added as f64 * A_POOLED_LEAF
            + effort.tie_steps as f64 * A_TIE_STEP
            + lanes as f64 * self.a_lane
            + effort.candidates as f64 * self.a_candidate;
        let earned = effort.answered as f64 * self.a_buffered_query
            + effort.neighbors as f64 * self.a_buffered_neighbor;
        self.credit + earned - spent
    }
}

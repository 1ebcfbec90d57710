//! The kinds of input on which nearest-neighbour searches are known to fail, on each engine.
//!
//! Most are put in three columns of `f32`, so that the device compiles few kernels.

mod batches;
mod geometry;
mod magnitudes;
mod refusals;
mod sizes;
mod work;

use super::support::{Question, Table};

/// Points and queries on one axis.
fn on_a_line(points: &[f64], queries: &[f64]) -> Question<f32> {
    let table = |values| Table::new(1, values).padded_to(3);
    Question::new(table(points), table(queries))
}

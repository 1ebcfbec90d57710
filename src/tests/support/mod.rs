//! What the tests share: data, a brute-force oracle, and the settings that must all agree with it.

mod datasets;
mod engines;
pub mod oracle;
mod question;
mod random;
mod request;
mod table;

pub use crate::{Metric, Radii};
pub use datasets::{Dataset, Distortion, Pattern};
pub(super) use engines::on_every_engine;
pub use engines::{Engine, cpu, instruction_sets};
pub use question::{Neighbor, Question, assert_same, rows_of};
pub use random::{Random, for_all};
pub use request::{Listing, NearestOptions, Request, Weights};
pub use table::{Scalar, Table};

//! Everything that can go wrong, with the offending values.

use crate::{MAX_COLUMNS, MAX_POINTS};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a build or a query was refused. The index stays usable after any of these.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("an index needs 1 to {MAX_POINTS} points, got {points}")]
    PointCount { points: usize },

    #[error("an index needs 1 to {MAX_COLUMNS} columns, got {columns}")]
    ColumnCount { columns: usize },

    #[error("k must be from 1 to the number of points: got k = {k} with n = {points}")]
    NeighborCount { k: i128, points: usize },

    #[error("{array} must be finite: row {row} holds NaN or infinity")]
    NotFinite { array: &'static str, row: usize },

    #[error("{what}: expected {expected}, received {received}")]
    Shape {
        what: &'static str,
        expected: u128,
        received: u128,
    },

    #[error("query row {row}: a squared distance overflows; {}", advice(float))]
    Overflow { row: usize, float: &'static str },

    #[error("query row {row}: a squared distance underflows; {}", advice(float))]
    Underflow { row: usize, float: &'static str },

    #[error("{name} must be {expected}, got {received}")]
    Argument {
        name: &'static str,
        expected: &'static str,
        received: String,
    },

    #[error("out of memory: could not allocate {bytes} bytes")]
    OutOfMemory { bytes: u128 },

    #[error("{0}")]
    Device(String),
}

impl Error {
    pub(crate) fn argument(
        name: &'static str,
        expected: &'static str,
        received: impl ToString,
    ) -> Self {
        Self::Argument {
            name,
            expected,
            received: received.to_string(),
        }
    }
}

/// Refuses a size that is not the expected one.
pub(crate) fn expect_size(what: &'static str, expected: u128, received: usize) -> Result<()> {
    let received = received as u128;
    if expected == received {
        return Ok(());
    }
    Err(Error::Shape {
        what,
        expected,
        received,
    })
}

fn advice(float: &str) -> &'static str {
    match float {
        "f32" => "use f64 or rescale the data",
        _ => "rescale the data to fit f64",
    }
}

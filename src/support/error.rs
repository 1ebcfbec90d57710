//! Everything that can go wrong, with the offending values.

use std::io;
use std::path::Path;

/// The most points in one index.
pub const MAX_POINTS: usize = i32::MAX as usize;
/// The most columns of an index.
pub const MAX_COLUMNS: usize = 4096;

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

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

    #[error("k must be from 1 to the number of other points: got k = {k} with n = {points}")]
    OtherNeighborCount { k: usize, points: usize },

    #[error("{array} must be finite: row {row} holds NaN or infinity")]
    NotFinite { array: &'static str, row: usize },

    #[error("{array}: row {row} {cause}")]
    Outside {
        array: &'static str,
        row: usize,
        cause: &'static str,
    },

    #[error("{what}: expected {expected}, received {received}")]
    Shape {
        what: &'static str,
        expected: u128,
        received: u128,
    },

    #[error("query row {row}: a distance overflows; {}", advice(float))]
    Overflow { row: usize, float: &'static str },

    /// Only a search that returns keys without their exponents can fail so.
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

    /// Counting a hopeless result may stop early, so both numbers are lower bounds.
    #[error(
        "out of memory: the result has at least {neighbors} neighbours, which take {bytes} bytes"
    )]
    ResultTooLarge { neighbors: u128, bytes: u128 },

    #[error("{0}")]
    Device(String),

    #[error("the call was cancelled")]
    Cancelled,

    /// Reading or writing a file failed. `code` is C's `errno` for the cause, if it has one.
    #[error("{message}")]
    Io { message: String, code: Option<i32> },

    #[error("not a usable saved index: {0}")]
    Format(String),

    #[error("validation failed: the answer to query row {row} differs from brute force")]
    Validation { row: usize },
}

impl Error {
    /// The row of the points or the queries that caused the error, if one did.
    ///
    /// ```
    /// let error = bufferkdtree::Index::new(&[[0.0], [f32::NAN]]).unwrap_err();
    /// assert_eq!((error.array(), error.row()), (Some("points"), Some(1)));
    /// ```
    pub fn row(&self) -> Option<usize> {
        match *self {
            Self::NotFinite { row, .. }
            | Self::Outside { row, .. }
            | Self::Overflow { row, .. }
            | Self::Underflow { row, .. }
            | Self::Validation { row } => Some(row),
            _ => None,
        }
    }

    /// The array that [`row`](Self::row) counts in: `"points"`, `"queries"` or `"weights"`.
    pub fn array(&self) -> Option<&'static str> {
        match *self {
            Self::NotFinite { array, .. } | Self::Outside { array, .. } => Some(array),
            _ => self.row().map(|_| "queries"),
        }
    }

    /// The expected and the received size of an array that has the wrong shape.
    pub fn sizes(&self) -> Option<(u128, u128)> {
        match *self {
            Self::Shape {
                expected, received, ..
            } => Some((expected, received)),
            _ => None,
        }
    }

    /// The size of the allocation that failed.
    pub fn bytes(&self) -> Option<u128> {
        match *self {
            Self::OutOfMemory { bytes } | Self::ResultTooLarge { bytes, .. } => Some(bytes),
            _ => None,
        }
    }

    pub(crate) fn io(verb: &str, path: &Path, error: &io::Error) -> Self {
        Self::Io {
            message: format!("could not {verb} {}: {error}", path.display()),
            code: errno(error),
        }
    }

    #[cold]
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
#[inline]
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

/// Windows numbers its errors differently from C, so there the error's kind decides.
fn errno(error: &io::Error) -> Option<i32> {
    use io::ErrorKind::*;

    let from_kind = match error.kind() {
        NotFound => Some(libc::ENOENT),
        PermissionDenied => Some(libc::EACCES),
        IsADirectory => Some(libc::EISDIR),
        NotADirectory => Some(libc::ENOTDIR),
        InvalidFilename => Some(libc::EINVAL),
        ReadOnlyFilesystem => Some(libc::EROFS),
        StorageFull | QuotaExceeded => Some(libc::ENOSPC),
        FileTooLarge => Some(libc::EFBIG),
        _ => None,
    };
    error.raw_os_error().filter(|_| cfg!(unix)).or(from_kind)
}

fn advice(float: &str) -> &'static str {
    match float {
        "f32" => "use f64 or rescale the data",
        _ => "rescale the data to fit f64",
    }
}

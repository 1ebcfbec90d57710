//! What one query did, for the verbose output and for tests that count work.

use std::ops::AddAssign;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    pub boxes: u64,
    pub distances: u64,
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.boxes += other.boxes;
        self.distances += other.distances;
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    /// The engine and schedule that answered, in words.
    pub plan: String,
    pub work: Work,
    pub ordering: Duration,
}

//! One query's best points so far. Keys are negated products, so they may have either sign.

use crate::support::float::Real;

#[derive(Clone)]
pub(super) struct Best<T> {
    k: usize,
    found: Vec<(T, u32)>,
    /// No point with a greater key matters.
    pub threshold: T,
}

impl<T: Real> Best<T> {
    pub fn new(k: usize) -> Self {
        Self {
            k,
            found: vec![],
            threshold: T::INF,
        }
    }

    #[inline(always)]
    pub fn offer(&mut self, key: T, row: u32) {
        if key <= self.threshold {
            self.found.push((key, row));
            if self.found.len() >= 2 * self.k {
                self.settle();
            }
        }
    }

    /// Keeps the k least by (key, row), in that order, and lowers the threshold to the last.
    #[inline(never)]
    pub fn settle(&mut self) -> &[(T, u32)] {
        (self.found).sort_by(|a, b| a.0.widen().total_cmp(&b.0.widen()).then(a.1.cmp(&b.1)));
        self.found.truncate(self.k);
        if let Some(&(key, _)) = self.found.get(self.k - 1) {
            self.threshold = key;
        }
        &self.found
    }
}

//! The rows that share a label.

use std::ops::Range;

use crate::support::error::{Error, MAX_POINTS, Result, expect_size};
use crate::support::memory::collect_vec;

/// Sets by ascending label, each with its rows in ascending order.
pub(super) struct Sets {
    labels: Vec<i64>,
    /// Where each set starts in `rows`, and where the last ends.
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Sets {
    /// Without labels, all `count` rows are one set. `what` names the labels in errors.
    pub fn new(what: &'static str, labels: Option<&[i64]>, count: usize) -> Result<Self> {
        if count > MAX_POINTS {
            return Err(Error::PointCount { points: count });
        }
        let end = count as u32;
        let mut rows = collect_vec(0..end)?;
        let Some(labels) = labels else {
            return Ok(Self {
                labels: vec![0],
                starts: vec![0, end],
                rows,
            });
        };
        expect_size(what, count as u128, labels.len())?;
        if !labels.is_sorted() {
            let mut pairs = collect_vec(labels.iter().copied().zip(0..end))?;
            pairs.sort_unstable();
            (rows.iter_mut().zip(pairs)).for_each(|(slot, (_, row))| *slot = row);
        }
        let label = |place: u32| labels[rows[place as usize] as usize];
        let firsts = (0..end).filter(|&place| place == 0 || label(place) != label(place - 1));
        let starts = collect_vec(firsts.chain([end]))?;
        let labels = collect_vec(starts[..starts.len() - 1].iter().map(|&start| label(start)))?;
        Ok(Self {
            labels,
            starts,
            rows,
        })
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn label(&self, set: usize) -> i64 {
        self.labels[set]
    }

    pub fn rows(&self, set: usize) -> &[u32] {
        &self.rows[self.starts[set] as usize..self.starts[set + 1] as usize]
    }

    /// No rows, if no set has this label.
    pub fn rows_labelled(&self, label: i64) -> &[u32] {
        (self.labels.binary_search(&label)).map_or(&[], |set| self.rows(set))
    }

    /// Cuts the sets into runs whose sizes add up to about `least`.
    pub fn runs(&self, least: usize, size: impl Fn(usize) -> usize) -> Vec<Range<usize>> {
        let mut runs = vec![];
        let mut first = 0;
        let mut total = 0;
        for set in 0..self.len() {
            total += size(set);
            if total >= least || set + 1 == self.len() {
                runs.push(first..set + 1);
                first = set + 1;
                total = 0;
            }
        }
        runs
    }
}

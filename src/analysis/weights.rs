//! Weights in a tree's order, and sums of them that lose almost nothing to rounding.

use crate::query::{Context, RowFilter};
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::memory::zeroed_vec;
use crate::tree::{LEAF, NodeData, TreeView};

pub(crate) struct Weights {
    /// Padding has the weight 0.
    pub of_leaves: Vec<[f64; LEAF]>,
    /// The sum under each node.
    pub of_nodes: NodeData<f64>,
}

impl Weights {
    /// Those of a search's points. `by_row` has one for each of the caller's rows, or all are 1.
    pub fn of_points<T: Real>(context: &Context<T>, by_row: Option<&[f64]>) -> Result<Self> {
        Self::new(context.tree, context.points.filter, by_row, 0)
    }

    /// For a tree whose row 0 is the caller's row `base`. It refuses NaN and infinity, except in
    /// the rows that the filter hides, which get 0.
    pub fn new<T: Real>(
        tree: &TreeView<T>,
        filter: RowFilter,
        by_row: Option<&[f64]>,
        base: usize,
    ) -> Result<Self> {
        let mut of_leaves = zeroed_vec::<[f64; LEAF]>(tree.leaves())?;
        let flat = of_leaves.as_flattened_mut();
        for (weight, &row) in flat.iter_mut().zip(&tree.rows[..tree.points]) {
            if filter.shows(row) {
                *weight = by_row.map_or(1.0, |weights| weights[base + row as usize]);
            }
        }
        let refused = flat
            .iter()
            .zip(tree.rows)
            .filter(|(weight, _)| !weight.is_finite());
        if let Some(row) = refused.map(|(_, &row)| base + row as usize).min() {
            let array = "weights";
            return Err(Error::NotFinite { array, row });
        }
        let sum = |weights: &[f64]| weights.iter().sum();
        let of_nodes = NodeData::fold(tree, |positions| sum(&flat[positions]), sum)?;
        Ok(Self {
            of_leaves,
            of_nodes,
        })
    }

    #[inline(always)]
    pub fn at(&self, position: usize) -> f64 {
        self.of_leaves[position / LEAF][position % LEAF]
    }
}

/// A compensated sum: it keeps the rounding error of each addition, and adds them at the end.
#[derive(Clone, Copy, Default, zerocopy::FromZeros)]
pub(crate) struct Sum {
    rounded: f64,
    error: f64,
}

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        let rounded = self.rounded + term;
        let taken = rounded - self.rounded;
        self.error += (self.rounded - (rounded - taken)) + (term - taken);
        self.rounded = rounded;
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        // The error of an infinite sum is NaN.
        match self.rounded.is_finite() {
            true => self.rounded + self.error,
            false => self.rounded,
        }
    }
}

//! The minimum spanning tree.

use super::handle::Index;
use super::query::{Query, Source};
use crate::analysis::spanning_tree;
use crate::query::{Reach, Task};
use crate::support::error::{Error, Result};
use crate::support::float::{Float, FloatExt};
use crate::support::memory::collect_vec;

/// The kind of a [`Query`] for the minimum spanning tree.
#[derive(Clone, Copy, Debug)]
pub struct Spanning {
    min_samples: usize,
}

/// The edges of a minimum spanning tree, ordered by (length, lower row, higher row).
#[derive(Clone, Debug, PartialEq)]
pub struct SpanningTree<T> {
    edges: Vec<[i64; 2]>,
    lengths: Vec<T>,
}

impl<T> SpanningTree<T> {
    /// The two rows of each edge, the lower first.
    pub fn edges(&self) -> &[[i64; 2]] {
        &self.edges
    }

    /// The length of each edge.
    pub fn lengths(&self) -> &[T] {
        &self.lengths
    }

    /// The edges and their lengths, without a copy.
    pub fn into_parts(self) -> (Vec<[i64; 2]>, Vec<T>) {
        (self.edges, self.lengths)
    }
}

impl<T: Float> Index<T> {
    /// The minimum spanning tree of the points that are neither masked nor skipped. Of equally long
    /// edges, those of the lowest rows win.
    ///
    /// With `min_samples` above 1 a length is the mutual reachability: at least the distance from
    /// either end to its `min_samples`-th nearest point, itself included.
    ///
    /// ```
    /// let tree = bufferkdtree::Index::new(&[[9.0], [0.0], [2.0]])?.spanning_tree(1).run()?;
    /// assert_eq!(tree.into_parts(), (vec![[1, 2], [0, 2]], vec![2.0, 7.0]));
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn spanning_tree(&self, min_samples: usize) -> Query<'_, T, Spanning> {
        Query::new(self, Source::Own, Spanning { min_samples })
    }
}

impl<T: Float> Query<'_, T, Spanning> {
    /// Finds the tree.
    pub fn run(&self) -> Result<SpanningTree<T>> {
        let edges = self.common.analyse(Reach::Nearest, |context| {
            let (min_samples, points) = (self.kind.min_samples, context.tree.points);
            if !(1..=points.max(1)).contains(&min_samples) {
                let (expected, received) = (
                    "from 1 to the number of points",
                    format!("{min_samples} with n = {points}"),
                );
                return Err(Error::argument("min_samples", expected, received));
            }
            // The index's device and schedule are for queries only.
            let planner = self.common.index.planner.unforced::<T>()?;
            spanning_tree(context, min_samples, &|batch, writer| {
                planner.run(batch, Task::Nearest(writer), points).map(drop)
            })
        })?;
        Ok(SpanningTree {
            edges: collect_vec(
                edges
                    .iter()
                    .map(|&(_, low, high)| [low.into(), high.into()]),
            )?,
            lengths: collect_vec(edges.iter().map(|&(length, ..)| T::from_bits(length)))?,
        })
    }
}

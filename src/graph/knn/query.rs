//! The options of a k-nearest graph, and their checks.

use super::search::{GraphQueries, Search};
use crate::graph::query::{Packed, SetQuery};
use crate::graph::sets::Sets;
use crate::index::NearestNeighbors;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::collect_vec;
use crate::support::rows::Rows;

/// The kind of a [`SetQuery`] for the k nearest points.
#[derive(Clone, Copy, Debug)]
pub struct KnnGraph<'a, T> {
    k: usize,
    source: Source<'a, T>,
    query_labels: Option<&'a [i64]>,
    missing_index: i64,
}

#[derive(Clone, Copy, Debug)]
enum Source<'a, T> {
    Own,
    Rows(Rows<'a, T>),
    Doubles(Rows<'a, f64>),
}

/// Each point's `k` nearest others in its own set, with the bits that an [`Index`](crate::Index) of
/// that set gives. Rows are those of the whole array, and short lists have empty slots.
///
/// ```
/// let points = [[0.0], [1.0], [3.0], [7.0]];
/// let found = bufferkdtree::knn_graph(&points, 1).sets(&[5, 2, 5, 2]).run()?;
/// assert_eq!((found.indices(), found.distances()), (&[2, 3, 0, 1][..], &[3.0, 6.0, 3.0, 6.0][..]));
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
pub fn knn_graph<'a, T: Float>(
    points: impl Into<Rows<'a, T>>,
    k: usize,
) -> SetQuery<'a, T, KnnGraph<'a, T>> {
    let kind = KnnGraph {
        k,
        source: Source::Own,
        query_labels: None,
        missing_index: -1,
    };
    SetQuery::new(points.into(), kind)
}

impl<'a, T: Float> SetQuery<'a, T, KnnGraph<'a, T>> {
    /// Finds the nearest points of these queries, in place of the points' own.
    pub fn queries(mut self, queries: impl Into<Rows<'a, T>>) -> Self {
        self.kind.source = Source::Rows(queries.into());
        self
    }

    /// [`queries`](Self::queries) in f64, which are [never rounded](crate::Queries::from_f64).
    pub fn queries_f64(mut self, queries: impl Into<Rows<'a, f64>>) -> Self {
        self.kind.source = Source::Doubles(queries.into());
        self
    }

    /// The set of each query, if the points have sets. A label that no point has finds nothing.
    pub fn query_sets(mut self, labels: &'a [i64]) -> Self {
        self.kind.query_labels = Some(labels);
        self
    }

    /// The index of an empty slot; -1 by default.
    pub fn missing_index(mut self, index: i64) -> Self {
        self.kind.missing_index = index;
        self
    }

    /// Runs the search, and returns its results.
    pub fn run(&self) -> Result<NearestNeighbors<T>> {
        let mut found = NearestNeighbors::allocate(self.lists(), self.kind.k)?;
        let (distances, indices) = found.parts_mut();
        self.run_into(distances, indices)?;
        Ok(found)
    }

    /// Runs the search into the caller's arrays, which have k slots for each query. After an error
    /// they hold no answer.
    pub fn run_into(&self, distances: &mut [T], indices: &mut [i64]) -> Result<()> {
        let k = self.kind.k;
        if k == 0 {
            return Err(Error::argument("k", "at least 1", k));
        }
        let slots = self.lists() as u128 * k as u128;
        expect_size("length of the distances", slots, distances.len())?;
        expect_size("length of the indices", slots, indices.len())?;
        let search = Search {
            input: self.common.check()?,
            queries: self.read_queries()?,
            k,
            missing: self.kind.missing_index,
        };
        search.run(distances, indices)
    }

    fn lists(&self) -> usize {
        match self.kind.source {
            Source::Own => self.common.points.rows(),
            Source::Rows(rows) => rows.rows(),
            Source::Doubles(rows) => rows.rows(),
        }
    }

    fn read_queries(&self) -> Result<Option<GraphQueries<'a>>> {
        let labels = self.kind.query_labels;
        let has_queries = !matches!(self.kind.source, Source::Own);
        if labels.is_some() != (has_queries && self.common.labels.is_some()) {
            let expected = "given exactly if both sets and queries are";
            let received = labels.map_or("none", |_| "labels");
            return Err(Error::argument("query_sets", expected, received));
        }
        let columns = self.common.points.columns();
        let check = |received| expect_size("columns of the queries", columns as u128, received);
        let values = match self.kind.source {
            Source::Own => return Ok(None),
            Source::Rows(rows) => {
                check(rows.columns())?;
                let given = Packed::read(&rows, "queries")?;
                let values = collect_vec(given.values.iter().map(|x| x.widen()))?.into();
                Packed { values, columns }
            }
            Source::Doubles(rows) => {
                check(rows.columns())?;
                Packed::read(&rows, "queries")?
            }
        };
        let sets = Sets::new("labels of the queries", labels, values.len())?;
        Ok(Some(GraphQueries { values, sets }))
    }
}

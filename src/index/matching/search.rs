//! The searches that a match is made of, in either direction and on any subset of the queries.

use crate::analysis::{Pair, reach, separation};
use crate::index::handle::Index;
use crate::index::nearest::Nearest;
use crate::index::query::{Common, Query, Source};
use crate::index::within::Within;
use crate::metric::{Limits, Radii, Role};
use crate::query::Outputs;
use crate::support::error::Result;
use crate::support::float::Float;
use crate::support::matrix::Matrix;
use crate::support::memory::{Array, collect_vec, reserved_vec, zeroed_vec};
use crate::support::stats::Stats;
use crate::tree::KdTree;

/// Queries and an index. In the pairs that it finds, `left` is the query.
#[derive(Clone, Copy)]
pub(super) struct Search<'a, T: Float> {
    pub common: Common<'a, T>,
    /// Separations are distances times this.
    pub scale: f64,
}

/// Each query's two nearest points within a radius.
pub(super) struct NearestTwo<T> {
    distances: Array<T>,
    rows: Array<i32>,
    scale: f64,
}

impl<T: Float> NearestTwo<T> {
    /// For each query that has a neighbour: that pair, and the separation of the next, if any.
    pub fn iter(&self) -> impl Iterator<Item = (Pair, Option<f64>)> {
        let (distances, rows) = (self.distances.as_chunks().0, self.rows.as_chunks().0);
        let found = distances.iter().zip(rows).enumerate();
        found.filter_map(|(query, (distances, &[first, second]))| {
            let [near, next] = distances.map(|distance| separation(distance, self.scale));
            (first >= 0).then(|| {
                let pair = Pair::new(query, first as usize, near);
                (pair, (second >= 0).then_some(next))
            })
        })
    }
}

impl<'a, T: Float> Search<'a, T> {
    /// A search of this kind for these queries.
    fn query<K>(&self, kind: K) -> Query<'a, T, K> {
        let common = self.common;
        Query { common, kind }
    }

    pub fn nearest_two(&self, radius: f64) -> Result<NearestTwo<T>> {
        let slots = self.common.queries().saturating_mul(2);
        let (mut distances, mut rows) = (Array::zeroed(slots)?, Array::zeroed(slots)?);
        let query = self.query(Nearest::new(2));
        let query = query.pad_large_k(true).bound(reach(radius, self.scale));
        query.run_into(Outputs::new(&mut distances, &mut rows))?;
        Ok(NearestTwo {
            distances,
            rows,
            scale: self.scale,
        })
    }

    /// The pairs within each query's `radius`, in the order of a result. A radius of NaN has none.
    pub fn list(&self, radius: impl Fn(usize) -> f64) -> Result<Vec<Pair>> {
        let queries = 0..self.common.queries();
        let reaches = collect_vec(
            queries
                .clone()
                .map(|query| reach(radius(query), self.scale)),
        )?;
        let radii = match reaches.split_first() {
            // The engines convert a shared radius only once.
            Some((first, others)) if others.iter().all(|x| x == first) => Radii::Shared(*first),
            _ => Radii::Each(&reaches),
        };
        let found = Search::query(self, Within::new(radii)).run()?;
        let mut pairs = reserved_vec(found.indices().len())?;
        for query in queries {
            let ((rows, distances), start) = (found.neighbors(query), pairs.len());
            let (neighbors, radius) = (rows.iter().zip(distances.unwrap_or(&[])), radius(query));
            pairs.extend(
                neighbors
                    .map(|(&row, &x)| Pair::new(query, row as usize, separation(x, self.scale)))
                    .filter(|pair| pair.separation() <= radius),
            );
            // They come by key, and two keys can share a separation.
            pairs[start..].sort_unstable();
        }
        Ok(pairs)
    }

    /// [`Self::list`] for the valid, ascending `queries` alone. `radius` takes a position among them.
    pub fn list_some(&self, queries: &[usize], radius: impl Fn(usize) -> f64) -> Result<Vec<Pair>> {
        if queries.is_empty() {
            return Ok(vec![]);
        }
        let (mut values, subset): (Vec<T>, Index<T>);
        let mut search = *self;
        search.common.source = match self.common.source {
            Source::Rows(rows) => {
                values = zeroed_vec(queries.len() * rows.columns())?;
                for (&query, row) in queries.iter().zip(values.chunks_exact_mut(rows.columns())) {
                    rows.read(query, row)?;
                }
                Source::Rows(Matrix::new(&values, queries.len(), rows.columns())?.into())
            }
            _ => {
                subset = self.index_of(&mut collect_vec(queries.iter().copied())?)?;
                Source::PointsOf(&subset)
            }
        };
        let mut pairs = search.list(radius)?;
        (pairs.iter_mut()).for_each(|pair| pair.left = queries[pair.left]);
        Ok(pairs)
    }

    /// An index of some ascending queries, whose row i is `queries[i]`. It drops the invalid ones.
    pub fn index_of(&self, queries: &mut Vec<usize>) -> Result<Index<T>> {
        let index = self.common.index;
        let (metric, columns) = (index.metric(), index.tree.columns);
        let mut values = zeroed_vec(queries.len() * columns)?;
        match self.common.source {
            Source::Rows(rows) => {
                let mut kept = 0;
                for position in 0..queries.len() {
                    let (query, point) =
                        (queries[position], &mut values[kept * columns..][..columns]);
                    metric.read(&rows, query, point)?;
                    queries[kept] = query;
                    kept += usize::from(metric.transform(point, Role::Queries, query).is_ok());
                }
                queries.truncate(kept);
            }
            Source::PointsOf(Index { tree, .. }) => {
                for (position, &row) in tree.rows[..tree.points].iter().enumerate() {
                    if let Ok(slot) = queries.binary_search(&(row as usize)) {
                        let slots = values[slot * columns..].iter_mut();
                        slots
                            .zip(tree.view().point(position))
                            .for_each(|(slot, x)| *slot = x);
                    }
                }
            }
            Source::Doubles(_) | Source::Own => unreachable!("a match has two tables of one type"),
        }
        Index::<T>::check_shape(queries.len(), columns)?;
        let points = Matrix::new(&values[..queries.len() * columns], queries.len(), columns)?;
        let tree =
            (self.common).with_context(metric, Limits::NONE, &Stats::default(), |context| {
                KdTree::from_coordinates(points.into(), None, metric, context.build_parameters())
            })?;
        Ok(Index {
            tree,
            mapped: None,
            planner: index.planner.on_cpu::<T>()?,
            stats: Default::default(),
            threads: index.threads,
            token: index.token,
        })
    }

    /// The search from this index's points into another index. It does not apply the mask.
    pub fn reversed(&self, index: &'a Index<T>) -> Self {
        let common = Common {
            index,
            source: Source::PointsOf(self.common.index),
            mask: None,
            first_row: 0,
            ..self.common
        };
        Self { common, ..*self }
    }
}

//! One search as plain data, put to the library and compared with the oracle.

use super::{Engine, NearestOptions, Request, Scalar, Table, oracle};
use crate::{Device, Index, Metric, Options, Result};

/// An `f32` distance widens exactly, so equality here is equality of bits.
#[derive(Clone, Copy, Debug)]
pub struct Neighbor {
    pub row: i64,
    pub distance: f64,
}

impl PartialEq for Neighbor {
    fn eq(&self, other: &Self) -> bool {
        (self.row, self.distance.to_bits()) == (other.row, other.distance.to_bits())
    }
}

impl Neighbor {
    pub fn list(rows: &[i64], distances: &[impl Scalar]) -> Vec<Self> {
        assert_eq!(rows.len(), distances.len());
        let pairs = rows.iter().zip(distances.iter().map(|x| x.wide()));
        pairs
            .map(|(&row, distance)| Self { row, distance })
            .collect()
    }
}

pub fn rows_of(neighbors: &[Neighbor]) -> Vec<i64> {
    neighbors.iter().map(|neighbor| neighbor.row).collect()
}

/// Names the first query that differs, and does not print the thousands that agree.
#[track_caller]
pub fn assert_same(found: &[Vec<Neighbor>], expected: &[Vec<Neighbor>], options: &Options) {
    assert_eq!(found.len(), expected.len());
    for (query, (found, expected)) in found.iter().zip(expected).enumerate() {
        let place = found
            .iter()
            .zip(expected)
            .take_while(|(a, b)| a == b)
            .count();
        let (found, expected) = (found.get(place), expected.get(place));
        assert_eq!(found, expected, "query {query}, place {place}, {options:?}");
    }
}

#[derive(Clone)]
pub struct Question<T> {
    pub points: Table<T>,
    /// `None` asks for each point's neighbours among the others.
    pub queries: Option<Table<T>>,
    pub metric: Metric,
    pub p: f64,
    pub mask: Option<Vec<u8>>,
}

impl<T: Scalar> Question<T> {
    pub fn new(points: Table<T>, queries: Table<T>) -> Self {
        Self {
            queries: Some(queries),
            ..Self::own(points)
        }
    }

    pub fn own(points: Table<T>) -> Self {
        Self {
            points,
            queries: None,
            metric: Metric::minkowski(),
            p: 2.0,
            mask: None,
        }
    }

    pub fn asking(&self) -> &Table<T> {
        self.queries.as_ref().unwrap_or(&self.points)
    }

    pub fn try_index(&self, options: &Options) -> Result<Index<T>> {
        let builder = Index::builder().options(options.clone());
        let index = (builder.metric(self.metric.clone())).build(self.points.matrix())?;
        if let Some(Device::OpenCl(_)) = options.device {
            let engine = index.engine();
            assert!(engine.contains("opencl"), "the engine is {engine}");
        }
        Ok(index)
    }

    #[track_caller]
    pub fn index(&self, options: &Options) -> Index<T> {
        self.try_index(options).unwrap()
    }

    pub fn request(&self) -> Request<'_, T> {
        Request {
            queries: self.queries.as_ref().map(|table| table.matrix().into()),
            p: self.p,
            mask: self.mask.as_deref(),
            first_row: 0,
            progress: None,
        }
    }

    #[track_caller]
    pub fn nearest(&self, options: &Options, k: usize) -> Result<Vec<Vec<Neighbor>>> {
        self.index(options)
            .ask(&self.request(), &NearestOptions::new(k))
    }

    /// Each of `settings` gives the oracle's answer or the oracle's error.
    #[track_caller]
    pub fn assert_exact_with(&self, search: &NearestOptions, settings: &[Options]) {
        let expected: Result<Vec<_>> = oracle::nearest(self, search).into_iter().collect();
        for options in settings {
            match (self.index(options).ask(&self.request(), search), &expected) {
                (Ok(found), Ok(expected)) => assert_same(&found, expected, options),
                (found, _) => {
                    assert_eq!(found.as_ref().err(), expected.as_ref().err(), "{options:?}")
                }
            }
        }
    }

    /// The oracle has an answer, and every variant of `engine` gives it.
    #[track_caller]
    pub fn assert_exact(&self, k: usize, engine: Engine) -> Vec<Vec<Neighbor>> {
        let expected = oracle::nearest(self, &NearestOptions::new(k)).into_iter();
        let expected: Vec<_> = expected.map(Result::unwrap).collect();
        for options in engine.variants() {
            assert_same(&self.nearest(&options, k).unwrap(), &expected, &options);
        }
        expected
    }
}

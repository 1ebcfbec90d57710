//! One search as plain data, put to the library and compared with the oracle.

use super::{Engine, Scalar, Table, oracle};
use crate::answers::{Indices, Outputs};
use crate::error::Result;
use crate::index::{Listing, Nearest, Queries, Request};
use crate::memory::{cast, cast_mut};
use crate::metric::{Norm, Radii};
use crate::progress::Progress;
use crate::space::Space;
use crate::{Device, Index, Options};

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
    pub space: Space<T>,
    pub norm: Norm,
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
            space: Space::Open,
            norm: Norm::Euclidean,
            mask: None,
        }
    }

    pub fn asking(&self) -> &Table<T> {
        self.queries.as_ref().unwrap_or(&self.points)
    }

    pub fn try_index(&self, options: &Options) -> Result<Index<T>> {
        let points = self.points.matrix().into();
        let index = Index::build_in(self.space.clone(), points, options, &Progress::default())?;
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
        let queries = match &self.queries {
            Some(queries) => Queries::Given(queries.matrix().into()),
            None => Queries::Own,
        };
        Request {
            norm: self.norm,
            mask: self.mask.as_deref(),
            ..Request::new(queries)
        }
    }

    #[track_caller]
    pub fn nearest(&self, options: &Options, k: usize) -> Result<Vec<Vec<Neighbor>>> {
        self.index(options).ask(&self.request(), &Nearest::new(k))
    }

    /// Each of `settings` gives the oracle's answer or the oracle's error.
    #[track_caller]
    pub fn assert_exact_with(&self, terms: &Nearest, settings: &[Options]) {
        let expected: Result<Vec<_>> = oracle::nearest(self, terms).into_iter().collect();
        for options in settings {
            match (self.index(options).ask(&self.request(), terms), &expected) {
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
        let expected = oracle::nearest(self, &Nearest::new(k)).into_iter();
        let expected: Vec<_> = expected.map(Result::unwrap).collect();
        for options in engine.variants() {
            assert_same(&self.nearest(&options, k).unwrap(), &expected, &options);
        }
        expected
    }
}

impl<T: Scalar> Index<T> {
    /// The k nearest of each query.
    pub(crate) fn ask(&self, request: &Request<T>, terms: &Nearest) -> Result<Vec<Vec<Neighbor>>> {
        let cells = self.check(request)? * terms.k;
        let (mut distances, mut rows) = (vec![T::of(f64::NAN); cells], vec![i64::MIN; cells]);
        let outputs = Outputs {
            distances: Some(cast_mut(&mut distances)),
            indices: Indices::Wide(cast_mut(&mut rows)),
        };
        self.nearest(request, terms, outputs)?;
        let parts = rows.chunks(terms.k).zip(distances.chunks(terms.k));
        Ok(parts
            .map(|(rows, distances)| Neighbor::list(rows, distances))
            .collect())
    }

    /// The neighbours within each query's radius.
    pub(crate) fn ask_within(
        &self,
        request: &Request<T>,
        radii: Radii,
        listing: Listing,
    ) -> Result<Vec<Vec<Neighbor>>> {
        let found = self.list_within(request, radii, listing)?;
        let (rows, distances) = found.cells.split_at(found.total);
        let distances: &[T] = cast(distances);
        assert_eq!(found.offsets.last(), Some(&(found.total as i64)));
        let parts = found
            .offsets
            .windows(2)
            .map(|ends| ends[0] as usize..ends[1] as usize);
        Ok(parts
            .map(|part| Neighbor::list(&rows[part.clone()], &distances[part]))
            .collect())
    }

    pub(crate) fn ask_counts(&self, request: &Request<T>, radii: Radii) -> Result<Vec<usize>> {
        let mut counts = vec![-1; self.check(request)?];
        self.count_within(request, radii, &mut counts)?;
        Ok(counts.into_iter().map(|count| count as usize).collect())
    }
}

//! The options of a search as plain data, which the oracle can read, and the calls that take them.

use super::{Neighbor, Scalar};
use crate::{Index, Outputs, Progress, Query, Radii, Result, Rows, Within};

#[derive(Clone, Copy)]
pub struct Request<'a, T> {
    /// `None` asks for each point's neighbours among the others.
    pub queries: Option<Rows<'a, T>>,
    pub p: f64,
    pub mask: Option<&'a [u8]>,
    pub first_row: usize,
    pub progress: Option<&'a Progress>,
}

impl<'a, T: Scalar> Request<'a, T> {
    pub fn new(queries: Rows<'a, T>) -> Self {
        Self {
            queries: Some(queries),
            p: 2.0,
            mask: None,
            first_row: 0,
            progress: None,
        }
    }

    fn apply<K>(&self, query: Query<'a, T, K>) -> Query<'a, T, K> {
        let query = query.p(self.p).first_row(self.first_row);
        let query = self.mask.into_iter().fold(query, Query::mask_bytes);
        self.progress.into_iter().fold(query, Query::progress)
    }

    pub fn within(&self, index: &'a Index<T>, radii: Radii<'a>) -> Query<'a, T, Within<'a>> {
        self.apply(match self.queries {
            Some(queries) => index.within(queries, radii),
            None => index.within_self(radii),
        })
    }
}

#[derive(Clone, Copy)]
pub struct NearestOptions<'a> {
    pub k: usize,
    pub bound: f64,
    pub key_bounds: Option<&'a [f64]>,
    pub keys: bool,
    pub missing: i64,
    pub validate: usize,
}

impl NearestOptions<'_> {
    pub fn new(k: usize) -> Self {
        Self {
            k,
            bound: f64::INFINITY,
            key_bounds: None,
            keys: false,
            missing: -1,
            validate: 0,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Listing {
    pub by_row: bool,
    pub pairs_once: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Weights<'a> {
    pub queries: Option<&'a [f64]>,
    pub points: Option<&'a [f64]>,
}

impl<T: Scalar> Index<T> {
    /// The k nearest of each query, with the empty slots.
    pub(crate) fn ask(
        &self,
        request: &Request<T>,
        options: &NearestOptions,
    ) -> Result<Vec<Vec<Neighbor>>> {
        let query = request.apply(match request.queries {
            Some(queries) => self.nearest(queries, options.k),
            None => self.nearest_self(options.k),
        });
        let query = (query.bound(options.bound).return_keys(options.keys))
            .missing_index(options.missing)
            .validate(options.validate);
        let query = (options.key_bounds.into_iter()).fold(query, Query::key_bounds);
        // A slot that the library skips keeps these values.
        let slots = query.queries() * options.k;
        let (mut distances, mut rows) = (vec![T::of(f64::NAN); slots], vec![i64::MIN; slots]);
        query.run_into(Outputs::new(&mut distances, &mut rows))?;
        let lists = rows.chunks(options.k).zip(distances.chunks(options.k));
        Ok((lists.map(|(rows, distances)| Neighbor::list(rows, distances))).collect())
    }

    /// The neighbours within each query's radius.
    pub(crate) fn ask_within(
        &self,
        request: &Request<T>,
        radii: Radii,
        listing: Listing,
    ) -> Result<Vec<Vec<Neighbor>>> {
        let query = request.within(self, radii).by_row(listing.by_row);
        let found = query.pairs_once(listing.pairs_once).run()?;
        let lists = (0..found.queries()).map(|query| found.neighbors(query));
        Ok((lists.map(|(rows, distances)| Neighbor::list(rows, distances.unwrap()))).collect())
    }

    pub(crate) fn ask_counts(&self, request: &Request<T>, radii: Radii) -> Result<Vec<usize>> {
        let query = request.within(self, radii);
        let mut counts = vec![-1; query.queries()];
        query.count_into(&mut counts)?;
        Ok(counts.into_iter().map(|count| count as usize).collect())
    }

    /// The number and the weight of the pairs in each bin.
    pub(crate) fn ask_pairs(
        &self,
        request: &Request<T>,
        radii: &[f64],
        weights: Weights,
    ) -> Result<Vec<(u64, f64)>> {
        let query = request.apply(match request.queries {
            Some(queries) => self.count_pairs(queries, radii),
            None => self.count_pairs(self, radii),
        });
        let query = (weights.queries.into_iter()).fold(query, Query::query_weights);
        let query = (weights.points.into_iter()).fold(query, Query::point_weights);
        Ok((query.run()?.iter().map(|bin| (bin.pairs, bin.weight))).collect())
    }
}

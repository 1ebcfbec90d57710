//! Radius queries: the neighbours, their counts, and pair counts over many radii.

use super::{Index, Queries, Request};
use crate::answers::{Indices, Outputs};
use crate::cpu::{self, Lists, PairCounter, Partners, Weights};
use crate::error::{Error, Result, expect_size};
use crate::float::Float;
use crate::memory::{Array, cast_mut};
use crate::metric::{Limits, Radii};

/// How to list the neighbours. The index's own points leave out their own rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Listing {
    /// Order each query's part by row, and not by (key, row).
    pub by_row: bool,
    pub skip_distances: bool,
    /// Of the index's own points, list a pair only under its lower row.
    pub pairs_once: bool,
}

/// Each query's neighbours, one part after the other.
pub(crate) struct Neighbors {
    /// Where each query's part starts, and where the last ends.
    pub offsets: Array<i64>,
    /// The indices, then the distances: one allocation, so that the system sees the whole size.
    pub cells: Array<i64>,
    pub total: usize,
    pub has_distances: bool,
}

impl<T: Float> Index<T> {
    pub(crate) fn count_within(
        &self,
        request: &Request<T>,
        radii: Radii,
        counts: &mut [i64],
    ) -> Result<()> {
        let schedule = self.engines.cpu_only("a radius count")?;
        let (queries, limits) = self.check_within(request, radii)?;
        expect_size("length of the counts", queries as u128, counts.len())?;
        let (partners, counts) = (partners(request, false)?, &*cast_mut(counts));
        self.counted(queries, |stats| {
            self.in_slabs(request, limits, stats, &mut |slab| {
                cpu::count_within(slab, schedule, partners, counts, false)
            })
        })
        .map(drop)
    }

    /// Counts first, so a result too large for memory is refused before any of it is stored.
    pub(crate) fn list_within(
        &self,
        request: &Request<T>,
        radii: Radii,
        listing: Listing,
    ) -> Result<Neighbors> {
        let schedule = self.engines.cpu_only("a radius search")?;
        let (queries, limits) = self.check_within(request, radii)?;
        let partners = partners(request, listing.pairs_once)?;
        let (neighbors, _) = self.counted(queries, |stats| {
            let mut offsets = Array::zeroed(queries.saturating_add(1))?;
            let counts = &*cast_mut(&mut offsets[1..]);
            self.in_slabs(request, limits, stats, &mut |slab| {
                cpu::count_within(slab, schedule, partners, counts, true)
            })?;
            let mut neighbors = Neighbors::allocate::<T>(offsets, !listing.skip_distances)?;
            let (indices, distances) = neighbors.cells.split_at_mut(neighbors.total);
            let distances = neighbors
                .has_distances
                .then(|| &cast_mut(distances)[..neighbors.total]);
            let lists = Lists {
                offsets: &neighbors.offsets,
                outputs: Outputs {
                    distances,
                    indices: Indices::Wide(cast_mut(indices)),
                },
                scale: self.tree.space.scale(request.norm)?,
                by_row: listing.by_row,
            };
            self.in_slabs(request, limits, stats, &mut |slab| {
                cpu::list_within(slab, schedule, partners, &lists)
            })?;
            Ok(neighbors)
        })?;
        Ok(neighbors)
    }

    /// For each of the ascending `radii`, the number and the weight of the pairs that lie within it
    /// and beyond the one before.
    pub(crate) fn count_pairs(
        &self,
        request: &Request<T>,
        radii: &[f64],
        weights: Weights,
    ) -> Result<Vec<(u64, f64)>> {
        self.engines.cpu_only("a pair count")?;
        let queries = self.check(request)?;
        if request.mask.is_some() {
            return Err(Error::argument(
                "the mask of a pair count",
                "absent (use weights of 0)",
                "one",
            ));
        }
        for (what, weights, expected) in [
            ("weights of the queries", weights.queries, queries),
            ("weights of the points", weights.points, self.points()),
        ] {
            expect_size(
                what,
                expected as u128,
                weights.map_or(expected, <[f64]>::len),
            )?;
        }
        let scale = self.tree.space.scale(request.norm)?;
        let each = Limits::new(Radii::Each(radii), scale, false)?;
        if let Some(pair) = radii.windows(2).find(|pair| pair[0] > pair[1]) {
            return Err(Error::argument(
                "the radii",
                "ascending",
                format!("{pair:?}"),
            ));
        }
        let limits: Vec<T> = (0..radii.len()).map(|place| each.get(place)).collect();
        let mut counter = PairCounter::new(&self.tree, &limits, weights)?;
        self.counted(queries, |stats| {
            self.in_slabs(request, Limits::Shared(T::INF), stats, &mut |slab| {
                counter.add(slab)
            })
        })?;
        Ok(counter
            .bins
            .iter()
            .map(|bin| (bin.pairs, bin.weight))
            .collect())
    }

    fn check_within<'a>(
        &self,
        request: &Request<T>,
        radii: Radii<'a>,
    ) -> Result<(usize, Limits<'a, T>)> {
        let queries = self.check(request)?;
        let scale = self.tree.space.scale(request.norm)?;
        Ok((queries, self.limits(radii, queries, scale, false)?))
    }
}

fn partners<T: Float>(request: &Request<T>, pairs_once: bool) -> Result<Partners> {
    match (&request.queries, pairs_once) {
        (Queries::Own, true) => Ok(Partners::HigherRows),
        (Queries::Own, false) => Ok(Partners::Others),
        (_, false) => Ok(Partners::All),
        (_, true) => Err(Error::argument(
            "pairs_once",
            "0 unless the index queries itself",
            1,
        )),
    }
}

impl Neighbors {
    /// Turns `counts`, which start at place 1, into offsets, and makes room for that many.
    fn allocate<T>(mut counts: Array<i64>, has_distances: bool) -> Result<Self> {
        let mut neighbors = 0u128;
        for count in counts.iter_mut() {
            neighbors += *count as u128;
            *count = neighbors as i64;
        }
        let bytes =
            neighbors * (size_of::<i64>() + usize::from(has_distances) * size_of::<T>()) as u128;
        let words = usize::try_from(bytes.div_ceil(size_of::<i64>() as u128)).ok();
        let cells = words.and_then(|words| Array::zeroed(words).ok());
        Ok(Self {
            offsets: counts,
            cells: cells.ok_or(Error::ResultTooLarge { neighbors, bytes })?,
            total: neighbors as usize,
            has_distances,
        })
    }
}

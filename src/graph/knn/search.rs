//! Takes each set to a scan or to a tree. Threads take whole small sets, and share the large ones.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::scan::{MAX_SCANNED, Scan, SmallSet};
use crate::graph::query::{GRAIN, Input, Packed, first_of_consecutive, in_whole_array};
use crate::graph::sets::Sets;
use crate::index::{NearestNeighbors, Queries};
use crate::query::Outputs;
use crate::support::error::Result;
use crate::support::float::{Float, Real};
use crate::support::matrix::Matrix;
use crate::support::memory::cast_mut;
use crate::support::parallel;

/// A smaller set is not worth starting threads for.
const MIN_SHARED: usize = 8 * GRAIN;

// Costs, in units of one slot of an insertion by the scan.
const A_KEY: usize = 4;
const STARTING_A_TREE: usize = 4096;
const BUILDING_A_POINT: usize = 64;
const A_QUERY_IN_A_TREE: usize = 64;
const A_NEIGHBOR_IN_A_TREE: usize = 16;
const QUERIES_IN_A_VECTOR: usize = 8;

pub(super) struct GraphQueries<'a> {
    pub values: Packed<'a, f64>,
    pub sets: Sets,
}

pub(super) struct Search<'a, T: Real> {
    pub input: Input<'a, T>,
    /// Without any, each point finds its nearest others.
    pub queries: Option<GraphQueries<'a>>,
    pub k: usize,
    pub missing: i64,
}

/// The rows of one set.
#[derive(Clone, Copy)]
struct Set<'a> {
    points: &'a [u32],
    queries: &'a [u32],
    /// The slots of each list that are not empty.
    found: usize,
}

impl Set<'_> {
    fn size(&self) -> usize {
        self.points.len() + self.queries.len()
    }

    fn scan_pays(&self) -> bool {
        let vectors = self.queries.len().div_ceil(QUERIES_IN_A_VECTOR);
        let scan = (vectors.saturating_mul(self.points.len())).saturating_mul(A_KEY + self.found);
        let a_query = A_QUERY_IN_A_TREE + self.found * A_NEIGHBOR_IN_A_TREE;
        let build = STARTING_A_TREE + self.points.len() * BUILDING_A_POINT;
        self.points.len() <= MAX_SCANNED
            && scan <= (self.queries.len().saturating_mul(a_query)).saturating_add(build)
    }
}

/// The outputs, as any thread may write them.
struct Slots<'a, T: Real> {
    distances: &'a [T::Slot],
    indices: &'a [AtomicI64],
    k: usize,
    missing: i64,
}

impl<T: Real> Slots<'_, T> {
    /// Writes the list of the query in `row`, and pads it.
    #[inline(always)]
    fn write(&self, row: u32, neighbors: impl Iterator<Item = (T, u32)>) {
        let list = row as usize * self.k..(row as usize + 1) * self.k;
        let mut slots = self.distances[list.clone()].iter().zip(&self.indices[list]);
        for ((distance, neighbor), slot) in neighbors.zip(&mut slots) {
            distance.store(slot.0);
            slot.1.store(neighbor.into(), Relaxed);
        }
        for slot in slots {
            T::INF.store(slot.0);
            slot.1.store(self.missing, Relaxed);
        }
    }
}

/// One thread's memory for the queries that are measured in `U`.
#[derive(Default)]
struct Workspace<U> {
    scan: Scan<U>,
    points: Vec<U>,
    queries: Vec<U>,
    query_rows: Vec<u32>,
}

impl<T: Float> Search<'_, T> {
    pub fn run(&self, distances: &mut [T], indices: &mut [i64]) -> Result<()> {
        let sets = self.query_sets();
        let total = self.input.points.len() + indices.len() / self.k;
        let threads = self.input.threads_for(total);
        let job_size = parallel::job_size(total, threads, GRAIN);
        let is_shared = |set: &Set| set.found > 0 && set.size() >= job_size.max(MIN_SHARED);

        let slots = self.slots(distances, indices);
        let runs = sets.runs(job_size, |number| self.set(number).size());
        let large = parallel::map(threads, runs.into_iter(), |run| {
            let mut workspaces = Default::default();
            let mut large = vec![];
            for set in run.map(|number| self.set(number)) {
                match is_shared(&set) {
                    true => large.push(set),
                    false => self.search_alone(set, &slots, &mut workspaces)?,
                }
            }
            Result::<_>::Ok(large)
        });
        for sets in large {
            for set in sets? {
                self.search_shared(set, threads, distances, indices)?;
            }
        }
        self.input.progress.check()
    }

    fn query_sets(&self) -> &Sets {
        (self.queries.as_ref()).map_or(&self.input.sets, |queries| &queries.sets)
    }

    fn set(&self, number: usize) -> Set<'_> {
        let queries = self.query_sets().rows(number);
        let points = match &self.queries {
            Some(given) => self.input.sets.rows_labelled(given.sets.label(number)),
            None => queries,
        };
        let itself = usize::from(self.queries.is_none());
        Set {
            points,
            queries,
            found: self.k.min(points.len().saturating_sub(itself)),
        }
    }

    fn slots<'o>(&self, distances: &'o mut [T], indices: &'o mut [i64]) -> Slots<'o, T> {
        Slots {
            distances: cast_mut(distances),
            indices: cast_mut(indices),
            k: self.k,
            missing: self.missing,
        }
    }

    fn search_alone(
        &self,
        set: Set,
        slots: &Slots<T>,
        (stored, widened): &mut (Workspace<T>, Workspace<f64>),
    ) -> Result<()> {
        self.input.progress.check()?;
        if set.found == 0 {
            (set.queries.iter()).for_each(|&row| slots.write(row, std::iter::empty()));
        } else if !(set.scan_pays()
            && self.scan(set, true, slots, stored)?
            && self.scan(set, false, slots, widened)?)
        {
            return self.scatter_from_tree(set, 1, slots);
        }
        self.input.progress.advance(set.queries.len(), 1);
        Ok(())
    }

    /// Answers the queries that `T` holds, or else the others. Returns false if they need a tree.
    fn scan<U: Real>(
        &self,
        set: Set,
        held: bool,
        slots: &Slots<T>,
        room: &mut Workspace<U>,
    ) -> Result<bool> {
        let columns = self.input.points.columns;
        room.query_rows.clear();
        room.queries.clear();
        if let Some(given) = &self.queries {
            for &row in set.queries {
                let query = given.values.row(row);
                if T::holds(query) == held {
                    room.query_rows.push(row);
                    room.queries.extend(query.iter().map(|&x| U::narrow(x)));
                }
            }
        } else if held {
            room.query_rows.extend(set.queries);
        }
        if room.query_rows.is_empty() {
            return Ok(true);
        }
        room.points.clear();
        for &row in set.points {
            let point = self.input.points.row(row);
            (room.points).extend(point.iter().map(|x| U::narrow(x.widen())));
        }
        let queries = || Matrix::new(&room.queries, room.query_rows.len(), columns);
        let small = SmallSet {
            points: Matrix::new(&room.points, set.points.len(), columns)?,
            queries: self.queries.is_some().then(queries).transpose()?,
            k: set.found,
        };
        if !(room.scan).run(self.input.token, small, U::narrow(T::LARGEST.widen())) {
            return Ok(false);
        }
        let convert =
            |(distance, place): (U, usize)| (T::narrow(distance.widen()), set.points[place]);
        for (query, &row) in room.query_rows.iter().enumerate() {
            slots.write(row, room.scan.list(query).map(convert));
        }
        Ok(true)
    }

    /// The lists of consecutive queries are written in place, so that they are not held twice.
    fn search_shared(
        &self,
        set: Set,
        threads: usize,
        distances: &mut [T],
        indices: &mut [i64],
    ) -> Result<()> {
        let Some(first) = first_of_consecutive(set.queries) else {
            return self.scatter_from_tree(set, threads, &self.slots(distances, indices));
        };
        let lists = first * self.k..(first + set.queries.len()) * self.k;
        let indices = &mut indices[lists.clone()];
        let outputs = Outputs::new(&mut distances[lists], indices);
        self.search_tree(set, threads, self.k, outputs)?;
        for index in indices {
            *index = usize::try_from(*index).map_or(self.missing, |place| set.points[place].into());
        }
        Ok(())
    }

    fn scatter_from_tree(&self, set: Set, threads: usize, slots: &Slots<T>) -> Result<()> {
        let mut found = NearestNeighbors::allocate(set.queries.len(), set.found)?;
        let (distances, indices) = found.parts_mut();
        self.search_tree(set, threads, set.found, Outputs::new(distances, indices))?;
        let convert = |(place, distance): (usize, T)| (distance, set.points[place]);
        for (query, &row) in set.queries.iter().enumerate() {
            slots.write(row, found.neighbors(query).map(convert));
        }
        Ok(())
    }

    /// The indices are places in the set.
    fn search_tree(&self, set: Set, threads: usize, k: usize, outputs: Outputs<T>) -> Result<()> {
        let index = self.input.index(set.points, threads)?;
        let mut room = vec![];
        let query = match &self.queries {
            Some(given) => {
                let queries = given.values.select(set.queries, &mut room)?;
                index.nearest(Queries::from_f64(queries), k)
            }
            None => index.nearest_self(k),
        };
        let query = query.pad_large_k(true).progress(self.input.progress);
        (query.run_into(outputs).map(drop)).map_err(|error| in_whole_array(error, set.queries))
    }
}

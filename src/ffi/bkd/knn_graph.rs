//! The k nearest neighbours within each of many sets.

use libc::{c_void, size_t};

use super::matrix::bkd_matrix;
use super::options;
use super::query::Arrays;
use super::sets::bkd_set_options;
use crate::ffi::any_index::CFloat;
use crate::ffi::guard::{Outcome, status};
use crate::ffi::pointers::borrow;
use crate::knn_graph;

/// Finds each point's `k` nearest others in its own set, with the bits that an index of that set
/// gives. Rows are those of the whole matrix. An empty slot holds infinity and `missing_index`.
///
/// If `queries` is not null, it finds their nearest points instead. If the points have sets,
/// `query_sets` then has a label for each query; otherwise it is null. `distances` has the float type
/// of the search. `capacity` is the room in each output, at least `k` for each query.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_knn_graph(
    points: *const bkd_matrix,
    k: size_t,
    queries: *const bkd_matrix,
    query_sets: *const i64,
    options: *const bkd_set_options,
    missing_index: i64,
    distances: *mut c_void,
    indices: *mut i64,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let call = Call {
            points: borrow("points", points)?,
            k,
            queries: queries.as_ref(),
            query_sets,
            options: options::read(options)?,
            missing_index,
        };
        match call.options.is_double(call.points)? {
            true => call.run::<f64>(distances.cast(), indices, capacity),
            false => call.run::<f32>(distances.cast(), indices, capacity),
        }
    })
}

struct Call<'a> {
    points: &'a bkd_matrix,
    k: usize,
    queries: Option<&'a bkd_matrix>,
    query_sets: *const i64,
    options: bkd_set_options,
    missing_index: i64,
}

impl Call<'_> {
    /// # Safety
    /// All pointers keep the header's conventions.
    unsafe fn run<T: CFloat>(
        &self,
        distances: *mut T,
        indices: *mut i64,
        capacity: usize,
    ) -> Outcome<()> {
        let arrays = &mut Arrays::default();
        // SAFETY: passed on to the caller.
        unsafe {
            let points = self.options.view(self.points, arrays)?;
            let queries = (self.queries.map(|queries| queries.view("queries", 0))).transpose()?;
            let lists = self.queries.unwrap_or(self.points).rows;
            let graph = knn_graph(points.rows::<T>(), self.k).missing_index(self.missing_index);
            let mut graph = self.options.apply(graph, arrays)?;
            if let Some(queries) = &queries {
                arrays.table(queries);
                graph = graph.queries_f64(queries.rows::<f64>());
            }
            if let Some(labels) = arrays.optional_input("query_sets", self.query_sets, lists)? {
                graph = graph.query_sets(labels);
            } else if queries.is_some() && lists == 0 && !self.options.sets.is_null() {
                // An empty array may have no address.
                graph = graph.query_sets(&[]);
            }
            let slots = capacity.min(lists.saturating_mul(self.k));
            let distances = arrays.output("distances", distances, slots)?;
            Ok(graph.run_into(distances, arrays.output("indices", indices, slots)?)?)
        }
    }
}

//! Friends-of-friends groups, DBSCAN and the spanning tree of an index's own points.

use libc::{c_void, size_t};

use super::index::bkd_index;
use super::options;
use super::query::Arrays;
use super::within::bkd_radius_options;
use crate::ffi::any_index::with_index;
use crate::ffi::guard::{status, wrong_size};
use crate::ffi::pointers::{borrow, put};

/// Labels the groups that chains of steps of at most `radius` connect: 0, 1, ... in the order of each
/// group's lowest row, and -1 for a masked point. `capacity` is the room in `labels`, at least the
/// number of points.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_friends_of_friends(
    index: *const bkd_index,
    radius: f64,
    options: *const bkd_radius_options,
    labels: *mut i64,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (options, arrays) = (options::read(options)?, &mut Arrays::default());
        with_index!(&borrow("index", index)?.0, index => {
            let query = options.apply_without_queries(index.friends_of_friends(radius), arrays)?;
            Ok(query.run_into(arrays.output("labels", labels, capacity.min(index.points()))?)?)
        })
    })
}

/// Writes DBSCAN's labels, where -1 is noise or a masked point. A point is a core point if the
/// `weights` within `radius`, its own included, add up to `min_samples`; null stands for ones. A
/// border point joins the lowest-numbered cluster that reaches it. `is_core` may be null. `capacity`
/// is the room in each output, at least the number of points.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_dbscan(
    index: *const bkd_index,
    radius: f64,
    min_samples: size_t,
    weights: *const f64,
    options: *const bkd_radius_options,
    labels: *mut i64,
    is_core: *mut u8,
    capacity: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (options, arrays) = (options::read(options)?, &mut Arrays::default());
        with_index!(&borrow("index", index)?.0, index => {
            let mut query = options.apply_without_queries(index.dbscan(radius, min_samples), arrays)?;
            if let Some(weights) = arrays.optional_input("weights", weights, index.points())? {
                query = query.weights(weights);
            }
            let slots = capacity.min(index.points());
            let labels = arrays.output("labels", labels, slots)?;
            Ok(query.run_into(labels, arrays.optional_output("is_core", is_core, slots)?)?)
        })
    })
}

/// Writes the minimum spanning tree of the points that are not masked, shortest edge first and ties
/// by rows. With `min_samples` above 1 a length is the mutual reachability, and a point counts as its
/// own neighbour.
///
/// `edges` gets two rows for each edge, the lower one first, and `lengths` has the index's float
/// type. `capacity` is the edges that each has room for, at least the number of points less one.
/// `edge_count` gets the number written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_spanning_tree(
    index: *const bkd_index,
    min_samples: size_t,
    options: *const bkd_radius_options,
    edges: *mut i64,
    lengths: *mut c_void,
    capacity: size_t,
    edge_count: *mut size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        put("edge_count", edge_count, 0)?;
        let (options, arrays) = (options::read(options)?, &mut Arrays::default());
        let count = with_index!(&borrow("index", index)?.0, index => {
            let query = options.apply_without_queries(index.spanning_tree(min_samples), arrays)?;
            let most = index.points().saturating_sub(1);
            if capacity < most {
                return Err(wrong_size("room for the edges", most as u128, capacity));
            }
            let edges = arrays.output("edges", edges.cast(), most)?;
            let lengths = arrays.output("lengths", lengths.cast(), most)?;
            let tree = query.run()?;
            let count = tree.edges().len();
            edges[..count].copy_from_slice(tree.edges());
            lengths[..count].copy_from_slice(tree.lengths());
            count
        });
        put("edge_count", edge_count, count)
    })
}

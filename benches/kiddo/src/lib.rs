//! kiddo behind a C interface, for the benchmark's `kiddo_peer.py`.
//!
//! kiddo fixes the float type, the columns and the layout at compile time, so each
//! combination that the benchmark tries is listed here.

mod order;
mod updates;

use std::ffi::{CStr, c_char};
use std::num::NonZero;
use std::slice;

use kiddo::{Eytzinger, FlatVec, KdTree, SquaredEuclidean, VecOfArenas};
use rayon::prelude::*;

#[cfg(not(feature = "float64"))]
type Float = f32;
#[cfg(feature = "float64")]
type Float = f64;

type Metric = SquaredEuclidean<Float>;

/// Takes row-major queries, k and a thread's least share, and fills the distances and the rows.
type Search = Box<dyn Fn(&[Float], NonZero<usize>, usize, &mut [Float], &mut [u32])>;

/// A tree of any layout.
pub struct Tree {
    columns: usize,
    search: Search,
}

// This is the loop that `query_batch` runs, but it reuses the scratch space and writes in place.
macro_rules! search {
    ($points:expr, $columns:literal, $leaves:ident, $leaf_size:literal) => {{
        type Leaves = $leaves<Float, u32, $columns, $leaf_size>;
        type Layout = KdTree<Float, u32, Eytzinger, Leaves, $columns, $leaf_size>;
        let tree = Layout::new_from_slice_parallel($points.as_chunks().0).ok()?;
        Box::new(move |queries, k, least_share, distances, rows| {
            let distances = distances.par_chunks_mut(k.get());
            let rows = rows.par_chunks_mut(k.get());
            let jobs = (queries.as_chunks().0, distances, rows).into_par_iter();
            let jobs = jobs.with_min_len(least_share);
            let new_scratch = || tree.create_scratch::<Metric>();
            jobs.for_each_init(new_scratch, |scratch, (query, distances, rows)| {
                let query = tree.query(query);
                if k.get() == 1 {
                    let nearest = query.nearest_one::<Metric>();
                    let found = nearest.with_scratch(scratch).execute();
                    (distances[0], rows[0]) = (found.distance.sqrt(), found.item);
                } else {
                    let nearest = query.nearest_n::<Metric>(k);
                    for (rank, found) in nearest.with_scratch(scratch).execute().iter().enumerate()
                    {
                        (distances[rank], rows[rank]) = (found.distance.sqrt(), found.item);
                    }
                }
            });
        })
    }};
}

fn build(points: &[Float], columns: usize, layout: &str) -> Option<Tree> {
    macro_rules! for_columns {
        ($($columns:literal),+) => {
            match (columns, layout) {
                $(
                    ($columns, "VecOfArenas 32") => search!(points, $columns, VecOfArenas, 32),
                    ($columns, "VecOfArenas 128") => search!(points, $columns, VecOfArenas, 128),
                    ($columns, "FlatVec 64") => search!(points, $columns, FlatVec, 64),
                    ($columns, "FlatVec 128") => search!(points, $columns, FlatVec, 128),
                )+
                _ => return None,
            }
        };
    }
    #[cfg(not(feature = "small-tables"))]
    let search: Search = for_columns!(3, 5, 10, 27, 54);
    #[cfg(feature = "small-tables")]
    let search: Search = for_columns!(2, 4, 8, 16);
    Some(Tree { columns, search })
}

/// Returns null if kiddo refuses the points, or if their columns or the layout are not listed.
///
/// # Safety
/// `points` holds `rows` x `columns` floats, and `layout` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kiddo_build(
    points: *const Float,
    rows: usize,
    columns: usize,
    layout: *const c_char,
) -> Option<Box<Tree>> {
    // SAFETY: the caller's promise.
    let points = unsafe { slice::from_raw_parts(points, rows * columns) };
    // SAFETY: the caller's promise.
    let layout = unsafe { CStr::from_ptr(layout) };
    build(points, columns, layout.to_str().ok()?).map(Box::new)
}

/// Finds the k nearest points of each query; if `serial`, in a plain loop on the calling thread. If
/// `sorted`, it orders the queries first, and the answers back.
///
/// # Safety
/// `queries` holds `count` rows of the tree's columns, and each output `count` x `k` cells.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kiddo_query(
    tree: &Tree,
    queries: *const Float,
    count: usize,
    k: NonZero<usize>,
    serial: bool,
    sorted: bool,
    distances: *mut Float,
    rows: *mut u32,
) {
    // SAFETY: the caller's promise.
    let (queries, distances, rows) = unsafe {
        (
            slice::from_raw_parts(queries, count * tree.columns),
            slice::from_raw_parts_mut(distances, count * k.get()),
            slice::from_raw_parts_mut(rows, count * k.get()),
        )
    };
    let least_share = if serial { count } else { 1 };
    if !sorted {
        return (tree.search)(queries, k, least_share, distances, rows);
    }
    let (order, mut ordered) = (
        order::spatial_order(queries, tree.columns),
        vec![0.0; queries.len()],
    );
    order::gather(queries, &order, &mut ordered);
    let mut found = (vec![0.0; distances.len()], vec![0; rows.len()]);
    (tree.search)(&ordered, k, least_share, &mut found.0, &mut found.1);
    let mut places = vec![0; count];
    (order.iter().zip(0..)).for_each(|(&row, place)| places[row as usize] = place);
    order::gather(&found.0, &places, distances);
    order::gather(&found.1, &places, rows);
}

/// Frees a tree.
#[unsafe(no_mangle)]
pub extern "C" fn kiddo_free(tree: Box<Tree>) {
    drop(tree);
}

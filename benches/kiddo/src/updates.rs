//! kiddo's mutable tree. `suites/dynamic.py` describes the functions, and keeps their promises: every
//! pointer is to as many rows as the call reads or writes, and the stream outlives the map.
#![allow(clippy::missing_safety_doc, reason = "the module's comment covers all")]

use std::num::NonZero;
use std::slice;

use kiddo::{Eytzinger, KdTree, SquaredEuclidean, VecOfArrays};

const K: usize = 5;
type Point = [f32; 3];
type Tree<const B: usize> = KdTree<f32, u32, Eytzinger, VecOfArrays<f32, u32, 3, B>, 3, B>;

enum AnyTree {
    Small(Tree<32>),
    Medium(Tree<64>),
    Large(Tree<128>),
}

macro_rules! with_tree {
    ($map:expr, $tree:ident => $body:expr) => {
        match &mut $map.tree {
            AnyTree::Small($tree) => $body,
            AnyTree::Medium($tree) => $body,
            AnyTree::Large($tree) => $body,
        }
    };
}

/// A tree, and the points that it is given in turn.
pub struct Map {
    stream: *const Point,
    tree: AnyTree,
}

#[unsafe(no_mangle)]
pub extern "C" fn map_create(stream: *const Point, leaf_size: usize) -> Box<Map> {
    let tree = match leaf_size {
        32 => AnyTree::Small(Tree::default()),
        64 => AnyTree::Medium(Tree::default()),
        _ => AnyTree::Large(Tree::default()),
    };
    Box::new(Map { stream, tree })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn map_add(map: &mut Map, first: usize, count: usize) {
    // SAFETY: the caller's promise.
    let points = unsafe { slice::from_raw_parts(map.stream.add(first), count) };
    with_tree!(map, tree => for (point, id) in points.iter().zip(first as u32..) {
        tree.add(point, id).expect("uniform points can be split");
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn map_remove(map: &mut Map, first: usize, count: usize) {
    // SAFETY: the caller's promise.
    let points = unsafe { slice::from_raw_parts(map.stream.add(first), count) };
    with_tree!(map, tree => for (point, id) in points.iter().zip(first as u32..) {
        tree.remove(point, id);
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn map_query(
    map: &mut Map,
    queries: *const Point,
    count: usize,
    distances: *mut [f32; K],
    ids: *mut [i64; K],
) {
    // SAFETY: the caller's promise.
    let (queries, distances, ids) = unsafe {
        (
            slice::from_raw_parts(queries, count),
            slice::from_raw_parts_mut(distances, count),
            slice::from_raw_parts_mut(ids, count),
        )
    };
    let k = const { NonZero::new(K).unwrap() };
    with_tree!(map, tree => for (query, (distances, ids)) in queries.iter().zip(distances.iter_mut().zip(ids)) {
        let found = tree.query(query).nearest_n::<SquaredEuclidean<f32>>(k).execute();
        for (rank, found) in found.iter().enumerate() {
            (distances[rank], ids[rank]) = (found.distance.sqrt(), found.item.into());
        }
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn map_alternate(
    map: &mut Map,
    first: usize,
    queries: *const Point,
    count: usize,
    distances: *mut [f32; K],
    ids: *mut [i64; K],
) {
    for step in 0..count {
        // SAFETY: the caller's promise.
        unsafe {
            map_add(map, first + step, 1);
            map_query(
                map,
                queries.add(step),
                1,
                distances.add(step),
                ids.add(step),
            );
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn map_free(map: Box<Map>) {
    drop(map);
}

//! Brute force, straight from the definition of a key. It shares no arithmetic with the library.

use fearless_simd::{Level, dispatch};

use super::{NearestOptions, Neighbor, Question, Scalar};
use crate::support::error::{Error, Result};

/// Each query's k nearest, or the reason that it has no trustworthy answer.
pub fn nearest<T: Scalar>(
    question: &Question<T>,
    search: &NearestOptions,
) -> Vec<Result<Vec<Neighbor>>> {
    let float = std::any::type_name::<T>();
    for_each_query(question, !search.keys, |row, query, mut found| {
        if found.len() > search.k {
            found.select_nth_unstable(search.k);
            found.truncate(search.k);
        }
        found.sort_unstable();
        let mut answer = vec![];
        for pair in found {
            let (key, distance) = (f64::from_bits(pair.key), distance(question, pair));
            let counts = match search.key_bounds {
                Some(bounds) => key <= bounds[row],
                None => distance.min(T::GREATEST) < search.bound,
            };
            if !counts {
                break;
            } else if distance == f64::INFINITY && !search.keys {
                return Err(Error::Overflow { row, float });
            } else if search.keys
                && key < T::LEAST_NORMAL
                && question.p == 2.0
                && question.points.row(pair.row) != query
            {
                return Err(Error::Underflow { row, float });
            }
            answer.push(Neighbor {
                row: pair.row as i64,
                distance: if search.keys { key } else { distance },
            });
        }
        let padding = Neighbor {
            row: search.missing,
            distance: f64::INFINITY,
        };
        answer.resize(search.k, padding);
        Ok(answer)
    })
}

/// The points whose distance is at most each query's `radius`, in order.
pub fn within<T: Scalar>(
    question: &Question<T>,
    radius: impl Fn(usize) -> f64,
) -> Vec<Vec<Neighbor>> {
    for_each_query(question, true, |row, _, mut found| {
        found.retain(|&pair| distance(question, pair) <= radius(row));
        found.sort_unstable();
        let neighbor = |pair: Pair| Neighbor {
            row: pair.row as i64,
            distance: distance(question, pair),
        };
        found.into_iter().map(neighbor).collect()
    })
}

/// A point's key, as the bits of an `f64` and the power of two that its root is to be multiplied by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    shift: i32,
    key: u64,
    row: usize,
}

fn distance<T: Scalar>(question: &Question<T>, pair: Pair) -> f64 {
    let key = T::of(f64::from_bits(pair.key));
    match question.p {
        2.0 => T::of(key.square_root().wide() * 2f64.powi(pair.shift)).wide(),
        _ => key.wide(),
    }
}

/// The contract's second sum, for a squared distance outside the normal range.
fn widened<T: Scalar>(pair: Pair, point: &[T], query: &[T], sides: &[T]) -> Pair {
    let (key, size) = (
        f64::from_bits(pair.key),
        if size_of::<T>() == 4 { 100 } else { 700 },
    );
    let (shift, edge) = match key {
        f64::INFINITY => (size, T::GREATEST),
        _ if key < T::LEAST_NORMAL => (-size, T::LEAST_NORMAL),
        _ => return pair,
    };
    let (scale, mut sum) = (2f64.powi(-shift), T::of(0.0));
    for ((&a, &b), &side) in point.iter().zip(query).zip(sides) {
        let direct = (a - b).absolute();
        let wraps = side.wide() > 0.0 && side - direct < direct;
        let scaled = T::of(if wraps { side - direct } else { direct }.wide() * scale);
        sum = scaled.fused(scaled, sum);
    }
    let key = match shift < 0 {
        true => sum.wide().min(edge * scale * scale),
        false => sum.wide().max(edge * scale * scale),
    };
    let key = key.to_bits();
    Pair { shift, key, ..pair }
}

/// Hands `answer` each query's row, its coordinates, and its pairs with the points that count.
fn for_each_query<T: Scalar, R>(
    question: &Question<T>,
    widens: bool,
    answer: impl Fn(usize, &[T], Vec<Pair>) -> R,
) -> Vec<R> {
    let points = &question.points;
    let by_column: Vec<Vec<T>> = (0..points.columns)
        .map(|column| {
            (0..points.rows())
                .map(|row| points.row(row)[column])
                .collect()
        })
        .collect();
    assert!(
        !question.metric.formula().is_spherical(),
        "the sphere has no exact oracle"
    );
    let mut sides: Vec<_> = question
        .metric
        .box_sides()
        .iter()
        .map(|&side| T::of(side))
        .collect();
    sides.resize(points.columns, T::of(0.0));
    let answer_row = |row| {
        let query = question.asking().row(row).iter().zip(&sides);
        let query: Vec<_> = query.map(|(&x, &side)| wrap(x, side)).collect();
        // Only so that the compiler may use the processor's own fused multiply-add.
        let keys = dispatch!(Level::new(), _simd => keys(&by_column, &query, &sides, question.p));
        let counts = |&point: &usize| {
            (question.queries.is_some() || point != row)
                && question.mask.as_ref().is_none_or(|mask| mask[point] == 0)
        };
        let pair = |row: usize| {
            let (shift, key) = (0, keys[row].wide().to_bits());
            match widens && question.p == 2.0 {
                true => widened(Pair { shift, key, row }, points.row(row), &query, &sides),
                false => Pair { shift, key, row },
            }
        };
        let pairs = (0..keys.len()).filter(counts).map(pair).collect();
        answer(row, &query, pairs)
    };
    (0..question.asking().rows()).map(answer_row).collect()
}

pub fn wrap<T: Scalar>(x: T, side: T) -> T {
    if side.wide() == 0.0 {
        return x;
    }
    let wrapped = T::of(x.wide().rem_euclid(side.wide()));
    if wrapped == side { T::of(0.0) } else { wrapped }
}

#[inline(always)]
fn keys<T: Scalar>(by_column: &[Vec<T>], query: &[T], sides: &[T], p: f64) -> Vec<T> {
    let mut keys = vec![T::of(0.0); by_column[0].len()];
    for ((column, &x), &side) in by_column.iter().zip(query).zip(sides) {
        let side = if side.wide() > 0.0 {
            side
        } else {
            T::of(f64::INFINITY)
        };
        let pairs = keys.iter_mut().zip(column).map(|(key, &point)| {
            let direct = (point - x).absolute();
            (
                key,
                if side - direct < direct {
                    side - direct
                } else {
                    direct
                },
            )
        });
        match p {
            2.0 => {
                for (key, difference) in pairs {
                    *key = difference.fused(difference, *key);
                }
            }
            1.0 => {
                for (key, difference) in pairs {
                    *key += difference;
                }
            }
            f64::INFINITY => {
                for (key, difference) in pairs {
                    *key = if difference > *key { difference } else { *key };
                }
            }
            _ => panic!("other powers have no exact oracle"),
        }
    }
    keys
}

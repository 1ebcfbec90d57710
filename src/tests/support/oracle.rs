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
    for_each_query(question, |row, query, mut found| {
        if found.len() > search.k {
            found.select_nth_unstable(search.k);
            found.truncate(search.k);
        }
        found.sort_unstable();
        let mut answer = vec![];
        for (key, point) in found.into_iter().map(unpack) {
            let distance = distance(question, key);
            let counts = match search.key_bounds {
                Some(bounds) => key <= bounds[row],
                None => distance < search.bound || search.bound == f64::INFINITY,
            };
            if !counts {
                break;
            } else if key == f64::INFINITY && !search.keys {
                return Err(Error::Overflow { row, float });
            } else if key < T::LEAST_NORMAL
                && question.p == 2.0
                && question.points.row(point as usize) != query
            {
                return Err(Error::Underflow { row, float });
            }
            answer.push(Neighbor {
                row: point,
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
    for_each_query(question, |row, _, mut found| {
        found.retain(|&pair| distance(question, unpack(pair).0) <= radius(row));
        found.sort_unstable();
        let neighbor = |(key, row)| Neighbor {
            row,
            distance: distance(question, key),
        };
        found.into_iter().map(unpack).map(neighbor).collect()
    })
}

/// The bits of a widened key, which sort as the key does, and a row.
type Pair = (u64, usize);

fn unpack((key, row): Pair) -> (f64, i64) {
    (f64::from_bits(key), row as i64)
}

fn distance<T: Scalar>(question: &Question<T>, key: f64) -> f64 {
    match question.p {
        2.0 => T::of(key).square_root().wide(),
        _ => key,
    }
}

/// Hands `answer` each query's row, its coordinates, and its pairs with the points that count.
fn for_each_query<T: Scalar, R>(
    question: &Question<T>,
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
        let counts = |&(_, point): &Pair| {
            (question.queries.is_some() || point != row)
                && question.mask.as_ref().is_none_or(|mask| mask[point] == 0)
        };
        let mut pairs: Vec<_> = keys
            .iter()
            .map(|key| key.wide().to_bits())
            .zip(0..keys.len())
            .collect();
        pairs.retain(counts);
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

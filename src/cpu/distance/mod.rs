//! The vector kernels that compute keys.

mod euclidean;
mod interface;
mod minkowski;

pub(super) use euclidean::Euclidean;
pub(super) use interface::Distance;
pub(super) use minkowski::Minkowski;

/// Evaluates `$body` with `$distance` bound to the fastest [`Distance`] that suits a context.
macro_rules! with_distance {
    ($context:expr, $distance:ident => $body:expr) => {{
        use $crate::cpu::distance::{Euclidean, Minkowski};
        match $context.tree.columns {
            columns if !$context.metric.is_euclidean() => {
                let $distance = Minkowski::new($context.metric, columns);
                $body
            }
            2 => {
                let $distance = Euclidean::<2>(2);
                $body
            }
            3 => {
                let $distance = Euclidean::<3>(3);
                $body
            }
            columns => {
                let $distance = Euclidean::<0>(columns);
                $body
            }
        }
    }};
}
pub(super) use with_distance;

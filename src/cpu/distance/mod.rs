//! The vector kernels that compute keys.

mod euclidean;
mod interface;
mod minkowski;
mod power;

pub(super) use euclidean::{Euclidean, keys_to_box};
pub(super) use interface::Distance;
pub(super) use minkowski::Minkowski;

/// Evaluates `$body` with `$distance` bound to the fastest [`Distance`] that suits a context.
/// With `$is_euclidean` it is the Euclidean one, in an open box.
macro_rules! with_distance {
    ($context:expr, $is_euclidean:expr, $distance:ident => $body:expr) => {{
        use $crate::cpu::distance::{Euclidean, Minkowski};
        match $context.tree.columns {
            columns if !$is_euclidean => {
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

//! An index whose float type is known only at run time.

use super::guard::{Failure, Outcome};
use crate::{Float, Index};

/// A float type: `float`.
pub const BKD_F32: i32 = 1;
/// A float type: `double`.
pub const BKD_F64: i32 = 2;

pub(super) enum AnyIndex {
    F32(Index<f32>),
    F64(Index<f64>),
}

/// Evaluates `$body` with `$index` bound to the index in its own type.
macro_rules! with_index {
    ($any:expr, $index:ident => $body:expr) => {
        match $any {
            $crate::ffi::any_index::AnyIndex::F32($index) => $body,
            $crate::ffi::any_index::AnyIndex::F64($index) => $body,
        }
    };
}
pub(super) use with_index;

/// A float type of the C interface.
pub(super) trait CFloat: Float + From<f32> + Into<f64> {
    /// Its `BKD_F32` or `BKD_F64`.
    const CODE: i32;
    const NAN: Self;
    fn rounded(value: f64) -> Self;
    fn wrap(index: Index<Self>) -> AnyIndex;
    fn unwrap(index: &AnyIndex) -> Outcome<&Index<Self>>;
}

macro_rules! c_float {
    ($float:ty, $variant:ident, $code:ident, $mismatch:literal) => {
        impl CFloat for $float {
            const CODE: i32 = $code;
            const NAN: Self = <$float>::NAN;
            #[inline(always)]
            fn rounded(value: f64) -> Self {
                value as Self
            }
            fn wrap(index: Index<Self>) -> AnyIndex {
                AnyIndex::$variant(index)
            }
            fn unwrap(index: &AnyIndex) -> Outcome<&Index<Self>> {
                match index {
                    AnyIndex::$variant(index) => Ok(index),
                    _ => Err(Failure::argument($mismatch)),
                }
            }
        }
    };
}
c_float!(
    f32,
    F32,
    BKD_F32,
    "float type: the index holds double (f64), the query float; call neighbors_extern_f64"
);
c_float!(
    f64,
    F64,
    BKD_F64,
    "float type: the index holds float (f32), the query double; call neighbors_extern"
);

//! An index of either kind, for the searches that both have.

use crate::ffi::any_index::CFloat;
use crate::ffi::guard::{Failure, Outcome};
use crate::{DynamicIndex, Index, Nearest, Queries, Query, Radii, Within};

#[derive(Clone, Copy)]
pub(super) enum Target<'a, T: CFloat> {
    Static(&'a Index<T>),
    Dynamic(&'a DynamicIndex<T>),
}

impl<'a, T: CFloat> Target<'a, T> {
    #[inline(always)]
    pub fn points(self) -> usize {
        match self {
            Self::Static(index) => index.points(),
            Self::Dynamic(index) => index.points(),
        }
    }

    #[inline(always)]
    pub fn nearest(self, queries: Queries<'a, T>, k: usize) -> Query<'a, T, Nearest<'a>> {
        match self {
            Self::Static(index) => index.nearest(queries, k),
            Self::Dynamic(index) => index.nearest(queries, k),
        }
    }

    #[inline(always)]
    pub fn within(self, queries: Queries<'a, T>, radii: Radii<'a>) -> Query<'a, T, Within<'a>> {
        match self {
            Self::Static(index) => index.within(queries, radii),
            Self::Dynamic(index) => index.within(queries, radii),
        }
    }

    /// For a search of an index's own points.
    pub fn as_static(self) -> Outcome<&'a Index<T>> {
        match self {
            Self::Static(index) => Ok(index),
            Self::Dynamic(_) => Err(Failure::argument("a dynamic index needs queries")),
        }
    }
}

//! Saved indexes.

mod compatibility;
mod damage;
mod forgery;
#[cfg(unix)]
mod mapped;
#[cfg(unix)]
mod paths;
mod round_trip;

use super::support::{Question, Random, Scalar, cpu};
use crate::Index;
use crate::support::error::Result;
use crate::tree::SavedIndex;

/// Two levels of nodes, and a last leaf that is partly padding.
fn sample<T: Scalar>() -> Question<T> {
    let mut random = Random(1);
    Question::new(random.table(550, 3), random.table(40, 3))
}

fn to_bytes<T: Scalar>(index: &Index<T>) -> Vec<u8> {
    let mut bytes = vec![];
    index.write_to(&mut bytes).unwrap();
    assert_eq!(bytes.len(), index.saved_bytes());
    bytes
}

#[allow(unsafe_code)]
fn map(path: &std::path::Path) -> Result<SavedIndex> {
    // SAFETY: no test changes a file in place during a call on an index of it.
    unsafe { SavedIndex::map(path) }
}

fn restore<T: Scalar>(saved: Result<SavedIndex>) -> Result<Index<T>> {
    Index::builder().options(cpu()).open(saved?)
}

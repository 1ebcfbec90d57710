//! Saved indexes.

mod compatibility;
mod damage;
mod forgery;
mod paths;
mod round_trip;

use super::support::{Question, Random, Scalar, cpu};
use crate::Index;
use crate::error::Result;
use crate::tree::Saved;

/// Two levels of nodes, and a last leaf that is partly padding.
fn sample<T: Scalar>() -> Question<T> {
    let mut random = Random(1);
    Question::new(random.table(550, 3), random.table(40, 3))
}

fn to_bytes<T: Scalar>(index: &Index<T>) -> Vec<u8> {
    let mut bytes = vec![];
    index.tree.write(&mut bytes).unwrap();
    assert_eq!(bytes.len(), index.tree.saved_size());
    bytes
}

fn restore<T: Scalar>(saved: Result<Saved>) -> Result<Index<T>> {
    Index::restore(saved?, &cpu(), &Default::default())
}

//! A thread-safe map of values that are expensive to make.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use once_cell::sync::OnceCell;

use crate::support::error::Result;

/// Makes the value for each key once. Making one blocks only the threads that want the same key.
/// A failure is not cached, so the next caller tries again.
pub(crate) struct Cache<K, V>(Mutex<BTreeMap<K, Arc<OnceCell<V>>>>);

impl<K: Ord, V: Clone> Cache<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = entries.entry(key).or_default().clone();
        drop(entries);
        entry.get_or_try_init(make).cloned()
    }

    pub fn values(&self) -> Vec<V> {
        let entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let made = entries.values().filter_map(|entry| entry.get().cloned());
        made.collect()
    }
}

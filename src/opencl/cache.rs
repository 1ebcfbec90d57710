//! A thread-safe map of values that are expensive to make.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use once_cell::sync::OnceCell;

use crate::support::error::Result;

/// Makes the value for each key once. Making one blocks only the threads that want the same key.
/// A failure is not cached, so the next caller tries again.
pub(crate) struct Cache<K, V>(Mutex<BTreeMap<K, Arc<OnceCell<V>>>>);

impl<K: Ord, V: Clone> Cache<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<K, Arc<OnceCell<V>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let entry = self.entries().entry(key).or_default().clone();
        entry.get_or_try_init(make).cloned()
    }

    /// The value, if it has been made.
    pub fn peek(&self, key: &K) -> Option<V> {
        self.entries().get(key)?.get().cloned()
    }

    /// The keys whose values have been made.
    pub fn keys(&self) -> Vec<K>
    where
        K: Copy,
    {
        let entries = self.entries();
        let made = entries.iter().filter(|(_, entry)| entry.get().is_some());
        made.map(|(&key, _)| key).collect()
    }

    pub fn values(&self) -> Vec<V> {
        let entries = self.entries();
        let made = entries.values().filter_map(|entry| entry.get().cloned());
        made.collect()
    }

    /// Drops the values for which `test` holds, so that they are made again when next wanted.
    pub fn forget(&self, test: impl Fn(&V) -> bool) {
        (self.entries()).retain(|_, entry| !entry.get().is_some_and(&test));
    }
}

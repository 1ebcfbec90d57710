//! The table behind `TREE_RECORD`. An id is never reused, so a stale record finds nothing.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::ffi::any_index::AnyIndex;
use crate::ffi::guard::Outcome;

/// A build's result. A failure stays, so that later calls can report its cause.
pub(super) type Entry = Arc<Outcome<AnyIndex>>;

struct Table {
    entries: BTreeMap<u64, Entry>,
    last_id: u64,
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    entries: BTreeMap::new(),
    last_id: 0,
});

/// Holds the lock over a `fork`, or a child could inherit it from a thread that does not exist there.
#[cfg(unix)]
fn register_fork_hooks() {
    use std::cell::RefCell;

    use once_cell::race::OnceBool;

    thread_local! {
        static HELD: RefCell<Option<MutexGuard<'static, Table>>> = const { RefCell::new(None) };
    }
    extern "C" fn before() {
        let _ = HELD.try_with(|held| _ = held.borrow_mut().get_or_insert_with(lock));
    }
    extern "C" fn after() {
        let _ = HELD.try_with(RefCell::take);
    }
    // This takes no lock, so two threads may both register the hooks. Running them twice does no harm.
    static HAS_HOOKS: OnceBool = OnceBool::new();
    HAS_HOOKS.get_or_init(|| {
        // SAFETY: the hooks are plain functions that only take and drop the table's lock.
        unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) == 0 }
    });
}

fn table() -> MutexGuard<'static, Table> {
    #[cfg(unix)]
    register_fork_hooks();
    lock()
}

fn lock() -> MutexGuard<'static, Table> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn insert(build: Outcome<AnyIndex>) -> u64 {
    let mut table = table();
    table.last_id += 1;
    let id = table.last_id;
    table.entries.insert(id, Arc::new(build));
    id
}

pub(super) fn get(id: u64) -> Option<Entry> {
    table().entries.get(&id).cloned()
}

/// The index goes when the caller and the queries still running have dropped it.
pub(super) fn remove(id: u64) -> Option<Entry> {
    table().entries.remove(&id)
}

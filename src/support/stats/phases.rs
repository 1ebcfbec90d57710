//! The times of an application's own phases.
//!
//! They are kept without a lock, which a forked child could inherit from a thread that it lacks.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;

/// A binary tree that only grows. The bits of a name's hash are its path.
#[derive(Debug, Default)]
pub(super) struct Phases(OnceBox<Phase>);

#[derive(Debug, Default)]
struct Phase {
    name: String,
    nanoseconds: AtomicU64,
    /// False from a reset until the next addition.
    is_shown: AtomicBool,
    children: [Phases; 2],
}

impl Phases {
    pub fn add(&self, name: &str, nanoseconds: u64) {
        let mut path = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
        let new = || {
            Box::new(Phase {
                name: name.into(),
                ..Phase::default()
            })
        };
        let mut phase = self.0.get_or_init(new);
        while phase.name != name {
            phase = phase.children[path as usize % 2].0.get_or_init(new);
            path /= 2;
        }
        let sum = |total: u64| Some(total.saturating_add(nanoseconds));
        let _ = phase.nanoseconds.fetch_update(Relaxed, Relaxed, sum);
        phase.is_shown.store(true, Relaxed);
    }

    pub fn to_map(&self) -> BTreeMap<String, u64> {
        let mut map = BTreeMap::new();
        self.for_each(&mut |phase| {
            if phase.is_shown.load(Relaxed) {
                map.insert(phase.name.clone(), phase.nanoseconds.load(Relaxed));
            }
        });
        map
    }

    pub fn reset(&self) {
        self.for_each(&mut |phase| {
            phase.is_shown.store(false, Relaxed);
            phase.nanoseconds.store(0, Relaxed);
        });
    }

    fn for_each(&self, visit: &mut dyn FnMut(&Phase)) {
        if let Some(phase) = self.0.get() {
            visit(phase);
            phase
                .children
                .iter()
                .for_each(|child| child.for_each(visit));
        }
    }
}

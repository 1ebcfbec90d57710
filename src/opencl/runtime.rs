//! What a process keeps of each device: its context and its compiled programs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use once_cell::sync::OnceCell;

use super::api::{Context, Link, Program, Step};
use super::devices::Facts;
use super::outer;
use crate::error::Result;
use crate::float::Real;
use crate::options::DeviceId;

/// Places over which the kernels spread each of their work counters.
pub(super) const TALLIES: usize = 128;
/// The most columns that a query keeps in registers. All wider queries share one program.
const REGISTER_COLUMNS: usize = 16;
/// The sizes of a best list in registers. A longer one is a heap in global memory.
const REGISTER_SLOTS: [usize; 4] = [1, 12, 20, 32];

/// The registers that hold `k` neighbours, if they are kept in registers.
pub(super) fn slots(k: usize) -> Option<usize> {
    REGISTER_SLOTS.into_iter().find(|&slots| slots >= k)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// The outer product and the buffers, which depend on the float type alone.
    Common,
    Walk,
    Scan,
}

/// A source and all of its defines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Variant {
    source: Source,
    double: bool,
    columns: usize,
    slots: usize,
}

impl Variant {
    pub fn common<T: Real>() -> Self {
        Self::new::<T>(Source::Common, 0, 0)
    }

    pub fn new<T: Real>(source: Source, columns: usize, k: usize) -> Self {
        let fits = columns <= REGISTER_COLUMNS;
        Self {
            source,
            double: size_of::<T>() == size_of::<f64>(),
            columns: if fits { columns } else { 0 },
            slots: slots(k).unwrap_or(0),
        }
    }

    fn text(self) -> String {
        macro_rules! files {
            ($($name:literal),*) => {
                concat!($(
                    "#line 1 \"", $name, "\"\n", include_str!(concat!("../../kernels/", $name))
                ),*)
            };
        }
        let files = match self.source {
            Source::Common => files!("real.cl", "outer_product.cl", "buffers.cl"),
            Source::Walk => files!("real.cl", "best.cl", "measure.cl", "walk.cl"),
            Source::Scan => files!("real.cl", "best.cl", "measure.cl", "scan.cl"),
        };
        let (double, columns, slots) = (u8::from(self.double), self.columns, self.slots);
        format!(
            "#define DOUBLE {double}\n#define COLUMNS {columns}\n#define SLOTS {slots}\n\
             #define TALLIES {TALLIES}\n{files}"
        )
    }
}

/// Values made once for each key. Making one holds up only those who want the same, and a failure
/// is not remembered.
pub(crate) struct Cache<K, V>(Mutex<BTreeMap<K, Arc<OnceCell<V>>>>);

impl<K: Ord, V: Clone> Cache<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cell = cells.entry(key).or_default().clone();
        drop(cells);
        cell.get_or_try_init(make).cloned()
    }

    pub fn values(&self) -> Vec<V> {
        let cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let made = cells.values().filter_map(|cell| cell.get().cloned());
        made.collect()
    }
}

struct Started {
    facts: Facts,
    context: Context,
    programs: Cache<Variant, Arc<Program>>,
    /// The float types that have passed the self-test.
    tested: Cache<&'static str, ()>,
}

/// A started device, as one user sees it.
pub(super) struct Runtime {
    started: &'static Started,
    pub link: Link,
}

impl Runtime {
    pub fn start(id: DeviceId) -> Result<Self> {
        // Never released: at exit the driver may be gone before the library is.
        static DEVICES: Cache<DeviceId, &Started> = Cache::new();
        let started = DEVICES.get(id, || {
            let facts = Facts::of(id)?;
            Ok(Box::leak(Box::new(Started {
                context: Context::new(&facts)?,
                facts,
                programs: Cache::new(),
                tested: Cache::new(),
            })))
        })?;
        let link = Link::new(&started.context);
        Ok(Self { started, link })
    }

    pub fn facts(&self) -> &'static Facts {
        &self.started.facts
    }

    pub fn program(&self, variant: Variant) -> Result<Arc<Program>> {
        let build = |text: &str| Program::build(&self.started.context, text).map(Arc::new);
        if self.link.sabotaged(Step::Compilation) {
            return build("#error a planted fault");
        }
        (self.started.programs).get(variant, || build(&variant.text()))
    }

    /// Runs the self-test, unless the device has passed it with this float type.
    pub fn ensure_tested<T: Real>(&self) -> Result<()> {
        (self.started.tested).get(T::NAME, || outer::self_test::<T>(self))
    }
}

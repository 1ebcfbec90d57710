//! The programs that the files of `kernels/` form, and which of them can run a search.

use std::ffi::CStr;

use super::device_info::{DeviceInfo, DeviceKind, SubGroups};
use super::kernel_choice::{KernelChoice, LANES, MAX_SHARED_K};
use super::layout::{COUNTER_STRIPES, Layout, Shape};
use crate::metric::{Formula, Metric};
use crate::query::Schedule;
use crate::support::error::{Error, Result};

/// The most columns that a query keeps in registers. All wider queries share one program.
const REGISTER_COLUMNS: usize = 16;
/// The sizes of a work-item's top-k in registers. A larger one is a heap in global memory.
const K_REGISTERS: [usize; 4] = [1, 12, 20, 32];
/// The sizes of the top-k of lanes that share a query.
const SHARED_K: [usize; 4] = [32, 64, 128, MAX_SHARED_K];
/// The work-group size, unless a kernel allows less. It is fixed because PoCL recompiles a kernel
/// for each size.
const GROUP_SIZE: usize = 128;

/// The size of a work-item's register array for `k` neighbours, or `None` if they need a heap.
pub(super) fn k_registers(k: usize) -> Option<usize> {
    K_REGISTERS.into_iter().find(|&size| size >= k)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ProgramKind {
    /// The outer product and the buffers, which depend on the float type alone.
    Common,
    Scan,
    /// The traversal with a query in each work-item.
    Traverse,
    /// The traversal in which lanes share a query. Without sub-groups they use local memory.
    Shared(Option<SubGroups>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Collector {
    /// A sorted top-k of up to this size.
    Registers(usize),
    Heap,
    Radius,
}

/// Everything that determines the source of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ProgramKey {
    pub kind: ProgramKind,
    pub collector: Collector,
    double: bool,
    /// 0 if the query stays in global memory.
    columns: usize,
    /// p, or 0 for infinity.
    norm: u8,
    pub is_periodic: bool,
    /// Whether a work-item loads 4 coordinates at a time, and not 16.
    is_narrow: bool,
}

impl ProgramKey {
    pub fn common<T>() -> Self {
        Self {
            kind: ProgramKind::Common,
            collector: Collector::Heap,
            double: size_of::<T>() == size_of::<f64>(),
            columns: 0,
            norm: 2,
            is_periodic: false,
            is_narrow: false,
        }
    }

    /// `None` if this kind of program has no collector for the search.
    fn new(kind: ProgramKind, shape: Shape, metric: &Metric, device: DeviceKind) -> Option<Self> {
        let collector = match kind {
            ProgramKind::Shared(_) if shape.is_radius => return None,
            ProgramKind::Shared(_) => {
                Collector::Registers(SHARED_K.into_iter().find(|&size| size >= shape.k)?)
            }
            _ if shape.is_radius => Collector::Radius,
            _ => k_registers(shape.k).map_or(Collector::Heap, Collector::Registers),
        };
        let fits = shape.columns <= REGISTER_COLUMNS;
        Some(Self {
            kind,
            collector,
            double: shape.float_bytes == size_of::<f64>(),
            columns: if fits { shape.columns } else { 0 },
            norm: match metric.formula() {
                Formula::Euclidean | Formula::Squared | Formula::Cosine | Formula::Haversine => 2,
                Formula::Manhattan => 1,
                Formula::Chebyshev => 0,
                Formula::Power(_) => unreachable!("no device supports another p"),
            },
            is_periodic: !metric.box_sides().is_empty(),
            is_narrow: device != DeviceKind::Cpu && !matches!(kind, ProgramKind::Shared(_)),
        })
    }

    /// The programs that could run a search, of which there is at least one. The first is the best
    /// for a batch that is too small to time them.
    pub fn candidates(
        choice: KernelChoice,
        layout: &Layout,
        metric: &Metric,
        info: &DeviceInfo,
    ) -> Result<Vec<Self>> {
        use ProgramKind::{Scan, Shared, Traverse};
        let (shape, sub_groups) = (layout.shape, info.hardware.sub_groups);
        let refusal = |cause: &str| {
            let id = info.id;
            Error::Device(format!("{id}: the {choice} kernel {cause}"))
        };
        let kind = |kernel| match kernel {
            KernelChoice::SubGroup => Shared(sub_groups),
            KernelChoice::WorkGroup => Shared(None),
            _ => Traverse,
        };
        let kinds = match choice {
            _ if layout.schedule == Schedule::Scan => vec![Scan],
            _ if shape.is_radius => vec![Traverse],
            KernelChoice::SubGroup if sub_groups.is_none() => {
                return Err(refusal("needs sub-groups, and the device has none"));
            }
            _ => choice.kernels(info).into_iter().map(kind).collect(),
        };
        let key = |kind| Self::new(kind, shape, metric, info.kind);
        let keys: Vec<_> = kinds.into_iter().filter_map(key).collect();
        if keys.is_empty() {
            let k = shape.k;
            return Err(refusal(&format!(
                "finds at most {MAX_SHARED_K} neighbours, not {k}"
            )));
        }
        Ok(keys)
    }

    /// Whether this program can run a search on a device of this kind.
    pub fn serves(self, shape: Shape, metric: &Metric, device: DeviceKind) -> bool {
        self.kind != ProgramKind::Common
            && Self::new(self.kind, shape, metric, device) == Some(self)
    }

    /// The choice that names this program.
    pub fn choice(self) -> KernelChoice {
        match self.kind {
            ProgramKind::Shared(Some(_)) => KernelChoice::SubGroup,
            ProgramKind::Shared(None) => KernelChoice::WorkGroup,
            _ => KernelChoice::WorkItem,
        }
    }

    /// The work-items that handle one query.
    pub fn lanes(self) -> usize {
        match self.kind {
            ProgramKind::Shared(_) => LANES,
            _ => 1,
        }
    }

    /// The largest work-group that its kernels may have.
    pub fn group_size(self) -> usize {
        match self.kind {
            // Only with NVIDIA's warps is it known which work-items form a sub-group.
            ProgramKind::Shared(Some(SubGroups::Ptx { .. })) => GROUP_SIZE,
            ProgramKind::Shared(_) => LANES,
            _ => GROUP_SIZE,
        }
    }

    pub fn p(self) -> f64 {
        match self.norm {
            0 => f64::INFINITY,
            p => p.into(),
        }
    }

    /// The columns and the k of a small search that runs this program.
    pub fn example_sizes(self) -> (usize, usize) {
        let columns = match self.columns {
            0 => REGISTER_COLUMNS + 1,
            columns => columns,
        };
        match self.collector {
            Collector::Registers(size) => (columns, size),
            _ => (columns, K_REGISTERS[K_REGISTERS.len() - 1] + 1),
        }
    }

    /// Without -w some drivers print their warnings to the caller's stderr.
    pub fn build_options(self) -> &'static CStr {
        match self.kind {
            ProgramKind::Shared(Some(SubGroups::Khronos)) => c"-cl-std=CL3.0 -w",
            _ => c"-cl-std=CL1.2 -w",
        }
    }

    /// The name and the text of each file, in order.
    fn files(self) -> Vec<(&'static str, &'static str)> {
        macro_rules! files {
            ($($name:literal),*) => {
                &[$(($name, include_str!(concat!("../../kernels/", $name)))),*]
            };
        }
        let keys: &[_] = files!("real.cl", "candidate.cl", "distance.cl");
        let collector: &[_] = match (self.kind, self.collector) {
            (ProgramKind::Shared(_), _) => files!("sub_group.cl", "shared_top_k.cl"),
            (_, Collector::Radius) => files!("within.cl", "leaf.cl"),
            _ => files!("top_k.cl", "leaf.cl"),
        };
        let search: &[_] = match self.kind {
            ProgramKind::Common => {
                return Vec::from(files!("real.cl", "outer_product.cl", "buffers.cl"));
            }
            ProgramKind::Scan => files!("scan.cl"),
            ProgramKind::Traverse => files!("upper_tree.cl", "traverse.cl"),
            ProgramKind::Shared(_) => files!("upper_tree.cl", "shared_traverse.cl"),
        };
        [keys, collector, search].concat()
    }

    fn macros(self) -> Vec<(&'static str, usize)> {
        let registers = match self.collector {
            Collector::Registers(size) => size / self.lanes(),
            _ => 0,
        };
        let mut macros = vec![
            ("DOUBLE", self.double.into()),
            ("COLUMNS", self.columns),
            ("K_REGISTERS", registers),
            ("NORM", self.norm.into()),
            ("PERIODIC", self.is_periodic.into()),
            ("NARROW", self.is_narrow.into()),
            ("GROUP_SIZE", self.group_size()),
            ("COUNTER_STRIPES", COUNTER_STRIPES),
        ];
        if let ProgramKind::Shared(sub_groups) = self.kind {
            macros.push(match sub_groups {
                Some(SubGroups::Ptx { major }) => ("PTX", major as usize),
                Some(SubGroups::Khronos) => ("KHRONOS", 1),
                Some(SubGroups::Intel) => ("INTEL", 1),
                None => ("LOCAL_MEMORY", 1),
            });
        }
        macros
    }

    pub fn source(self) -> String {
        let define = |(name, value)| format!("#define {name} {value}\n");
        let include = |(name, text)| format!("#line 1 \"{name}\"\n{text}");
        let macros = self.macros().into_iter().map(define);
        macros
            .chain(self.files().into_iter().map(include))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    impl ProgramKey {
        /// Every program that an NVIDIA or AMD GPU may be given.
        pub fn all_for_gpus() -> BTreeSet<Self> {
            let ptx = |major| ProgramKind::Shared(Some(SubGroups::Ptx { major }));
            let (scan, traverse) = (ProgramKind::Scan, ProgramKind::Traverse);
            let kinds = [scan, traverse, ptx(7), ptx(9), ProgramKind::Shared(None)];
            let mut metrics = vec![];
            for metric in [Metric::minkowski(), Metric::periodic([1.0])] {
                let with_p = |p| metric.with_p(p).unwrap().into_owned();
                metrics.extend([1.0, 2.0, f64::INFINITY].map(with_p));
            }
            let mut keys = BTreeSet::from([Self::common::<f32>(), Self::common::<f64>()]);
            for (float_bytes, columns) in (1..=17).flat_map(|n| [(4, n), (8, n)]) {
                // 0 stands for a radius search.
                for k in [0].into_iter().chain(K_REGISTERS).chain(SHARED_K) {
                    let shape = Shape {
                        points: k,
                        skipped: 0,
                        columns,
                        float_bytes,
                        k,
                        is_radius: k == 0,
                    };
                    for metric in &metrics {
                        let key = |kind| Self::new(kind, shape, metric, DeviceKind::Gpu);
                        keys.extend(kinds.into_iter().filter_map(key));
                    }
                }
            }
            keys
        }
    }

    #[test]
    #[ignore = "writes the input of `make kernel-report`"]
    fn list_the_variants() {
        let line = |key: ProgramKey| {
            let files = key.files().into_iter().map(|(name, _)| format!("{name} "));
            let define = |(name, value)| format!("{name}={value} ");
            let words = files.chain(key.macros().into_iter().map(define));
            words.collect::<String>() + "\n"
        };
        let path = std::env::var("KERNEL_VARIANTS").expect("KERNEL_VARIANTS names the file");
        let lines: String = ProgramKey::all_for_gpus().into_iter().map(line).collect();
        std::fs::write(path, lines).unwrap();
    }
}

//! The host's view of `kernels/`: the programs that its files form, and each kernel's arguments.

use std::ffi::CStr;

#[cfg(test)]
use super::driver::ParameterKind;
use super::driver::{Argument, Arguments, Buffer, KernelArguments};
use super::layout::COUNTER_STRIPES;
use crate::support::float::Real;

/// The most columns that a query keeps in registers. All wider queries share one program.
const REGISTER_COLUMNS: usize = 16;
/// The sizes of a top-k in registers. A larger one is a heap in global memory.
const K_REGISTERS: [usize; 4] = [1, 12, 20, 32];

/// The size of the register array that holds `k` neighbours, or `None` if they need a heap.
pub(super) fn k_registers(k: usize) -> Option<usize> {
    K_REGISTERS.into_iter().find(|&size| size >= k)
}

/// A set of files that are compiled together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ProgramKind {
    /// The outer product and the buffers, which depend on the float type alone.
    Common,
    Traverse,
    Scan,
}

/// Everything that determines the source of a program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ProgramKey {
    kind: ProgramKind,
    double: bool,
    /// 0 if the query stays in global memory.
    columns: usize,
    /// 0 if the top-k stays in global memory.
    k_registers: usize,
}

impl ProgramKey {
    pub fn common<T: Real>() -> Self {
        Self::new::<T>(ProgramKind::Common, 0, 0)
    }

    pub fn new<T: Real>(kind: ProgramKind, columns: usize, k: usize) -> Self {
        let fits = columns <= REGISTER_COLUMNS;
        Self {
            kind,
            double: size_of::<T>() == size_of::<f64>(),
            columns: if fits { columns } else { 0 },
            k_registers: k_registers(k).unwrap_or(0),
        }
    }

    pub fn source(self) -> String {
        macro_rules! files {
            ($($name:literal),*) => {
                concat!($(
                    "#line 1 \"", $name, "\"\n", include_str!(concat!("../../kernels/", $name))
                ),*)
            };
        }
        let files = match self.kind {
            ProgramKind::Common => files!("real.cl", "outer_product.cl", "buffers.cl"),
            ProgramKind::Traverse => files!("real.cl", "top_k.cl", "distance.cl", "traverse.cl"),
            ProgramKind::Scan => files!("real.cl", "top_k.cl", "distance.cl", "scan.cl"),
        };
        let (double, columns, registers) = (u8::from(self.double), self.columns, self.k_registers);
        format!(
            "#define DOUBLE {double}\n#define COLUMNS {columns}\n#define K_REGISTERS {registers}\n\
             #define COUNTER_STRIPES {COUNTER_STRIPES}\n{files}"
        )
    }
}

/// Declares structs whose fields are passed to a kernel in order. `for` names the kernel; a struct
/// without it is a run of parameters that several kernels share. `tests/kernels.rs` compares the
/// fields with the parameter lists in the OpenCL source, where their meaning is documented.
macro_rules! arguments {
    ($(
        $(#[$doc:meta])*
        struct $name:ident<$life:lifetime> $(for $kernel:literal)? { $($field:ident: $type:ty,)* }
    )*) => {
        $(
            $(#[$doc])*
            pub(super) struct $name<$life> {
                $(pub $field: $type,)*
            }

            impl<$life> Arguments for $name<$life> {
                fn append_to<'s>(&'s self, list: &mut Vec<Argument<'s>>) {
                    $(self.$field.append_to(list);)*
                }

                #[cfg(test)]
                fn parameters(_: &'static str) -> Vec<(&'static str, ParameterKind)> {
                    [$(<$type>::parameters(stringify!($field))),*].concat()
                }
            }

            $(impl KernelArguments for $name<'_> {
                const KERNEL: &'static CStr = $kernel;
            })?
        )*

        /// Every kernel that is declared here, with its parameters.
        #[cfg(test)]
        pub(super) fn declared() -> Vec<(&'static CStr, Vec<(&'static str, ParameterKind)>)> {
            vec![$($(($kernel, $name::parameters("")),)?)*]
        }
    };
}

arguments! {
    struct OuterProductArgs<'a> for c"outer_product" {
        items: usize,
        width: usize,
        a: &'a Buffer,
        b: &'a Buffer,
        product: &'a Buffer,
    }

    struct ResetTopKArgs<'a> for c"reset_top_k" {
        items: usize,
        k: usize,
        limits: &'a Buffer,
        limit_stride: usize,
        keys: &'a Buffer,
        rows: &'a Buffer,
    }

    struct FindHomesArgs<'a> for c"find_homes" {
        items: usize,
        columns: usize,
        queries: &'a Buffer,
        depth: usize,
        split_values: &'a Buffer,
        split_columns: &'a Buffer,
        homes: &'a Buffer,
        cursors: &'a Buffer,
        list: &'a Buffer,
        leaves_per_buffer_bits: usize,
        counts: &'a Buffer,
        assignments: &'a Buffer,
    }

    struct SumCountsArgs<'a> for c"sum_counts" {
        buffers: usize,
        counts: &'a Buffer,
        starts: &'a Buffer,
    }

    struct GroupQueriesArgs<'a> for c"group_queries" {
        items: usize,
        list: &'a Buffer,
        assignments: &'a Buffer,
        starts: &'a Buffer,
        grouped: &'a Buffer,
    }

    /// `TRAVERSAL_PARAMETERS` in `traverse.cl`.
    struct SharedTraversalArgs<'a> {
        first: usize,
        end: usize,
        list: &'a Buffer,
        columns: usize,
        queries: &'a Buffer,
        k: usize,
        keys: &'a Buffer,
        rows: &'a Buffer,
        homes: &'a Buffer,
        cursors: &'a Buffer,
        counts: &'a Buffer,
        assignments: &'a Buffer,
        counters: &'a Buffer,
        upper_boxes: &'a Buffer,
        upper_lowest_rows: &'a Buffer,
        level_starts: &'a Buffer,
        depth: usize,
        top_leaf_bits: usize,
        first_node: usize,
        end_node: usize,
    }

    struct AssignBuffersArgs<'a> for c"assign_buffers" {
        shared: SharedTraversalArgs<'a>,
        at_home: bool,
    }

    struct TraverseArgs<'a> for c"traverse" {
        shared: SharedTraversalArgs<'a>,
        buffered: bool,
        leaf_limit: usize,
        mask: Option<&'a Buffer>,
        boxes: &'a Buffer,
        lowest_rows: &'a Buffer,
        coordinates: &'a Buffer,
        point_rows: &'a Buffer,
    }

    struct ScanArgs<'a> for c"scan" {
        first: usize,
        end: usize,
        columns: usize,
        queries: &'a Buffer,
        k: usize,
        keys: &'a Buffer,
        rows: &'a Buffer,
        mask: Option<&'a Buffer>,
        coordinates: &'a Buffer,
        point_rows: &'a Buffer,
        first_leaf: usize,
        end_leaf: usize,
    }
}

//! The arguments of each kernel in `kernels/`.

use std::ffi::CStr;

#[cfg(test)]
use super::driver::ParameterKind;
use super::driver::{Argument, Arguments, Buffer, KernelArguments};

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

    struct SumBlocksArgs<'a> for c"sum_blocks" {
        buffers: usize,
        block: usize,
        counts: &'a Buffer,
        starts: &'a Buffer,
    }

    struct SumCountsArgs<'a> for c"sum_counts" {
        buffers: usize,
        block: usize,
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

    /// `QUERY_PARAMETERS` in `candidate.cl`.
    struct QueryArgs<'a> {
        first: usize,
        end: usize,
        columns: usize,
        queries: &'a Buffer,
        sides: &'a Buffer,
        k: usize,
        keys: &'a Buffer,
        rows: &'a Buffer,
        limits: &'a Buffer,
    }

    /// `TRAVERSAL_PARAMETERS` in `upper_tree.cl`.
    struct TraversalArgs<'a> {
        query: QueryArgs<'a>,
        list: &'a Buffer,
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
        traversal: TraversalArgs<'a>,
        at_home: bool,
    }

    struct TraverseArgs<'a> for c"traverse" {
        traversal: TraversalArgs<'a>,
        buffered: bool,
        leaf_limit: usize,
        mask: Option<&'a Buffer>,
        boxes: &'a Buffer,
        lowest_rows: &'a Buffer,
        coordinates: &'a Buffer,
        point_rows: &'a Buffer,
    }

    struct TraverseSharedArgs<'a> for c"traverse_shared" {
        same: TraverseArgs<'a>,
    }

    struct SortTopKArgs<'a> for c"sort_top_k" {
        first: usize,
        end: usize,
        k: usize,
        keys: &'a Buffer,
        rows: &'a Buffer,
        first_pop: usize,
        end_pop: usize,
    }

    struct ScanArgs<'a> for c"scan" {
        query: QueryArgs<'a>,
        mask: Option<&'a Buffer>,
        coordinates: &'a Buffer,
        point_rows: &'a Buffer,
        first_leaf: usize,
        end_leaf: usize,
    }
}

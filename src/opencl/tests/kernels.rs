//! The host's argument structs against the kernels' parameter lists. This needs no device.

use std::collections::BTreeMap;

use crate::opencl::driver::ParameterKind;
use crate::opencl::kernels::{ProgramKey, ProgramKind, declared};

/// The source of every program, with `TRAVERSAL_PARAMETERS` expanded.
fn source() -> String {
    let kinds = [
        ProgramKind::Common,
        ProgramKind::Traverse,
        ProgramKind::Scan,
    ];
    let sources = kinds.map(|kind| ProgramKey::new::<f32>(kind, 1, 1).source());
    let source = sources.concat().replace("\\\n", " ");
    let (_, definition) = source.split_once("#define TRAVERSAL_PARAMETERS").unwrap();
    source.replace("TRAVERSAL_PARAMETERS", definition.lines().next().unwrap())
}

fn parameter(declaration: &str) -> (&str, ParameterKind) {
    match (
        declaration.split_once('*'),
        declaration.trim().strip_prefix("uint "),
    ) {
        (Some((_, name)), _) => (name, ParameterKind::Pointer),
        (None, Some(name)) => (name, ParameterKind::Uint),
        (None, None) => panic!("the host cannot pass `{declaration}`"),
    }
}

#[test]
fn every_kernel_has_a_struct_with_the_same_names_order_and_kinds() {
    let (source, mut in_source) = (source(), BTreeMap::new());
    for kernel in source.split("\nkernel void ").skip(1) {
        let (name, rest) = kernel.split_once('(').unwrap();
        let (list, _) = rest.split_once(')').unwrap();
        in_source.insert(name, list.split(',').map(parameter).collect::<Vec<_>>());
    }
    for (name, on_host) in declared() {
        let name = name.to_str().unwrap();
        assert_eq!(in_source.remove(name), Some(on_host), "{name}");
    }
    assert!(in_source.is_empty(), "no struct for {in_source:?}");
}

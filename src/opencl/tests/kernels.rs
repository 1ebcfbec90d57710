//! The host's argument structs against the kernels' parameter lists. This needs no device.

use std::collections::BTreeMap;

use crate::opencl::driver::ParameterKind;
use crate::opencl::kernels::declared;
use crate::opencl::programs::ProgramKey;

/// The source of a program of each kind, with the lists of parameters expanded.
fn source() -> String {
    let mut kinds = BTreeMap::new();
    for key in ProgramKey::all_for_gpus() {
        kinds.insert((key.kind, key.collector), key);
    }
    let source: String = kinds.into_values().map(ProgramKey::source).collect();
    let mut source = source
        .replace("\\\n", " ")
        .replace("WITH_32_LANES void", "void");
    for name in ["TRAVERSAL", "QUERY", "CHUNK"].map(|name| format!("{name}_PARAMETERS")) {
        let (_, definition) = source.split_once(&format!("#define {name}")).unwrap();
        source = source.replace(&name, definition.lines().next().unwrap());
    }
    source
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

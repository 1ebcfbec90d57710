//! Imports go one way: a folder uses only those below it, and no folder has a circle inside.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Lowest first. Folders in one layer do not know each other.
const LAYERS: [&[&str]; 10] = [
    &["support"],
    &["metric"],
    &["tree"],
    &["query"],
    &["cpu", "opencl"],
    &["analysis"],
    &["plan"],
    &["index"],
    &["graph"],
    &["ffi"],
];

type Module = Vec<String>;

/// The code of every module, without tests and comments.
fn sources(path: &Path, module: Module, found: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(path).unwrap() {
        let path = entry.unwrap().path();
        let (name, mut inner) = (path.file_stem().unwrap().to_str().unwrap(), module.clone());
        inner.extend((name != "mod").then(|| name.to_owned()));
        if path.is_dir() && name != "tests" {
            sources(&path, inner, found);
        } else if path.is_file() && name != "lib" {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
            found.insert(inner, lines.collect::<Vec<_>>().join("\n"));
        }
    }
}

/// The full paths that `code` names through `crate::` or `super::`, up to any brace and within it.
fn paths(module: &Module, code: &str) -> Vec<Module> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let starts = (code.match_indices("crate::")).chain(code.match_indices("super::"));
    let mut found = vec![];
    for (start, _) in starts.filter(|&(start, _)| !code[..start].ends_with("::")) {
        let end = start + code[start..].find(|c| !is_name(c) && c != ':').unwrap();
        let mut path = module.clone();
        for name in code[start..end].split("::").filter(|name| !name.is_empty()) {
            match name {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                _ => path.push(name.into()),
            }
        }
        match code[end..].strip_prefix('{') {
            None => found.push(path),
            Some(list) => {
                for item in list[..list.find('}').unwrap()].split(',') {
                    let name = item.trim().split(|c| !is_name(c)).next().unwrap();
                    found.push([&path[..], &[name.into()]].concat());
                }
            }
        }
    }
    found
}

/// Each pair of a module and another that it uses, both cut off after the first name that differs.
fn imports() -> BTreeSet<(Module, Module)> {
    let mut modules = BTreeMap::new();
    sources(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        vec![],
        &mut modules,
    );
    let mut edges = BTreeSet::new();
    for (from, code) in &modules {
        for to in paths(from, code) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            if shared < from.len().min(to.len()) && modules.contains_key(&to[..=shared]) {
                edges.insert((from[..=shared].to_vec(), to[..=shared].to_vec()));
            } else if shared == 0 && from[0] != "ffi" {
                panic!("{from:?} uses {to:?} through the crate's root, which hides its layer");
            }
        }
    }
    edges
}

#[test]
fn a_folder_uses_only_those_below_it_and_the_c_interface_only_the_public_api() {
    let layer = |module: &Module| {
        let found = LAYERS.iter().position(|names| names.contains(&&*module[0]));
        found.unwrap_or_else(|| panic!("{module:?} has no layer"))
    };
    let edges = Vec::from_iter(imports().into_iter().filter(|(from, _)| from.len() == 1));
    assert!(edges.len() > 20, "only {edges:?} were found");
    for (from, to) in edges {
        assert!(
            layer(&to) < layer(&from) && from[0] != "ffi",
            "{from:?} uses {to:?}"
        );
    }
}

#[test]
fn no_folder_has_a_circle() {
    let mut edges = imports();
    assert!(edges.len() > 150, "only {edges:?} were found");
    // An edge to a module that uses nothing is in no circle. Only circles survive their removal.
    loop {
        let (before, users) = (
            edges.len(),
            BTreeSet::from_iter(edges.iter().map(|e| e.0.clone())),
        );
        edges.retain(|(_, to)| users.contains(to));
        if edges.len() == before {
            break;
        }
    }
    assert!(edges.is_empty(), "{edges:#?}");
}

//! Permissions, links, and paths that are no regular file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::{sample, to_bytes};
use crate::tests::support::cpu;
use crate::{Error, Index};

fn index() -> Index<f32> {
    sample().index(&cpu())
}

#[test]
fn a_new_file_obeys_the_umask_and_a_replaced_one_keeps_its_permissions() {
    let folder = tempfile::tempdir().unwrap();
    let [path, ordinary] = ["index", "ordinary"].map(|name| folder.path().join(name));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    index().save(&path).unwrap();
    fs::write(&ordinary, "").unwrap();
    assert_eq!(mode(&path), mode(&ordinary));
    for old in [0o600, 0o666, 0o440] {
        fs::set_permissions(&path, fs::Permissions::from_mode(old)).unwrap();
        index().save(&path).unwrap();
        assert_eq!(mode(&path), old);
    }
}

#[test]
fn saving_through_links_makes_or_replaces_the_linked_file() {
    let (folder, index) = (tempfile::tempdir().unwrap(), index());
    let [outer, inner, target] =
        ["outer", "deep/inner", "deep/target"].map(|name| folder.path().join(name));
    fs::create_dir(folder.path().join("deep")).unwrap();
    symlink("deep/inner", &outer).unwrap();
    symlink("target", &inner).unwrap();
    for _absent_then_present in 0..2 {
        index.save(&outer).unwrap();
        assert!(outer.is_symlink() && inner.is_symlink());
        assert!(fs::read(&target).unwrap() == to_bytes(&index));
        fs::write(&target, "old").unwrap();
    }
}

#[test]
fn an_unusable_path_is_named_with_the_systems_error_number() {
    let folder = tempfile::tempdir().unwrap();
    let place = |name| folder.path().join(name);
    fs::write(place("file"), "").unwrap();
    fs::create_dir(place("folder")).unwrap();
    symlink("cycle", place("cycle")).unwrap();
    let made = std::process::Command::new("mkfifo")
        .arg(place("pipe"))
        .status();
    assert!(made.unwrap().success());
    for (name, expected) in [
        ("absent/index", Some(libc::ENOENT)),
        ("file/index", Some(libc::ENOTDIR)),
        ("folder", Some(libc::EISDIR)),
        ("cycle", Some(libc::ELOOP)),
        ("pipe", None),
    ] {
        for error in [
            index().save(place(name)).err(),
            Index::<f32>::load(place(name), &cpu()).err(),
        ] {
            let Some(Error::Io { message, code }) = error else {
                panic!("{name}: {error:?}");
            };
            assert!(
                message.contains(name) && code == expected,
                "{message}: {code:?}"
            );
        }
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 4);
}

//! Replaces a file in one step, so that a reader finds the old contents or the new and nothing else.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// Gives `path` the contents that `write` makes. After a failure its folder is as it was.
pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let old_permissions = match regular_file(path) {
        Ok(old) => Some(old.permissions()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // It is the linked file that is replaced, or made. A cycle of links has failed above.
    let mut path = std::path::absolute(path)?;
    while let Ok(target) = fs::read_link(&path) {
        path.pop();
        path.push(target);
    }
    let folder = path.parent().unwrap_or(&path);

    // Never more open than the old file, not even while it is still empty.
    let mode = old_permissions.as_ref().map_or(0o666, PermissionsExt::mode);
    // `tempfile_in` would hide the system's error number.
    let create = |name: &Path| {
        File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(name)
    };
    let mut new = tempfile::Builder::new().make_in(folder, create)?;
    if let Some(permissions) = old_permissions {
        // Undoes the umask. A file system without permissions refuses, and loses nothing by it.
        let _ = new.as_file().set_permissions(permissions);
    }
    write(new.as_file_mut())?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    // Makes the new name outlast a power cut, where the folder allows it.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Fails for a folder, a pipe or a device.
pub(super) fn regular_file(path: &Path) -> io::Result<Metadata> {
    match path.metadata()? {
        found if found.is_file() => Ok(found),
        found if found.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR)),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_full_disk_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("index");
        fs::write(&path, "old").unwrap();
        let outcome = replace(&path, |file| {
            file.write_all(b"half of the new")?;
            assert_eq!(fs::read(&path)?, b"old");
            Err(ErrorKind::StorageFull.into())
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

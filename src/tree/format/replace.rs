//! Replaces a file in one step, so that a reader finds the old contents or the new and nothing else.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;

/// Gives `path` the contents that `write` makes. After a failure its folder is as it was.
pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let old = match regular_file(path) {
        Ok(old) => Some(old),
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

    // `tempfile_in` would hide the system's error number.
    let mut new = tempfile::Builder::new().make_in(folder, |name| create(name, old.as_ref()))?;
    write(new.as_file_mut())?;
    new.as_file().sync_all()?;
    // On Windows `persist` refuses a long path, and a file that someone has open.
    fs::rename(new.path(), &path)?;
    new.disable_cleanup(true);
    // Makes the new name outlast a power cut, where the folder allows it.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// A new file with the old one's permissions, and never more open, not even while it is empty.
#[cfg(unix)]
fn create(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(old.map_or(0o666, Metadata::mode))
        .open(path)?;
    if let Some(old) = old {
        // Undoes the umask. A file system without permissions refuses, and loses nothing by it.
        let _ = file.set_permissions(old.permissions());
    }
    Ok(file)
}

/// A new file, which inherits its folder's permissions.
#[cfg(windows)]
fn create(path: &Path, _old: Option<&Metadata>) -> io::Result<File> {
    File::create_new(path)
}

/// Fails for a folder, a pipe or a device.
pub(super) fn regular_file(path: &Path) -> io::Result<Metadata> {
    match path.metadata()? {
        found if found.is_file() => Ok(found),
        found if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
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

//! Replaces a file in one step, so that a reader finds the old contents or the new and nothing else.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::Path;

use tempfile::TempPath;

/// Gives `path` the contents that `write` makes. After a failure its folder is as it was.
pub(super) fn replace(path: &Path, write: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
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

    let fill = |file: &mut File| write(file).and_then(|()| file.sync_all());
    let mut new = match write_then_name(folder, old.as_ref(), fill)? {
        Some(new) => new,
        None => name_then_write(folder, old.as_ref(), fill)?,
    };
    // On Windows `persist` refuses a long path, and a file that someone has open.
    fs::rename(&new, &path)?;
    new.disable_cleanup(true);
    // Makes the new name outlast a power cut, where the folder allows it.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// The system deletes a file without a name even if the process is killed. It is `None` if the
/// system cannot make such a file here, or cannot name it.
#[cfg(target_os = "linux")]
fn write_then_name(
    folder: &Path,
    old: Option<&Metadata>,
    write: impl Fn(&mut File) -> io::Result<()>,
) -> io::Result<Option<TempPath>> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    use rustix::fs::{AtFlags, CWD, linkat};

    let Ok(mut file) = create(File::options().custom_flags(libc::O_TMPFILE), folder, old) else {
        return Ok(None);
    };
    write(&mut file)?;
    // Linking the descriptor itself takes a privilege.
    let source = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link = |name: &Path| Ok(linkat(CWD, &source, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    let named = tempfile::Builder::new().make_in(folder, link);
    Ok(named.ok().map(|named| named.into_temp_path()))
}

#[cfg(not(target_os = "linux"))]
fn write_then_name(
    _folder: &Path,
    _old: Option<&Metadata>,
    _write: impl Fn(&mut File) -> io::Result<()>,
) -> io::Result<Option<TempPath>> {
    Ok(None)
}

fn name_then_write(
    folder: &Path,
    old: Option<&Metadata>,
    write: impl Fn(&mut File) -> io::Result<()>,
) -> io::Result<TempPath> {
    // `tempfile_in` would hide the system's error number.
    let create = |name: &Path| create(File::options().create_new(true), name, old);
    let mut new = tempfile::Builder::new().make_in(folder, create)?;
    write(new.as_file_mut())?;
    Ok(new.into_temp_path())
}

/// A new file with the old one's permissions, and never more open, not even while it is empty.
#[cfg(unix)]
fn create(options: &mut OpenOptions, path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    let mode = old.map_or(0o666, Metadata::mode);
    let file = options.write(true).mode(mode).open(path)?;
    if let Some(old) = old {
        // Undoes the umask. A file system without permissions refuses, and loses nothing by it.
        let _ = file.set_permissions(old.permissions());
    }
    Ok(file)
}

/// A new file, which inherits its folder's permissions.
#[cfg(windows)]
fn create(options: &mut OpenOptions, path: &Path, _old: Option<&Metadata>) -> io::Result<File> {
    options.write(true).open(path)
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

    #[test]
    #[cfg(target_os = "linux")]
    fn a_kill_while_writing_would_leave_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("index");
        let write = |file: &mut File| {
            assert_eq!(fs::read_dir(&folder)?.count(), 0);
            file.write_all(b"new")
        };
        replace(&path, write).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_is_named_first_stays_only_if_it_is_complete() {
        let folder = tempfile::tempdir().unwrap();
        let write = |file: &mut File| file.write_all(b"new");
        let new = name_then_write(folder.path(), None, write).unwrap();
        assert_eq!(fs::read(&new).unwrap(), b"new");
        let fail = |_: &mut File| Err(ErrorKind::StorageFull.into());
        assert!(name_then_write(folder.path(), None, fail).is_err());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

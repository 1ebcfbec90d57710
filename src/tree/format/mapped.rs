//! Notices that a mapped file has changed, before a search reads wrong points or a missing page.
//!
//! ```text
//! another length or header:    it has changed
//! the same time of writing:    it has not
//! or else the checksum decides, once for each new time
//! ```
//!
//! 1. It asks the open file and not its name, so a rename over it or a deletion goes unnoticed.
//! 2. The header holds the checksum, so it tells apart two files of one length and one time.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use zerocopy::IntoBytes;

use super::header::Header;
use crate::support::error::{Error, Result};
use crate::support::memory::Bytes;
use crate::support::progress::Progress;

pub(crate) struct MappedFile {
    file: File,
    path: PathBuf,
    header: Header,
    bytes: Arc<Bytes>,
    /// The last time of writing at which the contents were right.
    written: AtomicU64,
    has_changed: AtomicBool,
}

impl MappedFile {
    pub(super) fn new(
        file: File,
        path: &Path,
        header: Header,
        bytes: Arc<Bytes>,
    ) -> io::Result<Self> {
        Ok(Self {
            written: time_of_writing(&file.metadata()?).into(),
            file,
            path: path.into(),
            header,
            bytes,
            has_changed: false.into(),
        })
    }

    /// Fails from the first time that it finds the file changed.
    pub fn check(&self) -> Result<()> {
        if !self.has_changed.load(Relaxed) && self.is_intact()? {
            return Ok(());
        }
        self.has_changed.store(true, Relaxed);
        let cause = "the file was overwritten or truncated while it was mapped; load it again";
        Err(Error::io("read", &self.path, &io::Error::other(cause)))
    }

    fn is_intact(&self) -> Result<bool> {
        let now = (self.file.metadata()).map_err(|error| Error::io("read", &self.path, &error))?;
        // The length comes first: reading beyond the end of the file kills the process.
        if now.len() != self.bytes.len() as u64 || !self.bytes.starts_with(self.header.as_bytes()) {
            return Ok(false);
        }
        let written = time_of_writing(&now);
        if written != self.written.load(Relaxed) {
            if !self
                .header
                .has_checksum_of(&self.bytes, &Progress::default())?
            {
                return Ok(false);
            }
            self.written.store(written, Relaxed);
        }
        Ok(true)
    }
}

/// In nanoseconds from 1970, in either direction. It is only tested for equality.
fn time_of_writing(metadata: &Metadata) -> u64 {
    let time = metadata.modified().unwrap_or(UNIX_EPOCH);
    let span = time.duration_since(UNIX_EPOCH);
    span.unwrap_or_else(|before| before.duration()).as_nanos() as u64
}

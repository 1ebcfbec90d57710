//! The header of a saved index, and where its sections lie.

use std::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::support::error::{Error, MAX_COLUMNS, MAX_POINTS, Result};
use crate::support::progress::Progress;
use crate::tree::layout::{LEAF, leaves_for};

const _: () = assert!(cfg!(target_endian = "little"), "files are used in place");

pub(super) const MAGIC: [u8; 8] = *b"BKDTREE\0";
const NEWEST_VERSION: u32 = 2;
pub(super) const ALIGNMENT: usize = 64;
/// Bytes that are checksummed or written between two checks for cancellation.
pub(super) const AT_ONCE: usize = 16 << 20;
/// The checksum covers everything from here on.
pub(super) const CHECKED_FROM: usize = 16;
const MAX_SECTIONS: u64 = 1024;

/// The sections that every file starts with. Version 1 has no others, and no table of them.
pub(super) const TREE_SECTIONS: [&str; 5] = [
    "sides",
    "coordinates",
    "rows",
    "split values",
    "split columns",
];
pub(super) const SKIPPED_ROWS: &str = "skipped rows";
pub(super) const EXACT_SIDES: &str = "exact sides";

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    pub magic: [u8; 8],
    pub version: u32,
    pub checksum: u32,
    pub float_bytes: u32,
    pub metric: u32,
    pub points: u64,
    pub columns: u64,
    /// The entries of the table and the length of the file. Both are 0 in version 1.
    pub sections: u64,
    pub length: u64,
    pub zero: u64,
}

/// One line of the table of sections.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(super) struct Entry {
    name: [u8; 24],
    length: u64,
}

impl Entry {
    pub fn new(name: &str, length: usize) -> Self {
        let mut padded = [0; 24];
        padded[..name.len()].copy_from_slice(name.as_bytes());
        Self {
            name: padded,
            length: length as u64,
        }
    }

    fn name(&self) -> String {
        let name = String::from_utf8_lossy(&self.name);
        name.trim_end_matches('\0').into()
    }
}

pub(crate) fn altered(cause: &str) -> Error {
    Error::Format(format!("it was altered: {cause}"))
}

impl Header {
    pub fn has_checksum_of(&self, file: &[u8], progress: &Progress) -> Result<bool> {
        let mut checksum = crc32fast::Hasher::new();
        for piece in file[CHECKED_FROM..].chunks(AT_ONCE) {
            progress.check()?;
            checksum.update(piece);
        }
        Ok(checksum.finalize() == self.checksum)
    }

    /// Checks all that can be checked without the rest of a file of `length` bytes.
    pub fn parse(start: &[u8], length: u64) -> Result<Self> {
        let fail = |cause: String| Err(Error::Format(cause));
        if start.iter().zip(&MAGIC).any(|(a, b)| a != b) {
            return fail("it is another kind of file, or its start was altered".into());
        }
        let Ok((header, _)) = Self::read_from_prefix(start) else {
            return fail(format!("it is truncated to {length} bytes"));
        };
        let fits_version = match header.version {
            0 => false,
            1 => header.points > 0 && (header.sections, header.length) == (0, 0),
            2 => (TREE_SECTIONS.len() as u64..=MAX_SECTIONS).contains(&header.sections),
            version => {
                return fail(format!(
                    "its format version {version} is newer than this library's, {NEWEST_VERSION}; upgrade to open it"
                ));
            }
        };
        let is_valid = fits_version
            && [4, 8].contains(&header.float_bytes)
            && header.points <= MAX_POINTS as u64
            && (1..=MAX_COLUMNS as u64).contains(&header.columns)
            && header.zero == 0;
        if !is_valid {
            return fail("its header was altered".into());
        }
        match header.file_length() as u64 {
            end if end > length => fail(format!(
                "it is truncated or altered: {length} of {end} bytes"
            )),
            end if end < length => {
                fail(format!("it was altered: {length} bytes in place of {end}"))
            }
            _ => Ok(header),
        }
    }

    pub fn file_length(&self) -> usize {
        match self.version {
            1 => self.ranges(&self.tree_entries())[TREE_SECTIONS.len() - 1].end,
            _ => self.length as usize,
        }
    }

    pub fn tree_entries(&self) -> [Entry; 5] {
        let (float, columns) = (self.float_bytes as usize, self.columns as usize);
        let leaves = leaves_for(self.points as usize);
        let lengths = [
            columns * float,
            leaves * LEAF * columns * float,
            leaves * LEAF * 4,
            leaves * float,
            leaves * 2,
        ];
        std::array::from_fn(|section| Entry::new(TREE_SECTIONS[section], lengths[section]))
    }

    /// Where sections of these lengths lie. A forged length saturates, and so ends beyond any file.
    pub fn ranges(&self, entries: &[Entry]) -> Vec<Range<usize>> {
        let mut end = size_of::<Self>() + self.sections as usize * size_of::<Entry>();
        let next = |entry: &Entry| {
            let start = end.checked_next_multiple_of(ALIGNMENT).unwrap_or(end);
            end = start.saturating_add(entry.length as usize);
            start..end
        };
        entries.iter().map(next).collect()
    }

    /// The name and the bytes of each section of a whole `file`, starting with [`TREE_SECTIONS`].
    pub fn sections(&self, file: &[u8]) -> Result<Vec<(String, Range<usize>)>> {
        let (of_tree, after_header) = (self.tree_entries(), &file[size_of::<Self>()..]);
        let table = <[Entry]>::ref_from_prefix_with_elems(after_header, self.sections as usize);
        let entries = match table {
            _ if self.version == 1 => &of_tree[..],
            Ok((entries, _)) => entries,
            Err(_) => return Err(altered("its table of sections is cut short")),
        };
        let ranges = self.ranges(entries);
        if !entries.as_bytes().starts_with(of_tree.as_bytes())
            || ranges[ranges.len() - 1].end != file.len()
        {
            return Err(altered("its sections do not fit its header"));
        }
        Ok(entries.iter().map(Entry::name).zip(ranges).collect())
    }
}

//! The saved form of a tree. `docs/file-format.md` describes it.
//!
//! A file holds the points in their order and the splits. The boxes are computed again on loading,
//! so whatever passes the checks here is searched in bounds and answered exactly.

mod replace;

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{LEAF, Recipe, Tree, audit, heap_place};
use crate::error::{Error, Result};
use crate::float::Real;
use crate::memory::{Array, Bytes, cast};
use crate::space::Space;
use crate::{MAX_COLUMNS, MAX_POINTS};
use replace::replace;

const _: () = assert!(cfg!(target_endian = "little"), "files are used in place");

const MAGIC: [u8; 8] = *b"BKDTREE\0";
const VERSION: u32 = 1;
const ALIGNMENT: usize = 64;
/// The checksum covers everything from here on.
const CHECKED_FROM: usize = 16;
/// Bytes between two looks at the progress handle; a mapped file comes from the disk meanwhile.
const CHECKED_AT_ONCE: usize = 16 << 20;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    checksum: u32,
    float_bytes: u32,
    space: u32,
    points: u64,
    columns: u64,
    zeros: [u64; 3],
}

impl Header {
    /// Checks all that can be checked without the rest of a file of `length` bytes.
    fn parse(start: &[u8], length: u64) -> Result<Self> {
        let refuse = |cause: String| Err(Error::Format(cause));
        if start.iter().zip(&MAGIC).any(|(a, b)| a != b) {
            return refuse("it is another kind of file, or its start was altered".into());
        }
        let Ok((header, _)) = Self::read_from_prefix(start) else {
            return refuse(format!("it is truncated to {length} bytes"));
        };
        if header.version > VERSION {
            let version = header.version;
            return refuse(format!(
                "its format version {version} is newer than this library's, {VERSION}; upgrade to open it"
            ));
        }
        let sound = header.version == VERSION
            && [4, 8].contains(&header.float_bytes)
            && (1..=MAX_POINTS as u64).contains(&header.points)
            && (1..=MAX_COLUMNS as u64).contains(&header.columns)
            && header.zeros == [0; 3];
        if !sound {
            return refuse("its header was altered".into());
        }
        match header.sections()[4].end as u64 {
            end if end > length => refuse(format!(
                "it is truncated or altered: {length} of {end} bytes"
            )),
            end if end < length => {
                refuse(format!("it was altered: {length} bytes in place of {end}"))
            }
            _ => Ok(header),
        }
    }

    /// The bytes of the sides, cells, rows, split values and split columns.
    fn sections(&self) -> [Range<usize>; 5] {
        let (float, columns) = (self.float_bytes as usize, self.columns as usize);
        let leaves = (self.points as usize).div_ceil(LEAF);
        let slots = leaves * LEAF;
        let mut end = size_of::<Self>();
        [
            columns * float,
            slots * columns * float,
            slots * 4,
            leaves * float,
            leaves * 2,
        ]
        .map(|length| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + length;
            start..end
        })
    }
}

impl<T: Real> Tree<T> {
    fn header(&self) -> Header {
        Header {
            magic: MAGIC,
            version: VERSION,
            checksum: 0,
            float_bytes: size_of::<T>() as u32,
            space: match self.space {
                Space::Open => 0,
                Space::Periodic(_) => 1,
                Space::Cosine => 2,
                Space::Haversine => 3,
            },
            points: self.points as u64,
            columns: self.columns as u64,
            zeros: [0; 3],
        }
    }

    pub fn saved_size(&self) -> usize {
        self.header().sections()[4].end
    }

    pub fn write(&self, into: &mut impl Write) -> io::Result<()> {
        let mut header = self.header();
        let mut sides = self.space.sides().to_vec();
        sides.resize(self.columns, T::ZERO);
        let (mut values, mut columns) = (vec![T::ZERO], vec![0]);
        for place in (1..self.leaves()).map(|leaf| heap_place(leaf, self.depth())) {
            values.push(self.split_values[place]);
            columns.push(self.split_columns[place]);
        }
        let sections = [
            sides.as_bytes(),
            self.cells.as_bytes(),
            self.rows.as_bytes(),
            values.as_bytes(),
            columns.as_bytes(),
        ];
        let (mut pieces, mut end) = (vec![], size_of::<Header>());
        for (bytes, section) in sections.into_iter().zip(header.sections()) {
            pieces.extend([&[0; ALIGNMENT][..section.start - end], bytes]);
            end = section.end;
        }
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&header.as_bytes()[CHECKED_FROM..]);
        pieces.iter().for_each(|piece| checksum.update(piece));
        header.checksum = checksum.finalize();
        into.write_all(header.as_bytes())?;
        pieces.iter().try_for_each(|piece| into.write_all(piece))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        replace(path, |file| self.write(file)).map_err(|error| Error::io("write", path, &error))
    }
}

/// The bytes of a saved tree of either float type, with a sound header.
pub(crate) struct Saved {
    header: Header,
    bytes: Bytes,
}

impl Saved {
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let header = Header::parse(bytes, bytes.len() as u64)?;
        let mut copy = Array::zeroed(bytes.len())?;
        copy.copy_from_slice(bytes);
        Ok(Self {
            header,
            bytes: Bytes::Owned(copy),
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (mut file, header) = open(path)?;
        let mut bytes = Array::zeroed(header.sections()[4].end)?;
        let read = file.rewind().and_then(|()| file.read_exact(&mut bytes));
        read.map_err(|error| Error::io("read", path, &error))?;
        Ok(Self {
            header,
            bytes: Bytes::Owned(bytes),
        })
    }

    /// Leaves the points in the file, which must then not be changed in place.
    pub fn map(path: &Path) -> Result<Self> {
        let (file, header) = open(path)?;
        let bytes = Bytes::map(&file, header.sections()[4].end);
        Ok(Self {
            header,
            bytes: bytes.map_err(|error| Error::io("map", path, &error))?,
        })
    }

    pub fn holds<T: Real>(&self) -> bool {
        self.header.float_bytes as usize == size_of::<T>()
    }

    pub fn into_tree<T: Real>(self, recipe: Recipe) -> Result<Tree<T>> {
        if !self.holds::<T>() {
            return Err(Error::Format(format!("its floats are not {}", T::NAME)));
        }
        let (header, bytes) = (self.header, Arc::new(self.bytes));
        let mut checksum = crc32fast::Hasher::new();
        for piece in bytes[CHECKED_FROM..].chunks(CHECKED_AT_ONCE) {
            recipe.progress.check()?;
            checksum.update(piece);
        }
        if checksum.finalize() != header.checksum {
            return Err(Error::Format(
                "it was altered or damaged: the checksum does not match".into(),
            ));
        }
        let altered = |cause: &str| Error::Format(format!("it was altered: {cause}"));
        let (points, columns) = (header.points as usize, header.columns as usize);
        let [sides, cells, rows, split_values, split_columns] = header.sections();
        let space = match header.space {
            0 => Space::Open,
            1 => Space::Periodic(cast(&bytes[sides]).to_vec()),
            2 => Space::Cosine,
            3 => Space::Haversine,
            _ => return Err(altered("its metric is unknown")),
        };
        if space.tree_columns(space.caller_columns(columns)).is_err() {
            return Err(altered("its metric does not fit its columns"));
        }
        let split_columns: &[u16] = cast(&bytes[split_columns]);
        if split_columns
            .iter()
            .any(|&column| usize::from(column) >= columns)
        {
            return Err(altered("a split names no column"));
        }
        let (cells, rows) = (Array::view(&bytes, cells), Array::view(&bytes, rows));
        if !audit::rows_are_sound(&rows, points)? {
            return Err(altered("its rows are not each point's once, in order"));
        }
        let has_tiny = audit::scan_cells(&cells, points, columns, &space);
        let has_tiny = has_tiny.ok_or_else(|| altered("a coordinate is out of range"))?;
        recipe.progress.check()?;
        let splits = (cast(&bytes[split_values]), split_columns);
        let tree = Tree::over_leaves(points, space, (cells, rows), splits, has_tiny, recipe)?;
        match audit::splits_are_true(&tree) {
            true => Ok(tree),
            false => Err(altered("a point lies on the wrong side of a split")),
        }
    }
}

fn open(path: &Path) -> Result<(File, Header)> {
    let mut start = vec![];
    // Looking first, because opening a pipe would wait for its writer.
    let opened = regular_file(path).and_then(|_| {
        let file = File::open(path)?;
        (&file)
            .take(size_of::<Header>() as u64)
            .read_to_end(&mut start)?;
        Ok((file.metadata()?.len(), file))
    });
    let (length, file) = opened.map_err(|error| Error::io("read", path, &error))?;
    Ok((file, Header::parse(&start, length)?))
}

fn regular_file(path: &Path) -> io::Result<Metadata> {
    match path.metadata()? {
        found if found.is_file() => Ok(found),
        found if found.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR)),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

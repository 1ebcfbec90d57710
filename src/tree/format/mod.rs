//! The saved form of a tree. `docs/file-format.md` describes it.
//!
//! A file holds the points in their order and the splits. The boxes are computed again on loading,
//! so whatever passes the checks here is searched in bounds and answered exactly.

mod audit;
mod replace;

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use self::replace::{regular_file, replace};
use super::build::BuildParameters;
use super::layout::{KdTree, LEAF, heap_position};
use crate::metric::{Formula, Metric};
use crate::support::error::{Error, MAX_COLUMNS, MAX_POINTS, Result};
use crate::support::float::{Float, Real};
use crate::support::memory::{Array, Bytes, cast};

const _: () = assert!(cfg!(target_endian = "little"), "files are used in place");

const MAGIC: [u8; 8] = *b"BKDTREE\0";
const VERSION: u32 = 1;
const ALIGNMENT: usize = 64;
/// The checksum covers everything from here on.
const CHECKED_FROM: usize = 16;
/// Bytes that are checksummed between two checks for cancellation.
const CHECKED_AT_ONCE: usize = 16 << 20;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    checksum: u32,
    float_bytes: u32,
    metric: u32,
    points: u64,
    columns: u64,
    zeros: [u64; 3],
}

impl Header {
    /// Checks all that can be checked without the rest of a file of `length` bytes.
    fn parse(start: &[u8], length: u64) -> Result<Self> {
        let fail = |cause: String| Err(Error::Format(cause));
        if start.iter().zip(&MAGIC).any(|(a, b)| a != b) {
            return fail("it is another kind of file, or its start was altered".into());
        }
        let Ok((header, _)) = Self::read_from_prefix(start) else {
            return fail(format!("it is truncated to {length} bytes"));
        };
        if header.version > VERSION {
            let version = header.version;
            return fail(format!(
                "its format version {version} is newer than this library's, {VERSION}; upgrade to open it"
            ));
        }
        let is_valid = header.version == VERSION
            && [4, 8].contains(&header.float_bytes)
            && (1..=MAX_POINTS as u64).contains(&header.points)
            && (1..=MAX_COLUMNS as u64).contains(&header.columns)
            && header.zeros == [0; 3];
        if !is_valid {
            return fail("its header was altered".into());
        }
        match header.sections()[4].end as u64 {
            end if end > length => fail(format!(
                "it is truncated or altered: {length} of {end} bytes"
            )),
            end if end < length => {
                fail(format!("it was altered: {length} bytes in place of {end}"))
            }
            _ => Ok(header),
        }
    }

    /// The bytes of the sides, coordinates, rows, split values and split columns.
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

impl<T: Real> KdTree<T> {
    fn header(&self) -> Header {
        Header {
            magic: MAGIC,
            version: VERSION,
            checksum: 0,
            float_bytes: size_of::<T>() as u32,
            metric: match self.metric.formula() {
                Formula::Cosine => 2,
                Formula::Haversine => 3,
                _ => u32::from(!self.metric.box_sides().is_empty()),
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
        let sides = self.metric.box_sides().iter();
        let mut sides: Vec<_> = sides.map(|&side| T::narrow(side)).collect();
        sides.resize(self.columns, T::ZERO);
        let (mut values, mut columns) = (vec![T::ZERO], vec![0]);
        for position in (1..self.leaves()).map(|leaf| heap_position(leaf, self.depth())) {
            values.push(self.split_values[position]);
            columns.push(self.split_columns[position]);
        }
        let sections = [
            sides.as_bytes(),
            self.coordinates.as_bytes(),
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

/// The bytes of a saved index of either float type, whose header has been checked.
///
/// [`IndexBuilder::open`](crate::IndexBuilder::open) checks the rest and makes it an index.
///
/// ```
/// use bufferkdtree::{Index, SavedIndex};
///
/// let mut bytes = vec![];
/// Index::new(&[[0.0f32], [5.0]])?.write_to(&mut bytes)?;
///
/// let saved = SavedIndex::from_bytes(&bytes)?;
/// assert!(saved.holds::<f32>());
/// let index: Index<f32> = Index::builder().open(saved)?;
/// assert_eq!(index.points(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SavedIndex {
    header: Header,
    bytes: Bytes,
}

impl fmt::Debug for SavedIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SavedIndex({} bytes)", self.bytes.len())
    }
}

impl SavedIndex {
    /// Copies what [`Index::write_to`](crate::Index::write_to) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let header = Header::parse(bytes, bytes.len() as u64)?;
        let mut copy = Array::zeroed(bytes.len())?;
        copy.copy_from_slice(bytes);
        Ok(Self {
            header,
            bytes: Bytes::Owned(copy),
        })
    }

    /// Reads a file into memory.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (mut file, header) = open(path)?;
        let mut bytes = Array::zeroed(header.sections()[4].end)?;
        let read = file.rewind().and_then(|()| file.read_exact(&mut bytes));
        read.map_err(|error| Error::io("read", path, &error))?;
        Ok(Self {
            header,
            bytes: Bytes::Owned(bytes),
        })
    }

    /// Maps a file, so that the points stay in it and processes share them.
    ///
    /// # Safety
    /// Nobody changes or shortens the file in place until this value, or the index made from it, is
    /// dropped. The file may be deleted, or replaced by [`Index::save`](crate::Index::save).
    #[allow(unsafe_code)]
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (file, header) = open(path)?;
        // SAFETY: the caller promises that the file stays as it is.
        let bytes = unsafe { Bytes::map(&file, header.sections()[4].end) };
        Ok(Self {
            header,
            bytes: bytes.map_err(|error| Error::io("map", path, &error))?,
        })
    }

    /// Whether its float type is `T`.
    pub fn holds<T: Float>(&self) -> bool {
        self.header.float_bytes as usize == size_of::<T>()
    }

    pub(crate) fn into_tree<T: Float>(self, parameters: BuildParameters) -> Result<KdTree<T>> {
        if !self.holds::<T>() {
            return Err(Error::Format(format!("its floats are not {}", T::NAME)));
        }
        let (header, bytes) = (self.header, Arc::new(self.bytes));
        let mut checksum = crc32fast::Hasher::new();
        for piece in bytes[CHECKED_FROM..].chunks(CHECKED_AT_ONCE) {
            parameters.progress.check()?;
            checksum.update(piece);
        }
        if checksum.finalize() != header.checksum {
            return Err(Error::Format(
                "it was altered or damaged: the checksum does not match".into(),
            ));
        }
        let altered = |cause: &str| Error::Format(format!("it was altered: {cause}"));
        let (points, columns) = (header.points as usize, header.columns as usize);
        let [sides, coordinates, rows, split_values, split_columns] = header.sections();
        let metric = match header.metric {
            0 => Metric::minkowski(),
            1 => Metric::periodic(cast::<u8, T>(&bytes[sides]).iter().map(|side| side.widen())),
            2 => Metric::cosine(),
            3 => Metric::haversine(),
            _ => return Err(altered("its metric is unknown")),
        };
        let input_columns = metric.input_columns(columns);
        let metric = (metric.fit::<T>(input_columns))
            .map_err(|_| altered("its metric does not fit its columns"))?;
        let split_columns: &[u16] = cast(&bytes[split_columns]);
        if split_columns
            .iter()
            .any(|&column| usize::from(column) >= columns)
        {
            return Err(altered("a split names no column"));
        }
        let (coordinates, rows) = (Array::view(&bytes, coordinates), Array::view(&bytes, rows));
        if !audit::rows_are_valid(&rows, points)? {
            return Err(altered("its rows are not each point's once, in order"));
        }
        let has_tiny = audit::check_coordinates(&coordinates, points, columns, &metric);
        let has_tiny = has_tiny.ok_or_else(|| altered("a coordinate is out of range"))?;
        parameters.progress.check()?;
        let splits = (cast(&bytes[split_values]), split_columns);
        let tree = KdTree::over_leaves(
            points,
            metric,
            (coordinates, rows),
            splits,
            has_tiny,
            parameters,
        )?;
        match audit::splits_are_valid(&tree) {
            true => Ok(tree),
            false => Err(altered("a point lies on the wrong side of a split")),
        }
    }
}

fn open(path: &Path) -> Result<(File, Header)> {
    let mut start = vec![];
    // The type is checked first, because opening a pipe would wait for its writer.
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

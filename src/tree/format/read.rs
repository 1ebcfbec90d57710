//! Reading and checking a saved tree.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::audit;
use super::header::{EXACT_SIDES, Header, SKIPPED_ROWS, TREE_SECTIONS, altered};
use super::mapped::MappedFile;
use super::metric::read_metric;
use super::replace::regular_file;
use crate::metric::Metric;
use crate::support::error::{Error, Result};
use crate::support::float::{Float, Real};
use crate::support::memory::{Array, Bytes, Plain, cast, collect_vec};
use crate::tree::build::BuildParameters;
use crate::tree::layout::KdTree;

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
    bytes: Arc<Bytes>,
    pub(crate) mapped: Option<Arc<MappedFile>>,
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
        Ok(Self {
            header,
            bytes: Arc::new(Bytes::Owned(Array::copy_of(bytes)?)),
            mapped: None,
        })
    }

    /// Reads a file into memory.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (mut file, header) = open(path)?;
        let mut bytes = Array::zeroed(header.file_length())?;
        let read = file.rewind().and_then(|()| file.read_exact(&mut bytes));
        read.map_err(|error| Error::io("read", path, &error))?;
        Ok(Self {
            header,
            bytes: Arc::new(Bytes::Owned(bytes)),
            mapped: None,
        })
    }

    /// Maps a file, so that the points stay in it and processes share them.
    ///
    /// The file stays open. It may be deleted, or replaced by [`Index::save`](crate::Index::save). Once
    /// it is overwritten or shortened, calls fail as [`Index::check_file`](crate::Index::check_file) does.
    ///
    /// # Safety
    /// Nobody changes or shortens the file in place during a call on this value, or on the index
    /// made from it.
    #[allow(unsafe_code)]
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (file, header) = open(path)?;
        let failed = |error| Error::io("map", path, &error);
        // SAFETY: the caller promises that the file stays as it is during a call, and each call
        // checks it first.
        let bytes = Arc::new(unsafe { Bytes::map(&file, header.file_length()) }.map_err(failed)?);
        let mapped = MappedFile::new(file, path, header, bytes.clone()).map_err(failed)?;
        Ok(Self {
            header,
            bytes,
            mapped: Some(Arc::new(mapped)),
        })
    }

    /// Whether its float type is `T`.
    pub fn holds<T: Float>(&self) -> bool {
        self.header.float_bytes as usize == size_of::<T>()
    }

    pub(crate) fn into_tree<T: Float>(
        self,
        parameters: BuildParameters,
    ) -> Result<(KdTree<T>, MoreSections)> {
        if !self.holds::<T>() {
            return Err(Error::Format(format!("its floats are not {}", T::NAME)));
        }
        let Self {
            header,
            bytes,
            mapped,
        } = self;
        if let Some(file) = mapped {
            file.check()?;
        }
        if !header.has_checksum_of(&bytes, parameters.progress)? {
            return Err(Error::Format(
                "it was altered or damaged: the checksum does not match".into(),
            ));
        }
        let (points, columns) = (header.points as usize, header.columns as usize);
        let mut sections = header.sections(&bytes)?;
        let mut more = MoreSections {
            bytes: bytes.clone(),
            sections: sections.split_off(TREE_SECTIONS.len()),
        };
        let [sides, coordinates, rows, split_values, split_columns] =
            std::array::from_fn(|section| sections[section].1.clone());
        let skipped = more.take::<u32>(SKIPPED_ROWS)?;
        let skipped = collect_vec(skipped.as_deref().unwrap_or_default().iter().copied())?;
        let metric = match header.metric {
            0 => Metric::minkowski(),
            1 => periodic::<T>(cast(&bytes[sides]), more.take(EXACT_SIDES)?.as_deref())?,
            2 => Metric::cosine(),
            3 => Metric::haversine(),
            _ => return Err(altered("its metric is unknown")),
        };
        let metric = read_metric(metric, |name| {
            Ok(more.take(name)?.map(|values| values.to_vec()))
        })?;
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
        if !audit::rows_are_valid(&rows, points, &skipped)? {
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
            true => Ok((KdTree { skipped, ..tree }, more)),
            false => Err(altered("a point lies on the wrong side of a split")),
        }
    }
}

fn periodic<T: Real>(sides: &[T], exact: Option<&[f64]>) -> Result<Metric> {
    let Some(exact) = exact else {
        return Ok(Metric::periodic(sides.iter().map(|side| side.widen())));
    };
    match (exact.iter().map(|&side| T::narrow(side))).eq(sides.iter().copied()) {
        true => Ok(Metric::periodic(exact.iter().copied())),
        false => Err(altered("its exact sides do not round to its sides")),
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

/// The sections of a file beyond the tree's own, until someone takes them.
pub(crate) struct MoreSections {
    bytes: Arc<Bytes>,
    sections: Vec<(String, std::ops::Range<usize>)>,
}

impl MoreSections {
    /// The values of a section, if the file has it.
    pub fn take<V: Plain>(&mut self, name: &str) -> Result<Option<Array<V>>> {
        let Some(found) = self.sections.iter().position(|(other, _)| other == name) else {
            return Ok(None);
        };
        match self.sections.remove(found).1 {
            range if range.len() % size_of::<V>() == 0 => Ok(Some(Array::view(&self.bytes, range))),
            _ => Err(altered("a section ends within a value")),
        }
    }

    /// Fails if a section is left, since ignoring it could change the answers.
    pub fn finish(self) -> Result<()> {
        match self.sections.first() {
            None => Ok(()),
            Some((name, _)) => Err(Error::Format(format!(
                "its section {name:?} belongs to another kind of index, or to a newer library"
            ))),
        }
    }
}

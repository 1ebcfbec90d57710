//! Writing a tree.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use zerocopy::{FromZeros, IntoBytes};

use super::header::{
    ALIGNMENT, AT_ONCE, CHECKED_FROM, Entry, Header, MAGIC, SKIPPED_ROWS, TREE_SECTIONS,
};
use super::metric::metric_sections;
use super::replace::replace;
use crate::metric::Formula;
use crate::support::error::{Error, Result};
use crate::support::float::Real;
use crate::support::memory::zeroed_vec;
use crate::support::progress::Progress;
use crate::tree::layout::{KdTree, heap_position};

/// A tree and the named sections that go with it, about to be saved.
pub(crate) struct Image<'a, T: Real> {
    tree: &'a KdTree<T>,
    more: Vec<(&'static str, Cow<'a, [u8]>)>,
}

impl<'a, T: Real> Image<'a, T> {
    pub fn new(tree: &'a KdTree<T>, sections: &[(&'static str, &'a [u8])]) -> Self {
        let mut more = Vec::from_iter(sections.iter().map(|&(name, bytes)| (name, bytes.into())));
        more.extend(
            (!tree.skipped.is_empty()).then(|| (SKIPPED_ROWS, tree.skipped.as_bytes().into())),
        );
        more.extend(metric_sections(&tree.metric));
        Self { tree, more }
    }

    /// The header without its checksum, and the sections. It is version 1 if that suffices, so that
    /// older releases can open the file.
    fn layout(&self) -> (Header, Vec<Entry>) {
        let tree = self.tree;
        let mut header = Header {
            magic: MAGIC,
            version: 1,
            checksum: 0,
            float_bytes: size_of::<T>() as u32,
            metric: match tree.metric.formula() {
                Formula::Cosine => 2,
                Formula::Haversine => 3,
                _ => u32::from(!tree.metric.box_sides().is_empty()),
            },
            points: tree.points as u64,
            columns: tree.columns as u64,
            sections: 0,
            length: 0,
            zero: 0,
        };
        let mut entries = header.tree_entries().to_vec();
        entries.extend((self.more.iter()).map(|(name, bytes)| Entry::new(name, bytes.len())));
        let is_f32_cosine = (header.metric, header.float_bytes) == (2, 4);
        if tree.points == 0 || entries.len() > TREE_SECTIONS.len() || is_f32_cosine {
            (header.version, header.sections) = (2, entries.len() as u64);
            header.length = header.ranges(&entries)[entries.len() - 1].end as u64;
        }
        (header, entries)
    }

    pub fn size(&self) -> usize {
        self.layout().0.file_length()
    }

    /// The size for a tree that is not built yet, with further sections of these lengths.
    pub fn size_for(points: usize, columns: usize, sections: &[usize]) -> usize {
        let header = Header {
            float_bytes: size_of::<T>() as u32,
            points: points as u64,
            columns: columns as u64,
            sections: (TREE_SECTIONS.len() + sections.len()) as u64,
            ..Header::new_zeroed()
        };
        let mut entries = header.tree_entries().to_vec();
        entries.extend(sections.iter().map(|&length| Entry::new("", length)));
        header.ranges(&entries)[entries.len() - 1].end
    }

    /// An error of our own comes back inside the `io::Error`.
    pub fn write(&self, into: &mut dyn Write, progress: &Progress) -> io::Result<()> {
        let (tree, (mut header, entries)) = (self.tree, self.layout());
        let sides = tree.metric.box_sides().iter();
        let mut sides: Vec<_> = sides.map(|&side| T::narrow(side)).collect();
        sides.resize(tree.columns, T::ZERO);
        let (values, columns) = self.splits().map_err(io::Error::other)?;
        let of_tree = [
            sides.as_bytes(),
            tree.coordinates.as_bytes(),
            tree.rows.as_bytes(),
            values.as_bytes(),
            columns.as_bytes(),
        ];
        let sections = (of_tree.into_iter()).chain(self.more.iter().map(|(_, bytes)| &bytes[..]));
        let table = entries[..header.sections as usize].as_bytes();
        let (mut pieces, mut end) = (vec![table], size_of::<Header>() + table.len());
        for (bytes, range) in sections.zip(header.ranges(&entries)) {
            pieces.push(&[0; ALIGNMENT][..range.start - end]);
            pieces.extend(bytes.chunks(AT_ONCE));
            end = range.end;
        }
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&header.as_bytes()[CHECKED_FROM..]);
        for piece in &pieces {
            progress.check().map_err(io::Error::other)?;
            checksum.update(piece);
        }
        header.checksum = checksum.finalize();
        into.write_all(header.as_bytes())?;
        for piece in pieces {
            progress.check().map_err(io::Error::other)?;
            into.write_all(piece)?;
        }
        Ok(())
    }

    pub fn save(&self, path: &Path, progress: &Progress) -> Result<()> {
        let saved = replace(path, |file| {
            self.write(file, progress)?;
            // Flushing may take the longest, and the old file can still be kept after it.
            file.sync_all()?;
            progress.check().map_err(io::Error::other)
        });
        saved.map_err(|error| (error.downcast()).unwrap_or_else(|e| Error::io("write", path, &e)))
    }

    /// The split between each leaf and the one before.
    fn splits(&self) -> Result<(Vec<T>, Vec<u16>)> {
        let tree = self.tree;
        let (mut values, mut columns) = (zeroed_vec(tree.leaves())?, zeroed_vec(tree.leaves())?);
        for leaf in 1..tree.leaves() {
            let position = heap_position(leaf, tree.depth());
            (values[leaf], columns[leaf]) =
                (tree.split_values[position], tree.split_columns[position]);
        }
        Ok((values, columns))
    }
}

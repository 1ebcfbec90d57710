//! Zeroed, cache-line-aligned arrays whose allocation can fail.

use std::fs::File;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use memmap2::{Mmap, MmapMut, MmapOptions};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

use super::error::{Error, Result};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Plain old data: any bytes are a valid value, and it has no padding.
pub trait Plain:
    FromBytes + IntoBytes + Immutable + KnownLayout + Copy + Send + Sync + 'static
{
}
impl<T> Plain for T where
    T: FromBytes + IntoBytes + Immutable + KnownLayout + Copy + Send + Sync + 'static
{
}

/// A fixed-length array. A large one is mapped on huge pages, which avoids most page faults and
/// TLB misses, and its memory returns to the system when it is dropped.
pub(crate) struct Array<T> {
    storage: Storage,
    start: usize,
    len: usize,
    element: std::marker::PhantomData<T>,
}

enum Storage {
    Heap(Vec<u8>),
    Pages(MmapMut),
    /// Part of a saved index, and never written.
    View(Arc<Bytes>),
}

/// The contents of a saved index, aligned to a cache line.
pub(crate) enum Bytes {
    Owned(Array<u8>),
    Mapped(Mmap),
}

impl Bytes {
    /// # Safety
    /// Nobody changes or shortens the file in place while the mapping is being read.
    #[allow(unsafe_code)]
    pub unsafe fn map(file: &File, length: usize) -> std::io::Result<Self> {
        // SAFETY: the caller promises that the file stays as it is while it is read.
        unsafe { MmapOptions::new().len(length).map(file) }.map(Self::Mapped)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    // Out of line, so that an array's own `deref` is short enough to inline.
    #[inline(never)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

impl<T: Plain> Array<T> {
    pub fn view(bytes: &Arc<Bytes>, part: Range<usize>) -> Self {
        Self {
            storage: Storage::View(bytes.clone()),
            start: part.start,
            len: part.len() / size_of::<T>(),
            element: std::marker::PhantomData,
        }
    }

    pub fn copy_of(values: &[T]) -> Result<Self> {
        let mut copy = Self::zeroed(values.len())?;
        copy.copy_from_slice(values);
        Ok(copy)
    }

    /// Gives it a new length and unspecified values. It keeps its memory if that has room.
    #[inline]
    pub fn reuse(&mut self, len: usize) -> Result<()> {
        let bytes = match &self.storage {
            Storage::Heap(bytes) => bytes.len() - self.start,
            Storage::Pages(pages) => pages.len(),
            Storage::View(_) => 0,
        };
        match len <= bytes / size_of::<T>() {
            true => self.len = len,
            false => self.replace(len)?,
        }
        Ok(())
    }

    #[cold]
    fn replace(&mut self, len: usize) -> Result<()> {
        // The old memory goes first, so that both are never held.
        *self = Self::default();
        Self::zeroed(len).map(|array| *self = array)
    }

    pub fn zeroed(len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Self::default());
        }
        let bytes = len as u128 * size_of::<T>() as u128;
        let storage = isize::try_from(bytes)
            .ok()
            .and_then(|bytes| allocate(bytes as usize))
            .ok_or(Error::OutOfMemory { bytes })?;
        let start = match &storage {
            Storage::Heap(bytes) => bytes.as_ptr().align_offset(CACHE_LINE),
            _ => 0,
        };
        Ok(Self {
            storage,
            start,
            len,
            element: std::marker::PhantomData,
        })
    }
}

impl<T> Default for Array<T> {
    fn default() -> Self {
        Self {
            storage: Storage::Heap(vec![]),
            start: 0,
            len: 0,
            element: std::marker::PhantomData,
        }
    }
}

fn allocate(bytes: usize) -> Option<Storage> {
    if bytes < HUGE_PAGE {
        return u8::new_vec_zeroed(bytes + CACHE_LINE)
            .ok()
            .map(Storage::Heap);
    }
    let pages = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE)).ok()?;
    // This may fail where huge pages are turned off, and ordinary ones then work as well.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Some(Storage::Pages(pages))
}

impl<T: Plain> Deref for Array<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        if self.len == 0 {
            return &[];
        }
        let bytes = match &self.storage {
            Storage::Heap(bytes) => &bytes[..],
            Storage::Pages(pages) => &pages[..],
            Storage::View(bytes) => &bytes[..],
        };
        cast(&bytes[self.start..self.start + self.len * size_of::<T>()])
    }
}

impl<T: Plain> DerefMut for Array<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        if self.len == 0 {
            return &mut [];
        }
        let bytes = match &mut self.storage {
            Storage::Heap(bytes) => &mut bytes[self.start..],
            Storage::Pages(pages) => &mut pages[..],
            Storage::View(_) => unreachable!("a finished tree is not written"),
        };
        cast_mut(&mut bytes[..self.len * size_of::<T>()])
    }
}

/// The bytes that the system, or the container, can still supply. Linux grants an allocation beyond
/// them, and then kills the process. Other systems refuse it, or swap.
#[cfg(target_os = "linux")]
pub(crate) fn free_bytes() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    // Without /proc there are no totals, and asking for the container's would panic.
    if system.total_memory() == 0 {
        return u64::MAX;
    }
    let container = system.cgroup_limits();
    let in_container = container.map(|limits| limits.total_memory.saturating_sub(limits.rss));
    system
        .available_memory()
        .min(in_container.unwrap_or(u64::MAX))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn free_bytes() -> u64 {
    u64::MAX
}

/// A vector of zeros whose allocation can fail.
pub(crate) fn zeroed_vec<T: FromZeros>(len: usize) -> Result<Vec<T>> {
    let bytes = len as u128 * size_of::<T>() as u128;
    T::new_vec_zeroed(len).map_err(|_| Error::OutOfMemory { bytes })
}

/// [`zeroed_vec`] for a result that will be written whole and out of order. Like an [`Array`], a
/// large one asks for huge pages.
pub(crate) fn result_vec<T: FromZeros>(len: usize) -> Result<Vec<T>> {
    let values = zeroed_vec::<T>(len)?;
    #[cfg(target_os = "linux")]
    {
        let bytes = values.as_ptr().cast::<u8>();
        let skipped = bytes.align_offset(HUGE_PAGE);
        let whole = size_of_val(&values[..]).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole > 0 {
            let first = bytes.wrapping_add(skipped).cast_mut();
            // SAFETY: these pages lie within the vector, and the advice changes none of their bytes.
            #[allow(unsafe_code)]
            let _ = unsafe { libc::madvise(first.cast(), whole, libc::MADV_HUGEPAGE) };
        }
    }
    Ok(values)
}

/// An empty vector with room for `len` values, whose allocation can fail.
pub(crate) fn reserved_vec<T>(len: usize) -> Result<Vec<T>> {
    let mut values = vec![];
    reserve(&mut values, len).map(|()| values)
}

/// Makes room for `more` values.
#[inline(always)]
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = (values.len() as u128 + more as u128) * size_of::<T>() as u128;
    values
        .try_reserve(more)
        .map_err(|_| Error::OutOfMemory { bytes })
}

/// Collects into a vector whose allocation can fail.
pub(crate) fn collect_vec<T>(values: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = reserved_vec(values.size_hint().0)?;
    for value in values {
        reserve(&mut collected, 1)?;
        collected.push(value);
    }
    Ok(collected)
}

/// The same bytes as another element type, which must fit their alignment and length.
#[inline(always)]
pub(crate) fn cast<A: Plain, B: Plain>(values: &[A]) -> &[B] {
    <[B]>::ref_from_bytes(values.as_bytes()).unwrap_or_else(|_| misfit())
}

/// [`cast`] for writing. A cast to atomics lets threads write to one array without a lock.
#[inline(always)]
pub(crate) fn cast_mut<A: Plain, B>(values: &mut [A]) -> &mut [B]
where
    B: FromBytes + IntoBytes + KnownLayout,
{
    <[B]>::mut_from_bytes(values.as_mut_bytes()).unwrap_or_else(|_| misfit())
}

#[cold]
fn misfit() -> ! {
    panic!("the bytes do not fit the type")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_large_result_asks_for_huge_pages() {
        if !std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists() {
            return;
        }
        let values = result_vec::<u8>(3 * HUGE_PAGE).unwrap();
        let middle = values[values.len() / 2..].as_ptr().addr();
        let holds_middle = |line: &str| {
            let mut ends = line
                .split([' ', '-'])
                .map(|end| usize::from_str_radix(end, 16));
            matches!((ends.next(), ends.next()), (Some(Ok(low)), Some(Ok(high))) if (low..high).contains(&middle))
        };
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut lines = maps.lines().skip_while(|line| !holds_middle(line));
        let flags = lines.find(|line| line.starts_with("VmFlags")).unwrap();
        assert!(flags.contains(" hg"), "{flags}");
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        for len in [usize::MAX, 1 << 58] {
            let bytes = len as u128 * 8;
            let error = Array::<f64>::zeroed(len).err();
            assert_eq!(error, Some(Error::OutOfMemory { bytes }));
        }
    }
}

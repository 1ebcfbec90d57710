//! What the fuzzer does with any bytes. `tests/fuzz/` includes this file, so it uses only the
//! public API.

use std::fmt::Debug;
use std::path::Path;

use crate::{Device, Error, Float, Index, Matrix, Options, Schedule};

/// Makes the checksum right, as a forger would.
pub fn reseal(bytes: &mut [u8]) {
    if let Some((start, checked)) = bytes.split_first_chunk_mut::<16>() {
        start[12..].copy_from_slice(&crc32fast::hash(checked).to_le_bytes());
    }
}

/// Whether the file loads. If so, a search of its tree must agree with a scan of its points.
pub fn load_and_search(path: &Path) -> bool {
    search_as::<f32>(path) || search_as::<f64>(path)
}

fn search_as<T: Float + From<f32> + Debug>(path: &Path) -> bool {
    let [scan, direct, buffered] =
        [Schedule::Scan, Schedule::Direct, Schedule::Buffered].map(|schedule| {
            let mut options = Options::default();
            (options.device, options.schedule) = (Some(Device::Cpu), Some(schedule));
            options.threads = 1;
            Index::<T>::load(path, &options)
        });
    let (Ok(scan), Ok(direct), Ok(buffered)) = (&scan, direct, buffered) else {
        assert!(matches!(scan, Err(Error::Format(_))), "{:?}", scan.err());
        return false;
    };
    for k in [1, 5, 40].map(|k| scan.points().min(k)) {
        let expected = answers(scan, k);
        assert_eq!(answers(&direct, k), expected);
        assert_eq!(answers(&buffered, k), expected);
    }
    true
}

fn answers<T: Float + From<f32>>(index: &Index<T>, k: usize) -> Result<(Vec<T>, Vec<i32>), Error> {
    const QUERIES: usize = 12;
    let spread = |cell: usize| T::from((cell * 7 % 13) as f32 / 8.0 - 0.2);
    let values: Vec<_> = (0..QUERIES * index.columns()).map(spread).collect();
    let (mut distances, mut rows) = (vec![T::from(0.0); QUERIES * k], vec![-1; QUERIES * k]);
    index
        .nearest(Matrix::new(&values, QUERIES, index.columns())?, k)
        .run_into(crate::Outputs::new(&mut distances, &mut rows))
        .map(drop)?;
    assert!(rows.iter().all(|&row| (row as usize) < index.points()));
    Ok((distances, rows))
}

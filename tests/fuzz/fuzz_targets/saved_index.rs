//! Any bytes with a right checksum are refused, or load and are searched exactly.

#![no_main]

#[path = "../../../src/tests/files/forgery.rs"]
mod forgery;

use bufferkdtree::*;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut bytes, mut file) = (bytes.to_vec(), tempfile::NamedTempFile::new().unwrap());
    forgery::reseal(&mut bytes);
    std::io::Write::write_all(&mut file, &bytes).unwrap();
    forgery::load_and_search(file.path());
});

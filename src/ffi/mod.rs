//! The C interfaces. They use only the crate's public Rust API.
//!
//! cbindgen copies the doc comments of the exports into the header.
#![allow(unsafe_code, non_camel_case_types, clippy::too_many_arguments)]
#![allow(
    clippy::missing_safety_doc,
    reason = "the header states the conventions once"
)]

mod any_index;
mod base;
mod bkd;
mod float_mode;
mod guard;
mod pointers;

//! The C boundary.
#![allow(unsafe_code)]

mod arrays;
mod base;
mod calls;
mod guard;
mod handles;

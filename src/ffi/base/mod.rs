//! The `base.c` interface.

mod arrays;
mod calls;
mod exports;
mod handles;

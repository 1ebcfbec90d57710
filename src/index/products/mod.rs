//! The k nearest under the inner product: the points with the greatest products.

mod best;
mod pass;
mod scan;
mod shells;

pub(super) use pass::greatest_products;

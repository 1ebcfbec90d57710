//! 8-bit codes: the one kernel and the one bound behind the scan and the graph of wide data.
//!
//! ```text
//! code(x) = round(clamp(scale * (x - center)))        for points and queries, on one grid
//! sum = ceil(|p|^2 / 2) + ceil(|q|^2 / 2) - p.q       half the codes' squared distance
//! the pair passes if sum <= (scale * radius + the errors of both codes)^2 / 2 + 1
//! ```
//!
//! Codes only filter: whatever passes is measured exactly. `docs/filter.md` has the proof.

mod grid;
mod kernel;
#[cfg(test)]
mod tests;

pub(super) use grid::{Grid, RUN, code_error, limit, pair_words, query_bias, query_word, reach};
pub(super) use kernel::{Line, PAIRS, QUADS, Sums, has_codes, max_code, squared_gaps};

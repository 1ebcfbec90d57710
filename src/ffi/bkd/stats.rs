//! Run statistics by name.

use std::sync::Arc;

use libc::c_char;

use super::index::bkd_index;
use super::text::give_text;
use crate::ffi::any_index::with_index;
use crate::ffi::guard::{Failure, invalid, status};
use crate::ffi::pointers::{borrow, c_string, free, hand_over, put};
use crate::{Counter, Stats};

/// Live counters that any thread may read or add to. Times are nanoseconds.
pub struct bkd_stats(Arc<Stats>);

/// A handle to the index's own counters. It may outlive the index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_get_stats(
    index: *const bkd_index,
    stats: *mut *mut bkd_stats,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("stats", stats, || {
            Ok(bkd_stats(
                with_index!(&borrow("index", index)?.0, index => index.stats().clone()),
            ))
        })
    })
}

/// Counters of no index, for adding up those of several.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_create(stats: *mut *mut bkd_stats) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { hand_over("stats", stats, || Ok(bkd_stats(Arc::default()))) })
}

/// The names of the counters and of the caller's phases, a line each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_names(stats: *const bkd_stats, text: *mut *mut c_char) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        give_text(text, || {
            let phases = borrow("stats", stats)?.0.phases().into_keys();
            let counters = Counter::ALL.iter().map(|counter| counter.name().to_owned());
            Ok(counters.chain(phases).map(|name| name + "\n").collect())
        })
    })
}

/// The value of a counter or a phase.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_get(
    stats: *const bkd_stats,
    name: *const c_char,
    value: *mut u64,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (stats, name) = (
            &borrow("stats", stats)?.0,
            c_string("name", name)?.to_string_lossy(),
        );
        let counter = Counter::named(&name).map(|counter| stats.get(counter));
        let found = counter.or_else(|| stats.phases().get(&*name).copied());
        put("value", value, found.ok_or_else(|| unknown(&name))?)
    })
}

/// Adds to a counter. "workers" keeps the greater of the two instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_add(
    stats: *const bkd_stats,
    name: *const c_char,
    amount: u64,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let (stats, name) = (
            &borrow("stats", stats)?.0,
            c_string("name", name)?.to_string_lossy(),
        );
        stats.add(Counter::named(&name).ok_or_else(|| unknown(&name))?, amount);
        Ok(())
    })
}

/// Adds time to a phase of the caller's own, which the reports then show.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_add_phase(
    stats: *const bkd_stats,
    name: *const c_char,
    nanoseconds: u64,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let name = c_string("name", name)?.to_string_lossy();
        Ok(borrow("stats", stats)?.0.add_phase(&name, nanoseconds)?)
    })
}

/// Sets every counter to 0 and forgets the phases.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_reset(stats: *const bkd_stats) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { borrow("stats", stats) }.map(|stats| stats.0.reset()))
}

/// The main counters as a table; empty before any query. Its wording may change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_summary(stats: *const bkd_stats, text: *mut *mut c_char) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { give_text(text, || Ok(borrow("stats", stats)?.0.summary())) })
}

/// Every counter as a table. Its wording may change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_report(stats: *const bkd_stats, text: *mut *mut c_char) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { give_text(text, || Ok(borrow("stats", stats)?.0.report())) })
}

/// Frees the handle. An index keeps its counters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_stats_free(stats: *mut bkd_stats) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(stats) }
}

fn unknown(name: &str) -> Failure {
    invalid("the name", "a counter's", format!("{name:?}"))
}

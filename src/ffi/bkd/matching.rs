//! Matching two tables.

use std::ptr::null;

use libc::{c_void, size_t};

use super::index::{bkd_index, bkd_index_options};
use super::matrix::bkd_matrix;
use super::metric::{BKD_METRIC_HAVERSINE, BKD_METRIC_MINKOWSKI};
use super::options::{self, Growable};
use super::progress::bkd_progress;
use super::query::{Arrays, BKD_PAD_INVALID, CommonOptions};
use crate::ffi::any_index::{AnyIndex, CFloat};
use crate::ffi::guard::{Outcome, invalid, status};
use crate::ffi::pointers::{borrow, free, hand_over, optional_slice, slice};
use crate::{Find, Index, Matches, Radii, sky_to_radians};

/// Each left row's nearest pair.
pub const BKD_FIND_BEST: i32 = 0;
/// All pairs.
pub const BKD_FIND_ALL: i32 = 1;
/// The pairs that are each other's nearest.
pub const BKD_FIND_MUTUAL: i32 = 2;
/// One to one: pairs are taken by (separation, left row, right row), skipping used rows.
pub const BKD_FIND_UNIQUE: i32 = 3;

/// The options of a match.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct bkd_match_options {
    pub size: size_t,
    /// 0 takes the index's setting.
    pub threads: size_t,
    /// The norm, from 1 to infinity; 2 by default.
    pub p: f64,
    /// Null, or a byte for each point: non-zero leaves the point out.
    pub mask: *const u8,
    pub mask_length: size_t,
    /// Added to the left rows that errors name, for a caller that passes them in parts.
    pub first_row: size_t,
    /// Null, or a handle through which to cancel the call. It counts some rows twice.
    pub progress: *const bkd_progress,
    /// A `BKD_FIND_` value.
    pub find: i32,
    /// Non-zero for left rows of (RA, Dec) in degrees, and radii and separations in arcseconds. The
    /// index must be haversine, as `bkd_index_build_sky` makes it.
    pub sky: i32,
    /// Null, or radii that add to the left rows': one for all points, or one for each.
    pub right_radii: *const f64,
    pub right_radius_count: size_t,
}

// SAFETY: it is `repr(C)`, starts with its size, and has only numbers and pointers, without padding.
unsafe impl Growable for bkd_match_options {}

impl Default for bkd_match_options {
    fn default() -> Self {
        Self {
            size: size_of::<Self>(),
            threads: 0,
            p: 2.0,
            mask: null(),
            mask_length: 0,
            first_row: 0,
            progress: null(),
            find: BKD_FIND_BEST,
            sky: 0,
            right_radii: null(),
            right_radius_count: 0,
        }
    }
}

/// The pairs of a match, by (left row, separation, right row). Its arrays last until it is freed.
pub struct bkd_matches(AnyMatches);

enum AnyMatches {
    F32(Matches<f32>),
    F64(Matches<f64>),
}

/// A property of a result, or `$absent` for a null handle.
macro_rules! property {
    ($handle:expr, $absent:expr, $found:ident => $value:expr) => {
        // SAFETY: the caller keeps the header's conventions.
        match unsafe { $handle.as_ref() } {
            Some(bkd_matches(AnyMatches::F32($found))) => $value,
            Some(bkd_matches(AnyMatches::F64($found))) => $value,
            None => $absent,
        }
    };
}

/// Builds a haversine index of a catalogue of (RA, Dec) in degrees, as `BKD_F64`. It always skips
/// the rows with NaN, infinity or a declination beyond 90 degrees. The options must not name the
/// cosine metric or a box.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_build_sky(
    positions: *const bkd_matrix,
    options: *const bkd_index_options,
    index: *mut *mut bkd_index,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("index", index, || {
            let (positions, options) = (borrow("positions", positions)?, options::read(options)?);
            let is_other = ![BKD_METRIC_MINKOWSKI, BKD_METRIC_HAVERSINE].contains(&options.metric);
            if is_other || options.metric_options().has_parameters() || !options.metric_of.is_null()
            {
                return Err(invalid("the metric of the sky", "haversine", "another"));
            }
            Index::<f64>::check_shape(positions.rows, positions.columns)?;
            let positions = positions.view("positions", 0)?;
            Ok(bkd_index(AnyIndex::F64(
                options.builder()?.build_sky(positions.rows())?,
            )))
        })
    })
}

/// Writes (RA, Dec) in degrees as the packed rows of (latitude, longitude) in radians that a match on
/// the sky searches, for the `bkd_sharding_` functions. A position that matches nothing gets NaN.
/// `length` is twice the rows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_sky_to_radians(
    positions: *const bkd_matrix,
    angles: *mut f64,
    length: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        let positions = borrow("positions", positions)?.view("positions", 0)?;
        let mut arrays = Arrays::default();
        arrays.table(&positions);
        let angles = arrays.output("angles", angles, length)?;
        Ok(sky_to_radians(positions.rows(), angles)?)
    })
}

/// Fills `options` with the defaults; `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_match_options_init(
    options: *mut bkd_match_options,
    size: size_t,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe { options::write(options, size, Default::default()) })
}

/// Matches the `left` rows with the index's, which are the right ones. A pair counts if its
/// separation is at most the radius. `radius_count` is 1 for a shared radius, or else the number of
/// left rows. An invalid row matches nothing, and neither does one whose own radius is NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_index_match(
    index: *const bkd_index,
    left: *const bkd_matrix,
    radii: *const f64,
    radius_count: size_t,
    options: *const bkd_match_options,
    matches: *mut *mut bkd_matches,
) -> i32 {
    // SAFETY: the caller keeps the header's conventions.
    status(|| unsafe {
        hand_over("matches", matches, || {
            let (left, radii) = (borrow("left", left)?, slice("radii", radii, radius_count)?);
            let options = options::read(options)?;
            Ok(bkd_matches(match &borrow("index", index)?.0 {
                AnyIndex::F32(index) => AnyMatches::F32(match_in(index, left, radii, &options)?),
                AnyIndex::F64(index) => AnyMatches::F64(match_in(index, left, radii, &options)?),
            }))
        })
    })
}

/// # Safety
/// The pointers keep the header's conventions.
unsafe fn match_in<T: CFloat>(
    index: &Index<T>,
    left: &bkd_matrix,
    radii: &[f64],
    options: &bkd_match_options,
) -> Outcome<Matches<T>> {
    let find = match options.find {
        BKD_FIND_BEST => Find::Best,
        BKD_FIND_ALL => Find::All,
        BKD_FIND_MUTUAL => Find::Mutual,
        BKD_FIND_UNIQUE => Find::Unique,
        other => return Err(invalid("find", "a BKD_FIND_ value", other)),
    };
    // SAFETY: passed on to the caller.
    let (left, right_radii) = unsafe {
        (
            left.view("left rows", 0)?,
            optional_slice(
                "right_radii",
                options.right_radii,
                options.right_radius_count,
            )?,
        )
    };
    let radii = radii_of(radii, left.shape().0);
    let right_radii = radii_of(right_radii.unwrap_or(&[0.0]), index.points());
    let query = match options.sky {
        0 => index.matches(left.rows(), radii),
        _ => index.matches_sky(left.rows(), radii),
    };
    let query = query.find(find).right_radii(right_radii);
    let common = CommonOptions {
        threads: options.threads,
        p: options.p,
        mask: (options.mask, options.mask_length),
        first_row: options.first_row,
        progress: options.progress,
        padding: BKD_PAD_INVALID,
    };
    // SAFETY: passed on to the caller.
    Ok(unsafe { common.apply(query, &mut Arrays::default()) }?.run()?)
}

/// The one radius of a single row is that row's own if it is NaN, so it is no error.
fn radii_of(radii: &[f64], rows: usize) -> Radii<'_> {
    match radii {
        &[shared] if rows != 1 || !shared.is_nan() => Radii::Shared(shared),
        each => Radii::Each(each),
    }
}

/// The number of pairs, which is the length of the three arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_matches_count(matches: *const bkd_matches) -> size_t {
    property!(matches, 0, found => found.len())
}

/// Each pair's left row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_matches_left_rows(matches: *const bkd_matches) -> *const i64 {
    property!(matches, null(), found => found.left_rows().as_ptr())
}

/// Each pair's row in the index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_matches_right_rows(matches: *const bkd_matches) -> *const i64 {
    property!(matches, null(), found => found.right_rows().as_ptr())
}

/// Each pair's separation, in the index's float type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_matches_separations(matches: *const bkd_matches) -> *const c_void {
    property!(matches, null(), found => found.separations().as_ptr().cast())
}

/// Frees the result and its arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bkd_matches_free(matches: *mut bkd_matches) {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(matches) }
}

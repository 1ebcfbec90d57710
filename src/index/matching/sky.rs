//! Positions as astronomers write them: right ascension and declination, in degrees.

use crate::index::builder::IndexBuilder;
use crate::index::handle::Index;
use crate::metric::Metric;
use crate::support::error::{Result, expect_size};
use crate::support::float::Real;
use crate::support::rows::{RowSource, Rows};

pub(super) const ARCSECONDS_PER_RADIAN: f64 = 648_000.0 / std::f64::consts::PI;
const BLOCK_ROWS: usize = 1024;

/// Presents (RA, Dec) in degrees as haversine's (latitude, longitude) in radians.
pub(super) struct SkyRows<'a, T>(Rows<'a, T>);

impl<'a, T: Real> SkyRows<'a, T> {
    pub fn new(positions: Rows<'a, T>) -> Result<Self> {
        expect_size("columns of (RA, Dec)", 2, positions.columns())?;
        Ok(Self(positions))
    }

    pub fn rows(&self) -> Rows<'_, T> {
        Rows::from_source(self, self.0.rows(), 2)
    }

    fn has_missing(&self) -> Result<bool> {
        let mut block = [T::ZERO; 2 * BLOCK_ROWS];
        for first in (0..self.0.rows()).step_by(BLOCK_ROWS) {
            let block = &mut block[..2 * BLOCK_ROWS.min(self.0.rows() - first)];
            self.read(first, block)?;
            if block.iter().any(|angle| angle.widen().is_nan()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<T: Real> RowSource<T> for SkyRows<'_, T> {
    fn read(&self, first: usize, into: &mut [T]) -> Result<()> {
        self.0.read(first, into)?;
        for row in into.as_chunks_mut().0 {
            let [ra, dec] = row.map(T::widen);
            // Wrapping in degrees is exact, so 360 is the same position as 0. So is any RA at a pole.
            let ra = match ra {
                0.0..360.0 => ra,
                _ => ra.rem_euclid(360.0) % 360.0,
            };
            let angles = match dec.abs() {
                ..90.0 => [dec, ra],
                90.0 => [dec, ra * 0.0],
                _ => [f64::NAN; 2],
            };
            *row = angles.map(|degrees| T::narrow(degrees.to_radians()));
        }
        Ok(())
    }
}

/// Writes (RA, Dec) in degrees as the packed rows of (latitude, longitude) in radians that a match
/// on the sky searches, for a [`Sharding`](crate::Sharding). A position that matches nothing gets NaN.
pub fn sky_to_radians<'p>(positions: impl Into<Rows<'p, f64>>, into: &mut [f64]) -> Result<()> {
    let positions = SkyRows::new(positions.into())?;
    let values = 2 * positions.0.rows() as u128;
    expect_size("length of the angles", values, into.len())?;
    positions.read(0, into)
}

impl IndexBuilder<'_, f64> {
    /// Builds the index of a catalogue of (RA, Dec) in degrees, for [`Index::matches_sky`].
    ///
    /// Whatever was set before, its metric is haversine and it skips invalid rows: those with NaN or
    /// infinity, or a declination beyond 90 degrees.
    pub fn build_sky<'p>(&self, positions: impl Into<Rows<'p, f64>>) -> Result<Index<f64>> {
        let positions = SkyRows::new(positions.into())?;
        // The builder's own search for invalid rows would compute every sine twice.
        let builder = self.clone().skip_invalid(positions.has_missing()?);
        builder.metric(Metric::haversine()).build(positions.rows())
    }
}

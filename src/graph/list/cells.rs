//! The caller's cells and periodic axes: one for all sets, or one for each.

use std::array::from_fn;

use super::lattice::Lattice;
use crate::support::error::{Error, Result};

pub(super) struct Cells<'a> {
    /// Empty in open space.
    values: &'a [f64],
    periodic: &'a [bool],
    columns: usize,
    /// The lattice of every set, if they have the same.
    shared: Option<Lattice>,
}

impl<'a> Cells<'a> {
    pub fn new(
        cell: Option<&'a [f64]>,
        periodic: Option<&'a [bool]>,
        columns: usize,
        sets: usize,
    ) -> Result<Self> {
        if let Some(flags) = periodic {
            if ![columns, sets * columns].contains(&flags.len()) {
                let expected = "a flag for each column, or for each set and column";
                return Err(Error::argument("periodic", expected, flags.len()));
            } else if cell.is_none() && flags.contains(&true) {
                return Err(Error::argument(
                    "the cell",
                    "given for a periodic axis",
                    "none",
                ));
            }
        }
        let mut cells = Self {
            values: cell.unwrap_or_default(),
            periodic: periodic.unwrap_or_else(|| &[true; 3][..columns.min(3)]),
            columns,
            shared: None,
        };
        let Some(values) = cell else {
            cells.shared = Some(Lattice::default());
            return Ok(cells);
        };
        let square = columns * columns;
        if columns > 3 {
            return Err(Error::argument(
                "the columns",
                "at most 3 with a cell",
                columns,
            ));
        } else if ![columns, square, sets * square].contains(&values.len()) {
            let expected = "the sides of a box, one square matrix, or a matrix for each set";
            let received = format!(
                "{} values for {sets} sets of {columns} columns",
                values.len()
            );
            return Err(Error::argument("the cell", expected, received));
        } else if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            return Err(Error::argument("the cell", "finite", value));
        } else if values.len() == columns && values.iter().any(|&side| side < 0.0) {
            return Err(Error::argument(
                "the sides of a box",
                "at least 0",
                format!("{values:?}"),
            ));
        }
        if sets > 0 && values.len() <= square && cells.periodic.len() == columns {
            cells.shared = Some(cells.lattice(0)?);
        }
        Ok(cells)
    }

    pub fn are_periodic(&self) -> bool {
        !self.values.is_empty() && self.periodic.contains(&true)
    }

    pub fn lattice(&self, set: usize) -> Result<Lattice> {
        if let Some(lattice) = self.shared {
            return Ok(lattice);
        }
        let columns = self.columns;
        // An array that all sets share wraps round.
        let value = |row: usize, column: usize| match self.values.len() == columns {
            _ if row.max(column) >= columns => 0.0,
            true if row == column => self.values[row],
            true => 0.0,
            false => self.values[((set * columns + row) * columns + column) % self.values.len()],
        };
        let cell = from_fn(|row| from_fn(|column| value(row, column)));
        let flag = |axis: usize| self.periodic[(set * columns + axis) % self.periodic.len()];
        Lattice::new(cell, from_fn(|axis| axis < columns && flag(axis))).ok_or_else(|| {
            let rows = Vec::from_iter(cell[..columns].iter().map(|row| &row[..columns]));
            let expected = "of independent periodic vectors";
            Error::argument("the cell", expected, format!("the singular {rows:?}"))
        })
    }
}

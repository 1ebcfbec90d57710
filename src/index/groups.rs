//! Friends-of-friends groups and DBSCAN.

use super::handle::Index;
use super::query::{Query, Source};
use crate::analysis;
use crate::query::Reach;
use crate::support::error::{Error, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::zeroed_vec;

/// The kind of a [`Query`] for friends-of-friends groups.
#[derive(Clone, Copy, Debug)]
pub struct Groups {
    radius: f64,
}

/// The kind of a [`Query`] for DBSCAN's clusters.
#[derive(Clone, Copy, Debug)]
pub struct Dbscan<'a> {
    radius: f64,
    min_samples: usize,
    weights: Option<&'a [f64]>,
}

impl<T: Float> Index<T> {
    /// A label for each point. Two share one if steps of at most `radius` lead from one to the other.
    /// Groups count from 0 in the order of their lowest rows. A masked or skipped point gets -1.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[9.0], [0.0], [2.0], [1.0]])?;
    /// assert_eq!(index.friends_of_friends(1.0).run()?, [0, 1, 1, 1]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn friends_of_friends(&self, radius: f64) -> Query<'_, T, Groups> {
        Query::new(self, Source::Own, Groups { radius })
    }

    /// DBSCAN's label for each point, or -1 for noise and for a masked or skipped point.
    ///
    /// A core has `min_samples` points within `radius`, itself included. Clusters count from 0 in the
    /// order of their lowest core rows. Another point joins the lowest cluster that reaches it.
    ///
    /// ```
    /// let index = bufferkdtree::Index::new(&[[9.0], [0.0], [2.0], [1.0]])?;
    /// assert_eq!(index.dbscan(1.0, 3).run()?, [-1, 0, 0, 0]);
    /// # Ok::<(), bufferkdtree::Error>(())
    /// ```
    pub fn dbscan(&self, radius: f64, min_samples: usize) -> Query<'_, T, Dbscan<'_>> {
        let weights = None;
        Query::new(
            self,
            Source::Own,
            Dbscan {
                radius,
                min_samples,
                weights,
            },
        )
    }
}

fn check_radius(radius: f64) -> Result<()> {
    match radius >= 0.0 {
        true => Ok(()),
        false => Err(Error::argument("the radius", "at least 0", radius)),
    }
}

impl<T: Float> Query<'_, T, Groups> {
    /// Finds the groups, and returns the labels.
    pub fn run(&self) -> Result<Vec<i64>> {
        let mut labels = zeroed_vec(self.queries())?;
        self.run_into(&mut labels).map(|()| labels)
    }

    /// [`run`](Self::run) into the caller's array, which has a slot for each point.
    pub fn run_into(&self, labels: &mut [i64]) -> Result<()> {
        check_radius(self.kind.radius)?;
        expect_size("length of the labels", self.queries() as u128, labels.len())?;
        (self.common).analyse(Reach::Radius(self.kind.radius), |context| {
            analysis::friends_of_friends(context, self.kind.radius, labels)
        })
    }
}

impl<'a, T: Float> Query<'a, T, Dbscan<'a>> {
    /// A weight for each point, which it counts as towards `min_samples`; 1 by default.
    pub fn weights(mut self, weights: &'a [f64]) -> Self {
        self.kind.weights = Some(weights);
        self
    }

    /// Finds the clusters, and returns the labels.
    pub fn run(&self) -> Result<Vec<i64>> {
        let mut labels = zeroed_vec(self.queries())?;
        self.run_into(&mut labels, None).map(|()| labels)
    }

    /// [`run`](Self::run) into the caller's arrays, which have a slot for each point. `is_core` gets 1
    /// for a core and 0 for any other point.
    pub fn run_into(&self, labels: &mut [i64], is_core: Option<&mut [u8]>) -> Result<()> {
        let (
            Dbscan {
                radius,
                min_samples,
                weights,
            },
            points,
        ) = (self.kind, self.queries());
        check_radius(radius)?;
        if min_samples == 0 {
            return Err(Error::argument("min_samples", "at least 1", min_samples));
        }
        self.common.check_weights(weights)?;
        let mut own = zeroed_vec(if is_core.is_some() { 0 } else { points })?;
        let is_core = is_core.unwrap_or(&mut own);
        expect_size("length of the labels", points as u128, labels.len())?;
        expect_size("length of is_core", points as u128, is_core.len())?;
        let density = (radius, min_samples as f64);
        (self.common).analyse(Reach::Radius(radius), |context| {
            analysis::dbscan(context, density, weights, labels, is_core)
        })
    }
}

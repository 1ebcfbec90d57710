//! HDBSCAN's clusters, from a spanning tree (Campello, Moulavi and Sander, 2013).
//!
//! ```text
//! for each edge, shortest first:           density = 1 / length
//!     both ends in clusters:               they are the children of a new cluster
//!     one end in a cluster:                the other's points join it at this density
//!     neither, but together large enough:  they start a leaf cluster
//! select clusters, children first
//! give each point the highest selected cluster above the one that it joined
//! ```
//!
//! That builds the condensed tree directly, so the full dendrogram is never stored.

use zerocopy::FromZeros;

use crate::support::error::{Error, MAX_POINTS, Result, expect_size};
use crate::support::float::Float;
use crate::support::memory::{collect_vec, zeroed_vec};

/// Which clusters of the condensed tree [`Hdbscan`] keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClusterSelection {
    /// Those with the greatest total stability.
    #[default]
    ExcessOfMass,
    /// Those that split no further.
    Leaf,
}

/// The settings with which a spanning tree becomes HDBSCAN's clusters.
///
/// ```
/// let edges = [[0, 1], [2, 3], [1, 2], [3, 4]];
/// let (labels, _) = bufferkdtree::Hdbscan::new(2).run(5, &edges, &[1.0, 1.0, 5.0, 9.0])?;
/// assert_eq!(labels, [0, 0, 1, 1, -1]);
/// # Ok::<(), bufferkdtree::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "the settings do nothing until they are run"]
pub struct Hdbscan {
    min_cluster_size: usize,
    max_cluster_size: usize,
    selection: ClusterSelection,
    epsilon: f64,
    allows_single_cluster: bool,
}

/// A node of the condensed tree. Children come before their parent, and number 0 stands for none.
#[derive(Clone, Copy, FromZeros)]
struct Cluster {
    parent: u32,
    size: u32,
    is_leaf: bool,
    is_selected: bool,
    /// The density at which it splits or dissolves.
    highest: f64,
    /// The density down to which `stability` is summed. In the end, that at which it appears.
    lowest: f64,
    stability: f64,
    /// The greatest total stability of any selection among its descendants.
    stability_below: f64,
    /// The selected cluster that holds it.
    owner: u32,
    label: i64,
}

impl Cluster {
    /// Adding up the steps keeps the stability exact where lengths tie, and never NaN.
    fn extend_to(&mut self, density: f64) {
        if density < self.lowest {
            self.stability += f64::from(self.size) * (self.lowest - density);
            self.lowest = density;
        }
    }
}

/// A point in the union-find forest. `size` and `cluster` are kept at the roots.
#[derive(Clone, Copy, FromZeros)]
struct Member {
    parent: u32,
    /// The points of a component that is too small for a cluster form a ring.
    next: u32,
    size: u32,
    cluster: u32,
}

fn find_root(members: &mut [Member], mut row: usize) -> usize {
    while members[row].parent as usize != row {
        members[row].parent = members[members[row].parent as usize].parent;
        row = members[row].parent as usize;
    }
    row
}

impl Hdbscan {
    /// A cluster has at least `min_cluster_size` points, which must be 2 or more.
    pub fn new(min_cluster_size: usize) -> Self {
        Self {
            min_cluster_size,
            max_cluster_size: usize::MAX,
            selection: ClusterSelection::default(),
            epsilon: 0.0,
            allows_single_cluster: false,
        }
    }

    /// Excess of mass by default.
    pub fn selection(mut self, selection: ClusterSelection) -> Self {
        self.selection = selection;
        self
    }

    /// The most points in a cluster that excess of mass selects. Leaf selection has no limit.
    pub fn max_cluster_size(mut self, points: usize) -> Self {
        self.max_cluster_size = points;
        self
    }

    /// A selected cluster that splits from its parent at a shorter length gives way to that parent.
    pub fn epsilon(mut self, length: f64) -> Self {
        self.epsilon = length;
        self
    }

    /// Whether the root may be selected. It then keeps only the points that have joined by the
    /// length `epsilon`, or if that is 0 by the length at which the root splits or dissolves.
    pub fn allow_single_cluster(mut self, allow: bool) -> Self {
        self.allows_single_cluster = allow;
        self
    }

    /// Each point's label, and its strength of membership from 0 to 1.
    ///
    /// The edges join rows below `points`, shortest first, and form no cycle. Labels count from 0 in
    /// the order of each cluster's lowest row. Noise, and a point in no edge, gets -1 and 0. With the
    /// edges of [`spanning_tree`](crate::Index::spanning_tree), equal points get equal results.
    pub fn run<T: Float>(
        &self,
        points: usize,
        edges: &[[i64; 2]],
        lengths: &[T],
    ) -> Result<(Vec<i64>, Vec<f64>)> {
        let (mut labels, mut probabilities) = (zeroed_vec(points)?, zeroed_vec(points)?);
        self.run_into(edges, lengths, &mut labels, &mut probabilities)?;
        Ok((labels, probabilities))
    }

    /// [`run`](Self::run) into two arrays with a slot for each point.
    pub fn run_into<T: Float>(
        &self,
        edges: &[[i64; 2]],
        lengths: &[T],
        labels: &mut [i64],
        probabilities: &mut [f64],
    ) -> Result<()> {
        let points = labels.len();
        expect_size("probabilities", points as u128, probabilities.len())?;
        self.check(points, edges, lengths)?;
        // Until the last step the outputs hold the cluster that each point joined, and the density.
        let mut clusters = self.condense(edges, lengths, labels, probabilities)?;
        let root = only_root(&clusters);
        self.select(&mut clusters, root);
        self.label(&mut clusters, root, labels, probabilities);
        Ok(())
    }

    fn check<T: Float>(&self, points: usize, edges: &[[i64; 2]], lengths: &[T]) -> Result<()> {
        let size = self.min_cluster_size;
        if size < 2 {
            return Err(Error::argument("min_cluster_size", "at least 2", size));
        }
        if self.epsilon.is_nan() || self.epsilon < 0.0 {
            return Err(Error::argument("epsilon", "at least 0", self.epsilon));
        }
        if points > MAX_POINTS {
            return Err(Error::PointCount { points });
        }
        expect_size("lengths of the edges", edges.len() as u128, lengths.len())?;
        let mut previous = 0.0;
        for (row, (edge, length)) in edges.iter().zip(lengths).enumerate() {
            if !edge.iter().all(|end| (0..points as i64).contains(end)) {
                return Err(bad_edge(row, "has an end that is not a row of the points"));
            }
            if !(previous..=f64::INFINITY).contains(&length.widen()) {
                return Err(bad_edge(row, "has a negative, NaN or descending length"));
            }
            previous = length.widen();
        }
        Ok(())
    }

    fn condense<T: Float>(
        &self,
        edges: &[[i64; 2]],
        lengths: &[T],
        joined: &mut [i64],
        densities: &mut [f64],
    ) -> Result<Vec<Cluster>> {
        let mut members = zeroed_vec::<Member>(joined.len())?;
        for (row, member) in (0..).zip(&mut members) {
            (member.parent, member.next, member.size) = (row, row, 1);
        }
        joined.fill(0);
        let most_leaves = joined.len() / self.min_cluster_size;
        let (mut clusters, mut count) = (zeroed_vec::<Cluster>(2 * most_leaves + 1)?, 1);
        for row in merge_order(joined.len(), edges, lengths)? {
            let [a, b] = edges[row].map(|end| find_root(&mut members, end as usize));
            if a == b {
                return Err(bad_edge(row, "closes a cycle"));
            }
            let is_larger = members[a].size >= members[b].size;
            let (large, small) = if is_larger { (a, b) } else { (b, a) };
            let size = members[large].size + members[small].size;
            (members[small].parent, members[large].size) = (large as u32, size);
            if (size as usize) < self.min_cluster_size {
                (members[a].next, members[b].next) = (members[b].next, members[a].next);
                continue;
            }
            // The absolute value makes the density at a length of -0 positive.
            let density = lengths[row].widen().abs().recip();
            let mut number = members[large].cluster;
            if number == 0 || members[small].cluster != 0 {
                let cluster = &mut clusters[count as usize];
                (cluster.highest, cluster.lowest) = (density, density);
                cluster.is_leaf = number == 0;
                (number, count) = (count, count + 1);
            }
            for side in [large, small] {
                match members[side].cluster {
                    0 => for_each_in_ring(&members, side, |row| {
                        (joined[row], densities[row]) = (number.into(), density);
                    }),
                    own => {
                        clusters[own as usize].extend_to(density);
                        clusters[own as usize].parent = if own == number { 0 } else { number };
                    }
                }
            }
            (members[large].cluster, clusters[number as usize].size) = (number, size);
        }
        clusters.truncate(count as usize);
        (clusters.iter_mut().filter(|cluster| cluster.parent == 0)).for_each(|c| c.extend_to(0.0));
        Ok(clusters)
    }

    /// Sets each cluster's `owner`.
    fn select(&self, clusters: &mut [Cluster], root: usize) {
        let is_allowed = |number| number != root || self.allows_single_cluster;
        for number in 1..clusters.len() {
            let cluster = clusters[number];
            let wins = match self.selection {
                ClusterSelection::Leaf => cluster.is_leaf && number != root,
                ClusterSelection::ExcessOfMass => {
                    cluster.stability >= cluster.stability_below
                        && cluster.size as usize <= self.max_cluster_size
                }
            };
            let is_selected = (wins || cluster.is_selected) && is_allowed(number);
            clusters[number].is_selected = is_selected;
            let parent = &mut clusters[cluster.parent as usize];
            parent.is_selected |= is_selected && cluster.lowest > self.epsilon.abs().recip();
            parent.stability_below += match wins {
                true => cluster.stability,
                false => cluster.stability_below,
            };
        }
        for number in (1..clusters.len()).rev() {
            let cluster = clusters[number];
            clusters[number].owner = match clusters[cluster.parent as usize].owner {
                0 if cluster.is_selected => number as u32,
                owner => owner,
            };
        }
    }

    fn label(&self, clusters: &mut [Cluster], root: usize, labels: &mut [i64], shares: &mut [f64]) {
        clusters.iter_mut().for_each(|cluster| cluster.label = -1);
        let least_in_root = match self.epsilon > 0.0 {
            true => self.epsilon.recip(),
            false => clusters[root].highest,
        };
        let mut count = 0;
        for (label, share) in labels.iter_mut().zip(shares) {
            let (owner, density) = (clusters[*label as usize].owner as usize, *share);
            if owner == 0 || (owner == root && density < least_in_root) {
                (*label, *share) = (-1, 0.0);
                continue;
            }
            let cluster = &mut clusters[owner];
            if cluster.label < 0 {
                (cluster.label, count) = (count, count + 1);
            }
            *label = cluster.label;
            *share = match density < cluster.highest {
                true => density / cluster.highest,
                false => 1.0,
            };
        }
    }
}

/// The rows of the edges, where among equally long ones those that are a point's first go first.
///
/// In a spanning tree whose ties go by row, the first edges of equal points are equally long and
/// meet in one point. No first edge merges two clusters, so those points all join the same one.
fn merge_order<T: Float>(points: usize, edges: &[[i64; 2]], lengths: &[T]) -> Result<Vec<usize>> {
    let mut has_edge = zeroed_vec::<bool>(points)?;
    let is_later = collect_vec(edges.iter().map(|edge| {
        edge.map(|end| std::mem::replace(&mut has_edge[end as usize], true)) == [true; 2]
    }))?;
    let mut order = collect_vec(0..edges.len())?;
    for tied in order.chunk_by_mut(|&a, &b| lengths[a] == lengths[b]) {
        tied.sort_unstable_by_key(|&row| (is_later[row], row));
    }
    Ok(order)
}

fn for_each_in_ring(members: &[Member], first: usize, mut visit: impl FnMut(usize)) {
    let mut row = first;
    loop {
        visit(row);
        row = members[row].next as usize;
        if row == first {
            return;
        }
    }
}

/// The cluster that holds all others, or 0. The roots of a forest are selected like any cluster.
fn only_root(clusters: &[Cluster]) -> usize {
    let mut roots = (1..clusters.len()).filter(|&number| clusters[number].parent == 0);
    match (roots.next(), roots.next()) {
        (Some(root), None) => root,
        _ => 0,
    }
}

fn bad_edge(row: usize, cause: &'static str) -> Error {
    let array = "edges";
    Error::Outside { array, row, cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clusters points on a line, which must ascend.
    fn on_a_line(settings: Hdbscan, line: &[f64]) -> (Vec<i64>, Vec<f64>) {
        let length = |&[a, b]: &[i64; 2]| line[b as usize] - line[a as usize];
        let mut edges = Vec::from_iter((1..line.len() as i64).map(|row| [row - 1, row]));
        edges.sort_by(|a, b| length(a).total_cmp(&length(b)));
        let lengths = Vec::from_iter(edges.iter().map(length));
        settings.run(line.len(), &edges, &lengths).unwrap()
    }

    #[test]
    fn each_setting_changes_the_selection() {
        let line = [0.0, 1.0, 2.25, 3.25, 20.0, 21.0, 23.0, 99.0];
        let labels = |settings| on_a_line(settings, &line).0;
        let (plain, leaf) = (Hdbscan::new(2), ClusterSelection::Leaf);
        let (coarse, fine) = ([0, 0, 0, 0, 1, 1, 1, -1], [0, 0, 1, 1, 2, 2, 2, -1]);
        let shares = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.5, 0.0];
        assert_eq!(on_a_line(plain, &line), (coarse.into(), shares.into()));
        assert_eq!(labels(plain.selection(leaf)), fine);
        assert_eq!(labels(plain.max_cluster_size(3)), fine);
        assert_eq!(labels(plain.selection(leaf).epsilon(2.0)), coarse);
        assert_eq!(labels(plain.epsilon(50.0)), coarse);
        let single = plain.epsilon(50.0).allow_single_cluster(true);
        assert_eq!(labels(single), [0, 0, 0, 0, 0, 0, 0, -1]);
        assert_eq!(labels(Hdbscan::new(4)), [-1; 8]);
    }

    #[test]
    fn duplicates_forests_and_no_points() {
        let (labels, shares) = on_a_line(Hdbscan::new(2), &[0.0, 0.0, 0.0, 5.0, 5.0, 6.0]);
        assert_eq!(labels, [0, 0, 0, 1, 1, 1]);
        assert_eq!(shares, [1.0, 1.0, 1.0, 1.0, 1.0, 0.0]);
        let forest = Hdbscan::new(2).run(5, &[[1, 3], [0, 4]], &[1.0f32, 2.0]);
        assert_eq!(forest.unwrap().0, [0, 1, -1, 1, 0]);
        assert_eq!(on_a_line(Hdbscan::new(2), &[]).0, [0; 0]);
    }

    #[test]
    fn a_copy_does_not_wait_for_two_clusters_to_merge() {
        // Rows 2 and 5 are equal, and as far from row 0 as row 3 is.
        let edges = [[0, 1], [3, 4], [0, 2], [0, 3], [0, 5]];
        let found = Hdbscan::new(2).run(6, &edges, &[1.0, 1.0, 2.0, 2.0, 2.0]);
        let (labels, shares) = found.unwrap();
        assert_eq!(labels, [0, 0, 0, 1, 1, 0]);
        assert_eq!(shares, [1.0, 1.0, 0.5, 1.0, 1.0, 0.5]);
    }

    #[test]
    fn a_tree_as_deep_as_it_is_large_needs_no_stack() {
        let gap = |row: i32| if row % 2 == 1 { 1.0 } else { f64::from(row) };
        let line = Vec::from_iter((0..200_000).scan(0.0, |place, row| {
            *place += gap(row);
            Some(*place)
        }));
        let (labels, _) = on_a_line(Hdbscan::new(2).selection(ClusterSelection::Leaf), &line);
        assert!((0..).zip(labels).all(|(row, label)| label == row / 2));
    }

    #[test]
    fn what_is_no_sorted_tree_is_refused() {
        for (edges, lengths, cause) in [
            ([[0, 1], [1, 3]], [1.0, 2.0], "row 1 has an end"),
            ([[0, 1], [1, 0]], [1.0, 2.0], "row 1 closes a cycle"),
            ([[0, 1], [1, 2]], [2.0, 1.0], "row 1 has a negative"),
            ([[0, 1], [1, 2]], [f64::NAN, 1.0], "row 0 has a negative"),
        ] {
            let error = Hdbscan::new(2).run(3, &edges, &lengths).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
        assert!(Hdbscan::new(1).run::<f32>(3, &[], &[]).is_err());
        assert!(
            Hdbscan::new(2)
                .epsilon(-1.0)
                .run::<f32>(3, &[], &[])
                .is_err()
        );
    }
}

//! Estimates the seconds that a computation takes on a host and on remote workers or a device.
//!
//! The model follows Apache SystemDS's `FederatedCostEstimator`. A [`Graph`] holds the operations,
//! and answers three questions under given [`Settings`]. None of them changes anything.
//!
//! - [`Graph::estimate`]: the [`Cost`] of an operation and of all that it depends on.
//! - [`Graph::estimate_program`]: the cost of a [`Program`] of blocks, loops and branches.
//! - [`Graph::place`]: the cheapest choice among each operation's alternative [`Execution`]s.
//!
//! ```
//! use bufferkdtree::cost::{Execution, Graph, Location, Operation, Settings, Size};
//!
//! let mut graph = Graph::default();
//! let queries = graph.add(Operation::new("queries", Size::Bytes(4e8), Execution::local(0.0)));
//! let search = Operation::new("search", Size::Bytes(8e8), Execution::local(1e12))
//!     .or(Execution::remote(1e12, 1, Location::Local).with_setup(0.5))
//!     .reads(queries);
//! let search = graph.add(search);
//!
//! let mut settings = Settings::default();
//! settings.remote.threads = 4096;
//! let placed = graph.place(search, &settings)?.expect("memory is unlimited");
//! assert_eq!(placed.alternative(search), Some(1));
//! assert!(placed.estimate.seconds() < graph.estimate(search, &settings)?.seconds());
//! # Ok::<(), bufferkdtree::Error>(())
//! ```

mod estimate;
mod graph;
mod operation;
mod placement;
mod program;
mod settings;

pub use estimate::{Cost, Estimate};
pub use graph::{Graph, OperationId};
pub use operation::{Execution, Location, Operation, Size};
pub use placement::Placed;
pub use program::Program;
pub use settings::{Settings, Site};

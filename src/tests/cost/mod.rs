//! The cost estimator, through its public interface.

mod formulas;
mod placement;
mod programs;

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-12 * expected,
        "{found} is not {expected}"
    );
}

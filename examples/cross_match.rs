//! Matches two simulated sky catalogues within one arcsecond.
//!
//! Run it with `cargo run --release --example cross_match`.

use std::f64::consts::TAU;

use bufferkdtree::{Index, Metric, Result};

const STARS: usize = 20_000;

fn main() -> Result<()> {
    let arcsecond = (1.0f64 / 3600.0).to_radians();
    // A Fibonacci lattice covers the sphere evenly. Each row is (latitude, longitude) in radians.
    let star = |row: usize| {
        let height = (2 * row + 1) as f64 / STARS as f64 - 1.0;
        [height.asin(), (row as f64 * 0.618_033_988_75).fract() * TAU]
    };
    let catalogue: Vec<[f64; 2]> = (0..STARS).map(star).collect();

    // Every tenth star is seen again, a little to the north. One position is missing.
    let moved = |&[latitude, longitude]: &[f64; 2]| [latitude + 0.3 * arcsecond, longitude];
    let mut detections: Vec<_> = catalogue.iter().step_by(10).map(moved).collect();
    detections[7] = [f64::NAN; 2];

    let index = Index::builder()
        .metric(Metric::haversine())
        .build(&catalogue)?;
    let query = index.nearest(&detections, 1).bound(arcsecond);
    let found = query.pad_invalid(true).run()?;

    let mut matches = 0;
    for detection in 0..found.queries() {
        for (row, _separation) in found.neighbors(detection) {
            assert_eq!(row, 10 * detection);
            matches += 1;
        }
    }
    assert_eq!(matches, detections.len() - 1);
    println!("{matches} of {} detections have a match", detections.len());
    Ok(())
}

#[test]
fn every_detection_finds_its_star() -> Result<()> {
    main()
}

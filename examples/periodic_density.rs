//! Counts neighbours and pairs on a lattice in a periodic box, where no particle is at an edge.
//!
//! Run it with `cargo run --release --example periodic_density`.

use bufferkdtree::{Index, Metric, Result};

const SIDE: usize = 12;

fn main() -> Result<()> {
    let particle = |row| [row % SIDE, row / SIDE % SIDE, row / SIDE / SIDE].map(|x| x as f32);
    let particles: Vec<[f32; 3]> = (0..SIDE.pow(3)).map(particle).collect();
    let metric = Metric::periodic([SIDE as f64; 3]);
    let index = Index::builder().metric(metric).build(&particles)?;

    let counts = index.within_self(1.0).count()?;
    assert!(counts.iter().all(|&count| count == 6));
    println!("each particle has {} others within 1", counts[0]);

    let radii = [0.0, 1.0, 1.5, 1.8];
    let bins = index.count_pairs(&index, &radii).run()?;
    for ((radius, bin), expected) in radii.iter().zip(&bins).zip([1, 6, 12, 8]) {
        assert_eq!(bin.pairs, expected * particles.len() as u64);
        println!("{} pairs in the shell that ends at {radius}", bin.pairs);
    }
    Ok(())
}

#[test]
fn the_shells_of_a_cubic_lattice() -> Result<()> {
    main()
}

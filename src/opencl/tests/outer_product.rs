//! The outer product and the self-test.

use super::*;
use crate::opencl::outer_product::{compare, multiply};
use crate::opencl::runtime::Runtime;
use crate::{Device, outer_product};

fn batches_of_any_size_give_the_same_product<T: Scalar>() {
    let mut random = Random(1);
    let (a, b) = (random.table::<T>(1, 23).values, random.table(1, 37).values);
    let mut expected = vec![T::ZERO; 23 * 37];
    outer_product(&a, &b, Some(Device::Cpu), &mut expected).unwrap();
    // Parts of a row, one row, several rows and all.
    for elements in [10, 36, 37, 200, 23 * 37] {
        let (runtime, bytes) = (Runtime::start(DEVICE).unwrap(), elements * size_of::<T>());
        let mut product = vec![T::ZERO; 23 * 37];
        multiply(&runtime, (&a, &b), &mut product, bytes, &Stats::default()).unwrap();
        assert_eq!(product, expected);
        assert!(runtime.connection.faults.peak_bytes() <= 3 * bytes);
    }
}

#[test]
fn batches() {
    batches_of_any_size_give_the_same_product::<f32>();
    batches_of_any_size_give_the_same_product::<f64>();
}

#[test]
fn the_self_test_notices_the_last_bit() {
    let (a, b) = ([3.0f32], [2.0, 5.0]);
    assert_eq!(compare(DEVICE, (&a, &b), &[6.0, 15.0]), Ok(()));
    let refusal = compare(DEVICE, (&a, &b), &[6.0, 15.0f32.next_up()]).unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("self-test: 3 x 5 gave 15.0000")
    );
}

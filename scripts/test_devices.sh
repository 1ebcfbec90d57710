#!/bin/sh
# Usage: test_devices.sh PYTHON STAND_IN_LOADER
# The slow checks of the OpenCL engine. Intel's runtime for processors has sub-groups, and PoCL none.
set -eu
. "$(dirname "$0")/conda.sh"
intel=$PWD/target/intel-opencl
[ -d "$intel" ] || from_conda_forge "$intel" intel-opencl-rt
stand_in=$2

rust_tests() {
    cargo test --lib -- --include-ignored opencl::tests::shared opencl::tests::metrics
}

echo "PoCL"
rust_tests
(
    export OCL_ICD_VENDORS="$intel/etc/OpenCL/vendors/" BUFFERKDTREE_KERNEL=sub-group
    echo "Khronos sub-groups"
    rust_tests
    echo "Intel sub-groups"
    export OPENCL_DYLIB_PATH="$stand_in" STAND_IN_HIDE=cl_khr_subgroup_ballot
    rust_tests
)

echo "The bundle, with PoCL posing as a GPU"
OPENCL_DYLIB_PATH="$stand_in" STAND_IN_GPU=2 \
    "$1" target/gpu-bundle/gpu.py --size 0.002 --repeats 1 --report target/gpu-rehearsal.txt

#!/bin/sh
# Usage: fetch_compilers.sh PYTHON FOLDER
# Downloads NVIDIA's OpenCL compiler and ptxas into FOLDER, and installs Debian's compiler for AMD.
set -eu
"$(dirname "$0")/install_packages.sh" clang-15 rocm-device-libs
[ ! -e "$2/ready" ] || exit 0

. "$(dirname "$0")/conda.sh"
mkdir -p "$2"
folder=$(cd "$2" && pwd)
# The compiler's entry point is undocumented, and an older ptxas rejects its PTX, so both are pinned.
from_conda_forge "$folder/driver" --no-deps cuda-compat-impl=595.45.04
"$1" -m pip install -q --no-deps --target "$folder/ptxas-package" 'nvidia-cuda-nvcc==13.2.*'
touch "$folder/ready"

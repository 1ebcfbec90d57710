#!/bin/sh
# Packs the GPU benchmark with the built library into target/gpu-bundle.tar.gz, for a machine that
# has only Python and NumPy.
set -eu
bundle=target/gpu-bundle
rm -rf $bundle
mkdir -p $bundle/loader
cp benches/*.py LICENSE-* $bundle
cp -RL python/bufferkdtree $bundle
# Containers often have a GPU's driver and no loader. The benchmark then uses this one.
for loader in /usr/lib/*/libOpenCL.so.1; do
    [ ! -e "$loader" ] || cp "$loader" /usr/share/doc/ocl-icd-libopencl1/copyright $bundle/loader
done
tar --exclude __pycache__ -czf $bundle.tar.gz -C target gpu-bundle
echo "Copy $bundle.tar.gz to the machine, and run: tar -xf gpu-bundle.tar.gz && python gpu-bundle/gpu.py"

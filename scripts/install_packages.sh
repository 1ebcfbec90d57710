#!/bin/sh
# Installs the Debian packages that the tests need, or those named; on other systems, lists them.
set -eu
packages="build-essential cmake ocl-icd-libopencl1 oclgrind pkg-config pocl-opencl-icd python3-dev \
python3-venv qemu-user swig valgrind"
[ $# -eq 0 ] || packages=$*

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "The tests need this system's equivalents of these Debian packages: $packages"
    exit 0
fi

missing=
for package in $packages; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
        grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
if [ "$(id -u)" -ne 0 ] && ! sudo=$(command -v sudo); then
    echo "Packages are missing and there is no sudo. As root, run: apt-get install$missing" >&2
    exit 1
fi

echo "Installing the missing Debian packages${sudo:+ with sudo}:$missing"
# A fresh machine may still be running its own upgrades, which hold the lock.
apt="apt-get -qq -o DPkg::Lock::Timeout=600"
# One unreachable source fails the update, although the others may have all that is needed.
$sudo $apt update || true
$sudo env DEBIAN_FRONTEND=noninteractive $apt install --no-install-recommends $missing

#!/bin/sh
# Installs the Debian packages that the tests need, or those named; on other systems, lists them.
set -eu
packages="build-essential cmake libeigen3-dev libnanoflann-dev ocl-icd-libopencl1 oclgrind \
pkg-config pocl-opencl-icd python3-dev python3-venv qemu-user swig valgrind"
[ $# -eq 0 ] || packages=$*

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages: $packages"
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

# A fresh machine may still be running its own upgrades. This waits ten minutes for any of apt's
# locks; DPkg::Lock::Timeout would not cover those of the lists and the downloads.
apt_get() {
    tries=0
    until output=$($sudo env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" 2>&1); do
        tries=$((tries + 1))
        if [ $tries -gt 600 ] || ! echo "$output" | grep -q "Could not get lock"; then
            echo "$output" >&2
            return 1
        fi
        [ $tries -gt 1 ] || echo "Waiting for another program to release apt's lock"
        sleep 1
    done
}

echo "Installing the missing Debian packages${sudo:+ with sudo}:$missing"
# One unreachable source fails the update, although the others may have all that is needed.
apt_get update || true
# shellcheck disable=SC2086
apt_get install --no-install-recommends $missing

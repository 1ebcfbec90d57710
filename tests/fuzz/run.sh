#!/bin/sh
# Usage: tests/fuzz/run.sh [SECONDS]. Fuzzes the loader of saved indexes, for a minute by default.
# It needs a C++ compiler, and installs cargo-fuzz under tests/fuzz/target if that is missing.
set -eu
cd "$(dirname "$0")/../.."
PATH="$PATH:$PWD/tests/fuzz/target/tools/bin"

if ! command -v cargo-fuzz >/dev/null; then
    echo "Installing cargo-fuzz into tests/fuzz/target/tools"
    cargo install --quiet --locked --debug --root tests/fuzz/target/tools cargo-fuzz
fi

# Starts from the library's own versions of its dependencies.
cp Cargo.lock tests/fuzz/Cargo.lock
mkdir -p tests/fuzz/target/corpus
# The loader and the search are safe Rust, where a read out of bounds panics. So no sanitizer is
# needed, and no nightly compiler. The limits catch a loop and an allocation out of proportion.
exec cargo fuzz run --fuzz-dir tests/fuzz --sanitizer none --codegen-units 16 \
    saved_index tests/fuzz/target/corpus tests/saved \
    -- -max_total_time="${1:-60}" -timeout=10 -rss_limit_mb=512 -print_final_stats=1

#!/bin/sh
# Usage: fuzz/run.sh [SECONDS]. Fuzzes the loader of saved indexes, for a minute by default.
# It needs a C++ compiler, and installs cargo-fuzz under fuzz/target if that is missing.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:$PWD/fuzz/target/tools/bin"

if ! command -v cargo-fuzz >/dev/null; then
    echo "Installing cargo-fuzz into fuzz/target/tools"
    cargo install --quiet --locked --debug --root fuzz/target/tools cargo-fuzz
fi

# Starts from the library's own versions of its dependencies.
cp Cargo.lock fuzz/Cargo.lock
mkdir -p fuzz/target/corpus
# The loader and the search are safe Rust, where a read out of bounds panics. So no sanitizer is
# needed, and no nightly compiler. The limits catch a loop and an allocation out of proportion.
exec cargo fuzz run --sanitizer none --codegen-units 16 saved_index fuzz/target/corpus tests/saved \
    -- -max_total_time="${1:-60}" -timeout=10 -rss_limit_mb=512 -print_final_stats=1

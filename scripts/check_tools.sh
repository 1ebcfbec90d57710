#!/bin/sh
# Usage: check_tools.sh PYTHON
# Names every missing tool that the build cannot install for itself.
status=0

need() {
    if ! command -v "$1" >/dev/null; then
        echo "$1 was not found: $2" >&2
        status=1
    fi
}

need cargo "install Rust from https://rustup.rs, then open a new shell."
need cc "Rust links with it; install a C compiler (on Debian, build-essential)."
need "$1" "install Python 3 (on Debian, python3-venv), or name yours with 'make PYTHON=...'."
exit $status

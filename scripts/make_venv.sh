#!/bin/sh
# Usage: make_venv.sh PYTHON FOLDER PIP_ARGUMENT...
# Makes a virtual environment without needing root. It imports the package from this checkout.
set -eu
python=$1 folder=$2
shift 2

echo "Installing $* into $folder"
if "$python" -c 'import ensurepip' 2>/dev/null; then
    "$python" -m venv --clear "$folder"
elif "$python" -c 'import pip' 2>/dev/null; then
    # Debian ships ensurepip apart from Python; borrow the system's pip instead.
    "$python" -m venv --clear --without-pip --system-site-packages "$folder"
else
    echo "$python has neither ensurepip nor pip: install one (on Debian, python3-venv)." >&2
    exit 1
fi
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
packages=$("$folder/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "$PWD/python" >"$packages/bufferkdtree.pth"

#!/bin/sh
# Usage: make_venv.sh PYTHON FOLDER GROUP
# Makes a virtual environment with a dependency group of pyproject.toml, without needing root. It
# imports the package from this checkout.
set -eu
python=$1 folder=$2 group=$3

echo "Installing the group $group into $folder"
if "$python" -c 'import ensurepip' 2>/dev/null; then
    "$python" -m venv --clear "$folder"
elif "$python" -c 'import pip' 2>/dev/null; then
    # Debian ships ensurepip apart from Python; borrow the system's pip instead.
    "$python" -m venv --clear --without-pip --system-site-packages "$folder"
else
    echo "$python has neither ensurepip nor pip: install one (on Debian, python3-venv)." >&2
    exit 1
fi
install() {
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}
# Most Pythons bring a pip that knows no groups.
install 'pip>=25.1'
install --group "$group"
packages=$("$folder/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "$PWD/python" >"$packages/bufferkdtree.pth"

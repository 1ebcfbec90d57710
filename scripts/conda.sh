# Usage: from_conda_forge FOLDER ARGUMENT...
from_conda_forge() {
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "This needs a package from conda-forge: install micromamba or conda." >&2
        exit 1
    fi
    "$conda" create -q -y -c conda-forge -p "$@"
}

"""Runs each release's own tests, taken from git history, on the present library and package.

The C scenarios are compiled with the release's header. Any arguments go to pytest.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from releases import RELEASES, Release

ROOT = Path(__file__).resolve().parents[1]
# Everything that the tests read, and neither the library's source nor the package's.
TAKEN = ("README.md", "c_tests", "docs", "include", "python/tests", "tests/saved")
# These test the release's build, its example scripts and its private declarations.
OTHER_FILES = ("test_abi.py", "test_examples.py", "test_installing.py")
# Lines that import or patch a private name. The tests that need them are in `Release.private`.
PRIVATE_LINES = (
    (r"(?m)^from bufferkdtree[\w.]*\._.*$", ""),
    (r"(?m)^(from bufferkdtree[\w.]* import .*?)(\b_\w+, |, _\w+)", r"\1"),
    (r'monkeypatch\.setattr\("bufferkdtree\._.*', "pass"),
)


def extract(release: Release, folder: Path) -> None:
    command = "git", "archive", release.commit, *TAKEN
    archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False)
    if archive.returncode:
        sys.exit(
            f"Release {release.version} is commit {release.commit}, which this checkout lacks. "
            "The check needs a git clone with its history: try `git fetch --unshallow`."
        )
    subprocess.run(("tar", "-x"), cwd=folder, input=archive.stdout, check=True)
    (folder / "target").symlink_to(ROOT / "target")
    for name in OTHER_FILES:
        (folder / "python" / "tests" / name).unlink()
    for path in folder.glob("python/tests/*.py"):
        source = path.read_text()
        for pattern, replacement in PRIVATE_LINES:
            source = re.sub(pattern, replacement, source)
        path.write_text(source)


def passes(release: Release, folder: Path, *arguments: str) -> bool:
    left_out = [*release.private, *release.lifted, "c_tests/test_scenarios.py::test_valgrind"]
    command = [sys.executable, "-m", "pytest", "-q", f"--rootdir={folder}", *arguments]
    command += [f"--deselect={test}" for test in left_out]
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    # One test emulates an old processor, on which a BLAS kernel named here could crash NumPy.
    variables.pop("OPENBLAS_CORETYPE", None)
    return not subprocess.run(command, cwd=folder, env=variables, check=False).returncode


def main() -> None:
    broken = []
    for release in RELEASES:
        with tempfile.TemporaryDirectory(prefix=f"bufferkdtree-{release.version}-") as name:
            folder = Path(name).resolve()
            extract(release, folder)
            for suite in (["c_tests/test_scenarios.py"], ["--dist=loadfile", "python/tests"]):
                if not passes(release, folder, *suite, *sys.argv[1:]):
                    broken.append(f"{suite[-1]} of {release.version}")
    if broken:
        sys.exit(f"Released tests fail on this build: {', '.join(broken)}")


if __name__ == "__main__":
    main()

"""The crate as `cargo publish` would upload it."""

import tarfile

from harness import run
from toolchain import WORK


def test_the_package_builds_and_holds_only_the_crate():
    run("cargo", "package", "--locked", "--allow-dirty", "--target-dir", WORK / "crate")
    newest = max((WORK / "crate/package").glob("*.crate"), key=lambda file: file.stat().st_mtime)
    with tarfile.open(newest) as archive:
        paths = [name.split("/")[1:] for name in archive.getnames()]
    assert {path[0] for path in paths if path[1:]} == {"docs", "examples", "kernels", "src"}
    assert not [path for path in paths if "tests" in path or path[-1].endswith((".py", ".c"))]

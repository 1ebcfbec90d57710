"""Each way of installing gives a package that works outside the checkout.

The builds share a copy of the checkout's compiled dependencies, and compile the crate itself
without optimisation, which takes seconds.
"""

import shutil
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest
from support import ROOT, run

import bufferkdtree

PIP = sys.executable, "-m", "pip", "--disable-pip-version-check"
OFFLINE = "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"
USE = """
import importlib.metadata, sys, bufferkdtree
assert bufferkdtree.__file__.startswith(sys.prefix), bufferkdtree.__file__
print(importlib.metadata.version("bufferkdtree-rs"))
print(bufferkdtree.KDTree([[0, 0], [3, 4]]).query([3, 3], k=2)[1])
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """The variables under which pip builds in a folder that has those settings for Cargo."""
    folder = tmp_path_factory.mktemp("builds")
    (folder / ".cargo").mkdir()
    (folder / ".cargo" / "config.toml").write_text(
        "[profile.release.package.bufferkdtree]\nopt-level = 0\n"
    )
    ours = shutil.ignore_patterns("libbufferkdtree*")
    shutil.copytree(ROOT / "target" / "release", folder / "target" / "release", ignore=ours)
    yield {"TMPDIR": folder, "CARGO_TARGET_DIR": folder / "target"}
    shutil.rmtree(folder)


def install_and_use(source, folder, **variables):
    environment = folder / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin" / "python"
    # A path in a .pth file lends its packages, but not the checkout that its own .pth names.
    lent = {sysconfig.get_path("purelib"), str(Path(pytest.__file__).parents[1])}
    (next(environment.glob("lib/*/site-packages")) / "lent.pth").write_text("\n".join(lent))
    run(*PIP, "--python", python, "install", *OFFLINE, source, cwd=folder, **variables)
    printed = run(python, "-I", "-c", USE, cwd=folder).stdout
    assert printed.splitlines() == [bufferkdtree.__version__, "[1 0]"]
    assert "cpu: " in run(python, "-I", "-m", "bufferkdtree", cwd=folder).stdout
    assert list(environment.glob("lib/*/site-packages/bufferkdtree/py.typed"))


def test_a_wheel(tmp_path):
    run(*PIP, "wheel", *OFFLINE, "-w", tmp_path, ROOT, CARGO_TARGET_DIR=ROOT / "target")
    (wheel,) = tmp_path.glob("bufferkdtree_rs-*-py3-none-*.whl")
    assert not wheel.name.endswith("-any.whl")
    install_and_use(wheel, tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this tree is not a git checkout")
def test_the_last_commit_through_git(tmp_path, builds):
    install_and_use(f"git+{ROOT.as_uri()}", tmp_path, **builds)


def test_an_sdist(tmp_path, builds):
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    (sdist,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert not [name for name in archive.getnames() if "/target/" in name or ".so" in name]
    install_and_use(sdist, tmp_path, **builds)

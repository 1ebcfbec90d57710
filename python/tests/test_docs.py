"""Each Python block of the README and the docs runs alone, and prints what `prints:` promises."""

import re
import sys

import pytest
from support import ROOT, run

BLOCKS = [
    pytest.param(block, id=f"{page.name}-{number}")
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    for number, block in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()), 1)
]


def test_the_readme_has_a_block():
    assert "```python\n" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("block", BLOCKS)
def test_block(block, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(block)
    # A block that opens the library by its path is meant for the repository's root.
    printed = run(sys.executable, script, cwd=ROOT if "target/" in block else tmp_path).stdout
    if promised := re.findall(r"prints: (.*)$", block, re.MULTILINE):
        assert printed.splitlines() == promised

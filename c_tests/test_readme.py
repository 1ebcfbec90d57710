"""The C programs of the README and the docs compile, run, and print what `prints:` promises."""

import re

import pytest
from harness import ROOT, compile_program, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def programs(page):
    blocks = re.findall(r"^```c\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [block for block in blocks if "int main(" in block]


def test_the_readme_has_a_program():
    assert programs(ROOT / "README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_programs(page, tmp_path):
    for number, program in enumerate(programs(page)):
        source = tmp_path / f"example{number}.c"
        source.write_text(program)
        promised = re.findall(r"prints: (.*?)(?: \*/)?$", program, re.MULTILINE)
        assert run(compile_program(source), cwd=tmp_path).stdout.splitlines() == promised

"""The C and C++ programs of the manual compile, run, and print what `prints:` promises."""

import re

import pytest
from harness import ROOT, compile_program, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LANGUAGES = {"c": "c99", "cpp": "c++17"}


def programs(page):
    blocks = re.findall(r"^```(c|cpp)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(LANGUAGES[tag], block) for tag, block in blocks if "int main(" in block]


def test_the_readme_has_a_program():
    assert programs(ROOT / "README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_programs(page, tmp_path):
    for number, (language, program) in enumerate(programs(page)):
        source = tmp_path / f"example{number}.c"
        source.write_text(program)
        promised = re.findall(r"prints: (.*?)(?: \*/)?$", program, re.MULTILINE)
        built = compile_program("-O0", source, language=language)
        assert run(built, cwd=tmp_path).stdout.splitlines() == promised

"""The README's examples compile, run, and print what their `prints:` comment says."""

import re
import sys

from harness import ROOT, compile_program, run


def examples(language):
    readme = (ROOT / "README.md").read_text()
    blocks = re.findall(rf"^```{language}\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    assert blocks, f"the README has no {language} example"
    return blocks


def promised_output(example):
    return re.findall(r"prints: (.*?)(?: \*/)?$", example, re.MULTILINE)


def test_c_examples(tmp_path):
    for number, example in enumerate(examples("c")):
        source = tmp_path / f"example{number}.c"
        source.write_text(example)
        assert run(compile_program(source)).stdout.splitlines() == promised_output(example)


def test_python_examples():
    for example in examples("python"):
        assert run(sys.executable, "-c", example).stdout.splitlines() == promised_output(example)

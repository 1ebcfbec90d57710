"""scripts/install_packages.sh, beside an apt-get that fails as it is told to."""

import os

from harness import ROOT, run

LOCKED = "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7 (apt-get)"
# Each command logs itself, and fails twice with $MESSAGE.
APT_GET = """
echo "$*" >>calls
[ "$(grep -cxFe "$*" calls)" -gt 2 ] || { echo "$MESSAGE" >&2; exit 100; }
"""


def install(folder, message, status):
    tools = {"apt-get": APT_GET, "dpkg-query": "exit 1", "id": "echo 0", "sleep": ""}
    for name, body in tools.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    variables = {"PATH": f"{folder}:{os.environ['PATH']}", "MESSAGE": message}
    script = ROOT / "scripts" / "install_packages.sh"
    result = run(script, "swig", cwd=folder, status=status, **variables)
    return result, [call.split()[1] for call in (folder / "calls").read_text().splitlines()]


def test_each_command_waits_for_its_lock(tmp_path):
    result, calls = install(tmp_path, LOCKED, status=0)
    assert calls == 3 * ["update"] + 3 * ["install"]
    assert "Waiting" in result.stdout


def test_another_error_is_shown_and_not_retried(tmp_path):
    result, calls = install(tmp_path, "E: Unable to locate package swig", status=1)
    assert calls == ["update", "install"]
    assert "Unable to locate" in result.stderr

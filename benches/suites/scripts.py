"""Benchmarks that are programs of their own, with their own seed and threads."""

import subprocess
import sys

from bench import Bench, UnavailableError
from machine import REPOSITORY, environment
from report import say


def run(name: str, bench: Bench) -> None:
    with bench.case(name):
        if bench.options.scale < 1:
            raise UnavailableError("it runs only at full scale")
        command = [sys.executable, str(REPOSITORY / "benches" / f"{name}.py")]
        with environment("BUFFERKDTREE_DATA", str(bench.options.data)):
            finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        say(finished.stdout)
        if finished.returncode:
            bench.fail(f"{name}.py ended with status {finished.returncode}")
        else:
            bench.results.printouts[f"{name}.py, with its own seed and threads"] = finished.stdout

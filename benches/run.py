"""Measures bufferkdtree beside its peers. Fails on a wrong answer or on too much memory."""

import os
import sys
import time

from bench import Bench
from options import parse_options
from report import say, summary
from suites import SUITES


def main() -> None:
    options = parse_options(SUITES)
    # Only the suite that asks for a device gets one, even beside a GPU.
    os.environ["BUFFERKDTREE_DEVICE"] = "cpu"
    bench = Bench(options)
    # Suites that share the peers' indexes share one function, which runs once.
    for suite in dict.fromkeys(SUITES[name] for name in options.suites):
        names = ", ".join(name for name in options.suites if SUITES[name] is suite)
        say(f"\n# {names}")
        start = time.perf_counter()
        suite(bench)
        say(f"\nFinished {names} in {time.perf_counter() - start:.0f} s")
        if options.json:
            bench.results.save(options.json)

    say(f"\n# Results\n\n{summary(bench.results)}")
    if bench.results.failures:
        sys.exit("\n".join(f"FAILED: {failure}" for failure in bench.results.failures))


if __name__ == "__main__":
    main()

"""The benchmark's command line."""

import argparse
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from machine import DATA, usable_cores
from workloads import WORKLOADS

# The options that only some suites read.
READERS = {
    "workloads": ["workloads", "avx2", "ordered", "opencl", "f64", "costs", "threads"],
    "device": ["opencl"],
}


@dataclass(frozen=True)
class Options:
    suites: list[str]
    workloads: list[str] | None
    data: Path
    device: str | None
    scale: float
    threads: int
    repeats: int
    seed: int
    json: Path | None


def names_among(known: Collection[str], text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(known)}")
    return list(dict.fromkeys(names))


def opencl_device(text: str) -> str:
    if not re.fullmatch(r"opencl:\d+:\d+", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not opencl:PLATFORM:DEVICE")
    return text


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def fraction(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return float(text)


def parse_options(suites: Collection[str]) -> Options:
    parser = argparse.ArgumentParser(description="Measures bufferkdtree beside its peers.")
    add = parser.add_argument
    add(
        "--suites",
        type=partial(names_among, suites),
        default=list(suites),
        help=f"a comma list out of {', '.join(suites)} (default: all)",
    )
    add(
        "--workloads",
        type=partial(names_among, WORKLOADS),
        help=f"a comma list out of {', '.join(WORKLOADS)}, in place of the usual ones of the "
        f"suites {', '.join(READERS['workloads'])}",
    )
    add(
        "--data",
        type=Path,
        default=DATA,
        help="the folder of real data (default: BUFFERKDTREE_DATA, or else data); a workload whose "
        "file is absent is skipped",
    )
    add("--device", type=opencl_device, help="of the opencl suite (default: a GPU, or the first)")
    add("--scale", type=fraction, default=1.0, help="shrinks the data, for a quick look")
    add("--threads", type=positive, default=usable_cores(), help="for everyone (default: all)")
    add(
        "--repeats",
        type=positive,
        default=3,
        help="rounds of each final timing (default: 3); a timing lasts from about 1 s to 15 s",
    )
    add("--seed", type=int, default=0, help="of the points and queries (default: 0)")
    add("--json", type=Path, help="a file in which to save the results, for chart.py")
    options = Options(**vars(parser.parse_args()))
    for option, readers in READERS.items():
        if getattr(options, option) and not set(readers) & set(options.suites):
            parser.error(f"--{option} needs one of the suites {', '.join(readers)}")
    if options.seed < 0:
        parser.error("the seed is negative")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent}")
    return options

"""The benchmark's command line."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

from library import CPU_ENGINE
from machine import REPOSITORY, shared_library, usable_cores
from workloads import WORKLOADS


@dataclass(frozen=True)
class Device:
    name: str
    ids: tuple[int, int]


@dataclass(frozen=True)
class Options:
    workloads: list[str]
    data: Path
    library: Path
    device: Device
    dtype: str
    ordered: bool
    threads: int
    repeats: int
    seed: int


def workload_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in WORKLOADS:
            raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(WORKLOADS)}")
    return names


def device(text: str) -> Device:
    if text == "cpu":
        return Device(text, CPU_ENGINE)
    if ids := re.fullmatch(r"opencl:(\d+):(\d+)", text):
        return Device(text, (int(ids[1]), int(ids[2])))
    raise argparse.ArgumentTypeError(f"'{text}' is neither cpu nor opencl:PLATFORM:DEVICE")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def parse_options() -> Options:
    parser = argparse.ArgumentParser(description="Measures bufferkdtree beside its peers.")
    add = parser.add_argument
    add(
        "--workloads",
        type=workload_names,
        default=list(WORKLOADS),
        help=f"a comma list out of {', '.join(WORKLOADS)} (default: all)",
    )
    add(
        "--data",
        type=Path,
        default=REPOSITORY.parent / "shared" / "data",
        help="the folder of real data; a workload whose file is absent is skipped",
    )
    add(
        "--library",
        type=Path,
        default=shared_library(REPOSITORY / "target" / "release", "bufferkdtree"),
        help="the shared library to measure (default: the release build)",
    )
    add("--device", type=device, default="cpu", help="cpu (default) or opencl:PLATFORM:DEVICE")
    add("--dtype", choices=["float32", "float64"], default="float32")
    add("--ordered", action="store_true", help="give everyone the queries in spatial order")
    add("--threads", type=positive, default=usable_cores(), help="for everyone (default: all)")
    add("--repeats", type=positive, default=5, help="of each final timing (default: 5)")
    add("--seed", type=int, default=0, help="of the points and queries (default: 0)")
    options = Options(**vars(parser.parse_args()))
    if not options.library.is_file():
        parser.error(f"{options.library} is missing: run 'cargo build --release'")
    if options.seed < 0:
        parser.error("the seed is negative")
    return options

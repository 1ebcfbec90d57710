"""Checks an OpenCL device's bits, times it beside the CPU engine and peers, and writes a report.

It needs only NumPy, the modules beside it and the package. PyTorch and CuPy are optional. Each step
is a process of its own, so a driver that crashes or hangs costs only that step.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bufferkdtree
import numpy as np

import gpu_bits
import gpu_times
from gpu_drivers import LOADER, print_places, why_unloadable
from library import LibraryError
from machine import processor, usable_cores
from options import positive

# The most seconds for one step, and the least that are kept for each later one.
STEP_SECONDS = 90
RESERVED_SECONDS = 6
BUNDLED_LOADER = Path(__file__).resolve().with_name("loader") / LOADER
# The library's words for a kernel or a float type that a device does not offer.
LACKS = "the device has none", "has no fp64"
DEVICE_STEP = "device"
# Its exit status if there is no such device.
NO_DEVICE = 3
NO_SUCH_DEVICE = "no device, so only the CPU is timed"


def describe_machine(options: argparse.Namespace) -> None:
    print(f"{processor()}, {options.threads} threads", flush=True)
    subprocess.run([sys.executable, "-m", "bufferkdtree"], check=True, cwd=Path(__file__).parent)
    if shutil.which("nvidia-smi"):
        fields = "--query-gpu=name,driver_version,memory.used,memory.total"
        subprocess.run(["nvidia-smi", fields, "--format=csv,noheader"], check=False)
    try:
        # An empty product looks for the device, and does not start it.
        bufferkdtree.outer_product([], [], options.device)
    except bufferkdtree.DeviceError as error:
        print(error)
        print_places()
        sys.exit(NO_DEVICE)
    a, b = np.random.default_rng(0).random((2, 1000), np.float32)
    if not np.array_equal(bufferkdtree.outer_product(a, b, options.device), np.outer(a, b)):
        sys.exit(f"the outer product of {options.device} differs from NumPy's")
    print(f"self-test of {options.device}: passed")


def all_steps(options: argparse.Namespace) -> dict[str, Callable[[], None]]:
    steps: dict[str, Callable[[], None]] = {DEVICE_STEP: partial(describe_machine, options)}
    for name, check in gpu_bits.CHECKS.items():
        steps[f"bits: {name}"] = partial(check, options.device)
    for job in options.jobs:
        for name, step in gpu_times.steps(job, options).items():
            steps[f"{job}: {name}"] = step
    return steps


def needs_device(step: str) -> bool:
    return not step.endswith((gpu_times.REFERENCE_STEP, gpu_times.THREADS_STEP))


def with_prerequisites(wanted: list[str], steps: list[str]) -> list[str]:
    needed = set(wanted)
    needed |= {DEVICE_STEP for step in wanted if needs_device(step)}
    needed |= {f"{step.split(':')[0]}: {gpu_times.REFERENCE_STEP}" for step in wanted}
    return [step for step in steps if step in needed]


def use_the_bundled_loader_if_needed() -> None:
    if why_unloadable(LOADER) and BUNDLED_LOADER.exists():
        os.environ.setdefault("OPENCL_DYLIB_PATH", str(BUNDLED_LOADER))


def run_step(name: str, folder: str, seconds: float) -> tuple[str, str | None]:
    """What a step printed, and why it failed if it did."""
    command = sys.executable, "-u", __file__, *sys.argv[1:], "--step", name, "--folder", folder
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            status = process.wait(seconds)
            failure = {0: None, NO_DEVICE: NO_SUCH_DEVICE}.get(status, f"exit status {status}")
        except subprocess.TimeoutExpired:
            # A process that is stuck in a driver may never end, so nothing waits for it.
            process.kill()
            failure = f"stopped after {seconds:.0f} s"
        output.seek(0)
        return output.read(), failure


def run_all(names: list[str], options: argparse.Namespace) -> bool:
    """Runs the steps within the allowed time, and returns whether all passed."""
    start, failed = time.monotonic(), []
    with options.report.open("w") as report, tempfile.TemporaryDirectory() as folder:

        def write(text: str) -> None:
            for file in (sys.stdout, report):
                print(text, file=file, flush=True)

        done = 0
        while names:
            name, *names = names
            left = options.seconds - (time.monotonic() - start)
            later = len(names)
            seconds = min(STEP_SECONDS, max(left - RESERVED_SECONDS * later, left / (later + 1)))
            printed, failure = run_step(name, folder, seconds)
            lines = [*printed.splitlines(), *[f"FAILED: {failure}"] * bool(failure)]
            write("\n  ".join([name, *lines]))
            failed += [name] * bool(failure)
            done += 1
            if failure == NO_SUCH_DEVICE:
                names = [step for step in names if not needs_device(step)]
        verdict = f"failed: {'; '.join(failed)}" if failed else "none failed"
        write(f"\n{done} steps in {time.monotonic() - start:.0f} s, {verdict}")
    print(f"The report is in {options.report}")
    return not failed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", default="gpu", help="gpu (default), opencl:P:D or a comma list of those")
    usual = list(gpu_times.DEFAULT_JOBS)
    add("--jobs", nargs="*", choices=gpu_times.JOBS, default=usual, help="default: the first five")
    add(
        "--only", metavar="REGEX", default="", help="the steps that match, and those that they need"
    )
    add("--size", type=float, default=1.0, help="the fraction of the points and queries to take")
    add("--repeats", type=positive, default=3, help="of each timing (default: 3)")
    add("--threads", type=positive, default=usable_cores(), help="default: all")
    add("--seconds", type=positive, default=460, help="for all steps together (default: 460)")
    add("--report", type=Path, default=Path("gpu-report.txt"), help="default: gpu-report.txt")
    add("--step", help=argparse.SUPPRESS)
    add("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not 0 < options.size <= 1:
        parser.error("the size must be above 0 and at most 1")
    if options.device.strip().lower() in ("cpu", "auto"):
        parser.error("name an OpenCL device")
    return options


def main() -> None:
    options = parse_options()
    steps = all_steps(options)
    if options.step is None:
        use_the_bundled_loader_if_needed()
        names = [name for name in steps if re.search(options.only, name)]
        if not names:
            sys.exit(f"no step matches; they are: {'; '.join(steps)}")
        sys.exit(not run_all(with_prerequisites(names, list(steps)), options))
    try:
        steps[options.step]()
    except (LibraryError, bufferkdtree.DeviceError) as error:
        if not any(lack in str(error) for lack in LACKS):
            sys.exit(str(error))
        print(f"left out: {error}")


if __name__ == "__main__":
    main()

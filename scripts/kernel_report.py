"""Compiles the kernels with NVIDIA's and AMD's compilers, and prints their registers and spills.

It needs no GPU. It fails if an f32 kernel spills, if any kernel flushes subnormals, or if a
traversal exceeds its register budget. `make kernel-report` fetches the compilers and runs it.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[1] / "kernels"
NVIDIA, AMD = "sm_90", "gfx90a"
# The most registers, and bytes of stack, at 10 columns and k = 10 in f32.
BUDGETS = {
    (NVIDIA, "traverse_shared"): (48, 0),
    (NVIDIA, "traverse"): (80, None),
    (AMD, "traverse_shared"): (130, None),
    (AMD, "traverse"): (130, None),
}


@dataclass(frozen=True)
class Variant:
    """A program as the library would compile it: one line of the list of variants."""

    files: list[str]
    macros: dict[str, int]

    @classmethod
    def parse(cls, line: str) -> "Variant":
        definitions = re.findall(r"(\w+)=(\d+)", line)
        return cls(re.findall(r"\w+\.cl", line), {name: int(value) for name, value in definitions})

    def source(self) -> str:
        definitions = "".join(f"#define {name} {value}\n" for name, value in self.macros.items())
        return definitions + "".join((KERNELS / name).read_text() for name in self.files)

    @property
    def is_shared(self) -> bool:
        return "shared_traverse.cl" in self.files

    @property
    def largest_k(self) -> int:
        """0 for a heap or a radius search."""
        return self.macros["K_REGISTERS"] * (32 if self.is_shared else 1)

    @property
    def is_euclidean(self) -> bool:
        return self.macros["NORM"] == 2 and not self.macros["PERIODIC"]

    @property
    def is_headline(self) -> bool:
        sizes = self.macros["DOUBLE"], self.macros["COLUMNS"], self.largest_k
        return self.is_euclidean and sizes == (0, 10, 32 if self.is_shared else 12)

    def targets(self) -> list[str]:
        if "PTX" in self.macros:
            return [NVIDIA]
        return [AMD] if self.is_shared else [NVIDIA, AMD]

    def is_in_selection(self) -> bool:
        """Every size of k at 10 columns, and each metric where registers are scarcest."""
        columns, double = self.macros["COLUMNS"], self.macros["DOUBLE"]
        if self.is_headline or "buffers.cl" in self.files:
            return True
        if self.macros.get("PTX", 8) < 8:
            return False
        is_largest = self.largest_k == (256 if self.is_shared else 32)
        if self.is_euclidean:
            return (columns == 10 and not double) or (is_largest and columns in (0, 16))
        return is_largest and columns == 16 and not double and self.macros["PERIODIC"] == 1

    def __str__(self) -> str:
        words = ["f64" if self.macros["DOUBLE"] else "f32"]
        if "buffers.cl" not in self.files:
            words.append(f"{self.macros['COLUMNS'] or 'any'} columns")
            collector = "radius" if "within.cl" in self.files else "any k"
            words.append(f"k <= {self.largest_k}" if self.largest_k else collector)
        if not self.is_euclidean:
            words.append(f"p = {self.macros['NORM'] or 'inf'}")
        words += ["periodic"] * self.macros["PERIODIC"]
        words += ["before sm_80"] * (self.macros.get("PTX", 8) < 8)
        return ", ".join(words)


@dataclass(frozen=True)
class Usage:
    target: str
    kernel: str
    registers: int
    stack_bytes: int
    spilled_bytes: int
    # The fraction of a compute unit's work-items that its registers and local memory allow.
    occupancy: float
    flushes: bool


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise RuntimeError(f"the compiler's output lacks /{pattern}/:\n{text}")
    return int(found[1])


def find(compilers: Path, name: str) -> Path:
    return next(compilers.rglob(name), None) or sys.exit(f"{compilers} has no {name}")


def nvidia_ptx(source: bytes, compilers: Path) -> bytes:
    """Calls the OpenCL compiler in NVIDIA's driver, whose entry point is undocumented."""
    compiler = ctypes.CDLL(str(find(compilers, "libnvidia-nvvm.so.4")))
    options = f"-cl-std=CL1.2 -w -cl-nv-arch {NVIDIA} -cl-nv-cstd=CL1.2 -nv-m64".encode()
    texts, lengths = (ctypes.c_char_p * 1)(source), (ctypes.c_size_t * 1)(len(source))
    log, ptx = ctypes.c_char_p(), ctypes.c_char_p()
    outputs = ctypes.byref(log), ctypes.byref(ptx)
    if compiler.NvCliCompileProgram(texts, 1, lengths, options, *outputs) or not ptx.value:
        raise RuntimeError(f"NVIDIA's compiler failed:\n{(log.value or b'').decode()}")
    return ptx.value


def on_nvidia(variant: Variant, compilers: Path, folder: Path) -> Iterator[Usage]:
    ptx = folder / "program.ptx"
    ptx.write_bytes(nvidia_ptx(variant.source().encode(), compilers))
    log = output_of(find(compilers, "ptxas"), "-v", f"-arch={NVIDIA}", ptx, "-o", folder / "out")
    for entry in log.split("Compiling entry function '")[1:]:
        registers = number(r"Used (\d+) registers", entry)
        local_bytes = number(r"(\d+) bytes smem", entry) if "smem" in entry else 0
        # A multiprocessor has 4 x 512 registers a lane, given out in eights, and 228 KiB.
        warps, group = 4 * (512 // (-(-registers // 8) * 8)), variant.macros["GROUP_SIZE"] // 32
        groups = min(min(warps, 64) // group, 228 * 1024 // (local_bytes + 1024), 32)
        yield Usage(
            NVIDIA,
            entry.split("'")[0],
            registers,
            number(r"(\d+) bytes stack frame", entry),
            number(r"(\d+) bytes spill stores", entry),
            groups * group / 64,
            flushes=b".ftz" in ptx.read_bytes(),
        )


def on_amd(variant: Variant, folder: Path) -> Iterator[Usage]:
    source = folder / "program.cl"
    source.write_text(variant.source())
    libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"), "/opt/rocm/amdgcn/bitcode")
    target = "-target", "amdgcn-amd-amdhsa", f"-mcpu={AMD}", f"--rocm-device-lib-path={libraries}"
    text = output_of("clang-15", "-cl-std=CL1.2", "-w", "-O3", "-S", *target, source, "-o", "-")
    for entry in text.split("\t.amdhsa_kernel ")[1:]:
        name = entry.split()[0]
        metadata = re.split(rf"\.name: +{name}\n", text)[-1]
        yield Usage(
            AMD,
            name,
            number(r"; TotalNumVgprs: (\d+)", entry),
            number(r"; ScratchSize: (\d+)", entry),
            4 * number(r"\.vgpr_spill_count: +(\d+)", metadata),
            number(r"; Occupancy: (\d+)", entry) / 8,
            flushes=number(r"float_denorm_mode_32 (\d)", entry) != 3,
        )


def compile_variant(compilers: Path, variant: Variant) -> list[Usage]:
    usages: list[Usage] = []
    with tempfile.TemporaryDirectory() as folder:
        if NVIDIA in variant.targets():
            usages += on_nvidia(variant, compilers, Path(folder))
        if AMD in variant.targets():
            usages += on_amd(variant, Path(folder))
    return usages


def faults(variant: Variant, usage: Usage) -> Iterator[str]:
    if usage.flushes:
        yield "flushes subnormals"
    if usage.spilled_bytes and not variant.macros["DOUBLE"]:
        yield "spills"
    if variant.is_headline and (usage.target, usage.kernel) in BUDGETS:
        registers, stack_bytes = BUDGETS[usage.target, usage.kernel]
        if usage.registers > registers:
            yield f"over {registers} registers"
        if stack_bytes is not None and usage.stack_bytes > stack_bytes:
            yield "has a stack"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", type=Path, help="the list that the library's test writes")
    parser.add_argument("compilers", type=Path, help="the folder with NVIDIA's compilers")
    parser.add_argument("--all", action="store_true", help="every variant, which takes hours")
    parser.add_argument("--only", metavar="REGEX", help="the variants whose description matches")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="default: one a core")
    options = parser.parse_args()
    variants = [Variant.parse(line) for line in options.variants.read_text().splitlines()]
    if options.only:
        variants = [variant for variant in variants if re.search(options.only, str(variant))]
    elif not options.all:
        variants = [variant for variant in variants if variant.is_in_selection()]
    if not variants:
        sys.exit("no variant matches")

    print(f"{'kernel':<16}{'variant':<50}{'target':<8}registers  stack  spills  occupancy")
    failures = 0
    with ProcessPoolExecutor(options.jobs) as pool:
        compiled = pool.map(partial(compile_variant, options.compilers), variants)
        for variant, usages in zip(variants, compiled, strict=True):
            for usage in usages:
                found = ", ".join(faults(variant, usage))
                failures += bool(found)
                print(
                    f"{usage.kernel:<16}{variant!s:<50}{usage.target:<8}{usage.registers:>9}"
                    f"{usage.stack_bytes:>7}{usage.spilled_bytes:>8}{usage.occupancy:>11.0%}"
                    + (f"  FAILS: {found}" if found else ""),
                    flush=True,
                )
    print(f"{len(variants)} programs, {failures} kernels fail")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()

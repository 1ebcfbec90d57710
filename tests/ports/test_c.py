"""The C scenarios and the C++ header, on each port's libraries."""

import functools
import tempfile
from pathlib import Path

import pytest
from harness import COMPAT, HERE, PLATFORMS, PRECISIONS, ROOT, STRICT, programs, run
from test_scenarios import BUILDS, SOURCES, scenarios
from toolchain import LINUX_ARM, LINUX_X86, WINDOWS, release_folder

INCLUDES = f"-I{ROOT / 'include'}", f"-I{COMPAT}", f"-I{HERE / 'support'}"
POSIX_SOURCES = {"bkd_limits", "fork", "host_threads", "large", "leaks", "memory"}
LEFT_OUT = {
    LINUX_X86: set(),
    LINUX_ARM: {
        # Too slow under qemu.
        "a_thousand_rounds_of_build_query_and_free",
        "bkd_a_signal_handler_cancels_a_long_query",
        # qemu ignores a limit on the address space.
        "a_build_without_memory_is_an_error",
        "a_query_without_memory_is_an_error",
        "bkd_a_radius_result_too_large_for_memory_states_its_size",
        "points_past_32_bits_that_do_not_fit_are_refused",
    },
    WINDOWS: {"bkd_a_failed_save_leaves_the_old_file"}
    | set(scenarios()).difference(scenarios(without=POSIX_SOURCES)),
}


@functools.cache
def scenario_program(system, precision, linkage):
    sources = [*SOURCES, *HERE.glob("support/*.c")]
    if system.port == WINDOWS:
        sources = [source for source in sources if source.stem not in POSIX_SOURCES]
    program = Path(tempfile.mkdtemp(dir=programs.name), "scenarios.exe")
    flags = "-std=c99", "-O1", "-D_GNU_SOURCE", PRECISIONS[precision], *INCLUDES
    system.compile([*flags, *sources], linkage, program)
    return program


@pytest.mark.parametrize(("precision", "linkage"), BUILDS)
@pytest.mark.parametrize("scenario", scenarios())
def test_scenario(system, scenario, precision, linkage, tmp_path):
    if scenario in LEFT_OUT[system.port]:
        pytest.skip(f"it cannot run under {system.launcher[0]}")
    program = scenario_program(system, precision, linkage)
    result = system.run(program, scenario, PLATFORMS["cpu"], cwd=tmp_path)
    assert result.stderr == result.stdout


def test_the_cpp_header_on_windows(windows, tmp_path):
    program, library = tmp_path / "interface.exe", release_folder(WINDOWS) / "libbufferkdtree.dll.a"
    source = HERE / "cpp" / "interface.cpp"
    run(windows.GXX, "-std=c++17", *STRICT, *INCLUDES, source, library, "-static", "-o", program)
    windows.run(program, cwd=tmp_path)

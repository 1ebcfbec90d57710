"""CMake projects that build the library for themselves, which is too slow for `make test`."""

import shutil

from harness import HERE, RELEASE, ROOT, run
from test_install import VERSION, expect_working_programs
from toolchain import WINDOWS, target_folder


def build(folder, **options):
    definitions = (f"-D{name}={value}" for name, value in options.items())
    run("cmake", "-S", HERE / "consumer", "-B", folder, *definitions)
    run("cmake", "--build", folder)


def test_fetch_content_of_the_last_commit(tmp_path):
    # It borrows the checkout's compiled dependencies, and compiles the crate without optimisation.
    ours = shutil.ignore_patterns("libbufferkdtree*")
    shutil.copytree(RELEASE, tmp_path / "_deps/bufferkdtree-build/target/release", ignore=ours)
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text(
        "profile.release.package.bufferkdtree.opt-level = 0"
    )
    commit = run("git", "rev-parse", "HEAD").stdout.strip()
    build(tmp_path, REPOSITORY=ROOT, COMMIT=commit)
    expect_working_programs(tmp_path, soname="libbufferkdtree.so")


def test_a_subdirectory_links_the_windows_libraries(windows, tmp_path):
    options = {
        "SUBDIRECTORY": ROOT,
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_C_COMPILER": windows.GCC,
        "BUFFERKDTREE_RUST_TARGET": WINDOWS.triple,
        # `make wheels` has built them, with a Rust that has this target.
        "BUFFERKDTREE_TARGET_DIR": target_folder(WINDOWS),
        "BUFFERKDTREE_CARGO": shutil.which("true"),
    }
    build(tmp_path, **options)
    for program in "shared.exe", "static.exe":
        assert windows.run(tmp_path / program).stdout == f"{VERSION}: 1 0 1\n"

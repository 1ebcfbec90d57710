# Each target does its own set-up, and keeps what it makes under target/.
#
#   make demo [DATA=file.npy]  find neighbours in simulated photometry, or in your points
#   make test                  test the Rust, C, C++ and Python interfaces; installs missing Debian packages
#   make test-core             test the core against brute force, on every instruction set and on OpenCL
#   make test-cluster          kill and cut off Dask workers, in network namespaces (Linux)
#   make check-ports           run the wheels' libraries on old glibc, under qemu and under Wine
#   make lint                  check formatting, lints, types and the committed header
#   make docs                  build the Python reference in target/docs
#   make pictures              draw the guide's pictures again
#   make bench [ARGS=...]      measure the library beside its peers
#   make bench-gpu [ARGS=...]  check and measure a GPU
#   make bench-host [ARGS=...] measure the host's side of a search on a device, without kernels
#   make gpu-bundle            pack that benchmark for a machine with only NumPy
#   make test-devices          run the slow OpenCL checks, also on Intel's runtime
#   make kernel-report         compile the kernels for NVIDIA and AMD, and print their registers
#   make fuzz [ARGS=...]       fuzz the loader of saved indexes
#   make install [PREFIX=...]  install the C library, with its pkg-config and CMake packages
#   make wheels                build the portable wheels and the source archive in target/wheels
#   make header                refresh include/bufferkdtree.h, and the Python declarations made from it

PYTHON ?= python3
# Set here so that variables of these names in the environment are ignored.
DATA =
ARGS =

VENV = target/venv
TESTS = $(VENV)/tests
# Reading a file takes more than NumPy.
DEMO = $(VENV)/$(if $(DATA)$(ARGS),examples,numpy)
PYTEST = $(TESTS)/bin/python -m pytest -ra --numprocesses 2
SHARED_SUFFIX = $(if $(filter Darwin,$(shell uname)),dylib,so)
HEADER = include/bufferkdtree.h
CARGO_BUILD = cargo build --release --target-dir target
# Unoptimised, which compiles fast, and with every `debug_assert`.
CARGO_CHECKED = cargo test --features ndarray --config 'profile.test.package.bufferkdtree.opt-level=0' \
	--config 'profile.test.package.bufferkdtree.debug-assertions=true'
CTYPES = python/bufferkdtree/_native/abi.py
GENERATE_CTYPES = $(PYTHON) scripts/generate_ctypes.py $(HEADER)
GENERATED_HEADER = "$$($(CARGO_BUILD) --message-format=json | $(PYTHON) scripts/find_header.py)"
STAND_IN = target/libstand_in.so
KIDDO = --manifest-path benches/kiddo/Cargo.toml

.PHONY: library demo test lint bench bench-gpu fuzz install header packages tools
.PHONY: test-core test-cluster bench-host gpu-bundle test-devices kernel-report
.PHONY: wheels check-ports docs pictures
.NOTPARALLEL:

# The link lets the package in python/ run in place, as it does in every environment below.
library: tools
	$(CARGO_BUILD)
	@ln -sf ../../target/release/libbufferkdtree.$(SHARED_SUFFIX) python/bufferkdtree/libbufferkdtree.so

demo: library $(DEMO)/ready
	@$(DEMO)/bin/python examples/demo.py $(if $(DATA),"$(DATA)") $(ARGS)

test: packages library $(TESTS)/ready
	$(CARGO_CHECKED) --test api --examples
	$(CARGO_CHECKED) --doc
	$(PYTEST) c_tests
	$(PYTEST) --dist loadfile python/tests

# It compiles the optimised library a second time, which is why it is apart.
test-core: packages tools
	cargo test --lib

# In namespaces of its own, so it needs no root and cannot touch this machine's network.
test-cluster: library $(TESTS)/ready
	@scripts/install_packages.sh iproute2 util-linux
	unshare --map-root-user --net $(TESTS)/bin/python -m pytest -ra tests/cluster $(ARGS)

wheels: tools $(VENV)/wheels/ready
	@[ "$$(uname)" = Darwin ] || scripts/install_packages.sh g++-mingw-w64-x86-64-posix
	$(VENV)/wheels/bin/python scripts/wheels.py

check-ports: packages library wheels
	@scripts/install_packages.sh patchelf wine wine64
	$(VENV)/wheels/bin/python -m pytest -ra tests/ports $(ARGS)

lint: library $(VENV)/lint/ready
	cargo fmt --check
	cargo fmt --check $(KIDDO)
	cargo clippy --all-targets --all-features -- -D warnings
	cargo clippy --no-default-features -- -D warnings
	cargo clippy --all-targets $(KIDDO) -- -D warnings
	$(VENV)/lint/bin/ruff check
	$(VENV)/lint/bin/ruff format --check
	$(VENV)/lint/bin/mypy
	@diff -u $(HEADER) $(GENERATED_HEADER) \
		|| { echo "$(HEADER) is stale: run 'make header'" >&2; exit 1; }
	@$(GENERATE_CTYPES) | diff -u $(CTYPES) - \
		|| { echo "$(CTYPES) is stale: run 'make header'" >&2; exit 1; }

docs: library $(VENV)/docs/ready
	$(VENV)/docs/bin/sphinx-build --quiet --fail-on-warning --fresh-env docs/reference target/docs
	@echo "Open target/docs/index.html"

pictures: library $(VENV)/examples/ready
	$(VENV)/examples/bin/python scripts/draw_guide.py

bench: library $(VENV)/benches/ready
	@# Corrfunc compiles against GSL. Without it, its cases are skipped.
	@if command -v gsl-config >/dev/null; then $(VENV)/benches/bin/python -m pip install --quiet \
		--disable-pip-version-check Corrfunc==2.5.3; fi
	$(VENV)/benches/bin/python benches/run.py $(ARGS)

bench-gpu: library $(VENV)/numpy/ready
	$(VENV)/numpy/bin/python benches/gpu.py --report target/gpu-report.txt $(ARGS)

bench-host: packages library $(VENV)/numpy/ready $(STAND_IN)
	OPENCL_DYLIB_PATH=$(abspath $(STAND_IN)) $(VENV)/numpy/bin/python benches/gpu_host.py $(ARGS)

$(STAND_IN): c_tests/drivers/stand_in.c
	$(CC) -D_GNU_SOURCE -shared -fPIC $< -Wl,--no-as-needed -l:libOpenCL.so.1 -ldl -o $@

gpu-bundle: library
	@scripts/make_bundle.sh

test-devices: packages gpu-bundle $(VENV)/numpy/ready $(STAND_IN)
	scripts/test_devices.sh $(VENV)/numpy/bin/python $(abspath $(STAND_IN))

kernel-report: tools
	@scripts/fetch_compilers.sh $(PYTHON) target/compilers
	KERNEL_VARIANTS=target/compilers/variants.txt $(CARGO_CHECKED) --lib -- --ignored list_the_variants
	$(PYTHON) scripts/kernel_report.py target/compilers/variants.txt target/compilers $(ARGS)

fuzz: tools
	tests/fuzz/run.sh $(ARGS)

# Make passes PREFIX and DESTDIR on, from its command line as from the environment.
install: library
	scripts/install.sh

header: library
	cp $(GENERATED_HEADER) $(HEADER)
	$(GENERATE_CTYPES) > $(CTYPES)

packages:
	@scripts/install_packages.sh

tools:
	@scripts/check_tools.sh $(PYTHON)

# One virtual environment for each dependency group.
$(VENV)/%/ready: pyproject.toml
	@scripts/make_venv.sh $(PYTHON) $(@D) $*
	@touch $@

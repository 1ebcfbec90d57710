import os

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("BUFFERKDTREE_", "OMP_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["cpu", "opencl:0:0"])
def device(request):
    """Each engine. Without an OpenCL device the second fails, and is not skipped."""
    return request.param


@pytest.fixture
def small_batches(monkeypatch):
    """Makes a batch a few dozen queries."""
    monkeypatch.setattr("bufferkdtree._input.table.BATCH_BYTES", 4096)

import pytest
from systems import Linux, Windows
from toolchain import LINUX_ARM, LINUX_X86

LINUXES = {"x86-64": (LINUX_X86, "linux-64"), "aarch64": (LINUX_ARM, "linux-aarch64")}


@pytest.fixture(scope="session")
def windows():
    with Windows().booted() as ready:
        yield ready


@pytest.fixture(scope="session", params=[*LINUXES, "windows"])
def system(request):
    if request.param in LINUXES:
        return Linux(*LINUXES[request.param])
    return request.getfixturevalue("windows")

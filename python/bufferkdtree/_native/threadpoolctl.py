"""Importing this lets threadpoolctl list and limit the library's threads."""

import threadpoolctl

from . import threads as _threads
from .abi import library


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "bufferkdtree"
    filename_prefixes = ("libbufferkdtree",)

    def get_num_threads(self) -> int:
        return _threads.get_limit()

    def set_num_threads(self, num_threads: int) -> None:
        _threads.set_limit(num_threads)

    def get_version(self) -> str:
        return str(library.bkd_version().decode())


threadpoolctl.register(Controller)

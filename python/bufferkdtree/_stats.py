"""The counters of an index."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ctypes import byref, c_uint64

from ._native.abi import library
from ._native.calls import c_text, check
from ._native.handles import Handle, StatsHandle, text_from


class Stats(Mapping[str, int]):
    """Maps the names of counters and phases to their current values. Times are nanoseconds."""

    def __init__(self, index: Handle | None = None) -> None:
        """The live counters of an index, or with None new counters that start at 0."""
        if index is None:
            self._counters = StatsHandle(library.bkd_stats_create)
        else:
            self._counters = StatsHandle(library.bkd_index_get_stats, index)

    def __getitem__(self, name: str) -> int:
        value = c_uint64()
        named = isinstance(name, str) and "\0" not in name
        if not named or library.bkd_stats_get(self._counters, name.encode(), byref(value)):
            raise KeyError(name)
        return value.value

    def __iter__(self) -> Iterator[str]:
        return iter(text_from(library.bkd_stats_names, self._counters).split("\n")[:-1])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"Stats({dict(self)})"

    def reset(self) -> None:
        """Sets every counter to 0 and forgets the phases."""
        check(library.bkd_stats_reset(self._counters))

    def summary(self) -> str:
        """The main counters as a table; empty before any query."""
        return text_from(library.bkd_stats_summary, self._counters)

    def report(self) -> str:
        """Every counter as a table."""
        return text_from(library.bkd_stats_report, self._counters)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Adds the time spent in a `with` block to a phase of your own, which the reports show."""
        self._add_phase(name, 0)  # refuses a bad name before the block runs
        started = time.perf_counter_ns()
        try:
            yield
        finally:
            self._add_phase(name, time.perf_counter_ns() - started)

    def _add(self, counter: str, amount: int) -> None:
        check(library.bkd_stats_add(self._counters, counter.encode(), amount))

    def _add_phase(self, name: str, nanoseconds: int) -> None:
        encoded = c_text("a phase's name", name)
        check(library.bkd_stats_add_phase(self._counters, encoded, nanoseconds))

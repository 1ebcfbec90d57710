"""Sends the counters of the workers' tasks to the client's statistics."""

import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from distributed import Client, get_worker

from .._stats import Stats
from ._internals import seconds_behind_scheduler

Counts = Counter[str]

VISITS = "shard_visits"
_TOPIC = "bufferkdtree"

_listeners: "WeakValueDictionary[str, ClusterStats]" = WeakValueDictionary()


@contextmanager
def timing(counts: Counts, counter: str) -> Iterator[None]:
    started = time.perf_counter_ns()
    yield
    counts[counter] += time.perf_counter_ns() - started


def cluster_time() -> int:
    """Nanoseconds on the scheduler's clock, which tasks on different machines can compare."""
    return time.time_ns() + int(seconds_behind_scheduler(get_worker()) * 1e9)


def send_report(
    listener: str,
    part: tuple[str, int],
    started: int,
    counts: Counts,
    workers: Iterable[str],
) -> None:
    """Tells `ClusterStats._receive` what a numbered part of a call cost, ahead of its result."""
    report = {
        "call": part[0],
        "block": part[1],
        "counts": dict(counts),
        "workers": list(workers),
        "started": started,
        "ended": cluster_time(),
    }
    get_worker().log_event(_TOPIC, {"listener": listener, "report": report})


def _on_event(event: tuple[float, dict[str, Any]]) -> None:
    _, message = event
    if (stats := _listeners.get(message["listener"])) is not None:
        stats._receive(**message["report"])


class ClusterStats(Stats):
    """The workers' counters added up, and how many shards the queries visited."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._name = uuid.uuid4().hex
        self.reset()
        _listeners[self._name] = self
        client.subscribe_topic(_TOPIC, _on_event)

    def __getitem__(self, name: str) -> int:
        return self._visits if name == VISITS else super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        yield from super().__iter__()
        yield VISITS

    def reset(self) -> None:
        super().reset()
        self._visits = 0
        self._workers: set[str] = set()
        self._counted: set[tuple[str, int]] = set()
        self._spans: dict[str, tuple[int, int]] = {}

    def report(self) -> str:
        return f"{super().report()}{VISITS:<22} {self._visits:>14}\n"

    def _add_counts(self, counts: dict[str, int]) -> None:
        for counter, amount in counts.items():
            if counter == VISITS:
                self._visits += amount
            else:
                self._add(counter, amount)

    def _receive(
        self,
        call: str,
        block: int,
        counts: dict[str, int],
        workers: list[str],
        started: int,
        ended: int,
    ) -> None:
        if (call, block) in self._counted:
            return
        self._counted.add((call, block))
        self._workers.update(workers)
        self._add_counts({**counts, "workers": len(self._workers)})
        # A call's blocks overlap, so it lasts from their first start to their last end.
        first, last = self._spans.get(call, (started, started))
        self._spans[call] = earliest, latest = min(first, started), max(last, ended)
        self._add("execution", (latest - earliest) - (last - first))

"""Calls a function on the workers that hold some results, with no task for the scheduler.

A task sends each worker one message, however many of its results it needs. No call changes a
result, so any may be repeated.
"""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Reschedule, Worker, WorkerPlugin, get_worker
from distributed.protocol import to_serialize

from . import _internals

# A caller that is waiting asks this often whether the other worker still counts as alive.
_POLL_SECONDS = 1.0
_RETRY_SECONDS = 0.1

_answering = threading.local()


def this_worker() -> Worker:
    """The worker of a task, or of a function that `Remote` has called."""
    return getattr(_answering, "worker", None) or get_worker()


@dataclass(frozen=True)
class _Request:
    function: Callable[..., Any]
    # For each key, the arguments that follow its value.
    arguments: dict[Any, tuple[Any, ...]]

    def apply(self, values: dict[Any, Any]) -> dict[Any, Any]:
        return {key: self.function(value, *self.arguments[key]) for key, value in values.items()}


@dataclass(frozen=True)
class _Reply:
    # It leaves out a key that the worker does not hold.
    results: dict[Any, Any]
    error: Exception | None = None


class AnswerCalls(WorkerPlugin):  # type: ignore[misc]
    """Has threads of its own, since all of a worker's may be waiting for other workers."""

    name = "bufferkdtree-answer-calls"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        self._worker = worker
        start = partial(setattr, _answering, "worker", worker)
        self._threads = ThreadPoolExecutor(_internals.thread_count(worker), self.name, start)
        _internals.receive_calls(worker, self._handle)

    def teardown(self, worker: Worker) -> None:
        self._threads.shutdown(wait=False)

    async def _handle(self, request: _Request) -> dict[str, Any]:
        return {"reply": to_serialize(await self.answer(request))}

    async def answer(self, request: _Request) -> _Reply:
        results: dict[Any, Any] = {}
        data = self._worker.data
        loop = asyncio.get_running_loop()
        # Spilled results are read back one at a time, since they do not fit together.
        spilled = _internals.spilled(self._worker, request.arguments)
        for keys in [request.arguments.keys() - spilled, *([key] for key in spilled)]:
            held = {key: data[key] for key in keys if key in data}
            try:
                results |= await loop.run_in_executor(self._threads, request.apply, held)
            except Exception as error:
                # A worker that is closing refuses work, which is no fault of the request.
                return _Reply({}, None if _internals.is_closing(self._worker) else error)
        return _Reply(results)


class Remote:
    """Numbered results that stay on their workers, with a small note about each."""

    def __init__(self, keys: list[Any], notes: list[Any]) -> None:
        self.notes = notes
        self._keys = keys
        self._addresses: dict[Any, str] = {}

    def call(
        self, function: Callable[..., Any], arguments: Mapping[int, tuple[Any, ...]]
    ) -> dict[int, Any]:
        """`function(result, *arguments)` for each number. It must be called from a task."""
        worker = get_worker()
        by_key = {self._keys[number]: given for number, given in arguments.items()}
        calls = self._call_all(worker, _Request(function, by_key))
        results = asyncio.run_coroutine_threadsafe(calls, _internals.event_loop(worker)).result()
        return {number: results[self._keys[number]] for number in arguments}

    async def _call_all(self, worker: Worker, request: _Request) -> dict[Any, Any]:
        results: dict[Any, Any] = {}
        deadline = None
        while pending := [key for key in request.arguments if key not in results]:
            parts: dict[str, dict[Any, Any]] = defaultdict(dict)
            with suppress(OSError):  # the scheduler may be out of reach for a while
                for key, address in (await self._locate(worker, pending)).items():
                    parts[address][key] = request.arguments[key]
            asked = (_ask(worker, to, _Request(request.function, parts[to])) for to in parts)
            for reply in await asyncio.gather(*asked):
                if reply.error is not None:
                    raise reply.error
                results |= reply.results
            if failed := [key for key in pending if key not in results]:
                silent = {self._addresses.pop(key, "the scheduler") for key in failed}
                deadline = deadline or time.monotonic() + _patience()
                if time.monotonic() > deadline:
                    raise ConnectionError(
                        f"worker {worker.address} has had no answer from {', '.join(silent)} for "
                        f"{_patience():.0f} s; every worker must be able to reach every other"
                    )
                await asyncio.sleep(_RETRY_SECONDS)
        return results

    async def _locate(self, worker: Worker, keys: list[Any]) -> dict[Any, str]:
        found = {key: self._addresses[key] for key in keys if key in self._addresses}
        if unknown := [key for key in keys if key not in found]:
            holders = await _internals.holders(worker, unknown)
            if not all(holders.values()):
                raise Reschedule  # the scheduler runs this task again when the result is back
            found |= {key: addresses[0] for key, addresses in holders.items()}
            self._addresses |= found
        return found


async def _ask(worker: Worker, address: str, request: _Request) -> _Reply:
    """The reply, which is empty if the other worker has gone or cannot be reached."""
    if address == worker.address:
        plugin: AnswerCalls = worker.plugins[AnswerCalls.name]
        return await plugin.answer(request)
    key = next(iter(request.arguments))
    reply: asyncio.Future[dict[str, _Reply]]
    reply = _internals.send_call(worker, address, to_serialize(request))
    try:
        while not (await asyncio.wait([reply], timeout=_POLL_SECONDS))[0]:
            if address not in (await _internals.holders(worker, [key]))[key]:
                return _Reply({})
        return reply.result()["reply"]
    except OSError:
        return _Reply({})
    finally:
        reply.cancel()


def _patience() -> float:
    """Seconds until a silent worker is an error. By then the scheduler drops one that is dead."""
    lifetime = dask.config.get("distributed.scheduler.worker-ttl") or "5 minutes"
    connecting = dask.config.get("distributed.comm.timeouts.connect")
    return float(2 * parse_timedelta(lifetime) + parse_timedelta(connecting))

"""Every use of what Dask does not document. pyproject.toml caps its version for the sake of these.

Most is the scheduler's plugin, which keeps resident results in place, and in memory while they are
in use.

Left to itself, Dask copies a result to every worker whose task depends on it. So a task that needs
many large results depends on a small gate, and reaches them through `Remote`:

    resident -> note -> gate -> reader

1. A task that depends on a resident runs on the resident's worker. Dask drops annotations when it
   optimises an array, so the restriction is set here.
2. The residents behind a gate stay in memory for as long as Dask needs the gate.
3. If one is lost, its gate is dropped too, so the readers wait until Dask has made both again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from dask.task_spec import Task
from distributed import Scheduler, SchedulerPlugin, Worker

# The ends of the names of these two kinds of step.
RESIDENT = "_resident"
GATE = "_gate"

_UNNEEDED = ("released", "forgotten", "erred")


class NamedTask(Task):  # type: ignore[misc]
    """The scheduler's plugin and `Remote` know tasks by their keys, which fusion would change."""

    __slots__ = ()
    block_fusion = True


def empty_partition(frame: Any) -> Any:
    """The pandas frame, without rows, that a Dask frame's partitions are like."""
    return frame._meta


def thread_count(worker: Worker) -> int:
    return int(worker.state.nthreads)


def seconds_behind_scheduler(worker: Worker) -> float:
    return float(worker.scheduler_delay)


def is_closing(worker: Worker) -> bool:
    return bool(worker.status.name.startswith("clos"))


def spilled(worker: Worker, keys: Iterable[Any]) -> list[Any]:
    """Those whose results lie on the worker's disk."""
    return [key for key in keys if key in getattr(worker.data, "slow", ())]


def event_loop(worker: Worker) -> asyncio.AbstractEventLoop:
    loop: asyncio.AbstractEventLoop = worker.loop.asyncio_loop
    return loop


def receive_calls(worker: Worker, handler: Callable[..., Awaitable[Any]]) -> None:
    """`handler(request=...)` answers each `send_call` to this worker."""
    worker.handlers["bufferkdtree_call"] = handler


def send_call(worker: Worker, address: str, request: Any) -> asyncio.Future[Any]:
    sent: Awaitable[Any] = worker.rpc(address).bufferkdtree_call(request=request)
    return asyncio.ensure_future(sent)


async def holders(worker: Worker, keys: list[Any]) -> dict[Any, list[str]]:
    """The addresses of the workers that hold each key, as the scheduler knows them."""
    return dict(await worker.scheduler.who_has(keys=keys))


class KeepResidents(SchedulerPlugin):  # type: ignore[misc]
    """Touches only this package's tasks."""

    name = "bufferkdtree-keep-residents"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if (task := self._scheduler.tasks.get(key)) is None:
            return
        # A transition must not start another, so those that follow from it wait for their turn.
        later = self._scheduler.loop.add_callback
        if _is(task, GATE):
            if finish == "waiting":
                residents = [one.key for note in task.dependencies for one in note.dependencies]
                self._scheduler.client_desires_keys(residents, client=_holder(key))
            elif finish in _UNNEEDED:
                later(self._let_go, task)
        elif start == "memory" and _is(task, RESIDENT) and task.who_wants:
            later(self._drop_gates, task)
        _place(task, finish)

    def _let_go(self, gate: Any) -> None:
        scheduler = self._scheduler
        holder = _holder(gate.key)
        gate = scheduler.tasks.get(gate.key, gate)
        if gate.state in _UNNEEDED and holder in scheduler.clients:
            held = [task.key for task in scheduler.clients[holder].wants_what]
            scheduler.client_releases_keys(held, client=holder)
            del scheduler.clients[holder]

    def _drop_gates(self, resident: Any) -> None:
        stimulus = f"bufferkdtree-lost-{resident.key}"
        for note in list(resident.dependents):
            gates = [task for task in note.dependents if _is(task, GATE)]
            for task in [note, *gates] if gates else []:
                if task.state == "memory" and resident.state != "memory":
                    self._scheduler.transitions({task.key: "released"}, stimulus)
        self._scheduler.stimulus_queue_slots_maybe_opened(stimulus_id=stimulus)


def _holder(gate_key: Any) -> str:
    """The name under which the scheduler wants a gate's residents, as a client would."""
    return f"holder-of-{gate_key}"


def _is(task: Any, kind: str) -> bool:
    name = task.prefix.name
    return bool(name.endswith(kind) and name.startswith("bufferkdtree_"))


def _place(task: Any, state: str) -> None:
    if state == "memory" and _is(task, RESIDENT):
        for reader in task.waiters or ():
            _restrict(reader, task)
    elif state in ("waiting", "processing"):
        residents = [needed for needed in task.dependencies if _is(needed, RESIDENT)]
        if residents or _is(task, RESIDENT):
            # Loose while it is being placed, so that it never waits for a worker that has gone;
            # strict afterwards, so that it is not stolen.
            task.loose_restrictions = state == "waiting"
        for resident in residents:
            _restrict(task, resident)


def _restrict(reader: Any, resident: Any) -> None:
    reader.worker_restrictions = {worker.address for worker in resident.who_has or ()} or None

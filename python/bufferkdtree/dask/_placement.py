"""Worker restrictions that bring each search to its index.

Left to itself, Dask copies an index to whichever worker is least busy, until each holds them all.
It drops annotations when it optimises an array, so the restrictions are set on the scheduler.
"""

from typing import Any

from distributed import Scheduler, SchedulerPlugin

from ._graph import task_name

# The name of the step that makes a shard or a replica.
RESIDENT = "index"


class StayWithIndex(SchedulerPlugin):  # type: ignore[misc]
    """Touches only the tasks that make or read a resident index."""

    name = "bufferkdtree-stay-with-index"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self._tasks = scheduler.tasks

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if finish not in ("waiting", "processing", "memory"):
            return
        task = self._tasks[key]
        if finish == "memory":
            if _is_resident(task):
                for reader in task.waiters or ():
                    _restrict(reader, task)
            return
        indexes = [needed for needed in task.dependencies if _is_resident(needed)]
        if indexes or _is_resident(task):
            # Loose while it is being placed, so that it never waits for a worker that has gone;
            # strict afterwards, so that it is not stolen.
            task.loose_restrictions = finish == "waiting"
        for index in indexes:
            _restrict(task, index)


def _is_resident(task: Any) -> bool:
    return bool(task.prefix.name == task_name(RESIDENT))


def _restrict(reader: Any, index: Any) -> None:
    reader.worker_restrictions = {worker.address for worker in index.who_has or ()} or None

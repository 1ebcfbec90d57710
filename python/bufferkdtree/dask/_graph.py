"""A Dask graph built on the blocks of one array."""

import operator
import uuid
from collections.abc import Callable
from typing import Any

import dask.array as da
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client, Future


def task_name(step: str) -> str:
    return f"bufferkdtree_{step}"


class Graph:
    """A task's key is its step's name and a position. The token keeps graphs' keys distinct."""

    def __init__(self, table: da.Array) -> None:
        self.token = uuid.uuid4().hex
        self.table = table
        self._tasks: dict[Any, Any] = {}

    def name(self, step: str) -> str:
        return f"{task_name(step)}-{self.token}"

    def block(self, number: int) -> TaskRef:
        return TaskRef((self.table.name, number, 0))

    def add(
        self, step: str, position: tuple[int, ...], function: Callable[..., Any], *arguments: Any
    ) -> TaskRef:
        key = (self.name(step), *position) if position else self.name(step)
        self._tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def pick(self, step: str, position: tuple[int, ...], source: TaskRef, item: int) -> TaskRef:
        """One item of a result, so that the others need not travel with it."""
        return self.add(step, position, operator.getitem, source, item)

    def constant(self, step: str, value: object) -> TaskRef:
        key = self.name(step)
        self._tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def hold(self, future: Future) -> TaskRef:
        """The graph keeps the future alive, so a lazy result may outlive its tree."""
        self._tasks[future.key] = future
        return TaskRef(future.key)

    def finish(self, step: str) -> HighLevelGraph:
        """The whole graph, as a collection named after the step needs it."""
        return HighLevelGraph.from_collections(self.name(step), self._tasks, [self.table])

    def start(self, client: Client, wanted: list[TaskRef]) -> list[Future]:
        keys = [task.key for task in wanted]
        return list(client.get(self.finish("start"), keys, sync=False))

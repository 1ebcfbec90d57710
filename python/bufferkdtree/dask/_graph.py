"""A Dask graph built on the blocks of arrays and on futures."""

import operator
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, TaskRef
from distributed import Client, Future
from numpy.typing import DTypeLike

from .._native.imports import import_module
from ._internals import GATE, RESIDENT, NamedTask
from ._remote import Remote

Position = tuple[int, ...]


def task_name(step: str) -> str:
    return f"bufferkdtree_{step}"


class Graph:
    """A task's key is its step's name and a position. The token keeps graphs' keys distinct."""

    def __init__(self) -> None:
        self.token = uuid.uuid4().hex
        self._arrays: list[da.Array] = []
        self._tasks: dict[Any, Any] = {}

    def name(self, step: str) -> str:
        return f"{task_name(step)}-{self.token}"

    def blocks(self, array: da.Array) -> list[TaskRef]:
        """The blocks of an array that is divided only along its rows."""
        self._arrays.append(array)
        rest = (0,) * (array.ndim - 1)
        return [TaskRef((array.name, number, *rest)) for number in range(array.numblocks[0])]

    def add(
        self, step: str, position: Position, function: Callable[..., Any], *arguments: Any
    ) -> TaskRef:
        key = (self.name(step), *position) if position else self.name(step)
        self._tasks[key] = NamedTask(key, function, *arguments)
        return TaskRef(key)

    def resident(
        self, step: str, position: Position, function: Callable[..., Any], *arguments: Any
    ) -> TaskRef:
        """A result that stays on its worker. The tasks that read it run there."""
        return self.add(step + RESIDENT, position, function, *arguments)

    def gate(
        self,
        step: str,
        residents: Sequence[TaskRef],
        describe: Callable[[Any], object] = lambda _: None,
    ) -> TaskRef:
        """A `Remote` for these results. A task that depends on it can use them from any worker."""
        notes = [self.add(f"{step}_note", (n,), describe, one) for n, one in enumerate(residents)]
        keys = DataNode(None, [resident.key for resident in residents])
        return self.add(step + GATE, (), Remote, keys, List(*notes))

    def pick(self, step: str, position: Position, source: TaskRef, item: int) -> TaskRef:
        """One item of a result, so that the others need not travel with it."""
        return self.add(step, position, operator.getitem, source, item)

    def hold(self, future: Future) -> TaskRef:
        """The graph keeps the future alive, so a lazy result may outlive its tree."""
        self._tasks[future.key] = future
        return TaskRef(future.key)

    def finish(self, step: str) -> HighLevelGraph:
        """The whole graph, as a collection named after the step needs it."""
        return HighLevelGraph.from_collections(self.name(step), self._tasks, self._arrays)

    def array(
        self, step: str, lengths: Sequence[float], last_axes: Position, dtype: DTypeLike
    ) -> da.Array:
        """The results of a step, which are blocks of rows with these lengths."""
        chunks = (tuple(lengths), *((size,) for size in last_axes))
        meta = np.empty((0,) * len(chunks), dtype)
        return da.Array(self.finish(step), self.name(step), chunks, meta=meta)

    def frame(self, step: str, partitions: list[TaskRef], meta: Any) -> Any:
        """These results as a Dask DataFrame, which needs pandas and pyarrow."""
        keys = [task.key for task in partitions]
        unknown = (None,) * (len(partitions) + 1)
        from_graph = import_module("dask.dataframe").from_graph
        return from_graph(self._optimized(step, keys), meta, unknown, keys, self.name(step))

    def start(self, client: Client, wanted: list[TaskRef]) -> list[Future]:
        keys = [task.key for task in wanted]
        return list(client.get(self._optimized("start", keys), keys, sync=False))

    def _optimized(self, step: str, keys: list[Any]) -> dict[Any, Any]:
        """As an array's graph is, or the scheduler would meet two tasks for one input block."""
        whole = self.finish(step)
        futures = {key: task for key, task in whole.items() if isinstance(task, Future)}
        return {**da.optimize(whole, keys), **futures}

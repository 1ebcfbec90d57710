"""The shape in which every library enters the benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

# Euclidean distances and rows, in arrays that the search itself allocates.
Answer = tuple[Array, Array]
Search = Callable[[Array], Answer]

# Indexes the points for searches of k neighbours. Dropping the search frees the index.
Build = Callable[[Array, int], Search]


@dataclass(frozen=True)
class Peer:
    """Another library, with the settings among which its best is chosen."""

    name: str
    version: str
    settings: dict[str, Build]
    builds_tree: bool = True
    # The only float type that it computes in. Its input is converted before the clock starts.
    only_dtype: str | None = None

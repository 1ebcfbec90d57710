"""The kinds of row in the final tables, and their JSON file."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from memory import MIB
from timing import spread_of


def two_digits(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.{max(1 - math.floor(math.log10(rounded)), 0)}f}" if rounded else "0"


def duration(seconds: float) -> str:
    if seconds < 0.995e-3:
        return f"{two_digits(seconds * 1e6)} µs"
    return f"{two_digits(seconds * 1e3)} ms" if seconds < 0.995 else f"{two_digits(seconds)} s"


def times(ratio: float, spread: float | None = None) -> str:
    return f"{two_digits(ratio)}x" + ("" if spread is None else f" ±{spread:.0%}")


@dataclass(frozen=True)
class Race:
    """Us against a peer."""

    case: str
    seconds: float
    peer: str
    peer_seconds: float
    spread: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.spread is None:
            object.__setattr__(self, "spread", spread_of(self.seconds, self.peer_seconds))

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    def cells(self) -> dict[str, str]:
        return {
            "bufferkdtree": duration(self.seconds),
            "Fastest peer": f"{duration(self.peer_seconds)} ({self.peer})",
            "Ratio": times(self.ratio, self.spread),
        }


@dataclass(frozen=True)
class SortedRace(Race):
    """A race that also has the time of sorting the queries and then asking kiddo."""

    sorted_seconds: float

    def cells(self) -> dict[str, str]:
        ratio = times(self.sorted_seconds / self.seconds)
        return super().cells() | {"Sort, then kiddo": f"{duration(self.sorted_seconds)}, {ratio}"}


@dataclass(frozen=True)
class Cost(Race):
    """One of our own calls against another."""

    def cells(self) -> dict[str, str]:
        return {
            "Time": duration(self.seconds),
            "Against": f"{duration(self.peer_seconds)} ({self.peer})",
            "Time over it": times(1 / self.ratio, self.spread),
        }


@dataclass(frozen=True)
class JobRace(Race):
    """A race on one thread, with our time on two and both sides' peak memory."""

    two_thread_seconds: float
    peak_bytes: int
    peer_peak_bytes: int

    def cells(self) -> dict[str, str]:
        return {
            "bufferkdtree": duration(self.seconds),
            "Peer": f"{duration(self.peer_seconds)} ({self.peer})",
            "Ratio": times(self.ratio),
            "Two threads": duration(self.two_thread_seconds),
            "MiB (the peer's)": f"{self.peak_bytes / MIB:,.0f} ({self.peer_peak_bytes / MIB:,.0f})",
        }


@dataclass(frozen=True)
class Overhead:
    """One batch through two interfaces."""

    case: str
    python_seconds: float
    c_seconds: float

    def cells(self) -> dict[str, str]:
        return {
            "From Python": duration(self.python_seconds),
            "From C": duration(self.c_seconds),
            "Python over C": times(self.python_seconds / self.c_seconds),
        }


@dataclass(frozen=True)
class Scaling:
    """One batch on one thread and on two."""

    case: str
    one_thread_seconds: float
    two_thread_seconds: float
    serial_share: float

    def cells(self) -> dict[str, str]:
        return {
            "One thread": duration(self.one_thread_seconds),
            "Two threads": duration(self.two_thread_seconds),
            "Gain": times(self.one_thread_seconds / self.two_thread_seconds),
            "Serial share": f"{self.serial_share:.1%}",
        }


@dataclass(frozen=True)
class Footprint:
    """Bytes used and allowed, by phase."""

    case: str
    used: dict[str, int]
    limits: dict[str, int]

    def cells(self) -> dict[str, str]:
        return {
            f"{phase.capitalize()} (limit)": f"{size / MIB:,.1f} ({self.limits[phase] / MIB:,.0f})"
            for phase, size in self.used.items()
        }


Row = Race | Overhead | Scaling | Footprint
ROW_KINDS = {
    kind.__name__: kind for kind in (Race, SortedRace, Cost, JobRace, Overhead, Scaling, Footprint)
}


@dataclass
class Results:
    """What a run has found so far."""

    conditions: dict[str, str] = field(default_factory=dict)
    # By title. The rows of a table are of one kind.
    tables: dict[str, list[Row]] = field(default_factory=dict)
    # By title, the output of the suites that are programs of their own.
    printouts: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        tables = {
            title: [{"kind": type(row).__name__, **asdict(row)} for row in rows]
            for title, rows in self.tables.items()
        }
        path.write_text(json.dumps(vars(self) | {"tables": tables}, indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        saved = json.loads(path.read_text())
        tables = {
            title: [ROW_KINDS[row.pop("kind")](**row) for row in rows]
            for title, rows in saved["tables"].items()
        }
        return cls(**saved | {"tables": tables})

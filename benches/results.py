"""The kinds of row in the final tables, and their JSON file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from memory import MIB


def duration(seconds: float) -> str:
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


def times(ratio: float) -> str:
    decimals = 2 if ratio < 2 else 1 if ratio < 20 else 0
    return f"{ratio:.{decimals}f}x"


@dataclass(frozen=True)
class Race:
    """Us against a peer."""

    case: str
    seconds: float
    peer: str
    peer_seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    def cells(self) -> dict[str, str]:
        return {
            "bufferkdtree": duration(self.seconds),
            "Fastest peer": f"{duration(self.peer_seconds)} ({self.peer})",
            "Ratio": times(self.ratio),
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
ROW_KINDS = {kind.__name__: kind for kind in (Race, JobRace, Overhead, Scaling, Footprint)}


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

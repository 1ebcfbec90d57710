"""Turns measurements into text."""

from collections.abc import Sequence
from dataclasses import asdict

from answers import Disagreement
from comparison import Comparison
from memory import MIB, Memory

Row = Sequence[str]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}x"


def verdict(disagreement: Disagreement | None) -> str:
    if disagreement is None:
        return "agree"
    return (
        f"{100 * disagreement.share:.3g}% of queries off, by up to {disagreement.largest_gap:.2g}"
    )


def markdown(header: Row, rows: Sequence[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (header, rule, *rows)
    )


def details(comparison: Comparison) -> str:
    """Each library's best times, with the settings that gave them."""
    header = ["Library", "Build", "Setting", "Query", "Setting", "Queries timed", "Distances"]
    build, query = duration(comparison.build_seconds), duration(comparison.query_seconds)
    rows = [["bufferkdtree", build, "", query, "", "all", "checked"]]
    for name, searcher in comparison.best_query.items():
        builder = comparison.best_build[name]
        rows.append(
            [
                name,
                duration(builder.build_seconds) if builder.peer.builds_tree else "no tree",
                builder.setting if builder.peer.builds_tree else "",
                duration(searcher.query_seconds),
                searcher.setting,
                f"sample of {searcher.sample_size:,}" if searcher.sample_size else "all",
                verdict(comparison.disagreements[name]),
            ]
        )
    return markdown(header, rows)


def memory_use(used: Memory | None, limits: Memory) -> str:
    if used is None:
        return "Memory: not measured; that needs Linux."
    parts = (
        f"{phase} {size / MIB:.1f} (limit {getattr(limits, phase) / MIB:.1f})"
        for phase, size in asdict(used).items()
    )
    return f"Memory of the CPU engine in MiB: {', '.join(parts)}"


def summary(comparisons: dict[str, Comparison], also_over: str | None) -> str:
    """One row a workload. A ratio is the peer's time over ours."""
    header = ["Workload", "Build", "Fastest peer's build", "Build ratio"]
    header += ["Query", "Fastest peer's query", "Query ratio"]
    if also_over:
        header.append(f"Over {also_over}")
    rows = []
    for workload, comparison in comparisons.items():
        builder, searcher = comparison.fastest_build, comparison.fastest_query
        row = [
            f"`{workload}`",
            duration(comparison.build_seconds),
            f"{duration(builder.build_seconds)} ({builder.peer.name})",
            ratio(builder.build_seconds, comparison.build_seconds),
            duration(comparison.query_seconds),
            f"{duration(searcher.query_seconds)} ({searcher.peer.name})",
            ratio(searcher.query_seconds, comparison.query_seconds),
        ]
        if also_over:
            theirs = comparison.best_query[also_over].query_seconds
            row.append(ratio(theirs, comparison.query_seconds))
        rows.append(row)
    return markdown(header, rows)

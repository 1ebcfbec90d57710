"""Turns measurements into text."""

from collections.abc import Mapping, Sequence
from functools import partial

from answers import Disagreement
from results import Results, Row, duration
from tuning import Trial

# Flushed, to stay in order with what the library and the compilers print.
say = partial(print, flush=True)


def markdown(records: Sequence[Mapping[str, str]]) -> str:
    header, rows = list(records[0]), [list(record.values()) for record in records]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (header, rule, *rows)
    )


def verdict(disagreement: Disagreement | None) -> str:
    if disagreement is None:
        return "agrees"
    return (
        f"{100 * disagreement.share:.3g}% of queries off, by up to {disagreement.largest_gap:.2g}"
    )


def peer_line(trial: Trial, answers: str) -> str:
    """A peer's best time, with the setting that gave it."""
    timed = len(trial.timed_rows)
    sample = f", from a sample of {timed:,}" if timed < len(trial.queries) else ""
    peer = f"{trial.entry.peer} ({trial.entry.setting})"
    return f"  {peer}: {duration(trial.seconds)}{sample}; {answers}"


def row_line(title: str, row: Row) -> str:
    cells = "; ".join(f"{heading} {cell}" for heading, cell in row.cells().items())
    return f"* {title}, {row.case}: {cells}"


def summary(results: Results) -> str:
    parts = ["\n".join(f"- {name}: {value}" for name, value in results.conditions.items())]
    parts.append("A ratio is the peer's time over ours. A time on a sample is scaled to the batch.")
    for title, rows in results.tables.items():
        parts += [f"### {title}", markdown([{"Case": row.case} | row.cells() for row in rows])]
    parts += [f"### {title}\n\n```\n{text}```" for title, text in results.printouts.items()]
    parts += [f"Skipped: {reason}" for reason in results.skipped]
    return "\n\n".join(parts)

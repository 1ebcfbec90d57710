"""The suites, by name, in the order of a whole run."""

from collections.abc import Callable
from functools import partial

from bench import Bench
from suites import (
    batches,
    calls,
    cliffs,
    dynamic,
    jobs,
    mapped,
    matching,
    methods,
    own_costs,
    own_radii,
    pairs,
    prediction,
    scripts,
    sets,
    shapes,
    threads,
)

SUITES: dict[str, Callable[[Bench], None]] = {
    **dict.fromkeys(batches.VARIANTS, batches.in_float32),
    "f64": batches.in_float64,
    "costs": own_costs.run,
    "wide": shapes.wide,
    "small": shapes.small,
    "large": shapes.large,
    "threads": threads.run,
    "calls": calls.run,
    "mapped": mapped.run,
    "mmap": mapped.single_calls,
    "radius": methods.radius,
    "metrics": methods.metrics,
    "pairs": pairs.run,
    "cliffs": cliffs.run,
    "groups": jobs.groups,
    "dbscan": jobs.dbscan,
    "spanning": jobs.spanning,
    "hdbscan": jobs.hdbscan,
    "correlation": jobs.correlation,
    "density": jobs.density,
    "match": matching.function,
    "radii": own_radii.run,
    "command": matching.command,
    "growth": matching.growth,
    "predict": prediction.run,
    "graphs": sets.graphs,
    "crystals": sets.crystals,
    "dynamic": dynamic.run,
    "planner": partial(scripts.run, "planner"),
    "cluster": partial(scripts.run, "cluster"),
}

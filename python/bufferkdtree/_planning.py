"""What the planner would do, and why."""

from ctypes import sizeof
from dataclasses import dataclass, field, fields

from ._input.arguments import real_number, whole_number
from ._input.table import Table
from ._native import abi
from ._native.abi import library
from ._native.calls import check, defaults
from ._native.handles import PlanHandle, text_from
from ._search import SearchParameters

# The planner samples fewer queries than this, so the others need no conversion.
_CONVERTED_QUERIES = 1024
_LARGEST_SIZE = 2**63 - 1


@dataclass(frozen=True, kw_only=True)
class CostSettings:
    """Figures that replace the planner's own, in bytes, flops and seconds. None leaves one to it.

    Any `device_` figure changes a named device, or else adds an imagined GPU to the candidates.
    """

    bytes_per_cell: float | None = None
    loop_trips: float | None = None
    compute_rate: float | None = None
    threads: int | None = None
    read_bandwidth: float | None = None
    memory: float | None = None
    network_bandwidth: float | None = None
    latency: float | None = None
    device_compute_rate: float | None = None
    device_read_bandwidth: float | None = None
    device_memory: float | None = None
    device_setup: float | None = None
    print_operations: bool = False


@dataclass(frozen=True)
class Candidate:
    """One way to run a job. Its five parts are seconds, and add up to `seconds`."""

    name: str
    seconds: float
    compute: float
    read: float
    input_transfer: float
    output_transfer: float
    inputs: float
    fits: bool


@dataclass(frozen=True)
class Plan:
    """The candidates for a job, and the name and predicted time of the fastest that fits."""

    seconds: float
    choice: str
    candidates: tuple[Candidate, ...]
    _table: str = field(repr=False)

    def __str__(self) -> str:
        return self._table


def estimate(
    *,
    points: int,
    queries: int,
    columns: int,
    k: int,
    workers: int = 1,
    settings: CostSettings | None = None,
) -> Plan:
    """Plans from sizes alone, assuming that the data prunes like uniform points.

    With several `workers` the choice starts with "replicate" or "shard", and includes the build.
    """
    given = {"points": points, "queries": queries, "columns": columns, "k": k, "workers": workers}
    sizes = [_size(name, size, int(name != "queries")) for name, size in given.items()]
    return _read(PlanHandle(library.bkd_plan_estimate, *sizes, _c_settings(settings)))


def explain(
    params: SearchParameters, queries: Table, k: int, settings: CostSettings | None
) -> Plan:
    index = params.index
    step = max(len(queries) // _CONVERTED_QUERIES, 1)
    sample = queries.part(slice(0, None, step))
    costs = _c_settings(settings)

    def job(options: abi.QueryOptions) -> PlanHandle:
        arguments = index.handle, sample.matrix(), len(queries), k, options, costs
        return PlanHandle(library.bkd_index_explain, *arguments)

    # The planner runs trial searches, so it can take as long as searching the sample.
    return _read(params.run_watched(job, params.nearest_options(), len(sample), k))


def _size(name: str, size: float, minimum: int) -> int:
    """Sizes this large are often written as 1e10."""
    is_whole_float = isinstance(size, float) and size.is_integer()
    whole = whole_number(name, int(size) if is_whole_float else size, minimum)
    if whole > _LARGEST_SIZE:
        raise ValueError(f"{name} must be at most {_LARGEST_SIZE}, got {size}")
    return whole


def _c_settings(settings: CostSettings | None) -> abi.CostSettings | None:
    if settings is None:
        return None
    if not isinstance(settings, CostSettings):
        raise TypeError(f"settings must be a CostSettings, got {settings!r}")
    filled = defaults(abi.CostSettings, library.bkd_cost_settings_init)
    for name, value in vars(settings).items():
        if name == "print_operations":
            filled.print_operations = bool(value)
        elif value is not None:
            number = _size(name, value, 1) if name == "threads" else real_number(name, value)
            if number != number:
                raise ValueError(f"{name} must be a number or None, got {value}")
            setattr(filled, name, number)
    return filled


def _read(handle: PlanHandle) -> Plan:
    candidates = []
    chosen = 0
    for position in range(library.bkd_plan_count(handle)):
        found = abi.Candidate()
        check(library.bkd_plan_get_candidate(handle, position, found, sizeof(found)))
        values = {part.name: getattr(found, part.name) for part in fields(Candidate)}
        values |= {"name": found.name.decode(), "fits": bool(found.fits)}
        candidates.append(Candidate(**values))
        chosen = position if found.chosen else chosen
    table = text_from(library.bkd_plan_text, handle)
    return Plan(candidates[chosen].seconds, candidates[chosen].name, tuple(candidates), table)

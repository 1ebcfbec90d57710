"""The gain from a second thread, and the share of a call that only one thread works on."""

import time
from collections.abc import Callable
from functools import partial

from answers import check_ours, check_same_bits
from bench import LIBRARY, Bench, UnavailableError
from library import Index, Library
from machine import usable_cores
from results import Scaling
from timing import final_times
from workloads import MAIN_WORKLOADS, WORKLOADS

Job = Callable[[], object]


def run(bench: Bench) -> None:
    if usable_cores() < 2:
        bench.skip("threads", "it needs two cores")
        return
    for name in bench.options.workloads or MAIN_WORKLOADS:
        with bench.case(f"{name} on one thread and on two"):
            problem = bench.load(WORKLOADS[name])
            builds = [
                partial(Index, Library(LIBRARY, threads), problem.points, problem.k)
                for threads in (1, 2)
            ]
            one, two = (partial(build(), problem.queries) for build in builds)
            check_ours(problem.points, problem.queries, answer := two(), bench.options.seed)
            check_same_bits(one(), answer)
            bench.add("Threads", scaling(bench, f"`{name}`", one, two))
            bench.add("Threads", scaling(bench, f"`{name}`, the build", *builds))


def scaling(bench: Bench, case: str, one: Job, two: Job) -> Scaling:
    times = final_times([one, two], bench.options.repeats)
    share = min(serial_share(two) for _ in range(3 * bench.options.repeats))
    if share > 1:
        raise UnavailableError("other programs kept the cores busy")
    return Scaling(case, times[0], times[1], share)


def serial_share(on_two_threads: Job) -> float:
    """The share of a call's processor time during which the other core idled.

    With s seconds on one core and p on both, the clock shows s + p and the processor time is
    s + 2p. A thread that waits sleeps after some microseconds, so s includes starts, waits and
    uneven ends. Anything else that takes a core adds to it.
    """
    clock, processor = time.perf_counter(), time.process_time()
    _answer = on_two_threads()
    processor, clock = time.process_time() - processor, time.perf_counter() - clock
    return (2 * clock - processor) / processor

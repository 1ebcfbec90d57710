"""Keeps Ctrl-C and a progress bar alive while the library works.

Python handles a signal only between calls into C, so a long call goes to a helper thread while the
caller waits.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from .abi import library
from .handles import Progress
from .progress_bar import progress_bar

Result = TypeVar("Result")
# A job is given a progress handle, or None if nobody watches it.
Job = Callable[[Progress | None], Result]

# A step is about one subtraction and multiply-add. This many take well under a second.
SHORT_WORK = 2**28
_POLL_SECONDS = 0.1


def run(job: Job[Result], work: int, bar_total: int | None = None) -> Result:
    """Runs a job of at most `work` steps. With `bar_total` it shows a bar for that many queries."""
    if bar_total is None and (
        work <= SHORT_WORK or threading.current_thread() is not threading.main_thread()
    ):
        return job(None)
    progress = Progress(library.bkd_progress_create)
    with ExitStack() as stack:
        bar = None if bar_total is None else stack.enter_context(progress_bar(bar_total))

        def draw() -> None:
            if bar is not None:
                bar.update(library.bkd_progress_done(progress) - bar.n)

        result = _run_on_helper(job, progress, draw)
        if bar is not None:
            bar.update(bar_total - bar.n)
        return result


def _run_on_helper(job: Job[Result], progress: Progress, draw: Callable[[], None]) -> Result:
    results: list[Result] = []
    errors: list[BaseException] = []
    ended = threading.Event()

    # The closure keeps the job's arrays alive even if a second Ctrl-C ends the wait for it.
    def work() -> None:
        try:
            results.append(job(progress))
        except BaseException as error:
            errors.append(error)
        ended.set()

    helper = threading.Thread(target=work, name="bufferkdtree")
    try:
        try:
            helper.start()
        except RuntimeError:  # this process may start no threads
            return job(None)
        while not ended.wait(_POLL_SECONDS):
            draw()
    finally:
        library.bkd_progress_cancel(progress)
        if helper.is_alive():
            helper.join()
    if errors:
        # Popped, or its traceback would hold the job's arrays in a cycle.
        raise errors.pop()
    return results[0]

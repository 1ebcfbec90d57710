"""Runs a subcommand, and turns its outcome into a line and a status."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .._calls import DeviceError
from .options import parse

_BAD_INPUT = 2
# A shell reports a program that a signal ended as this plus the signal's number.
_SIGNALLED = 128
# Windows has neither this signal nor SIGHUP.
_SIGPIPE = 13
_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = parse(arguments)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            summary = import_module(f".{options.command}", __package__).run(options)
    except ModuleNotFoundError as error:
        _say(f"{error.name} is not installed: pip install 'bufferkdtree-rs[cli]'")
        return _BAD_INPUT
    except BrokenPipeError:
        # Python would fail again when it flushes standard output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _SIGNALLED + _SIGPIPE
    except (ValueError, NotImplementedError, OSError, MemoryError, DeviceError) as error:
        _say(str(error) or "out of memory")
        return _BAD_INPUT
    except KeyboardInterrupt:
        _say("interrupted")
        return _SIGNALLED + signal.SIGINT
    # Ours are plain. astropy's own kinds report each departure from a standard, in readable files.
    notes = [str(warning.message) for warning in caught if warning.category is UserWarning]
    for line in filter(None, [*dict.fromkeys(notes), summary]):
        _say(line)
    return 0


def run() -> None:
    """The entry point of a process."""
    # Exiting through an exception removes the unfinished output.
    for ending in _ENDINGS:
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(_SIGNALLED + number))
    status = main()
    # This spares the collector a last pass over the libraries' many objects.
    gc.freeze()
    sys.exit(status)


def _say(message: str) -> None:
    """Names from a file may hold line breaks, or codes that a terminal would obey."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
    print("bufferkdtree:", line, file=sys.stderr)

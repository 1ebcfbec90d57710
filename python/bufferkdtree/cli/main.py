"""Runs a subcommand, and turns its outcome into a line and a status."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .._calls import DeviceError
from .messages import Note
from .options import parse

_BAD_INPUT = 2
# A shell reports a program that a signal ended as this plus the signal's number.
_SIGNALLED = 128


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = parse(arguments)
        with warnings.catch_warnings(record=True) as notes:
            # astropy warns of every departure from a standard, in files that it reads well.
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", Note)
            summary = import_module(f".{options.command}", __package__).run(options)
    except ModuleNotFoundError as error:
        _say(f"{error.name} is not installed: pip install 'bufferkdtree-rs[cli]'")
        return _BAD_INPUT
    except BrokenPipeError:
        # Python would fail again when it flushes standard output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _SIGNALLED + signal.SIGPIPE
    except (ValueError, NotImplementedError, OSError, MemoryError, DeviceError) as error:
        _say(str(error) or "out of memory")
        return _BAD_INPUT
    except KeyboardInterrupt:
        _say("interrupted")
        return _SIGNALLED + signal.SIGINT
    for line in filter(None, [*dict.fromkeys(str(note.message) for note in notes), summary]):
        _say(line)
    return 0


def run() -> None:
    """The entry point of a process."""
    # Exiting through an exception removes the unfinished output.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(_SIGNALLED + number))
    sys.exit(main())


def _say(message: str) -> None:
    print("bufferkdtree:", *message.splitlines(), file=sys.stderr)

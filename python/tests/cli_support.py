"""Runs the command, in the test's process or in one of its own."""

import csv
import io
import sys
from pathlib import Path

import numpy as np
import pytest
from support import run

from bufferkdtree.cli.main import main

TABLES = Path(__file__).with_name("tables")


def columns_of(output):
    columns = zip(*csv.reader(io.StringIO(output)), strict=True)
    return {name: cells for name, *cells in columns}


def numbers(cells):
    return np.array([float(cell or "nan") for cell in cells])


def pairs(found):
    return " ".join(map(":".join, zip(found["row_1"], found["row_2"], strict=True)))


def program(*arguments, status=0):
    """As `command`, but no library is loaded beforehand."""
    result = run(sys.executable, "-m", "bufferkdtree", *arguments, status=status)
    return columns_of(result.stdout), result.stderr


@pytest.fixture(name="command")
def command_fixture(tmp_path, monkeypatch, capsys):
    """Runs in a folder that has ref.csv. Gives the CSV's columns, and the messages."""
    monkeypatch.chdir(tmp_path)
    Path("ref.csv").write_text((TABLES / "ref.csv").read_text())

    def run_main(line, *more, status=0):
        ended = main([*line.split(), *map(str, more)])
        output, messages = capsys.readouterr()
        assert ended == status, messages
        assert not status or messages.count("\n") == 1
        return columns_of(output), messages

    return run_main


@pytest.fixture
def tiny_batches(monkeypatch):
    monkeypatch.setattr("bufferkdtree.cli.source.BATCH_BYTES", 64)

"""The command line and the figure that the plotting examples share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bufferkdtree.cli.options import add_table_options


def run(parser: argparse.ArgumentParser, draw: Callable[[argparse.Namespace, Any], None]) -> None:
    """Calls `draw` with the arguments and a figure, which is then saved."""
    default = Path(parser.prog).with_suffix(".png")
    parser.add_argument("--plot", type=Path, default=default, help=f"default: {default}")
    add_table_options(parser)
    arguments = parser.parse_args()
    figure = Figure(figsize=(7, 5), layout="constrained")
    try:
        draw(arguments, figure)
        figure.savefig(arguments.plot, dpi=150)
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(str(error))
    print(f"plot: {arguments.plot}")

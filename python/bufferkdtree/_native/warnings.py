"""Warnings that point at the user's own code."""

import sys
import warnings
from pathlib import Path
from types import FrameType


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Attributes the warning to the nearest caller outside the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(Path(__file__).parents[1]):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)

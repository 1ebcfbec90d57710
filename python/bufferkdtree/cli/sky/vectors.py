"""Between rows of (longitude, latitude) in degrees, and directions in space."""

import numpy as np

from ..._input.arrays import Array


def to_vectors(positions: Array) -> Array:
    longitudes, latitudes = np.radians(positions).T
    cosines = np.cos(latitudes)
    return np.column_stack(
        (cosines * np.cos(longitudes), cosines * np.sin(longitudes), np.sin(latitudes))
    )


def from_vectors(vectors: Array) -> Array:
    """They may have any length. A longitude lies in [0, 360)."""
    x, y, z = vectors.T
    # A tiny negative angle rounds to 360 at first.
    longitudes = np.degrees(np.arctan2(y, x)) % 360 % 360
    return np.column_stack((longitudes, np.degrees(np.arctan2(z, np.hypot(x, y)))))

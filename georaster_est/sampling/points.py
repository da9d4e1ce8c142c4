"""The pixels under many points, reading each block once."""

from collections.abc import Sequence

import numpy as np

from georaster_est.core.grid import Coordinates, Window
from georaster_est.rastermath.feature import Pixels
from georaster_est.sources.layers import Layers

# Windows sized for this many layers are one block of a COG, so few points read little.
_DEEP = 16


def pixels_at(layers: Layers, names: Sequence[str], rows: Coordinates, cols: Coordinates) -> Pixels:
    """(names, points) at these places on the grid, with NaN for those that are not on it."""
    grid, (height, width) = layers.grid, layers.tile_shape(max(len(names), _DEEP))
    found = np.full((len(names), len(rows)), np.nan, np.float32)
    inside = np.flatnonzero((rows >= 0) & (rows < grid.height) & (cols >= 0) & (cols < grid.width))
    down, across = rows[inside].astype(np.int64), cols[inside].astype(np.int64)
    blocks = down // height * grid.width + across // width
    order = np.argsort(blocks, kind="stable")
    for some in filter(len, np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1)):
        corner = int(down[some].min()), int(across[some].min())
        row, col = down[some] - corner[0], across[some] - corner[1]
        window = Window(*corner, int(row.max()) + 1, int(col.max()) + 1)
        found[:, inside[some]] = layers.read(names, window)[:, row, col]
    return found

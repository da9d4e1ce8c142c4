"""The pixels under many points, reading each block once."""

from collections.abc import Sequence

import numpy as np

from georaster_est.core.grid import Coordinates, Window
from georaster_est.rastermath.feature import Pixels
from georaster_est.sources.layers import Layers

# Windows sized for this many layers are one block of a COG, so few points read little.
_DEEP = 16


def pixels_at(layers: Layers, names: Sequence[str], rows: Coordinates, cols: Coordinates) -> Pixels:
    """(names, points) at these places, with NaN where the layers have no value."""
    height, width = layers.tile_shape(max(len(names), _DEEP))
    found = np.full((len(names), len(rows)), np.nan, np.float32)
    # Layers may reach past their grid, as a mosaic does.
    placed = np.flatnonzero((np.abs(rows) < 2**30) & (np.abs(cols) < 2**30))
    down, across = np.floor([rows[placed], cols[placed]]).astype(np.int64)
    blocks = down // height * 2**32 + across // width
    order = np.argsort(blocks, kind="stable")
    for some in filter(len, np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1)):
        corner = int(down[some].min()), int(across[some].min())
        row, col = down[some] - corner[0], across[some] - corner[1]
        window = Window(*corner, int(row.max()) + 1, int(col.max()) + 1)
        found[:, placed[some]] = layers.read(names, window)[:, row, col]
    return found

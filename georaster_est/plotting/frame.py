"""The ground that a picture of points shows."""

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from georaster_est.core.geodesy.crs import gather, turn
from georaster_est.core.grid import Coordinates, Grid


def grid_around(xy: Coordinates, crs: CRS | None) -> Grid:
    """A grid that holds these points, with a margin."""
    if period := turn(crs):
        xy = np.array([xy[0] + gather(xy[0], xy[0], period), xy[1]])
    low, high = xy.min(axis=1), xy.max(axis=1)
    cell = (high - low).max() / 1000 or 1e-4
    width, height = np.maximum((high - low) / cell, 300).astype(int) + 100
    left, top = (low + high + np.array([-width, height]) * cell) / 2
    return Grid(crs, Affine(cell, 0, left, 0, -cell, top), int(height), int(width))

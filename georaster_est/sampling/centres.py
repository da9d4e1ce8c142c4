"""Plots that are points or equal circles, kept as their centres."""

import numpy as np
import shapely
from numpy.typing import NDArray

from georaster_est.core.grid import Coordinates, Grid, Window
from georaster_est.sampling.coverage import BATCH, Indexes, Outlines


class Centres:
    """Like :class:`Outlines`, but traced when needed: a million circles would take a gigabyte."""

    def __init__(self, points: Coordinates, grid: Grid, radius: float | None) -> None:
        """``points`` has a row of x and y for each plot, NaN where it has no place."""
        self._points, self._grid, self._radius = points, grid, radius
        self._boxes, self._areas = np.empty((len(points), 4), np.int64), np.empty(len(points))
        for start in range(0, len(points), BATCH):
            some = self._outlines(own := slice(start, start + BATCH))
            self._boxes[own], self._areas[own] = some.boxes(), some.areas()

    def __len__(self) -> int:
        return len(self._points)

    def boxes(self) -> Indexes:
        return self._boxes

    def areas(self) -> Coordinates:
        return self._areas

    def cover(
        self, plots: Indexes, boxes: Indexes, window: Window
    ) -> tuple[Indexes, Indexes, Coordinates]:
        return self._outlines(plots).cover(np.arange(len(plots)), boxes, window)

    def _outlines(self, plots: Indexes | slice) -> Outlines:
        return Outlines.around(self._points[plots], self._grid, self._radius)


def traced(shapes: NDArray[np.object_], grid: Grid, radius: float | None) -> Centres | Outlines:
    """As :meth:`Outlines.trace`, in the form that takes least memory."""
    has_others = (shapely.get_type_id(shapes) > shapely.GeometryType.POINT).any()
    if has_others or (radius and grid.encircles):
        return Outlines.trace(shapes, grid, radius)
    return Centres(shapely.bounds(shapes)[:, :2].copy(), grid, radius)

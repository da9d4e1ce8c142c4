"""The exact share of each pixel that a plot covers."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import shapely
from numpy.typing import NDArray

from georaster_est.core.geodesy.scale import local_frames
from georaster_est.core.geodesy.shapes import onto
from georaster_est.core.grid import Coordinates, Grid, Window, quantise
from georaster_est.core.jit import kernel
from georaster_est.core.simd import inlined

Indexes = NDArray[np.int64]

BATCH = 20_000
"""Plots traced at once: a million circles would need gigabytes of scratch space."""
_MOST_VERTICES = 2**18
# Rounding leaves about this much cover in pixels that a plot does not touch.
_DUST = 1e-10
_CIRCLE = np.exp(2j * np.pi * (np.arange(65) % 64) / 64)
# A vertex that could not be projected lies over this many pixels from the grid.
_FAR = 1e9
_SQUARE = np.array([0, 1, 1 + 1j, 1j, 0])


class Covering(Protocol):
    """Plots or zones on a grid, as :class:`Outlines` has them."""

    def __len__(self) -> int: ...

    def boxes(self) -> Indexes: ...

    def cover(
        self, plots: Indexes, boxes: Indexes, window: Window
    ) -> tuple[Indexes, Indexes, Coordinates]: ...


@dataclass(frozen=True)
class Outlines:
    """Plots as closed rings in pixel units. Holes wind against the outer rings."""

    rows: Coordinates
    cols: Coordinates
    ring_starts: Indexes
    """Where each ring's vertices start, and the last ends."""
    plot_starts: Indexes
    """Where each plot's rings start, and the last ends."""

    @classmethod
    def trace(cls, shapes: NDArray[np.object_], grid: Grid, radius: float | None) -> "Outlines":
        """Shapes in the grid's CRS. A point is a circle, else the pixel under it."""
        # A point may become a circle.
        vertices = np.cumsum(np.maximum(shapely.get_num_coordinates(shapes), len(_CIRCLE)))
        if len(cuts := np.flatnonzero(np.diff(vertices // _MOST_VERTICES)) + 1):
            traced = [cls._trace(batch, grid, radius) for batch in np.split(shapes, cuts)]
            return cls(
                np.concatenate([each.rows for each in traced]),
                np.concatenate([each.cols for each in traced]),
                _starts(np.concatenate([np.diff(each.ring_starts) for each in traced])),
                _starts(np.concatenate([np.diff(each.plot_starts) for each in traced])),
            )
        return cls._trace(shapes, grid, radius)

    @classmethod
    def _trace(cls, shapes: NDArray[np.object_], grid: Grid, radius: float | None) -> "Outlines":
        parts, owners = shapely.get_parts(shapes, return_index=True)
        if radius and grid.encircles:
            parts, owners = _circles_cut_at_seam(parts, owners, grid, radius)
        is_point = shapely.get_type_id(parts) == shapely.GeometryType.POINT

        rings, polygons = shapely.get_rings(
            shapely.orient_polygons(parts[~is_point]), return_index=True
        )
        rows, cols = grid.to_pixels(*shapely.get_coordinates(rings).T)
        down, across = _around_points(shapely.get_coordinates(parts[is_point]), grid, radius)
        around = across + 1j * down
        vertices = np.concatenate([cols + 1j * rows, around.ravel()])
        sizes = np.concatenate([shapely.get_num_coordinates(rings), np.full(*around.shape)])
        ring_owners = np.concatenate([owners[~is_point][polygons], owners[is_point]])

        lost = np.repeat(ring_owners, sizes)[~(np.abs(vertices) < _FAR)]
        kept = ~np.isin(ring_owners, lost)
        order = np.argsort(np.repeat(ring_owners, sizes), kind="stable")
        vertices = vertices[order[np.repeat(kept, sizes)[order]]]
        sizes = sizes[kept][np.argsort(ring_owners[kept], kind="stable")]
        ring_counts = np.bincount(ring_owners[kept], minlength=len(shapes))
        return cls(
            quantise(vertices.imag), quantise(vertices.real), _starts(sizes), _starts(ring_counts)
        )

    @classmethod
    def around(cls, points: Coordinates, grid: Grid, radius: float | None) -> "Outlines":
        """The same for rows of x and y."""
        rows, cols = _around_points(points, grid, radius)
        with np.errstate(invalid="ignore"):
            kept = np.hypot(rows.mean(axis=1), cols.mean(axis=1)) < _FAR
        if not kept.all():
            rows, cols = rows[kept], cols[kept]
        ring_starts = np.arange(len(rows) + 1) * rows.shape[1]
        rows, cols = (quantise(each, out=each).ravel() for each in (rows, cols))
        return cls(rows, cols, ring_starts, _starts(kept))

    @classmethod
    def whole(cls, grid: Grid) -> "Outlines":
        """One plot that is the whole grid."""
        rows, cols = _SQUARE.imag * grid.height, _SQUARE.real * grid.width
        return cls(rows, cols, _starts(np.array([len(rows)])), _starts(np.array([1])))

    def __len__(self) -> int:
        return len(self.plot_starts) - 1

    def boxes(self) -> Indexes:
        """Each plot's top, left, bottom and right in whole pixels; all 0 if it has no shape."""
        starts = self.ring_starts[self.plot_starts]
        shaped = np.diff(starts) > 0
        boxes = np.zeros((len(self), 4), np.int64)
        if shaped.any():
            for axis, along in enumerate((self.rows, self.cols)):
                boxes[shaped, axis] = np.floor(np.minimum.reduceat(along, starts[:-1][shaped]))
                boxes[shaped, axis + 2] = np.ceil(np.maximum.reduceat(along, starts[:-1][shaped]))
        return boxes

    def areas(self) -> Coordinates:
        """In pixels."""
        starts = self.ring_starts[self.plot_starts]
        sizes = np.diff(starts)
        cols = self.cols - np.repeat(self.cols[starts[:-1][sizes > 0]], sizes[sizes > 0])
        strips = np.append((cols[1:] + cols[:-1]) * np.diff(self.rows) / 2, 0)
        # No edge joins one ring to the next.
        strips[self.ring_starts[1:] - 1] = 0
        return np.abs(sum_runs(starts, strips))

    def cover(
        self, plots: Indexes, boxes: Indexes, window: Window
    ) -> tuple[Indexes, Indexes, Coordinates]:
        """The pixels of ``window`` that these plots cover, within their ``boxes`` inside it.

        Returns where each plot's entries start, and each entry's flat pixel index and share.
        """
        heights, widths = (boxes[:, 2:] - boxes[:, :2]).T
        room = int((heights * widths).sum())
        starts, indexes = np.zeros(len(plots) + 1, np.int64), np.empty(room, np.int64)
        shares, steps = np.empty(room), np.zeros((heights * (widths + 1)).max(initial=0))
        rings = self.rows, self.cols, self.ring_starts, self.plot_starts
        place = window.row, window.col, window.width
        count = _cover(*rings, plots, boxes, *place, steps, starts, indexes, shares)
        return starts, indexes[:count], shares[:count]


def sum_runs(starts: Indexes, values: Coordinates) -> Coordinates:
    """The sum of the values from each start up to the next, added in order."""
    sums = np.zeros(len(starts) - 1)
    _sum_runs(starts, values, sums)
    return sums


@kernel
def _sum_runs(starts: Indexes, values: Coordinates, sums: Coordinates) -> None:
    for run in range(len(sums)):
        total = 0.0
        for at in range(starts[run], starts[run + 1]):
            total += values[at]
        sums[run] = total


def _starts(sizes: NDArray[np.integer]) -> Indexes:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def _around_points(
    points: Coordinates, grid: Grid, radius: float | None
) -> tuple[Coordinates, Coordinates]:
    """The rows and the columns of each point's ring."""
    with np.errstate(invalid="ignore"):
        rows, cols = (quantise(along)[:, None] for along in grid.to_pixels(*points.T))
        if not radius:
            return np.floor(rows) + _SQUARE.imag, np.floor(cols) + _SQUARE.real
        row, col = (
            np.clip(np.nan_to_num(along), 0.5, side - 0.5)
            for along, side in ((rows, grid.height), (cols, grid.width))
        )
        frame = local_frames(grid, row, col)
        # Every circle winds the same way in pixels, whichever way the rows run.
        left = radius * _CIRCLE.imag * np.sign(frame.down_left)
        down, across = frame.in_pixels(radius * _CIRCLE.real, left)
        return rows + down, cols + across


def _circles_cut_at_seam(
    parts: NDArray[np.object_], owners: Indexes, grid: Grid, radius: float
) -> tuple[NDArray[np.object_], Indexes]:
    """The parts, with polygons on both edges of a world map for the circles that cross them."""
    points = np.flatnonzero(shapely.get_type_id(parts) == shapely.GeometryType.POINT)
    rows, cols = _around_points(shapely.get_coordinates(parts[points]), grid, radius)
    crossing = (cols.min(axis=1) < 0) | (cols.max(axis=1) > grid.width)
    rings = np.stack(grid.to_world(rows[crossing], cols[crossing]), axis=-1)
    parts[points[crossing]] = onto(shapely.polygons(rings), grid.crs, grid)
    parts, which = shapely.get_parts(parts, return_index=True)
    return parts, owners[which]


@kernel
def _cover(
    rows: Coordinates,
    cols: Coordinates,
    ring_starts: Indexes,
    plot_starts: Indexes,
    plots: Indexes,
    boxes: Indexes,
    window_row: int,
    window_col: int,
    window_width: int,
    steps: Coordinates,
    starts: Indexes,
    indexes: Indexes,
    shares: Coordinates,
) -> int:
    """Fill the last three arrays, and count the entries. ``steps`` is zeros, before and after."""
    count = 0
    for slot in range(len(plots)):
        top, left = boxes[slot, 0], boxes[slot, 1]
        height, width = boxes[slot, 2] - top, boxes[slot, 3] - left
        for ring in range(plot_starts[plots[slot]], plot_starts[plots[slot] + 1]):
            for at in range(ring_starts[ring], ring_starts[ring + 1] - 1):
                ends = rows[at] - top, cols[at] - left, rows[at + 1] - top, cols[at + 1] - left
                _add_edge(steps, height, width, *ends)
        for row in range(height):
            share, first = 0.0, (top + row - window_row) * window_width + left - window_col
            for col in range(width + 1):
                share += steps[row * (width + 1) + col]
                steps[row * (width + 1) + col] = 0.0
                if col < width and abs(share) > _DUST:
                    indexes[count], shares[count] = first + col, abs(share)
                    count += 1
        starts[slot + 1] = count
    return count


@inlined
def _add_edge(
    steps: Coordinates, height: int, width: int, y0: float, x0: float, y1: float, x1: float
) -> None:
    """Add the signed area right of an edge, as steps whose sums along a row are the cover."""
    if y0 == y1:
        return
    sign, slope = (1.0 if y1 > y0 else -1.0), (x1 - x0) / (y1 - y0)
    low, high = max(min(y0, y1), 0.0), min(max(y0, y1), float(height))
    for row in range(int(low), math.ceil(high)):
        upper, lower = max(low, float(row)), min(high, row + 1.0)
        enter, leave = x0 + (upper - y0) * slope, x0 + (lower - y0) * slope
        start, end = min(enter, leave), max(enter, leave)
        rise, line = sign * (lower - upper), row * (width + 1)
        if end <= 0:
            steps[line] += rise
            continue
        if start < 0:
            steps[line] += rise * -start / (end - start)
        for col in range(int(max(start, 0.0)), int(min(end, width - 1.0)) + 1):
            first, last = max(start, float(col)), min(end, col + 1.0)
            part = rise * (last - first) / (end - start) if end > start else rise
            middle = (first + last) / 2 - col
            steps[line + col] += part * (1 - middle)
            steps[line + col + 1] += part * middle

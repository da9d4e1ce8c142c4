"""Layers as seen from another grid."""

import math
from collections.abc import Sequence

import numpy as np

from georaster_est.core.errors import InputError
from georaster_est.core.geodesy.crs import wrap
from georaster_est.core.grid import Coordinates, Grid, Window, quantise, same_crs
from georaster_est.core.positions import window_positions
from georaster_est.rastermath import percentiles, reduction
from georaster_est.rastermath.feature import Feature, Pixels, Reducer, missing
from georaster_est.sources.layers import Layers

MAX_CELL_SIDE = 2048
"""The most pixels along one side of a cell that averages them."""

# Source values read at once, so that averaging a much finer source needs little memory.
_READ_LIMIT = 2**24


class Encircling(Layers):
    """Layers whose columns come round again after each turn of the Earth."""

    def __init__(self, base: Layers) -> None:
        self.upstream, self.grid, self.features = (base,), base.grid, base.features
        self._period = round(base.grid.period or 0)

    def tile_shape(self, layers: int, side: int | None = None) -> tuple[int, int]:
        return self.upstream[0].tile_shape(layers, side)

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        pixels, width, period = self.upstream[0].read(names, window), self.grid.width, self._period
        for turns in range(
            (window.col - width) // period, (window.col + window.width) // period + 1
        ):
            # Columns that the grid itself has are never replaced.
            start, end = turns * period, turns * period + width
            start, end = (max(start, width), end) if turns > 0 else (start, min(end, 0))
            part = window.intersect(window._replace(col=start, width=max(end - start, 0)))
            if part.size:
                moved = part.shift(0, -turns * period)
                pixels[:, *part.within(window)] = self.upstream[0].read(names, moved)
        return pixels


class Aligned(Layers):
    """Coarser layers interpolated, finer ones averaged, classes never blended.

    Source positions depend only on a pixel's place in ``grid``, so values never depend on the
    window. Spreads and percentiles are taken only with ``spread``: from pixels to map cells.
    With ``nearest``, coarser layers give the pixel under each centre.
    """

    def __init__(
        self, base: Layers, grid: Grid, *, spread: bool = False, nearest: bool = False
    ) -> None:
        self.upstream, self.grid, self.features = (base,), grid, base.features
        self._spread, self._nearest = spread, nearest
        self._offset = base.grid.offset_in(grid)
        period = base.grid.period
        # A turn that is not a whole number of pixels leads to other pixel edges.
        if self._offset and period and period % 1:
            stated = base.grid.window.shift(*self._offset)
            self._offset = self._offset if base.grid.extent_in(grid) == stated else None
        self._reprojected = self._offset is None and not same_crs(base.grid.crs, grid.crs)
        self.cell = (1.0, 1.0) if self._offset else self._cell_in_source()
        """The source rows and columns that one pixel spans."""
        if max(self.cell) > MAX_CELL_SIDE:
            raise InputError(
                f"A cell of {grid.pixel_size:g} m would average over {MAX_CELL_SIDE} pixels of "
                f"{base.grid.pixel_size:g} m along each side. Choose a finer resolution, in metres."
            )
        # Cells made from the base's own pixels end where it does, so no ground is counted twice.
        corners = {(each.transform.c, each.transform.f) for each in (base.grid, grid)}
        own_cells = len(corners) == 1 and bool(self._offset or min(self.cell) > 1)
        self._wraps = self._reprojected or not own_cells
        self._period = period if self._wraps and period and not period % 1 else None
        self._source = Encircling(base) if self._period else base

    @property
    def strip_bias(self) -> float:
        base = self.upstream[0]
        strip_bias = base.strip_bias * (self.grid.pixel_size / base.grid.pixel_size) ** 2
        # A row here crosses many rows of a source in another CRS.
        return -abs(strip_bias) if self._reprojected else strip_bias

    def tile_shape(self, layers: int, side: int | None = None) -> tuple[int, int]:
        """``side`` counts source pixels."""
        if max(self.cell) < 2 and not side:
            return super().tile_shape(layers)
        # Cells straddle the files' blocks, and in larger tiles fewer blocks are read twice.
        height, width = self.upstream[0].tile_shape(layers // 4, side)
        return max(int(height / self.cell[0]), 1), max(math.ceil(width / self.cell[1]), 1)

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        if self._offset is not None:
            return self._source.read(names, window.shift(-self._offset[0], -self._offset[1]))
        return self._resampled(names, window, None)

    def read_into(self, names: Sequence[str], window: Window, out: Pixels) -> None:
        if self._offset is None:
            # numpy skips the copy where these are the same memory.
            out[:] = self._resampled(names, window, out)
        else:
            self._source.read_into(names, window.shift(-self._offset[0], -self._offset[1]), out)

    def _resampled(self, names: Sequence[str], window: Window, out: Pixels | None) -> Pixels:
        """In ``out``, where that has room for the work."""
        base = self._source
        half_height, half_width = self.cell[0] / 2, self.cell[1] / 2
        rows, cols = self._positions(window)
        (up, down), (first, last), outside = _span(rows), _span(cols), None

        def is_near(rows: Coordinates, cols: Coordinates) -> Coordinates:
            near = (rows > -half_height) & (rows < base.grid.height + half_height)
            return near & (cols > -half_width) & (cols < base.grid.width + half_width)

        if not is_near(np.array([up, down]), np.array([first, last])).all():
            if (outside := ~is_near(rows, cols)).all():
                return missing(len(names), window)
            for each in (rows, cols):
                each[outside] = each.flat[outside.argmin()]
            (up, down), (first, last) = _span(rows), _span(cols)
        if self._period and last - first > self._period / 2:
            # Across the seam, read its two sides and not all that lies between them.
            cols = min(cols, wrap(cols, 0, self._period), key=np.ptp)
            first, last = _span(cols)
        top, left = math.floor(up - half_height), math.floor(first - half_width)
        interpolating = self.cell == (1.0, 1.0) and not self._spread
        bottom = math.ceil(down + half_height) + interpolating
        right = math.ceil(last + half_width) + interpolating
        under = Window(top, left, bottom - top, right - left)
        if window.size > 1 and under.size * len(names) > _READ_LIMIT:
            return self._read_halves(names, window)

        features = [self.features[name] for name in names]
        if interpolating and self._nearest:
            features = [Feature(name, Reducer.MODE) for name in names]
        source = np.ascontiguousarray(reduction.linearise(base.read(names, under), features))
        is_class = reduction.flags(features, Reducer.MODE, len(source))
        if out is None or len(out) < len(source):
            out = np.empty((len(source), *window.shape), np.float32)
        if interpolating:
            reduction.interpolate(source, rows, cols, (top, left), is_class, out)
        else:
            rows, cols = rows - top, cols - left
            is_spread = reduction.flags(features, Reducer.STD, len(source)) & self._spread
            reduction.average(source, rows, cols, half_height, half_width, is_class, is_spread, out)
        for layer, feature in enumerate(features):
            if self._spread and feature.reducer is Reducer.PERCENTILE:
                boxes = rows, cols, half_height, half_width
                percentiles.in_boxes(source[layer], *boxes, feature.level, feature.span, out[layer])
        if outside is not None:
            np.copyto(out, np.nan, where=outside)
        return reduction.restore(out, features)

    def _read_halves(self, names: Sequence[str], window: Window) -> Pixels:
        by_rows = window.width == 1 or window.height > (1 if self.strip_bias > 0 else window.width)
        height, width = window.shape
        halves = window.tiles(*((-(-height // 2), width) if by_rows else (height, -(-width // 2))))
        return np.concatenate([self.read(names, half) for half in halves], axis=1 if by_rows else 2)

    def _positions(self, window: Window) -> tuple[Coordinates, Coordinates]:
        """Where the centres of a window's pixels lie in the source."""
        source = self.upstream[0].grid
        if self._reprojected:
            return window_positions(self.grid, source, window)
        rows = np.arange(window.row, window.row + window.height)[:, None] + 0.5
        cols = np.arange(window.col, window.col + window.width)[None, :] + 0.5
        if self._wraps:
            exact = self.grid.positions_in(source, rows, cols)
        else:
            exact = source.to_pixels(*self.grid.to_world(rows, cols))
        return quantise(exact[0]), quantise(exact[1])

    def _cell_in_source(self) -> tuple[float, float]:
        sides = self._sides_at(np.zeros(1), np.zeros(1))[:, 0]
        if self._reprojected:
            # The corner may be far from the source, or where the projection is at its worst.
            common = self.upstream[0].grid.extent_in(self.grid).intersect(self.grid.window)
            rows, cols = (np.indices((7, 7)).reshape(2, -1) + 0.5) / 7
            inside = self._sides_at(
                common.row + rows * common.height, common.col + cols * common.width
            )
            inside = inside[:, np.isfinite(inside).all(axis=0)]
            if common.size and inside.size:
                typical = np.median(inside, axis=1)
                sides = sides if np.allclose(sides, typical, rtol=0.1, atol=0) else typical
        # Equal pixels in two CRSs differ by the projections' scale, which is no reason to average.
        least = 1.05 if self._reprojected else 1
        down, across = (side if least < side < np.inf else 1.0 for side in quantise(sides).tolist())
        return down, across

    def _sides_at(self, rows: Coordinates, cols: Coordinates) -> Coordinates:
        """The source rows and columns that the pixels with these corners span."""
        source, moves = self.upstream[0].grid, np.array([[0.0, 1, 0], [0, 0, 1]])[:, :, None]
        corners = np.array(self.grid.positions_in(source, rows + moves[0], cols + moves[1]))
        with np.errstate(invalid="ignore"):
            steps = corners[:, 1:] - corners[:, :1]
        if period := source.period:
            steps[1] = wrap(steps[1], 0, period)
        return np.hypot(steps[:, 0], steps[:, 1])


def _span(positions: Coordinates) -> tuple[float, float]:
    return positions.min(), positions.max()

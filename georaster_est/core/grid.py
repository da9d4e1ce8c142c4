"""Where pixels lie on the ground, and windows of them. No pixel values."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError

from georaster_est.core.errors import InputError
from georaster_est.core.geodesy import scale
from georaster_est.core.geodesy.crs import (
    Coordinates,
    gather,
    reproject_points,
    same_crs,
    turn,
    wrap,
)
from georaster_est.core.geodesy.crs import crs_name as crs_name

# Positions closer than this many pixels are the same position: files round their origins.
SNAP = 1e-4
# How PROJ text and WKT name a file. A bare name is one of PROJ's own grids, as codes use too.
_CRS_FILE = re.compile(
    r"(?i)(grids|init|file|model)\s*=|“|PARAMETERFILE|PROJ4_GRIDS|PROJ [^\"]*[/\\]"
)
_OWN_GRID = re.compile(
    r'grids=[\w.,@-]+(?= |"\]|$)|(PARAMETERFILE\["[\w ()]+"|"PROJ4_GRIDS"),"[\w.,@-]+"(?=[],])'
)


class Window(NamedTuple):
    """A rectangle of pixels. It may reach past the grid's edges, where values are missing."""

    row: int
    col: int
    height: int
    width: int

    @classmethod
    def around(cls, rows: Coordinates, cols: Coordinates) -> "Window":
        """The smallest window that holds these positions, given in pixels from the corner."""
        top, left = math.floor(np.min(rows) + SNAP), math.floor(np.min(cols) + SNAP)
        bottom, right = math.ceil(np.max(rows) - SNAP), math.ceil(np.max(cols) - SNAP)
        return cls(top, left, max(bottom - top, 1), max(right - left, 1))

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    def pad(self, halo: int) -> "Window":
        return Window(
            self.row - halo, self.col - halo, self.height + 2 * halo, self.width + 2 * halo
        )

    def shift(self, rows: int, cols: int) -> "Window":
        return self._replace(row=self.row + rows, col=self.col + cols)

    def intersect(self, other: "Window") -> "Window":
        """The common pixels; ``size`` is 0 where there are none."""
        top, left = max(self.row, other.row), max(self.col, other.col)
        bottom = min(self.row + self.height, other.row + other.height)
        right = min(self.col + self.width, other.col + other.width)
        return Window(top, left, max(bottom - top, 0), max(right - left, 0))

    def union(self, other: "Window") -> "Window":
        top, left = min(self.row, other.row), min(self.col, other.col)
        bottom = max(self.row + self.height, other.row + other.height)
        right = max(self.col + self.width, other.col + other.width)
        return Window(top, left, bottom - top, right - left)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """The row and column slices of this window in an array that holds ``outer``."""
        top, left = self.row - outer.row, self.col - outer.col
        return slice(top, top + self.height), slice(left, left + self.width)

    def tiles(self, height: int, width: int) -> Iterator["Window"]:
        for row in range(self.row, self.row + self.height, height):
            for col in range(self.col, self.col + self.width, width):
                yield Window(row, col, height, width).intersect(self)


@dataclass(frozen=True)
class Grid:
    """A raster's place on the ground. Without a CRS, the coordinates mean nothing elsewhere."""

    crs: CRS | None
    transform: Affine
    height: int
    width: int

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def geocoded(self) -> bool:
        return self.crs is not None or not self.transform.is_identity

    @property
    def pixel_size(self) -> float:
        """The side in metres on the ground of a square as large as the central pixel."""
        return scale.pixel_size(self)

    @property
    def period(self) -> float | None:
        """The columns in one turn round the Earth, if rows follow parallels at an even pace."""
        if self.transform.d or not (length := turn(self.crs)):
            return None
        columns = length / abs(self.transform.a)
        # Headers round the pixel size.
        whole = round(columns)
        return whole if whole == self.width or abs(columns - whole) < 0.05 else columns

    @property
    def encircles(self) -> bool:
        """Whether the rows go all round the Earth."""
        return (period := self.period) is not None and self.width >= period

    def wrap(self, x: Coordinates) -> Coordinates:
        """``x`` as this grid counts it, which may be from 0 to 360 or past 180."""
        if not (length := turn(self.crs)):
            return x
        centre, _ = self.to_world(np.array(self.height / 2), np.array(self.width / 2))
        return wrap(x, float(centre), length)

    def to_world(self, rows: Coordinates, cols: Coordinates) -> tuple[Coordinates, Coordinates]:
        """The x and y of positions in pixels from the corner; a centre is at half a pixel."""
        step = self.transform
        return step.c + step.a * cols + step.b * rows, step.f + step.d * cols + step.e * rows

    def to_pixels(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        """The rows and columns, with fractions, of coordinates in this grid's CRS."""
        step = self.transform
        east, north = x - step.c, y - step.f
        return (
            (step.a * north - step.d * east) / step.determinant,
            (step.e * east - step.b * north) / step.determinant,
        )

    def positions_in(
        self, other: "Grid", rows: Coordinates, cols: Coordinates
    ) -> tuple[Coordinates, Coordinates]:
        """Positions on this grid as positions on ``other``; infinite where a CRS has none."""
        x, y = reproject_points(*self.to_world(rows, cols), self.crs, other.crs)
        with np.errstate(invalid="ignore"):
            return other.to_pixels(other.wrap(x), y)

    def extent_in(self, other: "Grid") -> Window:
        """The window of ``other`` that holds this grid, in the longitudes that it counts."""
        offset, period = self.offset_in(other), other.period
        if offset is not None:
            rows, cols = np.add(offset, [(0, 0), self.window.shape]).T
        elif same_crs(self.crs, other.crs) and (period or not turn(self.crs)):
            rows, cols = other.to_pixels(*self.to_world(*self._lattice()))
        else:
            rows, cols = self._reprojected_into(other)
            if not rows.size:
                return Window(0, 0, 0, 0)
        if period:
            cols = _turned(cols.min(), cols.max(), other.width, period, keep=offset is not None)
        return Window.around(rows, cols)

    def _lattice(self) -> tuple[Coordinates, Coordinates]:
        rows, cols = np.meshgrid(np.linspace(0, self.height, 33), np.linspace(0, self.width, 33))
        return rows.ravel(), cols.ravel()

    def _holds(self, rows: Coordinates, cols: Coordinates) -> Coordinates:
        return (rows >= 0) & (rows <= self.height) & (cols >= 0) & (cols <= self.width)

    def _reprojected_into(self, other: "Grid") -> tuple[Coordinates, Coordinates]:
        """Positions on ``other`` that span this grid, with no jump in longitude among them."""
        found = np.array(self.positions_in(other, *self._lattice()))
        found = found[:, np.isfinite(found).all(axis=0)]
        # A projection may reach few points of a world map, so its own points are tried too.
        own = np.array(other._lattice())
        found = np.hstack([found, own[:, self._holds(*other.positions_in(self, *own))]])
        rows, cols = found
        if not (rows.size and (period := other.period)):
            return rows, cols
        cols = cols + gather(cols, cols, period)
        whole = np.ptp(cols) > period * 0.95
        if other.crs and other.crs.is_geographic:
            poles, _ = other.to_pixels(
                np.zeros(2), np.array([-0.25, 0.25]) * (turn(other.crs) or 0)
            )
            held = self._holds(*other.positions_in(self, poles, np.zeros(2))) & (not self.period)
            rows, whole = np.append(rows, poles[held]), whole or held.any()
        return rows, np.array([0, period]) if whole else cols

    def offset_in(self, other: "Grid") -> tuple[int, int] | None:
        """Where this grid's corner is on ``other``, if the two share their pixel edges."""
        if not same_crs(self.crs, other.crs):
            return None
        rows, cols = np.array([0.0, self.height, 0]), np.array([0.0, 0, self.width])
        moved = np.array(other.to_pixels(*self.to_world(rows, cols))) - (rows, cols)
        offset = np.rint(moved[:, :1])
        # Headers that round the pixel size drift a little by the far corner.
        if np.abs(moved - offset).max() > 10 * SNAP:
            return None
        return int(offset[0, 0]), int(offset[1, 0])

    def crop(self, window: Window) -> "Grid":
        left, top = self.to_world(np.array(window.row), np.array(window.col))
        a, b, _, d, e, _ = self.transform[:6]
        return Grid(self.crs, Affine(a, b, float(left), d, e, float(top)), *window.shape)

    def coarsen(self, down: float, across: float) -> "Grid":
        """The grid with the same corner and pixels this many times as large, covering it all."""
        a, b, left, d, e, top = self.transform[:6]
        return replace(
            self,
            transform=Affine(a * across, b * down, left, d * across, e * down, top),
            height=math.ceil(self.height / down - SNAP),
            width=math.ceil(self.width / across - SNAP),
        )


def extents_together(grids: Sequence[Grid], anchor: Grid) -> list[Window]:
    """The windows of ``anchor`` that hold these tiles, side by side even across 180 degrees."""
    extents = [grid.extent_in(anchor) for grid in grids]
    if not (period := anchor.period):
        return extents
    starts, widths = np.array(extents, float)[:, 1::2].T
    # Tiles keep the longitudes of their files, unless others bring them closer together.
    for index, grid in enumerate(grids):
        if same_crs(grid.crs, anchor.crs):
            stated = anchor.to_pixels(*grid.to_world(*grid._lattice()))[1]
            starts[index], widths[index] = stated.min(), np.ptp(stated)
    starts += gather(starts, starts + widths, period)
    return [
        Window.around(
            np.array([each.row, each.row + each.height]), np.array([start, start + width])
        )
        for each, start, width in zip(extents, starts, widths, strict=True)
    ]


def quantise(positions: Coordinates, out: Coordinates | None = None) -> Coordinates:
    """Round to a binary fraction of a pixel: edges land exactly on edges, and sums are exact."""
    # Floats of this size are 2 ** -18 apart.
    return np.subtract(np.add(positions, 1.5 * 2**34, out=out), 1.5 * 2**34, out=out)


def parse_crs(text: str) -> CRS:
    """A CRS from a code, WKT or PROJ text. Never from a file or URL, which GDAL would open."""
    text = text.strip()
    if _CRS_FILE.search(_OWN_GRID.sub("", text)):
        raise InputError(f"The CRS '{text[:80]}' names a file. Give a code such as EPSG:32650.")
    try:
        with rasterio.Env():
            if "]" in text:
                return CRS.from_wkt(text)
            if re.fullmatch(r"(EPSG:)?\d+", text, re.IGNORECASE):
                return CRS.from_epsg(text.rpartition(":")[2])
            if re.fullmatch(r"(ESRI|OGC|IGNF):\w+|\+proj=.*", text, re.IGNORECASE):
                return CRS.from_string(text)
    except CRSError:
        pass
    raise InputError(f"'{text[:80]}' is not a CRS. Give a code such as EPSG:32650, or WKT.")


def _turned(left: float, right: float, width: int, period: float, *, keep: bool) -> Coordinates:
    """Columns ``left`` to ``right``, moved by whole turns to meet a grid of ``width`` columns.

    Those of a whole turn are centred on the grid, unless they cover it and ``keep`` is set.
    """
    middle = (left + right) / 2
    ends = np.array([left, right]) + np.rint((width / 2 - middle) / period) * period
    if ends[0] > -SNAP and ends[1] < width + SNAP and right - left < period - SNAP:
        return ends
    twice = ends[0] + period < width - SNAP or ends[1] - period > SNAP
    if width >= period:
        return np.array([0, width])
    if twice or (right - left > period - SNAP and not keep):
        return math.floor((width - period) / 2) + np.array([0, period])
    return ends

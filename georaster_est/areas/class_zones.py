"""The classes of a raster as the zones that a map is summarised in."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from georaster_est.core import parallel
from georaster_est.core.errors import InputError
from georaster_est.core.grid import Coordinates, Grid, Window
from georaster_est.core.jit import kernel
from georaster_est.mapping.raster_masks import check_crs
from georaster_est.rastermath.feature import Pixels, Reducer
from georaster_est.sampling.coverage import Indexes
from georaster_est.sampling.points import pixels_at
from georaster_est.sources.layers import Relabelled
from georaster_est.sources.stack import Stack
from georaster_est.sources.views.alignment import Aligned
from georaster_est.tables.table import Roles, Table

MOST_ZONES = 1_000_000
# A cell's classes are counted at up to this many places along each side.
_MOST_PLACES = 16
_PLACES_AT_ONCE = 2**22


class ClassZones:
    """A zone for each code that occurs within the map's rectangle, as a :class:`Covering`."""

    def __init__(self, given: Any, grid: Grid, workers: int | None) -> None:
        stack = Stack.open({"zones": given}, {"kind": "raster"})
        source = stack.sources["zones"]
        layers, self.label = source.product.layers, source.label
        check_crs(source.label, layers.grid, grid)
        if len(source.dates) > 1 or len(source.bands) > 1:
            raise InputError(f"{source.label} has several bands or dates. Give --zones one band.")
        feature = replace(layers.features[source.bands[0]], reducer=Reducer.MODE)
        finer = math.ceil(grid.pixel_size / layers.grid.pixel_size - 0.01)
        self._places = 1 if layers.grid.offset_in(grid) else min(max(finer, 2), _MOST_PLACES)
        fine = Grid(
            grid.crs,
            grid.transform @ grid.transform.scale(1 / self._places),
            grid.height * self._places,
            grid.width * self._places,
        )
        self._classes = Aligned(Relabelled(layers, [(feature.name, feature)]), fine, nearest=True)
        self._grid, self._name = grid, feature.name
        self._recent: dict[Window, tuple[Pixels, Indexes, Coordinates]] = {}

        tiles = list(grid.window.tiles(1024, 1024))
        found = parallel.collect(self._reaches, tiles, description="Finding zones", workers=workers)
        reaches = pd.concat(found).groupby(level=0).agg({0: "min", 1: "min", 2: "max", 3: "max"})
        if not 0 < len(reaches) <= MOST_ZONES:
            count = f"over {MOST_ZONES:,} classes" if len(reaches) else "no class"
            raise InputError(f"{source.label} has {count} on the map. Check --zones and its CRS.")
        self._codes, self._boxes = reaches.index.to_numpy(np.float32), reaches.to_numpy(np.int64)
        codes = feature.exact(self._codes).astype(np.int64)
        legend = {each.code: each.name for each in feature.categories if each.name}
        names = [legend.get(code, str(code)) for code in codes.tolist()]
        self.table = Table(pd.DataFrame({"zone": names, "code": codes}), Roles(id="zone"))

    @property
    def outlines(self) -> "ClassZones":
        return self

    def __len__(self) -> int:
        return len(self._boxes)

    def boxes(self) -> Indexes:
        return self._boxes

    def cover(
        self, plots: Indexes, boxes: Indexes, window: Window
    ) -> tuple[Indexes, Indexes, Coordinates]:
        # A window is asked about several times, for a few zones each time.
        codes, cells, shares = entries = self._recent.get(window) or self._entries(window)
        self._recent = dict([*self._recent.items(), (window, entries)][-6:])
        classes = self._codes[plots]
        firsts, ends = (np.searchsorted(codes, classes, end) for end in ("left", "right"))
        starts = np.append(0, np.cumsum(ends - firsts))
        chosen = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], ends - firsts)
        return starts, cells[chosen], shares[chosen]

    def areas(self, on_map: Coordinates) -> Coordinates:
        return on_map

    def members(self, xy: Coordinates) -> list[Indexes]:
        """For each zone, the points in it."""
        codes = pixels_at(self._classes, [self._name], *self._classes.grid.to_pixels(*xy))[0]
        order = np.argsort(codes)
        ends = (np.searchsorted(codes[order], self._codes, end) for end in ("left", "right"))
        return [order[first:end] for first, end in zip(*ends, strict=True)]

    def _entries(self, window: Window) -> tuple[Pixels, Indexes, Coordinates]:
        """The code, flat index and share of each class in each cell, sorted by code."""
        places, parts = self._places, []
        for strip in window.shift(-window.row, -window.col).tiles(
            max(_PLACES_AT_ONCE // places**2 // window.width, 1), window.width
        ):
            fine = Window(*(places * each for each in strip.shift(*window[:2])))
            pixels = self._classes.read([self._name], fine)[0]
            parts.append(_count(pixels, places, strip.row * window.width))
        codes, cells, counts = map(np.concatenate, zip(*parts, strict=True))
        if len(fractional := codes[codes % 1 != 0]):
            raise InputError(
                f"{self.label} holds {fractional[0]:g}, which is no class code. Give --zones "
                "polygons, or a raster of whole numbers."
            )
        small = len(codes) and codes.min() >= 0 and codes.max() < 2**16
        # Short whole numbers are sorted in linear time.
        order = np.argsort(codes.astype(np.uint16) if small else codes, kind="stable")
        return codes[order], cells[order], counts[order] / places**2

    def _reaches(self, tile: Window) -> pd.DataFrame:
        """By code: the top, left, bottom and right of its cells in this tile."""
        codes, cells, _ = self._entries(tile)
        firsts = np.flatnonzero(np.diff(codes, prepend=np.nan))
        places = np.column_stack(divmod(cells, tile.width)) + np.array(tile[:2])
        least, most = np.minimum.reduceat(places, firsts), np.maximum.reduceat(places, firsts)
        return pd.DataFrame(np.hstack([least, most + 1]), codes[firsts])


@kernel
def _count(pixels: Pixels, places: int, first: int) -> tuple[Pixels, Indexes, Indexes]:
    """The code, cell and count of each class in each square of ``places`` pixels."""
    codes, cells = np.empty(pixels.size, np.float32), np.empty(pixels.size, np.int64)
    counts, used, cell = np.empty(pixels.size, np.int64), 0, first
    for top in range(0, pixels.shape[0], places):
        for left in range(0, pixels.shape[1], places):
            start = used
            for row in range(top, top + places):
                for col in range(left, left + places):
                    code, slot = pixels[row, col], start
                    if np.isnan(code):
                        continue
                    while slot < used and codes[slot] != code:
                        slot += 1
                    if slot == used:
                        codes[slot], cells[slot], counts[slot] = code, cell, 0
                        used += 1
                    counts[slot] += 1
            cell += 1
    return codes[:used].copy(), cells[:used].copy(), counts[:used].copy()

"""Several layers as one raster: tiles side by side, or bands one above another."""

import copy
import functools
from collections.abc import Sequence

import numpy as np

from georaster_est.core.grid import Grid, Window, extents_together, same_crs
from georaster_est.rastermath.feature import Pixels, missing
from georaster_est.sources.layers import READ_COST, Bare, Joined, Layers, Relabelled
from georaster_est.sources.views.alignment import Aligned


class Mosaic(Layers):
    """Tiles that share their pixel edges. Where they overlap, the first with a value wins."""

    def __init__(self, tiles: Sequence[Layers], extents: Sequence[Window], anchor: Grid) -> None:
        """``extents`` are the tiles' windows on ``anchor``."""
        import shapely

        whole = functools.reduce(Window.union, extents)
        self.grid, self.features = anchor.crop(whole), tiles[0].features
        self.upstream = [Aligned(tile, self.grid) for tile in tiles]
        self._extents = [extent.shift(-whole.row, -whole.col) for extent in extents]
        self._places = [
            (index, place)
            for index, tile in enumerate(tiles)
            for place in self._places_of(tile, self._extents[index])
        ]
        rows, cols, heights, widths = np.array([place for _, place in self._places], float).T
        self._tree = shapely.STRtree(shapely.box(cols, rows, cols + widths, rows + heights))

    def _places_of(self, tile: Layers, extent: Window) -> list[Window]:
        """Where a tile has pixels. One that is itself a mosaic may be mostly empty."""
        if not isinstance(tile, Mosaic) or tile.grid.offset_in(self.grid) is not None:
            return [extent]
        found = (tile.grid.crop(own).extent_in(self.grid) for own in tile._extents)
        return [own.pad(1).intersect(extent) for own in found]

    @property
    def strip_bias(self) -> float:
        return self.upstream[0].strip_bias

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        found = self._under(window)
        if len(found) == 1 and found[0][1] == window:
            return self.upstream[found[0][0]].read(names, window)
        pixels = missing(len(names), window)
        for index, common in found:
            part = pixels[:, *common.within(window)]
            np.copyto(part, self.upstream[index].read(names, common), where=np.isnan(part))
        return pixels

    def _under(self, window: Window) -> list[tuple[int, Window]]:
        """The tiles to read, in order, each with the part of the window that it may fill."""
        import shapely

        row, col, height, width = window
        places: dict[int, list[Window]] = {}
        for at in np.sort(self._tree.query(shapely.box(col, row, col + width, row + height))):
            index, place = self._places[at]
            if (common := window.intersect(place)).size:
                places.setdefault(index, []).append(common)
        found = []
        for index, own in places.items():
            together = functools.reduce(Window.union, own)
            dense = together.size <= sum(each.size + READ_COST for each in own)
            found += [(index, each) for each in ([together] if dense else own)]
        return found


def is_remote(path: str) -> bool:
    return "://" in path or path.startswith("/vsi")


def as_bands(bands: Sequence[Layers]) -> Layers:
    """The features of all, on the finest one's pixels, over all the ground that any covers."""
    if len(bands) == 1:
        return bands[0]
    least = min(band.grid.pixel_size for band in bands)
    finest = next(band.grid for band in bands if band.grid.pixel_size <= 1.001 * least)
    if all(band.grid == finest for band in bands):
        return Joined(bands)
    whole = functools.reduce(Window.union, extents_together([band.grid for band in bands], finest))
    grid = finest.crop(whole)
    return Joined([Aligned(band, grid) for band in bands])


def as_mosaic(tiles: Sequence[Layers]) -> Layers:
    """Tiles with the same features, on any grids."""
    # Tiles are joined within each lattice first, so resampling leaves no seam between them.
    lattices = _lattices(tiles)
    pieces = [_joined(group, group[0].grid) for group in lattices]
    main = max(lattices, key=len)[0].grid
    alike = (piece.grid for piece in pieces if same_crs(piece.grid.crs, main.crs))
    return _joined(pieces, min(alike, key=lambda grid: abs(grid.transform.determinant)))


def covering_grid(grids: Sequence[Grid]) -> Grid:
    """The grid of a mosaic of these: the finest in the commonest CRS, grown to hold them all."""
    if all(grid == grids[0] for grid in grids):
        return grids[0]
    return as_mosaic([Bare(grid) for grid in grids]).grid


def rejoined(layers: Layers, anchor: Grid) -> Layers:
    """A mosaic that resamples its tiles, made on the pixels of ``anchor``. Else the same layers."""
    if isinstance(layers, Relabelled):
        if (base := rejoined(layers.upstream[0], anchor)) is not layers.upstream[0]:
            layers = copy.copy(layers)
            layers.upstream, layers.grid = (base,), base.grid
    elif isinstance(layers, Mosaic) and layers.grid.offset_in(anchor) is None:
        tiles = [each.upstream[0] for each in layers.upstream]
        if any(tile.grid.offset_in(layers.grid) is None for tile in tiles):
            return _joined(tiles, anchor)
    return layers


def _lattices(tiles: Sequence[Layers]) -> list[list[Layers]]:
    """The groups of tiles that share their pixel edges."""
    lattices: list[list[Layers]] = []
    firsts: dict[object, Grid] = {}
    # A tile is compared only with those of its pixel size whose corner is as far into a pixel.
    candidates: dict[object, list[list[Layers]]] = {}
    for tile in tiles:
        a, b, left, d, e, top = tile.grid.transform[:6]
        size = tuple(f"{step + 0:.4g}" for step in (a, b, d, e))
        corner = firsts.setdefault(size, tile.grid).to_pixels(np.array(left), np.array(top))
        near = candidates.setdefault((size, *(round(100 * float(x)) % 100 for x in corner)), [])
        fitting = (group for group in near if tile.grid.offset_in(group[0].grid) is not None)
        if group := next(fitting, None):
            group.append(tile)
        else:
            lattices.append([tile])
            near.append(lattices[-1])
    return lattices


def _joined(tiles: Sequence[Layers], anchor: Grid) -> Layers:
    if len(tiles) == 1:
        return tiles[0]
    return Mosaic(tiles, extents_together([tile.grid for tile in tiles], anchor), anchor)

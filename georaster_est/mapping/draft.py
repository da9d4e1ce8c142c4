"""An uncompressed GeoTIFF that takes finished tiles in any order.

GDAL lays the file out once, and tiles are then written straight to their blocks. That needs no
cache, reports a full disk at once, and leaves a valid file however the process ends.
"""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from georaster_est.core.grid import Grid, Window
from georaster_est.rastermath.feature import Feature, Pixels
from georaster_est.sources.readers.gdal.band_tags import write_band
from georaster_est.sources.readers.gdal.library import open_dataset

BLOCK = 256


def storage(bands: Sequence[Feature]) -> tuple[str, float]:
    """The data type and nodata value: integers for class maps, with a nodata that is no class."""
    codes = [category.code for band in bands for category in band.categories]
    if (
        all(band.categories and not band.codes for band in bands)
        and min(codes) >= 0
        and max(codes) < 65535
    ):
        # A file's legend may leave out codes that its type allows.
        types = {band.dtype for band in bands} - {"float32"}
        if not types - {"uint8"}:
            return ("uint8", 255) if max(codes) < 255 and not types else ("uint16", 65535)
    return "float64" if any(band.codes for band in bands) else "float32", np.nan


def encode(pixels: Pixels, bands: Sequence[Feature]) -> NDArray[np.generic]:
    dtype, nodata = storage(bands)
    if dtype == "float64":
        return np.stack([band.exact(each) for band, each in zip(bands, pixels, strict=True)])
    return pixels if dtype == "float32" else np.nan_to_num(pixels, nan=nodata).astype(dtype)


def block_offsets(dataset: Any) -> NDArray[np.int64]:
    """Where each block of an open draft starts, by band, row and column."""
    blocks = [-(-side // BLOCK) for side in dataset.shape]
    offsets = [
        int(dataset.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", band))
        for band in dataset.indexes
        for row, col in np.ndindex(*blocks)
    ]
    return np.reshape(offsets, (dataset.count, *blocks))


class Draft:
    def __init__(self, path: Path, grid: Grid, bands: Sequence[Feature]) -> None:
        """Lay out the file, unless an interrupted run left it."""
        self.path = path
        if not path.exists():
            _create(path, grid, bands)
        with open_dataset(path) as dataset:
            self._offsets = block_offsets(dataset)

    def write(self, window: Window, values: NDArray[np.generic]) -> None:
        rows = range(window.row // BLOCK, (window.row + window.height - 1) // BLOCK + 1)
        cols = range(window.col // BLOCK, (window.col + window.width - 1) // BLOCK + 1)
        with self.path.open("r+b") as file:
            for row, col in itertools.product(rows, cols):
                block = Window(row * BLOCK, col * BLOCK, BLOCK, BLOCK)
                part = block.intersect(window)
                first = (part.row - block.row) * BLOCK + part.col - block.col
                for offset, band in zip(self._offsets[:, row, col], values, strict=True):
                    piece = np.ascontiguousarray(band[part.within(window)])
                    # Rows that span the block follow one another in the file.
                    for step, run in enumerate([piece] if part.width == BLOCK else piece):
                        file.seek(offset + (first + step * BLOCK) * values.itemsize)
                        file.write(run.data)

    def flush(self) -> None:
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())


def _create(path: Path, grid: Grid, bands: Sequence[Feature]) -> None:
    dtype, nodata = storage(bands)
    fresh = path.with_suffix(".new")
    # Without a nodata value, GDAL extends the file instead of filling it.
    with open_dataset(
        fresh,
        "w",
        driver="GTiff",
        height=grid.height,
        width=grid.width,
        count=len(bands),
        dtype=dtype,
        crs=grid.crs,
        transform=grid.transform if grid.geocoded else None,
        tiled=True,
        blockxsize=BLOCK,
        blockysize=BLOCK,
        interleave="band",
        photometric="minisblack",
    ):
        pass
    with open_dataset(fresh, "r+") as dataset:
        dataset.nodata = nodata
        for number, band in enumerate(bands, 1):
            write_band(dataset, number, band)
        if len(bands) == 1 and dtype.startswith("uint"):
            colours = {
                each.code: tuple(bytes.fromhex(each.colour[1:])) for each in bands[0].categories
            }
            dataset.write_colormap(1, colours)
    fresh.replace(path)

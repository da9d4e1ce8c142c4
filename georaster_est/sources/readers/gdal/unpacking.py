"""Files that GDAL can decode only in very large pieces, unpacked once into a temporary file.

To give a window of a one-strip TIFF, GDAL decodes the whole strip, in each thread and again
whenever it has left the cache. So it does with a large tile of hundreds of bands. A PNG or
JPEG is decoded from its first row.
"""

import functools
import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from georaster_est.core import progress
from georaster_est.core.grid import Window
from georaster_est.sources.readers.gdal.files import RasterFiles
from georaster_est.sources.readers.gdal.library import CACHE_BYTES, ranges

LARGE_BYTES = CACHE_BYTES // 8
"""Smaller pieces stay in GDAL's cache for as long as neighbouring windows need them."""
# A window has 256 to 1024 pixels a side. It takes most of a smaller piece anyway.
_LARGE_STRIP, _LARGE_TILE = 512**2, 1024**2
_MANY_BANDS = 128
_SEQUENTIAL_DRIVERS = ("PNG", "JPEG")
_SHARED_BYTES = 2**30
# One piece is decoded at a time, since each may take much of the memory.
_decoding = threading.Lock()


class _Plane(NamedTuple):
    """Where one band of one piece is in the temporary file."""

    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, int]


class _Scratch:
    """A temporary file that the system removes, however the process ends."""

    _all: ClassVar[weakref.WeakSet["_Scratch"]] = weakref.WeakSet()

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.close)
        self._all.add(self)

    @classmethod
    def shared(cls) -> "_Scratch":
        """Rasters share one until it is large, as a mosaic may have more than can be open."""
        return next((each for each in cls._all if each._size < _SHARED_BYTES), None) or cls()

    @classmethod
    def has_room(cls, size: int) -> bool:
        """Whether all would still take under half of the free space. The map needs room too."""
        held = sum(each._size for each in cls._all)
        return held + 2 * size < shutil.disk_usage(tempfile.gettempdir()).free

    def add(self, values: NDArray[Any]) -> _Plane:
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._size = offset + self._file.write(values.data)
        return _Plane(offset, values.dtype, values.shape)

    def mapped(self, plane: _Plane) -> NDArray[Any]:
        with self._lock:
            return np.memmap(self._file, plane.dtype, "r", plane.offset, plane.shape)


class Unpacked:
    """What has been unpacked of one raster, for all its handles. A pickled copy starts empty."""

    def __init__(self, label: str) -> None:
        self._label, self._version = label, list[object]()
        self._planes: dict[tuple[str, int, Window], _Plane] = {}
        self._scratch: _Scratch | None = None
        self._lacks_room = False

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Unpacked, (self._label,)

    def open(self, opener: Callable[[], Any]) -> Any:
        """A handle from ``opener``. If its pieces are large, windows come from their copies."""
        dataset = opener()
        if not (layout := _layout(dataset)):
            return dataset
        version = RasterFiles.of(dataset).version()
        with _decoding:
            if version != self._version:
                self._version, self._planes = version, {}
        return _Handle(dataset, opener, layout, self)

    def read(
        self, handle: "_Handle", method: str, bands: Sequence[int], window: Window
    ) -> NDArray[Any] | None:
        """None if the disk has no room for the pieces."""
        (height, width), out = handle.layout.shape, None
        corner = Window(window.row - window.row % height, window.col - window.col % width, 1, 1)
        for part in window.union(corner).tiles(height, width):
            piece = Window(part.row, part.col, height, width).intersect(handle.whole)
            common = piece.intersect(window)
            for slot, band in enumerate(bands):
                if not (plane := self._plane(handle, method, band, piece)) or not self._scratch:
                    return None
                if out is None:
                    out = np.empty((len(bands), *window.shape), plane.dtype)
                out[slot, *common.within(window)] = self._scratch.mapped(plane)[
                    common.within(piece)
                ]
        return out

    def _plane(self, handle: "_Handle", method: str, band: int, piece: Window) -> _Plane | None:
        key = method, band, piece
        if key not in self._planes and not self._lacks_room:
            with _decoding:
                if key not in self._planes and not self._lacks_room:
                    self._unpack(handle, *key)
        return self._planes.get(key)

    def _unpack(self, handle: "_Handle", method: str, band: int, piece: Window) -> None:
        """Copy a piece, and all else that decoding it gives."""
        shape, sequential, interleaved = handle.layout
        pieces = list(handle.whole.tiles(*shape)) if sequential else [piece]
        bands = handle.indexes if interleaved and method == "read" else [band]
        size = handle.whole.size * _pixel_bytes(handle, handle.indexes)
        if not self._scratch and not _Scratch.has_room(size):
            self._lacks_room = True
            progress.note(
                f"{self._label} is slow to read: its blocks are large, and {tempfile.gettempdir()} "
                "has no room to unpack them. Convert it with gdal_translate -co TILED=YES -co "
                "INTERLEAVE=BAND."
            )
            return
        self._scratch = scratch = self._scratch or _Scratch.shared()
        # Closing this handle frees GDAL's copies of the piece.
        with handle.opener() as dataset:
            for each in pieces:
                read = functools.partial(getattr(dataset, method), window=ranges(each))
                # Band by band takes less memory, but would go back to an earlier row.
                planes = iter(read(bands)) if sequential else map(read, bands)
                for number in bands:
                    self._planes[method, number, each] = scratch.add(next(planes))


class _Layout(NamedTuple):
    shape: tuple[int, int]
    """Of a piece."""
    sequential: bool
    """Whether a piece is reached only by decoding all before it."""
    interleaved: bool
    """Whether the bands are decoded together."""


class _Handle:
    """Stands for an open raster."""

    def __init__(
        self, dataset: Any, opener: Callable[[], Any], layout: _Layout, unpacked: Unpacked
    ) -> None:
        self.dataset, self.opener, self.layout, self._unpacked = dataset, opener, layout, unpacked
        self.whole = Window(0, 0, *dataset.shape)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dataset, name)

    def read(self, bands: int | Sequence[int], **how: Any) -> NDArray[Any]:
        return self._read("read", bands, how)

    def read_masks(self, bands: int | Sequence[int], **how: Any) -> NDArray[Any]:
        return self._read("read_masks", bands, how)

    def _read(self, method: str, bands: int | Sequence[int], how: dict[str, Any]) -> Any:
        if [*how] == ["window"]:
            (top, bottom), (left, right) = how["window"]
            window = Window(top, left, bottom - top, right - left).intersect(self.whole)
            found = self._unpacked.read(self, method, np.ravel(bands).tolist(), window)
            if found is not None:
                return found if np.ndim(bands) else found[0]
        return getattr(self.dataset, method)(bands, **how)


def plain(dataset: Any) -> Any:
    """rasterio's own object for a handle, as its functions need."""
    return dataset.dataset if isinstance(dataset, _Handle) else dataset


def strip_bias(dataset: Any) -> float:
    """How much a band gains from windows of whole rows. In tiles, it loses."""
    if dataset.block_shapes[0][1] != dataset.width:
        return -1
    if isinstance(dataset, _Handle):
        return 0
    # If the strips under a row of square windows overflow the cache, each window decodes them all.
    # Whole rows decode a tile once for every 32 of its rows at worst.
    overflows = 512 * dataset.width * _pixel_bytes(dataset, dataset.indexes) > CACHE_BYTES / 2
    return max(dataset.width / 512 / 8, 1) if overflows and dataset.compression else 1


def _layout(dataset: Any) -> _Layout | None:
    """The pieces in which a raster is decoded, if they are large."""
    if not dataset.count or dataset.driver not in ("GTiff", *_SEQUENTIAL_DRIVERS):
        return None
    (height, width), row_bytes = dataset.block_shapes[0], _pixel_bytes(dataset, dataset.indexes)
    row_bytes *= width
    # GDAL presents a tall strip of bytes as rows, but cannot start at any but the first.
    sequential = dataset.driver != "GTiff" or (
        height == 1
        and dataset.dtypes[0] == "uint8"
        and dataset.compression
        and dataset.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", 1)
        and not dataset.get_tag_item("BLOCK_OFFSET_0_1", "TIFF", 1)
    )
    rows = dataset.height if sequential else height
    least = _LARGE_STRIP if width == dataset.width else _LARGE_TILE
    interleaved = dataset.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "PIXEL"
    size = rows * row_bytes
    # Each thread holds a tile thrice, and windows of hundreds of bands leave no memory for that.
    deep = interleaved and size > CACHE_BYTES / (3 if dataset.count > _MANY_BANDS else 1)
    if not ((rows * width > least and size > LARGE_BYTES) or deep):
        return None
    height = math.ceil(LARGE_BYTES / row_bytes) if sequential else height
    return _Layout((height, width), bool(sequential), interleaved)


def _pixel_bytes(dataset: Any, bands: Sequence[int]) -> int:
    types = dataset.dtypes
    # numpy has no complex integers.
    return sum(np.dtype(types[band - 1].removesuffix("_int16")).itemsize for band in bands)

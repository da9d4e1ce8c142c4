"""A product's file, opened only when it is needed and read as stored numbers."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError

from georaster_est.core.errors import InputError, redact
from georaster_est.core.grid import Grid, Window, parse_crs
from georaster_est.sources.options import SourceOptions
from georaster_est.sources.readers.gdal import remote
from georaster_est.sources.readers.gdal.files import RasterFiles, local_path
from georaster_est.sources.readers.gdal.library import discard, open_dataset, ranges, small_cache
from georaster_est.sources.readers.gdal.raster import north_up
from georaster_est.sources.readers.gdal.truncation import check_whole
from georaster_est.sources.readers.gdal.unpacking import Unpacked, strip_bias

Result = TypeVar("Result")

MOST_OPEN = 128
"""Files that one source keeps open between reads. macOS allows a process 256."""


class Handles:
    """The open files of one source that no thread is reading.

    Past :data:`MOST_OPEN`, second handles of a file are closed first, then the longest unused.
    """

    def __init__(self) -> None:
        self._idle: dict[str, list[Any]] = {}
        self._count = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Handles, ()

    def take(self, address: str) -> Any:
        with self._lock:
            return self._pop(address) if address in self._idle else None

    def keep(self, address: str, dataset: Any) -> None:
        with self._lock:
            self._idle[address] = [*self._idle.pop(address, ()), dataset]
            self._count += 1
            if self._count > MOST_OPEN:
                self._pop(max(self._idle, key=lambda each: len(self._idle[each]))).close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._pop(next(iter(self._idle))).close()

    def _pop(self, address: str) -> Any:
        dataset = self._idle[address].pop()
        self._count -= 1
        if not self._idle[address]:
            del self._idle[address]
        return dataset


class Header(NamedTuple):
    """What a file declares. The sequences go by band."""

    grid: Grid
    flipped: bool
    strip_bias: float
    thinned: bool
    """Whether it has overviews."""
    dtypes: Sequence[str]
    nodata: Sequence[float | None]
    scales: Sequence[float]
    offsets: Sequence[float]
    descriptions: Sequence[str]
    masked: Sequence[bool]
    """Whether a mask or an alpha band applies."""
    bands: int
    """How many it has, without alpha."""


class BandFile:
    def __init__(
        self,
        address: str,
        handles: Handles,
        options: SourceOptions,
        inherited: SourceOptions,
        driver: str | None = None,
    ) -> None:
        self.address, self.label = address, redact(address)
        self._handles, self._driver = handles, driver
        self._crs, self._inherited_crs = options.crs, inherited.crs
        self._remote, self._unpacked = remote.on_server(address), Unpacked(self.label)

    @functools.cached_property
    def header(self) -> Header:
        if self._remote:
            remote.forget([self.address])
        return self._using(self._describe)

    def stored(self, numbers: Sequence[int], window: Window) -> NDArray[Any]:
        """These bands, counted from 1, over a window inside the grid."""
        return self._read("read", numbers, window)

    def outside(self, number: int, window: Window) -> NDArray[np.bool_] | None:
        """The pixels that the file's mask or alpha band hides, if it has one."""
        if not self.header.masked[number - 1]:
            return None
        return np.asarray(self._read("read_masks", [number], window)[0] == 0)

    def thinned(self, number: int, side: int) -> NDArray[Any]:
        """A whole band at no more than ``side`` pixels each way."""
        shape = tuple(min(side, each) for each in self.header.grid.window.shape)
        return np.asarray(self._using(lambda dataset: dataset.read(number, out_shape=shape)))

    def files(self) -> RasterFiles:
        if self._remote:
            return RasterFiles(remote={self.address: None})
        return RasterFiles(local={str(local_path(self.address) or self.address): None})

    def version(self) -> list[object]:
        # What is read from now on must be of this version, not blocks that a handle remembers.
        self._handles.close()
        return [self.label, *self.files().version()]

    def _read(self, method: str, numbers: Sequence[int], window: Window) -> NDArray[Any]:
        grid, flipped = self.header[:2]
        if flipped:
            window = window._replace(row=grid.height - window.row - window.height)
        read = self._using(lambda dataset: getattr(dataset, method)(numbers, window=ranges(window)))
        return np.ascontiguousarray(read[:, ::-1] if flipped else read)

    def _describe(self, dataset: Any) -> Header:
        if self._driver and dataset.tags(ns="OVERVIEWS"):
            raise InputError(
                f"{self.label} names another file as its overviews, which an asset may not. "
                "Download it, and give it as a file."
            )
        check_whole(dataset)
        crs = self._crs or (None if dataset.crs else self._inherited_crs)
        grid = Grid(parse_crs(crs) if crs else dataset.crs, dataset.transform, *dataset.shape)
        flags = dataset.mask_flag_enums
        return Header(
            *north_up(grid),
            strip_bias(dataset),
            bool(dataset.overviews(1)),
            dataset.dtypes,
            dataset.nodatavals,
            dataset.scales,
            dataset.offsets,
            [(text or "").strip() for text in dataset.descriptions],
            [MaskFlags.per_dataset in each for each in flags],
            dataset.count - any(MaskFlags.alpha in each for each in flags),
        )

    def _open(self) -> Any:
        # Listing a folder of thousands of bands takes longer than opening one. A server is asked
        # for nothing but the file, and no index is left beside an archive.
        with rasterio.Env(
            GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR" if self._remote or self._driver else "TRUE",
            CPL_VSIL_GZIP_WRITE_PROPERTIES="NO",
        ):
            return open_dataset(self.address, driver=self._driver)

    def _using(self, action: Callable[[Any], Result]) -> Result:
        def attempt() -> Result:
            dataset = self._handles.take(self.address) or self._unpacked.open(self._open)
            try:
                with small_cache:
                    result = action(dataset)
            except BaseException:
                discard(dataset)
                raise
            self._handles.keep(self.address, dataset)
            return result

        if self._remote:
            return remote.retried(attempt, self.label, [self.address])
        try:
            return attempt()
        except RasterioError as error:
            raise InputError(
                f"Cannot read {self.label} as a raster ({redact(str(error.__cause__ or error))}). "
                "Check that it was downloaded whole."
            ) from None

"""One file that GDAL reads."""

import contextlib
import functools
import itertools
import os
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.errors import RasterioError

from georaster_est.core import progress
from georaster_est.core.errors import InputError, listing, redact
from georaster_est.core.grid import Grid, Window, parse_crs
from georaster_est.core.output import VALID_FRACTIONS
from georaster_est.rastermath.feature import FRACTIONS_TAG, Feature, Pixels, Reducer
from georaster_est.sources.decoding import Decoder
from georaster_est.sources.layers import Layers, Storage, Stored
from georaster_est.sources.options import Origin, SourceOptions
from georaster_est.sources.readers.gdal import remote
from georaster_est.sources.readers.gdal.alpha import find_alpha
from georaster_est.sources.readers.gdal.band_tags import Band, read_bands
from georaster_est.sources.readers.gdal.classes import with_classes
from georaster_est.sources.readers.gdal.files import RasterFiles
from georaster_est.sources.readers.gdal.library import (
    confirm_read,
    discard,
    open_dataset,
    ranges,
    small_cache,
)
from georaster_est.sources.readers.gdal.masks import Masks
from georaster_est.sources.readers.gdal.unpacking import Unpacked, plain, strip_bias

Result = TypeVar("Result")


class RasterFile(Stored):
    """The data bands of a raster, with its nodata, masks, alpha, scale and offset applied.

    ``inherited`` options hold only where the file does not declare its own CRS or scale. Without
    ``keep_open`` the file is closed between reads, for mosaics of more files than can be open.
    """

    decoder: Decoder

    def __init__(
        self,
        path: str | os.PathLike[str],
        options: SourceOptions | None = None,
        inherited: SourceOptions | None = None,
        *,
        keep_open: bool = True,
    ) -> None:
        given = os.fspath(path)
        self.path = str(Path(given).absolute()) if Path(given).exists() else given
        self.label = redact(given)
        self._keep_open = keep_open
        self._idle: list[Any] = []
        self._files, self._unpacked = RasterFiles(), Unpacked(self.label)
        if remote.on_server(self.path):
            self._files.remote[self.path] = None
            remote.forget([self.path])
        self._using(
            lambda dataset: self._describe(
                dataset, options or SourceOptions(), inherited or SourceOptions()
            )
        )

    @property
    def strip_bias(self) -> float:
        return len(self.features) * self._strip_bias

    def files(self) -> list[str]:
        return [*self._files.local, *self._files.remote]

    def origins(self, band: str) -> dict[Origin, bool]:
        return {(self.label, str(self._bands[band])): band in self._coded}

    def valid_fractions(self) -> list[Layers]:
        """The record that a map's tag names, or for a VRT, those of the maps behind it."""
        if records := tagged_fractions(self.label, self.path, self.tags.get(FRACTIONS_TAG)):
            return records
        behind = [file for file in self.files()[1:] if Path(file + VALID_FRACTIONS).is_file()]
        return [record for file in behind for record in RasterFile(file).valid_fractions()]

    def version(self) -> list[object]:
        # What is read from now on must be of this version, not blocks that a handle remembers.
        self._idle = []
        if self._files.virtual:
            self._files = self._using(RasterFiles.of)
            self._idle = []
        return [self.label, *self._files.version()]

    def read_inside(self, names: Sequence[str], window: Window) -> Pixels:
        bands = [self._bands[name] for name in names]
        if self._flipped:
            window = window._replace(row=self.grid.height - window.row - window.height)
        pixels = self._using(lambda dataset: self._read(dataset, bands, window))
        return np.ascontiguousarray(pixels[:, ::-1]) if self._flipped else pixels

    def overview(self, names: Sequence[str], shape: tuple[int, int]) -> Pixels:
        bands, size = [self._bands[name] for name in names], (len(names), *shape)

        def read(dataset: Any) -> Pixels:
            stored = dataset.read(bands, out_shape=size)
            pixels = self.decoder.decode(stored, [band - 1 for band in bands])
            if self._masks.outlined:
                pixels[dataset.read_masks(bands, out_shape=size) == 0] = np.nan
            return pixels

        return self._using(read)[:, :: -1 if self._flipped else 1]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_idle": []}

    def _describe(self, dataset: Any, options: SourceOptions, inherited: SourceOptions) -> None:
        self._check(dataset)
        self._files = RasterFiles.of(dataset)
        crs = options.crs or (None if dataset.crs else inherited.crs)
        self.grid, self._flipped = north_up(
            Grid(parse_crs(crs) if crs else dataset.crs, dataset.transform, *dataset.shape)
        )
        self._strip_bias = strip_bias(dataset)
        every = read_bands(plain(dataset), reflectance_factor=inherited.format > 1)
        self.tags = every[0].header | every[0].tags
        """Those of the file and of its first band, with keys in lower case."""
        alpha = find_alpha(dataset, every, self.label, options, inherited)
        numbers = [str(band.number) for band in every]
        whole = [options.of_band((self.label, number)).nodata == "none" for number in numbers]
        self._masks = Masks(dataset, every, alpha, whole)
        self.decoder = Decoder(
            self.label,
            self._masks.nodata,
            [band.scale for band in every],
            [band.offset for band in every],
            options,
            inherited,
            numbers,
        )
        bands = self._usable([band for band in every if band.number != alpha], options)
        self._bands = {name: band.number for name, band in bands.items()}
        self._coded: set[str] = set()
        self.features = {name: self._feature(dataset, band, name) for name, band in bands.items()}
        self.colours = [band.colour for band in bands.values()]
        self.storage = {
            name: Storage(
                band.dtype,
                float(self.decoder.scales[band.number - 1]),
                float(self.decoder.offsets[band.number - 1]),
                band.description,
                "reducer" in band.tags or (whole[band.number - 1] and options.nodata != "none"),
                band.colour,
                self._files.lossy,
                self._masks.outlined,
            )
            for name, band in bands.items()
        }

    def _usable(self, bands: Sequence[Band], options: SourceOptions) -> dict[str, Band]:
        """By name, without those on a bad band list unless the user asks for every band."""
        named = dict(zip(band_names([band.description for band in bands]), bands, strict=True))
        bad = [name for name, band in named.items() if band.bad]
        wanted = options.nodata == "none" or len(options.bands or ()) == len(bands)
        if wanted or len(bad) in (0, len(bands)):
            return named
        progress.note(f"{self.label} lists {listing(bad)} as bad bands. They are left out.")
        return {name: band for name, band in named.items() if name not in bad}

    def _feature(self, dataset: Any, band: Band, name: str) -> Feature:
        index = band.number - 1
        feature = replace(band.feature(name), dtype=self.decoder.dtype(index, band.dtype))
        scaled = self.decoder.scales[index] != 1 or self.decoder.offsets[index] != 0
        packed = scaled and (band.scale, band.offset) != (1, 0)
        declared = with_classes(feature, dataset, band, scaled=packed)
        if declared.reducer is Reducer.MODE:
            self._coded.add(name)
        return feature if scaled else declared

    def _read(self, dataset: Any, bands: list[int], window: Window) -> Pixels:
        if len({dataset.dtypes[band - 1] for band in bands}) > 1:
            return np.concatenate([self._read(dataset, [band], window) for band in bands])
        stored: NDArray[Any] = dataset.read(bands, window=ranges(window))
        if self._files.virtual and self._files.remote:
            confirm_read(dataset, bands, window)
        hidden = list(self._masks.hidden(dataset, bands, stored, window))
        # The decoder would take what lies under a mask for a class code or an undeclared fill.
        for slots, where in hidden:
            np.copyto(stored[slots], 0, where=where)
        pixels = self.decoder.decode(stored, [band - 1 for band in bands])
        for slots, where in hidden:
            np.copyto(pixels[slots], np.nan, where=where)
        return pixels

    def _using(self, action: Callable[[Any], Result]) -> Result:
        """Call ``action`` with a handle for this thread alone, since GDAL's cannot be shared."""

        def attempt() -> Result:
            try:
                dataset = self._idle.pop()
            except IndexError:
                dataset = self._unpacked.open(functools.partial(open_dataset, self.path))
            try:
                with small_cache, remote.faultless() if self._files.sparse else nullcontext():
                    result = action(dataset)
            except BaseException:
                discard(dataset)
                raise
            if self._keep_open:
                self._idle.append(dataset)
            else:
                dataset.close()
            return result

        if self._files.remote:
            return remote.retried(attempt, self.label, list(self._files.remote))
        try:
            return attempt()
        except RasterioError as error:
            cause = redact(str(error.__cause__ or error))
            raise InputError(
                f"Cannot read {self.label} as a raster ({cause}). Check that it is one, and that "
                "it was copied whole."
            ) from None

    def _check(self, dataset: Any) -> None:
        if not dataset.count:
            inside = ", ".join(dataset.subdatasets) or "none"
            raise InputError(f"{self.label} has no bands. Give one of its subdatasets: {inside}.")
        if any("complex" in dtype for dtype in dataset.dtypes):
            raise InputError(
                f"{self.label} holds complex numbers. Give the polarimetric folder that it belongs "
                "to, or export its intensity."
            )
        if not dataset.transform.determinant:
            raise InputError(f"{self.label} has a pixel size of 0. Georeference it again.")


def tagged_fractions(label: str, path: str, digest: object) -> list[Layers]:
    """The valid fractions of the map at ``path``, if its tag holds the ``digest`` of a record."""
    if not re.fullmatch("[0-9a-f]{16}", str(digest)):
        return []
    # The map may have been renamed, or cut by a program that keeps its tags.
    beside = Path(path).parent.glob(f"*{VALID_FRACTIONS}")
    path, mark, query = path.partition("?")
    for file in itertools.chain([path + VALID_FRACTIONS + mark + query], map(str, beside)):
        with contextlib.suppress(InputError):
            if (record := RasterFile(file)).tags.get(FRACTIONS_TAG) == digest:
                return [record]
    raise InputError(
        f"{label} may have cells that were only partly mapped, and is without its record of them: "
        f"the {VALID_FRACTIONS} file beside a GeoTIFF, or an array's coordinate {FRACTIONS_TAG}. "
        "Keep the two together, or add --set NAME.valid_fraction=none to count every cell whole."
    )


def band_names(descriptions: Sequence[object]) -> list[str]:
    """Each band's description where it has its own, else ``b1``, ``b2``, ..."""
    # A comma would split the name in a list of features.
    names = [str(text or "").strip().replace(",", ";") for text in descriptions]
    return [
        name if name and names.count(name) == 1 else f"b{number}"
        for number, name in enumerate(names, 1)
    ]


def north_up(grid: Grid) -> tuple[Grid, bool]:
    """The grid with its rows running south, and whether that reverses them."""
    a, b, left, d, e, top = grid.transform[:6]
    if not grid.geocoded or b or d or e < 0:
        return grid, False
    return replace(grid, transform=Affine(a, 0, left, 0, -e, top + e * grid.height)), True

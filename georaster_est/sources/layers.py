"""Named layers on one grid, read a window at a time, and the ways to build one from others."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from georaster_est.core.grid import Grid, Window
from georaster_est.rastermath.feature import Derivation, Feature, Pixels, missing
from georaster_est.sources.decoding import Decoder
from georaster_est.sources.options import Origin

READ_COST = 20_000
"""One more read costs about as much as this many more pixels in the same read."""


class Storage(NamedTuple):
    """How a file stores one band."""

    dtype: str
    scale: float
    offset: float
    description: str
    is_output: bool
    """Whether this package wrote it, so that all its missing values are declared."""
    colour: str = ""
    lossy: bool = False
    masked: bool = False
    """Whether the file has a mask or an alpha band."""


class Layers(ABC):
    """Lazy, safe to read from several threads, and small to pickle."""

    grid: Grid
    features: Mapping[str, Feature]
    upstream: Sequence["Layers"] = ()
    """The layers that these are made from."""
    decoder: Decoder | None = None
    """Set by readers: it turns their stored numbers into values."""
    satellite: str | None = None
    """Of a scene that was recognised as a satellite's product, such as ``Landsat 8``."""
    everywhere = False
    """Whether the values hold at any place, so that the grid means nothing."""

    @abstractmethod
    def read(self, names: Sequence[str], window: Window) -> Pixels:
        """These features over any window, even past the edges, in an array of their own."""

    def read_into(self, names: Sequence[str], window: Window, out: Pixels) -> None:
        """The same in ``out``. Layers that compute many features spare a copy this way."""
        out[:] = self.read(names, window)

    @property
    def strip_bias(self) -> float:
        """Bands stored in strips, less those stored in tiles. Above 0, whole rows read faster."""
        return sum(part.strip_bias for part in self.upstream)

    @property
    def chunk_shape(self) -> tuple[int, int] | None:
        """The rows and columns of the chunks of a dask array that has these very pixels."""
        alike = (part for part in self.upstream if part.grid.transform.a == self.grid.transform.a)
        return next(filter(None, (part.chunk_shape for part in alike)), None)

    @property
    def hides_zero(self) -> bool:
        """Whether 0 is declared as nodata, so that a real zero reads as missing."""
        return any(decoder.hides_zero for decoder in self.decoders())

    def satellites(self) -> set[str]:
        own = {self.satellite} if self.satellite else set()
        return own.union(*(each.satellites() for each in self.upstream))

    def decoders(self) -> list[Decoder]:
        own = [self.decoder] if self.decoder else []
        return own + [decoder for part in self.upstream for decoder in part.decoders()]

    def origins(self, band: str) -> dict[Origin, bool]:
        """Where a band is stored, and for each place, whether its file declares classes."""
        parts = (part.origins(band) for part in self.upstream if band in part.features)
        return {origin: coded for part in parts for origin, coded in part.items()}

    def tile_shape(self, layers: int, side: int | None = None) -> tuple[int, int]:
        """A window worth reading at once. By default it follows the usual block sizes of files."""
        if side:
            return side, side
        side = 1024 if layers <= 4 else 512 if layers <= 48 else 256
        if chunk := self.chunk_shape:
            # Whole chunks, or equal parts of one.
            down, across = (n * (side // n) or math.ceil(n / math.ceil(n / side)) for n in chunk)
            return down, across
        if self.strip_bias <= 0:
            return side, side
        width = min(self.grid.width, side * side // 16)
        return max(2 ** int(math.log2(max(side * side // width, 1))), 32), width

    def overview(self, names: Sequence[str], shape: tuple[int, int]) -> Pixels:
        """The whole grid thinned to this many rows and columns."""
        rows, cols = (
            (2 * np.arange(few) + 1) * many // (2 * few)
            for few, many in zip(shape, self.grid.window.shape, strict=True)
        )
        pixels = np.empty((len(names), *shape), np.float32)
        for tile in self.grid.window.tiles(*self.tile_shape(len(names))):
            down = slice(*np.searchsorted(rows, [tile.row, tile.row + tile.height]))
            across = slice(*np.searchsorted(cols, [tile.col, tile.col + tile.width]))
            kept = np.ix_(rows[down] - tile.row, cols[across] - tile.col)
            pixels[:, down, across] = self.read(names, tile)[:, kept[0], kept[1]]
        return pixels

    def files(self) -> list[str]:
        return [file for part in self.upstream for file in part.files()]

    def valid_fractions(self) -> list["Layers"]:
        """For maps that this package wrote: rasters of the share of each cell that had data."""
        return [record for part in self.upstream for record in part.valid_fractions()]

    def version(self) -> list[object]:
        """Something that changes whenever the stored pixels do."""
        return [part.version() for part in self.upstream]


class Stored(Layers):
    """Layers that hold pixels inside their grid only."""

    @abstractmethod
    def read_inside(self, names: Sequence[str], window: Window) -> Pixels: ...

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        inside = window.intersect(self.grid.window)
        if inside == window:
            return self.read_inside(names, window)
        pixels = missing(len(names), window)
        if inside.size:
            pixels[:, *inside.within(window)] = self.read_inside(names, inside)
        return pixels


class Bare(Layers):
    """A grid without data. Every read gives zeros."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.features = grid, {}

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        return np.zeros((len(names), *window.shape), np.float32)


class Relabelled(Layers):
    """The same pixels as other features. Each pair is an old name and what it becomes."""

    def __init__(self, base: Layers, changes: Iterable[tuple[str, Feature]]) -> None:
        changes = list(changes)
        self.upstream, self.grid, self.everywhere = (base,), base.grid, base.everywhere
        self.features = {feature.name: feature for _, feature in changes}
        self._old_names = {feature.name: old for old, feature in changes}

    def origins(self, band: str) -> dict[Origin, bool]:
        return self.upstream[0].origins(self._old_names[band])

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        old = [self._old_names[name] for name in names]
        distinct = list(dict.fromkeys(old))
        pixels = self.upstream[0].read(distinct, window)
        return pixels if distinct == old else pixels[[distinct.index(name) for name in old]]

    def read_into(self, names: Sequence[str], window: Window, out: Pixels) -> None:
        if len({*(old := [self._old_names[name] for name in names])}) < len(names):
            return super().read_into(names, window, out)
        return self.upstream[0].read_into(old, window, out)

    def overview(self, names: Sequence[str], shape: tuple[int, int]) -> Pixels:
        return self.upstream[0].overview([self._old_names[name] for name in names], shape)


class Cropped(Layers):
    """A window of some layers as a grid of its own. It may reach past their grid's edges."""

    def __init__(self, base: Layers, extent: Window) -> None:
        self.upstream, self.grid, self.features = (base,), base.grid.crop(extent), base.features
        self._extent = extent

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        return self.upstream[0].read(names, window.shift(self._extent.row, self._extent.col))

    def read_into(self, names: Sequence[str], window: Window, out: Pixels) -> None:
        self.upstream[0].read_into(names, window.shift(self._extent.row, self._extent.col), out)


class Joined(Layers):
    """The features of several layers that share the first one's pixel positions."""

    def __init__(self, parts: Sequence[Layers]) -> None:
        self.upstream, self.grid = parts, parts[0].grid
        self.features = {name: item for part in parts for name, item in part.features.items()}

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        for part in self.upstream:
            if all(name in part.features for name in names):
                return part.read(names, window)
        self.read_into(names, window, out := np.empty((len(names), *window.shape), np.float32))
        return out

    def read_into(self, names: Sequence[str], window: Window, out: Pixels) -> None:
        for part in self.upstream:
            slots = [slot for slot, name in enumerate(names) if name in part.features]
            own = [names[slot] for slot in slots]
            if len(slots) == len(names):
                return part.read_into(names, window, out)
            if slots and slots[-1] - slots[0] < len(slots):
                part.read_into(own, window, out[slots[0] : slots[-1] + 1])
            elif slots:
                out[slots] = part.read(own, window)
        return None


class Derived(Layers):
    """Layers plus features computed from them on demand. An output hides an input of its name."""

    def __init__(self, base: Layers, derivations: Iterable[Derivation]) -> None:
        self.upstream, self.grid, self.everywhere = (base,), base.grid, base.everywhere
        self._derivations = list(derivations)
        self._makers: dict[str, int] = {}
        features = dict(base.features)
        for index, derivation in enumerate(self._derivations):
            for feature in derivation.outputs:
                features[feature.name] = feature
                self._makers[feature.name] = index
        self.features = features

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        slots: dict[int, list[int]] = {}
        for slot, name in enumerate(names):
            if name in self._makers:
                slots.setdefault(self._makers[name], []).append(slot)
        if not slots:
            return self.upstream[0].read(names, window)

        used = [self._derivations[index] for index in slots]
        plain = [name for name in names if name not in self._makers]
        inputs = list(dict.fromkeys([*(name for each in used for name in each.inputs), *plain]))
        padded = window.pad(max(each.halo for each in used))
        base = self.upstream[0].read(inputs, padded)

        pixels = np.empty((len(names), *window.shape), np.float32)
        for derivation, wanted in zip(used, slots.values(), strict=True):
            own = base[:, *window.pad(derivation.halo).within(padded)]
            if list(derivation.inputs) != inputs:
                own = own[[inputs.index(name) for name in derivation.inputs]]
            computed = derivation.compute(
                np.ascontiguousarray(own), [names[slot] for slot in wanted], self.grid, window
            )
            if len(wanted) == len(names):
                return computed
            pixels[wanted] = computed
        for slot, name in enumerate(names):
            if name in plain:
                pixels[slot] = base[inputs.index(name), *window.within(padded)]
        return pixels

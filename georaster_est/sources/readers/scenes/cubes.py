"""Arrays with a cloud mask among their bands, as scenes. Opening them reads no pixel."""

import datetime
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from georaster_est.core.grid import Window
from georaster_est.core.progress import note
from georaster_est.rastermath.feature import Pixels
from georaster_est.sources.decoding import Decoder
from georaster_est.sources.layers import Layers
from georaster_est.sources.options import BAND_KEYS, Origin, SourceOptions
from georaster_est.sources.products.families import unknown_family
from georaster_est.sources.products.family import FILL
from georaster_est.sources.readers.scenes.assembly import settled_scenes
from georaster_est.sources.readers.scenes.band_file import BandFile, Handles, Header
from georaster_est.sources.readers.scenes.doubts import UnknownOffsetError
from georaster_est.sources.readers.scenes.scene import Scene
from georaster_est.sources.readers.scenes.sorting import Delivery, Part, delivered
from georaster_est.sources.readers.scenes.stacks import band_titles, family_of, stack_parts

ByDate = dict[datetime.date | None, Layers]


def open_cube(
    source: str,
    open_arrays: Callable[[SourceOptions, SourceOptions], ByDate],
    options: SourceOptions,
    inherited: SourceOptions,
) -> ByDate:
    """What ``open_arrays`` gives, read as a stack in a file is if it has a quality band."""
    dates = open_arrays(options, inherited)
    first = next(iter(dates.values()))
    titles = band_titles(first, options, inherited)
    if inherited.format == 1 or first.everywhere or not unknown_family(titles).bands:
        return dates
    features = dict(zip(titles, first.features.values(), strict=True))
    found = stack_parts(source, features, family_of(titles, [options.sensor, source], inherited))
    if not found:
        return dates
    family, parts = found
    if any(each != _unscaled(each) for each in (options, inherited)):
        reading = _as_stored if family.satellite else _sparing_masks
        dates = open_arrays(reading(options, first, parts), reading(inherited, first, parts))
    if not family.satellite:
        # Only masks are known, so the other bands keep the values that they were read with.
        options, inherited = _unscaled(options), _unscaled(inherited)
    deliveries = [
        replace(delivered(family, label, {}, parts, []), day=day, opened=_Arrays(label, layers))
        for day, layers in dates.items()
        for label in [f"{source} on {day}" if day else source]
    ]
    series = _Series(source, deliveries, options, inherited)
    cube = {day: _Date(series, index, dates[day]) for index, day in enumerate(dates)}
    if any(mask.flags.keys() - {FILL} for mask in series.scene(0).masks):
        note(
            f"{source} is masked by its quality band. To keep clouds, add "
            f"--set {source}.clouds=none."
        )
    return dict(cube)


def _unscaled(options: SourceOptions) -> SourceOptions:
    nodata = "none" if options.nodata == "none" else None
    cleared: dict[str, Any] = {"scale": None, "offset": None, "nodata": nodata, "by_origin": {}}
    return options.model_copy(update=cleared)


def _sparing_masks(
    options: SourceOptions, arrays: Layers, parts: Mapping[str, Part]
) -> SourceOptions:
    """Options whose scale, offset and nodata leave the quality bands alone."""
    pairs = zip(arrays.features, parts.values(), strict=True)
    origins = (each for name, part in pairs if part.band.flags for each in arrays.origins(name))
    spared = {each: dict.fromkeys(BAND_KEYS) for each in origins}
    return options.model_copy(update={"by_origin": options.by_origin | spared})


def _as_stored(options: SourceOptions, arrays: Layers, parts: Mapping[str, Part]) -> SourceOptions:
    """Options that leave packed those bands to which a scene will apply the user's scaling."""
    stored: dict[Origin, dict[str, Any]] = {}
    for name, (key, part) in zip(arrays.features, parts.items(), strict=True):
        origin = part.address, key
        own = options.of_band(origin)
        meant = part.band.adjustable or origin in options.by_origin
        if meant and (own.scale, own.offset) != (None, None):
            stored |= {each: {"scale": 1, "offset": 0} for each in arrays.origins(name)}
    return _unscaled(options).model_copy(update={"by_origin": stored})


class _Arrays(BandFile):
    """One date's bands in place of a file. What they declare as missing is NaN already."""

    def __init__(self, label: str, layers: Layers) -> None:
        self.address = self.label = label
        self._layers, self._names = layers, list(layers.features)
        count = len(self._names)
        self.header = Header(
            layers.grid,
            flipped=False,
            strip_bias=-1,
            thinned=False,
            dtypes=[each.dtype for each in layers.features.values()],
            nodata=[None] * count,
            scales=[1] * count,
            offsets=[0] * count,
            descriptions=self._names,
            masked=[False] * count,
            bands=count,
        )

    def stored(self, numbers: Sequence[int], window: Window) -> NDArray[Any]:
        return self._layers.read([self._names[number - 1] for number in numbers], window)

    def thinned(self, number: int, side: int) -> NDArray[Any]:
        rows, cols = (min(side, each) for each in self._layers.grid.window.shape)
        return self._layers.overview([self._names[number - 1]], (rows, cols))[0]


@dataclass
class _Series:
    source: str
    deliveries: Sequence[Delivery]
    options: SourceOptions
    inherited: SourceOptions

    def scene(self, index: int) -> Scene:
        return Scene(self.source, self.deliveries[index], Handles(), self.options, self.inherited)

    @functools.cached_property
    def settled_together(self) -> list[Scene]:
        return settled_scenes(self.source, self.deliveries, Handles(), self.options, self.inherited)


class _Date(Layers):
    """A scene whose pixels are first looked at when it is read."""

    has_quality_band = True

    def __init__(self, series: _Series, index: int, arrays: Layers) -> None:
        self._series, self._index, self._unread = series, index, series.scene(index)
        self.upstream, self.grid = (arrays,), arrays.grid
        self.features, self.satellite = self._unread.features, self._unread.satellite

    @functools.cached_property
    def _scene(self) -> Scene:
        try:
            return self._series.scene(self._index).settled()
        except UnknownOffsetError:
            # A clearer date may show that the cube has no offset.
            return self._series.settled_together[self._index]

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        return self._scene.read(names, window)

    def decoders(self) -> list[Decoder]:
        return (self._unread if self.satellite else self.upstream[0]).decoders()

    def origins(self, band: str) -> dict[Origin, bool]:
        if self.satellite:
            return self._unread.origins(band)
        (arrays,) = self.upstream
        return arrays.origins([*arrays.features][[*self.features].index(band)])

    def version(self) -> list[object]:
        return [*super().version(), repr(self._series.options), repr(self._series.inherited)]

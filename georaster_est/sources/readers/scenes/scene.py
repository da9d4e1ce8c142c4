"""One scene's bands in physical values, each masked on its own grid before it is resampled."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from georaster_est.core.errors import InputError
from georaster_est.core.grid import Grid, Window
from georaster_est.rastermath.feature import Feature, Pixels, Reducer
from georaster_est.sources.decoding import Decoder
from georaster_est.sources.layers import Layers, Stored
from georaster_est.sources.options import Origin, SourceOptions
from georaster_est.sources.products.family import FILL, ProductBand
from georaster_est.sources.readers.scenes.band_file import BandFile, Handles
from georaster_est.sources.readers.scenes.clouds import Mask, chosen_flags, readable
from georaster_est.sources.readers.scenes.doubts import pass_on, settle_offset, take_offset
from georaster_est.sources.readers.scenes.sorting import Delivery, Part
from georaster_est.sources.readers.scenes.values import Values
from georaster_est.sources.views.alignment import Aligned


class Scene(Layers):
    """On the grid of its finest default band. Other bands are opened when they are first read."""

    def __init__(
        self,
        source: str,
        delivery: Delivery,
        handles: Handles,
        options: SourceOptions,
        inherited: SourceOptions,
    ) -> None:
        self.satellite, parts = delivery.satellite, delivery.parts
        self._files = {
            part.address: delivery.opened
            or BandFile(part.address, handles, options, inherited, delivery.driver)
            for part in parts.values()
        }
        listed = {key: part for key, part in parts.items() if part.listed}
        # A file that is given alone is meant, even if it is a quality or thermal band.
        main = [key for key, part in listed.items() if part.band.default] or [*listed]
        adjustable = [key for key, part in listed.items() if part.band.adjustable]
        adjustable = adjustable or ([*listed] if len(listed) == 1 else [])
        values = {
            key: Values(
                self._files[part.address], part.number, part.band, (own.scale, own.offset), own
            )
            for key, part in parts.items()
            for own in [_given(key in adjustable, options).of_band((part.address, key))]
        }
        for key, part in listed.items():
            passed_on = _given(key in adjustable, inherited).of_band((part.address, key))
            pass_on(source, delivery, values[key], passed_on)
            take_offset(source, values[key])
        self._context = source, delivery, inherited
        self.has_quality_band = any(part.band.flags.keys() - {FILL} for part in parts.values())
        chosen = chosen_flags(source, delivery.family, options)
        masks = (Mask(each, chosen) for each in values.values())
        only_classes = all(part.band.reducer is Reducer.MODE for part in listed.values())
        self.masks = [] if only_classes else [mask for mask in masks if mask.flags]

        roles = [part.band.role for part in listed.values()]
        features = {
            key: _feature(key, part, roles.count(part.band.role) == 1, key in main, values[key])
            for key, part in listed.items()
        }
        self.features = {feature.name: feature for feature in features.values()}
        self._values = {feature.name: values[key] for key, feature in features.items()}
        self._origins = {each.name: (parts[key].address, key) for key, each in features.items()}
        one_of_each_size = {parts[key].size or key: values[key] for key in reversed(main)}
        self.anchor = min(one_of_each_size.values(), key=lambda each: each.grid.pixel_size)
        """The band whose grid the scene has."""
        self.grid = self.anchor.grid
        self._declare(self.anchor.band.scale, self.anchor.band.offset)
        self._on_grid: list[tuple[Grid, Layers]] = []
        self._readers: dict[str, Layers] = {}

    def settled(self) -> Self:
        """Decide what takes a look at the pixels. This must come before any read."""
        source, delivery, inherited = self._context
        self.offset_ruled_out = settle_offset(source, delivery, [*self._values.values()], inherited)
        self.masks = readable(source, self.masks)
        self._declare(*self.anchor.packing)
        return self

    def _declare(self, scale: float, offset: float) -> None:
        # It decodes nothing, but tells a recipe which scale the user's replaces.
        self.decoder = Decoder(self._context[1].label, [None], [scale], [offset], SourceOptions())

    @property
    def strip_bias(self) -> float:
        return len(self.features) * self.anchor.file.header.strip_bias

    def files(self) -> list[str]:
        listed = (file.files() for file in self._files.values())
        return list(dict.fromkeys(name for each in listed for name in (*each.local, *each.remote)))

    def origins(self, band: str) -> dict[Origin, bool]:
        return {self._origins[band]: False}

    def version(self) -> list[object]:
        return [(file.version(), self.anchor.scaling) for file in self._files.values()]

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        slots: dict[Layers, list[int]] = {}
        for slot, name in enumerate(names):
            slots.setdefault(self._reader(name), []).append(slot)
        if len(slots) == 1:
            return next(iter(slots)).read(names, window)
        pixels = np.empty((len(names), *window.shape), np.float32)
        for reader, own in slots.items():
            pixels[own] = reader.read([names[slot] for slot in own], window)
        return pixels

    def _reader(self, name: str) -> Layers:
        """What reads this band on the scene's grid, along with others of its own grid."""
        if name not in self._readers:
            values = self._values[name]
            if values.file.header.bands > 1 and not values.shares_file:
                raise InputError(
                    f"{values.file.label} is named as one band, but holds several. Rename it, "
                    "or keep it out of the source."
                )
            reader = next((each for grid, each in self._on_grid if grid == values.grid), None)
            if reader is None:
                reader = _Bands(values.grid, self.features, self._values, self.masks)
                reader = reader if values.grid == self.grid else Aligned(reader, self.grid)
                self._on_grid.append((values.grid, reader))
            self._readers[name] = reader
        return self._readers[name]


class _Bands(Stored):
    """Reads those of a scene's bands that lie on one grid."""

    def __init__(
        self,
        grid: Grid,
        features: Mapping[str, Feature],
        values: Mapping[str, Values],
        masks: Sequence[Mask],
    ) -> None:
        self.grid, self.features, self._values, self._masks = grid, features, values, masks

    def read_inside(self, names: Sequence[str], window: Window) -> Pixels:
        bands = [self._values[name] for name in names]
        masked = [each.band.reducer is not Reducer.MODE for each in bands]
        hidden = None
        if self._masks and any(masked):
            found = (mask.hidden(self.grid, window) for mask in self._masks)
            hidden = functools.reduce(np.logical_or, found)
            if all(masked) and hidden.all():
                return np.full((len(names), *window.shape), np.nan, np.float32)
        by_file: dict[tuple[BandFile, str], list[int]] = {}
        for slot, each in enumerate(bands):
            by_file.setdefault((each.file, each.file.header.dtypes[each.number - 1]), []).append(
                slot
            )
        pixels = np.empty((len(names), *window.shape), np.float32)
        for (file, _), slots in by_file.items():
            stored = file.stored([bands[slot].number for slot in slots], window)
            for slot, plane in zip(slots, stored, strict=True):
                bands[slot].decode(plane, window, hidden if masked[slot] else None, pixels[slot])
        return pixels


def _given(adjustable: bool, options: SourceOptions) -> SourceOptions:
    """The options, less the source's one scale, offset and nodata where they mean other bands."""
    if adjustable:
        return options
    nodata = "none" if options.nodata == "none" else None
    return options.model_copy(update={"scale": None, "offset": None, "nodata": nodata})


def _feature(key: str, part: Part, by_role: bool, default: bool, values: Values) -> Feature:
    band, delivered = part.band, part.spelling or key
    feature = ProductBand(
        band.role if band.role and by_role else delivered,
        band.reducer,
        dtype="uint16" if band.reducer is Reducer.MODE else "float32",
        unit=band.unit,
        on_request=not default,
        role=band.role,
        delivered=delivered,
        processing_level=band.level,
    )
    scale = values.given[0]
    # Another scale than the product's gives another unit.
    other = scale is not None and band.scale != 1 and abs(scale / band.scale - 1) > 1e-3
    # An amplitude is still one, and would be taken for power if nothing said so.
    unit = "amplitude" if "amplitude" in band.unit and scale != 1 else ""
    return replace(feature, unit=unit) if other else feature

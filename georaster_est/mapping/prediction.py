"""A model's predictions as layers of a map."""

import re
from collections.abc import Sequence

import numpy as np
from affine import Affine

from georaster_est.core.errors import InputError, listing
from georaster_est.core.geodesy.crs import same_crs
from georaster_est.core.grid import Coordinates, Grid, Window, parse_crs, reproject_points
from georaster_est.core.positions import window_positions
from georaster_est.core.progress import note
from georaster_est.mapping.provenance import SAMPLED
from georaster_est.mapping.rounding import round_layers
from georaster_est.model.columns import Levels
from georaster_est.model.model import Model
from georaster_est.model.target import LAYERS, Target
from georaster_est.plotting.palette import class_colours
from georaster_est.rastermath.feature import (
    FRACTION,
    LARGEST_EXACT,
    Category,
    Feature,
    Pixels,
    Reducer,
)
from georaster_est.sources.layers import Layers

_FAR_BEYOND = 20
_FILL_VALUES = {255, 999, 9999, 32767, 32768, 65535, 99999, 999999}


class Predicted(Layers):
    """Every band of every layer of ``model``, from ``cells`` that hold its features.

    The ``SAMPLED`` layers have values only at every ``spacing``-th row and column.
    """

    spacing = 1
    rounded = False
    """Whether intervals and dissimilarity are shortened for a file. Read the estimate with them."""

    def __init__(self, model: Model, cells: Layers) -> None:
        self.upstream, self.grid, self.model = (cells,), cells.grid, model
        self._crs = parse_crs(model.crs) if model.crs and model.needs_coordinates else None
        self._plane = None
        if self._crs and self.grid.crs and not same_crs(self._crs, self.grid.crs):
            # On so fine a grid, interpolated positions are within a thousandth of a cell.
            step = self.grid.pixel_size / 20
            self._plane = Grid(self._crs, Affine.scale(step, -step), 1, 1)
        self._unseen: set[tuple[str, float]] = set()
        bands = [
            (layer, index, feature)
            for layer in LAYERS
            for index, feature in enumerate(
                feature for target in model.targets for feature in _features(target, layer)
            )
        ]
        self.features = {f"{layer}/{index}": feature for layer, index, feature in bands}
        self._places = {f"{layer}/{index}": (layer, index) for layer, index, _ in bands}
        self._sampled = [SAMPLED + target.name for target in model.targets]
        self.features |= {name: Feature(name) for name in self._sampled}
        if FRACTION in cells.features:
            self.features[FRACTION] = Feature(FRACTION)
        self._recoding = {
            name: recoding
            for name in model.features
            if (recoding := _recoding(cells.features[name], model.categories.get(name)))
        }

    def names(self, layer: str) -> list[str]:
        return [name for name, (own, _) in self._places.items() if own == layer]

    def tile_shape(self, layers: int, side: int | None = None) -> tuple[int, int]:
        return self.upstream[0].tile_shape(max(layers, len(self.model.features)), side)

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        values, xy, fraction = self.inputs(window)
        bands = self._bands(names, values, xy)
        if any(name in names for name in self._sampled):
            rows, cols = (
                np.arange(-at % self.spacing, size, self.spacing)
                for at, size in zip(window[:2], window.shape, strict=True)
            )
            chosen = (rows[:, None] * window.width + cols).ravel()
            sample = self._applicability(values[:, chosen], None if xy is None else xy[:, chosen])
            for name, index in zip(self._sampled, sample[::2], strict=True):
                bands[name] = np.full(window.size, np.nan, np.float32)
                bands[name][chosen] = index
        if fraction is not None:
            bands[FRACTION] = fraction
        return np.stack([bands[name] for name in names]).reshape(len(names), *window.shape)

    def at(self, names: Sequence[str], values: Pixels, x: Coordinates, y: Coordinates) -> Pixels:
        """These bands, for places in the grid's CRS whose features have these ``values``."""
        for name, band in zip(self.model.features, values, strict=True):
            self._recode(self.upstream[0].features[name], band)
        xy = (
            np.array(reproject_points(x, y, self.grid.crs, self._crs))
            if self.model.needs_coordinates
            else None
        )
        return np.stack(list(self._bands(names, values, xy).values()))

    def _bands(
        self, names: Sequence[str], values: Pixels, xy: Coordinates | None
    ) -> dict[str, Pixels]:
        places = {name: self._places[name] for name in names if name in self._places}
        layers = list(dict.fromkeys(layer for layer, _ in places.values()))
        found = self.model.predict_bands(values, layers, xy) if layers else {}
        if self.rounded:
            round_layers(self.model.targets, found)
        bands = {name: found[layer][index] for name, (layer, index) in places.items()}
        for name, band in bands.items():
            if categories := self.features[name].categories:
                codes = np.array([*(each.code for each in categories), np.nan], np.float32)
                band[:] = codes[np.nan_to_num(band, nan=len(categories)).astype(np.intp)]
        return bands

    def inputs(self, window: Window) -> tuple[Pixels, Coordinates | None, Pixels | None]:
        """The features by cells, and the cells' coordinates and valid fractions where needed."""
        model, cells, xy, fraction = self.model, self.upstream[0], None, None
        names = [*model.features, *{FRACTION}.intersection(self.features)]
        values = np.empty((0, window.size), np.float32)
        if names:
            values = cells.read(names, window).reshape(-1, window.size)
        if model.needs_coordinates:
            xy = self._centres(window).reshape(2, -1)
        if FRACTION in names:
            values, fraction = values[:-1], values[-1]
            # Each feature may have some pixels in a cell where no pixel has them all.
            for each in (values, *([] if xy is None else [xy])):
                np.copyto(each, np.nan, where=~(fraction > 0))
        for name, band in zip(model.features, values, strict=True):
            self._recode(cells.features[name], band)
        return values, xy, fraction

    def _centres(self, window: Window) -> Coordinates:
        """The x and y of a window's cells, in the model's CRS."""
        if self._plane:
            return np.array(self._plane.to_world(*window_positions(self.grid, self._plane, window)))
        rows, cols = (
            np.arange(size) + (at + 0.5) for at, size in zip(window[:2], window.shape, strict=True)
        )
        return np.array(self.grid.to_world(rows[:, None], cols))

    def outside(self, values: Pixels, xy: Coordinates | None) -> Pixels:
        """1 for each cell that is outside some target's area of applicability; NaN if unmapped."""
        return 1 - np.fmin.reduce(self._applicability(values, xy)[1::2])

    def _applicability(self, values: Pixels, xy: Coordinates | None) -> Pixels:
        if not values.shape[1]:
            return np.empty((2 * len(self._sampled), 0), np.float32)
        _refuse_fill(self.model, values)
        return self.model.predict_bands(values, ["applicability"], xy)["applicability"]

    def _recode(self, feature: Feature, band: Pixels) -> None:
        """Turn a band's pixels into the model's values, and note classes that it never saw."""
        recoding, levels = (
            self._recoding.get(feature.name),
            self.model.categories.get(feature.name),
        )
        if levels is None:
            if feature.codes:
                band[:] = feature.exact(band)
            return
        known = np.array(list(recoding) if recoding else levels, np.float32)
        seen = np.isin(band, known)
        for value in np.unique(band[~(seen | np.isnan(band))])[:10].tolist():
            if (feature.name, value) not in self._unseen and len(self._unseen) < 10:
                self._unseen.add((feature.name, value))
                note(
                    f"No training plot has class {feature.label(value)} of '{feature.name}', so it "
                    "is left unmapped."
                )
        if recoding:
            band[seen] = np.array(list(recoding.values()))[np.searchsorted(known, band[seen])]
            band[~seen] = np.nan


def _refuse_fill(model: Model, values: Pixels) -> None:
    """A value such as 65535 or 9999, far beyond all of training's, is undeclared nodata."""
    for name, band in zip(model.features, values, strict=True):
        limit = _FAR_BEYOND * max(map(abs, model.ranges.get(name, [np.inf])))
        for value in np.unique(far := band[np.abs(band) > limit]).tolist():
            # A ratio of counts may happen on such a value, but not again and again.
            if abs(value) in _FILL_VALUES and np.count_nonzero(far == value) > 2:
                raise InputError(
                    f"'{name}' holds {value:g} in places, far beyond its values in training. If "
                    f"that marks gaps, add --set {name.partition('.')[0]}.nodata={value:g}."
                )


def _recoding(feature: Feature, levels: Levels | None) -> dict[float, float]:
    """The model's value for each known pixel value, in order, unless the two are the same."""
    if levels is None or not (feature.codes or isinstance(levels[0], str)):
        return {}
    if not all(re.fullmatch(r"-?\d+(\.0)?", str(level)) for level in levels):
        raise InputError(
            f"The model was trained on '{feature.name}' as text ({listing(levels, 4)}), which a "
            "raster does not hold. Train it on the raster's codes, by sampling the raster."
        )
    as_text = isinstance(levels[0], str)
    codes = [int(str(level).removesuffix(".0")) for level in levels]
    values = {code: float(index if as_text else code) for index, code in enumerate(codes)}
    small = sorted(code for code in values if abs(code) < LARGEST_EXACT)
    pixels = enumerate(feature.codes) if feature.codes else zip(small, small, strict=True)
    recoding = {float(pixel): values[code] for pixel, code in pixels if code in values}
    # Infinity is no pixel's value, and keeps this from being empty.
    return recoding | {np.inf: np.nan}


def _features(target: Target, layer: str) -> list[Feature]:
    if layer != "estimate" or not target.classes:
        unit = target.unit if layer in ("estimate", "interval") else ""
        return [Feature(name, unit=unit) for name in target.bands(layer)]
    names = [str(name) for name in target.classes]
    # Classes that are numbers keep them as their codes; others count from 1.
    numbered = all(re.fullmatch(r"0|-?[1-9]\d{0,6}", name) for name in names)
    codes = map(int, names) if numbered else range(1, len(names) + 1)
    categories = tuple(map(Category, codes, names, class_colours(names)))
    return [Feature(target.name, Reducer.MODE, categories=categories)]

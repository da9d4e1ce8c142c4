"""Transitions between two maps of classes."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from georaster_est.areas.change_maps import Dated
from georaster_est.core.errors import InputError, listing
from georaster_est.core.grid import Window
from georaster_est.core.language import _
from georaster_est.plotting.palette import class_colours
from georaster_est.rastermath.feature import Category, Feature, Pixels, Reducer
from georaster_est.sampling import zonal
from georaster_est.sampling.coverage import Outlines
from georaster_est.sources.layers import Layers

MOST_CLASSES = 31
"""Their pairs are as many classes as a summary can have."""
SAME, DOUBTFUL, LIKELY = 1, 2, 3


class Transitions(Layers):
    """Each cell's class before and after, as one class. Classes pair by their names."""

    def __init__(self, name: str, maps: tuple[Dated, Dated], extent: Window) -> None:
        self.name, self.grid = name, maps[0].layers.grid
        legends = [_legend(each, extent) for each in maps]
        known = {each.name: each for legend in legends for each in legend.values()}
        self.classes = list(known)
        if len(known) > MOST_CLASSES:
            raise InputError(
                f"The maps have {len(known)} classes, and change takes {MOST_CLASSES}. Merge some."
            )
        if len(known) == sum(map(len, legends)) > 2:
            raise InputError(
                f"{maps[0].label} has the classes {listing(c.name for c in legends[0].values())}, "
                f"and {maps[1].label} has none of them. Give two maps with one legend."
            )
        self._bands = [each.band for each in maps]
        self._indexes = [
            {pixel: self.classes.index(each.name) for pixel, each in legend.items()}
            for legend in legends
        ]
        # The digits of a code spell its two classes: 12 is from class 1 to class 2.
        numbers = [each.code for each in known.values()]
        if len({*numbers}) < len(numbers) or not 0 <= min(numbers) <= max(numbers) < 100:
            numbers = list(range(1, len(known) + 1))
        base = 10 if max(numbers) < 10 else 100
        self.codes = np.add.outer(np.multiply(numbers, base), numbers)
        """By the indexes in :attr:`classes` before and after."""
        self.features = {name: Feature(name, Reducer.MODE, categories=self._categories(known))}
        self.layers: Mapping[str, list[str]] = {"estimate": [name]}
        self._chances = [found for each in maps if (found := _probabilities(each))]
        self.upstream = [each.layers for each in maps] + [each[0] for each in self._chances]
        if len(self._chances) == 2:
            band = f"{name}.significance"
            legend = (
                Category(SAME, _("Same class"), "#e9e4d4"),
                Category(DOUBTFUL, _("Doubtful change"), "#fdae61"),
                Category(LIKELY, _("Likely change"), "#b2182b"),
            )
            self.features[band] = Feature(band, Reducer.MODE, categories=legend)
            self.layers = {**self.layers, "significance": [band]}

    def _categories(self, known: Mapping[str, Category]) -> tuple[Category, ...]:
        """Ground that keeps its class is pale, and the rest takes a shade of its new class."""
        found = []
        for old, new in itertools.product(range(len(known)), repeat=2):
            names = self.classes[old], self.classes[new]
            colours = [known[name].colour for name in names]
            colour = _mixed(colours[1], *(("#ffffff", 0.75) if old == new else (colours[0], 0.25)))
            found.append(Category(int(self.codes[old, new]), " → ".join(names), colour))
        return tuple(sorted(found))

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        old, new = (
            _indexed(layers.read([band], window)[0], indexes)
            for layers, band, indexes in zip(
                self.upstream, self._bands, self._indexes, strict=False
            )
        )
        bands = {self.name: self.codes[old, new]}
        if {*names} - {self.name}:
            planes = np.zeros((2, len(self.classes), *window.shape), np.float32)
            for side, (layers, own) in zip(planes, self._chances, strict=True):
                side[[*map(self.classes.index, own)]] = layers.read([*own.values()], window)
            # However the two maps' errors are related, change is at least as likely as any class
            # lost in probability; and it is then more likely than not.
            least = np.abs(planes[0] - planes[1]).sum(axis=0) / 2
            bands[self.layers["significance"][0]] = np.where(
                old == new, SAME, DOUBTFUL + (least > 0.5)
            )
        pixels = np.array([bands[name] for name in names], np.float32)
        pixels[:, (old < 0) | (new < 0)] = np.nan
        return pixels


def _indexed(pixels: Pixels, indexes: Mapping[float, int]) -> np.ndarray:
    found = np.full(pixels.shape, -1)
    for pixel, index in indexes.items():
        found[pixels == pixel] = index
    return found


def _legend(dated: Dated, extent: Window) -> dict[float, Category]:
    """By pixel value, the classes that a map has: of a model, all that it could have."""
    feature = dated.feature
    listed = {str(each.code): each for each in feature.categories}
    if dated.memory and listed:
        return {float(each.code): each for each in listed.values()}
    reading = zonal.Reading(dated.layers, [dated.band], extent, np.arange(1))
    whole = Outlines.whole(dated.layers.grid)
    pixels = list(zonal.total([reading], whole, description="Finding classes").class_weights(0))
    if not pixels:
        raise InputError(f"{dated.label} has no values where the maps overlap.")
    labels = [feature.label(pixel) for pixel in pixels]
    return {
        pixel: listed.get(label) or Category(int(float(label)), label, colour)
        for pixel, label, colour in zip(pixels, labels, class_colours(labels), strict=True)
    }


def _probabilities(dated: Dated) -> tuple[Layers, dict[str, str]] | None:
    """The layer that was made with this map, and each class's band in it."""
    if not (dated.memory and dated.evidence and (layers := dated.memory.layer("probability"))):
        return None
    return layers, {name: f"{dated.evidence.name}.{name}" for name in dated.evidence.classes}


def _mixed(colour: str, other: str, share: float) -> str:
    first, second = (np.frombuffer(bytes.fromhex(each[1:]), np.uint8) for each in (colour, other))
    return "#" + np.rint((1 - share) * first + share * second).astype(np.uint8).tobytes().hex()

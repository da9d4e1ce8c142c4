"""The difference between two maps of quantities, cell by cell, with its errors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from georaster_est.areas.change_errors import ChangeErrors, beyond_experience
from georaster_est.areas.change_maps import Dated
from georaster_est.areas.change_noise import LEAST_CELLS, Noise
from georaster_est.core.errors import InputError
from georaster_est.core.grid import Window
from georaster_est.core.language import _
from georaster_est.mapping.layout import MapLayout
from georaster_est.mapping.provenance import SAMPLED
from georaster_est.mapping.tile_samples import sampled_tiles
from georaster_est.plotting import palette
from georaster_est.rastermath.feature import Category, Feature, Pixels, Reducer
from georaster_est.sources.layers import Joined, Layers, Relabelled

ERRORS = ("noise", "drift", "outside")
"""The endings of the bands of the layer ``error``."""
LOSS, SAME, GAIN, UNKNOWN = 1, 2, 3, 4

_TILE = 256
_SAMPLED_CELLS = 2**20


def measured(maps: tuple[Dated, Dated], layout: MapLayout, *, on_stable: bool) -> ChangeErrors:
    """The errors of a pair's difference, from a sample of the ground that ``layout`` keeps."""
    sides = [
        Relabelled(each.layers, [(each.band, replace(each.feature, name=str(side)))])
        for side, each in enumerate(maps)
    ]
    both = layout.masked(Joined(sides))
    tiles = list(sampled_tiles(both, ["0", "1"], layout.extent, _TILE, _SAMPLED_CELLS))
    if (
        count := sum(np.count_nonzero(~np.isnan(tile.sum(axis=0))) for tile in tiles)
    ) < LEAST_CELLS:
        raise InputError(
            f"{maps[0].label} and {maps[1].label} share {count} cells with values"
            f"{' on the ground of --stable' * on_stable}, and telling change from noise needs "
            f"{LEAST_CELLS}. Check that they are of the same place, and any mask."
        )
    # In an interpolated surface, one sample's error stands out just as a patch of change does.
    screened = not any(each.memory and each.memory.label.verb == "interpolate" for each in maps)
    return ChangeErrors.of(Noise.measure(tiles, screened=screened), maps, on_stable=on_stable)


class Difference(Layers):
    """One pair's change, as the band ``name``, and its further ``layers``."""

    def __init__(self, name: str, maps: tuple[Dated, Dated], errors: ChangeErrors) -> None:
        self.name, self.errors, self.grid = name, errors, maps[0].layers.grid
        self._bands = [each.band for each in maps]
        self._indexes = [
            (each.memory.dissimilarity, each.band, each.evidence, each.memory.outside or 0)
            for each in maps
            if each.memory and each.evidence and each.memory.dissimilarity
        ]
        self.upstream = [each.layers for each in maps] + [each[0] for each in self._indexes]
        self.layers: Mapping[str, list[str]] = {
            "estimate": [name],
            "significance": [f"{name}.significance"],
            "interval": [f"{name}.lower", f"{name}.upper"],
            "error": [f"{name}.{ending}" for ending in ERRORS],
        }
        unit = maps[1].unit or maps[0].unit
        self.features = {
            band: Feature(band, unit=unit) for bands in self.layers.values() for band in bands
        }
        legend = (
            Category(LOSS, _("Loss"), palette.DIVERGING[-1]),
            Category(SAME, _("No significant change"), "#e9e4d4"),
            Category(GAIN, _("Gain"), palette.DIVERGING[0]),
            Category(UNKNOWN, _("Outside the model's experience"), "#8c8c8c"),
        )
        (band,) = self.layers["significance"]
        self.features[band] = Feature(band, Reducer.MODE, categories=legend)
        if self._indexes:
            self.features[SAMPLED + name] = Feature(SAMPLED + name)

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        before, after = (
            layers.read([band], window)[0]
            for layers, band in zip(self.upstream, self._bands, strict=False)
        )
        errors, change = self.errors, after - before - np.float32(self.errors.removed)
        if list(names) == [self.name]:
            return change[None]
        level = (before + after) / 2
        outside, farthest = level * 0, level * 0
        for layers, band, evidence, share in self._indexes:
            ratio = layers.read([band], window)[0] / max(evidence.threshold, 1e-9)
            outside += beyond_experience(evidence, ratio, share) ** 2
            farthest = np.maximum(farthest, np.fmax(ratio, 0))
        noise: np.ndarray = errors.noise.spread(level).astype(np.float32)
        parts = noise, errors.drift(level), np.sqrt(outside)
        sign = errors.sign(change, *parts)
        codes = np.where((sign == 0) & (farthest > 1), UNKNOWN, SAME + sign)
        asked = {*names}.intersection(self.layers["interval"])
        ends = errors.interval(change, *parts, 1.0)[1:] if asked else (None, None)
        bands = [change, codes, *ends, *parts, farthest]
        found = dict(zip(self.features, bands, strict=False))
        return np.array([found[name] for name in names], np.float32)

"""The share of each cell that has data, so that a partial cell counts for its part alone."""

from collections.abc import Sequence

import numpy as np

from georaster_est.core.grid import Grid, Window
from georaster_est.rastermath.feature import FRACTION, Feature, Pixels, Reducer, missing
from georaster_est.sources.layers import Layers, Relabelled
from georaster_est.sources.views.alignment import Aligned


class WithFractions(Layers):
    """A scene with the layer ``FRACTION``: 0 in its gaps, else the product of the ``weights``.

    Averaged into cells, that layer is their valid fraction. Pixels of weight 0 become gaps. A gap
    is where any feature is missing or, without ``needs_all``, where all are.
    """

    def __init__(self, scene: Layers, weights: Sequence[Layers], *, needs_all: bool) -> None:
        self.upstream, self.grid, self._needs_all = (scene, *weights), scene.grid, needs_all
        self.features = {**scene.features, FRACTION: Feature(FRACTION)}

    def tile_shape(self, layers: int, side: int | None = None) -> tuple[int, int]:
        return self.upstream[0].tile_shape(layers, side)

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        scene, *weights = self.upstream
        fraction = np.ones(window.shape, np.float32)
        for each in weights:
            fraction *= each.read([FRACTION], window)[0]
        if not fraction.any():
            pixels = missing(len(names), window)
            pixels[[name == FRACTION for name in names]] = 0
            return pixels
        values = [name for name in names if name != FRACTION]
        # Asked for the fraction alone, it still has to find the gaps.
        judged = values or [name for name in scene.features if name != FRACTION]
        pixels = np.empty((len(judged) + 1, *window.shape), np.float32)
        if FRACTION in scene.features:
            scene.read_into([*judged, FRACTION], window, pixels)
            fraction *= np.nan_to_num(pixels[-1])
        else:
            scene.read_into(judged, window, pixels[:-1])
        if weights:
            np.copyto(pixels, np.nan, where=fraction == 0)
        least = np.minimum if self._needs_all else np.fmin
        fraction[np.isnan(least.reduce(pixels[:-1]))] = 0
        pixels[-1] = fraction
        held = [*judged, FRACTION]
        if held[: len(names)] == list(names):
            return pixels[: len(names)]
        return pixels[[held.index(name) for name in names]]


class Recorded(Layers):
    """The valid fractions that maps recorded, on ``grid``: the least, or 1 where none says."""

    def __init__(self, records: Sequence[Layers], grid: Grid) -> None:
        self.grid, self.features = grid, {FRACTION: Feature(FRACTION)}
        nearest = Feature(FRACTION, Reducer.MODE)
        self.upstream = [
            Aligned(Relabelled(record, [(next(iter(record.features)), nearest)]), grid)
            for record in records
        ]

    def read(self, names: Sequence[str], window: Window) -> Pixels:
        fraction = np.ones((1, *window.shape), np.float32)
        for part in self.upstream:
            np.fmin(fraction, part.read([FRACTION], window), out=fraction)
        return fraction

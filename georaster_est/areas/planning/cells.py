"""Random cells of a raster of any size, with equal chances for equal areas of ground."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from georaster_est.core import parallel
from georaster_est.core.errors import InputError
from georaster_est.core.geodesy import pixel_areas
from georaster_est.core.grid import Grid, Window
from georaster_est.rastermath.feature import FRACTION, Pixels
from georaster_est.sampling.points import pixels_at
from georaster_est.sampling.zonal import MOST_CLASSES
from georaster_est.sources.layers import Layers
from georaster_est.validation.survey import Indexes, Numbers

_SORTED_AT_ONCE = 2**18


class Drawn(NamedTuple):
    """Cells in the order in which they were drawn."""

    keys: Numbers
    strata: Numbers
    rows: Indexes
    cols: Indexes
    values: Pixels
    """(features, cells)."""

    def take(self, chosen: Indexes) -> "Drawn":
        return Drawn(*(each[..., chosen] for each in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Cells:
    """The cells of ``extent`` that have all these features and lie mostly within every mask."""

    layers: Layers
    names: Sequence[str]
    extent: Window
    masks: Sequence[Layers]

    @property
    def grid(self) -> Grid:
        return self.layers.grid

    def centres(self, drawn: Drawn) -> Numbers:
        """(cells, 2) in the grid's CRS."""
        return np.column_stack(self.grid.to_world(drawn.rows + 0.5, drawn.cols + 0.5))

    def under(self, xy: Numbers) -> Pixels:
        """(features, points) for those of the (points, 2) that have them all, masked or not."""
        values = pixels_at(self.layers, self.names, *self.grid.to_pixels(*xy.T))
        return values[:, ~np.isnan(values).any(axis=0)]

    def draw(
        self,
        count: int,
        seed: Sequence[int],
        workers: int | None,
        stratify: Callable[[Pixels], Numbers] | None = None,
    ) -> tuple[Drawn, dict[float, float]]:
        """Up to ``count`` cells of each stratum, and each stratum's square metres, in one pass.

        A cell's key is a random number over its area, and the least keys win (sequential Poisson
        sampling). So the first few of a stratum are a random sample too. With ``stratify``, which
        gives each cell's stratum from its features, the features are not kept.
        """

        def job(tile: Window) -> tuple[Drawn, dict[float, float]] | None:
            places, values = self._usable(tile)
            areas = pixel_areas(self.grid, tile).ravel()[places] if len(places) else np.zeros(0)
            if not (ground := areas > 0).all():
                places, values, areas = places[ground], values[:, ground], areas[ground]
            if not len(places):
                return None
            strata = stratify(values) if stratify else np.zeros(len(places))
            codes = np.unique(strata)
            _refuse_too_many(len(codes))
            stratum = np.searchsorted(codes, strata)
            sizes = np.bincount(stratum, areas)
            corner = tile.row - self.extent.row, tile.col - self.extent.col
            keys = np.random.default_rng([*seed, *corner]).random(len(places)) / areas
            # This spares sorting the tile: about twice as many pass as can win.
            near = np.flatnonzero(keys * sizes[stratum] < 2 * count + 50)
            rows, cols = np.divmod(places[near], tile.width)
            kept = values[: 0 if stratify else None, near]
            drawn = Drawn(keys[near], strata[near], rows + tile.row, cols + tile.col, kept)
            return drawn, dict(zip(codes.tolist(), sizes.tolist(), strict=True))

        parts: list[Drawn] = []
        # Whole square millimetres add up alike in any order.
        areas: Counter[float] = Counter()

        def merge(tile: Window, found: tuple[Drawn, dict[float, float]] | None) -> None:
            if found:
                parts.append(found[0])
                # Sorting for every tile would go through the winners again and again.
                if sum(len(each.keys) for each in parts) > len(parts[0].keys) + _SORTED_AT_ONCE:
                    parts[:] = [_winners(parts, count)]
                areas.update({code: round(size * 1e6) for code, size in found[1].items()})
                _refuse_too_many(len(areas))

        tiles = list(self.extent.tiles(*self.layers.tile_shape(len(self.names))))
        parallel.for_each(job, tiles, merge, description="Drawing plots", workers=workers)
        if not parts:
            raise InputError(
                "No cell has data in every source and lies within the masks and strata. Check "
                "that they overlap; for polygons smaller than a pixel, give a finer --resolution."
            )
        return _winners(parts, count), {code: areas[code] / 1e6 for code in sorted(areas)}

    def _usable(self, tile: Window) -> tuple[Indexes, Pixels]:
        wanted = np.ones(tile.size, bool)
        for mask in self.masks:
            wanted &= mask.read([FRACTION], tile).ravel() > 0.5
            if not wanted.any():
                return np.zeros(0, np.intp), np.zeros((len(self.names), 0), np.float32)
        values = self.layers.read(self.names, tile).reshape(len(self.names), -1)
        places = np.flatnonzero(wanted & ~np.isnan(values.min(axis=0)))
        return places, values if len(places) == tile.size else values.take(places, axis=1)


def _winners(parts: Sequence[Drawn], count: int) -> Drawn:
    drawn = Drawn(*map(np.hstack, zip(*parts, strict=True)))
    order = np.argsort(drawn.keys)
    # Short whole numbers are sorted in linear time.
    numbers = np.searchsorted(np.unique(drawn.strata), drawn.strata).astype(np.uint16)
    order = order[np.argsort(numbers[order], kind="stable")]
    strata = drawn.strata[order]
    return drawn.take(order[np.arange(len(order)) - np.searchsorted(strata, strata) < count])


def _refuse_too_many(strata: int) -> None:
    if strata > MOST_CLASSES:
        raise InputError(
            f"There are over {MOST_CLASSES} strata. Group polygons with --by COLUMN. For a raster "
            "of quantities, add --set NAME.categorical=false."
        )

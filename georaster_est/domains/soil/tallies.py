"""The statistics of graded samples or cells, for each of some groups such as zones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from georaster_est.core.geodesy import HECTARE, pixel_areas
from georaster_est.core.grid import Window
from georaster_est.domains.soil.indices import GEOACCUMULATION, Values
from georaster_est.rastermath.feature import Pixels
from georaster_est.sampling import zonal
from georaster_est.sampling.coverage import Covering, Indexes
from georaster_est.sources.layers import Layers
from georaster_est.validation.scores import Numbers

_AMOUNTS, _CLASSES = (
    ("_amount", "_limit", "_igeo", "_risk", "risk_index", "nemerow"),
    ("grade", "_class"),
)


class Spread(NamedTuple):
    """Each has an entry for each group."""

    size: Numbers
    least: Numbers
    most: Numbers
    mean: Numbers
    deviation: Numbers


@dataclass(frozen=True)
class Tally:
    """Sizes are numbers of samples, or hectares of cells."""

    spreads: dict[str, Spread]
    classes: dict[str, Numbers]
    """By column or band: the size of each group (rows) in each class."""

    @classmethod
    def of_samples(
        cls, made: Mapping[str, Values], members: Sequence[Indexes], grades: int
    ) -> Self:
        groups = np.repeat(np.arange(len(members)), [len(each) for each in members])
        rows, spreads, classes = np.concatenate(members), {}, {}
        for name, values in made.items():
            own = values[rows].astype(float)
            if name.endswith(_AMOUNTS):
                found = pd.Series(own).groupby(groups).agg(["count", "min", "max", "mean", "std"])
                found = found.reindex(range(len(members))).fillna({"count": 0})
                spreads[name] = Spread(*found.to_numpy(float).T)
            elif name.endswith(_CLASSES):
                counts = np.zeros((len(members), _most_classes(grades) + 1))
                np.add.at(counts, (groups, np.nan_to_num(own).astype(int)), 1)
                classes[name] = counts[:, 1:]
        return cls(spreads, classes)

    @classmethod
    def of_cells(
        cls,
        layers: Layers,
        fractions: Layers | None,
        zones: Covering,
        grades: int,
        workers: int | None,
    ) -> Self:
        amounts = [name for name in layers.features if name.endswith(_AMOUNTS)]
        names = amounts + [name for name in layers.features if name.endswith(_CLASSES)]
        totals = zonal.total(
            [zonal.Reading(layers, names, layers.grid.window, np.arange(len(zones)))],
            zones,
            description="Summarising",
            workers=workers,
            pixel_weights=partial(pixel_areas, layers.grid),
            fractions=fractions,
            survey=partial(_survey, len(amounts)),
        )
        least, most = np.full((2, len(zones), len(amounts)), np.nan)
        sums = np.zeros((len(zones), 3, len(amounts)))
        for zone, low, high, moments in totals.surveyed:
            least[zone], most[zone] = np.fmin(least[zone], low), np.fmax(most[zone], high)
            sums[zone] += moments
        first, second = (sums[:, 1:] / np.where(sums[:, :1], sums[:, :1], np.nan)).transpose(
            1, 2, 0
        )
        deviations = np.sqrt((second - first**2).clip(0))
        columns = totals.weights / HECTARE, least.T, most.T, totals.values(np.float64), deviations
        spreads = {name: Spread(*(each[at] for each in columns)) for at, name in enumerate(amounts)}
        classes = {}
        for band, name in enumerate(names[len(amounts) :], len(amounts)):
            classes[name] = np.zeros((len(zones), _most_classes(grades)))
            for code, areas in totals.class_weights(band).items():
                classes[name][:, int(code) - 1] = areas / HECTARE
        return cls(spreads, classes)

    def exceeding(self, band: str) -> Numbers:
        """Each group's share above the lowest grade, of what has a grade."""
        sizes = self.classes[band].sum(axis=1)
        return self.classes[band][:, 1:].sum(axis=1) / np.where(sizes, sizes, np.nan)


def _most_classes(grades: int) -> int:
    return max(grades, len(GEOACCUMULATION.marked))


def _survey(
    count: int, window: Window, pixels: Pixels
) -> Callable[[zonal.Cover], tuple[Indexes, Pixels, Pixels, Numbers]]:
    """The zones in a window, with the extremes and the moments of the first ``count`` bands."""
    flat = pixels[:count].reshape(count, -1)

    def measure(cover: zonal.Cover) -> tuple[Indexes, Pixels, Pixels, Numbers]:
        some = np.diff(cover.starts) > 0
        starts, own = cover.starts[:-1][some], flat.take(cover.pixels, axis=1)
        least, most = (pick.reduceat(own, starts, axis=1).T for pick in (np.fmin, np.fmax))
        moments = np.empty((len(starts), 3, count))
        for band, values in enumerate(own):
            known = ~np.isnan(values)
            values, terms = np.where(known, values, 0), cover.weights * known
            for power in range(3):
                moments[:, power, band] = np.add.reduceat(terms, starts)
                terms *= values
        return cover.plots[some], least, most, moments

    return measure

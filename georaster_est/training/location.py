"""What nearby plots add to ``auto``: kriging with its held-out predictions as the drift."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from georaster_est.estimators.spatial.kriging import kriged
from georaster_est.estimators.spatial.likelihood import Dependence, dependence
from georaster_est.model.operators import Lattice
from georaster_est.training.samples import Samples
from georaster_est.validation.scores import Indexes, Numbers
from georaster_est.validation.spatial_folds import KNNDM
from georaster_est.validation.splitter import FOLDS, Split
from georaster_est.validation.structure import RowStructure, count

FEWEST_PLACES, MOST_ROWS = 15, 20_000
# Field data more often than not depend on location, so it is given prior odds of two to one.
_LEAST_ODDS = 0.5
# The share of the held-out squared error that location must be expected to remove.
_LEAST_GAIN = 0.01
# With less weight than this, the inner folds have contradicted the variogram.
_LEAST_WEIGHT = 0.3
# Before the inner folds are seen, the weight of location is 1 give or take this.
_WEIGHT_SPREAD = 0.25
# In ranges from the nearest plot: where the surface starts to be faded out, and where it is 0.
_FADING = (0.5, 1.25)
_NODES_PER_SPACING, _MOST_NODES, _MARGIN_NODES = 8, 300, 16


class Located(NamedTuple):
    """The estimate is ``slope * trend + offset + surface``."""

    slope: float
    offset: float
    surface: Lattice
    details: dict[str, float]


def revisited(layout: RowStructure, rows: Indexes, visits: int) -> bool:
    """Whether most of ``rows`` are from plots that were measured on this many dates."""
    if layout.time is None:
        return False
    dates = pd.Series(layout.dates[rows]).groupby(layout.plots[rows]).transform("nunique")
    return bool(dates.median() >= visits)


def locate(
    samples: Samples, rows: Indexes, held_out: Numbers, complete: Callable[[], Numbers], seed: int
) -> Located | None:
    """The part of location, if it earns one.

    ``held_out`` is the trend at each of ``rows`` from a fit without it, or NaN. ``complete`` gives
    it for every row, which takes more fits.
    """
    if samples.local is None or samples.layout.one_place or len(rows) > MOST_ROWS:
        return None
    placed = np.isfinite(samples.local[:, rows]).all(axis=0)
    known = placed & np.isfinite(held_out)
    plots = _Plots(samples, rows[known], held_out[known])
    if (found := plots.dependence()) and not known[placed].all():
        plots = _Plots(samples, rows[placed], complete()[placed])
        found = plots.dependence()
    return plots.weighed(found, seed) if found else None


@dataclass(frozen=True)
class _Plots:
    """Rows that have a place, with their held-out trend."""

    samples: Samples
    rows: Indexes
    trend: Numbers

    @property
    def xy(self) -> Numbers:
        assert self.samples.local is not None
        return self.samples.local[:, self.rows].T.astype(np.float64)

    def _means(self, chosen: Indexes | slice = slice(None)) -> tuple[Numbers, Numbers, Numbers]:
        """Each plot's place, target and trend."""
        values = np.column_stack([self.xy, self.samples.y[self.rows], self.trend])[chosen]
        plots = self.samples.layout.plots[self.rows][chosen]
        means = pd.DataFrame(values).groupby(plots).mean().to_numpy()
        return means[:, :2], means[:, 2], means[:, 3]

    def dependence(self) -> Dependence | None:
        places, y, trend = self._means()
        if len(np.unique(places, axis=0)) < FEWEST_PLACES or not np.ptp(y):
            return None
        found = dependence(places, y, trend)
        return found if found.odds > _LEAST_ODDS else None

    def _kriged(
        self, found: Dependence, chosen: Indexes | slice = slice(None)
    ) -> tuple[float, Callable[[Numbers], Numbers]]:
        """The mean residual, and the surface about it."""
        places, y, trend = self._means(chosen)
        residuals = y - found.slope * trend
        kriging = kriged(found.variogram, places, residuals)
        # Not kriging's own mean, which rests on the outermost plots and would bias the bare trend.
        mean, tree = float(residuals.mean()), KDTree(places)

        def surface(xy: Numbers) -> Numbers:
            lags = tree.query(xy)[0] / found.variogram.range
            return (kriging.at(xy.T) - mean) * np.interp(lags, _FADING, (1, 0))

        return mean, surface

    def _splits(self, seed: int) -> Iterator[Split]:
        """At the map's distances. A revisited plot is predicted from other dates, too."""
        whole, rows = self.samples.layout, self.rows
        names = ("plots", "twins", "groups", "xy", "time")
        layout = replace(
            whole, **{n: getattr(whole, n)[rows] for n in names if getattr(whole, n) is not None}
        )
        if layout.crossed or count(layout.units) < 2:
            layout = replace(layout, groups=None, twins=layout.plots)
        splits = KNNDM(FOLDS).folds(layout, seed).splits
        if not revisited(whole, rows, 2):
            yield from splits
            return
        is_late = layout.dates >= count(layout.dates) // 2
        for train, test in splits:
            for side in (is_late, ~is_late):
                if side[test].any() and not side[train].all():
                    yield train[~side[train]], test[side[test]]

    def weighed(self, found: Dependence, seed: int) -> Located | None:
        xy, (level, local) = self.xy, np.zeros((2, len(self.rows)))
        for train, test in self._splits(seed):
            mean, surface = self._kriged(found, train)
            level[test] = mean + (found.slope - 1) * self.trend[test]
            local[test] = surface(xy[test])
        errors, change = self.samples.y[self.rows] - self.trend, level + local
        places = self._means()[0]
        prior = float(errors @ errors) / len(places) / _WEIGHT_SPREAD**2
        if across_dates := revisited(self.samples.layout, self.rows, 2):
            prior = 0.0  # The likelihood cannot tell a lasting pattern from one date's.
        weight = float(np.clip((change @ errors + prior) / (change @ change + prior or 1), 0, 1))
        if weight < _LEAST_WEIGHT or weight**2 * (local @ local) <= _LEAST_GAIN * (errors @ errors):
            return None
        mean, surface = self._kriged(found)
        offset = weight * mean
        if self.samples.weights is not None:
            left = errors - weight * change
            offset += float(np.average(left, weights=self.samples.weights[self.rows]))
        reach = _FADING[1] * found.variogram.range
        x, y = (_nodes(axis, reach) for axis in places.T)
        values = surface(np.dstack(np.meshgrid(x, y)).reshape(-1, 2)).reshape(len(y), len(x))
        details = {"weight": weight, "range": found.variogram.range}
        details |= {"spatial_share": found.variogram.partial_sill, "across_dates": across_dates}
        lattice = Lattice(x=x, y=y, values=weight * values)
        return Located(1 + weight * (found.slope - 1), offset, lattice, details)


def _nodes(along: Numbers, reach: float) -> Numbers:
    """Half evenly spread and half where the plots crowd, then ever wider apart out to ``reach``."""
    number = min(int(_NODES_PER_SPACING * np.sqrt(len(along))), _MOST_NODES)
    ordered = np.sort(along)
    progress = np.linspace(0, 1, len(along)) + (ordered - ordered[0]) / (np.ptp(along) or 1)
    inner = np.interp(np.linspace(0, progress[-1], 2 * number), progress, ordered)
    margin = reach * np.linspace(0, 1, _MARGIN_NODES + 1)[1:] ** 2
    return np.unique(np.concatenate([ordered[0] - margin, inner, ordered[-1] + margin]))

"""What a zone's figure is the mean of: a map's amounts, or each cell's chances of some classes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtr, stdtrit

from georaster_est.areas.model_based import Errors
from georaster_est.core.jit import kernel
from georaster_est.model.evidence import Evidence
from georaster_est.rastermath.feature import Feature, Pixels
from georaster_est.sources.layers import Layers
from georaster_est.validation.scores import Numbers

UPPER = 0.975
"""The quantile at which a 95 % interval ends."""
_KNOTS = 8192


class Plots(NamedTuple):
    """Each is (plots, quantities)."""

    observed: Numbers
    predicted: Numbers
    trend: Numbers | None
    """For a map that bends towards its plots: the prediction of the features alone."""


class Estimate(NamedTuple):
    """Each is (zones, quantities)."""

    value: Numbers
    error: Numbers
    lower: Numbers
    upper: Numbers


@dataclass(frozen=True)
class Quantity(ABC):
    evidence: Evidence
    layers: Layers
    names: Sequence[str]
    """The layers that :meth:`values` takes."""
    labels: Sequence[str]

    def values(self, pixels: Pixels) -> Pixels:
        """A band for each label."""
        return pixels

    @abstractmethod
    def spread(self, values: np.ndarray) -> np.ndarray:
        """The standard deviation of a cell's truth about its value."""

    @property
    @abstractmethod
    def plots(self) -> Plots: ...

    @abstractmethod
    def estimate(self, means: Numbers, errors: Errors) -> Estimate:
        """The truth in zones where the map has these means."""


class Amounts(Quantity):
    @cached_property
    def _spreads(self) -> tuple[Pixels, float, float]:
        """A table of the spread, its first value and its step. The formula is slow for a map."""
        observed = self.evidence.held_out.observed
        span = np.ptp(observed) or 1.0
        values = np.linspace(observed.min() - span, observed.max() + span, _KNOTS)
        spreads = self.evidence.deviation(np.clip(values, *self.evidence.bounds))
        # A model that is exact on its plots still has the rounding of float32.
        least = 1e-6 * np.abs(observed).max() or 1e-6
        return np.fmax(spreads, least).astype(np.float32), values[0], values[1] - values[0]

    def spread(self, values: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(values, np.float32).ravel()
        return _looked_up(flat, *self._spreads).reshape(values.shape)

    @cached_property
    def plots(self) -> Plots:
        held, trend = self.evidence.held_out, None
        if self.evidence.spatial:
            # Interpolation alone has no features, and so nothing but the mean.
            trend = (0 * held.observed if held.trend is None else held.trend)[:, None]
        return Plots(held.observed[:, None], held.predicted[:, None], trend)

    def estimate(self, means: Numbers, errors: Errors) -> Estimate:
        value = np.clip(means + errors.shift, *self.evidence.bounds)
        scale, end = np.sqrt(errors.variance), _quantile(errors.freedom)
        near = (means - value) / scale
        below, above = -end, end.copy()
        # Where the map's own mean is far off, the interval takes it in, and gives up the far tail.
        far = np.abs(near) > above
        tail = stdtr(errors.freedom[far], -np.abs(near[far]))
        other = np.sign(near[far]) * stdtrit(errors.freedom[far], 2 * (1 - UPPER) - tail)
        below[far], above[far] = np.minimum(near[far], other), np.maximum(near[far], other)
        lower, upper = np.clip(value + scale * [below, above], *self.evidence.bounds)
        return Estimate(value, end * scale / ndtri(UPPER), lower, upper)


@dataclass(frozen=True)
class Chances(Quantity):
    """Of classes that exclude each other, or of one event."""

    held_out: Plots

    @classmethod
    def of_probabilities(cls, evidence: Evidence, layers: Layers, names: list[str]) -> "Chances":
        assert evidence.held_out.probabilities is not None
        plots = _of_events(evidence, _indicators(evidence), evidence.held_out.probabilities.T)
        return cls(evidence, layers, names, evidence.classes, plots)

    @classmethod
    def of_drawn(cls, evidence: Evidence, layers: Layers, band: Feature) -> "Chances":
        """Without a map of probabilities: from what each drawn class turned out to be, held out."""
        held, observed = evidence.held_out, _indicators(evidence)
        same = np.eye(len(evidence.classes))
        drawn = same[held.predicted.astype(np.intp)]
        weights = 1 if held.weights is None else held.weights / held.weights.mean()
        # A class that was never drawn at a plot is taken to be itself.
        counts = drawn.T * weights @ observed + 1e-3 * same
        table = counts / counts.sum(axis=1, keepdims=True)
        codes = {each.name: each.code for each in band.categories}
        plots, classes = _of_events(evidence, observed, drawn @ table), evidence.classes
        return _Drawn(
            evidence, layers, [band.name], classes, plots, [codes[n] for n in classes], table
        )

    @classmethod
    def above(cls, evidence: Evidence, limit: float, chances: Layers, name: str) -> "Chances":
        """From the layer ``name``, which holds each cell's chance of lying above ``limit``."""
        observed = (evidence.held_out.observed > limit)[:, None].astype(np.float64)
        predicted = evidence.held_out_chance_above(limit)[:, None]
        plots = _of_events(evidence, observed, predicted)
        return cls(evidence, chances, [name], [above(limit)], plots)

    def spread(self, values: np.ndarray) -> np.ndarray:
        # As if half a plot had been found of each kind, since plots cannot rule a class out.
        count = len(self.held_out.observed)
        chances = (values.clip(0, 1) * count + 0.5) / (count + 1)
        return np.sqrt(chances * (1 - chances))

    @property
    def plots(self) -> Plots:
        return self.held_out

    def estimate(self, means: Numbers, errors: Errors) -> Estimate:
        """Jeffreys's interval, for the number of plots that would give the same variance."""
        value = (means + errors.shift).clip(0, 1)
        if len(self.labels) > 1:
            value /= value.sum(axis=1, keepdims=True)
        error = _quantile(errors.freedom) / ndtri(UPPER) * np.sqrt(errors.variance)
        plots = np.square(self.spread(means) / error)
        hits, misses = value * plots + 0.5, (1 - value) * plots + 0.5
        lower, upper = betaincinv(hits, misses, 1 - UPPER), betaincinv(hits, misses, UPPER)
        # Residuals say nothing of a class that no plot has. It may still cover about 3 / n.
        seen = self.held_out.observed.mean(axis=0)
        missed = 1 - (2 * (1 - UPPER)) ** (1 / len(self.held_out.observed))
        upper = np.where(seen == 0, np.maximum(upper, missed), upper)
        lower = np.where(seen == 1, np.minimum(lower, 1 - missed), lower)
        # With under one plot's worth of a class, there may be none of it.
        return Estimate(
            value, error, np.where(hits < 1.5, 0, lower), np.where(misses < 1.5, 1, upper)
        )


@dataclass(frozen=True)
class _Drawn(Chances):
    codes: Sequence[int]
    table: Numbers
    """The chance of each class (columns) where each is drawn (rows)."""

    def values(self, pixels: Pixels) -> Pixels:
        order = np.argsort(self.codes)
        rows = np.searchsorted(np.sort(self.codes).astype(np.float32), pixels[0])
        table = np.vstack([self.table[order], np.full(len(order), np.nan)])
        return table.T.astype(np.float32)[:, rows]


def _indicators(evidence: Evidence) -> Numbers:
    return np.eye(len(evidence.classes))[evidence.held_out.observed.astype(np.intp)]


def _of_events(evidence: Evidence, observed: Numbers, predicted: Numbers) -> Plots:
    return Plots(observed, predicted, 0 * observed if evidence.spatial else None)


def _quantile(freedom: Numbers) -> Numbers:
    """Student's t at the interval's end, which is slow to compute and smooth in 1 / freedom."""
    knots = np.linspace(1e-6, 0.25, 26)
    return np.interp(1 / freedom, knots, stdtrit(1 / knots, UPPER))


def above(limit: float) -> str:
    """The label of the ground that lies above a threshold."""
    return f"above {limit:.12g}"


@kernel
def _looked_up(values: Pixels, table: Pixels, first: float, step: float) -> Pixels:
    found, scale = np.empty_like(values), 1 / step
    for index, value in enumerate(values):
        place = (value - first) * scale + 0.5
        found[index] = table[int(min(place, len(table) - 1)) if place > 0 else 0]
    return found

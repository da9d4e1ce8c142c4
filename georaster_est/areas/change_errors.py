"""The interval of a change, for a cell or a zone, and what the maps' plots add to it."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import FiniteFloat

from georaster_est.areas.change_maps import Dated
from georaster_est.areas.change_noise import Noise, Z, student
from georaster_est.core.recipe import Record
from georaster_est.mapping.matching import plot_places, values_at
from georaster_est.mapping.provenance import fingerprint
from georaster_est.model.evidence import Evidence
from georaster_est.validation.scores import Numbers

MUCH_OUTSIDE = 0.25
"""More of a map outside the area of applicability than changes on the ground usually explain."""

_LEAST_PLOTS = 10
_MOST_MISSED = 0.7


class Interval(NamedTuple):
    se: Numbers
    """Where nothing changed."""
    lower: Numbers
    upper: Numbers

    @property
    def sign(self) -> Numbers:
        """1 for a significant gain, -1 for a significant loss, 0 for neither; NaN without data."""
        return np.where(np.isnan(self.se), np.nan, (self.lower > 0) * 1.0 - (self.upper < 0))


class ChangeErrors(Record):
    """Of one band."""

    noise: Noise
    cell_area: FiniteFloat
    """In square metres."""
    anchor: Literal["none", "stable", "plots"]
    """What tells a change of all the ground from a difference between the scenes."""
    anchor_error: FiniteFloat = 0.0
    missed: FiniteFloat = 0.0
    """The share of a real change that the models may miss or add."""
    reach: FiniteFloat = 1.0
    """How many times its error ``outside`` a change may go on beyond the model's experience."""

    @classmethod
    def of(cls, noise: Noise, maps: tuple[Dated, Dated], *, on_stable: bool) -> Self:
        known = [each.evidence for each in maps if each.evidence]
        common: dict[str, Any] = {
            "noise": noise,
            "cell_area": maps[0].layers.grid.pixel_size ** 2,
            "missed": max(map(_missed, known), default=0.0),
            "reach": max(map(_reach, known), default=1.0),
        }
        if on_stable:
            error = float(noise.spread(np.array(noise.level))) * noise.factors[-1]
            return cls(anchor="stable", anchor_error=error, **common)
        if (found := _plots_error(noise, *maps)) is not None:
            return cls(anchor="plots", anchor_error=found, **common)
        return cls(anchor="none", **common)

    @property
    def removed(self) -> float:
        """What is taken off the difference: the offset, where it is known to be no change."""
        return self.noise.offset if self.anchor == "stable" else 0.0

    @property
    def usual(self) -> float:
        """The change of most ground, where plots show it to be one."""
        return self.noise.offset if self.anchor == "plots" else 0.0

    @property
    def offset_matters(self) -> bool:
        """Whether an unexplained offset is more than the noise of a small stand."""
        noise = self.noise
        usual = noise.spread(np.array(noise.level)) * noise.factor(25)
        return self.anchor == "none" and bool(abs(noise.offset) > usual)

    def drift(self, level: Numbers) -> Numbers:
        """The difference that unchanged ground of this level shows, and nothing explains."""
        noise = self.noise
        return noise.slope * (level - noise.level) + noise.offset * (self.anchor == "none")

    def interval(
        self,
        change: Numbers,
        noise: Numbers,
        drift: Numbers,
        outside: Numbers,
        cells: Numbers | float,
        leak: Numbers | float = 0.0,
    ) -> Interval:
        """From the means of the error layers over this many cells. Only noise averages out.

        Ground that did change has other errors on the two dates, and models understate contrasts.
        That widens the interval, mostly away from 0, but has no part in the test of no change.
        """
        se, size = self._error(noise, drift, outside, cells, leak), np.abs(change)
        own = np.abs(change - self.usual)
        # A forest gives a clear-cut the value of its poorest plots.
        beyond = np.minimum(Z * outside, size) * self.reach
        further = np.maximum(own * self.missed / (1 - self.missed), beyond)
        far = size + np.sqrt((Z * se) ** 2 + further**2)
        near = size - Z * se
        added = np.minimum(own, near).clip(0) * self.missed / (1 + self.missed)
        near = near - added
        fell = change < 0
        return Interval(se, np.where(fell, -far, near), np.where(fell, -near, far))

    def sign(self, change: Numbers, noise: Numbers, drift: Numbers, outside: Numbers) -> Numbers:
        """The :attr:`Interval.sign` of single cells, without the work of their intervals."""
        return np.sign(change) * (np.abs(change) > Z * self._error(noise, drift, outside, 1.0, 0.0))

    def _error(
        self, noise: Numbers, drift: Numbers, outside: Numbers, cells: Any, leak: Numbers | float
    ) -> Numbers:
        shared = drift**2 + outside**2 + leak**2 + self.anchor_error**2
        return np.sqrt((noise * self.noise.factor(cells).astype(noise.dtype)) ** 2 + shared)


def beyond_experience(evidence: Evidence, ratio: Numbers, share: float) -> Numbers:
    """The further error of cells whose dissimilarity is ``ratio`` times the model's threshold.

    It grows in step with that, up to a limit. Unfamiliar patches in a familiar scene are ground
    such as clear-cuts, and get the model's usual error. Where a large ``share`` of the scene is
    unfamiliar, the image is at fault, and the map may be as far off as the plots' values spread.
    """
    held = evidence.held_out
    error = np.sqrt(np.mean((held.observed - held.predicted) ** 2))
    limit = np.interp(
        share, (MUCH_OUTSIDE, 2 * MUCH_OUTSIDE), (error, max(held.observed.std(), error))
    )
    return np.minimum(float(error) * np.sqrt(np.fmax(ratio**2 - 1, 0)), float(limit))


def _reach(evidence: Evidence) -> float:
    held = evidence.held_out
    return float(np.clip(held.observed.std() / (np.std(held.observed - held.predicted) or 1), 1, 5))


def _missed(evidence: Evidence) -> float:
    """The larger of how much a model flattens contrasts, and how far it errs on one."""
    held = evidence.held_out
    if not (variance := held.observed.var()):
        return _MOST_MISSED
    slope = np.cov(held.observed, held.predicted, bias=True)[0, 1] / variance
    scatter = np.std(held.predicted - slope * held.observed) / np.sqrt(variance)
    return float(min(np.hypot(1 - slope, scatter), _MOST_MISSED))


def _plots_error(noise: Noise, before: Dated, after: Dated) -> float | None:
    """The standard error of the change of all the ground, if each map has plots of its own.

    A plot that was measured on both dates counts once, by the difference of its two errors.
    """
    if not (before.plots.any() and after.plots.any() and before.evidence and after.evidence):
        return None
    same = fingerprint(before.evidence) == fingerprint(after.evidence)
    if same and (before.plots & after.plots).any():
        return None
    places, parts, bias = [], [], 0.0
    for sign, dated in ((-1, before), (1, after)):
        assert dated.evidence
        held, grid = dated.evidence.held_out, dated.layers.grid
        x, y = plot_places(dated.evidence, grid)
        old, new = (values_at(each.layers, each.band, x, y) for each in (before, after))
        level = (old + new) / 2
        gaps = new - old - noise.offset - noise.slope * (level - noise.level)
        # A model that learnt from clear-cuts too may be biased on the forest that stayed.
        kept = dated.plots & (np.abs(gaps) <= 3 * noise.spread(level))
        if kept.sum() < _LEAST_PLOTS:
            return None
        errors = (held.observed - held.predicted)[kept]
        weights = np.ones(len(errors)) if held.weights is None else held.weights[kept]
        mean = np.average(errors, weights=weights)
        bias += sign * mean
        parts.append(sign * (errors - mean) * weights / weights.sum())
        places.append(np.floor(grid.to_pixels(x[kept], y[kept])))
    _, plots = np.unique(np.hstack(places), axis=1, return_inverse=True)
    sums = np.bincount(plots.ravel(), np.concatenate(parts))
    if len(sums) < _LEAST_PLOTS:
        return None
    variance = sums @ sums * len(sums) / (len(sums) - 1)
    return float(np.hypot(np.sqrt(variance) * student(len(sums) - 1), bias))

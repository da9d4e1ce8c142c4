"""The default method: a blend of unlike learners, weighted by their errors on held-out plots."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls
from sklearn.utils import check_consistent_length

from georaster_est.core.language import N_
from georaster_est.estimators import base, categories, spectra
from georaster_est.estimators.base import Rows, bars
from georaster_est.estimators.distilling import Copy, distilled
from georaster_est.estimators.functions import Composition, Function, LinearMap, WeightedSum
from georaster_est.estimators.learners import (
    PARTIAL_LEAST_SQUARES,
    SPARSE_LINEAR,
    Learner,
    Learners,
)
from georaster_est.estimators.parameters import AtLeastOne, AtLeastTwo, Share, parameters

MOST_ROWS = 50_000
"""The learners are fitted to at most so many random rows."""
# The weights are found on at most these rows, from only as many folds as hold out enough plots.
_BLEND_ROWS, _ENOUGH_PLOTS = 4000, 600
# A learner with less weight than this is not worth its time.
_LEAST_WEIGHT = 0.05
_LEAST_TREES = 0.2
# The prior that weights are equal counts as this many plots.
_SHRINKAGE = 50
# One place's series is cut into this many periods, which then count as its plots.
_PERIODS = 24
# Series of several plots are held out by plot, and then in only these last periods.
_LATEST_PERIODS = 3

Split = tuple[np.ndarray, np.ndarray]
"""Masks of the rows to fit and the rows to predict."""


@parameters
class _Auto(base.BaseMethod):
    """Linear fits, Gaussian processes, forests and boosted trees, blended.

    Each is weighted by its error on held-out plots. Spectra are smoothed and differenced first.
    Choose it first, unless you need an equation or a published method.

    Parameters
    ----------
    folds : int, default=5
        Inner folds, on which the weights are found.
    n_estimators : int, default=200
        Trees that the forests share by weight. The length of boosting follows it.
    kernel_rows : int, default=400
        The most rows on which a Gaussian process is tuned, and its most centres.
    balance : float, default=0.25
        For classes: 0 picks the likeliest, and 1 picks as if all were equally common. The
        probabilities are calibrated either way.
    location : bool, default=True
        For a quantity: whether ``gre.train`` may add what nearby plots say. The estimator itself
        sees no coordinates.
    spectra : bool, default=True
        Whether 40 or more columns that run along a smooth curve are read as a spectrum.
    distil : bool, default=True
        Whether a small network that copies the blend takes its place, where it is as accurate.
        It maps many times as fast.
    """

    folds: AtLeastTwo = 5
    n_estimators: AtLeastOne = 200
    kernel_rows: AtLeastTwo = 400
    balance: Share = 0.25
    location: bool = True
    spectra: bool = True
    distil: bool = True

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        weights: Any = None,
        dates: Any = None,
        shares: Mapping[str, float] | None = None,
    ) -> Self:
        """Weigh and fit the learners. ``weights`` are the areas that the rows stand for.

        With ``dates``, or any numbers in their order, inner folds also run in time. Without
        ``groups``, the rows are then one place's series. Given the ``shares_`` of an earlier fit,
        its learners are fitted without being weighed again, or distilled.
        """
        if dates is not None:
            check_consistent_length(X, dates)
            dates = np.unique(dates, return_inverse=True)[1]
        return self._fit(X, y, groups, weights, dates=dates, shares=shares)

    def _learn(
        self,
        rows: Rows,
        random: np.random.Generator,
        dates: np.ndarray | None = None,
        shares: Mapping[str, float] | None = None,
    ) -> Function:
        dates = dates if dates is not None and dates.any() else None
        is_series = dates is not None and rows.n_plots == len(rows)
        if dates is not None and is_series:
            rows = replace(rows, plots=_periods(dates, _PERIODS))
        # Spectra are found without the target, so the inner folds can share them.
        found = spectra.find_spectra(rows.x) if self.spectra else None
        rows = rows.through(found.smooth) if found else rows
        levels = sum(map(len, categories.level_runs(rows)))
        is_wide = bool(found) or rows.x.shape[1] - levels > spectra.MOST_COLUMNS
        learners = Learners(min(len(rows), MOST_ROWS), self.n_estimators, self.kernel_rows)
        blend = _Blend(learners.choose(rows.y.shape[1], is_wide, is_series), found, random)
        steps = [found.smooth] if found else []
        if shares and shares.keys() <= blend.learners.keys():
            return Composition(*steps, blend.final(rows, shares)[0])

        chosen = rows.subset(_BLEND_ROWS, random)
        trial = rows.take(chosen)
        splits = [] if is_series else self._by_plot(trial, random)
        by_plot = sum(test.sum() for _, test in splits)
        if dates is not None:
            splits += self._by_date(dates[chosen])[0 if is_series else -_LATEST_PERIODS :]
        tested = np.concatenate([np.flatnonzero(test) for _, test in splits])
        held_out = np.vstack([blend.trial(trial.take(a), trial.x[b]) for a, b in splits])
        scored = trial.take(tested)
        errors = (held_out - scored.y[..., None]) * scored.root_weights[..., None]
        penalties = np.array([learner.penalty for learner in blend.learners.values()])
        penalties = penalties * _lag(errors, scored.n_plots) * _SHRINKAGE / scored.n_plots
        weights = blend_weights(errors, penalties)
        kept = {name: share for name, share in zip(blend.learners, weights, strict=True) if share}
        self.shares_ = kept
        self.details_ = {"bars": [bars(N_("Weight in the blend"), kept)]}

        error = np.sum((errors @ weights) ** 2) / len(errors)
        # A series goes on into seasons unlike its rows, where a copy drifts and trees do not.
        error *= self.distil and not is_series
        fitted, copy = blend.final(rows.at_most(MOST_ROWS, random), kept, error)
        if copy:
            self.details_["network"] = {"units": list(copy.units), "difference": copy.difference}

        steps.append(fitted)
        if rows.has_classes:
            self.decision_weights_ = rows.mean(rows.y) ** -self.balance
            steps.append(base.calibration(held_out @ weights, scored.y * scored.root_weights**2))
        elif by_plot:
            # Not from folds in time, where a drifting mean would pass for a wrong slope.
            blended, tested = held_out[:by_plot] @ weights, tested[:by_plot]
            steps.append(_slope_correction(blended, trial.take(tested)))
            self.held_out_ = np.full(len(rows), np.nan)
            self.held_out_[chosen[tested]] = steps[-1](blended)[:, 0]
        return Composition(*steps)

    def _by_plot(self, rows: Rows, random: np.random.Generator) -> list[Split]:
        folds = rows.folds(self.folds, random)
        tested = min(folds.max() + 1, int(np.ceil(self.folds * _ENOUGH_PLOTS / rows.n_plots)))
        return [(folds != fold, folds == fold) for fold in range(tested)]

    def _by_date(self, dates: np.ndarray) -> list[Split]:
        period = _periods(dates, self.folds + 1)
        return [(period < each, period == each) for each in range(1, period.max() + 1)]


class _Blend:
    """Fits the learners, each to the columns that suit it."""

    def __init__(
        self,
        learners: dict[str, Learner],
        found: spectra.Spectra | None,
        random: np.random.Generator,
    ) -> None:
        self.learners, self.found, self.random = learners, found, random

    def trial(self, rows: Rows, x: np.ndarray) -> np.ndarray:
        """Quick fits to ``rows``, and their predictions for ``x`` as (rows, outputs, learners)."""
        narrow, models = self._fitted(rows, dict.fromkeys(self.learners, 0))
        few = narrow(x)
        found = [
            model(x if name == PARTIAL_LEAST_SQUARES else few) for name, model in models.items()
        ]
        return np.stack(found, axis=2)

    def final(
        self, rows: Rows, weights: Mapping[str, float], error: float = 0
    ) -> tuple[Function, Copy | None]:
        """The blend, with a copy in place of its costly part if one is close beside ``error``."""
        narrow, models = self._fitted(rows, weights)
        latent = models.pop(PARTIAL_LEAST_SQUARES, None)
        rest: Function = WeightedSum([*models.values()], [weights[name] for name in models])
        copy = None
        if error and {*models} - {SPARSE_LINEAR}:
            copy = distilled(rest, rows.through(narrow), error, self.random)
        rest = Composition(narrow, copy.function if copy else rest)
        if latent and models:
            return WeightedSum([rest, latent], [1.0, weights[PARTIAL_LEAST_SQUARES]]), copy
        return latent or rest, copy

    def _fitted(
        self, rows: Rows, shares: Mapping[str, float]
    ) -> tuple[Function, dict[str, Function]]:
        """The step that narrows a wide table, and the models. Partial least squares skips it."""
        steps = [self.found.differentiate] if self.found else []
        few = rows.through(Composition(*steps))
        if runs := categories.level_runs(few):
            effects, few = categories.as_effects(few, runs, self.random)
            steps.append(effects)
        if few.x.shape[1] > spectra.MOST_COLUMNS:
            steps.append(spectra.screened(few))
            few = few.through(steps[-1])
        return Composition(*steps), {
            name: self.learners[name].fit(
                rows if name == PARTIAL_LEAST_SQUARES else few,
                self.random,
                max(share, _LEAST_TREES),
            )
            for name, share in shares.items()
        }


def _periods(dates: np.ndarray, number: int) -> np.ndarray:
    """Each row's run of consecutive dates, counted from 0."""
    distinct, ranks = np.unique(dates, return_inverse=True)
    return ranks * min(number, len(distinct)) // len(distinct)


def _slope_correction(held_out: np.ndarray, rows: Rows) -> LinearMap:
    """Undo the pull towards the mean that averaging causes, with a prior slope of 1 +- 0.1."""
    mean, roots = rows.mean(rows.y), rows.root_weights
    # Trees follow the rows that were drawn most, whatever their weights.
    centre = mean if rows.weights is None else rows.mean(held_out)
    away, errors = (held_out - centre) * roots, (rows.y - mean - held_out + centre) * roots
    prior = np.sum(errors**2) / rows.n_plots / 0.1**2
    slope = 1 + np.sum(away * errors) / (np.sum(away**2) + prior or 1)
    return LinearMap(np.full((1, 1), slope), mean - slope * centre)


def _lag(errors: np.ndarray, plots: int) -> np.ndarray:
    """How far each learner trails the best, so that the prior does not prop up a clear loser.

    A ratio of errors is known to about one part in the root of the plots.
    """
    squares = np.sum(errors**2, axis=(0, 1)) + np.finfo(float).tiny
    return np.exp(np.minimum(0.4 * np.sqrt(plots) * (np.log(squares) - np.log(squares.min())), 9))


def blend_weights(errors: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Weights that sum to 1, for the last axis of ``errors``. Their squares are penalised."""
    errors = errors.reshape(-1, errors.shape[-1])
    errors = errors / (np.linalg.norm(errors, axis=0).min() or 1)
    # Least squares with a row of ones has the constrained solution, up to its scale.
    system = np.vstack([errors, np.diag(np.sqrt(penalties)), np.ones(len(penalties))])
    weights = nnls(system, np.eye(1, len(system), len(system) - 1)[0])[0]
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


class AutoRegressor(_Auto, base.Regressor):
    """``auto`` for a quantity."""


class AutoClassifier(_Auto, base.Classifier):
    """``auto`` for classes."""

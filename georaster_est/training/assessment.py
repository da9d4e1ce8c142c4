"""Held-out predictions pooled over folds, and their scores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from georaster_est.core.errors import InputError
from georaster_est.model.classes import Recalibration, likeliest
from georaster_est.training.learning import Fit, Learner
from georaster_est.training.probabilities import decision_weights, recalibrate
from georaster_est.training.samples import Samples
from georaster_est.validation.confidence import beats_chance, confidence_interval, spatial_clusters
from georaster_est.validation.folds import given_folds, make_folds
from georaster_est.validation.scores import (
    Indexes,
    Numbers,
    Scores,
    figures,
)
from georaster_est.validation.splitter import Folds

# Beyond the reach of any plot, yet a number that a file can hold.
_NOWHERE = 1e30


def reusable(cv: Any) -> Any:
    """``cv`` in a form that several targets or repeats can each go through."""
    return list(cv) if isinstance(cv, Iterator) else cv


def choose_folds(cv: Any, samples: Samples, seed: int) -> list[Folds]:
    """Those of the headline score, then any in time. ``cv`` is a spelling or a splitter."""
    if not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)):
        x, y = samples.inputs.T, samples.observed
        chosen = [given_folds(cv, samples.layout, x, y, samples.rows, seed)]
    else:
        chosen = make_folds("auto" if cv is None else cv, samples.layout, seed)
    if any(len(train) < 2 for folds in chosen for train, _ in folds.splits):
        raise InputError(
            f"--cv {cv} leaves a single row of '{samples.response.name}' to train on. Add plots, "
            "or choose other folds."
        )
    return chosen


def held_out(fitted: Fit, samples: Samples, rows: Indexes) -> Numbers:
    """What an :class:`Assessment` takes of one fold."""
    predicted = fitted.predict(samples, rows)  # It refuses values that are not finite.
    if samples.response.classes:
        return fitted.evaluate(samples.inputs.take(rows, axis=1)).astype(np.float64)
    return predicted


@dataclass(frozen=True)
class Assessment:
    """Its arrays have an entry for each held-out row, fold after fold."""

    samples: Samples
    folds: Folds
    by_fold: Sequence[Numbers]
    """The predictions on the fitted scale, or the method's scores as (classes, rows)."""
    learner: Learner
    located: bool = False
    """Whether the method used the plots near each row."""

    @cached_property
    def rows(self) -> Indexes:
        return np.concatenate([test for _, test in self.folds.splits])

    @cached_property
    def fold(self) -> Indexes:
        return np.repeat(np.arange(len(self.by_fold)), [each.shape[-1] for each in self.by_fold])

    @property
    def observed(self) -> Numbers:
        return self.samples.observed[self.rows]

    @property
    def weights(self) -> Numbers:
        given = self.samples.weights
        return np.ones(len(self.rows)) if given is None else given[self.rows]

    @property
    def _apart(self) -> Indexes:
        """Equal for the rows that must not help to correct each other's predictions."""
        return self.fold if len(self.by_fold) > 1 else self.folds.blocks[self.rows]

    @cached_property
    def distances(self) -> Numbers:
        """To the nearest row that each row's fold was trained on."""
        assert self.samples.local is not None
        places = self.samples.local.T.astype(np.float64)
        placed, distances = np.isfinite(places.sum(axis=1)), []
        for train, test in self.folds.splits:
            tree = KDTree(places[train[placed[train]]], balanced_tree=False)
            nearest = tree.query(np.nan_to_num(places[test]))[0]
            distances.append(np.where(placed[test], nearest, _NOWHERE))
        return np.minimum(np.concatenate(distances), _NOWHERE)

    @cached_property
    def clusters(self) -> Indexes | None:
        """Each row's cluster, if the folds held whole clusters out."""
        if (local := self.samples.local) is None:
            return None
        return spatial_clusters(local[:, self.rows].T.astype(np.float64), self.distances)

    @cached_property
    def _trained_shares(self) -> Numbers:
        """Of each class in each fold's training rows, as (folds, classes)."""
        y, given = self.samples.observed.astype(np.intp), self.samples.weights
        weights, classes = (
            np.ones(len(y)) if given is None else given,
            len(self.samples.response.classes),
        )
        totals = np.array(
            [np.bincount(y[each], weights[each], classes) for each, _ in self.folds.splits]
        )
        return totals / totals.sum(axis=1, keepdims=True)

    def class_rules(
        self, rows: NDArray[np.bool_] | slice = np.s_[:]
    ) -> tuple[Recalibration | None, Numbers | None]:
        """The calibration and decision weights that these held-out rows give.

        A caller's own estimator keeps its probabilities.
        """
        response, y = self.samples.response, self.samples.observed.astype(np.intp)
        observed, weights = y[self.rows][rows], self.weights[rows]
        balance = getattr(self.learner.estimator(response.task), "balance", 0)
        decision = decision_weights(observed, weights, len(response.classes), balance)
        if not isinstance(self.learner.method, str):
            return None, decision
        learnable = np.hstack([np.isin(y[test], y[train]) for train, test in self.folds.splits])
        scores = np.hstack(self.by_fold)[:, rows]
        blocks = self.folds.blocks[self.rows][rows]
        if len(observed) < len(self.rows) and len(self.by_fold) > 1:
            # These rows' models were trained on the absent fold too. Were they matched to these
            # rows' own shares, whatever is unusual about that fold would count against it twice.
            trained = (
                np.bincount(self.fold[rows], weights, len(self.by_fold)) @ self._trained_shares
            )
            weights = weights * trained[observed] / np.bincount(observed, weights)[observed] + 1e-12
        return recalibrate(scores, observed, weights, blocks, learnable[rows]), decision

    @cached_property
    def decided(self) -> tuple[Numbers, Numbers]:
        """Each row's class and probabilities, by the rules that the other folds give."""
        chances, chosen = np.hstack(self.by_fold), np.empty(len(self.rows))
        # Leaving one out would otherwise calibrate once per row.
        part = np.unique(self._apart, return_inverse=True)[1] % 10
        for held in part == np.unique(part)[:, None]:
            recalibration, decision = (None, None) if held.all() else self.class_rules(~held)
            if recalibration:
                chances[:, held] = recalibration.probabilities(chances[:, held])
            chosen[held] = likeliest(chances[:, held], decision)[0]
        return chosen, chances

    @cached_property
    def fitted(self) -> Numbers:
        response, pooled = self.samples.response, np.concatenate(self.by_fold)
        return pooled if response.transform == "log" else response.to_own_scale(pooled)

    @cached_property
    def _ratios(self) -> Numbers:
        if self.samples.response.transform != "log":
            return np.ones(len(self.rows))
        # A model that extrapolates wildly at one plot must not scale the whole map.
        y = self.samples.y
        return np.exp(y[self.rows] - self.fitted.clip(y.min() - 1, y.max() + 1))

    @property
    def smearing(self) -> float:
        return float(np.average(self._ratios, weights=self.weights))

    @cached_property
    def predicted(self) -> Numbers:
        """On the target's own scale. No row's smearing comes from its own fold, or own plot."""
        if self.samples.response.classes:
            return self.decided[0]
        apart, weights, others = self._apart, self.weights, np.ones(len(self.rows))
        if np.ptp(apart):
            sums, sizes = (np.bincount(apart, each) for each in (self._ratios * weights, weights))
            others = (sums.sum() - sums[apart]) / (sizes.sum() - sizes[apart])
        return self.samples.response.to_own_scale(self.fitted.copy(), others)

    def scores(self) -> Scores:
        pair, classes = (self.observed, self.predicted), len(self.samples.response.classes)
        weights = None if self.samples.weights is None else self.weights
        blocks, clusters = self.folds.blocks[self.rows], self.clusters
        located = self.located or self.learner.on_coordinates or self.learner.krige_residuals
        interval = partial(
            confidence_interval, *pair, classes, blocks, weights, refitted=True, clusters=clusters
        )
        beats = None
        if classes:
            units = blocks if clusters is None else clusters
            beats = beats_chance(*pair, classes, units, self.weights)
        elif located and (plain := interval()):
            # Without skill, neighbours do not predict each other, and need no allowance.
            beats = plain[0] > 0
        return Scores(
            method=self.folds.method,
            scheme=self.folds.scheme,
            folds=len(self.by_fold),
            n=len(np.unique(self.rows)),
            confidence=interval(located=located),
            beats_chance=beats,
            **figures(*pair, classes, weights),
        )

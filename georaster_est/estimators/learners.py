"""The learners that ``auto`` blends. Each fits rows, given a generator and its share of trees."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from georaster_est.core.language import N_
from georaster_est.estimators import gaussian, linear, spectra
from georaster_est.estimators.averaging import averaged
from georaster_est.estimators.base import Rows
from georaster_est.estimators.functions import (
    ColumnStack,
    Composition,
    Function,
    LinearMap,
    Scaling,
    WeightedSum,
    standardiser,
)
from georaster_est.estimators.plsr import MOST_COMPONENTS
from georaster_est.estimators.trees.ensembles import MOST_OUTPUTS, boosted, forest
from georaster_est.estimators.tuning import Fitter
from georaster_est.estimators.warping import warped

PARTIAL_LEAST_SQUARES, SPARSE_LINEAR = N_("Partial least squares"), N_("Sparse linear")
_SPARSE = partial(linear.elastic_net_path, penalties=np.geomspace(1, 0.001, 19))
_RIDGE = partial(linear.ridge_path, penalties=np.geomspace(100, 1e-5, 22))


class Learner(NamedTuple):
    fit: Fitter
    penalty: float = 1
    """Divides its prior weight. Learners that are much alike share one learner's."""


@dataclass(frozen=True)
class Learners:
    """Their capacity follows ``size``, the rows of the whole table."""

    size: int
    trees: int
    kernel_rows: int

    def choose(self, outputs: int, is_wide: bool, is_series: bool) -> dict[str, Learner]:
        # A trend that held in the seasons seen can fail badly in the next, while trees stay within
        # what was seen. So in one place's series, the trends must earn their weight.
        trends, steps = (8, 1) if is_series else (1, 3)
        classes = outputs > 1
        tried = 0.5 if classes else 1.0
        chosen = {
            SPARSE_LINEAR: Learner(self._sparse, trends),
            N_("Even Gaussian process"): Learner(partial(self._process, freedom=0), trends),
            N_("Selective Gaussian process"): Learner(partial(self._process, freedom=1), trends),
            N_("Ridge with trees on its residuals"): Learner(self._corrected, trends),
            N_("Boosted trees"): Learner(self._boosted, steps),
            N_("Random forest"): Learner(partial(self._forest, features=tried), steps),
        }
        if classes:
            # Classes are often thresholds on single features, which slanted cuts would blur.
            chosen[N_("Extra trees")] = Learner(partial(self._extra, features=1.0), steps)
        else:
            chosen[N_("Boosted extra trees")] = Learner(partial(self._boosted, random_cuts=True))
        if outputs > MOST_OUTPUTS:
            # Shallow trees have too few leaves for so many classes.
            del chosen["Boosted trees"]
        if not (classes or is_series):
            chosen[N_("Oblique extra trees")] = Learner(self._oblique)
        return chosen | ({PARTIAL_LEAST_SQUARES: Learner(self._latent, trends)} if is_wide else {})

    def _sparse(self, rows: Rows, random: np.random.Generator, share: float) -> Function:
        return warped(partial(averaged, _SPARSE, random=random), rows, logs=True)

    def _latent(self, rows: Rows, random: np.random.Generator, share: float) -> Function:
        scale, most = standardiser(rows.x), min(MOST_COMPONENTS, len(rows) // 2 + 1)
        path = partial(linear.partial_least_squares_path, components=most)
        fitted = averaged(path, rows.through(scale), random)
        return spectra.of_inputs(scale, fitted, rows.x.shape[1])

    def _process(
        self, rows: Rows, random: np.random.Generator, share: float, freedom: float
    ) -> Function:
        def fit(part: Rows) -> Function:
            covariance = gaussian.tuned(part.at_most(self.kernel_rows, random), freedom)
            centres = np.sort(random.permutation(len(part))[: self.kernel_rows])
            return gaussian.posterior_mean(part, covariance, centres)

        return warped(fit, rows, logs=freedom > 0)

    def _forest(
        self, rows: Rows, random: np.random.Generator, share: float, min_leaf: int = 1, **rules: Any
    ) -> Function:
        # Every leaf holds a number for each class.
        trees = 1 + int(share * self.trees * min(MOST_OUTPUTS / rows.y.shape[1], 1) ** 0.5)
        return forest(
            _single(rows), random, trees, min_leaf=min_leaf + self.size // 10_000, **rules
        )

    def _extra(
        self, rows: Rows, random: np.random.Generator, share: float, **rules: Any
    ) -> Function:
        return self._forest(rows, random, share, bootstrap=False, random_cuts=True, **rules)

    def _corrected(self, rows: Rows, random: np.random.Generator, share: float) -> Function:
        trend = warped(partial(averaged, _RIDGE, random=random), rows, logs=False)
        rest = replace(rows, y=rows.y - trend(rows.x))
        trees = self._extra(rest, random, share, features=0.5, min_leaf=2)
        return WeightedSum([trend, trees], [1.0, 1.0])

    def _oblique(self, rows: Rows, random: np.random.Generator, share: float) -> Function:
        """Trees that can also cut across collinear features: along components, or a ridge fit."""
        scale, width = standardiser(rows.x), rows.x.shape[1]
        standard = rows.through(scale)
        axes = spectra.principal_axes(standard.x, int(np.clip(width // 3, 1, 8)))
        ridge = averaged(_RIDGE, standard, random).weights
        slants = np.hstack([axes, ridge])
        slanted = spectra.of_inputs(scale, LinearMap(slants, np.zeros(slants.shape[1])), width)
        # The ridge fit is offered several times, or a split would seldom try it.
        offered = np.minimum(np.arange(axes.shape[1] + max(1, width // 8)), axes.shape[1])
        inputs = ColumnStack([Scaling(np.arange(width)), Composition(slanted, Scaling(offered))])
        trees = self._extra(rows.through(inputs), random, share, features=1 / 3, min_leaf=2)
        return Composition(inputs, trees)

    def _boosted(
        self, rows: Rows, random: np.random.Generator, share: float, **rules: Any
    ) -> Function:
        doublings = max(0, np.log2(self.size / 200))
        trees = 1 + int(self.trees * (0.75 + doublings / 8))
        rules |= {"learning_rate": 0.04 + doublings / 200, "max_depth": 3 + int(doublings * 0.7)}
        return boosted(_single(rows), random, trees, 0.4, 0.6, min_leaf=3, **rules)


def _single(rows: Rows) -> Rows:
    """Trees cut between float32 values."""
    return replace(rows, x=rows.x.astype(np.float32, copy=False))

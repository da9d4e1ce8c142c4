"""Interpolation between samples. The inputs are coordinates in metres."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from georaster_est.core.errors import InputError, choices
from georaster_est.estimators.spatial import variogram
from georaster_est.estimators.spatial.patches import MAX_POWER, Patches, Weighting
from georaster_est.estimators.spatial.variogram import Variogram

MOST_GLOBAL = 1000
"""Up to this many locations, every one counts everywhere. More are split into patches."""
_MOST_IN_PATCH, _NEIGHBOURS, _MARGIN = 160, 32, 0.2
_MOST_COMPARED = 400
# The Gaussian model is for those who ask: without a nugget it swings wildly between samples.
_AUTOMATIC: tuple[Weighting, ...] = ("exponential", "spherical", "matern")
_MODELS = (*_AUTOMATIC, "gaussian")
_EVERYWHERE = 1e300


class _Cell(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    margin: float
    samples: np.ndarray


class _Interpolator(RegressorMixin, BaseEstimator):
    patches_: Patches
    details_: dict[str, Any]

    def predict(self, X: Any) -> np.ndarray:
        """The estimate at each row of coordinates in ``X``."""
        check_is_fitted(self)
        return self.patches_.at(validate_data(self, X, dtype=np.float64, reset=False).T)

    def _locations(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        points, values = _distinct(X, y)
        if len(points) > MOST_GLOBAL and points.shape[1] > 3:
            raise InputError(f"Interpolation takes 2 or 3 coordinates, not {points.shape[1]}.")
        return points, values


class OrdinaryKriging(_Interpolator):
    """``kriging``: ordinary kriging with an isotropic variogram. ``X`` holds coordinates.

    Choose it to map dense samples without covariates. The nugget is treated as noise, so the
    surface has no spikes at the samples.

    Parameters
    ----------
    model : {"auto", "exponential", "spherical", "matern", "gaussian"}, default="auto"
        The variogram. "auto" takes whichever of the next three has the least leave-one-out error.
        The Matérn has smoothness 3/2.
    nugget : float, optional
        The semivariance at distance 0. It and the next two are fitted unless all are given.
    partial_sill : float, optional
        The sill less the nugget.
    range : float, optional
        The distance at which 5 % of the correlation is left; none, for "spherical".

    Examples
    --------
    >>> kriging = OrdinaryKriging("spherical", nugget=0, partial_sill=1, range=500)
    >>> kriging.fit([[0, 0], [100, 0]], [10, 20]).predict([[0, 0], [50, 0]]).round(3)
    array([10., 15.])
    """

    def __init__(
        self,
        model: str = "auto",
        nugget: float | None = None,
        partial_sill: float | None = None,
        range: float | None = None,
    ) -> None:
        self.model = model
        self.nugget = nugget
        self.partial_sill = partial_sill
        self.range = range

    def fit(self, X: Any, y: Any) -> Self:
        points, values = self._locations(X, y)
        empirical = variogram.measure(points, values)
        self.variogram_ = fitted = _best(self._candidates(empirical), points, values)
        self.patches_ = kriged(fitted, points, values)
        curve = np.linspace(0, empirical.distance.max(initial=0), 60)
        self.details_ = {
            "locations": len(points),
            "variogram": fitted._asdict(),
            "empirical": {name: each.tolist() for name, each in empirical._asdict().items()},
            "fitted": {
                "distance": curve.tolist(),
                "semivariance": fitted.semivariance(curve).tolist(),
            },
        }
        return self

    def _candidates(self, empirical: variogram.Empirical) -> list[Variogram]:
        if self.model not in ("auto", *_MODELS):
            remedy = choices(str(self.model), ("auto", *_MODELS))
            raise InputError(f"There is no variogram model '{self.model}'. {remedy}")
        models: Any = _AUTOMATIC if self.model == "auto" else [self.model]
        if self.nugget is self.partial_sill is self.range is None:
            return [variogram.fit(model, empirical) for model in models]
        given = np.array([self.nugget, self.partial_sill, self.range], float)
        if not (np.isfinite(given).all() and given.min() >= 0 and given[2] > 0):
            raise InputError(
                "Give a nugget and a partial_sill of 0 or more and a range above 0, "
                "or leave all three out to have them fitted."
            )
        return [Variogram(model, *given.tolist()) for model in models]


class InverseDistance(_Interpolator):
    """``idw``: the mean of the samples, weighted by inverse distance. ``X`` holds coordinates.

    Choose it when the samples are too few for a variogram, or the surface must pass through them.

    Parameters
    ----------
    power : int, default=2
        From 1 to 8. The higher it is, the more the nearest sample counts.

    Examples
    --------
    >>> InverseDistance(power=1).fit([[0, 0], [100, 0]], [10, 20]).predict([[25, 0]])
    array([12.5])
    """

    def __init__(self, power: int = 2) -> None:
        self.power = power

    def fit(self, X: Any, y: Any) -> Self:
        if self.power not in range(1, MAX_POWER + 1):
            raise InputError(f"power is {self.power}. Give a whole number from 1 to {MAX_POWER}.")
        points, values = self._locations(X, y)
        cells = list(_cells(points))
        solved = [(0.0, values[cell.samples]) for cell in cells]
        extent = float(np.ptp(points, axis=0).max()) or 1.0
        self.patches_ = _patches("inverse", extent, int(self.power), points, cells, solved)
        self.details_ = {"locations": len(points), "power": int(self.power)}
        return self


def kriged(model: Variogram, places: np.ndarray, samples: np.ndarray) -> Patches:
    """Ordinary kriging with a known variogram."""
    points, values = _distinct(places, samples)
    cells = list(_cells(points))
    solved = [_solve(model, points[cell.samples], values[cell.samples]) for cell in cells]
    return _patches(model.model, model.range, 1, points, cells, solved)


def _distinct(places: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct locations, each with the mean of its samples."""
    points, location = np.unique(places, axis=0, return_inverse=True)
    return points, np.bincount(location.ravel(), samples) / np.bincount(location.ravel())


def _cells(points: np.ndarray) -> Iterator[_Cell]:
    """Boxes that tile all space, halved until few samples lie within each one's margin."""
    everywhere = np.full(points.shape[1], _EVERYWHERE)
    if len(points) <= MOST_GLOBAL:
        yield _Cell(-everywhere, everywhere, 1.0, np.arange(len(points)))
        return
    tree, least, most = KDTree(points), points.min(axis=0), points.max(axis=0)
    lattice = np.array(list(product(np.linspace(0, 1, 4), repeat=points.shape[1])))
    boxes = [(least, most, np.arange(len(points)))]
    while boxes:
        low, high, inside = boxes.pop()
        axis = np.argmax(high - low)
        margin, middle = _MARGIN * (high - low)[axis], (low[axis] + high[axis]) / 2
        near = points[inside]
        inside = inside[((near >= low - margin) & (near <= high + margin)).all(axis=1)]
        if len(inside) > _MOST_IN_PATCH and low[axis] < middle < high[axis]:
            is_cut = np.arange(len(low)) == axis
            boxes.append((low, np.where(is_cut, middle, high), inside))
            boxes.append((np.where(is_cut, middle, low), high, inside))
            continue
        # Samples around the box on every side, however far, keep neighbouring patches in step.
        _, around = tree.query(low - margin + lattice * (high - low + 2 * margin), _NEIGHBOURS)
        yield _Cell(
            np.where(low == least, -everywhere, low),
            np.where(high == most, everywhere, high),
            margin,
            np.union1d(inside, around),
        )


def _patches(
    function: Weighting,
    length: float,
    power: int,
    points: np.ndarray,
    cells: list[_Cell],
    solved: list[tuple[float, np.ndarray]],
) -> Patches:
    low, high, margin, samples = zip(*cells, strict=True)
    means, weights = zip(*solved, strict=True)
    return Patches(
        function=function,
        length=length,
        power=power,
        low=np.array(low),
        high=np.array(high),
        margin=np.array(margin),
        mean=np.array(means),
        starts=np.cumsum([0, *map(len, samples)], dtype=np.int32),
        points=points[np.concatenate(samples)],
        weights=np.concatenate(weights),
    )


def _factor(model: Variogram, points: np.ndarray) -> Any:
    """The Cholesky factor of the samples' covariances."""
    covariance = model.covariance(cdist(points, points))
    # A trace of nugget keeps samples that nearly coincide from making the system singular.
    covariance.flat[:: len(points) + 1] += max(model.nugget, 1e-10 * model.partial_sill) or 1
    return cho_factor(covariance, overwrite_a=True, check_finite=False)


def _solve(model: Variogram, points: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray]:
    """Kriging in its dual form: a mean, and a weight for the correlation with each sample."""
    factor = _factor(model, points)
    influence = cho_solve(factor, np.ones(len(points)))
    mean = influence @ values / influence.sum()
    return mean, model.partial_sill * cho_solve(factor, values - mean)


def _best(models: list[Variogram], points: np.ndarray, values: np.ndarray) -> Variogram:
    """By leave-one-out error (Dubrule's closed form) among the most central samples."""
    if len(models) == 1 or len(points) < 3:
        return models[0]
    central = np.argsort(cdist(points, [np.median(points, axis=0)])[:, 0])[:_MOST_COMPARED]

    def error(model: Variogram) -> float:
        inverse = cho_solve(_factor(model, points[central]), np.eye(len(central)))
        influence = inverse.sum(axis=0)
        inverse -= np.outer(influence, influence / influence.sum())
        return float(np.square(inverse @ values[central] / np.diag(inverse)).sum())

    return min(models, key=error)

"""How a map's errors grow with the distance from its plots."""

import numpy as np
from scipy.spatial import KDTree

from georaster_est.model.distribution import Distribution, Remoteness
from georaster_est.model.operators import Nearest
from georaster_est.model.spread import Errors
from georaster_est.validation.scores import Numbers


def fit_remoteness(
    rows: Errors, trend: Numbers, local: Numbers, plots: Nearest, origin: tuple[float, float]
) -> Remoteness:
    """How the errors of ``rows``, which lie at ``local``, grow away from ``plots``.

    Folds seldom span all distances. So the errors of the ``trend``, which uses no neighbour, stand
    for the farthest cells, and those left by the nearest neighbour alone for the closest.
    """
    assert rows.distance is not None
    far = rows.observed - trend
    errors, distances = [rows.observed - rows.estimate, far], [rows.distance, far * 0 + np.inf]
    counts = [np.ones(len(far)), np.ones(len(far))]
    placed = np.flatnonzero(np.isfinite(local).all(axis=0))
    placed = placed[np.unique(local[:, placed], axis=1, return_index=True)[1]]
    length = 1.0
    if len(placed) > 1:
        points, own = local[:, placed].T, far[placed]
        apart, nearest = (each[:, 1] for each in KDTree(points).query(points, 2))
        likeness = np.clip(own @ own[nearest] / (own[nearest] @ own[nearest] or 1), 0, 1)
        errors.append(own - likeness * own[nearest])
        distances.append(apart)
        counts.append(np.full(len(own), 0.25))
        length = float(np.median(apart))
    sizes, distance, count = np.abs(np.hstack(errors)), np.hstack(distances), np.hstack(counts)

    def misfit(pair: tuple[float, float]) -> float:
        factor = np.sqrt(1 - pair[0] * np.exp(-distance / pair[1]))
        scale = np.average(sizes / factor, weights=count) or 1
        # Without evidence, the length is a few times the plots' spacing.
        return count @ np.log(factor * scale) + np.log(pair[1] / length / 3) ** 2 / 2

    shares = 1 - np.geomspace(0.9, 0.005, 24)
    pairs = [(share, each) for share in shares for each in length * np.geomspace(0.5, 64, 15)]
    explained, length = min(pairs, key=misfit)
    usual = np.sqrt(1 - explained * np.exp(-rows.distance / length)).mean()
    return Remoteness(plots=plots, origin=origin, explained=explained, length=length, usual=usual)


def holding_plots(
    found: Distribution, observed: Numbers, fitted: Numbers, level: float
) -> Distribution:
    """``found``, but wide enough on the plots to hold ``level`` of the final model's errors there.

    No held-out row lies on a plot, so the fit to them may narrow without limit.
    """
    assert found.remoteness
    if not (found.interval and found.interval[0] < 0 < found.interval[1]):
        return found
    errors = found.standardised(observed, fitted, 0 * fitted, 0 * fitted)
    needed = np.quantile(errors / np.where(errors < 0, *found.interval), level)
    least = min(float((1 - found.remoteness.explained) * needed**2), 1.0)
    remoteness = found.remoteness.model_copy(update={"least": least})
    return found.model_copy(update={"remoteness": remoteness})

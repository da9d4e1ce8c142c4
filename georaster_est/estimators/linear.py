"""Linear and support-vector fits on standardised features."""

from collections.abc import Iterable

import numpy as np
from sklearn.svm import SVC, SVR

from georaster_est.core.jit import kernel
from georaster_est.estimators.base import Rows
from georaster_est.estimators.functions import LinearMap, Radial, radial, spread

# A support-vector fit takes time quadratic in its rows, and its map linear.
_MOST_SUPPORT_ROWS = 2000
RIDGE_RANGES = {"alpha": (1e-3, 1e4)}


def support_vector_ranges(features: int) -> dict[str, tuple[float, float]]:
    return {"C": (0.1, 100.0), "gamma": (0.01 / features, 3 / features)}


def _with_intercepts(rows: Rows, path: Iterable[np.ndarray]) -> list[LinearMap]:
    x, y = rows.mean(rows.x), rows.mean(rows.y)
    return [LinearMap(weights, y - x @ weights) for weights in path]


def _centred(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    roots = rows.root_weights
    return (rows.x - rows.mean(rows.x)) * roots, (rows.y - rows.mean(rows.y)) * roots


def ridge(rows: Rows, random: np.random.Generator | None, alpha: float) -> LinearMap:
    """Draws nothing: it takes ``random`` as every fit that can be tuned does."""
    x, y = _centred(rows)
    if x.shape[1] > len(x):
        weights = x.T @ np.linalg.solve(x @ x.T + alpha * np.eye(len(x)), y)
    else:
        weights = np.linalg.solve(x.T @ x + alpha * np.eye(x.shape[1]), x.T @ y)
    return _with_intercepts(rows, [weights])[0]


def ridge_path(rows: Rows, penalties: np.ndarray) -> list[LinearMap]:
    """A ridge fit for each penalty, which is counted per row."""
    x, y = _centred(rows)
    variances, axes = np.linalg.eigh(x.T @ x)
    moments = axes.T @ (x.T @ y)
    shrunk = moments / (variances + penalties[:, None] * len(x))[..., None]
    return _with_intercepts(rows, axes @ shrunk)


def partial_least_squares_path(rows: Rows, components: int) -> list[LinearMap]:
    """The fit with one component, with two, and so on. It stays put once nothing is left to fit."""
    x, y = _centred(rows)
    moments, weights = x.T @ y, np.zeros((x.shape[1], y.shape[1]))
    rotations, loadings = np.zeros((2, components, x.shape[1]))
    path, least = [], 1e-9 * np.linalg.norm(moments)
    for step in range(components):
        if np.linalg.norm(moments) > least:
            direction = moments @ np.linalg.eigh(moments.T @ moments)[1][:, -1]
            rotation = direction - loadings @ direction @ rotations
            rotations[step] = rotation = rotation / np.linalg.norm(x @ rotation)
            loadings[step], slopes = x @ rotation @ x, rotation @ moments
            moments = moments - np.outer(loadings[step], slopes)
            weights = weights + np.outer(rotation, slopes)
        path.append(weights)
    return _with_intercepts(rows, path)


def elastic_net_path(
    rows: Rows, penalties: np.ndarray, ridge_share: float = 0.1
) -> list[LinearMap]:
    """A sparse fit for each penalty, from the largest down, with the target standardised."""
    (x, y), unit = _centred(rows), spread(rows.y)
    gram, moments = x.T @ x / len(x), y.T @ x / len(x)
    path = np.zeros((len(unit), len(penalties), x.shape[1]))
    for output, moment in enumerate(moments):
        _descend(gram, moment / unit[output], penalties, ridge_share, path[output])
    return _with_intercepts(rows, path.transpose(1, 2, 0) * unit)


@kernel
def _descend(
    gram: np.ndarray, pull: np.ndarray, penalties: np.ndarray, ridge_share: float, path: np.ndarray
) -> None:
    """Coordinate descent. ``pull`` is each feature's covariance with the current residual."""
    for step in range(len(penalties)):
        weights = path[step]
        for column in range(len(pull) if step else 0):
            weights[column] = path[step - 1, column]
        absolute, squared = penalties[step] * (1 - ridge_share), penalties[step] * ridge_share
        for _ in range(300):
            largest = 0.0
            for column in range(len(pull)):
                free = pull[column] + gram[column, column] * weights[column]
                shrunk = max(free - absolute, 0.0) + min(free + absolute, 0.0)
                change = shrunk / (gram[column, column] + squared) - weights[column]
                if change != 0:
                    weights[column] += change
                    largest = max(largest, abs(change))
                    for other in range(len(pull)):
                        pull[other] -= change * gram[column, other]
            if largest < 1e-4:
                break


def support_vectors(
    rows: Rows, random: np.random.Generator, C: float, gamma: float, epsilon: float = 0.1
) -> Radial:
    """Radial SVR of the standardised target, or one machine for each class against the rest."""
    rows = rows.at_most(_MOST_SUPPORT_ROWS, random)
    similarity = radial(rows.x, rows.x, gamma)
    weights, bias = np.zeros(rows.y.shape), rows.y.mean(axis=0)
    for output in np.flatnonzero(np.ptp(rows.y, axis=0)):
        y = rows.y[:, output]
        if rows.has_classes:
            # Margins at -1 and 1 become the indicator's 0 and 1.
            machine, centre, unit = SVC(C=C), 0.5, 0.5
        else:
            machine, centre, unit = SVR(C=C, epsilon=epsilon), y.mean(), y.std()
        # Without a seed of its own, it would draw one from numpy's global generator.
        machine.random_state = 0
        machine.set_params(kernel="precomputed").fit(similarity, (y - centre) / unit)
        weights[machine.support_, output] = machine.dual_coef_[0] * unit
        bias[output] = centre + machine.intercept_[0] * unit
    kept = weights.any(axis=1) | (np.arange(len(rows)) == 0)
    return Radial(gamma, rows.x[kept], weights[kept], bias)

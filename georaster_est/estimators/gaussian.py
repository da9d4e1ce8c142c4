"""A Gaussian process with a linear and a radial term, tuned by its marginal likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, block_diag, cho_factor, cho_solve, lapack
from scipy.optimize import minimize
from scipy.sparse import csr_array

from georaster_est.estimators.base import Rows
from georaster_est.estimators.functions import (
    Composition,
    Function,
    LinearMap,
    Radial,
    Scaling,
    WeightedSum,
    radial,
    spread,
)

# Log-normal priors on the variances of the radial term, the linear term, the noise and a plot's
# own effect, and on the radial term's gamma. Features and target are standardised.
_PRIOR_MEAN = np.log([0.5, 0.3, 0.2, 0.05, 0.3])
_PRIOR_SPREAD = np.array([1.5, 2.0, 2.0, 2.0, 1.2])
_LEAST_NOISE = 1e-4
_BLOCK_ROWS = 2000


@dataclass(frozen=True)
class Covariance:
    radial: float
    linear: float
    noise: float
    plot: float
    gamma: float
    # Multiplies each standardised feature; the squares sum to 1.
    stretch: np.ndarray

    @classmethod
    def of(cls, logs: np.ndarray) -> "Covariance":
        radial, linear, noise, plot, gamma = np.exp(logs[:5])
        relevance = np.exp(logs[5:] - logs[5:].max())
        stretch = np.sqrt(relevance / relevance.sum())
        return cls(radial, linear, noise + _LEAST_NOISE, plot, gamma, stretch)


def _standard(y: np.ndarray) -> np.ndarray:
    return (y - y.mean(axis=0)) / np.sqrt(np.mean(spread(y) ** 2))


def _same_plot(rows: Rows) -> np.ndarray | None:
    return (rows.plots[:, None] == rows.plots) * 1.0 if rows.n_plots < len(rows) else None


def negative_log_posterior(
    logs: np.ndarray, x: np.ndarray, y: np.ndarray, same_plot: np.ndarray | None, freedom: float
) -> tuple[float, np.ndarray]:
    """With its gradient. ``freedom`` is the prior spread of each feature's log relevance."""
    at = Covariance.of(logs)
    z = x * at.stretch
    curved = radial(z, z, at.gamma)
    curved *= at.radial
    total = z @ (at.linear * z.T)
    total += curved
    if same_plot is not None:
        total += at.plot * same_plot
    total.flat[:: len(z) + 1] += at.noise
    # Transposed, the symmetric arrays are in LAPACK's order, and are not copied.
    lower, failed = lapack.dpotrf(total.T, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    volume, dual = np.log(np.diag(lower)).sum(), lapack.dpotrs(lower, y, lower=1)[0]
    # Class indicators sum to one, so they hold one column's worth of evidence less.
    columns = max(1, y.shape[1] - 1)
    share = columns / y.shape[1]
    loss = 0.5 * share * np.sum(dual * y) + columns * volume
    # The slope by the covariance is symmetric. Only one triangle is kept, which counts twice.
    inverse = lapack.dpotri(lower, lower=1, overwrite_c=1)[0]
    pull = blas.dsyrk(-share, dual, columns, inverse, lower=1, overwrite_c=1).T
    pull.flat[:: len(z) + 1] /= 2
    bent = np.multiply(curved, pull, out=curved)
    margins = bent.sum(axis=0) + bent.sum(axis=1)
    by_linear = at.linear * np.sum(z * (pull @ z), axis=0)
    by_radial = -at.gamma * (margins @ z**2 - 2 * np.sum(z * (bent @ z), axis=0))
    by_feature = by_linear + by_radial
    by_variance = [
        margins.sum() / 2,
        by_linear.sum(),
        (at.noise - _LEAST_NOISE) * np.trace(pull),
        0 if same_plot is None else at.plot * np.vdot(pull, same_plot),
        by_radial.sum(),
    ]
    slope = np.concatenate([by_variance, by_feature - at.stretch**2 * by_feature.sum()])
    away = (logs[:5] - _PRIOR_MEAN) / _PRIOR_SPREAD
    slope[:5] += away / _PRIOR_SPREAD
    slope[5:] = slope[5:] + logs[5:] / freedom**2 if freedom else 0
    return loss + 0.5 * (away @ away + logs[5:] @ logs[5:] / (freedom or 1) ** 2), slope


def tuned(rows: Rows, freedom: float) -> Covariance:
    """The likeliest covariance for standardised features. No ``freedom`` weighs them equally."""
    start = np.concatenate([_PRIOR_MEAN, np.zeros(rows.x.shape[1])])
    found = minimize(
        negative_log_posterior,
        start,
        (rows.x, _standard(rows.y), _same_plot(rows), freedom),
        method="L-BFGS-B",
        jac=True,
        bounds=np.column_stack([start - 9, start + 7]),
        options={"maxiter": 30, "ftol": 1e-4},
    )
    return Covariance.of(found.x)


def _own_effects(values: np.ndarray, plots: np.ndarray, at: Covariance) -> np.ndarray:
    """For generalised least squares: the part of each plot's mean that is its own effect."""
    _, plots, sizes = np.unique(plots, return_inverse=True, return_counts=True)
    shares = (1 - np.sqrt(at.noise / (at.noise + sizes * at.plot))) / sizes
    return (csr_array((shares[plots], (plots, np.arange(len(plots))))) @ values)[plots]


def posterior_mean(rows: Rows, at: Covariance, centres: np.ndarray) -> Function:
    """The fit. Only the rows ``centres`` carry radial terms, but all rows inform them."""
    # Features that barely move the distance are not worth reading.
    used = np.flatnonzero(at.stretch**2 > 0.01 / len(at.stretch))
    scale = Scaling(used, 0.0, 1 / at.stretch[used])
    z, mean = scale(rows.x), rows.y.mean(axis=0)
    points = z[centres]
    # The jitter also keeps the weights small enough to be summed in float32.
    root = np.linalg.cholesky(radial(points, points, at.gamma) + 1e-4 * np.eye(len(points)))
    rest = np.hstack([z, np.ones((len(z), 1)), rows.y - mean])
    products = np.zeros((len(points) + rest.shape[1],) * 2)
    # In blocks of whole plots, so that memory does not grow with the rows.
    blocks, roots = rows.plots * (len(z) // _BLOCK_ROWS + 1) // rows.n_plots, rows.root_weights
    for block in blocks == np.unique(blocks)[:, None]:
        design = np.hstack([radial(z[block], points, at.gamma), rest[block]])
        if rows.n_plots < len(rows):
            design -= _own_effects(design, rows.plots[block], at)
        design *= roots[block]
        products += design.T @ design
    # In this basis the weights are independent beforehand, with a variance of 1.
    basis = block_diag(
        np.sqrt(at.radial) * lapack.dtrtri(root, lower=1)[0].T,
        np.sqrt(at.linear) * np.eye(z.shape[1]),
        1,
    )
    gram, moments = np.hsplit(basis.T @ products[: len(basis)], [len(basis)])
    weights = basis @ cho_solve(cho_factor(gram @ basis + at.noise * np.eye(len(basis))), moments)
    curved = Radial(at.gamma, points, weights[: len(points)], mean + weights[-1])
    straight = LinearMap(weights[len(points) : -1], np.zeros_like(mean))
    return Composition(scale, WeightedSum([curved, straight], [1.0, 1.0]))

"""The dissimilarity index and the area of applicability, as the R package CAST defines them."""

import numpy as np
from scipy.spatial.distance import cdist

from georaster_est.validation.scores import Numbers

MOST_PLOTS = 10_000
"""The index is measured to this many random plots at most, or each cell would take ever longer."""
# Past 3000 rows the mean distance is sampled. It scales the index and its threshold alike.
_MOST_PAIRS = 3000**2


def index_factors(inputs: Numbers, weights: Numbers) -> Numbers:
    """What to multiply columns by, so that the distance to the nearest row is the index.

    ``inputs`` is (rows, columns). Each column has a weight, which is 0 if it is constant.
    """
    used = weights > 0
    factors = np.zeros(len(weights))
    factors[used] = weights[used] / inputs[:, used].std(axis=0, ddof=1)
    points = (inputs * factors)[:, used]
    origins = np.random.default_rng(0).permutation(points)[: max(_MOST_PAIRS // len(points), 1)]
    return factors / (cdist(origins, points).sum() / (len(origins) * (len(points) - 1)))


def index_threshold(held_out: Numbers) -> float:
    """From the index of each held-out row against the training rows of its fold."""
    lower, upper = np.quantile(held_out, [0.25, 0.75])
    return float(min(upper + 1.5 * (upper - lower), held_out.max()))

"""A surface as overlapping local interpolants that fade into each other, and so has no seams.

The fitted estimators and the saved model both evaluate it here, without scikit-learn or scipy.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np

from georaster_est.core.jit import kernel
from georaster_est.core.simd import (
    LANES,
    any_lane,
    exp,
    full,
    inlined,
    load,
    multiply_add,
    sqrt,
    store,
    where,
)

Weighting = Literal["spherical", "exponential", "matern", "gaussian", "inverse"]
_SPHERICAL, _EXPONENTIAL, _MATERN, _GAUSSIAN, _INVERSE = range(5)
MAX_POWER = 8
_DOUBLES = LANES // 2


class Patches(NamedTuple):
    """A patch has full weight in its box, from ``low`` to ``high``, and none a ``margin`` outside.

    Its samples are ``points[starts[patch] : starts[patch + 1]]``. Its value is its ``mean`` plus
    the sum of their ``weights`` times their correlations, whose range is ``length``; or, for
    ``inverse``, the average of their ``weights`` by inverse distance to the ``power``.
    """

    function: Weighting
    length: float
    power: int
    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray
    mean: np.ndarray
    starts: np.ndarray
    points: np.ndarray
    weights: np.ndarray

    def at(self, coordinates: np.ndarray) -> np.ndarray:
        """The surface at ``(axes, places)`` coordinates."""
        count = coordinates.shape[1]
        out = np.empty(count + _DOUBLES)
        # Arrays that were unpickled may be read-only, which would need another compilation.
        x, *arrays = (np.require(each, None, ["C", "W"]) for each in (coordinates, *self[3:]))
        shape = get_args(Weighting).index(self.function), float(self.length), int(self.power)
        scratch = np.zeros((len(x), _DOUBLES)), *np.zeros((2, len(x)))
        _blend(x, shape, *arrays, *scratch, out)  # type: ignore[call-arg]
        return out[:count]


def correlation(function: Weighting, distance: np.ndarray) -> np.ndarray:
    """At distances counted in ranges. The range is where 5 % is left, or 0 for ``spherical``."""
    values = np.append(distance, np.zeros(_DOUBLES))
    _correlate(get_args(Weighting).index(function), values)
    return values[: distance.size].reshape(distance.shape)


@inlined
def _correlation(function: int, h: np.ndarray) -> np.ndarray:
    if function == _SPHERICAL:
        return where(h < 1, 1 - h * (1.5 - 0.5 * h * h), 0)
    if function == _MATERN:  # Of smoothness 3/2.
        return (1 + 4.75 * h) * exp(-4.75 * h)
    return exp(-3 * (h * h if function == _GAUSSIAN else h))


@kernel
def _correlate(function: int, values: np.ndarray) -> None:
    for start in range(0, len(values) - _DOUBLES, _DOUBLES):
        store(values, start, _correlation(function, load(values, start, _DOUBLES)))


@kernel
def _blend(
    x: np.ndarray,
    shape: tuple[int, float, int],
    low: np.ndarray,
    high: np.ndarray,
    margin: np.ndarray,
    mean: np.ndarray,
    starts: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    block: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    out: np.ndarray,
) -> None:
    n_axes, count = x.shape
    for start in range(0, count, _DOUBLES):
        for axis in range(n_axes):
            least[axis], most[axis] = np.inf, -np.inf
            for lane in range(_DOUBLES):
                block[axis, lane] = place = x[axis, min(start + lane, count - 1)]
                least[axis] = place if place < least[axis] else least[axis]
                most[axis] = place if place > most[axis] else most[axis]
        total = shares = full(out, _DOUBLES, 0)
        for patch in range(len(mean)):
            is_near = True
            for axis in range(n_axes):
                gap = max(low[patch, axis] - most[axis], least[axis] - high[patch, axis])
                is_near &= gap < margin[patch]
            if not is_near:
                continue
            share = _fade(low[patch], high[patch], margin[patch], block)
            if any_lane(share > 0):
                own = slice(starts[patch], starts[patch + 1])
                value = _local(shape, points[own], weights[own], block) + mean[patch]
                total, shares = where(share > 0, total + share * value, total), shares + share
        store(out, start, total / shares)


@inlined
def _fade(low: np.ndarray, high: np.ndarray, margin: float, block: np.ndarray) -> np.ndarray:
    share = full(block, _DOUBLES, 1)
    for axis in range(len(low)):
        place = load(block, axis * _DOUBLES, _DOUBLES)
        outside = where(place < low[axis], low[axis] - place, place - high[axis]) / margin
        inside = where(outside < 1, where(outside > 0, 1 - outside, 1), 0)
        share = share * inside * inside * (3 - 2 * inside)
    return share


@inlined
def _local(
    shape: tuple[int, float, int], points: np.ndarray, weights: np.ndarray, block: np.ndarray
) -> np.ndarray:
    function, length, power = shape
    total = closeness = full(block, _DOUBLES, 0)
    per_length = 1 / length
    for sample in range(len(points)):
        # Not quite zero, so that on a sample the inverse distance is finite and outweighs the rest.
        squared = full(block, _DOUBLES, 1e-60)
        for axis in range(points.shape[1]):
            gap = (load(block, axis * _DOUBLES, _DOUBLES) - points[sample, axis]) * per_length
            squared = multiply_add(gap, gap, squared)
        if function == _INVERSE:
            value = sqrt(squared) if power % 2 else squared
            for _ in range((power - 1) // 2):
                value = value * squared
            value = 1 / value
            closeness = closeness + value
        else:
            value = _correlation(function, sqrt(squared))
        total = multiply_add(value, weights[sample], total)
    return total / closeness if function == _INVERSE else total

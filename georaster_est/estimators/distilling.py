"""A small network that copies a costly fit, so that a map does not have to evaluate the fit.

It learns from what the fit says of made-up rows, which lie between and around the real ones.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from georaster_est.estimators import warping
from georaster_est.estimators.base import Rows
from georaster_est.estimators.functions import Composition, Function, LinearMap, Perceptron
from georaster_est.estimators.networks import soap


class _Student(NamedTuple):
    units: tuple[int, int]
    lessons: int
    steps: int
    logs: bool
    """Whether skewed features are logged first, which costs a map as much as the network."""
    tolerance: float
    """The largest mean squared difference from the fit, as a share of the fit's own error.

    Up to about 0.01 is the noise of the fit's trees, whose smoothing is no loss. Beyond
    that it may be real detail, and on dense lidar plots the error grew by twice the difference.
    """


# The second is for precise fits and sharp bends. It takes four times as long, to fit and to map.
_STUDENTS = (
    _Student((32, 16), lessons=8192, steps=300, logs=False, tolerance=0.015),
    _Student((64, 32), lessons=16384, steps=900, logs=True, tolerance=0.025),
)
# A student that misses by this many tolerances leaves the next no hope.
_HOPELESS = 12
_EXAM_ROWS = 1024
_MOST_ROWS, _MOST_CLASSES = 20_000, 32
# How far a made-up row strays: along the differences between rows, and in each column alone.
# With few plots and many columns, a new plot lies well off the space that the others span.
_ALONG, _ALONE = 0.8, 0.6
# A map has ground unlike any plot. So this share of the rows strays this many times as far, and
# is moved out to as much as twice its distance from the middle.
_FAR_SHARE, _FAR = 0.3, 1.8


class Copy(NamedTuple):
    function: Function
    units: tuple[int, int]
    difference: float
    """The mean squared difference from the fit, as a share of the fit's error."""


def distilled(fit: Function, rows: Rows, error: float, random: np.random.Generator) -> Copy | None:
    """The smallest network that is as good as ``fit``, whose held-out mean square is ``error``."""
    if rows.y.shape[1] > _MOST_CLASSES:
        return None
    rows = rows.at_most(_MOST_ROWS, random)
    x = made_up(rows, _EXAM_ROWS, random, near=True)
    y, level = fit(x), rows.mean(fit(rows.x))
    for student in _STUDENTS:
        more = made_up(rows, _EXAM_ROWS + student.lessons - len(x), random)
        x, y = np.vstack([x, more]), np.vstack([y, fit(more)])
        inputs, unit = warping.prepared(rows.x, student.logs), np.sqrt(y.var(axis=0).mean()) or 1
        lessons = inputs(x[_EXAM_ROWS:]), (y[_EXAM_ROWS:] - level) / unit
        # Each class needs a unit of its own in the last layer.
        units = student.units[0], max(student.units[1], y.shape[1])
        network = Composition(inputs, _taught(*lessons, units, student.steps, random))
        # Totals rest on the mean over the plots, so it is the fit's exactly.
        back = LinearMap(unit * np.eye(y.shape[1]), level - unit * rows.mean(network(rows.x)))
        copy = Composition(network, back)
        difference = np.sum((copy(x[:_EXAM_ROWS]) - y[:_EXAM_ROWS]) ** 2) / _EXAM_ROWS
        if difference < student.tolerance * error:
            return Copy(copy, units, float(difference / error))
        if difference > _HOPELESS * student.tolerance * error:
            break
    return None


def _taught(
    x: np.ndarray, y: np.ndarray, units: tuple[int, int], steps: int, random: np.random.Generator
) -> Perceptron:
    """The units learn only what a linear trend leaves, or they would flatten it at its ends."""
    trend = np.linalg.solve(x.T @ x + 0.1 * len(x) * np.eye(x.shape[1]), x.T @ y)
    left = y - x @ trend
    unit = left.std() or 1
    network = soap.trained(x, left / unit, units, steps, random)
    *hidden, last = network.layers
    layers = [*hidden, LinearMap(unit * last.weights, unit * last.bias)]
    return replace(network, layers=layers, shortcut=trend)


def made_up(rows: Rows, number: int, random: np.random.Generator, near: bool = False) -> np.ndarray:
    """Rows like those that a map will meet. Rare classes get more than their share.

    Those that are ``near`` stand for new plots.
    """
    forward, back = warping.unskewing(rows.x)
    x = forward(rows.x).astype(np.float32)
    chances = (rows.y @ np.maximum(rows.y.sum(axis=0), 1)) ** -0.5 if rows.has_classes else None
    own = x[random.choice(len(x), number, p=None if chances is None else chances / chances.sum())]
    partner, one, another = x[random.integers(len(x), size=(3, number))]
    shuffled = x[random.integers(len(x), size=own.shape), np.arange(x.shape[1])]
    along, alone, outward, lot = random.random((4, number, 1), np.float32)
    is_far = lot < (0 if near else _FAR_SHARE)
    along *= _ALONG * (0.5 if near else np.where(is_far, _FAR, 1))
    alone *= _ALONE * (0.25 if near else 1)
    made = own + along * (0.5 * (partner - own) + 0.7 * (one - another))
    made += is_far * outward * (own - x.mean(axis=0))
    made += alone * (shuffled - x.mean(axis=0))
    # A category is there or not, with nothing between.
    flags = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)
    is_swapped = random.random((number, flags.sum())) < alone
    made[:, flags] = np.where(is_swapped, shuffled[:, flags], own[:, flags])
    return back(made).astype(np.float32)

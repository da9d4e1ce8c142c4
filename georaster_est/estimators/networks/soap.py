"""Least-squares training of a small network by SOAP: Adam, along each layer's own axes.

The method is that of Vyas and co-authors (2024). The axes undo the collinearity of bands and
indices, so a few hundred steps are enough. Arrays are float32, with a row for each unit.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from georaster_est.estimators.functions import LinearMap, Perceptron

BATCH = 256
_RATE, _WARM_UP, _STEPS_PER_TURN = 0.05, 5, 20
# The share of each running mean that a step renews.
_MOMENTUM, _SQUARES, _AXES = 0.15, 0.05, 0.1
# Along axes with less than this share of the largest gradient, steps are not scaled up further.
_FLOOR = 3e-4


class _Layer:
    """Its last row of weights is the bias, and its last row of inputs is ones."""

    def __init__(self, inputs: int, units: int, size: float, random: np.random.Generator) -> None:
        weights = random.normal(0, 0.6 / np.sqrt(inputs), (inputs, units))
        self.weights = size * np.vstack([weights, random.normal(0, 0.5, units)], dtype=np.float32)
        self.inputs = np.ones((inputs + 1, BATCH), np.float32)
        self._momentum, self._squares = np.zeros((2, *self.weights.shape), np.float32)
        self._left, self._right = (np.zeros((n, n), np.float32) for n in self.weights.shape)

    def learn(self, errors: np.ndarray, step: int, rate: float) -> None:
        slope = self.inputs @ errors.T
        self._momentum += _MOMENTUM * (slope - self._momentum)
        self._left += _AXES * (slope @ slope.T - self._left)
        self._right += _AXES * (slope.T @ slope - self._right)
        if step % _STEPS_PER_TURN == 0:
            # The first slopes span few directions. The inputs' own axes stand in for the rest.
            share = 0.01 * np.trace(self._left) / (step + 1) ** 2 / self.inputs.size
            self._into = np.linalg.eigh(self._left + share * (self.inputs @ self.inputs.T))[1]
            self._out_of = np.linalg.eigh(self._right)[1]
        self._squares += _SQUARES * ((self._into.T @ slope @ self._out_of) ** 2 - self._squares)
        sizes = np.sqrt(self._squares)
        sizes += _FLOOR * sizes.max() + 1e-12
        move = self._into.T @ self._momentum @ self._out_of / sizes
        move *= rate * (1 - (1 - _SQUARES) ** (step + 1)) ** 0.5
        self.weights -= self._into @ move @ self._out_of.T


def trained(
    x: np.ndarray, y: np.ndarray, units: Sequence[int], steps: int, random: np.random.Generator
) -> Perceptron:
    """A layer of ReLU units, then one of tanh units, which keeps the outputs bounded.

    ``x`` and ``y`` are standardised rows in random order, in whole batches.
    """
    shapes = zip(pairwise([x.shape[1], *units, y.shape[1]]), (1, 1, 0.1), strict=True)
    first, second, last = (_Layer(*shape, size, random) for shape, size in shapes)
    x, y = (each.reshape(-1, BATCH, each.shape[1]).mT.astype(np.float32, "C") for each in (x, y))
    kinked, curved = second.inputs[:-1], last.inputs[:-1]
    for step in range(steps):
        first.inputs[:-1] = x[step % len(x)]
        np.maximum(first.weights.T @ first.inputs, 0, out=kinked)
        np.tanh(second.weights.T @ second.inputs, out=curved)
        errors = (last.weights.T @ last.inputs - y[step % len(x)]) / BATCH
        at_second = np.dot(last.weights[:-1], errors) * (1 - curved * curved)
        at_first = second.weights[:-1] @ at_second * (kinked > 0)
        rate = _RATE * min(1, (step + 1) / _WARM_UP) * (1 - step / steps)
        for layer, own in ((first, at_first), (second, at_second), (last, errors)):
            layer.learn(own, step, rate)
    weights = (layer.weights.astype(np.float64) for layer in (first, second, last))
    maps = [LinearMap(each[:-1], each[-1]) for each in weights]
    return Perceptron(maps, ("relu", "tanh", "identity"))

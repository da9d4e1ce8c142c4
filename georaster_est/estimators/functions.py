"""What our methods fit: plain functions of rows, (rows, inputs) -> (rows, outputs).

These are the float64 definitions that ``predict`` uses. Maps use their compiled counterparts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier

Function = Callable[[np.ndarray], np.ndarray]
Activation = Literal["identity", "relu", "tanh", "logistic"]

_ACTIVATIONS: dict[Activation, Function] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "logistic": expit,
}
_LINKS: dict[str, Function] = {
    "exp": np.exp,
    "log": np.log,
    "normalize": lambda x: x / x.sum(axis=1, keepdims=True),
    "softmax": lambda x: softmax(x, axis=1),
    "hardmax": lambda x: np.eye(x.shape[1])[x.argmax(axis=1)],
}


@dataclass
class Scaling:
    """Some of the columns, shifted and divided."""

    columns: np.ndarray
    offset: np.ndarray | float = 0.0
    divisor: np.ndarray | float = 1.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x[:, self.columns].astype(np.float64) - self.offset) / self.divisor


@dataclass
class LinearMap:
    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights + self.bias


@dataclass
class Radial:
    """A weighted sum of exp(-gamma * squared distance) to each centre."""

    gamma: float
    centres: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        blocks = np.array_split(x, len(x) // 256 + 1)
        sums = [radial(block, self.centres, self.gamma) @ self.weights for block in blocks]
        return np.concatenate(sums) + self.bias


@dataclass
class Perceptron:
    """Dense layers, each with its activation. A ``shortcut`` adds a linear map of the inputs."""

    layers: Sequence[LinearMap]
    activations: Sequence[Activation]
    shortcut: np.ndarray | None = None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        direct = 0 if self.shortcut is None else x @ self.shortcut
        for layer, activation in zip(self.layers, self.activations, strict=True):
            x = _ACTIVATIONS[activation](layer(x))
        return x + direct


@dataclass
class ExternalEstimator:
    """A fitted estimator from another library."""

    estimator: Any

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if is_classifier(self.estimator):
            return self.estimator.predict_proba(x).astype(np.float64)
        return self.estimator.predict(x).astype(np.float64)[:, None]


@dataclass
class LinkFunction:
    name: Literal["exp", "log", "normalize", "softmax", "hardmax"]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _LINKS[self.name](x)


@dataclass
class Clip:
    low: np.ndarray | float
    high: np.ndarray | float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x, self.low, self.high)


class Composition:
    def __init__(self, *steps: Function) -> None:
        self.steps = steps

    def __call__(self, x: np.ndarray) -> np.ndarray:
        for step in self.steps:
            x = step(x)
        return x


@dataclass
class WeightedSum:
    terms: Sequence[Function]
    weights: Sequence[float]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        pairs = zip(self.weights, self.terms, strict=True)
        return np.sum([weight * term(x) for weight, term in pairs], axis=0)


@dataclass
class ColumnStack:
    """The outputs of several functions, side by side."""

    terms: Sequence[Function]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([term(x) for term in self.terms])


def radial(x: np.ndarray, centres: np.ndarray, gamma: float) -> np.ndarray:
    # About the centres' mean, so that the squares do not cancel.
    middle = centres.mean(axis=0, dtype=np.float64)
    x, centres = x - middle, centres - middle
    exponents = x @ (2 * gamma * centres.T)
    exponents -= gamma * np.sum(centres**2, axis=1)
    exponents -= gamma * np.sum(x**2, axis=1, keepdims=True)
    return np.exp(exponents, out=exponents)


def mean_of(terms: Sequence[Function]) -> WeightedSum:
    return WeightedSum(terms, [1 / len(terms)] * len(terms))


def spread(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 where it is constant."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, dtype=np.float64), 1.0)


def varying(x: np.ndarray) -> np.ndarray:
    """The columns that are not constant; the first, if all are, so that there is always one."""
    columns = np.flatnonzero(np.ptp(x, axis=0) > 0)
    return columns if len(columns) else np.zeros(1, np.intp)


def standardiser(x: np.ndarray, columns: np.ndarray | None = None) -> Scaling:
    columns = varying(x) if columns is None else columns
    return Scaling(columns, x[:, columns].mean(axis=0, dtype=np.float64), spread(x[:, columns]))

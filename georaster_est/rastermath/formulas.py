"""Arithmetic on bands, compiled to steps that run a cache-sized block at a time."""

import math
import operator
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from georaster_est.core.jit import kernel
from georaster_est.core.simd import inlined, load, sqrt, store
from georaster_est.rastermath import expressions
from georaster_est.rastermath.expressions import Expression, Operation
from georaster_est.rastermath.feature import Pixels

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _POWER, _ROOT = range(6)
_OPERATIONS = {
    "+": (_ADD, operator.add),
    "-": (_SUBTRACT, operator.sub),
    "*": (_MULTIPLY, operator.mul),
    "/": (_DIVIDE, operator.truediv),
    "**": (_POWER, operator.pow),
}
_BLOCK, _LANES = 256, 16

Term = float | str | tuple[int, "Term", "Term"]
"""A number, a band's name, or an operation on two terms."""


def parse(formula: str, symbols: Mapping[str, Term]) -> Term:
    """A formula of numbers, ``symbols`` and ``+ - * / **``. Other names raise KeyError."""

    def term(node: Expression) -> Term:
        if not isinstance(node, Operation):
            return symbols[node] if isinstance(node, str) else node
        if node.name == "negative":
            node = Operation("*", (-1.0, *node.operands))
        operation, calculate = _OPERATIONS[node.name]
        left, right = map(term, node.operands)
        if isinstance(left, float) and isinstance(right, float):
            return calculate(left, right)
        if operation == _POWER and right in (0.5, 2):
            return (_ROOT if right == 0.5 else _MULTIPLY), left, left
        return operation, left, right

    return term(expressions.parse(formula))


def degree(term: Term) -> float:
    """The power of a gain on all bands by which the term grows; NaN if there is none.

    It is 0 for NDVI and 1 for DVI. SAVI, which adds a constant to its bands, has none.
    """
    if not isinstance(term, tuple):
        return float(isinstance(term, str))
    operation, first, second = term
    left, right = degree(first), degree(second)
    if operation in (_MULTIPLY, _DIVIDE):
        return left + right if operation == _MULTIPLY else left - right
    if operation == _ROOT:
        return left / 2
    if operation == _POWER and isinstance(second, float):
        return left * second
    if operation == _POWER:
        return 0 if left == right == 0 else math.nan
    return left if second == 0 or left == right else right if first == 0 else math.nan


class Program:
    """The steps that give several terms, sharing the parts that they have in common."""

    def __init__(self, terms: Sequence[Term]) -> None:
        parts: dict[Term, None] = {}

        def gather(term: Term) -> None:
            if isinstance(term, tuple) and term not in parts:
                gather(term[1])
                gather(term[2])
            parts[term] = None

        for term in terms:
            gather(term)
        self.bands = [part for part in parts if isinstance(part, str)]
        numbers = [part for part in parts if isinstance(part, float)]
        steps = [part for part in parts if isinstance(part, tuple)]
        slots = {part: slot for slot, part in enumerate([*self.bands, *numbers, *steps])}
        self._numbers = np.array(numbers, np.float32)
        self._steps = np.array([(code, slots[a], slots[b]) for code, a, b in steps], np.int64)
        self._steps = self._steps.reshape(-1, 3)
        self._results = np.array([slots[term] for term in terms], np.int64)

    def run(self, pixels: Pixels, out: Pixels | None = None) -> Pixels:
        """The terms, from the pixels of ``bands``. What is undefined or infinite is NaN."""
        if out is None:
            out = np.empty((len(self._results), *pixels.shape[1:]), np.float32)
        first_step = len(self.bands) + len(self._numbers)
        slots = np.zeros((first_step + len(self._steps), _BLOCK), np.float32)
        slots[len(self.bands) : first_step] = self._numbers[:, None]
        bands, size, flat = pixels.ravel(), pixels[0].size, slots.ravel()
        _run(bands, len(pixels), size, self._steps, self._results, flat, first_step, out.ravel())
        return out


@kernel
def _run(
    pixels: NDArray[np.float32],
    bands: int,
    size: int,
    steps: NDArray[np.int64],
    results: NDArray[np.int64],
    slots: NDArray[np.float32],
    first_step: int,
    out: NDArray[np.float32],
) -> None:
    """On bands of ``size`` pixels. ``slots`` hold a block of each band, number and step in turn."""
    for start in range(0, size, _BLOCK):
        count = size - start if size - start < _BLOCK else _BLOCK
        for band in range(bands):
            _copy_finite(pixels, band * size + start, slots, band * _BLOCK, count)
        for step in range(len(steps)):
            operation, left, right = steps[step, 0], steps[step, 1], steps[step, 2]
            left, right, own = left * _BLOCK, right * _BLOCK, (first_step + step) * _BLOCK
            if operation == _POWER:
                for at in range(count):
                    slots[own + at] = slots[left + at] ** slots[right + at]
                continue
            for at in range(0, count, _LANES):
                a, b = load(slots, left + at, _LANES), load(slots, right + at, _LANES)
                if operation == _ADD:
                    a = a + b
                elif operation == _SUBTRACT:
                    a = a - b
                elif operation == _MULTIPLY:
                    a = a * b
                elif operation == _DIVIDE:
                    # Infinity must not come back as a plausible 0 through a later division.
                    a = a / b
                    a = a + (a - a)
                else:
                    a = sqrt(a)
                store(slots, own + at, a)
        for result in range(len(results)):
            _copy_finite(slots, results[result] * _BLOCK, out, result * size + start, count)


@inlined
def _copy_finite(
    values: NDArray[np.float32], start: int, out: NDArray[np.float32], to: int, count: int
) -> None:
    at = 0
    while at + _LANES <= count:
        some = load(values, start + at, _LANES)
        store(out, to + at, some + (some - some))
        at += _LANES
    while at < count:
        one = load(values, start + at, 1)
        store(out, to + at, one + (one - one))
        at += 1

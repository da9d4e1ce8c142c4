"""Assemble operators, merging those that can share their work."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from georaster_est.model.operators import (
    Chain,
    Concatenate,
    Kernel,
    Layer,
    Linear,
    Link,
    Median,
    Network,
    Operator,
    Scale,
    Sum,
    Trees,
)
from georaster_est.model.operators.linear import scale as scale


class Tree(NamedTuple):
    """The nodes of one tree or more, with the meanings they have in :class:`Trees`."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray


def forest(
    n_inputs: int, trees: Sequence[Tree], scale: float = 1, bias: np.ndarray | float = 0
) -> Trees:
    sizes = [len(tree.left) for tree in trees]
    feature, threshold, left, right, values = map(np.concatenate, zip(*trees, strict=True))
    is_split, shift = left >= 0, np.repeat(np.cumsum([0, *sizes[:-1]]), sizes)
    left, right = np.where(is_split, left + shift, -1), np.where(is_split, right + shift, -1)
    is_root = np.ones(len(left), bool)
    is_root[left[is_split]] = is_root[right[is_split]] = False
    values = values.reshape(len(left), -1)
    return Trees(
        n_inputs=n_inputs,
        roots=np.flatnonzero(is_root),
        feature=np.where(is_split, feature, 0),
        threshold=np.where(is_split, _rounded_down(threshold), 0),
        left=left,
        right=right,
        values=np.where(is_split[:, None], 0, values),
        scale=scale,
        bias=np.zeros(values.shape[1]) + bias,
    )


def _rounded_down(threshold: np.ndarray) -> np.ndarray:
    """The float32 that splits float32 values as ``threshold`` does."""
    limits = np.finfo(np.float32)
    threshold = np.clip(threshold, limits.min, limits.max)
    nearest = threshold.astype(np.float32)
    return np.where(nearest > threshold, np.nextafter(nearest, limits.min), nearest)


def select(n_inputs: int, columns: ArrayLike) -> Scale:
    """Pick columns by their indexes or by a mask."""
    picked = np.arange(n_inputs)[np.asarray(columns)]
    return Scale(
        n_inputs=n_inputs,
        columns=picked,
        offset=np.zeros(len(picked)),
        divisor=np.ones(len(picked)),
    )


def zero_row(fitted: Any) -> Any:
    """A row of zeros that an estimator accepts, from which its constant terms can be read."""
    row, names = np.zeros((1, fitted.n_features_in_)), getattr(fitted, "feature_names_in_", None)
    return row if names is None else pd.DataFrame(row, columns=names)


def constant(n_inputs: int, values: ArrayLike) -> Linear:
    bias = np.ravel(values)
    return Linear(weights=np.zeros((len(bias), n_inputs)), bias=bias)


def two_classes(logit: Operator) -> Operator:
    """Both probabilities, from the log-odds of the second class."""
    return chain(logit, two_scores(), Link(n_inputs=2, function="softmax"))


def two_scores() -> Linear:
    """A score for each of two classes, from the lead of the second."""
    return Linear(weights=np.array([[0.0], [1.0]]), bias=np.zeros(2))


def hard_vote(operators: Sequence[Operator], weights: ArrayLike | None = None) -> Operator:
    """Each class's share of the classifiers' votes."""
    shares = None if weights is None else np.divide(weights, np.sum(weights))
    votes = [
        chain(operator, Link(n_inputs=operator.n_outputs, function="hardmax"))
        for operator in operators
    ]
    return weighted_sum(votes, shares)


def concatenate(operators: Sequence[Operator]) -> Operator:
    return operators[0] if len(operators) == 1 else Concatenate(parts=list(operators))


def chain(*operators: Operator) -> Operator:
    """Each operator feeding the next."""
    steps: list[Operator] = []
    for step in (step for operator in operators for step in _steps(operator)):
        while steps and (merged := _composed(steps[-1], step)):
            step = merged
            steps.pop()
        steps.append(step)
    return steps[0] if len(steps) == 1 else Chain(parts=steps)


def narrowed(operator: Operator) -> Operator:
    """The same operator, taking only the rows in ``inputs_used()``; or one, if it uses none."""
    used = operator.inputs_used()
    columns = np.zeros(operator.n_inputs, int)
    columns[used] = np.arange(len(used))
    return (
        operator
        if len(used) == operator.n_inputs
        else chain(select(max(len(used), 1), columns), operator)
    )


def _steps(operator: Operator) -> list[Operator]:
    return operator.parts if isinstance(operator, Chain) else [operator]


def _changed(operator: Operator, **fields: object) -> Operator:
    return type(operator).model_validate({**dict(operator), **fields})


def _selects(operator: Scale) -> bool:
    return not operator.offset.any() and bool((operator.divisor == 1).all())


def _as_linear(operator: Scale) -> Linear:
    weights = np.zeros((operator.n_outputs, operator.n_inputs))
    weights[np.arange(operator.n_outputs), operator.columns] = 1 / operator.divisor
    return Linear(weights=weights, bias=-operator.offset / operator.divisor)


def _composed(first: Operator, second: Operator) -> Operator | None:
    """One operator that does the work of both, where there is one."""
    if first.n_outputs != second.n_inputs:
        return None
    match first, second:
        case Scale(), Scale():
            picked = second.columns
            return Scale(
                n_inputs=first.n_inputs,
                columns=first.columns[picked],
                offset=first.offset[picked] + second.offset * first.divisor[picked],
                divisor=first.divisor[picked] * second.divisor,
            )
        case Scale(), Trees() if _selects(first):
            feature = first.columns[np.where(second.left >= 0, second.feature, 0)]
            return _changed(second, n_inputs=first.n_inputs, feature=feature)
        case Scale(), Sum() | Concatenate() | Median() if first.n_outputs > first.n_inputs:
            return _changed(second, parts=[chain(first, operator) for operator in second.parts])
        case Scale(), Network():
            scaling = chain(first, second.scaling) if second.scaling else first
            return _changed(second, scaling=scaling)
        case Link(function="clip"), Network(limits=None) if None not in (first.low, first.high):
            scaling = second.scaling or scale(second.n_inputs)
            ends = np.array([np.full(first.n_inputs, each) for each in (first.low, first.high)])
            limits = (ends[:, scaling.columns] - scaling.offset) / scaling.divisor
            return _changed(second, limits=np.sort(limits, axis=0))
        case Network(), Linear() if second.n_outputs <= first.n_outputs:
            *hidden, last = first.layers
            if last.activation == "identity":
                weights, bias = second.weights @ last.weights, second.weights @ last.bias
                last = Layer(weights=weights, bias=bias + second.bias, activation="identity")
                shortcut = None if first.shortcut is None else second.weights @ first.shortcut
                return _changed(first, layers=[*hidden, last], shortcut=shortcut)
        case Scale(), Linear():
            return _composed(_as_linear(first), second)
        case Linear() | Kernel(), Scale():
            return _composed(first, _as_linear(second))
        case Linear() | Kernel(), Linear() if second.n_outputs <= first.n_outputs:
            weights = second.weights @ first.weights
            return _changed(first, weights=weights, bias=second.weights @ first.bias + second.bias)
        case Trees(), Link(function="hardmax") if len(first.roots) == 1:
            winner = (first.bias + first.scale * first.values).argmax(axis=1)
            votes = np.eye(first.n_outputs)[winner] * (first.left < 0)[:, None]
            return _changed(first, values=votes, scale=1, bias=np.zeros(first.n_outputs))
    return None


def weighted_sum(operators: Sequence[Operator], weights: ArrayLike | None = None) -> Operator:
    """The weighted sum of the operators' outputs; without weights, their mean."""
    factors = np.full(len(operators), 1 / len(operators)) if weights is None else np.ravel(weights)
    groups: list[list[tuple[Operator, float]]] = []
    for operator, weight in zip(operators, factors, strict=True):
        terms = [(operator, weight)]
        if isinstance(operator, Sum):
            terms = list(zip(operator.parts, weight * operator.weights, strict=True))
        for term in (term for term in terms if term[1] != 0):
            group = next((each for each in groups if _alike(each[0][0], term[0])), None)
            if group is None:
                groups.append([term])
            else:
                group.append(term)
    if not groups:
        return constant(operators[0].n_inputs, np.zeros(operators[0].n_outputs))
    fused = [_fused([p for p, _ in group], np.array([w for _, w in group])) for group in groups]
    if len(fused) == 1 and fused[0][1] == 1:
        return fused[0][0]
    return Sum(
        parts=[operator for operator, _ in fused], weights=np.array([weight for _, weight in fused])
    )


def _alike(a: Operator, b: Operator) -> bool:
    """Whether two terms of a sum can be computed as one, at least in part."""
    match a, b:
        case (Trees(), Trees()) | (Linear(), Linear()):
            return True
        case Kernel(), Kernel():
            return all(
                getattr(a, name) == getattr(b, name)
                for name in ("function", "gamma", "degree", "coef0")
            )
        case Chain(), Chain():
            return len(a.parts) > 1 and len(b.parts) > 1 and a.parts[0] == b.parts[0]
    return False


def _fused(operators: list, weights: np.ndarray) -> tuple[Operator, float]:
    """Terms that are alike, as one operator and its weight."""
    first = operators[0]
    if isinstance(first, Chain) and len(operators) > 1:
        tails = [chain(*operator.parts[1:]) for operator in operators]
        return chain(first.parts[0], weighted_sum(tails, weights)), 1
    if not isinstance(first, Linear | Kernel | Trees):
        return first, weights[0]
    terms = list(zip(operators, weights, strict=True))
    bias = weights @ [operator.bias for operator in operators]
    if isinstance(first, Linear):
        return Linear(
            weights=np.tensordot(weights, [operator.weights for operator in operators], 1),
            bias=bias,
        ), 1
    if isinstance(first, Kernel):
        # Models fitted to overlapping folds have most of their points in common.
        stacked = np.concatenate([operator.points for operator in operators])
        points, position = np.unique(stacked, axis=0, return_inverse=True)
        summed = np.zeros((len(points), first.n_outputs))
        np.add.at(summed, position.ravel(), np.concatenate([w * p.weights.T for p, w in terms]))
        return _changed(first, points=points, weights=summed.T, bias=bias), 1
    # Equal weights stay out of the leaves, so that votes remain whole numbers and tie exactly.
    common = max(abs(weight * operator.scale) for operator, weight in terms) or 1
    trees = [
        Tree(p.feature, p.threshold, p.left, p.right, p.values * (weight * p.scale / common))
        for p, weight in terms
    ]
    return forest(first.n_inputs, trees, common, bias), 1

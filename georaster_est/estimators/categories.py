"""A category of many levels as its effect on the target, in place of a column for each level."""

from dataclasses import replace

import numpy as np

from georaster_est.estimators import linear
from georaster_est.estimators.base import Rows
from georaster_est.estimators.functions import (
    ColumnStack,
    Function,
    LinearMap,
    Scaling,
    standardiser,
)

# Trees can take fewer levels one at a time.
_FEWEST_LEVELS = 25
_STANDS_OUT = 3
_FOLDS, _ROUNDS = 5, 3


def level_runs(rows: Rows) -> list[np.ndarray]:
    """The long runs of columns of 0 and 1, in which no row has a second 1."""
    is_flag = ((rows.x == 0) | (rows.x == 1)).all(axis=0)
    runs: list[list[int]] = [[]]
    taken = np.zeros(len(rows), bool)
    for column in np.flatnonzero(is_flag).tolist():
        ones = rows.x[:, column] == 1
        if runs[-1][-1:] != [column - 1] or (taken & ones).any():
            runs.append([])
            taken[:] = False
        runs[-1].append(column)
        taken |= ones
    return [np.array(run) for run in runs if len(run) >= max(_FEWEST_LEVELS, 2 * rows.y.shape[1])]


def as_effects(
    rows: Rows, runs: list[np.ndarray], random: np.random.Generator
) -> tuple[Function, Rows]:
    """The step that puts effects in place of the ``runs``, and the rows to learn from.

    Their effects come from other plots alone, or a learner would trust them too far.
    """
    others = np.setdiff1d(np.arange(rows.x.shape[1]), np.concatenate(runs))
    # A rare level far from the rest would be drawn back to them, so it keeps its own column.
    standing = _standing_out(rows, runs, others)
    others, runs = np.union1d(others, standing), [np.setdiff1d(run, standing) for run in runs]

    def step(known: Rows) -> Function:
        return ColumnStack([*[Scaling(others)] * bool(len(others)), _effects(known, runs, others)])

    whole = step(rows)
    x, folds = whole(rows.x), rows.folds(_FOLDS, random)
    for held in folds == np.unique(folds)[:, None] if folds.any() else ():
        x[held] = step(rows.take(~held))(rows.x[held])
    return whole, replace(rows, x=x)


def _detrended(rows: Rows, columns: np.ndarray) -> np.ndarray:
    if not len(columns):
        return rows.y - rows.mean(rows.y)
    plain = rows.through(standardiser(rows.x, columns))
    return rows.y - linear.ridge(plain, None, 1.0)(plain.x)


def _standing_out(rows: Rows, runs: list[np.ndarray], others: np.ndarray) -> np.ndarray:
    """The levels whose means are further out than the spread of the others explains."""
    levels = np.concatenate(runs)
    left, flags = _detrended(rows, others), rows.x[:, levels]
    sizes = np.maximum(flags.sum(axis=0), 1)[:, None]
    means = flags.T @ left / sizes
    # Half of all normal errors are within 0.67 deviations, whatever a few levels do.
    spreads = np.median(np.abs(means), axis=0) / 0.67
    scores = np.max(np.abs(means) / (np.sqrt(spreads**2 + left.var(axis=0) / sizes) + 1e-300), 1)
    farthest = np.argsort(-scores)[: _FEWEST_LEVELS // 2]
    return levels[farthest[scores[farthest] > _STANDS_OUT]]


def _effects(rows: Rows, runs: list[np.ndarray], others: np.ndarray) -> LinearMap:
    """Each run's random effects, fitted in turn with a linear trend in the ``others``."""
    weights = np.zeros((rows.x.shape[1], len(runs), rows.y.shape[1]))
    left, flags = rows.y, [rows.x[:, run] for run in runs]
    for _ in range(_ROUNDS):
        left = _detrended(replace(rows, y=left), others)
        for number, (run, own) in enumerate(zip(runs, flags, strict=True)):
            left = left + own @ weights[run, number]
            weights[run, number] = _shrunk_means(own, left)
            left = left - own @ weights[run, number]
    return LinearMap(weights.reshape(len(weights), -1), np.zeros(weights[0].size))


def _shrunk_means(flags: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each level's mean, drawn towards 0 by the variances within and between the levels."""
    sizes = flags.sum(axis=0)[:, None]
    means = flags.T @ values / np.maximum(sizes, 1)
    levels, total = np.count_nonzero(sizes), np.mean(values**2, axis=0)
    within = np.sum((values - flags @ means) ** 2, axis=0) / max(len(values) - levels, 1)
    between = np.maximum(total - within, 0.01 * total)
    return means * sizes * between / (sizes * between + within + np.finfo(float).tiny)

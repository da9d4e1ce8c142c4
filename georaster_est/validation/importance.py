"""Permutation importance on held-out rows, with collinear features permuted together."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from georaster_est.validation.scores import Indexes, Numbers

COLLINEAR = 0.8
"""Features form a group where their mean absolute rank correlation reaches this."""
_BATCH_VALUES = 4_000_000


def collinear_groups(values: NDArray[np.floating], categorical: NDArray[np.bool_]) -> list[Indexes]:
    """Group the rows of ``values`` (features, rows). Categorical features stand alone."""
    group = -1 - np.arange(len(values))
    if (~categorical).sum() > 1:
        ranks = rankdata(values[~categorical], axis=1)
        apart = squareform(1 - np.abs(np.corrcoef(ranks)), checks=False).clip(0)
        group[~categorical] = fcluster(linkage(apart, "average"), 1 - COLLINEAR, "distance")
    return [np.flatnonzero(group == number) for number in dict.fromkeys(group)]


def permuted_errors(
    predict: Callable[[NDArray[np.float32]], NDArray[np.floating]],
    inputs: NDArray[np.float32],
    truth: Numbers,
    held_out: Indexes,
    groups: Sequence[Indexes],
    trials: int,
    seed: Sequence[int],
) -> Numbers:
    """The mean squared error on ``held_out`` rows: first as they are, then with each group swapped.

    ``inputs`` is (columns, rows), ``truth`` is (outputs, rows), and ``groups`` hold columns.
    Swapped values come from any row of the table, because a fold may hold one plot only, or one
    station with constant terrain.
    """
    random = np.random.default_rng(seed)
    repeats = max(trials // len(held_out), 1)
    rows = np.tile(random.permutation(held_out)[:trials], repeats)
    donors = np.resize(random.permutation(inputs.shape[1]), len(rows))
    original, swapped = inputs[:, rows], inputs[:, donors]
    changes = [np.empty(0, np.intp), *groups]
    step = max(_BATCH_VALUES // original.size, 1)
    errors = []
    for start in range(0, len(changes), step):
        batch = changes[start : start + step]
        altered = np.repeat(original[:, None], len(batch), axis=1)
        for number, columns in enumerate(batch):
            altered[columns, number] = swapped[columns]
        predicted = predict(altered.reshape(len(inputs), -1))
        wrong = predicted.reshape(len(truth), len(batch), -1) - truth[:, None, rows]
        errors.append(np.square(wrong).sum(axis=0).mean(axis=1))
    return np.concatenate(errors)

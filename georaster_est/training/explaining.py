"""What a report says of the features: importance, selection, correlation and a method's details."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import JsonValue

from georaster_est.core.errors import listing
from georaster_est.core.progress import note
from georaster_est.model.columns import Bands, encode
from georaster_est.model.target import Effect, Importance
from georaster_est.training.samples import Samples
from georaster_est.validation.importance import collinear_groups
from georaster_est.validation.scores import Indexes, Numbers
from georaster_est.validation.structure import at_most

_EFFECTS, _EFFECT_STEPS, _EFFECT_ROWS = 4, 15, 100
_RANKED_ROWS = 20_000


def feature_groups(samples: Samples, categorical: Collection[str]) -> list[list[str]]:
    nominal = np.array([name in categorical for name in samples.features])
    groups = collinear_groups(samples.values[:, at_most(len(samples.rows), _RANKED_ROWS)], nominal)
    return [[samples.features[band] for band in group] for group in groups]


def columns_of(samples: Samples, features: Collection[str]) -> Indexes:
    wanted = set(features)
    return np.flatnonzero([column.feature in wanted for column in samples.columns])


def importances(groups: Sequence[list[str]], errors: Numbers, sizes: Indexes) -> list[Importance]:
    """From each fold's mean squared errors, as ``permuted_errors`` gives them, and its size."""
    pooled = np.sqrt(np.average(errors, axis=0, weights=sizes))
    by_fold = np.sqrt(errors[:, 1:]) - np.sqrt(errors[:, :1])
    spreads = by_fold.std(axis=0) / math.sqrt(max(len(errors) - 1, 1))
    found = [
        Importance(features=group, increase=error - pooled[0], spread=spread)
        for group, error, spread in zip(groups, pooled[1:], spreads, strict=True)
    ]
    return sorted(found, key=lambda each: -each.increase)


def column_weights(samples: Samples, importance: Sequence[Importance], used: set[str]) -> Numbers:
    """Weights for the dissimilarity index. A group of collinear features counts as one."""
    weights: dict[str, float] = {}
    for group in importance:
        members = used.intersection(group.features)
        weights |= {name: max(group.increase, 0) / math.sqrt(len(members)) for name in members}
    if not any(weights.values()):
        weights = dict.fromkeys(used, 1.0)
    return np.array([weights.get(column.feature, 0.0) for column in samples.columns])


def effects(
    samples: Samples,
    importance: Sequence[Importance],
    used: set[str],
    estimates: Callable[[Bands], Bands],
) -> list[Effect]:
    """Partial dependence on a feature of each leading group.

    The rest of its group moves with it, as it does among the rows, because collinear features
    that are set apart make cases that never occur.
    """
    found: list[Effect] = []
    count = len(samples.rows)
    shares = None if samples.weights is None else samples.weights / samples.weights.sum()
    rows = np.arange(count)
    if count > _EFFECT_ROWS:
        rows, shares = np.random.default_rng(0).choice(count, _EFFECT_ROWS, p=shares), None
    for group in importance:
        members = [samples.features.index(name) for name in group.features if name in used]
        if not members or group.increase <= 0 or len(found) == _EFFECTS:
            continue
        bands = samples.values[np.ix_(np.array(members), at_most(count, _RANKED_ROWS))].astype(
            np.float64
        )
        lead = int(np.abs(np.atleast_2d(np.corrcoef(bands))).sum(axis=1).round(6).argmax())
        name = samples.features[members[lead]]
        if name in samples.categories:
            codes, sizes = np.unique(bands[0], return_counts=True)
            steps = np.sort(codes[np.argsort(-sizes, kind="stable")[:_EFFECT_STEPS]])[None]
        else:
            chances = np.linspace(0.025, 0.975, _EFFECT_STEPS)
            steps = np.quantile(bands, chances, axis=1).T
            opposed = (bands - bands.mean(axis=1, keepdims=True)) @ bands[lead] < 0
            steps[opposed] = steps[opposed, ::-1]
            steps = steps[:, np.unique(steps[lead], return_index=True)[1]]
        values = np.tile(samples.values[:, rows], steps.shape[1])
        values[members] = np.repeat(steps, len(rows), axis=1)
        curves = estimates(encode(samples.columns, samples.features, values)).astype(np.float64)
        means = np.average(curves.reshape(len(curves), -1, len(rows)), axis=2, weights=shares)
        if np.isfinite(means).all():
            found.append(Effect(feature=name, values=steps[lead].tolist(), response=means.tolist()))
    return found


def correlations(samples: Samples, categorical: Collection[str]) -> dict[str, float]:
    found, observed = {}, samples.observed
    for name, values in zip(samples.features, samples.values, strict=True):
        band = values.astype(np.float64)
        if name in categorical:
            if not samples.response.classes:
                found[name] = _correlation_ratio(band, observed)
        elif samples.response.classes:
            found[name] = _correlation_ratio(observed, band)
        elif np.ptp(band) > 0:
            found[name] = float(np.corrcoef(band, observed)[0, 1])
    if copies := [name for name, r in found.items() if abs(r) > 0.99999]:
        note(
            f"{listing(copies)} follows '{samples.response.name}' exactly. If it is made from the "
            "target, the scores mean nothing: leave it out with --exclude."
        )
    return found


def _correlation_ratio(classes: Numbers, values: Numbers) -> float:
    _, which = np.unique(classes, return_inverse=True)
    means = np.bincount(which, values) / np.bincount(which)
    return float(means[which].std() / values.std())


def plain(value: Any, names: Sequence[str] = (), key: str = "") -> JsonValue:
    """``value`` as JSON. Numbers under the keys ``selected`` and ``column`` become ``names``."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(inner): plain(item, names, str(inner)) for inner, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, names, key) for item in value]
    if isinstance(value, int) and names and key in ("selected", "column"):
        return names[value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int | str | None):
        return value
    return re.sub(r" at 0x\w+", "", repr(value))  # An address would differ from run to run.

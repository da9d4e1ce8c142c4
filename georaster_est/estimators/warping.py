"""Make features and targets suit smooth learners: bounded, standardised, and no longer skewed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from georaster_est.estimators.base import Rows
from georaster_est.estimators.functions import (
    Clip,
    ColumnStack,
    Composition,
    Function,
    LinearMap,
    LinkFunction,
    Scaling,
    spread,
    standardiser,
    varying,
)

# How far past the training range, as a share of it, a trend is followed.
_REACH = 0.5
# For log(u + shift) of values scaled to [0, 1]: from almost no change to a strong one.
_SHIFTS = np.array([3, 1, 0.3, 0.1, 0.03, 0.01])
# A feature is logged if that takes this much from its skew.
_LEAST_GAIN = 0.55


def _skew(values: np.ndarray) -> np.ndarray:
    standard = (values - values.mean(axis=0)) / spread(values)
    return np.abs(np.mean(standard * standard * standard, axis=0))


def _log_shifts(unit: np.ndarray, least_gain: float) -> np.ndarray:
    """Each column's shift that leaves the least skew; 0 where a logarithm gains too little."""
    unit = unit[:: len(unit) // 2000 + 1]
    skews = np.array([_skew(np.log(unit + shift)) for shift in _SHIFTS])
    return np.where(skews.min(axis=0) < _skew(unit) - least_gain, _SHIFTS[skews.argmin(axis=0)], 0)


def _to_unit(values: np.ndarray) -> Scaling:
    columns = varying(values)
    low, high = (extreme(values[:, columns], axis=0).astype(float) for extreme in (np.min, np.max))
    return Scaling(columns, low, np.where(high > low, high - low, 1))


def warped(fit: Callable[[Rows], Function], rows: Rows, logs: bool) -> Function:
    """Fit on prepared features. With ``logs``, skewed features and targets are logged first."""
    inputs = prepared(rows.x, logs)
    rows = rows.through(inputs)
    return Composition(
        inputs, _on_log_scale(fit, rows) if logs and not rows.has_classes else fit(rows)
    )


def prepared(x: np.ndarray, logs: bool) -> Function:
    """Standardised features, held near their range."""
    unit = _to_unit(x)
    shifts = _log_shifts(unit(x), _LEAST_GAIN) if logs else np.zeros(len(unit.columns))
    plain, skewed = np.flatnonzero(shifts == 0), np.flatnonzero(shifts)
    sides: list[Function] = [Scaling(plain)] if len(plain) else []
    if len(skewed):
        sides.append(Composition(Scaling(skewed, -shifts[skewed]), LinkFunction("log")))
    bounded = Composition(unit, Clip(_lowest(shifts), 1 + _REACH), ColumnStack(sides))
    return Composition(bounded, standardiser(bounded(x)))


def unskewing(x: np.ndarray) -> tuple[Function, Function]:
    """To a scale on which no column is much skewed, and back to values within reach."""
    low, width = x.min(axis=0), np.ptp(x, axis=0)
    divisor = np.where(width > 0, width, 1)
    shifts = _log_shifts((x - low) / divisor, _LEAST_GAIN)
    skewed = np.flatnonzero(shifts)

    def forward(values: np.ndarray) -> np.ndarray:
        unit = (values - low) / divisor
        unit[:, skewed] = np.log(unit[:, skewed] + shifts[skewed])
        return unit

    def back(values: np.ndarray) -> np.ndarray:
        unit = values.copy()
        unit[:, skewed] = np.exp(unit[:, skewed]) - shifts[skewed]
        return low + width * np.clip(unit, _lowest(shifts), 1 + _REACH)

    return forward, back


def _lowest(shifts: np.ndarray) -> np.ndarray:
    return np.where(shifts > 0, np.maximum(-shifts / 4, -_REACH), -_REACH)


def _on_log_scale(fit: Callable[[Rows], Function], rows: Rows) -> Function:
    """Fit the logarithm of a right-skewed quantity, and return to it without losing its mean."""
    unit = _to_unit(rows.y)
    shift = _log_shifts(unit(rows.y), 0.05)[0]
    if not shift:
        return fit(rows)
    shifted = unit(rows.y) + shift
    logs = Clip(np.log(shift) - 5, np.log(1 + _REACH + shift))
    model = Composition(fit(replace(rows, y=np.log(shifted))), logs, LinkFunction("exp"))
    factor = rows.mean(shifted) / rows.mean(model(rows.x))
    return Composition(
        model, LinearMap(np.full((1, 1), factor * unit.divisor), unit.offset - shift * unit.divisor)
    )

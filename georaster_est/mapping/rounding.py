"""Shorter numbers for a map's intervals and dissimilarity, whose files then pack much smaller."""

import numpy as np

from georaster_est.core.jit import kernel
from georaster_est.model.target import Target
from georaster_est.rastermath.feature import Pixels

# The largest step, as a share of the distance from the estimate, or from the threshold.
_END, _INDEX = np.float32(1 / 64), np.float32(1)
_SIZE, _ROOM = np.float32(1 / 128), np.float32(2**23)


def round_layers(targets: list[Target], found: dict[str, Pixels]) -> None:
    """Round in place. No value passes its bounds, its estimate or the index's threshold."""
    estimates, ends, indexes = (
        iter([*found.get(layer, [])]) for layer in ("estimate", "interval", "applicability")
    )
    for target in targets:
        estimate = next(estimates, None)
        if "applicability" in found:
            index, _ = next(indexes), next(indexes)
            _round(index, np.full_like(index, target.threshold), _INDEX, *_ends((None, None)))
        if "interval" in found and target.bands("interval"):
            assert estimate is not None
            for end in (next(ends), next(ends)):
                _round(end, estimate, _END, *_ends(target.bounds))


def _ends(bounds: tuple[float | None, float | None]) -> tuple[np.float32, np.float32]:
    low, high = bounds
    return np.float32(-np.inf if low is None else low), np.float32(np.inf if high is None else high)


@kernel
def _round(
    values: Pixels, fixed: Pixels, share: np.float32, low: np.float32, high: np.float32
) -> None:
    """To a power of two: at most 1/128 of the value, and ``share`` of its way to ``fixed``."""
    for cell in range(len(values)):
        value = values[cell]
        size, way = value * _SIZE, (value - fixed[cell]) * share
        way = way if (way > 0) == (size > 0) else -way
        # Beside a number that is 2**23 times the step, float32 has no room for anything finer.
        large = (way if (way < size) == (size > 0) else size) * _ROOM
        rounded = (value - large) + large
        is_inside = (low < value) & (value < high) & (low <= rounded) & (rounded <= high)
        values[cell] = rounded if is_inside else value

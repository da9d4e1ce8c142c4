"""Shorter numbers for a map's intervals and dissimilarity, whose files then pack much smaller."""

import numpy as np

from georaster_est.core.jit import kernel
from georaster_est.model.target import Target
from georaster_est.rastermath.feature import Pixels

# The largest step, as a share of the distance from the estimate, or from the threshold.
_END, _INDEX = np.float32(1 / 64), np.float32(1)


def round_layers(targets: list[Target], found: dict[str, Pixels]) -> None:
    """Round in place. No value passes its bounds, its estimate or the index's threshold."""
    estimates, ends, indexes = (
        iter(found.get(layer, ())) for layer in ("estimate", "interval", "applicability")
    )
    for target in targets:
        estimate = next(estimates, None)
        if "applicability" in found:
            index, _ = next(indexes), next(indexes)
            _round(index, np.full_like(index, target.threshold), _INDEX, *_ends((None, None)))
        if "interval" in found and target.bands("interval"):
            for end in (next(ends), next(ends)):
                _round(end, estimate, _END, *_ends(target.bounds))


def _ends(bounds: tuple[float | None, float | None]) -> tuple[np.float32, np.float32]:
    low, high = bounds
    return np.float32(-np.inf if low is None else low), np.float32(np.inf if high is None else high)


@kernel
def _round(values: Pixels, fixed: Pixels, share: float, low: float, high: float) -> None:
    """To a power of two: at most 1/128 of the value, and ``share`` of its way to ``fixed``."""
    for cell in range(len(values)):
        value = values[cell]
        most = np.float32(min(abs(value) * np.float32(1 / 128), abs(value - fixed[cell]) * share))
        step = np.int32(most.view(np.int32) & 0x7F800000).view(np.float32)
        rounded = np.rint(value / step) * step
        is_inside = (low < value) & (value < high) & (low <= rounded) & (rounded <= high)
        values[cell] = rounded if is_inside else value

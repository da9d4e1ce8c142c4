"""Measure more of a map's bands in the one pass that totals them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from georaster_est.core.grid import Window
from georaster_est.rastermath.feature import Pixels
from georaster_est.sampling.zonal import Cover


class Surveyor(Protocol):
    def survey(self, window: Window, read: dict[str, Pixels]) -> Callable[[Cover], Any]: ...


def survey(
    surveyors: Mapping[str, Surveyor], names: Sequence[str], window: Window, pixels: Pixels
) -> Callable[[Cover], dict[str, Any]]:
    """Given its first two arguments, a ``zonal.Survey`` of the bands ``names``."""
    read = dict(zip(names, pixels, strict=False))
    measures = {name: each.survey(window, read) for name, each in surveyors.items()}
    return lambda cover: {name: measure(cover) for name, measure in measures.items()}

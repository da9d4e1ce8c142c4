"""Checks of a scene's coverage and units, from a sample of small windows."""

import datetime
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from georaster_est.core.errors import InputError
from georaster_est.core.grid import Grid, Window, parse_crs, reproject_points
from georaster_est.rastermath.composites import is_level
from georaster_est.rastermath.feature import Reducer
from georaster_est.sources.layers import Layers
from georaster_est.sources.source import Source
from georaster_est.sources.stack import Stack
from georaster_est.sources.views.composite import Composite

# Values this many times beyond those of training are in other units, not from other land.
_OTHER_UNITS = 20
_FEW_DATES = 12
_SMALL_SCENE = 2048 * 2048


def patches(extent: Window, count: int, side: int) -> list[Window]:
    """About ``count`` windows of ``side`` pixels, evenly spread."""
    down = min(max(round(math.sqrt(count * extent.height / extent.width)), 1), count, extent.height)
    across = min(max(count // down, 1), extent.width)
    return [
        Window(
            extent.row + extent.height * (2 * row + 1) // (2 * down) - side // 2,
            extent.col + extent.width * (2 * col + 1) // (2 * across) - side // 2,
            side,
            side,
        ).intersect(extent)
        for row in range(down)
        for col in range(across)
    ]


def footprint(
    scene: Layers, names: Sequence[str], extent: Window, crs: str | None
) -> NDArray[np.float64]:
    """The x and y in ``crs`` of regularly spaced places where all these features have a value."""
    if extent.size <= _SMALL_SCENE:
        places = patches(extent, 2000, 1)
        known = np.ones(extent.shape, bool)
        for name in names:
            known &= ~np.isnan(scene.read([name], extent)[0])
        places = [place for place in places if known[place.within(extent)].all()]
    else:
        # Each place costs a block of each file. If 16 from corner to corner have values, any gaps
        # are too small to matter.
        places = patches(extent, 144, 1)
        is_known = functools.cache(lambda place: not np.isnan(scene.read(names, place)).any())
        if not all(map(is_known, _thinned(places, 16))):
            places = list(filter(is_known, places))
    rows, cols = np.array(places or patches(extent, 144, 1))[:, :2].T + 0.5
    target = parse_crs(crs) if crs else None
    return np.column_stack(
        reproject_points(*scene.grid.to_world(rows, cols), scene.grid.crs, target)
    )


def _thinned(lattice: Sequence[Window], count: int) -> list[Window]:
    """About ``count`` of these places, in evenly spaced rows and columns that include the ends."""
    step, kept = math.sqrt(len(lattice) / count), []
    for axis in (0, 1):
        lines = sorted({place[axis] for place in lattice})
        few = np.linspace(0, len(lines) - 1, max(round(len(lines) / step), 2))
        kept.append({lines[round(at)] for at in few})
    return [place for place in lattice if place.row in kept[0] and place.col in kept[1]]


def check_units(stack: Stack, grid: Grid, ranges: Mapping[str, Sequence[float]]) -> None:
    """Refuse a scene in other units than training's minimum, quartiles and maximum suggest."""
    found = {name: stack.find(name) for name in ranges}
    amounts = [
        name
        for name, each in found.items()
        if each.feature.reducer not in (Reducer.MODE, Reducer.CIRCULAR)
        # A trend or a count over time may have any size and sign.
        if all(map(is_level, each.source.plan.statistics)) or each.local in _levels(each.source)
        # Single pixels are not of the size of a spread, a share or a low percentile.
        if not each.feature.needs_area
        or (each.feature.reducer is Reducer.PERCENTILE and each.feature.level >= 50)
    ]
    # A long series is one product, whose single days may well be dry or frozen: they are pooled.
    series = [name for name in amounts if len(found[name].source.dates) > _FEW_DATES]
    scenes = [name for name in amounts if name not in series and found[name].source.grid]
    checks: list[tuple[list[str], Sequence[datetime.date | None], tuple[int, ...]]]
    checks = [(scenes, [date], (2, 16, 150)) for date in stack.dates(scenes)] if scenes else []
    if series:
        dates = stack.dates(series)
        checks.append((series, dates[:: max(len(dates) // 24, 1)], (1, 4)))
    for names, days, counts in checks:
        extent, suspects = stack.extent(names, grid), dict.fromkeys(names, "")
        layers = [stack.scene(names, grid, date) for date in days]
        # A closer look is taken only before refusing, or where the first found no data.
        for count in counts:
            asked = list(suspects)
            seen = [
                scene.read(asked, each).reshape(len(asked), -1)
                for scene in layers
                for each in patches(extent, count, 16)
            ]
            for name, values in zip(asked, np.hstack(seen), strict=True):
                if len(values := values[~np.isnan(values)]):
                    suspects[name] = unit_mismatch(values, ranges[name], found[name].source.dated)
                    if not suspects[name]:
                        del suspects[name]
            if not suspects:
                break
        for name, cause in suspects.items():
            if cause:
                source = found[name].source
                how = (
                    f", as with --set {source.name}.scale=FACTOR (1 undoes training's) or "
                    f"--set {source.name}.offset=VALUE"
                )
                raise InputError(
                    f"{source.label if source.grid else 'The series'} seems to be in other units "
                    f"than the training scene: '{name}' {cause}. Convert it"
                    f"{how if source.grid else ''}, or add --force if the values are right."
                )


def _levels(source: Source) -> set[str]:
    """The features of a composite that are in the units of its scenes."""
    layers = source.product.layers
    while not isinstance(layers, Composite):
        layers = layers.upstream[0]
    return {name for name, each in layers.summaries.items() if is_level(each.statistic)}


def unit_mismatch(
    values: NDArray[np.float32], trained: Sequence[float], dated: bool = False
) -> str:
    """How ``values`` show other units than training's five-number summary; empty if they do not."""
    least, lower, _, upper, most = trained
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    sizes = np.abs(values[values != 0])
    seen = f"runs from {low:.3g} to {high:.3g}, but from {least:.3g} to {most:.3g} in training"
    if len(sizes) < len(values) / 2:
        return ""
    if (least >= 0 and most < 10 and middle < -3) or (upper < -3 and low >= 0 and middle < 3):
        return f"{seen}, as decibels do against linear power"
    pairs = [((least, most), (low, high)), ((low, high), (least, most))]
    if dated and any(-60 < c[0] <= c[1] < 60 and 220 < k[0] <= k[1] < 330 for c, k in pairs):
        return f"{seen}, as kelvins do against degrees Celsius"
    too_large = np.median(sizes) > _OTHER_UNITS * max(abs(least), abs(most)) > 0
    too_small = _OTHER_UNITS * np.quantile(sizes, 0.98) < max(abs(lower), abs(upper))
    return seen if too_large or too_small else ""

"""Running totals of layers under outlines, reading only the windows that they cover."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from georaster_est.core import parallel
from georaster_est.core.errors import InputError
from georaster_est.core.grid import Window
from georaster_est.core.jit import kernel
from georaster_est.rastermath import percentiles, reduction
from georaster_est.rastermath.feature import FRACTION, Feature, Pixels, Reducer
from georaster_est.sampling.coverage import Covering, Indexes, sum_runs
from georaster_est.sampling.partial_cells import shares_with_data
from georaster_est.sampling.spanning import spanning_percentiles
from georaster_est.sources.layers import READ_COST, Layers

Numbers = NDArray[np.float64]
PixelWeights = Callable[[Window], Numbers]
Batch = tuple[int, int, Window, Indexes]
"""Its number, that of its reading, a window, and the plots in that."""

MOST_CLASSES = 1000
# Pixels of cover held at once, however many plots overlap.
_COVER_LIMIT = 2**21


class Cover(NamedTuple):
    """The pixels of a window under some plots."""

    window: Window
    plots: Indexes
    starts: Indexes
    """Where each plot's entries start, and the last ends."""
    pixels: Indexes
    """Flat indexes, in rising order within a plot."""
    weights: Numbers


Survey = Callable[[Window, Pixels], Callable[[Cover], Any]]
"""Takes a window and its layers, and gives what measures each cover of that window."""


@dataclass(frozen=True)
class Totals:
    features: list[Feature]
    covered: Numbers
    """Each plot's weight within the extent, with or without values."""
    sums: Numbers
    """Plots by linearised layers by (valid weight, weighted sum, weighted sum of squares).

    The last is absent if it was not asked for and no feature is a spread."""
    tallies: dict[int, Numbers]
    """For each class layer, rows of plots, codes and weights. A pair may occur several times."""
    ranked: dict[int, Numbers] = field(default_factory=dict)
    """For each layer that is a percentile, its value in each plot."""
    surveyed: list[Any] = field(default_factory=list)
    """What the :data:`Survey` found in each cover."""

    @property
    def weights(self) -> Numbers:
        """Features by plots: the weight that has a value."""
        return self.sums[:, : len(self.features), 0].T

    def values(self, dtype: type = np.float32) -> NDArray[Any]:
        """Features by plots: each feature by its own reducer, NaN without a valid pixel.

        In float32, they are rounded as the cells of a map are.
        """
        spread = reduction.flags(self.features, Reducer.STD, self.sums.shape[1])
        values = reduction.restore(reduction.statistics(self.sums, spread, dtype), self.features)
        for layer, tally in self.tallies.items():
            plots, codes, weights = np.ascontiguousarray(tally[:, tally[0].argsort(kind="stable")])
            edges = np.searchsorted(plots, np.arange(len(self.sums) + 1)).tolist()
            for plot, own in enumerate(map(slice, edges, edges[1:])):
                values[layer, plot] = reduction.mode(codes[own].astype(np.float32), weights[own])
        for layer, found in self.ranked.items():
            values[layer] = found
        return values

    def class_weights(self, layer: int) -> dict[float, NDArray[Any]]:
        """For each code that occurs, its weight in each plot."""
        plots, codes, weights = self.tallies[layer]
        (found, which), count = np.unique(codes, return_inverse=True), len(self.sums)
        table = np.bincount(which * count + plots.astype(int), weights, len(found) * count)
        return dict(zip(found.tolist(), table.reshape(len(found), count), strict=True))


@dataclass(frozen=True)
class Reading:
    """Which features to read from ``layers`` for which plots. All values lie in ``extent``."""

    layers: Layers
    names: Sequence[str]
    extent: Window
    plots: Indexes
    further: int = 0
    """How many more layers a survey holds for each window, which is then smaller."""


def total(
    readings: Sequence[Reading],
    outlines: Covering,
    *,
    description: str,
    workers: int | None = None,
    pixel_weights: PixelWeights | None = None,
    fractions: Layers | None = None,
    survey: Survey | None = None,
    squares: bool = True,
) -> Totals:
    """Totals for all the outlines, from readings of the same features (one a date, say).

    A pixel weighs its covered share, times its ``pixel_weights`` (such as its true area). With
    ``fractions``, only the part of a pixel that had data counts towards the sums. Percentiles
    go by the covered shares alone.
    """
    names = readings[0].names
    features = [readings[0].layers.features[name] for name in names]
    boxes = outlines.boxes()
    windows = (
        (index, *batch)
        for index, reading in enumerate(readings)
        for batch in _batches(reading, boxes)
    )
    batches: list[Batch] = [(number, *each) for number, each in enumerate(windows)]

    moments = 3 if squares or any(each.reducer is Reducer.STD for each in features) else 2
    counted = [layer for layer, each in enumerate(features) if each.reducer is Reducer.MODE]
    levels = {
        layer: (each.level, each.span)
        for layer, each in enumerate(features)
        if each.reducer is Reducer.PERCENTILE
    }

    def job(batch: Batch) -> list[tuple[Indexes, Totals]]:
        _, index, window, plots = batch
        layers = readings[index].layers
        pixels = reduction.linearise(layers.read(names, window), features)
        flat = np.ascontiguousarray(pixels).reshape(len(pixels), -1)
        weights = pixel_weights(window).ravel() if pixel_weights else None
        valid = fractions.read([FRACTION], window.pad(1))[0] if fractions else None
        if valid is not None:
            valid[np.isnan(layers.read(names, window.pad(1))).all(axis=0)] = 0
        measure = survey and survey(window, pixels)
        inside, parts = _clip(boxes[plots], window), []
        chunks = np.flatnonzero(np.diff(np.cumsum(_sizes(inside)) // _COVER_LIMIT)) + 1
        for some, own in zip(np.split(plots, chunks), np.split(inside, chunks), strict=True):
            starts, indexes, shares = outlines.cover(some, own, window)
            ranked = {
                layer: percentiles.in_plots(flat[layer], starts, indexes, shares, *level)
                for layer, level in levels.items()
            }
            scale = 1 if weights is None else weights.take(indexes)
            shares *= scale
            covered = sum_runs(starts, shares)
            if valid is not None:
                shares = shares_with_data(outlines, some, own, window, valid) * scale
            tallies = {
                layer: _tally(flat[layer], some, starts, indexes, shares) for layer in counted
            }
            for layer, tally in tallies.items():
                _check_classes(names[layer], tally)
            sums = np.empty((len(some), len(flat), 3))
            _add_up(flat, starts, indexes, shares, sums)
            surveyed = [measure(Cover(window, some, starts, indexes, shares))] if measure else []
            sums = sums[..., :moments]
            parts.append((some, Totals(features, covered, sums, tallies, ranked, surveyed)))
        return parts

    depth = len(features) + sum(feature.reducer is Reducer.CIRCULAR for feature in features)
    covered, sums = np.zeros(len(outlines)), np.zeros((len(outlines), depth, moments))
    ranked = {layer: np.full(len(outlines), np.nan) for layer in levels}
    pieces = np.bincount(
        np.concatenate([np.empty(0, int), *(each[-1] for each in batches)]), minlength=len(outlines)
    )
    waiting: list[list[tuple[Indexes, Totals]]] = [[] for _ in batches]

    def keep(batch: Batch, found: list[tuple[Indexes, Totals]]) -> None:
        for plots, part in found:
            # Plots in several pieces are added in order, so no rounding depends on the workers.
            split = pieces[plots] > 1
            covered[plots[~split]], sums[plots[~split]] = part.covered[~split], part.sums[~split]
            for layer, values in part.ranked.items():
                ranked[layer][plots] = values
            rest = replace(part, covered=part.covered[split], sums=part.sums[split], ranked={})
            waiting[batch[0]].append((plots[split], rest))

    parallel.for_each(job, batches, keep, description=description, workers=workers)
    parts = [part for found in waiting for part in found]
    for plots, part in parts:
        covered[plots] += part.covered
        sums[plots] += part.sums
    # Percentiles of pieces do not add up, so plots that came in several are read again.
    for reading in readings if levels else ():
        if len(plots := reading.plots[pieces[reading.plots] > 1]):
            own = [names[layer] for layer in levels]
            inside = _clip(boxes[plots], reading.extent)
            again = spanning_percentiles(reading.layers, own, outlines, plots, inside, workers)
            for layer, found in zip(levels, again, strict=True):
                ranked[layer][plots] = found
    tallies = {
        layer: np.hstack([np.empty((3, 0)), *(part.tallies[layer] for _, part in parts)])
        for layer in counted
    }
    for layer, tally in tallies.items():
        _check_classes(names[layer], tally)
    surveyed = [each for _, part in parts for each in part.surveyed]
    return Totals(features, covered, sums, tallies, ranked, surveyed)


def _check_classes(name: str, tally: Numbers) -> None:
    if len(np.unique(tally[1])) > MOST_CLASSES:
        raise InputError(
            f"{name} has over {MOST_CLASSES} classes. If its values are quantities, add "
            "--set NAME.categorical=false."
        )


def _batches(reading: Reading, boxes: Indexes) -> Iterator[tuple[Window, Indexes]]:
    """Windows to read, with the plots in each: together where plots are dense, else one by one."""
    height, width = reading.layers.tile_shape(len(reading.names) + reading.further)
    # Near a pole, a world map's extent may overflow whole numbers.
    inside = _clip(boxes[reading.plots], reading.extent).astype(np.int64)
    hit = _sizes(inside) > 0
    first = inside[hit, :2] // (height, width)
    spans = (inside[hit, 2:] - 1) // (height, width) - first + 1
    # One entry for each tile of each plot, ordered by tile.
    counts = spans.prod(axis=1)
    owners = np.repeat(np.arange(len(counts)), counts)
    places = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    rows, cols = first[owners].T + np.divmod(places, spans[owners, 1])
    order = np.lexsort((cols, rows))
    changes = np.flatnonzero(np.diff(rows[order]) | np.diff(cols[order])) + 1
    members = reading.plots[hit][owners]
    for entries in np.split(order, changes) if len(order) else ():
        top, left = int(rows[entries[0]]) * height, int(cols[entries[0]]) * width
        tile, plots = Window(top, left, height, width).intersect(reading.extent), members[entries]
        own = _clip(boxes[plots], tile)
        together = Window.around(own[:, ::2], own[:, 1::2])
        if together.size <= (_sizes(own) + READ_COST).sum():
            yield together, plots
        else:
            for slot in range(len(plots)):
                yield Window.around(own[slot, ::2], own[slot, 1::2]), plots[slot : slot + 1]


def _clip(boxes: Indexes, window: Window) -> Indexes:
    corner = np.array(window[:2])
    return np.clip(boxes, np.tile(corner, 2), np.tile(corner + window.shape, 2))


def _sizes(boxes: Indexes) -> Indexes:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


@kernel
def _tally(
    plane: Pixels, plots: Indexes, starts: Indexes, indexes: Indexes, shares: Numbers
) -> Numbers:
    """The plot, code and weight of each class in each plot. It stops at too many classes."""
    found = np.empty((3, min(len(indexes), len(plots) * (MOST_CLASSES + 1))))
    count = 0
    for plot in range(len(plots)):
        first, entry, end = count, starts[plot], starts[plot + 1]
        while entry < end and count - first <= MOST_CLASSES:
            code, weight = plane[indexes[entry]], shares[entry]
            entry += 1
            if np.isnan(code):
                continue
            while entry < end and plane[indexes[entry]] == code:
                weight += shares[entry]
                entry += 1
            slot = first
            while slot < count and found[1, slot] != code:
                slot += 1
            if slot == count:
                found[0, slot], found[1, slot], found[2, slot] = plots[plot], code, 0.0
                count += 1
            found[2, slot] += weight
    return found[:, :count].copy()


@kernel
def _add_up(
    pixels: Pixels, starts: Indexes, indexes: Indexes, shares: Numbers, sums: Numbers
) -> None:
    for layer in range(len(pixels)):
        for plot in range(len(starts) - 1):
            weight = total = squares = 0.0
            for entry in range(starts[plot], starts[plot + 1]):
                value, share = pixels[layer, indexes[entry]], shares[entry]
                if not np.isnan(value):
                    weight += share
                    total += share * value
                    squares += share * value * value
            sums[plot, layer, 0], sums[plot, layer, 1] = weight, total
            sums[plot, layer, 2] = squares

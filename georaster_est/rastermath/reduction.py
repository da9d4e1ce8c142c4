"""Combine pixels into one value: the same rules for plots, map cells and resampling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from georaster_est.core.jit import kernel
from georaster_est.core.simd import inlined
from georaster_est.rastermath.feature import Feature, Pixels, Reducer

_NEXT = np.uintp(1)


def linearise(pixels: Pixels, features: Sequence[Feature]) -> Pixels:
    """Layers whose plain mean is meaningful. An angle's cosine is added after the last layer."""
    changed = (Reducer.POWER, Reducer.AMPLITUDE, Reducer.CIRCULAR, Reducer.ABOVE)
    if not any(feature.reducer in changed for feature in features):
        return pixels
    layers, cosines = list(pixels), []
    for index, feature in enumerate(features):
        if feature.reducer is Reducer.POWER:
            layers[index] = np.exp(pixels[index] * np.float32(np.log(10) / 10))
        elif feature.reducer is Reducer.AMPLITUDE:
            layers[index] = np.square(pixels[index])
        elif feature.reducer is Reducer.CIRCULAR:
            turn = pixels[index] * np.float32(2 * np.pi / (feature.wrap[1] - feature.wrap[0]))
            layers[index] = np.sin(turn)
            cosines.append(np.cos(turn))
        elif feature.reducer is Reducer.ABOVE:
            layers[index] = np.maximum(np.sign(pixels[index] - np.float32(feature.level)), 0)
    return np.stack(layers + cosines)


def restore(means: NDArray[Any], features: Sequence[Feature]) -> NDArray[Any]:
    """Undo :func:`linearise` on its layers' means, in place."""
    cosines = iter(means[len(features) :])
    for index, feature in enumerate(features):
        if feature.reducer is Reducer.POWER:
            means[index] = 10 * np.log10(np.maximum(means[index], np.finfo(np.float32).tiny))
        elif feature.reducer is Reducer.AMPLITUDE:
            means[index] = np.sqrt(means[index])
        elif feature.reducer is Reducer.CIRCULAR:
            low, high = feature.wrap
            angle = np.arctan2(means[index], next(cosines), dtype=np.float64)
            means[index] = (angle * (high - low) / (2 * np.pi) - low) % (high - low) + low
    return means[: len(features)]


def flags(features: Sequence[Feature], reducer: Reducer, layers: int) -> NDArray[np.bool_]:
    """Which of the linearised ``layers`` have this reducer."""
    marked = np.zeros(layers, np.bool_)
    marked[: len(features)] = [feature.reducer is reducer for feature in features]
    return marked


@inlined
def _statistic(weight: Any, total: Any, squares: Any, spread: bool) -> Any:
    """The weighted mean, or the population standard deviation, from running sums."""
    mean = total / weight
    return np.sqrt(np.maximum(squares / weight - mean * mean, 0.0)) if spread else mean


def statistics(sums: NDArray[np.float64], is_spread: NDArray[np.bool_], dtype: type) -> Any:
    """Layers by areas, from the running sums of each area and layer. Only spreads need squares."""
    out: NDArray[Any] = np.empty((sums.shape[1], sums.shape[0]), dtype)
    with np.errstate(invalid="ignore", divide="ignore"):
        for layer, spread in enumerate(is_spread):
            own = sums[:, layer].T
            out[layer] = _statistic(own[0], own[1], own[-1], spread)
    return out


@kernel
def mode(classes: NDArray[np.float32], weights: NDArray[np.float64]) -> float:
    """The class with most weight, the smallest on ties; NaN if there is none. Reorders both."""
    distinct = 0
    for index in range(len(classes)):
        value, weight = classes[index], weights[index]
        if np.isnan(value) or weight <= 0:
            continue
        slot = 0
        while slot < distinct and classes[slot] != value:
            slot += 1
        if slot == distinct:
            classes[slot], weights[slot] = value, weight
            distinct += 1
        else:
            weights[slot] += weight
    best, most = np.nan, 0.0
    for slot in range(distinct):
        tied = abs(weights[slot] - most) <= 1e-9 * most
        if (tied and classes[slot] < best) or (not tied and weights[slot] > most):
            best, most = classes[slot], weights[slot]
    return best


def interpolate(
    pixels: Pixels,
    rows: NDArray[np.float64],
    cols: NDArray[np.float64],
    corner: tuple[int, int],
    is_class: NDArray[np.bool_],
    out: Pixels,
) -> None:
    """Bilinear values at positions, from valid neighbours; missing where the pixel under one is.

    ``pixels`` begin at the row and column ``corner``. Positions are at least one pixel inside.
    """
    places, shares = np.empty((2, rows.shape[1]), np.uint32), np.empty((4, rows.shape[1]))
    flat, width = pixels.reshape(len(pixels), -1).astype(np.float64), np.uintp(pixels.shape[2])
    _interpolate(flat, width, rows, cols, *corner, is_class, places, shares, out)


@kernel
def _interpolate(
    pixels: NDArray[np.float64],
    width: np.uintp,
    rows: NDArray[np.float64],
    cols: NDArray[np.float64],
    first_row: int,
    first_col: int,
    is_class: NDArray[np.bool_],
    places: NDArray[np.uint32],
    shares: NDArray[np.float64],
    out: Pixels,
) -> None:
    for row in range(rows.shape[0]):
        # All layers share each position's neighbours and their weights.
        for col in range(rows.shape[1]):
            y, x = rows[row, col] - first_row, cols[row, col] - first_col
            top, left = np.uintp(y - 0.5), np.uintp(x - 0.5)
            down, across = y - 0.5 - top, x - 0.5 - left
            places[0, col], places[1, col] = top * width + left, np.uintp(y) * width + np.uintp(x)
            shares[0, col], shares[1, col] = (1 - down) * (1 - across), (1 - down) * across
            shares[2, col], shares[3, col] = down * (1 - across), down * across
        for layer in range(len(pixels)):
            copied = is_class[layer]
            for col in range(rows.shape[1]):
                above, below = places[0, col], places[0, col] + width
                a, b = pixels[layer, above], pixels[layer, above + _NEXT]
                c, d = pixels[layer, below], pixels[layer, below + _NEXT]
                value = shares[0, col] * a + shares[1, col] * b
                value = value + shares[2, col] * c + shares[3, col] * d
                if copied or value != value:
                    value = pixels[layer, places[1, col]]
                    if value == value and not copied:
                        weight = total = 0.0
                        for corner in range(4):
                            neighbour = (a, b, c, d)[corner]
                            if neighbour == neighbour:
                                weight += shares[corner, col]
                                total += shares[corner, col] * neighbour
                        value = total / weight
                out[layer, row, col] = value


@kernel
def average(
    pixels: Pixels,
    rows: NDArray[np.float64],
    cols: NDArray[np.float64],
    half_height: float,
    half_width: float,
    is_class: NDArray[np.bool_],
    is_spread: NDArray[np.bool_],
    out: Pixels,
) -> None:
    """Reduce the valid pixels in a box around each position, weighted by the area inside it.

    Every box lies inside ``pixels``.
    """
    sums = np.empty((3, pixels.shape[2]))
    for layer in range(len(pixels)):
        plane, spread = pixels[layer], is_spread[layer]
        for row in range(rows.shape[0]):
            # Boxes in a level row share their sums down the columns, made in long vector loops.
            level = rows[row].min() == rows[row].max()
            for col in range(rows.shape[1]):
                top, bottom = rows[row, col] - half_height, rows[row, col] + half_height
                left, right = cols[row, col] - half_width, cols[row, col] + half_width
                if is_class[layer]:
                    out[layer, row, col] = _mode_in_box(plane, top, bottom, left, right)
                    continue
                first, last = int(left), int(np.ceil(right))
                if not level:
                    _sum_columns(plane, top, bottom, first, last, spread, sums)
                elif col == 0:
                    _sum_columns(plane, top, bottom, 0, plane.shape[1], spread, sums)
                weight = total = squares = 0.0
                for x in range(first, last):
                    share, at = _overlap(x, left, right), np.uintp(x)
                    weight += share * sums[0, at]
                    total += share * sums[1, at]
                    squares += share * sums[2, at]
                out[layer, row, col] = _statistic(weight, total, squares, spread)


@kernel
def _overlap(pixel: int, start: float, end: float) -> float:
    return min(pixel + 1, end) - max(pixel, start)


@kernel
def _sum_columns(
    plane: Pixels,
    top: float,
    bottom: float,
    first: int,
    last: int,
    spread: bool,
    sums: NDArray[np.float64],
) -> None:
    """The running sums of each of these columns, between two heights."""
    weights, totals, squares = sums[0, first:last], sums[1, first:last], sums[2, first:last]
    for x in range(len(weights)):
        weights[x] = totals[x] = squares[x] = 0
    for y in range(int(top), int(np.ceil(bottom))):
        share, line = _overlap(y, top, bottom), plane[y, first:last]
        for x in range(len(line)):
            valid = not np.isnan(line[x])
            weights[x] += share if valid else 0.0
            totals[x] += share * line[x] if valid else 0.0
        if spread:
            for x in range(len(line)):
                squares[x] += 0.0 if np.isnan(line[x]) else share * line[x] * line[x]


@kernel
def _mode_in_box(plane: Pixels, top: float, bottom: float, left: float, right: float) -> float:
    rows, cols = range(int(top), int(np.ceil(bottom))), range(int(left), int(np.ceil(right)))
    classes, shares = np.empty(len(rows) * len(cols), np.float32), np.empty(len(rows) * len(cols))
    slot = 0
    for y in rows:
        for x in cols:
            classes[slot] = plane[y, x]
            shares[slot] = _overlap(y, top, bottom) * _overlap(x, left, right)
            slot += 1
    return mode(classes, shares)

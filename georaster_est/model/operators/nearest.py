"""The distance to the nearest training row, on which the dissimilarity index rests."""

from typing import Any, Literal, NamedTuple

import numpy as np

from georaster_est.core.jit import kernel
from georaster_est.core.simd import LANES, any_lane, full, inlined, load, sqrt, store, where
from georaster_est.model.arrays import Doubles1, Doubles2
from georaster_est.model.operators.base import BaseOperator, require
from georaster_est.model.operators.blocks import (
    ROWS,
    aligned,
    padded,
    products,
    squared_distances,
    store_rows,
)

_AXIS_ITERATIONS = 10
# With fewer points, sorting the pixels takes longer than it saves.
_LEAST_SORTED = 3 * LANES
# Axes that hold less of the points' variance rule out too few of them.
_LEAST_SHARE = 0.6
_SLICE_VALUES = 2**19
# Each byte with a zero between its bits. Two of these, interleaved, run along a Z-order curve.
_SPACED = np.array([int(f"{byte:b}", 4) for byte in range(256)], np.uint16)


class _Search(NamedTuple):
    """The points in strips across their longest axis, each sorted along the second."""

    points: np.ndarray
    axes: np.ndarray
    """The first principal axes. A distance along them is never more than the whole distance."""
    along: np.ndarray
    """Each point's place on those of them that are worth a test."""
    ends: np.ndarray
    """On the longest axis: the lowest place from each point on, and the highest up to it."""


class Nearest(BaseOperator):
    """The least Euclidean distance from ``x * factors`` to a row of ``points * factors``."""

    kind: Literal["nearest"] = "nearest"
    points: Doubles2
    factors: Doubles1

    @property
    def n_inputs(self) -> int:
        return len(self.factors)

    @property
    def n_outputs(self) -> int:
        return 1

    def _check(self) -> None:
        require(len(self.points) and self.points.shape[1] == self.n_inputs, "the shapes differ")

    def inputs_for(self, outputs: np.ndarray) -> np.ndarray:
        return (self.factors != 0) & outputs.any()

    def _prepare(self) -> tuple[tuple, _Search, float]:
        columns = np.flatnonzero(self.factors)
        centre, factors = self.points[:, columns].mean(axis=0), self.factors[columns]
        points = padded((self.points[:, columns] - centre) * factors, np.float32)
        extent = np.linalg.norm(points, axis=1).max()
        return (columns, centre, factors), _arranged(points), extent

    def _fill(self, x: np.ndarray, out: np.ndarray) -> None:
        (columns, centre, factors), search, extent = self._prepared()
        points, axes, along, ends = search
        slack = np.float32(1e-4 * extent) ** 2
        width, step = len(columns), _SLICE_VALUES // (self.n_inputs + 8)
        blocks = aligned((2, max(width, len(axes)), LANES), np.float32)
        for start in range(0, x.shape[1], step):
            found = out[0, start : start + step]
            pixels = np.empty((len(found), width), np.float32)
            _read_rows(x, start, columns, centre, factors, pixels)
            # Two inputs have no axes to test: they are places, and a map's cells come in order.
            if along.size and len(points) >= _LEAST_SORTED:
                order = _near_together(pixels @ axes[:2].T, extent)
            else:
                order = np.arange(len(pixels))
            _nearest(pixels, order, points, axes, along, ends, slack, blocks, found)


def _arranged(points: np.ndarray) -> _Search:
    """It only guides the search, never its result."""
    tested = min(points.shape[1] // 3, max(points.shape[1] // 32, 1) * ROWS)
    axes = np.zeros((max(tested, ROWS), points.shape[1]), np.float32)
    found: np.ndarray = np.random.default_rng(0).normal(size=axes.shape[::-1])
    for _ in range(_AXIS_ITERATIONS):
        found = np.linalg.qr(points.T @ (points @ found))[0]
    axes[: found.shape[1]] = found.T
    along = points @ axes.T
    if np.sum(along[:, :tested] ** 2) <= _LEAST_SHARE * np.sum(points**2):
        tested = 0
    # So that the points that are tried together fill a square.
    shape = along[:, 1].std() / (along[:, 0].std() or 1) if tested else 0
    strip = ROWS * max(int(np.sqrt(np.fmin(shape, 1) * len(points) / ROWS)), 1)
    order = np.lexsort([along[:, 1], along[:, 0].argsort().argsort() // strip])
    first = along[order, 0]
    ends = np.array([np.minimum.accumulate(first[::-1])[::-1], np.maximum.accumulate(first)])
    return _Search(points[order], axes, along[order, :tested].copy(), ends)


def _near_together(places: np.ndarray, extent: float) -> np.ndarray:
    """An order in which pixels that need the same points share a block."""
    cells = _SPACED.take((places * (128 / extent) + 128).astype(np.intp), mode="clip")
    return np.argsort(2 * cells[:, 0] + cells[:, 1], kind="stable")


@kernel
def _read_rows(
    x: np.ndarray,
    first: int,
    columns: np.ndarray,
    centre: np.ndarray,
    factors: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """A row for each pixel, so that they are quick to fetch in any order."""
    for start in range(0, len(pixels), 64):
        for row in range(len(columns)):
            column, shift, factor = np.uintp(columns[row]), centre[row], factors[row]
            for at in range(start, min(start + 64, len(pixels))):
                pixels[np.uintp(at), row] = (x[column, np.uintp(first + at)] - shift) * factor


@kernel
def _nearest(
    pixels: np.ndarray,
    order: np.ndarray,
    points: np.ndarray,
    axes: np.ndarray,
    along: np.ndarray,
    ends: np.ndarray,
    slack: np.float32,
    blocks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Search both ways from the last block's best points, while one could be nearer to a pixel."""
    block, projected, best = blocks[0], blocks[1], 0
    for start in range(0, len(order), LANES):
        count = min(LANES, len(order) - start)
        for lane in range(count):
            at = np.uintp(order[start + lane])
            for row in range(pixels.shape[1]):
                block[row, lane] = pixels[at, row]
        for first in range(0, len(axes), ROWS):
            store_rows(projected, first, products(axes, first, block))
        place = load(projected, 0, LANES)
        least = reach = full(block, LANES, np.inf)
        origin = best
        for down in range(2):
            sign = 1 - 2 * down
            for first in range(origin - down * ROWS, -1 if down else len(points), sign * ROWS):
                gap = (ends[down, np.uintp(first + down * (ROWS - 1))] - place) * sign
                gap = where(gap < 0, 0, gap)
                if not any_lane(gap * gap < reach):
                    break
                if any_lane(_least(squared_distances(along, first, projected)) < reach):
                    found = _least(squared_distances(points, first, block))
                    best = first if any_lane(found < least) else best
                    least = where(found < least, found, least)
                    # Safely past the nearest so far, whatever the rounding.
                    reach = least * 1.01 + slack
        store(projected, 0, sqrt(least))
        for lane in range(count):
            out[order[start + lane]] = projected[0, lane]


@inlined
def _least(found: tuple) -> Any:
    a, b, c, d = found
    a, c = where(a < b, a, b), where(c < d, c, d)
    return where(a < c, a, c)

"""The distance to the nearest training row, on which the dissimilarity index rests."""

from typing import Literal

import numpy as np

from georaster_est.core.jit import kernel
from georaster_est.core.simd import LANES, any_lane, full, load, sqrt, store, where
from georaster_est.model.arrays import Doubles1, Doubles2
from georaster_est.model.operators.base import BaseOperator, require
from georaster_est.model.operators.blocks import (
    ROWS,
    aligned,
    padded,
    read_block,
    squared_distances,
    write_block,
)
from georaster_est.model.operators.linear import Linear

_AXIS_ITERATIONS = 10
# With fewer points, trying them all is quicker than sorting the pixels.
_LEAST_SORTED = 400
_SLICE = 4096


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

    def _prepare(self) -> tuple[Linear, tuple, float]:
        """Sort the points along their longest axis. It only guides the search, never its result."""
        columns = np.flatnonzero(self.factors)
        centre, factors = self.points[:, columns].mean(axis=0), self.factors[columns]
        points = (self.points[:, columns] - centre) * factors
        axis = points[np.linalg.norm(points, axis=1).argmax()]
        for _ in range(_AXIS_ITERATIONS):
            axis = np.nan_to_num(points @ axis @ points)
            axis /= np.linalg.norm(axis) or 1
        weights = np.zeros((1, self.n_inputs))
        weights[0, columns] = axis * factors
        along = Linear.model_construct(weights=weights, bias=-weights[:, columns] @ centre)
        points = padded(points, np.float32)
        points = points[np.argsort(points @ axis)]
        slack = 1e-5 * float(np.linalg.norm(points, axis=1).max())
        return along, (columns, centre, factors, points, points @ axis), slack

    def _fill(self, x: np.ndarray, out: np.ndarray) -> None:
        along, packed, slack = self._prepared()
        block = aligned((self.n_inputs, LANES), np.float32)
        if self.n_inputs == 2 and self.factors.all() and x.size:
            # Such inputs are places, and a block of a map's cells lies close together as it is.
            places = np.pad(along.weights[0] @ x + along.bias, (0, LANES), "edge")
            _nearest(x, places.astype(np.float32), packed, slack, block, out)
            return
        if len(self.points) < _LEAST_SORTED:
            _nearest(x, np.zeros(LANES, np.float32), packed, np.inf, block, out)
            return
        for start in range(0, x.shape[1], _SLICE):
            # Pixels that are close along the axis need the same points, so they share a block.
            pixels = np.ascontiguousarray(x[:, start : start + _SLICE])
            places = along.evaluate(pixels)[0]
            order = np.argsort(places)
            found = np.empty((1, len(order)), np.float32)
            places = np.pad(places[order], (0, LANES), "edge")
            _nearest(pixels.take(order, axis=1), places, packed, slack, block, found)
            out[0, start + order] = found[0]


@kernel
def _nearest(
    x: np.ndarray,
    places: np.ndarray,
    packed: tuple[np.ndarray, ...],
    slack: float,
    block: np.ndarray,
    out: np.ndarray,
) -> None:
    """Search outwards along the axis both ways, while a point there could be nearer to a pixel."""
    columns, centre, factors, points, point_places = packed
    middle = 0
    for start in range(0, x.shape[1], LANES):
        read_block(x, start, columns, centre, factors, block)
        first_place = min(start, len(places) - LANES)
        place = load(places, first_place, LANES)
        centred = places[first_place + LANES // 2]
        while middle + ROWS < len(points) and point_places[middle] < centred:
            middle += ROWS
        while middle > 0 and point_places[middle - ROWS] > centred:
            middle -= ROWS
        least = full(block, LANES, np.inf)
        up, down, goes_up = middle, middle - 1, False
        while up < len(points) or down >= 0:
            goes_up = down < 0 or (up < len(points) and not goes_up)
            gap = point_places[up] - place if goes_up else place - point_places[down]
            gap = gap * 0.999 - slack  # Safely short of the true gap, whatever the rounding.
            gap = where(gap < 0, 0, gap)
            if not any_lane(gap * gap < least):
                up, down = (len(points), down) if goes_up else (up, -1)
                continue
            a, b, c, d = squared_distances(points, up if goes_up else down + 1 - ROWS, block)
            up, down = (up + ROWS, down) if goes_up else (up, down - ROWS)
            a, c = where(a < b, a, b), where(c < d, c, d)
            a = where(a < c, a, c)
            least = where(a < least, a, least)
        store(block, 0, sqrt(least))
        write_block(block, start, out)

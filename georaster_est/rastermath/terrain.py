"""The shape of the ground, from each height and its eight neighbours."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from georaster_est.core.geodesy import scale
from georaster_est.core.grid import Grid, Window
from georaster_est.core.jit import kernel
from georaster_est.core.simd import full, inlined, load, sqrt, store, where
from georaster_est.rastermath.feature import Derivation, Feature, Pixels, Reducer

Geometry = NDArray[np.float32]
"""(7, rows, columns or 1): four factors from Horn's sums to the gradient east and north, and three
from the second differences along rows, columns and diagonals to the curvature."""

_terrain = partial(Feature, scale_dependent=True)
FEATURES = (
    _terrain("slope", unit="degree", description="Steepness, by Horn's method"),
    _terrain(
        "aspect",
        Reducer.CIRCULAR,
        (0.0, 360.0),
        unit="degree",
        description="The downhill direction, clockwise from north",
    ),
    _terrain("northness", description="The cosine of aspect; 0 on flat ground"),
    _terrain("eastness", description="The sine of aspect; 0 on flat ground"),
    _terrain("curvature", unit="1/100 m", description="Positive on ridges, negative in hollows"),
    _terrain("tpi", unit="m", description="Height above the mean of the neighbours"),
    _terrain("tri", unit="m", description="Riley's terrain ruggedness index"),
    _terrain("roughness", unit="m", description="The range of heights in 3 x 3 pixels"),
    _terrain("hillshade", description="Light from the north-west at 45 degrees, 1 to 255"),
)
_NAMES = [feature.name for feature in FEATURES]
_SLOPE, _ASPECT, _NORTHNESS, _EASTNESS, _CURVATURE, _TPI, _TRI, _ROUGHNESS, _HILLSHADE = range(9)

_LANES = 16
_ZERO, _ONE = np.float32(0), np.float32(1)


def derivation(band: str, metres: float, *, on_ground: bool) -> Derivation:
    """Terrain from ``band``, whose unit of height is this many ``metres``.

    Distances and north are measured ``on_ground``, or else taken as the CRS states them.
    """
    geometry = _ground_geometry if on_ground else _stated_geometry
    return Derivation(FEATURES, (band,), partial(_compute, metres, geometry), halo=1)


def _compute(
    metres: float,
    geometry: Callable[[Grid, Window], Geometry],
    heights: Pixels,
    wanted: Sequence[str],
    grid: Grid,
    window: Window,
) -> Pixels:
    factors = np.ascontiguousarray(geometry(grid, window))
    spare = max(_LANES - window.width, 0)
    if spare:
        heights = _widened(heights, spare)
    if factors.shape[2] == 1:
        factors = factors.repeat(_LANES, axis=2)
    elif spare:
        factors = _widened(factors, spare)
    out = np.empty((len(wanted), window.height, window.width + spare), np.float32)
    measures = np.array([_NAMES.index(name) for name in wanted], np.int64)
    _measure(np.ascontiguousarray(heights[0]), np.float32(metres), factors, measures, out)
    return np.ascontiguousarray(out[:, :, : window.width])


def _widened(planes: Pixels, columns: int) -> Pixels:
    return np.concatenate([planes, np.zeros((*planes.shape[:2], columns), np.float32)], axis=2)


def _stated_geometry(grid: Grid, window: Window) -> Geometry:
    across, down = scale.stated_steps(grid, np.arange(window.row, window.row + window.height))
    # Degrees east and north differ in length, which bends the axes of a rotated grid.
    middle = grid.to_world(np.array(grid.height / 2), np.array(grid.width / 2))
    unit_grid = replace(grid, transform=Affine.translation(0, float(middle[1]) - 0.5))
    step = grid.transform
    axes = np.array([[step.a, step.d], [step.b, step.e]])
    axes *= np.concatenate(scale.stated_steps(unit_grid, np.array([0])))
    east, north = np.linalg.inv(axes / np.hypot(*axes.T)[:, None]) / 8
    gradient = (east[0] / across, east[1] / down, north[0] / across, north[1] / down)
    curvature = (-100 / across**2, -100 / down**2, 0 * down)
    return np.array([*gradient, *curvature], np.float32)[:, :, None]


def _ground_geometry(grid: Grid, window: Window) -> Geometry:
    frames = np.array(scale.pixel_frames(grid, window), np.float32)
    geometry = np.empty((7, *frames.shape[1:]), np.float32)
    _from_frames(frames.reshape(5, -1), geometry.reshape(7, -1))
    return geometry


@kernel
def _from_frames(frames: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    for at in range(out.shape[1]):
        across, down_along, down_left, along, left = frames[:, at]
        length = math.sqrt(along * along + left * left)
        along, left = (along / length, left / length) if length > 0 else (_ZERO, _ONE)
        # The gradient along the row takes the rise per column; that to its left takes both rises.
        direct, per_row = _ONE / across, _ONE / down_left
        per_col = -down_along * direct * per_row
        out[0, at], out[1, at] = (left * direct - along * per_col) / 8, -along * per_row / 8
        out[2, at], out[3, at] = (along * direct + left * per_col) / 8, left * per_row / 8
        out[4, at] = -100 * (direct * direct + per_col * per_col)
        out[5, at], out[6, at] = -100 * per_row * per_row, -50 * per_col * per_row


@kernel
def _measure(
    heights: NDArray[np.float32],
    metres: np.float32,
    geometry: Geometry,
    measures: NDArray[np.int64],
    out: Pixels,
) -> None:
    """Rows are at least a vector wide. ``geometry`` has all their columns, or one vector's."""
    _, height, width = out.shape
    line, plane, zero = width + 2, height * geometry.shape[2], full(out, _LANES, 0)
    for row in range(height):
        for start in range(0, width, _LANES):
            col = start if start + _LANES <= width else width - _LANES
            at = (row + 1) * line + col + 1
            own = row * geometry.shape[2] + (col if geometry.shape[2] == width else 0)
            right, left = _rises(heights, at, 1, metres, zero)
            down, up = _rises(heights, at, line, metres, zero)
            down_right, up_left = _rises(heights, at, line + 1, metres, down + right)
            down_left, up_right = _rises(heights, at, line - 1, metres, down - right)
            falling, climbing = down_right - up_left, up_right - down_left
            along_row = 2 * (right - left) + falling + climbing
            along_col = 2 * (down - up) + falling - climbing
            east = along_row * load(geometry, own, _LANES)
            east = east + along_col * load(geometry, own + plane, _LANES)
            north = along_row * load(geometry, own + 2 * plane, _LANES)
            north = north + along_col * load(geometry, own + 3 * plane, _LANES)
            rises = right, left, down, up, down_right, up_left, down_left, up_right
            centre = load(heights, at, _LANES)
            for slot in range(len(measures)):
                measure, value = measures[slot], zero
                if measure == _CURVATURE:
                    twist = down_right + up_left - (down_left + up_right)
                    value = (right + left) * load(geometry, own + 4 * plane, _LANES)
                    value = value + (down + up) * load(geometry, own + 5 * plane, _LANES)
                    value = value + twist * load(geometry, own + 6 * plane, _LANES)
                elif _TPI <= measure <= _ROUGHNESS:
                    value = _from_rises(measure, rises, zero)
                else:
                    value = _from_gradient(measure, east, north, zero)
                store(out, (slot * height + row) * width + col, value + (centre - centre))


@inlined
def _rises(heights: Pixels, at: int, step: int, metres: np.float32, plane: Any) -> tuple[Any, Any]:
    """How far two opposite neighbours are above the centre.

    A missing one continues the line from the other. If both are missing, they lie on ``plane``.
    """
    centre = load(heights, at, _LANES)
    ahead = (load(heights, at + step, _LANES) - centre) * metres
    behind = (load(heights, at - step, _LANES) - centre) * metres
    ahead = where(ahead == ahead, ahead, where(behind == behind, 0 - behind, plane))
    return ahead, where(behind == behind, behind, 0 - ahead)


@inlined
def _from_rises(measure: int, rises: Any, zero: Any) -> Any:
    total = low = high = zero
    if measure == _ROUGHNESS:
        for rise in rises:
            low, high = where(rise < low, rise, low), where(rise > high, rise, high)
        return high - low
    for rise in rises:
        total = total - rise if measure == _TPI else total + rise * rise
    return total / 8 if measure == _TPI else sqrt(total)


@inlined
def _from_gradient(measure: int, east: Any, north: Any, zero: Any) -> Any:
    if measure == _HILLSHADE:
        light = (0.5**0.5 + (east - north) / 2) / sqrt(1 + east * east + north * north)
        return 1 + 254 * where(light > 0, light, 0)
    if measure == _ASPECT:
        angle = _degrees(where(east < 0, 0 - east, east), where(north < 0, 0 - north, north))
        angle = where(north > 0, 180 - angle, angle)
        angle = where(east > 0, 360 - angle, angle)
        # Flat ground gave NaN, and gets 0.
        return where(angle < 360, angle, 0)
    steepness = sqrt(east * east + north * north)
    if measure == _SLOPE:
        return _degrees(steepness, zero + 1)
    return where(steepness > 0, (0 - (north if measure == _NORTHNESS else east)) / steepness, 0)


@inlined
def _degrees(opposite: Any, adjacent: Any) -> Any:
    """An angle of a right triangle. Unlike the library's arctangent, this runs on vectors."""
    # The tangent of a quarter of the angle is below 0.42, where the series converges quickly.
    half = adjacent + sqrt(opposite * opposite + adjacent * adjacent)
    tangent = opposite / (half + sqrt(opposite * opposite + half * half))
    square = tangent * tangent
    series = 1 / 13 - square * (1 / 15)
    for power in range(11, 0, -2):
        series = 1 / power - square * series
    return 720 / math.pi * tangent * series

"""From a map, its plots and its zones to each zone's expected figure and interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from georaster_est.areas import model_based
from georaster_est.areas.blocks import Blocks, Division
from georaster_est.areas.correlation import MOST_PLOTS, Correlation, variogram
from georaster_est.areas.drift import Moments
from georaster_est.areas.map_errors import fitted_values, map_errors, shared_error
from georaster_est.areas.metres import Metres
from georaster_est.areas.model_based import Errors, Residuals
from georaster_est.areas.quantities import Amounts, Chances, Estimate, Quantity
from georaster_est.core.grid import Window
from georaster_est.mapping.matching import Match
from georaster_est.rastermath.feature import Pixels
from georaster_est.sampling.coverage import Indexes
from georaster_est.sampling.points import pixels_at
from georaster_est.sampling.zonal import Cover
from georaster_est.sources.layers import Cropped, Layers
from georaster_est.sources.scene_checks import patches
from georaster_est.validation.scores import Numbers, effective_size

_PATCHES, _PATCH_SIDE, _OVERVIEW_SIDE = 4, 256, 256
# Samples often favour hot spots, and without features little shows it. This is in log odds.
_UNSEEN_TILT = 0.3


class Found(NamedTuple):
    estimate: Estimate
    outside: Numbers | None
    """Each zone's share outside the area of applicability."""


@dataclass(frozen=True)
class Inference:
    """For one quantity. ``survey`` rides on the pass that totals the zones; then ``estimate``."""

    quantity: Quantity
    boxes: Indexes
    """Of the zones."""
    match: Match
    dissimilarity: Layers | None = None
    by_chance: bool = False
    """Whether the plots are known to be a probability sample."""

    @property
    def own_scene(self) -> bool:
        return self.match.kind == "own"

    @property
    def _interpolated(self) -> bool:
        evidence = self.quantity.evidence
        return evidence.spatial and evidence.held_out.trend is None

    @cached_property
    def at_plots(self) -> Numbers:
        """(plots, quantities): the map's values there, NaN off the map."""
        quantity, known = self.quantity, self.match.values
        if isinstance(quantity, Amounts):
            return known[:, None]
        rows, cols = np.where(np.isnan(known), np.nan, self.metres.cells.T)
        pixels = pixels_at(quantity.layers, quantity.names, rows, cols)
        return quantity.values(pixels).T.astype(np.float64)

    @cached_property
    def metres(self) -> Metres:
        return Metres.of(self.quantity.evidence, self.quantity.layers.grid)

    @cached_property
    def _rows(self) -> Indexes:
        """One row for each place: a station's many dates are not as many plots."""
        xy = self.metres.plots
        rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(xy).all(axis=1)))
        # The row of the map's own date comes first.
        rows = rows[np.argsort(np.isnan(self.match.values[rows]), kind="stable")]
        return np.sort(rows[np.unique(xy[rows] @ [1, 1j], return_index=True)[1]])

    @cached_property
    def _division(self) -> Division:
        """Blocks are about half as wide as the plots are apart."""
        grid = self.quantity.layers.grid
        apart = self.metres.extent / np.sqrt(min(len(self._rows), MOST_PLOTS)) / grid.pixel_size
        return Division.of(self.boxes, grid.window, max(apart / 2, 8))

    def survey(self, window: Window, read: dict[str, Pixels]) -> Callable[[Cover], Numbers]:
        """``read`` holds the map's own bands in this window."""
        quantity = self.quantity
        if read.keys() >= {*quantity.names}:
            pixels = np.stack([read[name] for name in quantity.names])
        else:
            pixels = quantity.layers.read(quantity.names, window)
        values = quantity.values(pixels)
        count = len(values)
        planes = np.empty((3 * count + 2 * bool(self.dissimilarity), *window.shape), np.float32)
        planes[:count], planes[count : 2 * count] = values, quantity.spread(values)
        np.square(planes[count : 2 * count], out=planes[2 * count : 3 * count])
        if self.dissimilarity:
            index = self.dissimilarity.read(list(self.dissimilarity.features), window)[0]
            np.greater(self._beyond(index, planes[-1]), 1e-6, out=planes[-2])
        return lambda cover: self._division.moments(cover, planes)

    def estimate(self, surveyed: Sequence[Numbers], own: Numbers | None = None) -> Found:
        """For each zone, then for all together. Values of ``own`` replace the map's."""
        quantity, count = self.quantity, len(self.quantity.labels)
        blocks = Blocks.of(surveyed, len(self.boxes), 3 * count + 2 * bool(self.dissimilarity))
        areas = blocks.zone_areas
        means = (blocks.sums / np.where(areas > 0, areas, np.nan)).T
        moments = Moments(*np.split(means[:, : 3 * count], 3, axis=1))
        if own is not None:
            np.copyto(moments.value, own, where=~np.isnan(own))
        plots, grain = self._residuals(), self._grain()
        errors = model_based.zone_errors(self.metres.supports(blocks), moments, plots, grain)
        errors = self._with_selection(errors, moments, plots, grain)
        unknown = np.square(shared_error(quantity.evidence, moments.value))
        if self.dissimilarity:
            # Twice as far out as the threshold, the model knows no more than the plots' range.
            held = quantity.evidence.held_out.dissimilarity
            untested = means[:, -1:] - (0 if held is None else self._beyond(held).mean())
            unknown += np.square(untested.clip(0) * quantity.plots.observed.std(axis=0))
        if not self.own_scene and len(moved := self._moved()):
            # The plots cannot tell a change on the ground from one in the images.
            unknown += np.square(moved.mean(axis=0))
        outside = means[:, -2] if self.dissimilarity else None
        return Found(quantity.estimate(moments.value, errors.plus(0, unknown)), outside)

    def _beyond(self, index: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """From 0 inside the area of applicability to 1 at twice its threshold."""
        out = np.divide(index, np.float32(self.quantity.evidence.threshold or 1), out=out)
        out -= 1
        return np.minimum(np.fmax(out, 0, out=out), 1, out=out)

    def _moved(self) -> Numbers:
        moved = self.at_plots - self.quantity.plots.predicted
        return moved[~np.isnan(moved[:, 0])]

    def _residuals(self) -> Residuals:
        quantity, rows = self.quantity, self._rows
        plots = quantity.plots
        observed, predicted = plots.observed[rows], plots.predicted[rows]
        if not self.own_scene:
            mapped = predicted
        elif isinstance(quantity, Amounts):
            mapped = fitted_values(quantity.evidence, self.match.values)[rows, None]
        else:
            mapped = np.where(np.isnan(self.at_plots[rows]), predicted, self.at_plots[rows])
        return Residuals(
            self.metres.plots[rows],
            predicted,
            self.quantity.spread(predicted.T).T.astype(np.float64),
            observed - predicted,
            map_errors(quantity.evidence, observed - predicted, observed - mapped),
            None if plots.trend is None else observed - plots.trend[rows],
            self.own_scene,
            isinstance(quantity, Chances),
        )

    def _grain(self) -> Correlation:
        """How the map's variance is shared among the scales, which its error's often follows."""
        quantity, metres = self.quantity, self.metres
        layers, grid = quantity.layers, quantity.layers.grid
        extent = max(metres.extent, max(grid.window.shape) * grid.pixel_size)
        even = Correlation.even(metres.support**0.5, extent)
        if self._interpolated:
            return even  # An interpolated surface is smooth, whatever the truth is.
        windows = [grid.window]
        if grid.window.size > _PATCHES * _PATCH_SIDE**2:
            on_map = metres.cells[~np.isnan(self.at_plots[:, 0])].astype(int)
            corners = on_map[:: len(on_map) // _PATCHES + 1] // _PATCH_SIDE * _PATCH_SIDE
            windows = [Window(row, col, _PATCH_SIDE, _PATCH_SIDE) for row, col in corners.tolist()]
            windows = windows or patches(grid.window, 4 * _PATCHES, _PATCH_SIDE)
        found = (quantity.values(layers.read(quantity.names, each)) for each in windows)
        lags, semivariances, sill = variogram(found)
        return even.like(lags * grid.pixel_size, semivariances, sill)

    def _with_selection(
        self, errors: Errors, means: Moments, plots: Residuals, grain: Correlation
    ) -> Errors:
        on_map = ~np.isnan(self.at_plots[:, 0])
        if self.by_chance or not self.own_scene or on_map.sum() < 3:
            return errors
        weights = self.quantity.evidence.held_out.weights
        weights = (np.ones(len(on_map)) if weights is None else weights)[on_map]
        around = self._mean_among(self.metres.cells[on_map])
        sampled = self.at_plots if plots.before_kriging is None else self.quantity.plots.observed
        excess = np.average(sampled[on_map], 0, weights) - around
        effective = min(effective_size(weights), len(plots.xy))
        mean, variance = model_based.selection_bias(plots, np.nan_to_num(excess), grain, effective)
        if isinstance(self.quantity, Chances) and self._interpolated:
            variance += _UNSEEN_TILT**2
        return errors.plus(mean * means.square, variance * means.square**2)

    def _mean_among(self, cells: Numbers) -> Numbers:
        """The map's mean over the convex hull of these rows and columns."""
        quantity, layers = self.quantity, self.quantity.layers
        window = Window.around(*np.floor(cells).astype(int).T).pad(1).intersect(layers.grid.window)
        if 4 * window.size > layers.grid.window.size:
            window = layers.grid.window  # A whole file has overviews.
        else:
            layers = Cropped(layers, window)
        shape = min(window.height, _OVERVIEW_SIDE), min(window.width, _OVERVIEW_SIDE)
        values = quantity.values(layers.overview(quantity.names, shape)).reshape(-1, np.prod(shape))
        steps = np.divide(window.shape, shape)
        places = (np.indices(shape).reshape(2, -1).T + 0.5) * steps + window[:2]
        hull = shapely.multipoints(cells).convex_hull.buffer(steps.max())
        inside = shapely.contains_xy(hull, *places.T) & ~np.isnan(values[0])
        return values[:, inside].sum(axis=1, dtype=np.float64) / (inside.sum() or np.nan)

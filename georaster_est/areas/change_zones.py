"""Each zone's change with its interval, and its gain and loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from georaster_est.areas.change_cells import ERRORS
from georaster_est.areas.change_errors import ChangeErrors, Interval
from georaster_est.areas.change_noise import Z
from georaster_est.areas.total_units import SQUARE_METRES
from georaster_est.core.geodesy import HECTARE, pixel_areas
from georaster_est.core.grid import Window
from georaster_est.core.progress import note
from georaster_est.mapping.matching import unaltered
from georaster_est.mapping.recall import Memory
from georaster_est.rastermath.feature import Pixels
from georaster_est.sampling import zonal
from georaster_est.sampling.coverage import Covering, Indexes
from georaster_est.sampling.zonal import Numbers
from georaster_est.sources.layers import Layers

Columns = dict[str, Any]

# Rounding leaves the shares of zones that fill a cell this short of 1.
_WHOLE = 1 - 1e-9
# The mean of normal noise that passes for a significant gain, in standard deviations.
_FALSE_GAIN = 0.0584
# A square shares 2/3 of each side with the stands that it lies on, on average: so up to 3/2.
_WIDEST = 1.5
_CLEAR = 3 * _WIDEST
_LEAST_ZONES = 8


def splits(layers: Layers, memory: Memory | None, zones: Covering) -> "dict[str, Split]":
    """For each band of a change map that is a difference."""
    if not (memory and memory.label.verb == "change"):
        return {}
    stored = memory.provenance.private if memory.provenance else {}
    parts, found = memory.layer("error"), {}
    for band, own in memory.names.items():
        if own not in memory.label.targets or layers.features[band].categories:
            continue
        if not (parts and own in stored and len(memory.parts) == 1):
            note(
                f"{memory.source.label} is without the _error and .provenance files that change "
                "made with it, so it gets no intervals. Keep them in one folder."
            )
        elif unaltered(layers, band, memory) is False:
            note(f"{memory.source.label} was changed after it was made, so it gets no intervals.")
        else:
            errors = ChangeErrors.model_validate(stored[own])
            found[band] = Split(band, parts, own, errors, zones, zones.boxes())
    return found


def _evenness(shares: np.ndarray) -> Numbers:
    """The more evenly an outline cuts a cell, the more the cell weighs."""
    return shares * (1 - shares).clip(0)


def _widening(scores: Numbers) -> float:
    """How much more the zones that show no clear change scatter than squares of their size do.

    Noise that follows stands, as a season's does, averages out in squares that straddle them.
    """
    quiet = scores[np.abs(scores) < _CLEAR]
    if len(quiet) < _LEAST_ZONES:
        return 1.0
    # Noise is symmetric, so a side that is wider beyond chance has slight change in it.
    sides = [each for each in (quiet[quiet < 0], quiet[quiet > 0]) if len(each)]
    variances = [np.mean(each**2) * (1 + 2 * np.sqrt(2 / len(each))) for each in sides]
    return float(np.clip(np.sqrt(min([np.mean(quiet**2), *variances])), 1, _WIDEST))


class _Piece(NamedTuple):
    """What one window holds of some zones."""

    zones: Indexes
    sums: Numbers
    """(sums, zones, signs): of the area, the change and its errors, from loss to gain."""
    edges: Numbers
    """(2, zones): of the area and the change, in the cells that an outline cuts."""
    rim: Numbers
    """(4, cells) that these zones together cut: the place, share, area and change."""


@dataclass(frozen=True)
class Split:
    """A change and its errors: in all cells, in those of significant gain, and of loss.

    ``survey`` rides on the pass that totals the zones; then ``columns``.
    """

    band: str
    parts: Layers
    """They hold the errors of the change, which they call ``name``."""
    name: str
    errors: ChangeErrors
    zones: Covering
    boxes: Indexes

    def survey(self, window: Window, read: dict[str, Pixels]) -> Callable[[zonal.Cover], _Piece]:
        """``read`` holds the change in this window, and perhaps its errors."""
        names = [f"{self.name}.{ending}" for ending in ERRORS]
        parts = [read[name] for name in names if name in read] or self.parts.read(names, window)
        values = np.reshape([read[self.band], *parts], (1 + len(names), -1))
        known = ~np.isnan(values.sum(axis=0))
        values[:, ~known] = 0
        signs = self.errors.sign(*values).astype(np.int8) + 1
        areas = pixel_areas(self.parts.grid, window).ravel() * known

        def measure(cover: zonal.Cover) -> _Piece:
            count, weights = len(cover.plots), cover.weights * known[cover.pixels]
            keys = np.repeat(3 * np.arange(count), np.diff(cover.starts)) + signs[cover.pixels]
            sums = [np.bincount(keys, weights, 3 * count)]
            sums += [np.bincount(keys, weights * each[cover.pixels], 3 * count) for each in values]
            edges = self._edges(cover, areas, values[0])
            return _Piece(cover.plots, np.reshape(sums, (-1, count, 3)), *edges)

        return measure

    def _edges(self, cover: zonal.Cover, areas: Numbers, change: Pixels) -> tuple[Numbers, Numbers]:
        """A piece's ``edges`` and ``rim``."""
        window, corner = cover.window, np.array(cover.window[:2])
        boxes = self.boxes[cover.plots].clip(np.tile(corner, 2), np.tile(corner + window.shape, 2))
        starts, cells, shares = self.zones.cover(cover.plots, boxes, window)
        together = np.bincount(cells, shares, window.size)
        rim = np.flatnonzero((together > 0) & (together < _WHOLE))
        rows, cols = np.divmod(rim, window.width) + corner[:, None]
        cut = np.flatnonzero(shares < 1)
        owners, cells = np.searchsorted(starts, cut, "right") - 1, cells[cut]
        weights = _evenness(shares[cut]) * areas[cells]
        sums = [np.bincount(owners, weights * each, len(boxes)) for each in (1, change[cells])]
        places = rows * self.parts.grid.width + cols
        return np.array(sums), np.array([places, together[rim], areas[rim], change[rim]])

    def _leak(self, pieces: Sequence[_Piece], change: Numbers, area: Numbers) -> Numbers:
        """How much of each zone's ``change`` may be its neighbours', in the cells that they share.

        A cell with the share w in the zone shows 1 - w of a clear-cut next door, and counts by w.
        Along an edge, that adds up to twice the cells' own values weighted by w (1 - w).
        """
        edges = np.zeros((2, len(area)))
        for piece in pieces:
            edges[:, piece.zones] += piece.edges
        places, shares, areas, values = np.hstack([np.empty((4, 0)), *(p.rim for p in pieces)])
        _, firsts, cells = np.unique(places, return_index=True, return_inverse=True)
        weights = _evenness(np.bincount(cells, shares)) * areas[firsts]
        edges[:, -1] = weights.sum(), weights @ values[firsts]
        return 2 * (edges[1] - change * edges[0]) / np.where(area > 0, area, np.nan)

    def columns(self, pieces: Sequence[_Piece], per: str | None) -> Columns:
        """For each zone, then for all together."""
        sums, errors = np.zeros((2 + len(ERRORS), len(self.zones) + 1, 3)), self.errors
        for piece in pieces:
            sums[:, piece.zones] += piece.sums
        sums[:, -1] = sums.sum(axis=1)
        area = sums[0].sum(axis=1)
        lost, same, gained = np.moveaxis(sums, 2, 0) / np.where(area > 0, area, np.nan)
        whole = lost + same + gained
        cells = area / errors.cell_area
        change, noise, drift, outside = whole[1:]
        leak = self._leak(pieces, change, area)
        expected = np.sqrt((noise * errors.noise.factor(cells)) ** 2 + outside**2 + leak**2)
        noise = noise * _widening((change - errors.usual - drift) / expected)
        net = errors.interval(change, noise, drift, outside, cells, leak)
        figures = {"": (whole[1], net)}
        for sign, own, other in ((1, gained, lost), (-1, lost, gained)):
            share = own[0]
            means = own[1:] / np.where(share > 0, share, 1)
            found = errors.interval(*means, cells * share)  # type: ignore[call-arg]
            low, high = np.sort(sign * np.array([found.lower, found.upper]) * share, axis=0)
            # Some cells pass the test by chance, and slight change over a whole zone passes it in
            # few: but gain is the net change and the loss together.
            false = _FALSE_GAIN * whole[2] * (1 - share)
            most = np.maximum(sign * net.lower, sign * net.upper) - sign * other[1]
            se = np.hypot(found.se * share, false)
            lower = np.maximum(low - Z * false, 0)
            # Where noise is alike over a zone, most of its cells may pass together.
            lower = np.minimum(lower, np.where(other[0] + (net.sign == sign) > 0, lower, 0))
            upper = np.maximum(high + Z * false, most)
            figures["_gain" if sign > 0 else "_loss"] = np.abs(own[1]), Interval(se, lower, upper)
        sizes = {"mean": 1.0} | ({"total": area / SQUARE_METRES[per]} if per else {})
        columns: Columns = {"mapped_ha": area / HECTARE}
        for ending, (value, interval) in figures.items():
            for title, size in sizes.items():
                columns[title + ending] = value * size
                for part, each in interval._asdict().items():
                    if not ending or part != "se":
                        columns[f"{title}{ending}_{part}"] = each * size
            if not ending:
                columns["significant"] = pd.array(np.abs(net.sign), "boolean")
                columns["gain_ha"], columns["loss_ha"] = (
                    np.nan_to_num(each[0]) * area / HECTARE for each in (gained, lost)
                )
        return columns

"""What surrounds and overlies a map: coordinates, scale bar, north arrow, boundaries, points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from georaster_est.core.geodesy import scale
from georaster_est.core.geodesy.crs import on_earth
from georaster_est.core.geodesy.shapes import Shapes, onto
from georaster_est.core.grid import Coordinates, Grid, crs_name, parse_crs
from georaster_est.core.language import _
from georaster_est.plotting.maps import clipped_ends
from georaster_est.plotting.style import GREY, INK, fitted, legend
from georaster_est.report.figures import FULL, HALF, Backdrop, place
from georaster_est.report.wording import decimals_for

if TYPE_CHECKING:
    from geopandas import GeoSeries

    from georaster_est.tables.table import Table

_EVEN_SCALE = 0.05
_MARGIN, _TITLE, _SCALE, _TICKS, _KEY = 0.08, 0.26, 0.42, 0.2, 0.22
_MOST_NAMES, _MOST_SHAPES = 30, 1000
# More plots than this would hide the map.
_MOST_POINTS = 2000
_SMALL = 7.5


@dataclass(frozen=True)
class Overlay:
    """What is drawn over a map. Shapes without a CRS are taken to be in the map's."""

    boundaries: "GeoSeries | None" = None
    names: Sequence[str] = ()
    """Of the boundaries. They are written on a large map that has only a few."""
    points: "GeoSeries | None" = None
    """Polygons are drawn as points too."""

    @classmethod
    def of(cls, zones: "Table | None" = None, plots: "Table | None" = None) -> Self:
        boundaries, points = (
            table.frame.geometry if table is not None and table.has_geometry else None
            for table in (zones, plots)
        )
        if points is not None and len(np.unique(shapely.bounds(points), axis=0)) > _MOST_POINTS:
            points = None
        if zones is None:
            return cls(points=points)
        names = zones.labels() if zones.roles.id else list(map(str, zones.row_numbers()))
        return cls(boundaries, names, points)


class MapFigure:
    """A figure with a frame of the whole ``grid`` for each title, and room for a legend below."""

    def __init__(
        self,
        grid: Grid,
        titles: Sequence[str],
        width: float,
        foot: float,
        overlay: Overlay | None = None,
    ) -> None:
        self.grid = grid
        centre = scale.central_frame(grid)
        across, down = float(centre.across), float(centre.down)
        shape = grid.height * down / (grid.width * across)
        columns = len(titles) if len(titles) < 4 else (len(titles) + 1) // 2
        rows, slot = math.ceil(len(titles) / columns), (width - _TICKS) / columns
        tallest = (4.9 if len(titles) == 1 else 2.9) if width == FULL else 3.1
        wide = min(slot - 2 * _MARGIN, tallest / shape)
        overlay = overlay or Overlay()
        self._foot = foot + _KEY * (overlay.boundaries is not None or overlay.points is not None)
        high, lowest = wide * shape, self._foot + _SCALE + _TICKS / 2
        self.figure = Figure((width, rows * (high + _TITLE) + lowest))
        self.frames: list[Axes] = []
        for number, title in enumerate(titles):
            row, column = divmod(number, columns)
            left = _TICKS + column * slot + (slot - wide) / 2
            axes = place(self.figure, left, lowest + (rows - 1 - row) * (high + _TITLE), wide, high)
            axes.set(xlim=(0, grid.width), ylim=(grid.height, 0), xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color=GREY, lw=0.5)
            axes.set_title(fitted(title, slot - 0.3), loc="center")
            axes.tick_params(labelsize=_SMALL, length=2.5, pad=1.5, width=0.5)
            if grid.geocoded and row == rows - 1:
                axes.set_xticks(*_ticks(grid, wide, along_x=True))
            if grid.geocoded and column == 0:
                axes.set_yticks(*_ticks(grid, high, along_x=False), rotation=90, va="center")
            self.frames.append(axes)
        if grid.geocoded:
            span = max(wide + (columns - 1) * slot, 3.0)
            left = (width + _TICKS - span) / 2
            self._scale_bar(left, min(span / 4, 1.5), grid.width * across / wide)
            self._north_arrow(left + span - 0.12)
            if grid.crs:
                where: Any = {"ha": "right", "va": "center", "size": _SMALL, "color": GREY}
                where["transform"] = self.figure.dpi_scale_trans
                name = fitted(crs_name(grid.crs), span / 3)
                self.figure.text(left + span - 0.5, self._foot + 0.22, name, **where)
        self._overlay(overlay, foot, named=wide > HALF / 2 and width == FULL and not titles[1:])

    def show(self, axes: Axes, rgba: NDArray[np.uint8]) -> None:
        axes.add_image(Backdrop(axes, rgba))

    def ramp(self, colours: ScalarMappable, label: str, values: np.ndarray) -> None:
        """A colour bar, pointed at each end that some of the ``values`` pass."""
        width = self.figure.get_figwidth()
        axes = place(self.figure, width / 2 - 1.5, 0.42, 3, 0.11)
        bar = self.figure.colorbar(
            colours, cax=axes, orientation="horizontal", extend=clipped_ends(colours, values)
        )
        bar.set_label(fitted(label, width - 0.2), labelpad=2)
        axes.locator_params(axis="x", nbins=6)

    def _overlay(self, overlay: Overlay, foot: float, named: bool) -> None:
        key: dict[str, Any] = {}
        if overlay.boundaries is not None:
            shapes = self._in_pixels(overlay.boundaries)
            # No finer than can be seen, which keeps the page small.
            unseen = max(self.grid.window.shape) / 1500
            rings = shapely.get_parts(shapely.boundary(shapes))
            rings = shapely.simplify(rings, unseen, preserve_topology=False)
            ends = shapely.get_num_coordinates(rings).cumsum()
            lines = np.split(shapely.get_coordinates(rings), ends[:-1])
            thickness = float(np.clip(5 / math.sqrt(len(shapes) + 1), 0.15, 1.2))
            for axes in self.frames:
                for colour, weight, alpha in (("white", 2.4, 0.8), (INK, 1, 1)):
                    outlines = LineCollection(lines, colors=colour, lw=weight * thickness)
                    outlines.set(alpha=alpha, rasterized=len(lines) > _MOST_SHAPES, zorder=0.5)
                    axes.add_collection(outlines, autolim=False)
            if named and 0 < len(overlay.names) <= _MOST_NAMES:
                self._name(shapes, overlay.names)
            key[_("Zone boundary")] = Line2D([], [], color=INK, lw=0.8)
        if overlay.points is not None:
            centres = shapely.get_coordinates(shapely.centroid(self._in_pixels(overlay.points)))
            cols, rows = np.unique(centres, axis=0).T
            size = np.clip(45 / math.sqrt(len(cols) + 1), 1.2, 4) * (1 if named else 0.7)
            look: Any = {"ls": "", "marker": "o", "mfc": "white", "mec": INK, "mew": size / 8}
            for axes in self.frames:
                axes.plot(cols, rows, ms=size, rasterized=len(cols) > _MOST_SHAPES, **look)
            key[_("Field plot")] = Line2D([], [], ms=4, **look | {"mew": 0.6})
        if key:
            at = 0.5, (foot + _KEY / 2 + 0.03) / self.figure.get_figheight()
            how = {"loc": "center", "bbox_to_anchor": at, "ncols": 2, "handletextpad": 0.4}
            legend(self.figure, list(key.values()), list(key), **how)

    def _in_pixels(self, shapes: "GeoSeries") -> Shapes:
        def to_pixels(xy: Coordinates) -> Coordinates:
            return np.column_stack(self.grid.to_pixels(xy[:, 0], xy[:, 1])[::-1])

        crs = parse_crs(shapes.crs.to_wkt()) if shapes.crs else self.grid.crs
        return shapely.transform(onto(shapes.to_numpy(), crs, self.grid), to_pixels)

    def _name(self, shapes: Shapes, names: Sequence[str]) -> None:
        seen = shapely.clip_by_rect(shapes, 0, 0, self.grid.width, self.grid.height)
        look: Any = {"ha": "center", "va": "center", "size": _SMALL, "clip_on": True}
        look["bbox"] = {"boxstyle": "round,pad=0.15", "fc": "white", "lw": 0, "alpha": 0.8}
        for name, point in zip(names, shapely.point_on_surface(seen), strict=True):
            if point and not point.is_empty:
                self.frames[0].text(point.x, point.y, fitted(name, 1.1), **look)

    def _scale_bar(self, left: float, longest: float, metres_per_inch: float) -> None:
        power = 10 ** math.floor(math.log10(longest * metres_per_inch))
        metres = power * max(
            n for n in (1, 2, 5) if n == 1 or n * power <= longest * metres_per_inch
        )
        label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
        right, y = left + metres / metres_per_inch, self._foot + 0.2
        inch = self.figure.dpi_scale_trans
        xs, ys = [left, left, right, right], [y + 0.06, y, y, y + 0.06]
        self.figure.add_artist(Line2D(xs, ys, color=INK, lw=1.1, transform=inch))
        label = label if self.grid.crs else _("{length:g} map units", length=metres)
        steps = scale.frames_all_over(self.grid).across / scale.central_frame(self.grid).across
        if (np.abs(steps - 1) > _EVEN_SCALE).any():
            label = _("{length} at the centre", length=label)
        self.figure.text(right + 0.06, y, label, transform=inch, gid="scale")

    def _north_arrow(self, x: float) -> None:
        if (north := _north(self.grid)) is None:
            return
        inch, y = self.figure.dpi_scale_trans, self._foot + 0.22
        dart = np.array([0.12, -0.12 + 0.06j, -0.06, -0.12 - 0.06j]) * north + complex(x, y)
        corners = np.column_stack([dart.real, dart.imag])
        self.figure.add_artist(Polygon(corners, color=INK, lw=0, transform=inch))
        self.figure.text(x - 0.15, y, "N", ha="right", va="center", transform=inch)


def _north(grid: Grid) -> complex | None:
    """The direction of true north at the centre, on the page. None on a map round a pole."""
    centre, all_over = scale.central_frame(grid), scale.frames_all_over(grid)
    known = np.isfinite(all_over.north)
    if (
        not (on_earth(grid.crs) and known.any())
        or (np.cos(all_over.north - centre.north) < -0.5).any()
    ):
        return None
    rows, cols = centre.in_pixels(centre.north_along, centre.north_left)
    step = complex(cols * centre.across, -rows * centre.down)
    return step / abs(step) if 0 < abs(step) < math.inf else None


def _ticks(grid: Grid, inches: float, along_x: bool) -> tuple[list[float], list[str]]:
    """Where round coordinates cross the lower or the left edge, in pixels, and their labels."""
    length = grid.width if along_x else grid.height
    edge = np.array([0.0, length])
    x, y = grid.to_world(*((np.full(2, grid.height), edge) if along_x else (edge, np.zeros(2))))
    first, last = x if along_x else y
    if first == last:
        return [], []
    locator = MaxNLocator(
        max(round(inches / 0.7), 1), steps=[1, 2, 5, 10], min_n_ticks=1 + (inches > 1.8)
    )
    values = np.array(locator.tick_values(*sorted([first, last])))
    decimals = decimals_for(1.01 * (values[1] - values[0]), 1)
    shares = (values - first) / (last - first)
    # A label at a corner would stick out.
    inside = np.abs(shares - 0.5) < 0.5 - min(0.2 / inches, 0.1)
    labels = [f"{value:z.{decimals}f}" for value in values[inside]]
    if grid.crs and grid.crs.is_geographic and grid.crs.units_factor[0].startswith("degree"):
        turned = (values[inside] + 180) % 360 - 180
        sides = "EW" if along_x else "NS"
        labels = [f"{abs(value):.{decimals}f}°{sides[int(value < 0)]}" for value in turned]
    return list(shares[inside] * length), labels

"""Maps for reports. Build them inside :func:`figures.drawing`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from georaster_est.core.grid import Coordinates, Grid
from georaster_est.core.language import _
from georaster_est.plotting import palette
from georaster_est.plotting.maps import class_legend, class_picture, classes_of, ramp_colours
from georaster_est.plotting.style import INK, inches, legend
from georaster_est.rastermath.feature import Category, Pixels
from georaster_est.report.figures import FULL, HALF
from georaster_est.report.map_frame import MapFigure, Overlay
from georaster_est.report.wording import with_unit
from georaster_est.sources.layers import Layers
from georaster_est.sources.preview import preview
from georaster_est.sources.readers.gdal.raster import RasterFile

_RAMP, _LINE = 0.55, 0.2
_SIDES = {FULL: 800, HALF: 400}


def raster_map(
    raster: Path | Layers,
    band: str | None = None,
    *,
    title: str = "",
    label: str | None = None,
    ramp: Sequence[str] = palette.QUANTITY,
    limits: tuple[float, float] | None = None,
    width: float = FULL,
    overlay: Overlay | None = None,
) -> Figure:
    """One ``band`` of a GeoTIFF or of any layers, by default the first.

    Classes get their own legend. Quantities get a colour bar, whose ``label`` is by default the
    band's name and unit. A file is drawn from its overviews, so its size does not matter.
    """
    layers = RasterFile(raster, keep_open=False) if isinstance(raster, Path) else raster
    name, grid = band or next(iter(layers.features)), layers.grid
    if isinstance(layers, RasterFile):
        step = max(max(grid.window.shape) / _SIDES[width], 1)
        pixels = layers.overview(
            [name], (math.ceil(grid.height / step), math.ceil(grid.width / step))
        )
    else:
        grid, pixels = preview(layers, [name])
    feature = layers.features[name]
    views = {title: feature.exact(pixels[0])}
    if classes := classes_of(feature, views[title]):
        return class_map(grid, views, classes, width, overlay)
    label = with_unit(feature.name, feature.unit) if label is None else label
    return quantity_map(grid, views, label, ramp, width, overlay, limits)


def quantity_map(
    grid: Grid,
    views: Mapping[str, np.ndarray],
    label: str,
    ramp: Sequence[str],
    width: float,
    overlay: Overlay | None = None,
    limits: tuple[float, float] | None = None,
) -> Figure:
    """Each view under its title, all with one ramp. A diverging ramp is centred on 0."""
    page = MapFigure(grid, list(views), width, _RAMP, overlay)
    values = np.array(list(views.values()))
    colours = ramp_colours(ramp, *(limits or palette.limits(ramp, values)))
    for axes, view in zip(page.frames, values, strict=True):
        page.show(axes, colours.to_rgba(view, bytes=True))
    page.ramp(colours, label, values)
    return page.figure


def class_map(
    grid: Grid,
    views: Mapping[str, np.ndarray],
    classes: Sequence[Category],
    width: float = FULL,
    overlay: Overlay | None = None,
) -> Figure:
    patches, names = class_legend(classes)
    columns = max(min(int(width / (max(map(inches, names)) + 0.55)), len(names)), 1)
    foot = 0.12 + _LINE * math.ceil(len(names) / columns)
    page = MapFigure(grid, list(views), width, foot, overlay)
    for axes, view in zip(page.frames, views.values(), strict=True):
        page.show(axes, class_picture(view, classes))
    # A legend is filled column by column, but grades are read along its rows.
    order = sorted(range(len(names)), key=lambda index: index % columns)
    patches, names = [patches[index] for index in order], [names[index] for index in order]
    legend(page.figure, patches, names, loc="lower center", ncols=columns, handlelength=1.1)
    return page.figure


def applicability_map(
    grid: Grid, title: str, inside: Pixels, overlay: Overlay | None = None
) -> Figure:
    """A cell of an overview that is partly outside takes a colour in between."""
    page, ramp = MapFigure(grid, [title], HALF, _RAMP, overlay), ("#c3d4e3", palette.OUTSIDE)
    page.show(page.frames[0], ramp_colours(ramp, 0, 1).to_rgba(1 - inside, bytes=True))
    patches, names = [Patch(color=colour) for colour in ramp], [_("Inside"), _("Outside")]
    legend(page.figure, patches, names, loc="lower center", ncols=2, borderaxespad=1.5)
    return page.figure


def error_map(
    grid: Grid,
    mapped: Pixels | None,
    xy: Coordinates,
    errors: Coordinates,
    *,
    of_classes: bool,
    unit: str = "",
    overlay: Overlay | None = None,
) -> Figure:
    """Plots at ``xy``, coloured by their errors, over the ``mapped`` area in grey."""
    page = MapFigure(grid, [_("Errors by place")], HALF, _RAMP, overlay)
    (axes,) = page.frames
    if mapped is not None:
        step = math.ceil(max(mapped.shape) / _SIDES[HALF])
        page.show(axes, ListedColormap(["#e4e7eb"])(mapped[::step, ::step], bytes=True))
    limit = float(np.quantile(np.abs(errors), 0.95)) or float(np.abs(errors).max()) or 1.0
    colours = ramp_colours(palette.DIVERGING, -limit, limit)
    label = with_unit(_("Predicted minus observed"), unit)
    if of_classes:
        colours, label = ramp_colours(palette.DIVERGING[2:], 0, 1), _("Share classed wrongly")
    order = np.argsort(np.abs(errors), kind="stable")
    rows, cols = grid.to_pixels(grid.wrap(xy[0, order]), xy[1, order])
    size = float(np.clip(4000 / len(errors), 3, 30))
    dots = axes.scatter(cols, rows, size, colours.to_rgba(errors[order]), edgecolors=INK, lw=0.3)
    dots.set_rasterized(len(errors) > 1000)
    page.ramp(colours, label, errors)
    return page.figure

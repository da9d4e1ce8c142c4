"""Rasters and points on given axes, in the coordinates of their CRS."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from rasterio.crs import CRS

from georaster_est.core.geodesy import scale
from georaster_est.core.grid import Coordinates, Grid, crs_name, reproject_points
from georaster_est.core.language import _
from georaster_est.plotting import palette
from georaster_est.plotting.frame import grid_around
from georaster_est.plotting.style import BLUE, INK, canvas, fitted, legend
from georaster_est.rastermath.feature import Category, Feature, Pixels, Reducer

_MOST_LISTED = 30
# The grid that each axes shows, so that points drawn on it later are put in its CRS.
_SHOWN: WeakKeyDictionary[Axes, Grid] = WeakKeyDictionary()


def plot_raster(
    ax: Axes | None, grid: Grid, pixels: Pixels, bands: Sequence[Feature], title: str, **style: Any
) -> Axes:
    """One band with its colour bar or legend, or three as red, green and blue."""
    band, values = bands[0], bands[0].exact(pixels[0])
    classes = classes_of(band, values)
    with canvas(ax, style.pop("figsize", None)) as axes:
        to_world = Affine2D(np.reshape(grid.transform[:9], (3, 3))) + axes.transData
        style |= {
            "extent": (0, grid.width, grid.height, 0),
            "origin": "upper",
            "transform": to_world,
        }
        if len(bands) == 3:
            axes.imshow(_composite(pixels), **style)
        elif classes:
            style.setdefault("interpolation", "nearest")
            axes.imshow(class_picture(values, classes), **style)
            _legend_beside(axes, classes)
        else:
            circular = band.reducer is Reducer.CIRCULAR
            low, high = band.wrap if circular else palette.stretch(values)
            colours = ramp_colours(palette.CYCLE if circular else palette.QUANTITY, low, high)
            limits: dict[str, Any] = {} if "norm" in style else {"vmin": low, "vmax": high}
            style.setdefault("cmap", colours.cmap)
            image = axes.imshow(values, **limits | style)
            _colour_bar(axes, image, values, band.unit)
        _frame(axes, grid)
        axes.set_title(fitted(title, 4))
    return axes


def plot_points(
    ax: Axes | None,
    xy: Coordinates,
    crs: CRS | None,
    name: str,
    values: NDArray[np.floating] | None,
    classes: Sequence[Category],
    **style: Any,
) -> Axes:
    """Points at ``xy`` (2, n), coloured by ``values``, which are codes if there are ``classes``."""
    with canvas(ax, style.pop("figsize", None)) as axes:
        if axes not in _SHOWN:
            _frame(axes, grid_around(xy, crs))
            axes.set_title(fitted(name, 4))
        grid = _SHOWN[axes]
        x, y = reproject_points(xy[0], xy[1], crs, grid.crs) if crs and grid.crs else xy
        look: dict[str, Any] = {"s": np.clip(4000 / len(x), 2, 30), "rasterized": len(x) > 1000}
        look |= {"edgecolors": INK, "linewidths": 0.4 * (len(x) <= 1000)}
        if axes.images and len(x) <= 1000:
            look["path_effects"] = [withStroke(linewidth=2.2, foreground="white")]
        if values is None:
            look |= {} if "c" in style else {"color": "white" if axes.images else BLUE}
        elif classes:
            look["c"] = class_picture(values, classes) / 255
        else:
            look |= {"c": values, "plotnonfinite": True}
            # In the raster's own colours, they would vanish into it.
            look |= {"cmap": "OrRd"} if axes.images else {}
        dots = axes.scatter(grid.wrap(x), y, **look | style)
        if classes:
            _legend_beside(axes, classes)
        elif values is not None:
            _colour_bar(axes, dots, values, name)
    return axes


def _frame(axes: Axes, grid: Grid) -> None:
    """Show just ``grid``, with equal ground distances in both directions."""
    x, y = grid.to_world(*np.array([[0, 0, grid.height, grid.height], [0, grid.width] * 2], float))
    aspect, labels = 1.0, ["x", "y"] if grid.geocoded else [_("Column"), _("Row")]
    if grid.crs and grid.crs.is_geographic:
        centre, step = scale.central_frame(grid), grid.transform
        aspect = (
            float(centre.down / centre.across) * np.hypot(step.a, step.d) / np.hypot(step.b, step.e)
        )
        labels = [_("Longitude"), _("Latitude")]
    elif grid.crs:
        labels[0] = fitted(f"x ({crs_name(grid.crs)})", 3)
    axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max())[:: 1 if grid.geocoded else -1])
    axes.set(aspect=aspect, xlabel=labels[0], ylabel=labels[1])
    axes.locator_params(nbins=3)
    axes.ticklabel_format(style="plain", useOffset=False)
    _SHOWN[axes] = grid


def _colour_bar(axes: Axes, colours: ScalarMappable, values: np.ndarray, label: str) -> None:
    extend = clipped_ends(colours, values)
    axes.figure.colorbar(colours, ax=axes, shrink=0.8, extend=extend, label=fitted(label, 3))


def _legend_beside(axes: Axes, classes: Sequence[Category]) -> None:
    patches, names = class_legend(classes)
    look = {"frameon": False, "ncols": 1 + len(names) // 16, "handlelength": 1.1}
    legend(axes, patches, names, loc="upper left", bbox_to_anchor=(1, 1), **look)


def _composite(pixels: Pixels) -> Pixels:
    """Three bands as RGBA, each stretched by itself, and clear where one is missing."""
    channels = [np.interp(band, palette.stretch(band), (0, 1)) for band in pixels]
    return np.nan_to_num(np.dstack([*channels, np.isfinite(pixels).all(axis=0)]))


def classes_of(band: Feature, values: np.ndarray) -> tuple[Category, ...]:
    """The band's legend, or one of the codes among its ``values``. Quantities have none."""
    if band.categories or band.reducer is not Reducer.MODE or band.undeclared:
        return band.categories
    codes = np.unique(values[~np.isnan(values)]).astype(np.int64).tolist()
    return named_classes(list(map(str, codes)), codes)


def named_classes(names: Sequence[str], codes: Sequence[int]) -> tuple[Category, ...]:
    return tuple(map(Category, codes, names, palette.class_colours(names)))


def class_picture(codes: np.ndarray, classes: Sequence[Category]) -> NDArray[np.uint8]:
    """Each code's RGBA colour, and clear where there is no such class."""
    ordered = sorted(classes)
    known = np.array([*(each.code for each in ordered), np.nan])
    colours = to_rgba_array([*(each.colour for each in ordered), "none"]) * 255
    places = np.searchsorted(known, codes)
    return colours.round().astype(np.uint8)[np.where(known[places] == codes, places, -1)]


def class_legend(classes: Sequence[Category]) -> tuple[list[Patch], list[str]]:
    names = [fitted(each.name, 3.2) for each in classes[:_MOST_LISTED]]
    patches = [Patch(color=each.colour) for each in classes[:_MOST_LISTED]]
    if len(classes) > _MOST_LISTED:
        names.append(_("and {n} more", n=len(classes) - _MOST_LISTED))
        patches.append(Patch(color="none"))
    return patches, names


def clipped_ends(colours: ScalarMappable, values: np.ndarray) -> str:
    """The ends of a colour bar that some of the ``values`` pass, as matplotlib's ``extend``."""
    low, high = colours.get_clim()
    return ("neither", "min", "max", "both")[np.any(values < low) + 2 * np.any(values > high)]


def ramp_colours(ramp: Sequence[str], low: float, high: float) -> ScalarMappable:
    return ScalarMappable(Normalize(low, high), LinearSegmentedColormap.from_list("", ramp))

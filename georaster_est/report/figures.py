"""How the report's figures look and are saved, whatever the user's matplotlib settings."""

import base64
import io
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import NDArray
from PIL import Image

from georaster_est.core.language import current_language
from georaster_est.core.process_state import ignored_warnings
from georaster_est.core.progress import note
from georaster_est.plotting.style import GREY, INK, POINTS, chinese_font

FULL, HALF = 7.6, 3.7
"""Widths in inches: at these, text has the same size in every figure of a page."""

# matplotlib has one set of settings for all threads.
_DRAWING = threading.RLock()
_LATIN = ["Arial", "Liberation Sans", "DejaVu Sans"]
_LOOK = {
    "font.size": POINTS,
    "font.sans-serif": _LATIN,
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    # A fixed place spares matplotlib measuring every label at each drawing.
    "axes.titley": 1.0,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "figure.dpi": 150,
    # Text as text lets a browser use its own fonts; the salt makes the file repeatable.
    "svg.fonttype": "none",
    "svg.hashsalt": "georaster-est",
}


@contextmanager
def drawing() -> Iterator[None]:
    """Build and render figures inside this block, whatever the user's own settings are."""
    if current_language() == "zh" and not chinese_font():
        note(
            "No Chinese font was found, so PNG and Word figures show boxes. Install Noto Sans CJK."
        )
    with styled():
        yield


@contextmanager
def styled() -> Iterator[None]:
    """As :func:`drawing`, but with no note on fonts."""
    settings: Any = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    settings |= _LOOK | {"font.family": ["sans-serif", "DejaVu Sans", *chinese_font()]}
    with (
        _DRAWING,
        matplotlib.rc_context(settings),
        ignored_warnings("Glyph .* missing from|Matplotlib currently does not"),
    ):
        yield


def render(figure: Figure) -> dict[str, bytes]:
    """The figure's files, by their endings. The same figure gives the same bytes."""
    canvas, svg = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    opaque = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    png = _png(opaque, dpi=(figure.dpi, figure.dpi))
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            # Left free, a label makes the second drawing measure every tick again.
            to_axes = axis.label.get_transform() - axes.transAxes
            axis.set_label_coords(*to_axes.transform(axis.label.get_position()))
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]))
    return {".png": png, ".svg": svg.getvalue()}


def _png(image: Image.Image, **options: Any) -> bytes:
    # Run lengths suit the flat colour of charts, and searching a map for repeats gains little.
    image.save(file := io.BytesIO(), "png", compress_type=zlib.Z_RLE, **options)
    return file.getvalue()


class Backdrop(AxesImage):
    """RGBA pixels that fill their axes. matplotlib takes four times as long to put them in SVG."""

    def __init__(self, axes: Axes, pixels: NDArray[np.uint8]) -> None:
        extent = *axes.get_xlim(), *axes.get_ylim()
        super().__init__(axes, interpolation="none", extent=extent, clip_on=False)
        self.set_data(pixels)
        self._pixels, self._frame = pixels, axes.bbox

    def draw(self, renderer: Any) -> None:
        if not hasattr(renderer, "writer"):
            super().draw(renderer)
            return
        data = base64.b64encode(_png(Image.fromarray(self._pixels))).decode()
        frame = self._frame
        box = {"x": frame.x0, "y": renderer.height - frame.y1}
        box |= {"width": frame.width, "height": frame.height}
        renderer.writer.element(
            "image",
            attrib={"xlink:href": f"data:image/png;base64,{data}"},
            preserveAspectRatio="none",
            style="image-rendering:crisp-edges;image-rendering:pixelated",
            **{name: f"{points:.3f}" for name, points in box.items()},
        )


def place(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes at a position in inches. Automatic layout would double the time that a report takes."""
    across, down = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / down, width / across, height / down))
    axes.locator_params(nbins=5)
    return axes

"""The options for what is written, and for how the work is shared out."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from georaster_est.core.language import Code
from georaster_est.core.output import PathLike
from georaster_est.workflow import input_types as types
from georaster_est.workflow.input_types import Names
from georaster_est.workflow.options import Option

Language = Annotated[
    Code | None,
    Option("The language of reports, legends and class names: en, or zh for Simplified Chinese."),
]
Report = Annotated[
    PathLike | None, Option("A report, as .html or as a Word file, .docx.", "output", optional=True)
]
Layers = Annotated[
    Names | None,
    Option("Further layers, written beside the map: interval, applicability, probability, all."),
]
Resolution = Annotated[
    float | str | None,
    Option("The map's cell size in metres, or 'native'. The default is the size of the plots."),
]
Like = Annotated[
    types.Raster | None, Option("A raster whose grid the map takes.", "raster", expert=True)
]
Mask = Annotated[
    types.Raster | types.Rows | Sequence[types.Raster | types.Rows] | None,
    Option(
        "Where the map is wanted: polygons, a raster that is not 0, or a condition such as "
        "landcover.tif==1. Several masks must all hold.",
        "file",
        repeated=True,
    ),
]
Dates = Annotated[
    types.Dates | None,
    Option(
        "The dates to map, as 2024-06-01,2024-07-01 or FIRST:LAST. The default is all.", expert=True
    ),
]
TileSize = Annotated[
    int | None, Option("The side of a tile in source pixels; it sets the memory used.", expert=True)
]
Workers = Annotated[int | None, Option("Threads to use. The default is every core.", expert=True)]
Scheduler = Annotated[
    str | None, Option("The address of a dask scheduler to do the work.", expert=True)
]
Overwrite = Annotated[bool, Option("Replace outputs that already exist.")]


class MapOptions(TypedDict):
    """Which cells and dates a map has."""

    resolution: Resolution
    like: Like
    mask: Mask
    dates: Dates

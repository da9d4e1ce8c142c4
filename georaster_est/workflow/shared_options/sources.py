"""The options that name rasters and their features."""

from typing import Annotated

from georaster_est.workflow import input_types as types
from georaster_est.workflow.input_types import Names, Pairs
from georaster_est.workflow.options import Option

Sources = Annotated[
    types.Sources,
    Option(
        "Rasters, each PATH, NAME=PATH or NAME@DATE=PATH: a file, a glob or folder of tiles, a "
        "polarimetric folder or a .dim.",
        "sources",
        repeated=True,
        python="A dict gives them by name.",
    ),
]
Settings = Annotated[
    Pairs | None,
    Option(
        "A source option as NAME.KEY=VALUE. Keys include bands, sensor, kind, scale, offset, "
        "nodata, crs, categorical and speckle.",
        repeated=True,
        python='As a dict: {"dem.crs": "EPSG:32650"}.',
    ),
]
Derive = Annotated[
    Pairs | str | None,
    Option(
        "A feature of your own as NAME=EXPRESSION, such as chm=dsm-dtm.",
        repeated=True,
        python='As a dict: {"chm": "dsm - dtm"}.',
    ),
]
Features = Annotated[
    Names | None, Option("Features to use, separated by commas. Globs such as sar.* work.")
]
Exclude = Annotated[Names | None, Option("Features to leave out, by name or glob.", expert=True)]

"""The options for reading plots and other tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, Union

from georaster_est.core.errors import InputError
from georaster_est.workflow import input_types as types
from georaster_est.workflow.input_types import Names, Pairs
from georaster_est.workflow.options import Option
from georaster_est.workflow.shared_options.values import as_names

if TYPE_CHECKING:
    from pyproj import CRS


PLOTS = Option("Field plots: polygons or points, or a table with coordinates.", "table")
Plots = Annotated[types.Tables, PLOTS]
Id = Annotated[str | None, Option("The column that names each plot.", "column", expert=True)]
ZoneId = Annotated[str | None, Option("The column that names each zone.", expert=True)]
Encoding = Annotated[
    str | None, Option("The text encoding of the table, such as gbk.", expert=True)
]
Radius = Annotated[float | None, Option("The radius in metres of plots given as points.")]
Buffer = Annotated[
    float | None, Option("Metres to leave out inside the edges of each plot.", expert=True)
]
DayEnds = Annotated[
    str | int | None,
    Option("Make days of hourly readings, each ending at this time: 20:00.", expert=True),
]
Daily = Annotated[
    Pairs | str | None,
    Option(
        "How a column's readings make a day, as COLUMN=sum, mean, min, max, direction or increase.",
        repeated=True,
        expert=True,
    ),
]
GoodFlags = Annotated[
    Names | int | None,
    Option("The quality flags of the readings to keep, such as G,D01, or all.", expert=True),
]


class PlotOptions(TypedDict, total=False):
    """How a table of plots is read."""

    id: Id
    x: Annotated[str | None, Option("The easting or longitude column.", "column", expert=True)]
    y: Annotated[str | None, Option("The northing or latitude column.", "column", expert=True)]
    crs: Annotated[
        Union[str, int, "CRS", None],
        Option("The CRS of the plots, such as EPSG:4326.", "crs", expert=True),
    ]
    encoding: Encoding


class RowOptions(PlotOptions, total=False):
    """The same, with conditions on the rows."""

    where: Annotated[
        str | Sequence[str] | None,
        Option("A condition that rows must meet, such as year>=2020.", repeated=True, expert=True),
    ]


class JoinOptions(RowOptions, total=False):
    """The same, with dates and joined tables."""

    time: Annotated[str | None, Option("The column with each row's date.", "column", expert=True)]
    join: Annotated[
        types.Tables | None,
        Option("A table whose columns are added to the rows.", "file", repeated=True, expert=True),
    ]
    on: Annotated[
        Names | None, Option("The key columns that joined tables share with the rows.", expert=True)
    ]
    day_ends: DayEnds
    daily: Daily
    good_flags: GoodFlags


class TableOptions(JoinOptions, total=False):
    """The same, with all that training needs."""

    group: Annotated[
        str | None,
        Option("A column whose rows are held out together, such as a site.", "column", expert=True),
    ]
    lags: Annotated[
        types.Days | None,
        Option("Also use each driver's value this many days earlier: 1,3.", expert=True),
    ]
    windows: Annotated[
        types.Days | None,
        Option("Also use each driver's mean over these last days: 7,30.", expert=True),
    ]


def refuse_where(options: RowOptions) -> None:
    if options.get("where"):
        raise InputError("--where is for rows, and rasters were given. Choose cells with --mask.")


def table_keywords(options: PlotOptions) -> dict[str, Any]:
    """A group of options as ``open_table`` takes them."""
    lists = ("on", "lags", "windows")
    return {
        name: (as_names(value) or None) if name in lists else value
        for name, value in options.items()
    }


Tables = Annotated[
    types.Tables,
    Option("Tables of plots with their features; several are stacked.", "table", repeated=True),
]

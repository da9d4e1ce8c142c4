"""The options for training and validating a model."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, Union

from georaster_est.core.output import PathLike
from georaster_est.workflow import input_types as types
from georaster_est.workflow.input_types import Names, Pairs
from georaster_est.workflow.options import Option

if TYPE_CHECKING:
    from geopandas import GeoSeries
    from numpy import ndarray


Target = Annotated[Names, Option("The column to predict, or several: zinc,lead.", "columns")]
Method = Annotated[
    types.Method,
    Option(
        "The method: auto, rf, rf-aga, stacking, kpca-rf, abc-mnn, bas-bp or a baseline.",
        python="Or any scikit-learn estimator.",
    ),
]
Param = Annotated[
    Pairs | None,
    Option("A parameter of the method, such as n_estimators=255.", repeated=True, expert=True),
]
Categorical = Annotated[
    Names | None, Option("Features whose numbers are codes of classes.", "columns", expert=True)
]
Task = Annotated[
    Literal["regression", "classification"] | None,
    Option("Whether the target is amounts or classes. The default follows its values."),
]
Classes = Annotated[
    Names | Sequence[int] | None, Option("The target's classes in order.", expert=True)
]
Transform = Annotated[
    Literal["none", "log"] | None,
    Option("Fit the logarithm of a skewed target. Results stay in its own units.", expert=True),
]
Bounds = Annotated[
    str | Sequence[float | None] | None,
    Option(
        "The limits of estimates, as 0,100 or none. By default they follow the target's name and "
        "unit: 0 to 100 for a percentage, 0 to 1 for a fraction, at least 0 for an amount.",
        expert=True,
    ),
]
Unit = Annotated[
    Pairs | str | None,
    Option(
        "The target's unit, such as t/ha, or NAME=UNIT for each target. The default is the one in "
        "its header.",
        repeated=True,
    ),
]
Weights = Annotated[
    str | None,
    Option(
        "The column with the area that each plot stands for, where plots had unequal chances.",
        "column",
        expert=True,
    ),
]
Level = Annotated[float, Option("The share of true values that intervals hold.", expert=True)]
Cv = Annotated[
    types.Folds,
    Option(
        "The folds: auto, kfold, stratified, loo, holdout, group, blocks, knndm, time, "
        "time-blocks, after:DATE or column:NAME. Add a size as in kfold:10 or holdout:0.2.",
        expert=True,
        python="Or any scikit-learn splitter.",
    ),
]
Validate = Annotated[
    types.Tables | None,
    Option(
        "Independent plots to score the model on, with the same columns. They play no part in "
        "training.",
        "table",
        expert=True,
    ),
]
DailyMeans = Annotated[
    bool, Option("Average several years into one, day by day, before training.", expert=True)
]
HeldOut = Annotated[
    PathLike | Sequence[PathLike] | None,
    Option(
        "The held-out predictions, as a table (.csv, .xlsx) or a point layer (.gpkg).",
        "output",
        optional=True,
        python="A list writes several.",
    ),
]
KrigeResiduals = Annotated[
    bool, Option("Add kriged residuals, which helps where plots are dense.", expert=True)
]
Footprint = Annotated[
    Union["ndarray", "GeoSeries", Sequence[Sequence[float]], None],
    Option(
        "The map's polygons, or its points as x and y in the table's CRS, for spatial folds to "
        "match. Without them, the folds match the plots' hull.",
        "python",
    ),
]

Threshold = Annotated[
    float | str | Sequence[str] | Mapping[str, float] | None,
    Option(
        "A limit, or NAME=LIMIT for each target. It adds the layer exceedance: the chance that "
        "the true value lies above it.",
        repeated=True,
    ),
]
Seed = Annotated[int, Option("The seed of every random choice.", expert=True)]


class TrainingOptions(TypedDict):
    """What ``run`` passes on to ``train``."""

    target: Target
    model: Method
    param: Param
    task: Task
    classes: Classes
    transform: Transform
    bounds: Bounds
    unit: Unit
    weights: Weights
    level: Level
    threshold: Threshold
    cv: Cv
    seed: Seed
    krige_residuals: KrigeResiduals

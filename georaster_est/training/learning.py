"""One fit of one method to some rows, and what it predicts for the others."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from georaster_est.core import parallel
from georaster_est.core.errors import InputError, listing
from georaster_est.core.process_state import Shared, recorded_warnings
from georaster_est.core.progress import note
from georaster_est.estimators.auto import MOST_ROWS, AutoClassifier, AutoRegressor
from georaster_est.estimators.catalogue import (
    INTERPOLATORS,
    METHODS,
    check_name,
    make_estimator,
    parse_value,
)
from georaster_est.estimators.spatial.kriging import OrdinaryKriging
from georaster_est.model.columns import Bands
from georaster_est.model.lowering import CannotLower, LoweringMismatch, lower
from georaster_est.model.lowering.build import chain, constant
from georaster_est.model.opaque import Opaque
from georaster_est.model.operators import Linear, Operator
from georaster_est.model.response import Task
from georaster_est.training.given_estimators import (
    INTERPOLATOR_NAMES,
    interpolates,
    locate_inner_folds,
    predicts,
    reads_names,
)
from georaster_est.training.location import locate, revisited
from georaster_est.training.samples import Samples
from georaster_est.training.weighting import copies, weight_argument
from georaster_est.validation.scores import Indexes, Numbers
from georaster_est.validation.splitter import FOLDS, Splitter, random_splits
from georaster_est.validation.structure import at_most, count

Item = TypeVar("Item")
Result = TypeVar("Result")

# Once a named method has been lowered rightly this often, its other folds go unchecked.
_CHECKED_FITS = 10
# Plots measured on this many dates are series, whose inner folds also run in time.
_SERIES_VISITS = 3
# The rows of each class that a sample of a huge table is sure to keep.
_RARE_ROWS = 5


@dataclass(frozen=True)
class Learner:
    """A method's name or a scikit-learn estimator, with its settings."""

    method: Any
    params: Mapping[str, Any]
    seed: int
    krige_residuals: bool = False
    checks_passed: Counter[Task] = field(default_factory=Counter, compare=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.method, str):
            object.__setattr__(self, "method", self.method.strip().casefold().replace("_", "-"))
        elif isinstance(self.method, type) or not hasattr(self.method, "__sklearn_tags__"):
            raise InputError("Give model the name of a method, or an estimator such as Ridge().")
        elif not predicts(self.method):
            raise InputError(
                f"{self.name} does not predict a target. Give model a regressor or a classifier, "
                "or a pipeline that ends in one, as make_pipeline(StandardScaler(), Ridge()) does."
            )
        if not 0 <= self.seed < 2**31:
            raise InputError(f"--seed is {self.seed}. Give a whole number from 0 to {2**31 - 1}.")

    @property
    def name(self) -> str:
        kind = type(self.method)
        return self.method if kind is str else INTERPOLATOR_NAMES.get(kind, kind.__name__)

    @property
    def on_coordinates(self) -> bool:
        return self.name in INTERPOLATORS or interpolates(self.method)

    @property
    def only_task(self) -> Task | None:
        """The task, if the method can do only one."""
        if self.on_coordinates:
            return "regression"
        if isinstance(self.method, str):
            tasks = METHODS[self.method].tasks if self.method in METHODS else ()
            return tasks[0] if len(tasks) == 1 else None  # type: ignore[return-value]
        kinds: dict[Any, Task] = {"regressor": "regression", "classifier": "classification"}
        return kinds.get(self.method.__sklearn_tags__().estimator_type)

    def estimator(self, task: Task) -> Any:
        """A new, unfitted one."""
        if isinstance(self.method, str) and not self.on_coordinates:
            check_name(self.method, [*METHODS, *INTERPOLATORS])
            return make_estimator(self.method, task, self.params, self.seed)
        if self.only_task not in (None, task):
            raise InputError(f"{self.name} cannot do {task}. Choose another model, or --task.")
        given = (
            resolve_name(getattr(INTERPOLATORS[self.name], task))()
            if isinstance(self.method, str)
            else self.method
        )
        estimator = clone(given)
        seeds = {
            key: self.seed
            for key, value in estimator.get_params().items()
            if key.endswith("random_state") and value is None
        }
        try:
            return estimator.set_params(
                **seeds | {key: parse_value(v) for key, v in self.params.items()}
            )
        except ValueError as error:
            raise InputError(f"--param does not suit {self.name}. {error}") from error


@dataclass(frozen=True)
class Fit:
    operator: Operator | Opaque
    classes: Indexes
    """Those that the operator's outputs stand for: a fold may lack some."""
    outputs: int
    details: Mapping[str, Any]
    residual: Operator | None = None
    """What location adds, from x and y."""
    held_out: Numbers | None = None
    """If location may be added: each training row's estimate by an inner fold, or NaN."""
    shares: Mapping[str, float] | None = None
    """Of the learners in ``auto``'s blend."""

    def evaluate(self, inputs: Bands) -> Bands:
        """The target on its fitted scale without kriged residuals, or each class's probability."""
        found = self.operator.evaluate(inputs)
        if len(found) == self.outputs:
            return found
        spread = np.zeros((self.outputs, inputs.shape[1]), np.float32)
        spread[self.classes] = found
        return spread

    def predict(self, samples: Samples, rows: Indexes) -> Numbers:
        """The target on its fitted scale, or the index of its class."""
        found = self.evaluate(samples.inputs.take(rows, axis=1))
        if self.residual and samples.local is not None:
            found += self.residual.evaluate(samples.local[:, rows])
        if not np.isfinite(found).all():
            raise InputError(
                f"The model's predictions of '{samples.response.name}' are not finite. Check "
                "--param and the features' values, or choose another model."
            )
        return (found.argmax(axis=0) if self.outputs > 1 else found[0]).astype(np.float64)


def fit(learner: Learner, samples: Samples, rows: Indexes, blocks: Indexes) -> Fit:
    """Learn from ``rows`` alone. Methods that tune themselves keep equal ``blocks`` together."""
    trend = _fit_estimator(learner, samples, rows, blocks)
    if learner.on_coordinates or samples.local is None:
        return trend

    def held_out(folds: int) -> Numbers:
        # A flexible model's residuals on its own training rows are far too small to krige.
        found, units = np.empty(len(rows)), samples.layout.units[rows]
        units = units if count(units) > 1 else samples.layout.plots[rows]
        for train, test in random_splits(units, folds, learner.seed):
            inner = _fit_estimator(learner, samples, rows[train], blocks, trend.shares)
            found[test] = inner.predict(samples, rows[test])
        return found

    if not learner.krige_residuals:
        if trend.held_out is None or isinstance(trend.operator, Opaque):
            return trend
        if not (found := locate(samples, rows, trend.held_out, lambda: held_out(3), learner.seed)):
            return trend
        line = Linear(weights=np.array([[found.slope]]), bias=np.array([found.offset]))
        details = {**trend.details, "location": found.details}
        return replace(
            trend, operator=chain(trend.operator, line), details=details, residual=found.surface
        )
    residuals = samples.y[rows] - held_out(FOLDS)
    kriging = OrdinaryKriging().fit(samples.local[:, rows].T.astype(np.float64), residuals)
    details = {**trend.details, "residual_kriging": kriging.details_}
    return replace(trend, details=details, residual=lower(kriging))


def _fit_estimator(
    learner: Learner,
    samples: Samples,
    rows: Indexes,
    blocks: Indexes,
    shares: Mapping[str, float] | None = None,
) -> Fit:
    response, task, width = samples.response, samples.response.task, len(samples.columns)
    is_final = len(rows) == len(samples.rows)
    if learner.name == "auto" and len(rows) > MOST_ROWS:
        # It would use no more, and each fold's copy of a million rows is a tenth of a gigabyte.
        kinds = pd.Series(rows).groupby(samples.y[rows] * bool(response.classes)).head(_RARE_ROWS)
        rows = np.union1d(rows[at_most(len(rows), MOST_ROWS)], kinds)
    y: np.ndarray = samples.y[rows]
    classes = np.zeros(1, np.intp)
    if response.classes:
        classes, y = np.unique(y.astype(np.intp), return_inverse=True)
    outputs = max(len(response.classes), 1)
    if np.ptp(y) == 0:
        return Fit(constant(width, [1 if response.classes else y[0]]), classes, outputs, {})

    estimator = learner.estimator(task)
    extra: dict[str, Any] = {"shares": shares} if shares else {}
    # An interpolator weighs plots by their spacing, which already allows for unequal chances.
    if samples.weights is not None and np.ptp(samples.weights[rows]) and not learner.on_coordinates:
        weights = samples.weights[rows] / samples.weights[rows].mean()
        if argument := weight_argument(estimator):
            extra[argument] = weights
        else:
            drawn = copies(estimator, weights, y, bool(response.classes), learner.seed)
            rows, y = rows[drawn], y[drawn]
    inner_cv = getattr(estimator, "cv", None)
    wants_groups = isinstance(inner_cv, Splitter) or "Group" in type(inner_cv).__name__
    repeats = 1 < count(blocks[rows]) < len(rows) and has_fit_parameter(estimator, "groups")
    if wants_groups or repeats:
        extra["groups"] = blocks[rows]
    is_auto, layout = isinstance(estimator, AutoRegressor | AutoClassifier), samples.layout
    if is_auto and layout.one_place:
        extra |= {"groups": None, "dates": layout.dates[rows]}
    elif is_auto and revisited(layout, rows, _SERIES_VISITS):
        extra |= {"groups": layout.units[rows], "dates": layout.dates[rows]}
    x: Any = samples.inputs.T[rows].astype(np.float64, order="C")
    names = None
    is_given = not isinstance(learner.method, str)
    columns = [column.name(samples.categories) for column in samples.columns]
    # Other estimators get an array, which their own functions may index as one.
    if getattr(estimator, "reads_names", False) is True or (is_given and reads_names(estimator)):
        x, names = pd.DataFrame(x, columns=columns), columns
    if is_given:
        locate_inner_folds(estimator, samples.layout, rows, columns)
    try:
        estimator.fit(x, y, **extra)
    except InputError:
        raise
    except (ValueError, KeyError) as error:
        known = f"Its columns are {listing(names)}. " if names else ""
        raise InputError(
            f"The model {learner.name} cannot be fitted to {len(rows)} rows of '{response.name}': "
            f"{str(error).strip().rstrip('.')}. {known}Check --param, add plots, or choose another "
            "model."
        ) from error
    operator: Operator | Opaque
    is_proven = isinstance(learner.method, str) and learner.checks_passed[task] >= _CHECKED_FITS
    try:
        operator = lower(estimator, None if is_proven and not is_final else x)
        learner.checks_passed[task] += 1
    except CannotLower as error:
        operator = Opaque(
            estimator, width, len(classes), str(error), isinstance(error, LoweringMismatch), names
        )
    held_out = getattr(estimator, "held_out_", None) if is_auto and estimator.location else None
    details = getattr(estimator, "details_", {})
    shares = getattr(estimator, "shares_", None) if is_auto else None
    return Fit(operator, classes, outputs, details, held_out=held_out, shares=shares)


_one_thread_each = Shared(lambda: threadpool_limits(1))


def run_fits(
    job: Callable[[Item], Result], items: Sequence[Item], description: str, workers: int | None
) -> list[Result]:
    """Run fits side by side, each on one thread, and note each library warning once."""
    with _one_thread_each, recorded_warnings() as caught:
        results = parallel.collect(job, items, description=description, workers=workers)
    # Threads upset each other's warning filters, which scikit-learn takes for a misuse of its own.
    messages = {each.strip().split("\n")[0] for each in caught}
    for message in sorted(text for text in messages if "sklearn.utils.parallel" not in text)[:5]:
        note(f"While fitting: {message}")
    return results

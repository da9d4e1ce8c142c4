"""From samples to a model: cross-validate the whole method, then fit it to every row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from georaster_est.core.errors import InputError
from georaster_est.core.progress import note
from georaster_est.core.version import __version__
from georaster_est.model.classes import likeliest
from georaster_est.model.columns import Bands
from georaster_est.model.held_out import HeldOut
from georaster_est.model.lowering.build import chain, narrowed, select
from georaster_est.model.model import Model
from georaster_est.model.opaque import Opaque
from georaster_est.model.operators import Nearest, Operator
from georaster_est.model.target import Target
from georaster_est.training import explaining
from georaster_est.training.assessment import Assessment, choose_folds, held_out, reusable
from georaster_est.training.ground import Plane
from georaster_est.training.learning import Fit, Learner, fit, run_fits
from georaster_est.training.samples import Predictors, Samples
from georaster_est.training.uncertainty import uncertainty
from georaster_est.validation.applicability import MOST_PLOTS, index_factors, index_threshold
from georaster_est.validation.importance import permuted_errors
from georaster_est.validation.scores import Indexes, Numbers
from georaster_est.validation.splitter import Folds
from georaster_est.validation.structure import at_most

# Predictions per group of features over all folds, which keeps importance cheap beside fitting.
_PERMUTED_ROWS = 2000


@dataclass(frozen=True)
class FoldResult:
    """One fold's held-out predictions, selected features and permutation errors."""

    predicted: Numbers
    trend: Numbers
    """From the features alone."""
    selected: set[str]
    errors: Numbers | None


@dataclass(frozen=True)
class Study:
    """The fits that one target needs."""

    learner: Learner
    samples: Samples
    folds: list[Folds]
    groups: list[list[str]]
    """Features that are permuted together."""

    @cached_property
    def steps(self) -> list[tuple[int, int] | None]:
        """None for the final fit, which is first because it takes longest; then the folds."""
        sizes = [len(folds.splits) for folds in self.folds]
        return [None, *((which, fold) for which, size in enumerate(sizes) for fold in range(size))]

    def run(self, step: tuple[int, int] | None) -> Fit | FoldResult:
        samples = self.samples
        if step is None:
            return fit(self.learner, samples, np.arange(len(samples.rows)), self.folds[0].blocks)
        folds = self.folds[step[0]]
        train, test = folds.splits[step[1]]
        fitted = fit(self.learner, samples, train, folds.blocks)
        predicted = held_out(fitted, samples, test)
        errors = self._permuted(fitted, test, step[1]) if self.groups and not step[0] else None
        chosen = fitted.details.get("selected", fitted.operator.inputs_used())
        selected = {samples.columns[column].feature for column in chosen}
        trend = predicted
        if fitted.residual:
            trend = held_out(replace(fitted, residual=None), samples, test)
        return FoldResult(predicted, trend, selected, errors)

    def used(self, fitted: Fit) -> set[str]:
        return {self.samples.columns[index].feature for index in fitted.operator.inputs_used()}

    def _permuted(self, fitted: Fit, test: Indexes, fold: int) -> Numbers:
        samples, used = self.samples, self.used(fitted)
        truth = samples.y[None]
        if samples.response.classes:
            truth = (truth == np.arange(fitted.outputs)[:, None]).astype(np.float64)
        active = [index for index, group in enumerate(self.groups) if used.intersection(group)]
        columns = [explaining.columns_of(samples, self.groups[index]) for index in active]
        trials = max(_PERMUTED_ROWS // len(self.folds[0].splits), 1)
        seed = [self.learner.seed, fold]
        found = permuted_errors(fitted.evaluate, samples.inputs, truth, test, columns, trials, seed)
        errors = np.full(1 + len(self.groups), found[0])
        errors[1:][active] = found[1:]
        return errors


def fit_model(
    predictors: Predictors,
    samples: Sequence[Samples],
    learner: Learner,
    *,
    cv: Any = "auto",
    level: float = 0.9,
    workers: int | None = None,
) -> Model:
    """A validated model with a target for each of ``samples``."""
    if not 0 < level < 1:
        raise InputError(f"--level is {level:g}. Give a share between 0 and 1, such as 0.9.")
    cv = reusable(cv)
    studies = [_plan(predictors, each, learner, cv) for each in samples]
    steps = [(index, step) for index, study in enumerate(studies) for step in study.steps]
    done = iter(run_fits(lambda job: studies[job[0]].run(job[1]), steps, "Training", workers))
    results: list[list[Any]] = [[next(done) for _ in study.steps] for study in studies]
    located = predictors.on_coordinates or any(final.residual for final, *_ in results)
    plane = predictors.plane if located else None
    targets = [
        _target(predictors, plane, study, found, level)
        for study, found in zip(studies, results, strict=True)
    ]
    needed = {name for target in targets for name in target.features}
    features = [] if predictors.on_coordinates else [n for n in predictors.names if n in needed]
    trained = np.unique(np.concatenate([each.rows for each in samples]))
    bands = dict(zip(predictors.names, predictors.values, strict=True))
    categories = {n: levels for n, levels in predictors.categories.items() if n in features}
    given = learner.estimator(targets[0].task).get_params(deep=False)
    return Model(
        method=learner.name,
        params={key: explaining.plain(value) for key, value in given.items()},
        seed=learner.seed,
        versions={"georaster-est": __version__}
        | {name: version(name) for name in ("scikit-learn", "numpy", "numba")},
        recipe=predictors.table.recipe,
        features=features,
        categories=categories,
        ranges={
            name: np.nanquantile(bands[name][trained].astype(float), np.linspace(0, 1, 5)).tolist()
            for name in features
            if name not in categories
        },
        crs=plane.crs if plane else predictors.table.roles.crs,
        origin=plane.origin.tolist() if plane else None,
        location_optional=located and not predictors.needs_places,
        targets=targets,
    )


def _plan(predictors: Predictors, samples: Samples, learner: Learner, cv: Any) -> Study:
    response = samples.response
    if learner.krige_residuals and response.classes:
        raise InputError(
            f"'{response.name}' holds classes, which cannot be kriged. Leave out --krige-residuals."
        )
    learner.estimator(response.task)  # Refuse a wrong name or parameter before any work.
    groups = []
    if not predictors.on_coordinates:
        groups = explaining.feature_groups(samples, predictors.categories)
    return Study(learner, samples, choose_folds(cv, samples, learner.seed), groups)


def _target(
    predictors: Predictors, plane: Plane | None, study: Study, results: list[Any], level: float
) -> Target:
    samples = study.samples
    final, rest = results[0], iter(results[1:])
    if isinstance(final.operator, Opaque) and final.operator.unexpected:
        note(final.operator.why)
    outcomes = [[next(rest) for _ in folds.splits] for folds in study.folds]
    located = bool(final.residual) or predictors.on_coordinates
    headline, *in_time = (
        Assessment(samples, folds, [outcome.predicted for outcome in found], study.learner, located)
        for folds, found in zip(study.folds, outcomes, strict=True)
    )
    used, importance = set(samples.features), []
    if study.groups:
        # Even a constant model needs a feature, to know where there is anything to map.
        used = study.used(final) or {samples.features[0]}
        errors = np.array([outcome.errors for outcome in outcomes[0]])
        importance = explaining.importances(study.groups, errors, np.bincount(headline.fold))
        weights = explaining.column_weights(samples, importance, used)
    else:
        weights = samples.inputs.std(axis=1, ddof=1, dtype=np.float64)  # x and y keep their scale.
    kept = explaining.columns_of(samples, used)
    inputs = samples.inputs if len(kept) == len(samples.inputs) else samples.inputs[kept]
    dissimilarity, index = _dissimilarity(inputs, weights[kept], headline.folds)
    threshold = index_threshold(index)
    names = [column.name(predictors.categories) for column in samples.columns]
    extras, rules = _errors(headline, final, outcomes[0])
    extras["dissimilarity"] = index
    if not samples.response.classes:
        rules["distribution"], ends = uncertainty(headline, final, extras, plane, threshold, level)
        extras |= {} if ends is None else {"interval": ends}
    held = _held_out(predictors, plane, headline, **extras)

    def estimates(inputs: Bands) -> Bands:
        found = final.evaluate(inputs)
        if recalibration := rules.get("recalibration"):
            return recalibration.probabilities(found)
        return samples.response.to_own_scale(found, headline.smearing)

    fields: dict[str, Any] = dict(
        samples.response,
        validation=headline.scores(),
        held_out=held,
        coverage=held.coverage,
        time_validation=in_time[0].scores() if in_time else None,
        time_held_out=_held_out(predictors, plane, in_time[0]) if in_time else None,
        importance=importance,
        effects=explaining.effects(samples, importance, used, estimates),
        selection={
            name: float(np.mean([name in outcome.selected for outcome in outcomes[0]]))
            for name in samples.features
        },
        correlations=explaining.correlations(samples, predictors.categories),
        details=explaining.plain(final.details, names),
        n_rows=len(samples.rows),
        unused_rows=samples.unused_rows,
        unused_features=samples.unused_features,
        columns=[samples.columns[column] for column in kept],
        part=_reading_only(final.operator, kept),
        residual=final.residual,
        smearing=headline.smearing,
        dissimilarity=dissimilarity,
        threshold=threshold,
        level=level,
        **rules,
    )
    return (
        Target.model_construct(**fields) if isinstance(final.operator, Opaque) else Target(**fields)
    )


def _dissimilarity(inputs: Bands, weights: Numbers, folds: Folds) -> tuple[Nearest, Numbers]:
    """The index against all rows, and each held-out row's against its fold's training rows."""
    known = at_most(inputs.shape[1], MOST_PLOTS)
    sample = inputs.T[known].astype(np.float64)
    factors = index_factors(sample, weights * (np.ptp(sample, axis=0) > 0))

    def nearest(rows: Indexes) -> Nearest:
        points = inputs.T[rows[at_most(len(rows), MOST_PLOTS)]] * (factors > 0)
        return Nearest(points=np.unique(points, axis=0), factors=factors)

    indexes = [
        nearest(train).evaluate(inputs.take(test, axis=1))[0] for train, test in folds.splits
    ]
    return nearest(known), np.concatenate(indexes, dtype=np.float64)


def _reading_only(operator: Operator | Opaque, columns: Indexes) -> Operator | Opaque:
    """The same operator, given only these of its columns."""
    if isinstance(operator, Opaque) or len(columns) == operator.n_inputs:
        return operator
    used = np.searchsorted(columns, operator.inputs_used() or columns[:1])
    operator = narrowed(operator)
    return operator if len(used) == len(columns) else chain(select(len(columns), used), operator)


def _errors(
    found: Assessment, final: Fit, outcomes: Sequence[FoldResult]
) -> tuple[dict[str, Numbers], dict[str, Any]]:
    """The further columns of the held-out rows, and for classes, the fields of their rules."""
    samples, response = found.samples, found.samples.response
    fitted = held_out(final, samples, found.rows)
    if response.classes:
        recalibration, decision = found.class_rules()
        fitted = recalibration.probabilities(fitted) if recalibration else fitted
        columns = {"fitted": likeliest(fitted, decision)[0], "probabilities": found.decided[1]}
        return columns, {"recalibration": recalibration, "decision": decision}
    columns = {"fitted": response.to_own_scale(fitted, found.smearing)}
    if final.residual:
        columns["trend"] = replace(found, by_fold=[each.trend for each in outcomes]).predicted
    if found.located:
        columns["distance"] = found.distances
    return columns, {}


def _held_out(
    predictors: Predictors, plane: Plane | None, found: Assessment, **extras: Numbers
) -> HeldOut:
    """In the table's order. ``extras`` are further columns, in the order of ``found``."""
    hectares = None
    if (weights := found.samples.weights) is not None and predictors.weights:
        extras["weights"] = weights[found.rows]
        hectares = weights.sum() if predictors.weights.in_hectares else None
    rows = found.samples.rows[found.rows]
    order = np.argsort(rows, kind="stable")
    rows, xy, seconds = rows[order], None, None
    if predictors.xy is not None:
        xy = (plane.xy if plane else predictors.xy.T)[:, rows]
    if predictors.time is not None:
        seconds = (predictors.time[rows] - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return HeldOut(
        rows=rows,
        labels=[predictors.labels[row] for row in rows],
        observed=found.observed[order],
        predicted=found.predicted[order],
        fold=found.fold[order],
        xy=xy,
        seconds=seconds,
        hectares=hectares,
        **{name: column[..., order] for name, column in extras.items()},
    )

"""The figures of an assessment, from the plots' observed values and estimates."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from georaster_est.areas.assessment.estimates import Estimates
from georaster_est.areas.assessment.legend import Legend
from georaster_est.areas.assessment.result import Assessment, ClassFigures, Range
from georaster_est.areas.assessment.sample import Design, Sample, class_hectares, drawn_sample
from georaster_est.areas.total_units import SQUARE_METRES
from georaster_est.core.errors import InputError, listing
from georaster_est.core.geodesy import HECTARE
from georaster_est.core.language import N_
from georaster_est.core.progress import note
from georaster_est.model.features import read_amounts
from georaster_est.sampling.plots import with_new_columns
from georaster_est.tables import headers
from georaster_est.validation.survey import Estimate, Flags, Numbers, Survey

_MOST_RANGES, _PLOTS_IN_A_RANGE = 5, 8
# No map of the same thing in the same unit is off by this factor both in level and in spread.
_BY_CHANCE = 0.25
_OTHER_UNITS = 7


def assessed(
    estimates: Estimates, column: str, design: Design, legend: Mapping[str, Any], per: str | None
) -> Assessment:
    plots, mapped, classes = estimates.plots, estimates.mapped, None
    if estimates.has_classes:
        codes = list(estimates.values.dropna())
        if mapped and len(mapped.band.stack.dates([mapped.band.name])) == 1:
            codes += class_hectares(mapped.whole)
        classes = Legend.of(estimates, codes, legend)
        observed, predicted = classes.observed(estimates, column), classes.mapped(estimates.values)
    else:
        observed, predicted = read_amounts(plots, column), estimates.values.to_numpy(float)
    trained = np.zeros(len(plots), bool) if estimates.trained is None else estimates.trained
    missing = N_("Off the map") if mapped else N_("Without an estimate")
    reasons = {missing: np.isnan(predicted), N_("Not measured"): np.isnan(observed)}
    usable = ~np.any([*reasons.values()], axis=0)
    if (design.kind or design.weights or design.strata is not None) and (
        trained.sum() <= _BY_CHANCE * usable.sum()
    ):
        # A sample that falls on a few training plots by chance is biased without them.
        trained = np.zeros(len(plots), bool)
    if (usable & trained).any() and (usable & ~trained).sum() < 2:
        raise InputError(
            f"The plots of {plots.name} were used to train {estimates.label}, so they are no test "
            "of it. Give other plots. Its held-out scores are in its own report."
        )
    sample = drawn_sample(estimates, usable & ~trained, design)
    reasons |= {N_("Used in training"): trained, N_("Outside the strata"): ~sample.used}
    why = np.select([*reasons.values()], [*reasons], "")
    left_out = {each: plots.labels(why == each) for each in reasons if each in why}
    for reason, labels in left_out.items():
        note(f"{reason}, and so left out: {len(labels)} of {len(plots)} plots, {listing(labels)}.")
    shown: Any = np.array([*classes.names, None], object) if classes else None
    added = {"estimate": predicted, "error": predicted - observed}
    if classes:
        added = {"estimate": shown[np.nan_to_num(predicted, nan=-1).astype(int)]}
        added["correct"] = np.where(np.isnan(predicted + observed), np.nan, predicted == observed)
    observed, predicted = observed[sample.used], predicted[sample.used]
    result = Assessment(
        label=estimates.label,
        target=column,
        unit="" if classes else estimates.feature.unit or _header_unit(column),
        design=sample.kind,
        area_ha=sample.hectares,
        strata=sample.strata,
        observed=observed,
        predicted=predicted,
        plots=replace(with_new_columns(plots, added | {"left_out": why}), recipe=None),
        left_out=left_out,
        checked=estimates.trained is not None,
    )
    if classes:
        return _with_classes(result, sample, classes)
    if not design.force:
        _refuse_other_units(result)
    inside = None
    if estimates.interval is not None:
        lower, upper = estimates.interval[:, sample.used]
        inside = (lower <= observed.astype(np.float32)) & (observed.astype(np.float32) <= upper)
    scores = _scores(sample.survey, observed, predicted, inside) | _means(sample, result, per)
    ranges = [
        each
        for by, values in (("observed", observed), ("predicted", predicted))
        for each in _ranges(sample.survey, by, values, predicted - observed, inside)
    ]
    return replace(result, scores=scores, ranges=ranges, level=estimates.level)


def _header_unit(column: str) -> str:
    """As it is written, since letter case tells Mg from mg."""
    return column[:-1].strip()[-len(unit) :] if (unit := headers.split_unit(column)[1]) else ""


def _refuse_other_units(result: Assessment) -> None:
    pair = np.array([result.predicted, result.observed])
    sizes = np.array([np.abs(pair).mean(axis=1), pair.std(axis=1)])
    if sizes.all() and any((a > _OTHER_UNITS * b).all() for a, b in (sizes.T, sizes.T[::-1])):
        raise InputError(
            f"{result.label} averages {pair[0].mean():.4g} at the plots, and '{result.target}' "
            f"{pair[1].mean():.4g}: they seem to be in different units. Convert the column, scale "
            "a map with --set scale=NUMBER, or add --force if both are right."
        )


def _scores(
    survey: Survey, observed: Numbers, predicted: Numbers, inside: Flags | None
) -> dict[str, Estimate]:
    errors, ones = predicted - observed, np.ones(len(observed))
    deviations = observed - survey.mean(observed).value if np.ptp(observed) else 0 * ones
    lost, square = (survey.skewed_ratio(errors**2, each) for each in (deviations**2, ones))
    rmse, _, lower, upper = np.sqrt(square).tolist()
    scores = {
        "r2": Estimate(1 - lost.value, lost.se, 1 - lost.upper, 1 - lost.lower),
        "rmse": Estimate(rmse, square.se / (2 * rmse or 1), lower, upper),
        "mae": survey.skewed_ratio(np.abs(errors), ones),
        "bias": survey.mean(errors),
    }
    return scores if inside is None else scores | {"coverage": survey.proportion(inside)}


def _means(sample: Sample, result: Assessment, per: str | None) -> dict[str, Estimate]:
    """The area's mean from the plots alone, from the map alone, and from the two together."""
    if not sample.kind:
        return {}
    means = {"plots_mean": sample.survey.mean(result.observed)}
    if totals := sample.totals:
        drawn = float(np.nansum(totals.values(np.float64)[0] * totals.weights[0]))
        drawn /= float(totals.weights[0].sum())
        corrected = sample.survey.mean(drawn + result.observed - result.predicted)
        means |= {"map_mean": Estimate(drawn), "mean": corrected}
    if per and sample.hectares:
        size = sample.hectares * HECTARE / SQUARE_METRES[per]
        means["total"] = means.get("mean", means["plots_mean"]).times(size)
    return means


def _ranges(
    survey: Survey, by: str, values: Numbers, errors: Numbers, inside: Flags | None
) -> list[Range]:
    """Up to five, with about as many plots in each."""
    count = min(_MOST_RANGES, len(values) // _PLOTS_IN_A_RANGE)
    if count < 2:
        return []
    group = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return [
        Range(
            by,
            float(values[among].min()),
            float(values[among].max()),
            int(among.sum()),
            survey.mean(errors, among),
            None if inside is None else survey.proportion(inside, among),
        )
        for among in (group == each for each in np.unique(group))
    ]


def _with_classes(result: Assessment, sample: Sample, legend: Legend) -> Assessment:
    """Classes of the legend that neither the map nor a plot has are left out."""
    drawn: Counter[int] = Counter()
    for code, hectares in class_hectares(sample.totals).items() if sample.totals else ():
        drawn[legend.indexes[code]] += hectares  # type: ignore[assignment]
    kept = np.unique([*result.observed, *result.predicted, *drawn]).astype(int)
    observed, predicted = (np.searchsorted(kept, v) for v in (result.observed, result.predicted))
    found = sample.survey.accuracy(predicted, observed, len(kept))
    classes = [
        ClassFigures(
            legend.names[own],
            found.users[index],
            found.producers[index],
            found.areas[index] if sample.kind else None,
            found.areas[index].times(sample.hectares) if sample.hectares else None,
            drawn[own] if sample.totals else None,
        )
        for index, own in enumerate(kept.tolist())
    ]
    if unseen := [legend.names[own] for own in drawn if own not in result.predicted]:
        note(f"No plot lies where the map has {listing(unseen)}, so that part is untested.")
    return replace(
        result,
        observed=observed,
        predicted=predicted,
        scores={"overall_accuracy": found.overall},
        classes=classes,
        matrices=(found.counts, found.shares),
    )

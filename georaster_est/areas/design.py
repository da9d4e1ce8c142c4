"""Design-based estimates: a probability sample alone, and the map corrected by it."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from georaster_est.areas.map_errors import fitted_values, map_errors
from georaster_est.core.errors import InputError, listing
from georaster_est.model.evidence import Evidence
from georaster_est.model.target import HeldOut
from georaster_est.sampling.coverage import Indexes
from georaster_est.tables.cells import as_text
from georaster_est.tables.table import Table
from georaster_est.tables.weights import Weights
from georaster_est.validation.scores import Numbers
from georaster_est.validation.survey import Estimate, Survey

LEAST_PLOTS = 10
"""With fewer, the standard error is itself too uncertain to quote."""
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Design:
    """How the plots were drawn. Without ``weights``, all had the same chance, or the model's."""

    plots: Table | None = None
    weights: str | None = None
    group: str | None = None


class Estimates(NamedTuple):
    """Each has an entry for the mean, or for each class's share."""

    correction: list[Estimate]
    """What to add to the map's."""
    plots_alone: list[Estimate]


@dataclass(frozen=True)
class Sample:
    """A target's held-out plots. Values have one column, or for classes each class's 0 or 1."""

    observed: Numbers
    held_out: Numbers
    """Observed minus predicted."""
    errors: Numbers
    """What of that the final map still has nearby."""
    units: Indexes
    """Plots that were drawn together, or lie at one place, share a number."""
    weights: Numbers | None
    hectares: float | None
    """The ground that all the plots stand for, where that is known."""

    @classmethod
    def of(cls, target: Evidence, design: Design, mapped: Numbers) -> Self:
        """``mapped`` is the map's value or class at each plot, which older models do not hold."""
        held = target.held_out
        if held.xy is None:
            raise InputError(
                f"The model's plots of '{target.name}' cannot be placed on the map. Train it on a "
                "table with coordinates and their CRS."
            )
        values = np.array([held.observed, held.predicted, fitted_values(target, mapped)])
        observed, predicted, mapped = (
            (values[..., None] == np.arange(len(target.classes))) * 1.0
            if target.classes
            else values[..., None]
        )
        units = np.unique(held.xy[0] + 1j * held.xy[1], return_inverse=True)[1]
        visits = np.array([units, np.zeros(len(units)) if held.time is None else held.seconds])
        if np.unique(np.nan_to_num(visits), axis=1).shape[1] > units.max() + 1:
            raise InputError(
                f"The model's plots of '{target.name}' were measured on several dates, so their "
                "errors are not those of one map. Train a model on that date's plots alone."
            )
        weights, hectares = held.weights, held.hectares
        if plots := design.plots:
            rows = _rows_in(plots, held, target)
            if design.weights:
                used = np.isin(np.arange(len(plots)), rows)
                given = Weights.read(plots, plots.column(design.weights), used)
                weights = given.of(used)[np.searchsorted(np.flatnonzero(used), rows)]
                hectares = weights.sum() if given.in_hectares else None
                if not weights.all():
                    cell = plots.cell(plots.column(design.weights), rows[weights == 0].min())
                    raise InputError(f"{cell} is not a weight. Give the area that it stands for.")
            if design.group:
                groups = as_text(plots.frame[plots.column(design.group)]).to_numpy(str)[rows]
                units = np.unique(groups, return_inverse=True)[1]
        errors = map_errors(target, observed - predicted, observed - mapped)
        return cls(observed, observed - predicted, errors, units, weights, hectares)

    def stands_for(self, chosen: Indexes, hectares: float) -> bool:
        """Whether the ``chosen`` plots' weights can, by chance, be those of so large an area."""
        if self.weights is None or not self.hectares:
            return True
        own = self.weights[chosen] * self.hectares / self.weights.sum()
        error = np.sqrt(np.square(own).sum() * max(1 - own.sum() / self.hectares, 0))
        return bool(min(own.sum() + 4 * error, self.hectares) >= _NEARLY_ALL * hectares)

    def estimates(self, chosen: Indexes, population: float) -> Estimates | None:
        """From the ``chosen`` plots, drawn from ``population`` possible ones; None for too few."""
        if len(chosen) < LEAST_PLOTS or (count := len(np.unique(self.units[chosen]))) < LEAST_PLOTS:
            return None
        weights = None if self.weights is None else self.weights[chosen]
        survey = Survey.of(len(chosen), weights, clusters=self.units[chosen])
        finite = np.sqrt(max(1 - count / population, 0)) if weights is None else 1.0
        found, is_class = Estimates([], []), self.observed.shape[1] > 1
        for observed, held_out, errors in zip(
            self.observed[chosen].T, self.held_out[chosen].T, self.errors[chosen].T, strict=True
        ):
            alone = survey.proportion(observed > 0) if is_class else survey.mean(observed)
            spread = _net_share(survey, held_out) if is_class else survey.mean(held_out)
            found.correction.append(_about(np.average(errors, weights=weights), spread, finite))
            found.plots_alone.append(_about(alone.value, alone, finite))
        return found


def _about(value: float, like: Estimate, factor: float) -> Estimate:
    """``value``, with the error and interval of ``like`` times a ``factor``."""
    lower, upper = (value + factor * (end - like.value) for end in (like.lower, like.upper))
    return Estimate(value, like.se * factor, lower, upper)


def _net_share(survey: Survey, errors: Numbers) -> Estimate:
    """The share that a class was missed in, less the share that it was wrongly drawn in.

    Each has an interval even where no plot shows it. They are combined as Newcombe does.
    """
    net, missed, false = (
        survey.mean(errors),
        survey.proportion(errors > 0),
        survey.proportion(errors < 0),
    )
    below = np.hypot(missed.value - missed.lower, false.upper - false.value)
    above = np.hypot(missed.upper - missed.value, false.value - false.lower)
    # Plots that all agree with the map leave the doubt of one that might not have.
    error = net.se or 1 / len(errors)
    return Estimate(net.value, error, net.value - below, net.value + above)


def _rows_in(plots: Table, held: HeldOut, target: Evidence) -> NDArray[np.intp]:
    """Where the held-out plots are in a table that may have been sorted since training."""
    # A spreadsheet may have saved the id 7 as 7.0.
    labels, wanted = (
        [re.sub(r"^(\d+)\.0+$", r"\1", label) for label in each]
        for each in (plots.labels(), held.labels)
    )
    rows = held.rows.astype(np.intp)
    remedy = "Give --plots the table that the model was trained on, with the same --id."
    if rows.max() >= len(labels) or [labels[row] for row in rows] != wanted:
        places = {label: row for row, label in enumerate(labels)}
        if absent := [label for label in wanted if label not in places]:
            raise InputError(f"{plots.name} lacks the model's plots {listing(absent, 6)}. {remedy}")
        if len(places) < len(labels):
            raise InputError(
                f"{plots.name} has other rows than the model, and repeated ids. {remedy}"
            )
        rows = np.array([places[label] for label in wanted])
    if not plots.roles.id and not _same_values(plots, rows, held, target):
        raise InputError(
            f"{plots.name} has no ids, and its rows do not hold the model's values of "
            f"'{target.name}' in the same order. {remedy}"
        )
    return rows


def _same_values(plots: Table, rows: NDArray[np.intp], held: HeldOut, target: Evidence) -> bool:
    if (column := plots.find(target.name)) is None:
        return False
    if not target.classes:
        return np.allclose(plots.numbers(column)[rows], held.observed)
    names = as_text(plots.frame[column]).to_numpy(str)[rows]
    return len(set(zip(names, held.observed, strict=True))) == len(set(names))

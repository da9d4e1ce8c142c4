"""What the report shows of a target's held-out rows: scores, and errors by place and date."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from rasterio.crs import CRS

from georaster_est.core.geodesy.crs import on_earth
from georaster_est.core.geodesy.plane import in_wgs84, on_sphere
from georaster_est.core.grid import Coordinates, Grid, reproject_points
from georaster_est.core.language import _
from georaster_est.estimators.spatial.variogram import measure
from georaster_est.model.target import HeldOut, Target
from georaster_est.plotting.frame import grid_around
from georaster_est.plotting.style import BLUE, GREY, legend
from georaster_est.rastermath.feature import Pixels
from georaster_est.report import charts, maps
from georaster_est.report.content import Cell, Column, Section, Share, Span
from georaster_est.report.map_frame import Overlay
from georaster_est.report.wording import decimals_for, with_unit
from georaster_est.tables.table import Table
from georaster_est.validation.date_scores import scores_by_date
from georaster_est.validation.scores import Numbers, Scores

# A place needs this many dates for its rows to be drawn as a series.
_SERIES_DATES = 5
_VARIOGRAM_PLACES = 20


class Test(NamedTuple):
    name: str
    """For its figure's files."""
    title: str
    scores: Scores
    rows: HeldOut
    classes: list[str]


def tests_of(target: Target) -> list[Test]:
    first = Test("held-out", _("Held out"), target.validation, target.held_out, target.classes)
    tests = [first]
    if target.time_validation and target.time_held_out:
        tests = [first._replace(name="new-places", title=_("New places"))]
        later = target.time_validation, target.time_held_out
        tests += [Test("new-dates", _("New dates"), *later, target.classes)]
    if other := target.independent:
        tests += [
            Test("independent", _("Independent plots"), other.scores, other.rows, other.classes)
        ]
    return tests


def show_agreement(section: Section, target: Target) -> None:
    for name, title, scores, held, classes in tests_of(target):
        if scores.confusion:
            figure = charts.confusion(title, classes, scores.confusion)
            caption = _("Plots by their observed and predicted class. The diagonal is right.")
        else:
            label = with_unit(target.name, target.unit)
            figure = charts.agreement(title, label, held.observed, held.predicted)
            caption = _(
                "Each plot as predicted by a model that never saw it. The dashed line is 1:1."
            )
        section.show(name, figure, caption)


def tabulate_classes(section: Section, target: Target) -> None:
    counts = np.array(target.validation.confusion)
    totals = zip(counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0), strict=True)
    seen = np.bincount(target.held_out.observed.astype(np.intp), minlength=len(counts))
    rows: list[list[Cell]] = [
        [name, int(count), *(Share(right / of) if of else None for of in sums)]
        for name, count, (right, *sums) in zip(target.classes, seen, totals, strict=True)
    ]
    head = [
        _("Class"),
        _("Rows"),
        _("Found (producer's accuracy)"),
        _("Right if named (user's accuracy)"),
    ]
    section.tabulate(_("The accuracy of each class of {name}.", name=target.name), head, rows)


def scores_section(target: Target) -> Section:
    section, tests = Section(_("How the model was tested"), detail=True), tests_of(target)
    folded = [test for test in tests if test.name != "independent"]
    section.state((test.title, test.scores.scheme.worded()) for test in folded)
    figures = [_figures(test.scores, target.unit) for test in tests]
    rows = [[test.title, *own.values()] for test, own in zip(tests, figures, strict=True)]
    section.tabulate(_("The scores of {name}.", name=target.name), [_("Test"), *figures[0]], rows)
    if dated := scores_by_date(target.held_out, bool(target.classes)):
        errors = [
            Column("R²", decimals=2),
            Column("RMSE", target.unit),
            Column(_("Bias"), target.unit),
        ]
        head: list[str | Column] = [
            _("Date"),
            _("Rows"),
            *([Column(_("Accuracy"), decimals=2)] if target.classes else errors),
        ]
        caption = _("The scores on each date. Change between dates flatters the pooled score.")
        section.tabulate(caption, head, (list(row.values()) for row in dated))
    if not target.classes:
        section.say(
            _(
                "R² is the share of the variation that is explained. RMSE is the root mean square "
                "error, MAE the mean absolute error, and MAPE that as a share of each observed "
                "value other than 0. Bias is the mean of predicted minus observed."
            )
        )
    return section


def _figures(scores: Scores, unit: str) -> dict[Column, Cell]:
    def share(value: float | None, whole: int = 1) -> Share | None:
        return None if value is None else Share(value / whole)

    ends, interval = scores.confidence, _("95 % interval")
    if scores.accuracy is not None:
        return {
            Column(_("Rows")): scores.n,
            Column(_("Accuracy")): share(scores.accuracy),
            Column(interval): ends and Span(*map(Share, ends)),
            Column(_("Balanced accuracy")): share(scores.balanced_accuracy),
            Column(_("Kappa"), decimals=2): scores.kappa,
        }
    return {
        Column(_("Rows")): scores.n,
        Column("R²", decimals=2): scores.r2,
        Column(interval, decimals=2): ends and Span(*ends),
        Column("RMSE", unit): scores.rmse,
        Column(_("Relative RMSE")): share(scores.relative_rmse, 100),
        Column("MAE", unit): scores.mae,
        Column("MAPE"): share(scores.mape, 100),
        Column(_("Bias"), unit, decimals_for(scores.rmse or 0)): scores.bias,
        Column("r", decimals=2): scores.r,
    }


class PlacedErrors(NamedTuple):
    """The mean held-out error at each distinct place. For classes, the share that is wrong."""

    target: Target
    xy: Coordinates
    crs: CRS | None
    means: Numbers

    @classmethod
    def of(cls, target: Target, crs: CRS | None) -> "PlacedErrors | None":
        held = target.held_out
        if held.xy is None:
            return None
        errors = held.predicted - held.observed
        errors = errors != 0 if target.classes else errors
        known = np.isfinite(held.xy).all(axis=0)
        places, which = np.unique(held.xy[0, known] + 1j * held.xy[1, known], return_inverse=True)
        if len(places) < 2:
            return None
        means = np.bincount(which, errors[known]) / np.bincount(which)
        return cls(target, np.array([places.real, places.imag]), crs, means)

    def show_map(
        self, section: Section, grid: Grid | None, backdrop: Pixels | None, overlay: Overlay
    ) -> None:
        target, grid = self.target, grid or grid_around(self.xy, self.crs)
        xy = np.array(reproject_points(self.xy[0], self.xy[1], self.crs, grid.crs))
        classes = bool(target.classes)
        figure = maps.error_map(
            grid, backdrop, xy, self.means, of_classes=classes, unit=target.unit, overlay=overlay
        )
        repeated = len(self.means) < len(target.held_out.rows)
        section.show(
            "errors",
            figure,
            _("The mean error at each place.") if repeated else _("The error at each plot."),
            _("A patch of one colour is a pattern that the model misses."),
        )

    def show_variogram(self, section: Section) -> None:
        if self.target.classes or len(self.means) < _VARIOGRAM_PLACES:
            return
        measured = on_earth(self.crs)
        points = on_sphere(in_wgs84(self.xy.T, self.crs)) if measured else self.xy.T
        known = np.isfinite(points).all(axis=1)
        found = measure(points[known], self.means[known])
        metres, unit = (
            (1000, "km") if measured and found.distance.max(initial=0) > 5000 else (1, "m")
        )
        own = self.target.unit
        squared = own and (f"{own}²" if own.isalpha() else f"({own})²")
        figure, axes = charts.chart(
            _("Variogram of the residuals"),
            with_unit(_("Distance between plots"), unit * measured),
            with_unit(_("Semivariance"), squared),
        )
        dots = axes.plot(found.distance / metres, found.semivariance, "o", color=BLUE, ms=4)
        line = axes.axhline(variance := float(self.means.var()), color=GREY, lw=0.7, ls="--")
        axes.set(xlim=(0, None), ylim=(0, 1.1 * found.semivariance.max(initial=variance) or 1))
        legend(axes, [*dots, line], [_("Pairs of plots"), _("Overall variance")], loc="lower right")
        caption = _(
            "How much the held-out errors of two plots differ. Where the dots lie below the line, "
            "neighbours err alike, so errors cancel less in a zone's mean."
        )
        section.show("residual-variogram", figure, caption)


def show_series(section: Section, target: Target, table: Table | None) -> None:
    if target.classes:
        return
    stations = sorted(_stations(target.held_out, table), key=lambda station: station.rmse)
    if not stations:
        return
    caption = [_("Held-out predictions through time, and predicted minus observed.")]
    if (count := len(stations)) > 3:
        caption += [_("Of {n} places, these have the least, median and most error.", n=count)]
        stations = [stations[0], stations[count // 2], stations[-1]]
    section.show("series", charts.series(with_unit(target.name, target.unit), stations), *caption)


def _stations(held: HeldOut, table: Table | None) -> Iterator[charts.Station]:
    if (time := held.time) is None:
        return
    names = None
    if table is not None and (column := table.roles.group or table.roles.id):
        names = table.frame[column].iloc[held.rows].astype(str).to_numpy()
    keys = [np.zeros(len(time))] if held.xy is None else list(held.xy)
    if held.xy is None and table is not None and table.roles.group:
        keys = [names]
    dated = np.flatnonzero(~np.isnat(time))
    groups = pd.Series(dated).groupby([key[dated] for key in keys], dropna=False)
    for number, (_key, members) in enumerate(groups, 1):
        rows = members.to_numpy()[np.argsort(time[members], kind="stable")]
        if len(np.unique(time[rows])) >= _SERIES_DATES:
            own = set() if names is None else set(names[rows])
            name = own.pop() if len(own) == 1 else _("Place {number}", number=number)
            yield charts.Station(name, time[rows], held.observed[rows], held.predicted[rows])

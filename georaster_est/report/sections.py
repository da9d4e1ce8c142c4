"""What the report shows of one target."""

from dataclasses import replace

import numpy as np

from georaster_est.core.grid import parse_crs
from georaster_est.core.language import _, ngettext
from georaster_est.core.statement import row_label
from georaster_est.model.model import Model
from georaster_est.model.target import Target
from georaster_est.plotting import palette
from georaster_est.rastermath.feature import Pixels
from georaster_est.report import held_out, maps
from georaster_est.report.by_range import accuracy_by_range
from georaster_est.report.content import Chapter, Section
from georaster_est.report.figures import FULL, HALF
from georaster_est.report.map_frame import Overlay
from georaster_est.report.mapped import Mapped
from georaster_est.report.method import fitted_model
from georaster_est.report.papers import paper_sections
from georaster_est.report.reliance import reliance
from georaster_est.report.verdict import judge
from georaster_est.report.wording import listed, percent, with_unit
from georaster_est.tables.table import Table


def details(model: Model, target: Target, table: Table | None) -> list[Section]:
    """The sections at the back, which need no map. Call it inside :func:`figures.drawing`."""
    tested = held_out.scores_section(target)
    if errors := _placed_errors(model, target):
        errors.show_variogram(tested)
    return [
        tested,
        accuracy_by_range(target),
        reliance(model, target),
        fitted_model(target),
        *paper_sections(model, target, table),
        _left_out(target),
    ]


def describe(
    model: Model,
    target: Target,
    table: Table | None,
    mapped: Mapped | None,
    overlay: Overlay,
    back: list[Section],
) -> Chapter:
    """``back`` holds the target's :func:`details`. Call it inside :func:`figures.drawing`."""
    estimate = mapped.estimate(target) if mapped else {}
    applicable = mapped.applicable(target) if mapped else {}
    shares = np.array(list(applicable.values()))
    outside = mapped.outside if mapped else None
    if np.isfinite(shares).any():
        outside = 1 - float(np.nanmean(shares, dtype=float))

    accuracy = Section(_("Accuracy"))
    held_out.show_agreement(accuracy, target)
    if errors := _placed_errors(model, target):
        backdrop, boundaries = next(iter(estimate.values()), None), replace(overlay, points=None)
        # Without the table, the map may be of a place far from the plots.
        if mapped and table is not None:
            errors.show_map(accuracy, mapped.grid, backdrop, boundaries)
        else:
            errors.show_map(accuracy, None, None, Overlay())
    held_out.show_series(accuracy, target, table)
    if target.classes:
        held_out.tabulate_classes(accuracy, target)
    front = [_maps(target, mapped, estimate, applicable, overlay)] if mapped else []
    some_dates = mapped is not None and mapped.dates > len(applicable) > 0
    verdict = judge(target, outside, some_dates=some_dates)
    if table is None:
        caveat = _(
            "The accuracy was measured on the scene that the model was trained on. On another "
            "date or place it may be lower."
        )
        verdict.sentences.append(caveat)
    return Chapter(target.name, verdict, [*front, accuracy, *back])


def _placed_errors(model: Model, target: Target) -> held_out.PlacedErrors | None:
    return held_out.PlacedErrors.of(target, parse_crs(model.crs) if model.crs else None)


def _maps(
    target: Target,
    mapped: Mapped,
    estimate: dict[str, Pixels],
    applicable: dict[str, Pixels],
    overlay: Overlay,
) -> Section:
    section, grid = Section(_("The map")), mapped.grid
    views = {date or target.name: view for date, view in estimate.items()}
    if target.classes:
        figure = maps.class_map(grid, views, mapped.classes(target), FULL, overlay)
    else:
        label = with_unit(target.name, target.unit)
        figure = maps.quantity_map(grid, views, label, palette.QUANTITY, FULL, overlay)
    some = _("{shown} of {count} dates are shown.", shown=len(views), count=mapped.dates)
    section.show(
        "map",
        figure,
        _("Predicted {name}. White areas are not mapped.", name=target.name),
        some * (mapped.dates > len(views)),
    )

    date, overlay = list(estimate)[-1], replace(overlay, points=None)

    def dated(title: str) -> str:
        return _("{title}, {date}", title=title, date=date) if date else title

    if chances := mapped.exceedance(target):
        limit = f"{target.limit:g} {target.unit}".strip()
        views = {dated(_("Chance of exceeding {limit}", limit=limit)): 100 * chances[date]}
        label = with_unit(_("Chance"), "%")
        figure = maps.quantity_map(grid, views, label, palette.CHANCE, HALF, overlay, (0, 100))
        caption = _("The chance that {name} is truly above {limit}.", name=target.name, limit=limit)
        section.show("exceedance", figure, caption)
    if doubt := mapped.uncertainty(target):
        width = _("Width of the {level} interval", level=percent(target.level))
        label = _("Chance of another class") if target.classes else with_unit(width, target.unit)
        views = {dated(_("Uncertainty")): doubt[date]}
        figure = maps.quantity_map(grid, views, label, palette.UNCERTAINTY, HALF, overlay)
        section.show("uncertainty", figure, _("The darker a place, the less sure its prediction."))
    if applicable:
        title = dated(_("Area of applicability"))
        section.show(
            "applicability",
            maps.applicability_map(grid, title, applicable[date], overlay),
            _(
                "Outside the area, conditions differ from the training plots more than any that "
                "were tested."
            ),
        )
    return section


def _left_out(target: Target) -> Section:
    section = Section(_("Left out of training"), detail=True)
    rows = [
        (
            ngettext(
                "{n:,} row: {reason}",
                "{n:,} rows: {reason}",
                len(each.labels),
                reason=each.reason.worded(),
            ),
            listed(map(row_label, each.labels), 30),
        )
        for each in target.unused_rows
    ]
    by_reason: dict[str, list[str]] = {}
    for feature, reason in target.unused_features.items():
        by_reason.setdefault(reason.worded(), []).append(feature)
    rows += [
        (_("Features: {reason}", reason=why), listed(names)) for why, names in by_reason.items()
    ]
    section.state(rows)
    return section

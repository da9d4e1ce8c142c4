"""What the report shows of a fitted method: its equation, settings and own charts."""

import math
from collections.abc import Mapping
from typing import Any, cast

from matplotlib.figure import Figure

from georaster_est.core.language import N_, _
from georaster_est.model.target import Target
from georaster_est.report import charts
from georaster_est.report.content import Cell, Section
from georaster_est.report.papers import DETAILS
from georaster_est.report.wording import listed
from georaster_est.validation.scores import brief

_TITLES = {
    "column": N_("Feature"),
    "coefficient": N_("Coefficient"),
    "equation": N_("Equation"),
    "p_value": N_("P value"),
    "terms": N_("The terms of the equation"),
    "vif": "VIF",
    "alpha": N_("Penalty (alpha)"),
    "n_components": N_("Components"),
    "population": N_("Population"),
    "repeats": N_("Repeats"),
    "search_rows": N_("Rows in the search"),
    "features": N_("Share of the features"),
    "min_leaf": N_("Least rows in a leaf"),
    "max_depth": N_("Greatest depth"),
    "learning_rate": N_("Learning rate"),
    "index": N_("Index"),
    "soil": N_("Value of bare soil"),
    "vegetation": N_("Value of closed canopy"),
    "locations": N_("Locations"),
    "power": N_("Power"),
    "variogram": N_("Variogram"),
    "model": N_("Model"),
    "nugget": N_("Nugget"),
    "partial_sill": N_("Partial sill"),
    "range": N_("Range of correlation (m, or the plots' projected unit)"),
    "residual_kriging": N_("Kriging of the residuals"),
    "location": N_("Use of location"),
    "network": N_("The network that maps in the blend's place"),
    "units": N_("Units in its layers"),
    "difference": N_("Squared difference from the blend, as a share of the blend's error"),
    "weight": N_("Weight"),
    "spatial_share": N_("Spatial share of the errors"),
}
# What methods store unmarked: the variogram's models, and the labels of charts.
_WORDS = (
    *(N_("spherical"), N_("exponential"), N_("matern"), N_("gaussian")),
    *(N_("forest by leaf size"), N_("forest by depth")),
    *(N_("forest"), N_("network"), N_("Search's own error (optimistic)")),
)


def fitted_model(target: Target) -> Section:
    section = Section(_("The fitted model"), detail=True)
    facts = [(_("Features used"), listed(target.features))]
    if target.transform == "log":
        facts.append(
            (_("Transformation"), _("Fitted as a logarithm, and transformed back without bias"))
        )
    for name, limit in zip((_("Lower bound"), _("Upper bound")), target.bounds, strict=True):
        facts.append((name, "" if limit is None else f"{limit:g} {target.unit}".strip()))
    details: dict[str, Any] = {
        key: value for key, value in target.details.items() if key not in DETAILS
    }
    if target.equation:
        details |= {"equation": target.equation, "terms": details["equation"]["terms"]}
    _details(section, facts, details, "")
    section.state(facts)
    section.parts.insert(0, section.parts.pop())
    return section


def _details(
    section: Section, facts: list[tuple[str, str]], details: Mapping[str, Any], prefix: str
) -> None:
    """Draw what has a figure, and list the rest. A user's own estimator may say anything."""
    rest = dict(details)
    if isinstance(rest.get("empirical"), dict) and "fitted" in rest:
        title = _("Variogram of the kriged residuals") if prefix else _("Variogram")
        figure = charts.variogram(title, rest.pop("empirical"), rest.pop("fitted"))
        section.show(
            "variogram", figure, _("How the difference between plots grows with distance.")
        )
    for key, value in rest.items():
        label = _("{name}: {title}", name=prefix, title=_title(key)) if prefix else _title(key)
        is_table = isinstance(value, list) and all(isinstance(row, dict) for row in value)
        if key == "curves" and is_table:
            for chart in value:
                caption = _("The progress of the final fit. These errors are not its accuracy.")
                section.show("search", _curves(**chart), caption)
        elif key == "bars" and is_table:
            for chart in value:
                pairs = [(_(name), bar) for name, bar in chart["values"].items() if bar is not None]
                if pairs:
                    figure = charts.bars(_(chart["title"]), "", pairs)
                    section.show(
                        "fit", figure, _("From the fit to all rows."), charts.cut(len(pairs))
                    )
        elif is_table and value:
            rows = [[_cell(row.get(column)) for column in value[0]] for row in value]
            section.tabulate(label, map(_title, value[0]), rows)
        elif isinstance(value, dict):
            _details(section, facts, value, prefix or ("" if key == "settings" else label))
        elif not is_table and key not in ("selected", "across_dates"):
            facts.append((label, _(value) if value in _WORDS else _spelled(value)))


def _curves(title: str, x_label: str, y_label: str, series: Mapping[str, Any]) -> Figure:
    """Our own methods store their labels as the catalogue has them."""
    named = {_(name): values for name, values in series.items()}
    return charts.curves(_(title), _(x_label), _(y_label), named)


def _title(key: str) -> str:
    if key in _TITLES:
        return _(_TITLES[key])
    if ": " in key:
        learner, setting = key.split(": ", 1)
        return _("{name}: {title}", name=_title(learner), title=_title(setting))
    own = _(key)
    return own[:1].upper() + own[1:].replace("_", " ")


def _cell(value: object) -> Cell:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return cast(Cell, value) if is_number or value is None else _spelled(value)


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return listed(map(_spelled, value))
    return brief(value) if isinstance(value, float) and math.isfinite(value) else str(value)

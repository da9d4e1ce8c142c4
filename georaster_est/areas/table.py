"""Summaries as the table, the JSON and the words that the user gets."""

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from georaster_est.areas.band_errors import Columns
from georaster_est.areas.summary import Summary
from georaster_est.sampling.plots import with_new_columns
from georaster_est.tables.table import Roles, Table

_MOST_LINES = 21
_WORTH_SAYING = 0.1
_FIRST = "mapped_ha unmapped_ha mean expected_mean total expected_total expected_area_ha"
_ORDER = {title: place for place, title in enumerate(_FIRST.split())}

Dated = Mapping[datetime.date | None, Summary]


def as_table(dated: Dated, zones: Table | None, closing: list[str], **facts: object) -> Table:
    """A row for each date and zone. With several bands, a column's name starts with its band's."""
    frames, lines = [], []
    labels = zones.labels() if zones else ["Whole map"]
    for date, (hectares, bands, _) in dated.items():
        columns: Columns = {"date": np.datetime64(date)} if date else {}
        columns["area_ha"] = hectares
        for band, own in bands.items():
            prefix = f"{band}." if len(bands) > 1 else ""
            columns |= {prefix + name: own[name] for name in sorted(own, key=_place)}
        frames.append(pd.DataFrame(columns))
        shown = [*enumerate(labels[:_MOST_LINES])]
        lines += [
            f"{label}{f', {date}' if date else ''}, {band}: {_in_words(own, row)}"
            for row, label in ([(-1, "All zones"), *shown] if labels[1:] else shown)
            for band, own in bands.items()
        ]
    figures = pd.concat([frame[:-1] for frame in frames], ignore_index=True)
    table = Table(figures, Roles())
    summaries = _Records(figures, labels * len(dated) if zones else [])
    if zones:
        repeated = pd.concat([zones.frame] * len(dated), ignore_index=True)
        added = {name: values.to_numpy() for name, values in figures.items()}
        table = with_new_columns(Table(repeated, zones.roles), added)
    if (rest := (len(figures) + len(dated) * bool(labels[1:])) * len(bands) - _MOST_LINES) > 0:
        lines[_MOST_LINES:] = [f"... and {rest} more."]
    overall = [*_Records(pd.concat([frame[-1:] for frame in frames]), [])]
    findings = {"bands": list(bands), "summaries": summaries, "overall": overall, **facts}
    findings |= summaries[0] if len(summaries) == 1 else {}
    return _Figures(**vars(replace(table, findings=findings, remark="\n".join(lines + closing))))


class _Figures(Table):
    def summary(self) -> dict[str, object]:
        found = super().summary()
        return {key: [*each] if isinstance(each, _Records) else each for key, each in found.items()}


@dataclass(frozen=True)
class _Records(Sequence[dict[str, Any]]):
    """Rows as plain values, with None for a missing one.

    They are made when asked for, since they take ten times the memory of the table.
    """

    figures: pd.DataFrame
    zones: list[str]

    def __len__(self) -> int:
        return len(self.figures)

    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, slice):
            first = range(len(self))[rows]
            return self[first : first + 1][0]
        texts = self.figures.iloc[rows].astype({"date": str} if "date" in self.figures else {})
        texts = texts.to_numpy(object, na_value=None).tolist()
        names, zones = list(self.figures), [{"zone": each} for each in self.zones[rows]]
        return [
            zone | dict(zip(names, row, strict=True))
            for zone, row in zip(zones or [{}] * len(texts), texts, strict=True)
        ]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self[:])


def _place(column: str) -> int:
    """Where a column goes: a figure is followed by its errors, and a class's best figure leads."""
    title = re.sub("_(se|lower|upper)$", "", column.partition(".")[0])
    return _ORDER.get(title, len(_ORDER))


def _in_words(columns: Columns, row: int) -> str:
    own = {name: values[row] for name, values in columns.items()}
    parts = [f"{_number(own['mapped_ha'])} ha mapped, {_number(own['unmapped_ha'])} ha not"]

    def ends(title: str, ending: str = "") -> str:
        low, high = (own.get(f"{title}_{end}{ending}", np.nan) for end in ("lower", "upper"))
        return "" if np.isnan(low) else f"95 % interval {_number(low)} to {_number(high)}"

    def others(title: str, ending: str = "") -> list[str]:
        return [
            f"{words} {_number(own[f'{prefix}_{title}{ending}'])}, {interval}"
            for prefix, words in (("assisted", "model-assisted"), ("plots", "plots alone"))
            if (interval := ends(f"{prefix}_{title}", ending))
        ]

    figures = {}
    for title in filter(own.__contains__, ("mean", "total", "total_gain", "total_loss")):
        expected = own.get(f"expected_{title}")
        figure = (
            f"{title.replace('_', ' ')} {_number(own[title] if expected is None else expected)}"
        )
        figures[figure] = [ends(title), *others(title)]
        figures[figure] += [] if expected is None else [f"{_number(own[title])} drawn"]
    classes = (re.fullmatch(r"(?:expected_)?area_ha(\.(.*))", name, re.DOTALL) for name in own)
    for ending, label in dict.fromkeys(each.groups() for each in classes if each):
        drawn, expected = own.get(f"area_ha{ending}"), own.get(f"expected_area_ha{ending}")
        remarks = [ends("expected_area_ha", ending), *others("area_ha", ending)]
        if drawn is not None and expected is not None:
            remarks.append(f"{_number(drawn)} ha drawn")
        figures[
            f"{label} {_number(own[f'area_ha{ending}'] if expected is None else expected)} ha"
        ] = remarks
    for figure, remarks in figures.items() if own["mapped_ha"] else ():
        parts.append(f"{figure} ({'; '.join(filter(None, remarks))})" if any(remarks) else figure)
    if not pd.isna(own.get("significant")):
        parts.append("a significant change" if own["significant"] else "no significant change")
    if own.get("outside_share", 0) >= _WORTH_SAYING:
        parts.append(f"{own['outside_share']:.0%} outside the area of applicability")
    return "; ".join(parts) + "."


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"

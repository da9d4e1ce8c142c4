"""Plots that are mostly empty, so that a feature's value describes only a small part of them."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from georaster_est.core.errors import InputError
from georaster_est.tables import cells, headers
from georaster_est.tables.table import Table

LEAST_VALID = 0.5
MOSTLY_EMPTY = "mostly_empty"
"""The column that lists each plot's features with data under less than half of it, as JSON."""
# Both names as other programs save them: in any letter case, or cut short by a shapefile.
_VALID, _LISTED = "validfrac(tion)?", "mostlyemp(ty)?"


def describes_coverage(name: str) -> bool:
    """Whether sampling wrote the column, this time or (as ``plot.NAME``) an earlier time."""
    return bool(headers.named(f"(plot)*({_VALID}|{_LISTED})", [name]))


def mostly_empty_column(
    plots: Table, shares: Mapping[str, NDArray[np.floating]]
) -> dict[str, list[str]]:
    """The column :data:`MOSTLY_EMPTY`, from the share of each plot that each feature covers.

    A plot has a list only if some of its features are mostly empty and others are not. There is no
    column where ``valid_fraction`` says it all, unless ``plots`` has an earlier one to replace.
    """
    shares = {name: share for name, share in shares.items() if share.any()}
    names, covered = np.array(list(shares)), np.array(list(shares.values()))
    thin = (covered > 0) & (covered < LEAST_VALID)
    # An empty feature makes valid_fraction 0, which hides that others are mostly empty.
    listed = np.asarray(thin.any(axis=0) & ~thin.all(axis=0))
    lists = [""] * len(listed)
    for row in np.flatnonzero(listed):
        lists[row] = json.dumps(names[thin[:, row]].tolist(), ensure_ascii=False)
    return {MOSTLY_EMPTY: lists} if listed.any() or MOSTLY_EMPTY in plots.frame else {}


def mostly_empty(table: Table, names: Sequence[str]) -> NDArray[np.bool_]:
    """(features, rows): where a sampled feature has data under less than half of the plot."""
    thin = np.zeros((len(names), len(table)), bool)
    if not (column := headers.recognised([_VALID], table.frame)):
        return thin
    valid = table.numbers(column)
    sampled = {*table.recipe.features} - {*table.drivers} if table.recipe else set(names)
    # At 0 the feature with least is empty, and is dealt with as any other missing value.
    thin[[name in sampled for name in names]] = (valid > 0) & (valid < LEAST_VALID)
    if column := headers.recognised([_LISTED], table.frame):
        lists = cells.as_text(table.frame[column]).to_numpy(object)
        for row in np.flatnonzero(lists != ""):
            try:
                listed = set(json.loads(lists[row]))
            except (TypeError, ValueError):
                raise InputError(
                    f"{table.cell(column, row)} is not the list of features that sampling "
                    "wrote. Sample again, or delete the column."
                ) from None
            thin[:, row] = [name in listed for name in names]
    return thin

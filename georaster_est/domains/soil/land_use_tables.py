"""The land use of each row of a table: of samples, or of a land survey's polygons."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from georaster_est.areas.strata import Burned, polygon_strata, polygons_under
from georaster_est.core.errors import InputError, listing
from georaster_est.core.grid import Grid, Window, parse_crs
from georaster_est.core.progress import note
from georaster_est.domains.soil.land_uses import LAND_USE, ROTATION, SURVEY_CODE, UNKNOWN, narrowest
from georaster_est.domains.soil.standards import Standard
from georaster_est.plotting.frame import grid_around
from georaster_est.tables import headers
from georaster_est.tables.cells import as_text
from georaster_est.tables.table import Table

LAYER = "land_use"


class Parcels(Burned):
    """The land use of the polygon under each cell's centre, as the layer ``LAYER``."""

    def __init__(self, polygons: Table, standard: Standard, grid: Grid, within: Window) -> None:
        super().__init__(_with_uses(polygons, standard), LAYER, grid, within, LAYER)

    def version(self) -> list[object]:
        return [b"".join(shapely.to_wkb(self._shapes)), self._codes.tobytes()]


def uses_under(samples: Table, polygons: Table, standard: Standard) -> np.ndarray:
    """The land use of the polygon that holds each sample; unknown where there is none."""
    xy, crs = samples.coordinates(), samples.roles.crs
    if xy is None or not (placed := np.isfinite(xy).all(axis=1)).any():
        raise InputError(f"{samples.name} has no coordinates for --land-use. Give --x and --y.")
    if not crs and polygons.roles.crs:
        raise InputError(f"{samples.name} has no CRS, but {polygons.name} has. Add --crs.")
    grid = grid_around(xy[placed].T, parse_crs(crs) if crs else None)
    shapes, codes, uses = polygon_strata(_with_uses(polygons, standard), LAYER, grid)
    under = polygons_under(shapes, np.where(placed, shapely.points(xy), np.array(None)))
    return np.append(np.take(uses, codes), UNKNOWN)[under]


def _with_uses(polygons: Table, standard: Standard) -> Table:
    if not (columns := land_use_columns(polygons, standard)):
        raise InputError(
            f"{polygons.name} has no column of land uses among {listing(polygons)}. Name that "
            "column land_use, or DLBM if it holds the land survey's codes."
        )
    uses = row_uses(polygons, columns, standard)
    return replace(polygons, frame=polygons.frame.assign(**{LAYER: uses}))


def row_uses(table: Table, columns: list[str], standard: Standard) -> np.ndarray:
    """The standard's case that these columns give for each row."""
    cells = pd.DataFrame({column: as_text(table.frame[column]) for column in columns})
    meanings = [
        standard.cases_of(cells[column].unique(), bool(headers.named(SURVEY_CODE, [column])))
        for column in columns
    ]
    cases = []
    for row, *words in cells.drop_duplicates().itertuples():
        known = [
            each[word] for each, word in zip(meanings, words, strict=True) if word and word in each
        ]
        if any(words[: max(len(headers.named(LAND_USE, columns)), 1)]) and not known:
            raise InputError(
                f"{table.cell(columns[np.argmax([*map(bool, words)])], row)} is not a known land "
                f"use. Write one of {listing(standard.land_uses)} or the land survey's name for "
                "it, or give one of those as --land-use."
            )
        if (case := narrowest(known)) is None:
            raise InputError(
                f"{table.name}: {listing(columns)} disagree on the land use in row {row + 1} "
                f"({listing(words)}). Correct it, or choose the column with --land-use."
            )
        cases.append(case)
    note(f"{table.name}: reading the land use from {listing(columns)}.")
    return np.array(cases)[cells.groupby(columns, sort=False).ngroup()]


def land_use_columns(table: Table, standard: Standard) -> list[str]:
    """The columns named for land use, and any other whose words are mostly land uses."""
    named = headers.named(LAND_USE, table.frame)
    columns = [*named]
    for column, values in table.frame.items():
        if (
            column in (*named, "graded_as")
            or values.dtype.kind != "O"
            or values.dtype.name == "geometry"
        ):
            continue
        counts = as_text(values).value_counts().drop("", errors="ignore").iloc[:50]
        cases = standard.cases_of(
            [word for word in counts.index if not word[0].isdigit() or not word.isascii()]
        )
        # Any column may say "other" or "unknown", and beside a named column only rotation is news.
        telling = {
            case for word, case in cases.items() if not re.fullmatch("(?i)others?|其[他它]", word)
        } - {UNKNOWN}
        if ROTATION in telling or (
            telling and not named and 2 * counts[[*cases]].sum() > counts.sum()
        ):
            columns.append(str(column))
    return columns

"""Sample a stack under plots."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from georaster_est.core.errors import InputError, listing
from georaster_est.core.grid import Grid
from georaster_est.core.progress import note
from georaster_est.rastermath.feature import Feature
from georaster_est.sampling import zonal
from georaster_est.sampling.centres import traced
from georaster_est.sampling.coverage import Covering, Indexes
from georaster_est.sampling.dates import sample_on_dates
from georaster_est.sampling.footprints import as_circles, as_footprints
from georaster_est.sampling.placement import Shapes, place
from georaster_est.sampling.trials import trimmed
from georaster_est.sources.classes import refuse_averaging
from georaster_est.sources.source import Source
from georaster_est.sources.stack import Stack
from georaster_est.tables import cells
from georaster_est.tables.table import VALID_FRACTION, Table
from georaster_est.tables.valid_fraction import mostly_empty_column

MAX_RADIUS = 10_000
"""In metres."""
DAYS = "days"
"""The finding in which plots bring the recipe's ``day_ends`` and ``daily``."""


def sample_stack(
    stack: Stack,
    plots: Table,
    names: Sequence[str],
    radius: float | None,
    workers: int | None,
    buffer: float | None = None,
) -> Table:
    """The plots, in order, with a column for each feature and the recipe that made them."""
    for name in {"geometry", VALID_FRACTION}.intersection(names):
        raise InputError(f"'{name}' is a column of every table. Rename the source: NAME=PATH.")
    grid = stack.working_grid(names)
    common = grid.crop(stack.extent(names, grid))
    label = listing(source.label for source in stack.used(names) if source.grid)
    plots, shapes = place(plots, common if grid.geocoded else grid, label)
    if buffer:
        plots, shapes = place(trimmed(plots, buffer), common, label)
    plots, shapes, radius = as_footprints(plots, shapes, common, radius)
    if radius is None:
        shapes = as_circles(plots, shapes, grid)
    bare = bare_points(plots, shapes, radius)
    if plots.recipe and plots.recipe.plot_area and bare.any():
        note(
            f"{plots.name} keeps only the centres of its plots, so each takes one pixel. Sample "
            "the original plots, or add --radius."
        )
    spreads = [name for name in names if stack.find(name).feature.needs_area]
    if spreads and bare.any():
        raise InputError(
            f"{listing(spreads)} is a statistic over an area, but {plots.name} has points. "
            "Add --radius."
        )

    features = {name: stack.find(name).feature for name in names}
    if not bare[~shapely.is_missing(shapes)].all():
        refuse_averaging(features.values(), "a plot")
    outlines = traced(shapes, grid, radius)
    # A million reprojected shapes take much of the memory.
    del shapes
    areas = outlines.areas()
    whole, least = np.where(areas > 0, areas, 1), np.full(len(plots), np.inf)
    values: dict[str, Any] = {}
    shares: dict[str, NDArray[np.float32]] = {}
    gaps: dict[str, Any] = {}
    unreached = np.zeros(len(plots), bool)
    for source in stack.used(names):
        if not (own := [name for name in names if stack.find(name).source is source]):
            continue
        measure = partial(_totals, stack, own, grid, outlines, workers, source)
        same_day = [
            each.derived or each.local in source.product.layers.features
            for each in map(stack.find, own)
        ]
        totals = sample_on_dates(source, plots, measure, same_day)
        unreached |= totals.unreached
        gaps |= totals.gaps
        if not totals.weights.any():
            read = [name for name in stack.inputs(own) if stack.find(name).source is source]
            measure = partial(_totals, stack, read, grid, outlines, workers, source)
            if (
                read != own
                and sample_on_dates(source, plots, measure, [True] * len(read)).weights.any()
            ):
                raise InputError(
                    f"{listing(own)} has no value under any plot of {plots.name}, although "
                    f"{source.label} has. Check its --derive for a division by 0, a root or "
                    "logarithm of a negative number, or another source without data there."
                )
            raise InputError(
                f"{source.label} has no data under any plot of {plots.name}. Check the plots' CRS"
                f"{' and dates' if source.dated else ''}, and the raster's nodata value."
            )
        values.update(zip(own, map(_column, totals.features, totals.values), strict=True))
        for name, weights in zip(own, totals.weights, strict=True):
            shares[name] = np.round(weights / whole, 6).astype(np.float32)
            # A band that is empty everywhere says nothing about any one plot.
            least = np.minimum(least, weights) if weights.any() else least
        del totals, weights

    valid = np.round(np.minimum(least / whole, 1), 6)
    if (empty := (least == 0) & ~unreached).any():
        note(
            f"{empty.sum()} of {len(plots)} plots have no valid pixel for some or all "
            f"features: {listing(plots.labels(empty))}."
        )
    columns = {name: values[name] for name in names} | gaps | {VALID_FRACTION: valid}
    columns |= mostly_empty_column(plots, shares)
    del shares
    table = with_new_columns(plots, columns)
    recipe = stack.recipe(names, grid, _median_area(areas, bare, grid))
    findings = dict(table.findings)
    days = cast("dict[str, Any]", findings.pop(DAYS, {}))
    recipe = recipe.model_copy(update={"features": [*names, *table.drivers], **days})
    return replace(table, recipe=recipe, findings=findings)


def _column(feature: Feature, values: NDArray[np.float32]) -> Any:
    """Large class codes become whole numbers, or text where a spreadsheet would round them."""
    if not feature.codes:
        return values
    labels = pd.array(
        [None if np.isnan(each) else feature.label(each) for each in values], "string"
    )
    return labels.astype("Int64") if max(map(abs, feature.codes)) < 10**15 else labels


def bare_points(plots: Table, shapes: Shapes, radius: float | None) -> NDArray[np.bool_]:
    """Which plots have no area, being points without a radius. Lines are refused."""
    if radius is not None and not 0 <= radius <= MAX_RADIUS:
        raise InputError(f"--radius is {radius:g}. Give 0 to {MAX_RADIUS} metres.")
    dimensions = shapely.get_dimensions(shapes)
    if (dimensions == 1).any():
        raise InputError(
            f"{plots.name} has lines ({listing(plots.labels(dimensions == 1), 5)}), which cover no "
            "area. Buffer them, or turn them into polygons."
        )
    if radius and not (dimensions == 0).any():
        note(f"--radius is not used: the plots of {plots.name} are polygons.")
    return (dimensions == 0) & (not radius)


def _totals(
    stack: Stack,
    names: Sequence[str],
    grid: Grid,
    outlines: Covering,
    workers: int | None,
    source: Source,
    rows: list[tuple[datetime.date | None, Indexes]],
) -> zonal.Totals:
    """Of some features of one source, with each group of rows on its own date."""
    # A derived feature's other sources must not cut this one's short.
    read = [name for name in stack.inputs(names) if stack.find(name).source is source]
    extent = stack.extent(read, grid) if source.grid else stack.extent(names, grid)
    readings = [
        zonal.Reading(stack.scene(names, grid, date), names, extent, own) for date, own in rows
    ]
    description = f"Sampling {source.name}"
    return zonal.total(readings, outlines, description=description, workers=workers, squares=False)


def _median_area(areas: NDArray[np.float64], bare: NDArray[np.bool_], grid: Grid) -> float | None:
    sizes = np.where(bare, 0, areas)[areas > 0]
    return float(np.median(sizes)) * grid.pixel_size**2 or None


def with_new_columns(table: Table, columns: dict[str, Any]) -> Table:
    """The table with these added. Its own columns of the same names become ``plot.NAME``."""
    taken = {name.casefold() for name in columns}
    renames = {}
    for column in table.frame:
        if column.casefold() in taken:
            renames[column] = f"plot.{column}"
            while renames[column] in table.frame:
                renames[column] = f"plot.{renames[column]}"
    roles = {role: renames[name] for role, name in table.roles if name in renames}
    return replace(
        table,
        frame=cells.with_columns(table.frame.rename(columns=renames), columns),
        roles=table.roles.model_copy(update=roles),
        drivers=[renames.get(name, name) for name in table.drivers],
    )

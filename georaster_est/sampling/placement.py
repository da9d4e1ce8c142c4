"""Put plots on a grid, working out a CRS or axis order that their file leaves open."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from georaster_est.core.errors import InputError
from georaster_est.core.geodesy.shapes import Shapes, onto
from georaster_est.core.grid import Grid, crs_name, parse_crs
from georaster_est.core.progress import note
from georaster_est.sampling.coverage import BATCH
from georaster_est.tables.table import Table


def place(table: Table, grid: Grid, label: str) -> tuple[Table, Shapes]:
    """The table with a settled CRS and axis order, and its shapes in the CRS of ``grid``.

    ``grid`` is the ground that the raster called ``label`` covers; some plot must touch it.
    """
    if not table.has_geometry:
        raise InputError(f"{table.name} has no shapes or coordinates. Name them with --x and --y.")
    if not grid.geocoded:
        raise InputError(
            f"{label} is not geocoded, so plots cannot be placed on it. It needs geocoding first "
            "(for radar: terrain correction in SNAP or PolSARpro)."
        )
    declared = parse_crs(table.frame.crs.to_wkt()) if table.frame.crs else None
    if declared and not grid.crs:
        raise InputError(
            f"{label} has no CRS, but {table.name} has. Give it with --set NAME.crs=CODE."
        )
    shapes = table.frame.geometry.to_numpy()
    for crs in [declared] if declared else _candidate_crss(shapes, grid):
        for swapped in (False, True):
            candidate = shapely.transform(shapes, np.fliplr) if swapped else shapes
            projected = onto(candidate, crs, grid)
            batches = np.split(projected, range(BATCH, len(projected), BATCH))
            if not any(_touching(batch, grid).any() for batch in batches):
                continue
            if swapped:
                note(f"{table.name} has x and y swapped (northing first); they were exchanged.")
            if crs and not declared:
                note(
                    f"{table.name} has no CRS. Its coordinates fit {crs_name(crs)}, which is used."
                )
            if swapped or (crs and not declared):
                table = _with_shapes(table, candidate, crs)
            return table, projected
    extent = grid.to_world(np.array([grid.height, 0]), np.array([0, grid.width]))
    raise InputError(
        f"No plot of {table.name} overlaps {label}. The plots span "
        f"{_span(shapely.total_bounds(shapes))} in {crs_name(declared)}, the raster "
        f"{_span(np.ravel(extent, 'F'))} in {crs_name(grid.crs)}. Check both files, or give the "
        "plots' CRS with --crs."
    )


def _candidate_crss(shapes: Shapes, grid: Grid) -> list[CRS | None]:
    """The CRSs to try for shapes that have none, the likelier first."""
    both = [grid.crs, CRS.from_epsg(4326)]
    # Read as metres, degrees would all fall at the origin, which polar scenes and world maps hold.
    small = (np.abs(shapely.get_coordinates(shapes)) <= 360).all()
    return both[::-1] if small and grid.crs and grid.crs.is_projected else both


def _touching(shapes: Shapes, grid: Grid) -> NDArray[np.bool_]:
    left, bottom, right, top = shapely.bounds(shapes).T
    rows, cols = grid.to_pixels(np.array([left, left, right, right]), np.array([top, bottom] * 2))
    inside_rows = (rows.max(axis=0) >= 0) & (rows.min(axis=0) < grid.height)
    return inside_rows & (cols.max(axis=0) >= 0) & (cols.min(axis=0) < grid.width)


def _with_shapes(table: Table, shapes: Shapes, crs: CRS | None) -> Table:
    wkt = crs.to_wkt() if crs else None
    frame = table.frame.set_geometry(shapes).set_crs(wkt, allow_override=True)
    return replace(table, frame=frame, roles=table.roles.model_copy(update={"crs": wkt}))


def _span(bounds: NDArray[np.float64]) -> str:
    return "x {0:.8g} to {2:.8g} and y {1:.8g} to {3:.8g}".format(*bounds)

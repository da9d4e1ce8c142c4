"""Where rows are: valid, flat geometry, from a layer's shapes or from columns."""

import re
import unicodedata
from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import pyproj
import shapely
from numpy.typing import NDArray

from georaster_est.core import grid
from georaster_est.core.errors import InputError, listing
from georaster_est.core.geodesy.shapes import Shapes, unwrap
from georaster_est.core.progress import note
from georaster_est.tables import headers
from georaster_est.tables.cells import as_text, with_columns
from georaster_est.tables.table import Table

_PART = r"(\d+(?:\.\d+)?) *"
_ANGLE = re.compile(
    rf"([-NSEW]?) *{_PART}(?:[°o度] *(?:{_PART}['′’分] *"
    rf"(?:{_PART}(?:[\"”秒]|['′’]{{2}})?)?)?)? *([NSEW]?)"
)


def parse_crs(crs: object) -> pyproj.CRS | None:
    if isinstance(crs, str) and re.search('[="“]', crs):
        # Unlike a code or a name, a definition may name files, which this refuses.
        grid.parse_crs(crs)
    try:
        return None if crs is None else pyproj.CRS.from_user_input(crs).to_2d()
    except pyproj.exceptions.CRSError:
        raise InputError(f"The CRS '{crs}' is unknown. Give a code such as EPSG:4326.") from None


def located(table: Table, crs: pyproj.CRS | None) -> Table:
    """The table as a GeoDataFrame in ``crs``, if its rows have a place."""
    frame, roles = table.frame, table.roles
    if table.has_geometry:
        shapes = frame.geometry.to_numpy()
        frame = pd.DataFrame(frame.drop(columns=frame.geometry.name))
    elif (column := _shape_column(frame)) is not None:
        shapes = _from_wkt(table, column)
        frame = frame.drop(columns=column)
    elif roles.x and roles.y:
        x, y = _coordinate(table, roles.x), _coordinate(table, roles.y)
        shapes = np.where(np.isnan(x + y), None, shapely.points(x, y))
        spelled = {roles.x: x, roles.y: y}.items()
        frame = with_columns(frame, {c: v for c, v in spelled if frame[c].dtype.kind != "i"})
    else:
        return table
    frame = frame.rename(columns={"geometry": headers.unused("geometry", frame)})
    if crs and crs.is_geographic:
        # A ring that steps across 180 degrees may seem to cross itself, so this precedes repairs.
        shapes = _unwrapped(table, _longitude_first(table, shapes, crs), crs)
    shapes = _valid(table, shapes)
    frame = geopandas.GeoDataFrame(frame, geometry=shapes, crs=crs)
    code = crs.to_epsg(100) if crs else None
    text = f"EPSG:{code}" if code else crs and crs.to_wkt()
    return replace(table, frame=frame, roles=roles.model_copy(update={"crs": text}))


def with_degrees(table: Table) -> Table:
    """The table in WGS 84, if it has no CRS and its columns are called longitude and latitude.

    This is for work without a raster, which would tell more.
    """
    named = table.has_geometry and headers.named(headers.LONGITUDE, [table.roles.x or ""])
    if table.roles.crs or not named or not np.abs(table.frame.total_bounds).max() <= 360:
        return table
    note(f"{table.name} has no CRS. Its longitudes and latitudes are taken as EPSG:4326.")
    return located(table, parse_crs(4326))


def _longitude_first(table: Table, shapes: Shapes, crs: pyproj.CRS) -> Shapes:
    """Shapes in degrees, with their axes exchanged if only then most of them are on the Earth."""
    points = np.abs(shapely.get_coordinates(shapes))
    points = points[np.isfinite(points).all(axis=1)]
    x, y = np.median(points, axis=0) if len(points) else (0, 0)
    if x <= 360 and y <= 90:
        return shapes
    if y > 360 or x > 90:
        raise InputError(
            f"{table.name} has coordinates such as {x:.8g}, {y:.8g}, which are not the degrees of "
            f"{crs.name}. Give its true CRS with --crs, or assign it in the file."
        )
    note(f"{table.name} has x and y swapped (latitude first); they were exchanged.")
    return shapely.transform(shapes, lambda xy: xy[:, ::-1])


def _unwrapped(table: Table, shapes: Shapes, crs: pyproj.CRS) -> Shapes:
    redrawn = unwrap(shapes, grid.parse_crs(crs.to_wkt()))
    if (changed := np.array([a is not b for a, b in zip(shapes, redrawn, strict=True)])).any():
        note(
            f"{table.name}: edges of {listing(table.labels(changed))} jump in longitude, and are "
            "taken the short way round the Earth. For the long way, add vertices along it."
        )
    return redrawn


def _shape_column(frame: pd.DataFrame) -> str | None:
    for column in headers.named(headers.SHAPE, frame):
        if as_text(frame[column]).str.contains(r"(?i)^(?:multi)?(?:point|polygon)").any():
            return column
    return None


def _from_wkt(table: Table, column: str) -> Shapes:
    text = as_text(table.frame[column]).to_numpy(object)
    shapes = shapely.from_wkt(text, on_invalid="ignore")
    for row in np.flatnonzero(shapely.is_missing(shapes) & (text != "")):
        raise InputError(f"{table.cell(column, row)} is not a WKT geometry. Correct it.")
    return shapes


def _coordinate(table: Table, column: str) -> NDArray[np.float64]:
    """A coordinate column, in which degrees may have minutes, seconds and a compass letter."""
    values = table.frame[column]
    if values.dtype.kind not in "if":
        table = replace(
            table, frame=with_columns(table.frame, {column: as_text(values).map(_degrees)})
        )
    return table.numbers(column).copy()


def _degrees(cell: str) -> str:
    found = _ANGLE.fullmatch(unicodedata.normalize("NFKC", cell))
    if not found:
        return cell
    degrees, minutes, seconds = (float(part or 0) for part in found.groups()[1:4])
    if max(minutes, seconds) > 60:
        return cell
    sign = -1 if {found[1], found[5]} & set("-SW") else 1
    return repr(sign * (degrees + minutes / 60 + seconds / 3600))


def _valid(table: Table, shapes: Shapes) -> Shapes:
    """Flat, valid shapes, and None for empty ones."""
    shapes, raised = shapes.copy(), shapely.get_coordinate_dimension(shapes) > 2
    shapes[raised] = shapely.force_2d(shapes[raised])
    shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
    broken = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    if broken.any():
        shapes[broken] = shapely.make_valid(
            shapes[broken], method="structure", keep_collapsed=False
        )
        shapes[shapely.is_empty(shapes)] = None
        note(f"{table.name}: repaired the invalid shapes of {listing(table.labels(broken))}.")
    # KML and GPS software wrap a polygon together with its label point.
    for row in np.flatnonzero(
        shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    ):
        parts = shapely.get_parts(shapes[row])
        dimensions = shapely.get_dimensions(parts)
        shapes[row] = shapely.union_all(shapely.make_valid(parts[dimensions == dimensions.max()]))
    lone = (shapely.get_num_geometries(shapes) == 1) & (shapely.get_type_id(shapes) > 3)
    shapes[lone] = shapely.get_geometry(shapes[lone], 0)
    if (nowhere := shapely.is_missing(shapes)).any():
        note(f"{table.name} gives no place for {listing(dict.fromkeys(table.labels(nowhere)))}.")
    return shapes

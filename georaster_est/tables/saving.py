"""Write tables that open correctly in spreadsheets and GIS, and read back unchanged."""

import io
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from georaster_est.core.errors import InputError
from georaster_est.core.output import PathLike, check_output, writing
from georaster_est.core.process_state import ignored_warnings
from georaster_est.core.recipe import Recipe
from georaster_est.tables import codes, headers, sheet_rows
from georaster_est.tables.cells import PLAIN_NUMBER, with_columns
from georaster_est.tables.files import METADATA_KEY, TableMetadata, file_of, recipe_path
from georaster_est.tables.outlines import Outlines, outlines_of
from georaster_est.tables.roles import Roles, geometry_centres, has_geometry
from georaster_est.tables.sheets import FORMULA

_FORMULA_CELL = re.compile(rf"(?!{PLAIN_NUMBER}$)\s*{FORMULA}")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
_GEOPACKAGE_COLUMNS = 1998
_ODD_TYPES = ("mixed", "timedelta", "unknown", "period", "interval", "complex", "decimal")


@dataclass(frozen=True)
class Rows:
    """The parts of a table that are saved."""

    frame: pd.DataFrame
    roles: Roles
    recipe: Recipe | None


def check_table_output(path: PathLike, overwrite: bool, inputs: Iterable[object] = ()) -> Path:
    """Refuse, before any work is done, a table that could not be saved there."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot save a table as {path}. End its name in {', '.join(_WRITERS)}.")
    return check_output(path, overwrite, map(file_of, inputs))


def save_table(table: Rows, path: Path, overwrite: bool) -> Path:
    check_table_output(path, overwrite)
    with writing(path, overwrite) as draft:
        _WRITERS[path.suffix.lower()](_storable(table), draft)
        # A plain table needs no recipe beside it, unless an old one has to be replaced.
        plain = table.roles == Roles() and not (table.recipe or has_geometry(table.frame))
        plain = plain and not _verbatim(table) and sheet_rows.is_plain(table.frame)
        if plain and not recipe_path(path).exists():
            recipe_path(draft).unlink(missing_ok=True)
    return path


def _storable(table: Rows) -> Rows:
    """Turn into text the columns that some formats cannot hold: lists, durations, extra shapes."""
    odd = {
        name: column.map(str, na_action="ignore").astype(str).mask(column.isna())
        for name, column in pd.DataFrame(table.frame).items()
        if name != "geometry" and pd.api.types.infer_dtype(column).startswith(_ODD_TYPES)
    }
    return replace(table, frame=with_columns(table.frame, odd)) if odd else table


def _verbatim(table: Rows) -> tuple[str, ...]:
    return tuple(codes.corrections(table.frame, table.roles)[0])


def _metadata(table: Rows, renamed: dict[str, str] | None = None, outlines: Outlines = ()) -> str:
    types = list(table.frame.dtypes.items())
    return TableMetadata(
        roles=table.roles,
        recipe=table.recipe,
        float32=tuple(name for name, dtype in types if dtype == np.float32),
        text=tuple(
            name for name, dtype in types if dtype.kind in "OU" and dtype.name != "geometry"
        ),
        renamed=renamed or {},
        verbatim=_verbatim(table),
        rows=len(table.frame),
        outlines=outlines,
    ).model_dump_json(indent=1)


def _flat(table: Rows, path: Path) -> pd.DataFrame:
    """The rows with x and y in place of geometry. Their recipe is written beside ``path``."""
    frame, roles = table.frame, table.roles
    if has_geometry(table.frame):
        centres = geometry_centres(frame)
        frame = pd.DataFrame(frame.drop(columns=frame.geometry.name))
        pairs = [(roles.x, roles.y), *headers.coordinate_pairs(frame)]
        for x, y in pairs:
            numeric = all(name in frame and frame[name].dtype.kind in "if" for name in (x, y))
            if numeric and np.array_equal(frame[[x, y]].astype(float), centres, equal_nan=True):
                break
        else:
            prefix = "centroid_" if headers.named("x|y", frame) else ""
            x, y = (headers.unused(prefix + axis, frame) for axis in "xy")
            frame = with_columns(frame, {x: centres[:, 0], y: centres[:, 1]})
        roles = roles.model_copy(update={"x": x, "y": y})
    outlines = outlines_of(table.frame, table.roles)
    metadata = _metadata(Rows(frame, roles, table.recipe), outlines=outlines)
    recipe_path(path).write_text(metadata, "utf-8")
    return frame


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_CELL.match(cell) else cell


def _write_csv(table: Rows, path: Path) -> None:
    frame = _flat(table, path)
    words = {
        name: cells.map(_escape_formula)
        for name, cells in frame.items()
        if cells.dtype.kind in "OU"
    }
    frame = with_columns(frame, words).rename(columns=_escape_formula)
    # Without the byte order mark, Excel reads the file in the system's code page.
    frame.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\n")


def _check_size(table: Rows, rows: float, columns: int, kind: str) -> None:
    height, width = table.frame.shape
    if height > rows or width > columns:
        raise InputError(
            f"{height} rows by {width} columns are more than {kind} holds. "
            "Save the table as .parquet or .csv."
        )


def _write_workbook(table: Rows, path: Path) -> None:
    import xlsxwriter

    _check_size(table, _SHEET_ROWS, _SHEET_COLUMNS - 2, "a worksheet")
    frame = _flat(table, path)
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        bold = book.add_format({"bold": True})
        for position, (name, column) in enumerate(frame.items()):
            write_text(sheet, 0, position, name, bold)
            values, style = column.reset_index(drop=True).dropna(), None
            if values.dtype.kind == "M":
                clock = "" if (values == values.dt.normalize()).all() else " hh:mm:ss"
                write = sheet.write_datetime
                style = book.add_format({"num_format": f"yyyy-mm-dd{clock}"})
            elif values.dtype.kind == "f":
                # By way of text, so that the float32 0.1 does not show as 0.100000001.
                write, values = sheet.write_number, values.astype(str).map(float)
            elif values.dtype.kind in "iu" and (values.abs() < 10**15).all():
                write = sheet.write_number
            else:
                write, values = partial(write_text, sheet), values.astype(str)
            for row, value in values.items():
                write(row + 1, position, value, style)
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    path.write_bytes(buffer.getvalue())


def write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    """Write a cell of an xlsxwriter worksheet, so that it stays this text."""
    if text.startswith("<r>") and text.endswith("</r>"):
        # Whole, the library would take it for its own markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, style)


def _write_geopackage(table: Rows, path: Path) -> None:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    _check_size(table, np.inf, _GEOPACKAGE_COLUMNS, "a GeoPackage")
    # SQLite takes names that differ only in letter case for the same.
    names: dict[str, str] = {}
    for name in sorted(table.frame, key=lambda name: name != "geometry"):
        names[headers.unused(name, names)] = name
    renamed = {written: name for written, name in names.items() if written != name}
    # Built elsewhere, as GDAL gives some characters of a path a meaning. Memory would not hold it.
    with tempfile.TemporaryDirectory() as folder, ignored_warnings("'crs' was not provided"):
        try:
            pyogrio.write_dataframe(
                table.frame.rename(columns={name: written for written, name in renamed.items()}),
                built := Path(folder, "table.gpkg"),
                layer=re.sub(r"^(?=gpkg|sqlite_|\W)", "_", path.stem, flags=re.IGNORECASE),
                promote_to_multi=False,
                layer_metadata={METADATA_KEY: _metadata(table, renamed)},
                # Later versions make the GDAL in older QGIS releases warn.
                dataset_options={"VERSION": "1.2"},
                layer_options={
                    "FID": headers.unused("fid", names),
                    "GEOMETRY_NAME": headers.unused("geom", names),
                },
            )
            # GDAL does not report a failure to finish the file.
            if pyogrio.read_info(built, force_feature_count=True)["features"] != len(table.frame):
                raise DataLayerError("some rows were not written")
        except (DataSourceError, DataLayerError) as error:
            raise OSError(f"{error}. Check the free space in {Path(folder).parent}") from None
        shutil.copyfile(built, path)


def _write_parquet(table: Rows, path: Path) -> None:
    import pyarrow.parquet

    buffer = io.BytesIO()
    table.frame.to_parquet(buffer, index=False, compression=None, row_group_size=2**16)
    pyarrow.default_memory_pool().release_unused()
    rows = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(buffer.getbuffer()))
    metadata = {**rows.schema_arrow.metadata, METADATA_KEY: _metadata(table)}
    with pyarrow.parquet.ParquetWriter(path, rows.schema_arrow.with_metadata(metadata)) as file:
        for group in range(rows.num_row_groups):
            file.write_table(rows.read_row_group(group))


_WRITERS = {
    ".csv": _write_csv,
    ".gpkg": _write_geopackage,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}

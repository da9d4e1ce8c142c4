"""The rows of a CSV file or a workbook, as text."""

import codecs
import contextlib
import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc

from georaster_est.core.errors import InputError, choices
from georaster_est.core.progress import note

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
FORMULA = r"'*[=+\-@]"
"""How a cell starts that a spreadsheet would run. In CSV files it gets a leading apostrophe."""

MOST_MEGABYTES = 500
MOST_CELLS = 20_000_000
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def undecodable(name: str, encoding: str | None) -> InputError:
    return InputError(
        f"{name} is not {encoding or 'UTF-8'} text. Name its encoding: --encoding gbk for Chinese "
        "Windows, cp1252 for Western Windows."
    )


def read_text(path: Path, encoding: str | None) -> tuple[pa.Array, str | None]:
    """The rows of delimited text, and the decimal mark that its separator suggests."""
    if path.stat().st_size > MOST_MEGABYTES * 1e6:
        raise InputError(f"{path} is over {MOST_MEGABYTES} MB of text. Save it as .parquet.")
    with path.open("rb") as file:
        start = file.read(3)
    # One --encoding serves all of a job's tables, so a file's byte order mark comes first.
    encoding = _MARKS.get(start) or _MARKS.get(start[:2]) or encoding
    try:
        text = path.read_text(encoding or "utf-8").lstrip("\ufeff").rstrip("\x1a")
    except UnicodeError:
        raise undecodable(str(path), encoding) from None
    if "\0" in text:
        raise undecodable(str(path), encoding)
    if declared := re.match(r'"?sep=(.)"?.*\n', text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max("\t;,|，", key=lambda candidate: _regularity(text, candidate))
        if not _regularity(text, separator)[0] and path.suffix.lower() != ".csv":
            separator = " "
    reader = _reader(text, separator, strict=True)
    # A polygon's WKT may be longer than the default limit of a cell.
    limit = csv.field_size_limit(2**31 - 1)
    try:
        rows = _as_arrow(reader)
    except csv.Error as error:
        raise InputError(
            f"{path} cannot be read at line {reader.line_num}: {error}. Look for a quotation mark "
            "that is not closed, there or above."
        ) from None
    finally:
        csv.field_size_limit(limit)
    if "'" in text:
        unescaped = pc.replace_substring_regex(rows.values, rf"^'({FORMULA})", r"\1")
        rows = pa.ListArray.from_arrays(rows.offsets, unescaped)
    return rows, "," if separator == ";" else None


def _as_arrow(rows: Iterator[list[str]]) -> pa.Array:
    """A list of cells for each row. As Python strings they would take ten times the memory."""
    batches = chain([[]], iter(lambda: list(islice(rows, 500)), []))
    return pa.concat_arrays([pa.array(batch, pa.list_(pa.large_string())) for batch in batches])


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    # Spaces after a closing quote are harmless, but a strict reader refuses them.
    if strict and separator != " ":
        text = re.sub(rf'" +(?={re.escape(separator)}|\n|$)', '"', text)
    # StringIO would copy the text at four bytes a character.
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _regularity(text: str, separator: str) -> tuple[int, bool]:
    """How many of the first rows this separator splits into the same number of cells."""
    rows = islice(_reader(text[:100_000], separator), 200)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    # Decimal commas split rows as regularly as the real separator does, so commas lose ties.
    return max(widths.values(), default=0), bool(widths) and separator in "\t;|"


def read_workbook(path: Path, sheet: str | None) -> pa.Array:
    """The rows of one sheet: the named one, else the first visible one that has a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(
                    f"{path} has no sheet '{sheet}'. {choices(sheet, book.sheet_names)}"
                )
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            names = [sheet] if sheet else shown
            merges = path.suffix.lower() != ".ods"
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
            filled = [found for found in sheets if found.height > 1 and found.width > 1] or sheets
            bottom, right = filled[0].end or (0, 0)
            if (bottom + 1) * (right + 1) > MOST_CELLS:
                raise InputError(
                    f"{path} reaches to row {bottom + 1} and column {right + 1}, over "
                    f"{MOST_CELLS:,} cells. Delete any stray cell there, or save it as .csv."
                )
            rows = filled[0].to_python(skip_empty_area=False)
            merged = (merges and filled[0].merged_cell_ranges) or []
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook: {error}. Save it again as .xlsx or .csv."
        ) from None
    for row_index, column in _percent_cells(path, filled[0].name):
        cell = rows[row_index][column]
        if type(cell) in (int, float):
            rows[row_index][column] = f"{Decimal(f'{cell:.15g}').scaleb(2):f}%"
    # A plot's id is often written once, in a cell merged down beside all its rows.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    if len(filled) > 1:
        note(
            f"{path}: reading the sheet '{filled[0].name}'. For another, write "
            f'"{path}|layername={filled[1].name}".'
        )
    return _as_arrow([_cell_text(cell) for cell in row] for row in rows)


def _percent_cells(path: Path, sheet: str) -> Iterator[tuple[int, int]]:
    """The row and column of each cell that an .xlsx shows as 45%. Calamine gives only 0.45."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    with contextlib.suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as book:

        def elements(part: str, query: str) -> list[ElementTree.Element]:
            return ElementTree.fromstring(book.read(f"xl/{part}")).findall(query)

        # 9 and 10 are built in. A quoted or escaped % is only a label.
        formats = {"9", "10"} | {
            each.get("numFmtId")
            for each in elements("styles.xml", "{*}numFmts/*")
            if "%" in re.sub(r'"[^"]*"|[\\_*].', "", each.get("formatCode", ""))
        }
        styles = enumerate(elements("styles.xml", "{*}cellXfs/*"))
        percent = {str(index) for index, each in styles if each.get("numFmtId") in formats}
        if not percent:
            return
        (entry,) = (e for e in elements("workbook.xml", "{*}sheets/*") if e.get("name") == sheet)
        parts = {e.get("Id"): e.get("Target", "") for e in elements("_rels/workbook.xml.rels", "*")}
        part = next(parts[value] for key, value in entry.items() if key.endswith("}id"))
        for _, cell in ElementTree.iterparse(book.open(f"xl/{part.removeprefix('/xl/')}")):
            address = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
            if address and cell.get("s") in percent and cell.findtext("{*}v"):
                letters = enumerate(reversed(address[1]))
                yield int(address[2]) - 1, sum((ord(c) - 64) * 26**n for n, c in letters) - 1
            if cell.tag.endswith("}row"):
                cell.clear()


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return str(cell)

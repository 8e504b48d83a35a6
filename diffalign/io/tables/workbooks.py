"""Convert one sheet of an .xlsx workbook to CSV, so that one parser serves both formats."""

import csv
import posixpath
import re
import warnings
from collections.abc import Iterator
from io import BytesIO, StringIO
from itertools import islice
from typing import Any
lazy from xml.etree import ElementTree
lazy from zipfile import ZipFile

lazy from openpyxl import load_workbook
lazy from openpyxl.utils import coordinate_to_tuple, range_boundaries

from diffalign.io.hints import format_option_hint
from diffalign.io.parsing.ids import UNCALCULATED
from diffalign.io.tables.dialect import MAX_TITLE_ROWS, HeaderPredicate
from diffalign.io.tables.schemas import Schema
from diffalign.validation import InputError, format_labels

# These two warnings concern formatting that would be lost on saving. A filter that is set once is
# thread-safe, which `catch_warnings` is not.
warnings.filterwarnings(
    "ignore", r"Workbook contains no|.* extension is not supported", UserWarning, r"openpyxl\."
)

_MERGED_RANGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula whose result is empty text has the type "str", and is a true blank.
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?\br="([A-Z]+\d+)"[^>]*>\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*'
    rb"(?:<v\s*/>|<v></v>)?\s*</c>"
)


def convert_sheet_to_csv(
    data: bytes, schema: Schema, is_header: HeaderPredicate, sheet_name: str | None
) -> tuple[str, str]:
    """Return the name and CSV text of `sheet_name`, or of the only plausible visible sheet.

    Raises
    ------
    InputError
        If the workbook is damaged, or the sheet is absent or ambiguous.
    """
    try:
        book = load_workbook(BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        title = _select_sheet(sheets, schema, is_header, sheet_name)
        rows = list(_iter_rows(sheets[title]))
        _fill_implicit_cells(rows, _read_sheet_xml(data, title))
    except InputError:
        raise
    except Exception as error:  # openpyxl has no exception class for a damaged part.
        raise InputError(f"The workbook cannot be read ({error}). Save it again.") from error
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return title, text.getvalue()


def _select_sheet(
    sheets: dict[str, Any], schema: Schema, is_header: HeaderPredicate, sheet_name: str | None
) -> str:
    if sheet_name is not None:
        if sheet_name not in sheets:
            raise InputError(f"There is no sheet {sheet_name!r}, only {format_labels(sheets)}.")
        return sheet_name
    heads = {
        title: list(islice(_iter_rows(sheet), MAX_TITLE_ROWS))
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
    }
    with_header = [title for title, rows in heads.items() if any(map(is_header, rows))]
    with_table = [t for t, rows in heads.items() if any(sum(map(bool, row)) > 1 for row in rows)]
    candidates = with_header or with_table or list(heads)[:1]
    candidates = [title for title in candidates if schema.name in title.casefold()] or candidates
    if len(candidates) > 1:
        hint = format_option_hint("sheet=", schema.format_flag("sheet"), "Sheet")
        raise InputError(
            f"The sheets {format_labels(candidates)} could each be meant. Choose one {hint}."
        )
    return candidates[0]


def _iter_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would truncate the sheet.
    for row in sheet.iter_rows():
        yield [_format_cell(cell) for cell in row]


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and abs(value) >= 1e15:
        return f"{value:.14E}"  # The exponent shows that the last digits are lost.
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        padding = cell.number_format if re.fullmatch("0+", cell.number_format) else ""
        return str(int(value)).zfill(len(padding))
    return "" if value is None else str(value)


def _read_sheet_xml(data: bytes, title: str) -> bytes:
    """Follow the package's relationships from its root to the workbook, and then to the sheet."""
    with ZipFile(BytesIO(data)) as package:

        def resolve_target(part: str, attribute: str, suffix: str) -> str:
            directory, name = posixpath.split(part)
            xml = package.read(posixpath.join(directory, "_rels", f"{name}.rels"))
            links = ElementTree.fromstring(xml)
            link = next(k for k in links if k.attrib[attribute].rpartition("/")[2] == suffix)
            return posixpath.normpath(posixpath.join(directory, link.attrib["Target"])).lstrip("/")

        workbook = resolve_target("", "Type", "officeDocument")
        sheets = ElementTree.fromstring(package.read(workbook)).iterfind("{*}sheets/{*}sheet")
        sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
        link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        return package.read(resolve_target(workbook, "Id", link_id))


def _fill_implicit_cells(rows: list[list[str]], xml: bytes) -> None:
    """Fill formulas without a value and vertically merged cells, which read-only mode omits."""

    def set_cell(row: int, column: int, text: str) -> None:
        cells = rows[row - 1]
        cells.extend([""] * (column - len(cells)))
        cells[column - 1] = text

    for coordinate in _FORMULA_WITHOUT_VALUE.findall(xml) if b"<f" in xml else ():
        row, column = coordinate_to_tuple(coordinate.decode())
        set_cell(row, column, UNCALCULATED)
    for merged_range in _MERGED_RANGE.findall(xml) if b"mergeCell" in xml else ():
        column, top, _, bottom = range_boundaries(merged_range.decode())
        for row in range(top + 1, min(bottom, len(rows)) + 1):
            set_cell(row, column, "".join(rows[top - 1][column - 1 : column]))

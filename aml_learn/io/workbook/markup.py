"""Scan a sheet for its used range, merged ranges, percent formats and uncached formulas."""

import io
import posixpath
import re
import string
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

import xlrd

from aml_learn.io.limits import check_byte_count, check_sparsity

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
BUILT_IN_PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}
_FORMAT_LITERAL = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')

type _Attributes = dict[str, str]


class CellRange(NamedTuple):
    """A rectangle of cells, by the index of its first row and column and its size."""

    row: int
    column: int
    height: int = 1
    width: int = 1


@dataclass
class SheetMarkup:
    """What calamine does not report about a sheet, or not before it has allocated the cells."""

    is_open_document: bool = False
    merged_ranges: list[CellRange] = field(default_factory=list)
    percent_ranges: list[CellRange] = field(default_factory=list)
    formula_cells: list[CellRange] = field(default_factory=list)
    """The formulas whose result is not empty text or an error, and so must have a value."""
    value_count: int = 0
    first_row: int = sys.maxsize
    first_column: int = sys.maxsize
    last_row: int = -1
    last_column: int = -1

    def add_value(self, row: int, column: int, is_percent: bool) -> None:
        """Record a cell that has a value."""
        self.value_count += 1
        # Comparisons, since min and max would double the time of a scan.
        if row < self.first_row:
            self.first_row = row
        if row > self.last_row:
            self.last_row = row
        if column < self.first_column:
            self.first_column = column
        if column > self.last_column:
            self.last_column = column
        if is_percent:
            self.percent_ranges.append(CellRange(row, column))

    def check_size(self, path: Path, name: str) -> None:
        """Raise FileError if the used range of the sheet `name` exceeds a limit."""
        if self.value_count:
            corner = format_reference(self.last_row, self.last_column)
            cause = f"the sheet {name!r} extends to {corner}; delete the cells outside the table"
            shape = self.last_row - self.first_row + 1, self.last_column - self.first_column + 1
            check_sparsity(path, shape, self.value_count, cause)


def open_markup(path: Path, content: bytes) -> Callable[[str], SheetMarkup]:
    """Return a function that gives a sheet's markup by name, for a sheet within the limits.

    calamine loads all sheets of an .xls or .ods file on opening it, so those are checked here.
    """
    if content.startswith(XLS_SIGNATURE):
        sheets = _scan_xls(content)
    else:
        archive = zipfile.ZipFile(io.BytesIO(content))
        check_byte_count(path, sum(member.file_size for member in archive.infolist()))
        if "content.xml" not in archive.namelist():
            return _XlsxScanner(path, archive).scan_sheet
        sheets = _scan_ods(archive.open("content.xml"))
    for name, markup in sheets.items():
        markup.check_size(path, name)
    return sheets.__getitem__


def format_reference(row: int, column: int) -> str:
    """Return the reference of a cell, given its indices.

    >>> format_reference(0, 27)
    'AB1'
    """
    letters, remainder = "", column + 1
    while remainder:
        remainder, index = divmod(remainder - 1, len(string.ascii_uppercase))
        letters = string.ascii_uppercase[index] + letters
    return f"{letters}{row + 1}"


def _parse_reference(reference: str) -> tuple[int, int]:
    """Return the row and column index of a reference such as AB1."""
    letters = reference.rstrip(string.digits)
    return int(reference[len(letters) :]) - 1, _parse_column(letters)


@cache
def _parse_column(letters: str) -> int:
    """Return the index of a column such as AB."""
    position = 0
    for letter in letters.upper():
        position = position * len(string.ascii_uppercase) + string.ascii_uppercase.index(letter) + 1
    return position - 1


def _is_percent_format(code: str) -> bool:
    """Return whether the number format `code` multiplies by 100. A quoted % does not."""
    return "%" in _FORMAT_LITERAL.sub("", code)


def _stream_elements(file: IO[bytes], handle_element: Callable[[str, _Attributes], None]) -> None:
    """Call `handle_element` with the prefixed name and the attributes of each XML element."""
    parser = expat.ParserCreate()
    parser.StartElementHandler = handle_element
    with file:
        parser.ParseFile(file)


class _XlsxScanner:
    """Scans the sheets of an Office Open XML archive."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self.archive = path, archive
        self.members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        targets = {
            relationship.get("Id"): posixpath.join("/xl", relationship.attrib["Target"])
            for relationship in self._find_elements("xl/_rels/workbook.xml.rels", "Relationship")
        }
        self.sheet_members = {
            sheet.get("name"): targets[value].lower().removeprefix("/")
            for sheet in self._find_elements("xl/workbook.xml", "sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        codes = BUILT_IN_PERCENT_FORMATS | {
            number_format.attrib["numFmtId"]: number_format.get("formatCode", "")
            for number_format in self._find_elements("xl/styles.xml", "numFmts/{*}numFmt")
        }
        self.percent_styles = {
            str(index)
            for index, style in enumerate(self._find_elements("xl/styles.xml", "cellXfs/{*}xf"))
            if _is_percent_format(codes.get(style.get("numFmtId", ""), ""))
        }

    def _find_elements(self, member: str, tag: str) -> list[ElementTree.Element]:
        """Return the elements `tag` of the archive's `member`, which may be absent."""
        if member not in self.members:
            return []
        return ElementTree.XML(self.archive.read(self.members[member])).findall(f".//{{*}}{tag}")

    def scan_sheet(self, name: str) -> SheetMarkup:
        """Return the markup of the sheet `name`. Raises FileError if it exceeds a limit."""
        markup, percent_styles = SheetMarkup(), self.percent_styles
        row = column = -1
        cell: _Attributes = {}

        def handle_element(tag: str, attributes: _Attributes) -> None:
            nonlocal row, column, cell
            match tag.rpartition(":")[2]:
                case "c":  # A cell or a row with no reference follows the previous one.
                    cell = attributes
                    row, column = _parse_reference(cell["r"]) if "r" in cell else (row, column + 1)
                case "v" | "is":
                    markup.add_value(row, column, cell.get("s") in percent_styles)
                    if cell.get("t") in ("str", "e") and "has_formula" in cell:
                        markup.formula_cells.pop()
                case "f" if cell:
                    cell["has_formula"] = ""
                    markup.formula_cells.append(CellRange(row, column))
                case "row":
                    row, column = int(attributes["r"]) - 1 if "r" in attributes else row + 1, -1
                case "mergeCell":
                    first, _, last = attributes["ref"].partition(":")
                    (top, left), (bottom, right) = map(_parse_reference, (first, last or first))
                    merged_range = CellRange(top, left, bottom - top + 1, right - left + 1)
                    markup.merged_ranges.append(merged_range)
                case "extLst":  # Its rules have formulas and ranges of their own.
                    cell = {}

        _stream_elements(self.archive.open(self.members[self.sheet_members[name]]), handle_element)
        markup.check_size(self.path, name)
        return markup


def _scan_ods(file: IO[bytes]) -> dict[str, SheetMarkup]:
    """Return the markup of each sheet in an OpenDocument `file`, where cells may be repeated."""
    sheets: dict[str, SheetMarkup] = {}
    markup, cells = SheetMarkup(), CellRange(0, 0, 0, 0)

    def handle_element(tag: str, attributes: _Attributes) -> None:
        nonlocal markup, cells
        match tag:
            case "table:table":
                markup = sheets[attributes.get("table:name", "")] = SheetMarkup(True)
                cells = CellRange(0, 0, 0, 0)
            case "table:table-row":
                height = int(attributes.get("table:number-rows-repeated", 1))
                cells = CellRange(cells.row + cells.height, 0, height, 0)
            case "table:table-cell" | "table:covered-table-cell":
                width = int(attributes.get("table:number-columns-repeated", 1))
                cells = CellRange(cells.row, cells.column + cells.width, cells.height, width)
                _add_ods_cells(markup, cells, attributes)
            case "text:p" if markup.formula_cells[-1:] == [cells]:  # The result is empty text.
                markup.formula_cells.pop()

    _stream_elements(file, handle_element)
    return sheets


def _add_ods_cells(markup: SheetMarkup, cells: CellRange, attributes: _Attributes) -> None:
    """Record `cells`, which all have `attributes`."""
    row, column, height, width = cells
    if value_type := attributes.get("office:value-type"):
        markup.add_value(row, column, is_percent=False)
        markup.add_value(row + height - 1, column + width - 1, is_percent=False)
        markup.value_count += height * width - 2  # The two corners are counted already.
        if value_type == "percentage":
            markup.percent_ranges.append(cells)
    elif "table:formula" in attributes:
        markup.formula_cells.append(cells)
    spans = [int(attributes.get(f"table:number-{axis}-spanned", 1)) for axis in ("rows", "columns")]
    if max(spans) > 1:
        markup.merged_ranges.append(CellRange(row, column, *spans))


def _scan_xls(content: bytes) -> dict[str, SheetMarkup]:
    """Return the markup of each sheet of an .xls file. Its formulas always have a value."""
    try:
        book = xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            formatting_info=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, AssertionError) as error:
        raise ValueError(f"it is damaged, or has a password: {error}") from error
    codes = {key: number_format.format_str or "" for key, number_format in book.format_map.items()}
    is_percent = [_is_percent_format(codes.get(style.format_key, "")) for style in book.xf_list]
    sheets = {}
    for sheet in book.sheets():
        markup = sheets[sheet.name] = SheetMarkup()
        for row in range(sheet.nrows):
            for column, cell_type in enumerate(sheet.row_types(row)):
                if cell_type not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                    markup.add_value(row, column, is_percent[sheet.cell_xf_index(row, column)])
        markup.merged_ranges = [
            CellRange(top, left, row_stop - top, column_stop - left)
            for top, row_stop, left, column_stop in sheet.merged_cells
        ]
    return sheets

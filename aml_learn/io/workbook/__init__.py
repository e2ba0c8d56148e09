"""Read one sheet of an Excel or OpenDocument workbook.

calamine reads the values. It exposes neither number formats nor formulas, and allocates a sheet's
whole used range, so `markup` scans the sheet first.
"""

import io
import struct
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from aml_learn.exceptions import FileError
from aml_learn.io.headers import normalize_expected_names
from aml_learn.io.options import ReadOptions
from aml_learn.io.streams import translate_read_errors
from aml_learn.io.table import FileTable
from aml_learn.io.workbook.markup import open_markup
from aml_learn.io.workbook.sheet import Sheet
from aml_learn.preprocessing import format_list, normalize_name, suggest_name

_READ_ERRORS = (
    *(CalamineError, zipfile.BadZipFile, ExpatError, ParseError, struct.error),
    *(LookupError, ValueError, OverflowError, RuntimeError),
)


def read_workbook(path: Path, options: ReadOptions) -> FileTable:
    """Read a sheet as strings, so that it may have a title or no header, as a text file may."""
    content = path.read_bytes()
    with translate_read_errors(path, "workbook", *_READ_ERRORS):
        scan_sheet = open_markup(path, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))

    @cache
    def load_sheet(name: str) -> Sheet:
        with translate_read_errors(path, "workbook", *_READ_ERRORS):
            markup = scan_sheet(name)
            return Sheet(path, workbook.get_sheet_by_name(name, load_merged_cells=False), markup)

    names = workbook.sheet_names
    if options.sheet is not None:
        return load_sheet(_resolve_sheet(path, names, options.sheet)).extract_table(options)
    visible_names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    name = _select_sheet(path, visible_names, load_sheet, options)
    table = load_sheet(name).extract_table(options)
    if len(names) > 1:
        table.notes.append(f"read the sheet {name!r}; --sheet chooses among {format_list(names)}")
    return table


def _resolve_sheet(path: Path, names: list[str], requested: str) -> str:
    """Return the sheet that `requested` gives by name, or by position from 1."""
    if requested in names:
        return requested
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    if requested not in by_position:
        advice = suggest_name(requested, names) or f"the sheets are {format_list(names)}"
        raise FileError(path, f"no sheet {requested!r}; {advice}")
    return by_position[requested]


def _select_sheet(
    path: Path, names: list[str], load_sheet: Callable[[str], Sheet], options: ReadOptions
) -> str:
    """Return the sheet among `names` whose header has the required columns, or else the first.

    A fitted model takes the first such sheet. For training there must be only one.
    """
    required = normalize_expected_names(options.required_names)
    if len(names) > 1 and required:
        # A search by name also finds the row of a data dictionary that describes the column.
        for search_options in replace(options, expected_names=()), options:
            matches = (
                name
                for name in names
                if required <= set(map(normalize_name, load_sheet(name).find_names(search_options)))
            )
            if (first := next(matches, None)) is None:
                continue
            if options.schema is None and (others := list(matches)):
                sheets, columns = format_list([first, *others]), format_list(options.required_names)
                problem = f"the sheets {sheets} each have {columns}; choose one with --sheet"
                raise FileError(path, problem)
            return first
    for name in names:
        if load_sheet(name).line_numbers:
            return name
    raise FileError(path, "no visible sheet has a value; --sheet also reads a hidden one")

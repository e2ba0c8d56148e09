"""The cells of one sheet, and the table among them."""

from bisect import bisect_left
from dataclasses import replace
from pathlib import Path

import numpy as np
from python_calamine import CalamineSheet

from aml_learn.exceptions import FileError
from aml_learn.io import headers
from aml_learn.io.options import ReadOptions
from aml_learn.io.rows import SAMPLE_ROWS, extract_table, make_column_names
from aml_learn.io.table import FileTable
from aml_learn.io.workbook.cells import format_column
from aml_learn.io.workbook.markup import CellRange, SheetMarkup, format_reference


class Sheet:
    """The rows that have a value, as text, from the first column that has one.

    `number_mask` and `percent_mask` have the shape of `rows`, (n_rows, n_columns).
    """

    def __init__(self, path: Path, sheet: CalamineSheet, markup: SheetMarkup) -> None:
        self.path, self.name, self.markup = path, sheet.name, markup
        first_row, self.first_column = sheet.start or (0, 0)
        values = {
            line: row
            for line, row in enumerate(sheet.to_python(), first_row + 1)
            if any(type(value) is not str or value.strip() for value in row)
        }
        self.line_numbers = list(values)
        columns = list(zip(*values.values(), strict=True))
        texts = [format_column(column, markup.is_open_document) for column in columns]
        margin = next((index for index, column in enumerate(texts) if any(column)), 0)
        self.first_column += margin
        self.rows = list(map(list, zip(*texts[margin:], strict=True)))
        is_number = [[type(value) in (float, int) for value in cells] for cells in columns[margin:]]
        self.number_mask = np.array(is_number, bool, ndmin=2).T
        self.percent_mask = np.zeros_like(self.number_mask)
        for cell_range in markup.percent_ranges:
            self.percent_mask[self._locate_range(cell_range)] = True
        self.percent_mask &= self.number_mask

    def find_names(self, options: ReadOptions) -> list[str]:
        """Return the column names, supposing that the sheet has a header."""
        if not self.rows:
            return []
        options = replace(options, header=True)
        return headers.find_table_start(self.path, self.rows[:SAMPLE_ROWS], options).header or []

    def extract_table(self, options: ReadOptions) -> FileTable:
        """Return the table on this sheet, with its numeric cells marked."""
        self._reject_uncached_formulas()
        if not self.rows:
            raise FileError(self.path, f"the sheet {self.name!r} is empty")
        start = headers.find_table_start(self.path, self.rows[:SAMPLE_ROWS], options)
        for cell_range in self.markup.merged_ranges:
            self._fill_merged_range(cell_range, start)
        rows = dict(zip(self.line_numbers, self.rows, strict=True))
        lines = range(1, self.line_numbers[-1] + 1)
        table = extract_table(self.path, ((line, rows.get(line, [])) for line in lines), options)
        row_indices = np.searchsorted(self.line_numbers, table.line_numbers)
        names = make_column_names(self.path, start.header or [""] * len(self.rows[0]))
        for index in np.flatnonzero(self.number_mask[row_indices].any(axis=0)):
            table.number_masks[names[index]] = self.number_mask[row_indices, index]
        for index in np.flatnonzero(self.percent_mask[row_indices].any(axis=0)):
            table.percent_masks[names[index]] = self.percent_mask[row_indices, index]
        return table

    def _locate_range(self, cell_range: CellRange) -> tuple[slice, slice]:
        """Return the indices in `rows` that `cell_range` covers."""
        row, column, height, width = cell_range
        lines, left = self.line_numbers, column - self.first_column
        return (
            slice(bisect_left(lines, row + 1), bisect_left(lines, row + 1 + height)),
            slice(max(left, 0), max(left + width, 0)),
        )

    def _reject_uncached_formulas(self) -> None:
        """Raise FileError if a formula has no value, as when a library wrote the file."""
        for cell in self.markup.formula_cells:
            rows, columns = self._locate_range(cell)
            if not any(any(row[columns]) for row in self.rows[rows]):
                location = f"sheet {self.name!r}, cell {format_reference(cell.row, cell.column)}"
                advice = "open and save the file in a spreadsheet program"
                raise FileError(self.path, f"{location}: the formula has no cached value; {advice}")

    def _fill_merged_range(self, cell_range: CellRange, start: headers.TableStart) -> None:
        """Copy the first cell of a merged range in the table's body to its other cells."""
        rows, columns = self._locate_range(cell_range)
        top, left = rows.start, columns.start
        if top < start.body_index or not any(any(row[columns][:1]) for row in self.rows[rows][:1]):
            return
        indices = [left]
        # A row's only cell is a note. A column with no name is a part of the one before it.
        if sum(map(bool, self.rows[top])) > 1:
            covered = range(len(self.rows[top]))[columns][1:]
            indices += [index for index in covered if not start.header or start.header[index]]
        for row in self.rows[rows]:
            for index in indices:
                row[index] = self.rows[top][left]
        for mask in self.number_mask, self.percent_mask:
            mask[rows, indices] = mask[top, left]

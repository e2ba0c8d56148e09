"""Build a table of strings from rows of cells. Each row is kept, counted as empty, or rejected."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import polars as pl

from aml_learn.exceptions import FileError
from aml_learn.io import headers
from aml_learn.io.limits import check_table_size
from aml_learn.io.margins import drop_footnotes, drop_side_notes
from aml_learn.io.options import ReadOptions
from aml_learn.io.summary_rows import drop_summary_rows
from aml_learn.io.table import FileTable
from aml_learn.preprocessing import SourceDType
from aml_learn.preprocessing.names import POSITIONAL_PREFIX

NumberedRow = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""
BulkReader = Callable[[int, list[str]], FileTable | None]
"""Given the first line of data and the column names, reads all rows at once or returns None."""

SAMPLE_ROWS = 300
CHUNK_CELLS = 500_000
_ROW_NAMES_COLUMN = "\0row"


def extract_table(
    path: Path,
    rows: Iterable[NumberedRow],
    options: ReadOptions,
    separator: str | None = None,
    read_bulk: BulkReader | None = None,
) -> FileTable:
    """Return the table among `rows`, without titles, notes, row names and summary rows."""
    empty_lines: set[int] = set()

    def skip_empty_rows() -> Iterator[NumberedRow]:
        for line, row in rows:
            if any(map(str.strip, row)):
                yield line, row
            else:
                empty_lines.add(line)

    remaining_rows = skip_empty_rows()
    sample = [
        (line, [cell.strip() for cell in row]) for line, row in islice(remaining_rows, SAMPLE_ROWS)
    ]
    if not sample:
        raise FileError(path, "the file is empty")
    sample_cells = [row for _, row in sample]
    start, body_start, header = headers.find_table_start(path, sample_cells, options)
    has_header = header is not None
    body, body_cells = sample[body_start:], sample_cells[body_start:]
    if has_header and body and headers.is_second_header(body_cells[0], body_cells[1:]):
        problem = f"line {body[0][0]} looks like units or a second header; keep one row of names"
        raise FileError(path, problem)
    if header is None:
        header = [""] * headers.get_headerless_width(body_cells, separator)
    has_row_names = has_header and headers.has_row_names(header, body_cells)
    if has_row_names:
        header = [_ROW_NAMES_COLUMN, *header]

    table = read_bulk(body[0][0], make_column_names(path, header)) if read_bulk and body else None
    if table is None:
        table = collect_rows(path, chain(body, remaining_rows), header, separator)
    table = table.drop_columns(_ROW_NAMES_COLUMN)
    table.dtypes = [SourceDType.UNTYPED_TEXT] * table.shape[1]
    table.has_header, table.separator = has_header, separator
    if empty_lines:
        table.notes.append(f"empty rows skipped: {len(empty_lines):,}")
    if start:
        table.notes.append(f"the table starts on line {sample[start][0]}, below a title")
    if has_row_names:
        table.notes.append("the header is one cell short, so the first cells name the rows")
    if has_header or separator is None:  # In text with no header, each field is a position.
        table = drop_side_notes(table, {*header, *options.expected_names})
    return drop_summary_rows(drop_footnotes(table, empty_lines))


def collect_rows(
    path: Path, rows: Iterable[NumberedRow], header: Sequence[str], separator: str | None = None
) -> FileTable:
    """Return `rows` as a table of strings. In `header`, "" is a column with no name.

    Raises `FileError` if there is no row, or one has another width, apart from trailing blanks.
    If `separator` is a tab, a row that is too long only by doubled tabs is read without them.
    """
    width, names = len(header), make_column_names(path, header)
    # A separator at the end of the header need not be repeated in the rows.
    min_width = width - 1 if any(header) and not header[-1] else width
    line_numbers = array("q")
    chunks: list[pl.DataFrame] = []
    cells: list[str] = []
    for line, row in rows:
        if len(row) != width:
            if separator == "\t" and len(filled := list(filter(str.strip, row))) == width:
                row = filled  # Some values were aligned with a second tab.
            elif len(row) < min_width or any(map(str.strip, row[width:])):
                problem = f"line {line} has {len(row)} cells, but the table has {width}"
                raise FileError(path, problem)
            row = [*row, ""][:width]
        line_numbers.append(line)
        cells += row
        if len(cells) >= CHUNK_CELLS:
            check_table_size(path, len(line_numbers), width)
            chunks.append(_build_frame(cells, names))
            cells = []
    if not line_numbers:
        raise FileError(path, "there is a header, but no row below it")
    if cells:
        chunks.append(_build_frame(cells, names))
    return FileTable(path, pl.concat(chunks, rechunk=True), line_numbers)


def make_column_names(path: Path, header: Sequence[str]) -> list[str]:
    """Return the column names of `header`, with a positional name for each empty one."""
    check_table_size(path, 0, len(header))
    names = [name or f"{POSITIONAL_PREFIX}{position}" for position, name in enumerate(header, 1)]
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise FileError(path, f"more than one column is named {duplicates[0]!r}")
    return names


def _build_frame(cells: list[str], names: list[str]) -> pl.DataFrame:
    """Return a frame of the stripped `cells`, which are in row-major order."""
    series = pl.Series(cells, dtype=pl.String).str.strip_chars()
    return series.reshape((-1, len(names))).arr.to_struct(names).struct.unnest()

"""Read delimited text, such as CSV and TSV, as columns of strings."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from aml_learn.exceptions import FileError
from aml_learn.io.limits import check_table_size
from aml_learn.io.options import ReadOptions
from aml_learn.io.rows import SAMPLE_ROWS, NumberedRow, extract_table
from aml_learn.io.separators import WHITESPACE, create_csv_reader, detect_separator
from aml_learn.io.streams import read_text
from aml_learn.io.table import FileTable

MIN_BULK_LINES = 2 * SAMPLE_ROWS


def read_delimited(path: Path, options: ReadOptions) -> FileTable:
    """Read `path`, and detect its separator and header unless `options` states them."""
    lines = read_text(path, options.encoding).removesuffix("\n").split("\n")
    separator = options.separator or detect_separator(lines[:SAMPLE_ROWS])
    read_bulk = partial(_read_regular_lines, path, lines, separator)
    return extract_table(path, _split_rows(path, lines, separator), options, separator, read_bulk)


def _split_rows(path: Path, lines: Sequence[str], separator: str) -> Iterator[NumberedRow]:
    """Yield each row's first line number and its cells."""
    reader, line_number = create_csv_reader(lines, separator), 1
    try:
        for row in reader:
            yield line_number, row
            line_number = reader.line_num + 1
    except csv.Error as error:
        problem = f"line {line_number} has an unmatched quote or an overlong cell ({error})"
        raise FileError(path, problem) from error


def _read_regular_lines(
    path: Path, lines: Sequence[str], separator: str, first_line: int, names: list[str]
) -> FileTable | None:
    """Read the rows from `first_line` with polars, which is twice as fast as the csv module.

    Returns None unless each line is one complete row that has quotes only around whole cells.
    """
    if len(lines) < MIN_BULK_LINES or separator == WHITESPACE or not separator.isascii():
        return None
    body_lines = lines[first_line - 1 :]
    content = "\n".join(body_lines).encode()
    escaped_separator = f"\\x{ord(separator):02x}"
    unquoted = pl.Series(body_lines)
    is_regular = unquoted.str.contains(rf'[^\s"{escaped_separator}]')
    if b'"' in content:
        # A newline, which no line contains, stands for each quoted cell.
        unquoted = unquoted.str.replace_all(rf'(^|{escaped_separator})"(?:[^"]|"")*"', "$1\n")
        is_regular &= ~unquoted.str.contains(rf'"|\n[^{escaped_separator}]')
    is_regular &= unquoted.str.count_matches(separator, literal=True) == len(names) - 1
    if not is_regular.all() or max(map(len, lines)) > csv.field_size_limit():
        return None
    check_table_size(path, len(body_lines), len(names))
    # The real names come last, since an expression would take some of them for patterns.
    schema = dict.fromkeys(map(str, range(len(names))), pl.String)
    frame = pl.read_csv(content, has_header=False, separator=separator, schema=schema)
    frame = frame.select(pl.all().str.strip_chars().fill_null("")).rechunk()
    frame.columns = names
    return FileTable(path, frame, range(first_line, first_line + len(body_lines)))

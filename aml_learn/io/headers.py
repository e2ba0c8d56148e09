"""Find the start of the table, and its header, in the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from aml_learn.exceptions import FileError
from aml_learn.io.options import ReadOptions
from aml_learn.preprocessing import normalize_name
from aml_learn.preprocessing.names import POSITIONAL_PREFIX
from aml_learn.preprocessing.parsers import MISSING_MARKERS

Row = list[str]

MAX_TITLE_ROWS = 50
MAX_EXAMINED_COLUMNS = 200
MIN_NUMERIC_FRACTION = 0.8
"""A column is numeric if more than this fraction of its cells are."""
MIN_INDEX_HEADER_WIDTH = 4
"""From this width, a row of 0, 1, 2 and so on is the header that pandas writes."""
MIN_DECISIVE_MATCHES = 4
"""This many cells that resemble their columns can outweigh some that do not."""
NUMERIC_CELL = re.compile(r"[-+−($€£]*[.,]?\d[-+\d\s.,:/eETZ%)]*")
"""A number, a date or a time, with any punctuation."""


class TableStart(NamedTuple):
    """The indices of a table's first row and first row of data, and its header if it has one."""

    row_index: int
    body_index: int
    header: Row | None


def find_table_start(path: Path, rows: Sequence[Row], options: ReadOptions) -> TableStart:
    """Return where the table starts among `rows`, below any title."""
    index, has_header = _find_first_row(path, rows, options)
    if not has_header:
        return TableStart(index, index, None)
    # The row that was found may be either row of a two-row header.
    header = _join_header_rows(rows[index : index + 2], options)
    if header and is_second_header(rows[index + 1], rows[index + 2 :]):
        return TableStart(index, index + 2, header)
    if header := _join_header_rows(rows[: index + 1][-2:], options):
        return TableStart(index - 1, index + 1, header)
    return TableStart(index, index + 1, rows[index])


def normalize_expected_names(names: Sequence[str]) -> set[str]:
    """Return `names` normalized. A position is omitted, since any row might hold that number."""
    return {normalize_name(name) for name in names if not NUMERIC_CELL.fullmatch(name)}


def _join_header_rows(rows: Sequence[Row], options: ReadOptions) -> Row | None:
    """Return the unique names of a two-row header, or None if the upper row adds nothing.

    An upper cell names the group of columns up to the next one. It precedes repeated names.

    >>> _join_header_rows([["id", "In", "", "Out"], ["", "kg", "cm", "kg"]], ReadOptions())
    ['id', 'In kg', 'cm', 'Out kg']
    """
    if len(rows) != 2 or len(rows[0]) != len(rows[1]):
        return None
    upper, lower = rows
    groups = list(upper)
    for index in range(1, len(groups)):
        groups[index] = groups[index] or groups[index - 1]
    spans_columns = any(
        group and group == next_group and name and next_name
        for (group, name), (next_group, next_name) in pairwise(zip(groups, lower, strict=True))
    )
    if not spans_columns:
        return None
    counts, names = Counter(lower), []
    for position, (cell, group, name) in enumerate(zip(upper, groups, lower, strict=True), 1):
        if name:
            names.append(f"{group} {name}".strip() if counts[name] > 1 else name)
        else:  # A saved model may know the column by its position.
            names.append("" if f"{POSITIONAL_PREFIX}{position}" in options.expected_names else cell)
    filled_names = list(filter(None, names))
    return names if names != lower and len(set(filled_names)) == len(filled_names) else None


def _find_first_row(path: Path, rows: Sequence[Row], options: ReadOptions) -> tuple[int, bool]:
    """Return the index of the first row that is not a title, and whether it is a header."""
    if options.header is not False:
        header_index = _find_row_with_names(rows, options.expected_names)
        if header_index is not None:
            return header_index, True
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    filled_counts = list(map(_count_filled, rows))
    full_indices = (
        index
        for index, count in enumerate(filled_counts)
        if 2 * count > max(filled_counts) and len(rows[index]) >= width - 1
    )
    start = next(full_indices, 0)
    has_header = options.header
    if has_header is None:
        has_header = _is_header(rows[start], rows[start + 1 :])
    if has_header is None:
        problem = "cannot tell whether the first row names the columns; add --header or --no-header"
        raise FileError(path, problem)
    if not has_header:
        # With no header to mark the start, a sparse row may be data: only lone texts are titles.
        body = rows[start:]
        start = next((i for i in range(start) if not _is_title(rows[i], body, width)), start)
    return start, has_header


def get_headerless_width(rows: Sequence[Row], separator: str | None) -> int:
    """Return the width of a table with no header. A doubled tab can make any row look wider."""
    usual_width = Counter(map(len, rows)).most_common(1)[0][0]
    return min(usual_width, len(rows[0])) if separator == "\t" else len(rows[0])


def has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """Return whether each row starts with a unique name that has no header, as R writes it."""
    is_wider = all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body)
    return is_wider and len({row[0] for row in body}) == len(body)


def is_second_header(row: Row, body: Sequence[Row]) -> bool:
    """Return whether `row` has only words, such as units, above several numeric columns."""
    cells = [cell for cell, column in _pair_with_columns(row, body) if _is_numeric(column)]
    return len(cells) > 1 and not any(map(NUMERIC_CELL.match, cells))


def _find_row_with_names(rows: Sequence[Row], names: Sequence[str]) -> int | None:
    """Return the index of the header row that has the most of `names`, or None."""
    expected = normalize_expected_names(names)
    # A row is normalized in one call, since it can have thousands of cells.
    matches = [
        expected.intersection(normalize_name("\0".join(row)).split("\0"))
        for row in rows[:MAX_TITLE_ROWS]
    ]
    # A title can mention a name too, but in a row with fewer cells.
    best = max(range(len(matches)), key=lambda i: (len(matches[i]), _count_filled(rows[i])))
    if not matches[best]:
        return None
    first = matches.index(matches[best])
    if matches.count(matches[best]) > 2:  # The name is also a value in the data.
        return first if _is_header(rows[first], rows[first + 1 :]) else None
    return first if _is_header(rows[best], rows[best + 1 :]) is False else best


def _count_filled(row: Row) -> int:
    """Return the number of cells of `row` that are not empty."""
    return sum(map(bool, row))


def _pair_with_columns(row: Row, body: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """Return each cell of `row` with the cells below it in `body`, without missing values."""

    def list_column(index: int) -> list[str]:
        cells = (other[index] for other in body if index < len(other))
        return [cell for cell in cells if cell not in MISSING_MARKERS]

    cells = enumerate(row[:MAX_EXAMINED_COLUMNS])
    return [(cell, list_column(index)) for index, cell in cells if cell not in MISSING_MARKERS]


def _is_numeric(column: Sequence[str]) -> bool:
    """Return whether most cells of `column` are numbers, dates or times."""
    numeric_count = sum(bool(NUMERIC_CELL.fullmatch(cell)) for cell in column)
    return numeric_count > MIN_NUMERIC_FRACTION * len(column)


def _is_title(row: Row, body: Sequence[Row], width: int) -> bool:
    """Return whether `row` is a title above a headerless table of `width` columns."""
    if not row[0] or NUMERIC_CELL.fullmatch(row[0]):
        return False
    return 2 * len(row) <= width or (not any(row[1:]) and _is_header(row, body) is True)


def _is_header(row: Row, body: Sequence[Row]) -> bool | None:
    """Return whether `row` is unlike the rows of `body`, or None if the evidence is split."""
    if len(row) >= MIN_INDEX_HEADER_WIDTH and row[:-1] == list(map(str, range(len(row) - 1))):
        return True
    words_above_numbers = unknown_categories = matches = 0
    for cell, column in _pair_with_columns(row, body):
        if _is_numeric(column) or not column:
            if NUMERIC_CELL.fullmatch(cell):
                matches += 1
            elif column:
                words_above_numbers += 1
        elif cell in column:
            matches += 1
        elif 2 * len(set(column)) <= len(column):
            unknown_categories += 1
    if words_above_numbers:
        return True if words_above_numbers + unknown_categories > matches else None
    if not matches:
        return True
    is_decisive = not unknown_categories or matches >= MIN_DECISIVE_MATCHES
    if is_decisive and matches > 2 * unknown_categories:
        return False
    return True if unknown_categories > 2 * matches else None

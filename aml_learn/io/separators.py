"""Split lines of delimited text into cells, and detect the separator."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

SEPARATORS = "\t;|,"
"""In order of preference. A comma can also be a decimal mark, so it loses a tie."""
WHITESPACE = " "
"""The separator that stands for any run of spaces and tabs."""
MIN_CONSISTENCY, MIN_WHITESPACE_CONSISTENCY = 0.25, 0.9
"""Whitespace is chosen if the best separator scores under the first, and it over the second."""

_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')
_WHITESPACE_CELL = re.compile(rf"{_QUOTED_CELL.pattern}|\S+")
_ALIGNED_NUMBERS = re.compile(r"\d  +[-\d]")


def create_csv_reader(lines: Sequence[str], separator: str, strict: bool = True) -> Any:
    """Return a `csv.reader` over `lines`, which have no line endings."""
    if separator == WHITESPACE:
        lines = [" ".join(_WHITESPACE_CELL.findall(line)) for line in lines]
    escaped = _escape_unpaired_quotes(lines) if separator == "\t" else lines
    terminated = (line + "\n" for line in escaped)
    return csv.reader(terminated, delimiter=separator, skipinitialspace=True, strict=strict)


def _escape_unpaired_quotes(lines: Sequence[str]) -> Iterator[str]:
    """Quote the tab-separated cells that start with a literal quote.

    In a line with all its tabs, above another line with tabs, no quote opens a multiline cell.
    """
    tab_counts = [line.count("\t") for line in lines]
    counts = Counter(filter(None, tab_counts))
    usual_count = max(counts, key=counts.__getitem__, default=None)
    for index, line in enumerate(lines):
        if '"' in line and tab_counts[index] == usual_count:
            later_counts = (tab_counts[i] for i in range(index + 1, len(lines)) if lines[i])
            if next(later_counts, True):
                follows_fragment = bool(index and lines[index - 1] and not tab_counts[index - 1])
                line = _escape_cells(line, follows_fragment)
        yield line


def _escape_cells(line: str, follows_fragment: bool) -> str:
    """Quote each cell of `line` that starts with a quote but is not a quoted cell.

    If `follows_fragment`, the line before has no tabs, so the first cell may end a quoted one.
    """
    cells = line.split("\t")
    start = 1 if follows_fragment and cells[0].endswith('"') else 0
    for index, cell in enumerate(cells[start:], start):
        if cell.lstrip().startswith('"') and not _QUOTED_CELL.fullmatch(cell.lstrip()):
            cells[index] = '"' + cell.replace('"', '""') + '"'
    return "\t".join(cells)


def detect_separator(lines: Sequence[str]) -> str:
    """Return the separator that splits the most `lines` into equally many cells.

    >>> detect_separator(["Prices, 2024", "item;price", "tea;1,5", "rice;2"])
    ';'
    """
    get_consistency = functools.cache(functools.partial(_compute_consistency, lines))
    best = max(SEPARATORS, key=get_consistency)
    # Numbers that are aligned with spaces can have a tab before a last column of names.
    aligned_count = sum(bool(_ALIGNED_NUMBERS.search(line)) for line in lines if "\t" in line)
    mixes_tabs_and_spaces = best == "\t" and (
        2 * aligned_count > len(lines) or get_consistency(best) < get_consistency(WHITESPACE) == 1
    )
    is_poor = get_consistency(best) < MIN_CONSISTENCY or mixes_tabs_and_spaces
    if is_poor and get_consistency(WHITESPACE) > MIN_WHITESPACE_CONSISTENCY:
        return WHITESPACE
    return best if get_consistency(best) else ","


def _compute_consistency(lines: Sequence[str], separator: str) -> float:
    """Return the fraction of rows that have the most frequent width above 1 under `separator`."""
    if separator != WHITESPACE and not any(separator in line for line in lines):
        return 0
    widths: list[int] = []
    with suppress(csv.Error):  # The reader reports it later, with the line number.
        for row in create_csv_reader(lines, separator, strict=False):
            if any(row):
                widths.append(len(row))
    if widths and widths[0] > 1 and set(widths[1:]) == {widths[0] + 1}:
        return 1  # R writes a header that is one cell short.
    counts = Counter(width for width in widths if width > 1)
    return max(counts.values()) / len(widths) if counts else 0

"""Drop the notes beside and below a table."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from aml_learn.io.headers import NUMERIC_CELL
from aml_learn.io.table import FileTable


def drop_side_notes(table: FileTable, kept_names: Collection[str]) -> FileTable:
    """Return `table` without the empty or sparse columns beyond an empty column at either side.

    The columns `kept_names` always stay. With no header, so does all that is left of the table,
    because it determines the positions.
    """
    if table.names[0] in kept_names and table.names[-1] in kept_names:
        return table
    filled_counts = np.array(table.frame.select((pl.all() != "").sum()).row(0))
    is_kept = [name in kept_names for name in table.names]
    is_core = (2 * filled_counts > filled_counts.max()) | is_kept
    core_indices, empty_indices = np.flatnonzero(is_core), np.flatnonzero(filled_counts == 0)
    if not len(core_indices):
        return table
    start = int(empty_indices[empty_indices < core_indices[0]].max(initial=-1)) + 1
    stop = empty_indices[empty_indices > core_indices[-1]].min(initial=len(filled_counts))
    if not (table.has_header and filled_counts[:start].any()):
        start = 0
    table = table.select_columns(table.names[start:stop])
    if note_count := filled_counts.sum() - filled_counts[start:stop].sum():
        table.notes.append(f"cells beside the table skipped: {note_count:,}")
        is_filled = table.frame.select(pl.any_horizontal(pl.all() != "")).to_series()
        table = table.take_rows(np.flatnonzero(is_filled.to_numpy()))
    return table


def drop_footnotes(table: FileTable, empty_lines: Collection[int]) -> FileTable:
    """Return `table` without the last rows of one text each, from the first after an empty line."""
    row_count = first_note = table.shape[0]
    for row in range(row_count - 1, 0, -1):
        if not _is_footnote(table.frame.row(row)):
            break
        if table.line_numbers[row] - 1 in empty_lines:
            first_note = row
    if first_note == row_count:
        return table
    table.notes.append(f"notes below the table skipped, from {table.format_location(first_note)}")
    return table.take_rows(np.arange(first_note))


def _is_footnote(row: Sequence[str]) -> bool:
    """Return whether `row` has several cells, of which one is filled, and not with a number."""
    texts = list(filter(None, row))
    return len(row) > len(texts) == 1 and not NUMERIC_CELL.fullmatch(texts[0])

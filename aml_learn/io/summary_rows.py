"""Find the rows that hold sums, means or standard deviations of other rows.

A cell may equal such a statistic by coincidence, with a p-value of about the cell's precision over
the spread of its column. A row is a summary if the product over its cells is small enough.
"""

import re
from itertools import islice

import numpy as np
import polars as pl

from aml_learn.arrays import Floats, Indices
from aml_learn.io.table import FileTable
from aml_learn.preprocessing import NumberColumn, format_list
from aml_learn.preprocessing.adapters import factorize
from aml_learn.preprocessing.parsers.values import INVALID
from aml_learn.preprocessing.type_inference.formats import parse_as_type

MAX_P_VALUE = 1e-4
"""The largest probability of a coincidence at which a row is a summary."""
MAX_LABELED_P_VALUE = 1e-2
"""Up to this probability, an unusual label or empty cell can supply the remaining evidence."""
MAX_CELL_P_VALUE = 0.25
"""A cell that matches by coincidence more often than this is evidence of nothing."""
MISMATCH_PENALTY = 10.0
"""A row of sums may also have ratios. Each makes a coincidence this many times as likely."""
MAX_NUMERIC_COLUMNS, MAX_EXAMINED_COLUMNS = 16, 50
SEARCH_ROWS = 2048
"""Rows are tested up to this far from an end of the table, or from another summary row."""
MIN_CHUNK_ROWS = 32
FORMAT_SAMPLE_ROWS = 20
SIGNIFICANT_DIGITS = 10
MAX_MAGNITUDE = 1e100
"""Larger numbers are skipped, since their squares could overflow."""
_TOTAL_LABEL = re.compile(r"(grand )?(total|totals|sum):?", re.IGNORECASE)


def drop_summary_rows(table: FileTable) -> FileTable:
    """Return `table` without its summary rows. Raises FileError for totals that do not add up."""
    rows = find_summary_rows(table)
    if len(rows):
        lines = format_list(map(str, table.line_numbers[rows]), format_item=str)
        table.notes.append(f"lines skipped as sums, means or deviations of other rows: {lines}")
        table = table.take_rows(np.delete(np.arange(table.shape[0]), rows))
    last_row = table.frame.row(-1)
    index = next((index for index, cell in enumerate(last_row) if cell), 0)
    label, column = last_row[index], table.frame.to_series(index)
    if _TOTAL_LABEL.fullmatch(label) and len(column) > 2 and (column == label).sum() == 1:
        problem = "starts a row of totals; delete that row"
        raise table.make_value_error(column.name, len(column) - 1, label, problem)
    return table


def find_summary_rows(table: FileTable) -> Indices:
    """Return the sorted indices of the rows that summarize those above them, or those below."""
    names, half = table.names, MAX_EXAMINED_COLUMNS // 2
    # The last columns come first, since the first ones tend to be labels.
    examined = [*reversed(names[-half:]), *names[:-half][:half]]
    numeric_columns = (
        (name, values) for name in examined if (values := _parse_numbers(table, name)) is not None
    )
    numbers = dict(islice(numeric_columns, MAX_NUMERIC_COLUMNS))
    if not numbers:
        return np.zeros(0, np.intp)
    rows = np.arange(table.shape[0])
    with np.errstate(all="ignore"):
        search = _SummarySearch(table.frame.select(examined), numbers)
        below = search.find_rows(rows)
        above = search.find_rows(np.delete(rows, below)[::-1])
    return np.array(sorted(below + above), np.intp)


def _parse_numbers(table: FileTable, name: str) -> Floats | None:
    """Return a mostly numeric column, with NaN for any other text, and otherwise None."""
    texts = table.frame[name]
    sample = factorize(texts.gather_every(len(texts) // FORMAT_SAMPLE_ROWS + 1).to_list())
    candidate = parse_as_type(table, NumberColumn, name, sample)
    results = [result for result in candidate.results if result is not None]
    if 2 * results.count(INVALID) >= len(results):
        return None
    numbers = texts.cast(pl.Float64, strict=False)
    mark = candidate.conventions[0]
    if mark == "," or (
        numbers.has_nulls() and texts.filter(numbers.is_null()).str.contains(r"\d").any()
    ):
        signed = texts.str.replace_many(["(", "−", candidate.column.unit or "+"], ["-", "-", ""])
        digits = signed.str.replace_all(rf"[[.,\s'’)]--[{mark}]]", "").str.replace(",", ".")
        numbers = digits.cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    return np.where(np.abs(values) < MAX_MAGNITUDE, values, np.nan)


class _SummarySearch:
    """The search of one table. Moments are a count, a sum and a sum of squares, on axis 0."""

    def __init__(self, frame: pl.DataFrame, numbers: dict[str, Floats]) -> None:
        self.frame, self.numbers = frame, numbers
        self.values = np.array(list(numbers.values())).T
        self.midranges = np.fmin.reduce(self.values) / 2 + np.fmax.reduce(self.values) / 2
        self.data_moments = _sum_moments(self.values)
        """Those of all rows but the summary rows found so far."""

    def find_rows(self, rows: Indices) -> list[int]:
        """Return those of `rows` that summarize all before them, the last group, or all others."""
        summary_rows: list[int] = []
        above = group = previous_group = np.zeros((3, 1, self.values.shape[1]))
        start = group_start = 0
        while start < len(rows):
            if start - group_start >= SEARCH_ROWS and start < len(rows) - SEARCH_ROWS:
                start = len(rows) - SEARCH_ROWS
                skipped = self.data_moments - above - _sum_moments(self.values[rows[start:]])
                above, group = above + skipped, group + skipped
            chunk = rows[start : start + max(MIN_CHUNK_ROWS, start - group_start)]
            values = self.values[chunk]
            moments = _compute_moments(values)
            preceding = moments.cumsum(axis=1) - moments
            scopes = [above + preceding]
            if summary_rows:
                scopes.append(group + preceding)
                if start == group_start:  # A group's mean may follow its sum.
                    scopes[-1][:, :1] = previous_group
            p_values = np.min([self._compute_p_values(values, scope) for scope in scopes], axis=0)
            # Sorting puts a total anywhere. A mean there is more likely an imputed row.
            others = self.data_moments - moments
            p_values = np.minimum(p_values, self._compute_p_values(values, others, only_sums=True))
            # A row far from both ends of its group is one of many that could match.
            positions = start + np.arange(len(chunk))
            p_values *= np.minimum(positions - group_start + 1, len(rows) - positions)
            matches = (i for i in range(len(chunk)) if self._is_summary(chunk[i], p_values[i]))
            data_count = next(matches, len(chunk))
            added = moments[:, :data_count].sum(axis=1, keepdims=True)
            above, group, start = above + added, group + added, start + data_count
            if data_count < len(chunk):
                summary_rows.append(int(rows[start]))
                self.data_moments -= moments[:, data_count, None]
                previous_group = group if start > group_start else previous_group
                group = np.zeros_like(group)
                start = group_start = start + 1
        return summary_rows

    def _compute_p_values(self, values: Floats, moments: Floats, only_sums: bool = False) -> Floats:
        """Return each row's p-value for matching its `moments`, or 1 for no match."""
        count, total, squares = moments
        mean = total / count
        deviation = np.sqrt(np.maximum(squares / count - mean**2, 0))
        precision = _get_precision(values)
        tolerance = np.minimum(precision, 1) / 2 + np.abs(values) * 10.0**-SIGNIFICANT_DIGITS

        def compute_p_value(statistic: Floats, max_error: Floats, spread: Floats) -> Floats:
            error = np.abs(values - statistic)
            p_value = np.minimum(np.maximum(precision, 2 * error) / spread, 1)
            return np.where(
                (error <= max_error) & (count > 1), np.nan_to_num(p_value, nan=1), np.inf
            )

        # The terms of a sum may have been rounded after it was computed.
        sum_tolerance = tolerance * (1 + np.sqrt(count))
        # Data rarely reaches a sum, the more so the more terms of a similar size it has.
        sum_spread = np.maximum(np.abs(total) - np.sqrt(squares), 0) * total**2 / (2 * squares)
        sum_p_value = compute_p_value(total, sum_tolerance, sum_spread)
        # The center point of a designed experiment is the mean of the other runs.
        is_center = np.abs(values - self.midranges) <= precision * 10.0**-SIGNIFICANT_DIGITS
        p_values = [
            sum_p_value,
            compute_p_value(mean, tolerance, np.where(is_center, 0, deviation)),
        ]
        for statistic in deviation, deviation * np.sqrt(count / (count - 1)):
            p_values.append(compute_p_value(statistic, tolerance, deviation))
        p_value = sum_p_value if only_sums else np.min(p_values, axis=0)
        mismatch_counts = (np.isinf(p_value) & ~np.isnan(values)).sum(axis=1)
        is_match = mismatch_counts <= (sum_p_value < MAX_CELL_P_VALUE).sum(axis=1) / 2
        product = np.where(p_value < MAX_CELL_P_VALUE, p_value, 1).prod(axis=1)
        return np.asarray(np.where(is_match, product * MISMATCH_PENALTY**mismatch_counts, 1))

    def _is_summary(self, row: int, p_value: float) -> bool:
        """Return whether `row` is a summary, given the `p_value` of its numbers and its labels."""
        if p_value > MAX_P_VALUE:
            return (
                p_value < MAX_LABELED_P_VALUE
                and p_value * self._get_label_frequency(row) <= MAX_P_VALUE
            )
        return True

    def _get_label_frequency(self, row: int) -> float:
        """Return the least fraction of rows as unusual as `row` in a cell with no number."""
        frequencies = [1.0]
        for texts in self.frame:
            if (numbers := self.numbers.get(texts.name)) is None:
                counts = texts.unique_counts()
                row_count = counts.filter(counts <= (texts == texts[int(row)]).sum()).sum()
                frequencies.append(float(row_count) / len(texts))
            elif np.isnan(numbers[row]):
                frequencies.append(float(np.isnan(numbers).mean()))
        return min(frequencies)


def _compute_moments(values: Floats) -> Floats:
    """Return the moments of each of `values`, shape (3, n_rows, n_columns). NaN counts as none."""
    is_present = ~np.isnan(values)
    filled = np.where(is_present, values, 0)
    return np.stack([is_present, filled, filled**2])


def _sum_moments(values: Floats) -> Floats:
    """Return the moments of each column of `values`, shape (3, 1, n_columns)."""
    columns = (column[~np.isnan(column)] for column in values.T)
    return np.array([(len(column), column.sum(), column @ column) for column in columns]).T[:, None]


def _get_precision(values: Floats) -> Floats:
    """Return the place value of the last digit that is not 0: 100 for 1200, and infinity for 0."""
    exponents = np.floor(np.log10(np.abs(values))) - (SIGNIFICANT_DIGITS - 1)
    digits = np.nan_to_num(np.rint(values / 10.0**exponents)).astype(np.int64)
    zero_counts = sum(digits % 10**count == 0 for count in range(1, SIGNIFICANT_DIGITS))
    return np.where(values == 0, np.inf, 10.0 ** (exponents + zero_counts))

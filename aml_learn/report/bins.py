"""Divide the rows by the values of one column, for subgroups and for column effects."""

from dataclasses import dataclass, replace
from datetime import datetime, time

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.inspection.formatting import format_amount, format_significant
from aml_learn.preprocessing import MISSING, Column, RawTable

MISSING_LABEL = "(missing)"
OTHER_LABEL = "(other)"
LABEL_DIGITS = 6


@dataclass(frozen=True)
class Bins:
    """A partition of rows. If values are missing, they form the last bin."""

    indices: Indices
    """Shape (n_rows,): each row's index into `labels`."""
    labels: list[str]
    positions: Floats | None = None
    """For numbers and times, the median encoded value of each bin but that of missing values."""

    def take_rows(self, rows: Indices) -> Bins:
        """Return the bins of the `rows` with these indices. A bin may become empty."""
        return replace(self, indices=self.indices[rows])


def bin_column(
    column: Column, table: RawTable, index: int, *, max_levels: int, quantile_count: int
) -> Bins:
    """Return the bins of column `index` of `table`, which the ordered or nominal `column` reads.

    Up to `max_levels` values get a bin each. Of more categories, the least frequent share a bin.
    More numbers or times are split into at most `quantile_count` bins of similar size.
    """
    values = np.asarray(column.encode(table, index), np.float64)
    is_missing = values == MISSING if column.is_nominal else np.isnan(values)
    if column.level_names:
        bins = _bin_levels(column, values[~is_missing].astype(np.intp), max_levels)
    else:
        bins = _bin_numbers(column, values[~is_missing], max_levels, quantile_count)
    indices = np.full(len(values), len(bins.labels))
    indices[~is_missing] = bins.indices
    labels = [*bins.labels, MISSING_LABEL] if is_missing.any() else bins.labels
    return Bins(indices, labels, bins.positions)


def format_encoded_value(column: Column, value: float) -> str:
    """Return the raw value of an ordered `column` that is encoded as `value`, as text."""
    raw = column.decode_value(value)
    if isinstance(raw, datetime) and raw.time() == time.min:
        return str(raw.date())
    return format_number(raw) if isinstance(raw, float) else str(raw)


def format_number(value: float) -> str:
    """Return `value` with LABEL_DIGITS significant digits, or with all of its integer digits.

    >>> format_number(-3.10633680), format_number(13531186.2)
    ('-3.10634', '13,531,186')
    """
    if abs(value) < 10**LABEL_DIGITS:
        return format_significant(value, LABEL_DIGITS)
    return format_amount(value)


def _bin_levels(column: Column, codes: Indices, max_levels: int) -> Bins:
    """Return a bin for each of the `max_levels` most frequent `codes`, and one for the others."""
    counts = np.bincount(codes[codes >= 0])
    frequent = np.sort(np.argsort(-counts, kind="stable")[:max_levels])
    frequent = frequent[counts[frequent] > 0]
    labels = [column.level_names[code] for code in frequent]
    is_frequent = np.isin(codes, frequent)
    indices = np.where(is_frequent, frequent.searchsorted(codes), len(frequent))
    return Bins(indices, labels if is_frequent.all() else [*labels, OTHER_LABEL])


def _bin_numbers(column: Column, values: Floats, max_levels: int, quantile_count: int) -> Bins:
    """Return bins of consecutive `values`, each labeled by its least and its greatest."""
    upper_bounds = np.unique(values)
    if len(upper_bounds) > max_levels:
        levels = np.arange(1, quantile_count + 1) / quantile_count
        upper_bounds = np.unique(np.quantile(values, levels, method="inverted_cdf"))
    indices = upper_bounds.searchsorted(values)
    labels, positions = [], []
    for index in range(len(upper_bounds)):
        members = np.sort(values[indices == index]).tolist()
        ends = dict.fromkeys(format_encoded_value(column, members[end]) for end in (0, -1))
        labels.append(" to ".join(ends))
        positions.append(members[len(members) // 2])
    return Bins(indices, labels, np.array(positions))

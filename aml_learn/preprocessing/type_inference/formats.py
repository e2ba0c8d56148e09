"""Infer the type, the unit and the convention of columns whose values must be parsed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.preprocessing.adapters import FactorizedColumn, RawTable, SourceDType
from aml_learn.preprocessing.column_types.parsed import ParsedColumn, ValueSample
from aml_learn.preprocessing.parsers import ParseResult, is_missing
from aml_learn.preprocessing.parsers.numbers import NUMBER_START
from aml_learn.preprocessing.parsers.values import INVALID

SAMPLE_SIZE = 100
MAX_CODE_COUNT = 20
"""A frame's strings that hold at most this many distinct integers are codes, not numbers."""
MAX_LEVEL_COUNT = 12
"""Up to this many distinct numbers beside a word, as in 1, 2, 3+, may be categories."""
MAX_STRAY_FRACTION = 0.1
"""A type is ruled out by more distinct invalid values than one, and than this of the rows."""
MAX_STRAY_ROW_FRACTION_AMONG_LEVELS = 0.01

_SPACED_DECIMALS = re.compile(r"(-?\d+(\.\d+)?( |$))*")
_EVIDENT_DECIMAL = re.compile(r"\d+\.(?:\d\d?|\d{4,})\b")
"""A number whose point cannot separate thousands."""


@dataclass
class FormatCandidate:
    """A column parsed as one type, with the conventions that parse the most of its values."""

    column: ParsedColumn
    conventions: list[str]
    raw: FactorizedColumn
    results: list[ParseResult]
    """The parse of each of `raw.values`."""
    converted: Floats | None = None
    """Every row's value, if polars converted the column. Then `raw` is only a sample."""

    @cached_property
    def stray_indices(self) -> list[int]:
        """The indices of the `raw.values` that no convention parses."""
        return [index for index, result in enumerate(self.results) if result == INVALID]

    @property
    def is_ambiguous(self) -> bool:
        """Whether the choice among `conventions` changes any value."""
        return any(
            len({result.get(convention) for convention in self.conventions}) > 1
            for result in self.results
            if isinstance(result, dict)
        )


def parse_as_type(
    table: RawTable, column_type: type[ParsedColumn], name: str, raw: FactorizedColumn
) -> FormatCandidate:
    """Parse `raw` as `column_type`, in the unit that most of its values have."""
    markers = table.overrides.missing_markers
    column = column_type(name, unit=column_type.infer_unit(raw.values), missing_markers=markers)
    results = column.parse_values(raw.values, markers)
    if stated_convention := column.get_stated_convention(table):
        return FormatCandidate(column, [stated_convention], raw, results)
    unresolved = [result for result in results if isinstance(result, dict)]
    counts = {
        convention: sum(convention in meanings for meanings in unresolved)
        for convention in column.conventions
    }
    best = [convention for convention, count in counts.items() if count == max(counts.values())]
    if len(best) > 1:
        best = column.narrow_conventions(best, raw.values, results)
    return FormatCandidate(column, best, raw, results)


def infer_format_from_sample(
    table: RawTable, index: int, name: str, column_types: Iterable[type[ParsedColumn]]
) -> FormatCandidate | None:
    """Return the first of `column_types` in whose sampled format polars converts a whole column."""
    series = table.get_text_series(index)
    if series is None:
        return None
    sample = [text for text in series.get_sample() if text]
    joined = " ".join(sample)
    if not NUMBER_START.search(joined):
        return None
    # Among plain decimals, one value shows the format. That saves time on wide tables.
    if _SPACED_DECIMALS.fullmatch(joined) and not any(" " in text for text in sample):
        sample = _EVIDENT_DECIMAL.findall(joined)[:1] or [text for text in sample if "." in text]
    raw = FactorizedColumn(sample, np.arange(len(sample)))
    for column_type in column_types:
        if not column_type.converts_text:
            continue
        candidate = parse_as_type(table, column_type, name, raw)
        if candidate.stray_indices or candidate.is_ambiguous:
            continue
        convention = candidate.conventions[0] if len(candidate.conventions) == 1 else ""
        values = candidate.column.convert_text(series, convention, table.overrides.missing_markers)
        if values is not None and column_type.is_exact(values):
            candidate.converted = values
            return candidate
    return None


def infer_format(
    table: RawTable,
    index: int,
    name: str,
    raw: FactorizedColumn,
    column_types: Iterable[type[ParsedColumn]],
) -> FormatCandidate | None:
    """Return the first of `column_types` that parses the values `raw` of column `index`.

    Failing that, return the first that parses all but some stray values.
    """
    values = raw.values[:: len(raw.values) // SAMPLE_SIZE + 1]
    sample = ValueSample(
        texts=[value for value in values if isinstance(value, str)],
        objects=[value for value in values if not isinstance(value, str) and not is_missing(value)],
        may_be_codes=(
            table.dtypes[index] is not SourceDType.UNTYPED_TEXT
            and len(raw.values) <= MAX_CODE_COUNT
        ),
    )
    with_stray_values = None
    for column_type in column_types:
        if not column_type.may_parse(sample):
            continue
        candidate = parse_as_type(table, column_type, name, raw._replace(values=values))
        observed_count = len(values) - candidate.results.count(None)
        if 2 * len(candidate.stray_indices) > observed_count + 1:
            continue
        if len(values) < len(raw.values):
            candidate = parse_as_type(table, column_type, name, raw)
        if not candidate.stray_indices and any(result is not None for result in candidate.results):
            return candidate
        if with_stray_values is None and _is_mostly_valid(candidate):
            with_stray_values = candidate
    return with_stray_values


def _is_mostly_valid(candidate: FormatCandidate) -> bool:
    """Return whether the invalid values are errors, and no sign of categories or codes."""
    counts = candidate.raw.counts
    observed_counts = [
        count for count, result in zip(counts, candidate.results, strict=True) if result is not None
    ]
    observed_rows, stray_count = sum(observed_counts), len(candidate.stray_indices)
    valid_count = len(observed_counts) - stray_count
    if not (valid_count and candidate.column.tolerates_invalid):
        return False
    if valid_count > min(MAX_LEVEL_COUNT, max(2, observed_rows / 2)):
        return stray_count <= max(1, MAX_STRAY_FRACTION * observed_rows)
    stray_rows = sum(counts[index] for index in candidate.stray_indices)
    return stray_rows <= MAX_STRAY_ROW_FRACTION_AMONG_LEVELS * observed_rows


def choose_conventions(
    table: RawTable, candidates: Mapping[int, FormatCandidate]
) -> dict[int, ParsedColumn]:
    """Return each candidate's column with its convention. An undecided one follows the others."""
    established = {
        candidate.conventions[0]
        for candidate in candidates.values()
        if len(candidate.conventions) == 1
    }
    return {
        index: replace(candidate.column, convention=_choose_one(table, candidate, established))
        for index, candidate in candidates.items()
    }


def _choose_one(table: RawTable, candidate: FormatCandidate, established: set[str]) -> str:
    """Return the convention of `candidate`, or "" if neither it nor `established` decides."""
    conventions = candidate.conventions
    if len(shared := established.intersection(conventions)) == 1:
        return shared.pop()
    has_several_meanings = [
        isinstance(result, dict) and len(set(result.values())) > 1 for result in candidate.results
    ]
    if any(has_several_meanings) != candidate.is_ambiguous:
        # Either all the conventions agree, or the values mix them and encoding will raise.
        return conventions[0]
    if candidate.is_ambiguous and "," in conventions and not table.overrides.default_decimal_mark:
        value_index = has_several_meanings.index(True)
        raise candidate.column.make_ambiguity_error(table, candidate.raw, value_index, conventions)
    return conventions[0] if len(conventions) == 1 else ""


def encode_candidate(
    table: RawTable, column: ParsedColumn, candidate: FormatCandidate
) -> tuple[ParsedColumn, Floats]:
    """Return the final `column` and its training values. Raises ValueError for a bad value."""
    if candidate.converted is not None:
        return column, column.mask_missing_numbers(table, candidate.converted)
    values = column.resolve_values(
        table, candidate.raw, candidate.results, require_convention=bool(column.convention)
    )
    column = column.fit_encoding(values)
    return column, column.convert_to_floats(values)[candidate.raw.inverse]

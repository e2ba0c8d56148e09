"""The typed columns that an exported model reads.

An export parses no units, separators or date orders. It looks categories up in tables that the
schema's own encoder fills, so it cannot disagree with `predict` about a spelling that it lists.
"""

import math
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from aml_learn.exceptions import ExportWarning
from aml_learn.preprocessing import (
    INFREQUENT,
    MISSING,
    UNSEEN,
    CategoryEncoder,
    Column,
    parsers,
)
from aml_learn.preprocessing.parsers.numbers import EXACT_INTEGER_LIMIT
from aml_learn.user_warnings import warn_user

BOOLEAN_WORDS = {True: {"t", "yes", "y", "on"}, False: {"f", "no", "n", "off"}}
"""The words besides true, false, 1 and 0 that databases convert to Booleans on import."""


class InputType(Enum):
    """The type of the values that an export expects in a column."""

    NUMBER = "number"
    HUGE_INTEGER = "huge integer"
    """Doubles would merge some of these integers, so they are encoded by rank."""
    BOOLEAN = "boolean"
    DATE = "date"
    DURATION = "duration"
    CATEGORY = "category"


@dataclass(frozen=True, eq=False)
class InputColumn:
    """A column of the training table, and how its values are encoded.

    A date or a duration is encoded in microseconds, and a category as its code.
    """

    column: Column
    input_type: InputType
    restored_decimals: Mapping[float, float] = field(default_factory=dict)
    """The decimal that a constraint names, by the float32 value that is to be read as it."""

    @property
    def name(self) -> str:
        """The column's name."""
        return self.column.name

    @property
    def unknown_code(self) -> int:
        """The code of a value that is none of the categories."""
        if self.column.is_ordered:
            return MISSING
        return INFREQUENT if self.column.has_infrequent else UNSEEN

    @cached_property
    def untrimmed_codes(self) -> dict[str, int]:
        """The codes of the categories that are empty or have surrounding white space.

        Only declared categories can. They are matched first, and other texts after trimming.
        """
        names = enumerate(self.column.categories)
        return {name: code for code, name in names if name != name.strip() or not name}

    @cached_property
    def text_codes(self) -> dict[str, int]:
        """The code, or MISSING, of the likely trimmed spellings of categories and markers."""
        spellings = {*parsers.MISSING_MARKERS, "None"}
        for text in (*self.column.categories, *self.column.missing_markers):
            spellings |= _list_spellings(text)
        codes = {text: self._encode_value(text) for text in sorted(map(str.strip, spellings))}
        return {text: code for text, code in codes.items() if code != UNSEEN}

    @cached_property
    def caseless_codes(self) -> dict[str, int]:
        """The code of each ASCII category whose letter case does not matter, by its lower case."""
        return {
            name.lower(): code
            for code, name in enumerate(self.column.categories)
            if name.isascii() and name == name.strip()
            if all(self._encode_value(text) == code for text in _list_letter_cases(name))
        }

    @cached_property
    def number_codes(self) -> dict[float, int]:
        """The code, or MISSING, of each number that denotes a category or a missing value."""
        numbers = map(_parse_exact_number, self.text_codes)
        codes = {number: self._encode_value(number) for number in numbers if number is not None}
        return {number: code for number, code in codes.items() if code != UNSEEN}

    def find_boolean_codes(self, value: bool) -> list[int]:
        """Return the codes of the categories that a database may have converted to `value`."""
        if (code := self._encode_value(value)) >= 0:
            return [code]
        names = enumerate(self.column.categories)
        return [code for code, name in names if name.lower() in BOOLEAN_WORDS[value]]

    @cached_property
    def _encoder(self) -> CategoryEncoder:
        return CategoryEncoder(self.column.categories)

    def _encode_value(self, value: str | float) -> int:
        """Return the code that `predict` gives to `value`."""
        return self._encoder.encode(value, self.column.missing_markers)


def create_input_column(column: Column) -> InputColumn:
    """Return the input for `column`, or raise ValueError if no export can read its values."""
    if column.is_tokenized:
        raise make_unsupported_error(column, "an export cannot split free text into words")
    if column.rank_thresholds:
        return InputColumn(column, InputType.HUGE_INTEGER)
    if column.unit == "%":
        message = f"the export reads column {column.name!r} in percent: 85 for 85%, not 0.85"
        warn_user(message, ExportWarning)
    return InputColumn(column, InputType("category" if column.kind == "ordinal" else column.kind))


def make_unsupported_error(column: Column, reason: str) -> ValueError:
    """Return the error for a model that cannot be exported because of `column`."""
    return ValueError(
        f"the model uses column {column.name!r}, and {reason}; drop the column, or convert it to "
        "plain numbers, and fit again"
    )


def _list_letter_cases(text: str) -> set[str]:
    """Return `text` in each usual letter case."""
    return {text, text.lower(), text.upper(), text.title(), text.capitalize()}


def _list_spellings(text: str) -> set[str]:
    """Return the texts as which another system is likely to hold the category `text`."""
    spellings = _list_letter_cases(text)
    spellings |= {unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)}
    if (number := _parse_exact_number(text)) is not None:
        spellings |= {str(parsers.format_category(number)), str(number)}
        for literal, value in parsers.BOOLEAN_LITERALS.items():
            if value == number:
                spellings |= _list_letter_cases(literal)
    return spellings


def _parse_exact_number(text: str) -> float | None:
    """Return the number that `text` denotes, or None if a float cannot identify one."""
    number = parsers.resolve_parse(parsers.parse_number(text), ".")
    if number is None or math.isnan(number) or abs(number) >= EXACT_INTEGER_LIMIT:
        return None
    return float(number)

"""The encoded value of each input column, whatever type the database gave that column.

A value that is neither missing nor of the expected type is invalid, and gives its row NULL outputs.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from aml_learn.export.inputs import InputColumn, InputType, make_unsupported_error
from aml_learn.export.sql.builder import QueryBuilder, format_case, format_number
from aml_learn.export.sql.dates import define_microseconds
from aml_learn.export.sql.dialects import NUMBER_PATTERN, TEXT_TYPE_WORDS
from aml_learn.preprocessing import MISSING, parsers

BOOLEAN_TEXTS = {True: "('true', '1', '1.0')", False: "('false', '0', '0.0')"}
"""The texts of a Boolean in databases with and without such a type."""


class SqlValue(NamedTuple):
    """The expressions for one input column."""

    encoded: str
    """An alias. Its value is NULL if the stored value is missing or invalid."""
    validity_check: str | None
    """The condition that the stored value is valid or missing. None if every value is."""


class ColumnReader:
    """Defines the expressions that read one input column."""

    def __init__(self, query: QueryBuilder, input_column: InputColumn) -> None:
        self._query, self._input, self._column = query, input_column, input_column.column
        self._stored = query.read_column(input_column.name)
        self._untrimmed = query.dialect.to_text.format(value=self._stored)
        trimmed = query.dialect.trim.format(text=self._untrimmed, whitespace=query.whitespace)
        self._text = query.define_alias("text", trimmed)

    def read_value(self) -> SqlValue:
        """Return the column's value. Raises ValueError if databases share no type for it."""
        match self._input.input_type:
            case InputType.NUMBER:
                return self._restore_decimals(self._mask_missing(self._format_number()))
            case InputType.BOOLEAN:
                return self._mask_missing(self._format_boolean())
            case InputType.DATE:
                return self._mask_missing(define_microseconds(self._query, self._lowercase))
            case InputType.CATEGORY:
                return self._read_category()
            case InputType.HUGE_INTEGER:
                raise make_unsupported_error(self._column, "a query would round its huge integers")
            case InputType.DURATION:
                raise make_unsupported_error(self._column, "databases share no type for durations")

    @cached_property
    def _lowercase(self) -> str:
        return self._query.define_alias("lowercase", f"LOWER({self._text})")

    @cached_property
    def _has_text_type(self) -> str:
        type_name = self._query.dialect.type_name.format(value=self._stored)
        alias = self._query.define_alias("type_name", type_name)
        return "(" + " OR ".join(f"{alias} LIKE '%{word}%'" for word in TEXT_TYPE_WORDS) + ")"

    @cached_property
    def _is_number(self) -> str:
        return self._query.dialect.is_number.format(text=self._lowercase, pattern=NUMBER_PATTERN)

    def _mask_missing(self, parsed: str) -> SqlValue:
        """Return the value for the expression `parsed`, which is NULL unless the value is valid."""
        query, column = self._query, self._column
        checks = [
            f"{self._stored} IS NULL",
            f"{self._lowercase} IN {query.bind_list(parsers.NUMERIC_MISSING_MARKERS)}",
        ]
        if column.missing_markers:
            checks.append(f"{self._text} IN {query.bind_list(column.missing_markers)}")
        if column.missing_numbers:
            checks.append(f"{parsed} IN {query.bind_list(column.missing_numbers)}")
        is_missing = query.define_alias(
            "is_missing", format_case([(" OR ".join(checks), "1")], "0")
        )
        encoded = query.define_alias("value", format_case([(f"{is_missing} = 0", parsed)]))
        return SqlValue(encoded, f"({is_missing} = 1 OR {encoded} IS NOT NULL)")

    def _restore_decimals(self, value: SqlValue) -> SqlValue:
        """Return `value` with each of the column's `restored_decimals` in place of its float32."""
        branches = [
            (f"{value.encoded} = {format_number(rounded)}", format_number(decimal))
            for rounded, decimal in self._input.restored_decimals.items()
        ]
        if not branches:
            return value
        restored = self._query.define_alias("restored", format_case(branches, value.encoded))
        return value._replace(encoded=restored)

    def _format_number(self) -> str:
        """Return a typed number, or a decimal literal that a CSV import has left as text."""
        # The text of a typed number can have fewer digits than the number.
        typed = self._query.dialect.to_double.format(value=self._stored)
        branches = [(f"NOT {self._has_text_type}", typed)]
        # With a decimal comma, the point in the text 1.200 separates thousands.
        is_unambiguous = f"{self._text} NOT LIKE '%.%'"
        literal = f"CAST({self._text} AS DOUBLE)"
        if self._column.convention == ",":
            literal = format_case([(is_unambiguous, literal)])
        return format_case([(self._is_number, format_case(branches, literal))])

    def _format_boolean(self) -> str:
        """Return a Boolean as 1 or 0."""
        return format_case(
            (f"{self._lowercase} IN {texts}", str(int(value)))
            for value, texts in BOOLEAN_TEXTS.items()
        )

    def _read_category(self) -> SqlValue:
        """Return the code of a category that is stored as text, as a number or as a Boolean."""
        query, text_codes = self._query, self._input.text_codes
        caseless_codes = self._input.caseless_codes
        branches = [(f"{self._stored} IS NULL", "NULL")]
        # Without the period, MySQL's equality would ignore trailing spaces.
        untrimmed_codes = {f"{name}.": code for name, code in self._input.untrimmed_codes.items()}
        branches += self._format_lookup(f"(({self._untrimmed}) || '.')", untrimmed_codes)
        case_sensitive_codes = {
            text: code
            for text, code in text_codes.items()
            if caseless_codes.get(text.lower()) != code or not text.isascii()
        }
        branches += self._format_lookup(self._text, case_sensitive_codes)
        branches += self._format_lookup(self._lowercase, caseless_codes)
        if self._input.number_codes:
            number = format_case([(self._is_number, f"CAST({self._text} AS DOUBLE)")])
            alias = query.define_alias("number", number)
            branches += self._format_lookup(alias, self._input.number_codes)

        ambiguity_checks = []
        for value, texts in BOOLEAN_TEXTS.items():
            codes = self._input.find_boolean_codes(value)
            if not codes:
                continue
            is_value = f"NOT {self._has_text_type} AND {self._lowercase} IN {texts}"
            if len(codes) == 1:
                branches.append((is_value, str(codes[0])))
            else:
                ambiguity_checks.append(f"({self._stored} IS NULL OR NOT ({is_value}))")
        code_sql = format_case(branches, _format_code(self._input.unknown_code))
        encoded = query.define_alias("category", f"CAST({code_sql} AS INT)")
        return SqlValue(encoded, " AND ".join(ambiguity_checks) or None)

    def _format_lookup(self, value: str, codes: Mapping[Any, int]) -> list[tuple[str, str]]:
        """Return the CASE branches that map the expression `value` to `codes`."""
        keys_by_code: dict[int, list[Any]] = {}
        for key, code in codes.items():
            keys_by_code.setdefault(code, []).append(key)
        return [
            (f"{value} IN {self._query.bind_list(keys)}", _format_code(code))
            for code, keys in keys_by_code.items()
        ]


def _format_code(code: int) -> str:
    """Return a category's code as a literal, with NULL for MISSING."""
    return "NULL" if code == MISSING else str(code)

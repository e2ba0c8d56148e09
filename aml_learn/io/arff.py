"""Read Weka's ARFF: a list of typed attributes, followed by rows of values.

SciPy's reader supports neither accents nor strings, liac-arff supports no dates, and both are slow.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from aml_learn.exceptions import FileError
from aml_learn.io.options import ReadOptions
from aml_learn.io.rows import collect_rows
from aml_learn.io.streams import read_text
from aml_learn.io.table import FileTable
from aml_learn.preprocessing import SourceDType

NUMERIC_TYPES = ("numeric", "real", "integer")
DEFAULT_DATE_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"
JAVA_TO_STRPTIME = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "EEE": "%a", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I"},
    **{"mm": "%M", "ss": "%S", "SSS": "%3f", "a": "%p", "Z": "%z", "X": "%#z", "XXX": "%#z"},
}
DEFAULT_DATE_FIELDS = {"Yy": "1970", "mbB": "01", "d": "01"}
"""By the letters of their strptime directives, the values of the fields that a pattern omits."""

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*({{|\w+)\s*({_QUOTED}|[^\s%]*)", re.IGNORECASE
)
# Weka also separates values by spaces, but files often leave the spaces in a value unquoted.
_TOKEN_WITH_SPACES = re.compile(rf"%.*|{_QUOTED}|[^\s,%][^\t,%]*")
_TOKEN = re.compile(rf"%.*|{_QUOTED}|[^\s,%]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class _Attribute(NamedTuple):
    """One @attribute declaration."""

    name: str
    type_name: str
    date_pattern: str
    nominal_values: str
    """The text that follows the opening brace of a nominal attribute."""


def read_arff(path: Path, options: ReadOptions) -> FileTable:
    """Read `path` with its declared types. Nominal and string attributes are categorical."""
    lines = enumerate(map(str.strip, read_text(path, options.encoding).split("\n")), 1)
    attributes = _read_attributes(path, lines)
    rows = (
        (line_number, row)
        for line_number, line in lines
        if line and (row := _split_values(path, line, len(attributes)))
    )
    texts = collect_rows(path, rows, [attribute.name for attribute in attributes])
    columns = [
        _convert_column(texts, attribute, options.missing_markers) for attribute in attributes
    ]
    table = FileTable(path, pl.DataFrame(columns), texts.line_numbers)
    string_names = [column.name for column in columns if column.dtype == pl.String]
    table.declare_dtypes(dict.fromkeys(string_names, SourceDType.CATEGORICAL))
    return table


def _read_attributes(path: Path, lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    """Consume the numbered `lines` up to @data, and return the declared attributes."""
    attributes = []
    for _, line in lines:
        if match := _ATTRIBUTE.match(line):
            name, type_name, date_pattern = map(_remove_quotes, match.groups())
            attributes.append(
                _Attribute(name, type_name.lower(), date_pattern, line[match.end(2) :])
            )
        elif attributes and line.partition("%")[0].strip().lower() == "@data":
            return attributes
    raise FileError(path, "an ARFF file needs @attribute lines and then a @data line")


def _split_values(path: Path, line: str, width: int) -> list[str]:
    """Return the values of a data `line`, without its comment. `width` of them are expected."""
    if line.startswith("{"):
        raise FileError(path, "sparse ARFF is not supported")
    if "%" not in line and "\t" not in line and len(values := line.split(",")) == width:
        return values
    for pattern in _TOKEN_WITH_SPACES, _TOKEN:
        values = [token for token in pattern.findall(line) if not token.startswith("%")]
        if len(values) >= width:
            break
    return values


def _convert_column(
    table: FileTable, attribute: _Attribute, missing_markers: Sequence[str]
) -> pl.Series:
    """Return a column of the all-string `table` as the type that `attribute` declares."""
    name = attribute.name
    texts = table.frame[name]
    texts = _unquote_column(table, texts.set(texts.is_in(["?", *missing_markers]), None))
    if attribute.type_name in NUMERIC_TYPES:
        floats, integers = texts.cast(pl.Float64, strict=False), texts.cast(pl.Int64, strict=False)
        converted = integers if integers.count() == floats.count() else floats
        expected = "number"
    elif attribute.type_name == "date":
        pattern = attribute.date_pattern or DEFAULT_DATE_PATTERN
        converted = _convert_dates(table.path, texts, pattern)
        expected = f"date in the form {pattern}"
    elif attribute.type_name == "{":
        converted = texts.set(~texts.is_in(_list_nominal_values(attribute)).fill_null(True), None)
        expected = "value that the attribute declares"
    else:
        return texts
    if len(invalid_rows := (converted.is_null() & texts.is_not_null()).arg_true()):
        row = invalid_rows[0]
        raise table.make_value_error(name, row, table.frame[name][row], f"is not a {expected}")
    return converted


def _list_nominal_values(attribute: _Attribute) -> list[str]:
    """Return the declared values, both as separated by commas and as separated by spaces."""
    declaration = re.sub(rf"({_QUOTED})|}}.*", r"\1", attribute.nominal_values)
    tokens = _TOKEN_WITH_SPACES.findall(declaration) + _TOKEN.findall(declaration)
    return [_remove_quotes(token.strip()) for token in tokens]


def _unquote_column(table: FileTable, texts: pl.Series) -> pl.Series:
    """Return the column `texts` without quotes. Raises FileError for an unmatched one."""
    quoted_texts = texts.filter(texts.str.contains("^['\"]")).unique()
    if quoted_texts.is_empty():
        return texts
    for text in quoted_texts:
        if not re.fullmatch(_QUOTED, text):
            row = texts.index_of(text) or 0
            raise table.make_value_error(texts.name, row, text, "has an unmatched quote")
    return texts.replace({text: _remove_quotes(text) for text in quoted_texts})


def _convert_dates(path: Path, texts: pl.Series, pattern: str) -> pl.Series:
    """Parse `texts` by a Java date `pattern`. A text that does not match becomes null."""
    tokens = re.finditer(r"'([^']*)'|([a-zA-Z])\2*|.", pattern)
    date_format = "".join(token[1] or JAVA_TO_STRPTIME.get(token[0], token[0]) for token in tokens)
    for letters, default in DEFAULT_DATE_FIELDS.items():
        if not re.search(f"%[{letters}]", date_format):  # polars needs a complete date.
            texts, date_format = texts + f" {default}", f"{date_format} %{letters[0]}"
    try:
        return texts.str.to_datetime(date_format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise FileError(path, f"the date format {pattern!r} is not supported") from error


def _remove_quotes(text: str) -> str:
    """Return a quoted `text` without its quotes and escapes, and any other unchanged."""
    if not re.fullmatch(_QUOTED, text):
        return text
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])

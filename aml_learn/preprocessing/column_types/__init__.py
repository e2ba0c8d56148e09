"""One class for each type of column, and their registry.

To add a type, subclass `ParsedColumn` (or `Column`) and list it in `COLUMN_TYPES`.
"""

from aml_learn.preprocessing.column_types.base import Column
from aml_learn.preprocessing.column_types.categorical import CategoryColumn, OrdinalColumn
from aml_learn.preprocessing.column_types.dropped import (
    ConstantColumn,
    DroppedColumn,
    EmptyColumn,
    IdentifierColumn,
    IgnoredColumn,
)
from aml_learn.preprocessing.column_types.numbers import BooleanColumn, NumberColumn
from aml_learn.preprocessing.column_types.parsed import ParsedColumn
from aml_learn.preprocessing.column_types.text import TextColumn
from aml_learn.preprocessing.column_types.times import DateColumn, DurationColumn

__all__ = [
    "COLUMN_TYPES",
    "BooleanColumn",
    "CategoryColumn",
    "Column",
    "ConstantColumn",
    "DateColumn",
    "DroppedColumn",
    "DurationColumn",
    "EmptyColumn",
    "IdentifierColumn",
    "IgnoredColumn",
    "NumberColumn",
    "OrdinalColumn",
    "ParsedColumn",
    "TextColumn",
    "list_parsed_types",
]

_REGISTERED_TYPES: list[type[Column]] = [
    BooleanColumn,
    NumberColumn,
    DateColumn,
    DurationColumn,
    OrdinalColumn,
    CategoryColumn,
    TextColumn,
    EmptyColumn,
    ConstantColumn,
    IdentifierColumn,
    IgnoredColumn,
]
COLUMN_TYPES = {column_type.kind: column_type for column_type in _REGISTERED_TYPES}
"""Every column type by its `kind`. Inference tries the parsed types in this order."""


def list_parsed_types() -> list[type[ParsedColumn]]:
    """Return the registered subclasses of `ParsedColumn`, in the order of inference."""
    return [
        column_type
        for column_type in COLUMN_TYPES.values()
        if issubclass(column_type, ParsedColumn)
    ]

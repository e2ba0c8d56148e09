"""Columns that the model does not use. Each type records one reason."""

from collections import Counter
from typing import NoReturn

from aml_learn.preprocessing.adapters import RawTable
from aml_learn.preprocessing.column_types.base import Column


class DroppedColumn(Column):
    """A column that stays in the schema only for its name and position."""

    @property
    def is_used(self) -> bool:
        """Always False."""
        return False

    def encode(
        self, table: RawTable, index: int, unseen_counts: Counter[str] | None = None
    ) -> NoReturn:
        """Raise TypeError, since the column has no encoding."""
        raise TypeError(f"column {self.name!r} is dropped as {self.kind}, so it has no encoding")


class EmptyColumn(DroppedColumn):
    """Every training value was missing."""

    kind = "empty"


class ConstantColumn(DroppedColumn):
    """Every training row had the same value."""

    kind = "constant"


class IdentifierColumn(DroppedColumn):
    """The values identify rows or people."""

    kind = "identifier"
    warns_when_dropped = True


class IgnoredColumn(DroppedColumn):
    """The user excluded the column."""

    kind = "ignored"

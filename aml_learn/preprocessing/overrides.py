"""What the caller states about a table. It takes precedence over inference and over the schema."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class SchemaOverrides:
    """Options that replace or restrict type inference for one table."""

    decimal_mark: str | None = None
    date_order: str | None = None
    missing_markers: tuple[str, ...] = ()
    """Additional texts that denote a missing value."""
    column_types: Mapping[str, str] = field(default_factory=dict)
    """The `kind` of each column whose type is not to be inferred, by exact name."""
    on_parse_error: Literal["categorize", "drop", "raise"] = "categorize"
    """What inference does with a column of numbers or times with unparsable or ambiguous values.

    "categorize" treats it as categories, and raises an error if most values are too rare for that.
    "drop" never raises, and "raise" always does.
    """
    default_decimal_mark: Literal["."] | None = "."
    """The mark of a value such as 1.234 if nothing in the table decides it. None raises."""
    hashes_terms: bool = True
    """Whether a text column uses stems, and hashes the words that it may not store."""
    infer_unordered_column: Callable[..., Any] | None = None
    """A replacement for `type_inference.unordered.infer_unordered_column`."""


def make_strict_overrides(
    *,
    separator: str | None = None,
    decimal_mark: str | None = None,
    date_order: str | None = None,
    missing_markers: Iterable[str] = (),
) -> SchemaOverrides:
    """Return overrides under which an unparsable or ambiguous value raises, for a file reader.

    `separator` is that of the table's file. Semicolons are usual where the decimal mark is a
    comma, so such a file has no default decimal mark.
    """
    return SchemaOverrides(
        decimal_mark=decimal_mark,
        date_order=date_order,
        missing_markers=tuple(missing_markers),
        on_parse_error="raise",
        default_decimal_mark=None if separator == ";" else ".",
    )

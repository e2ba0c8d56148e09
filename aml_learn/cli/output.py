"""Results on stdout and messages on stderr. Text from a user's file is never markup."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from aml_learn.progress import ProgressCallback, show_progress

CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""Control characters, line separators and bidirectional overrides."""


def escape_control_characters(text: str) -> str:
    r"""Return `text` with an escape sequence for each character that a terminal would interpret.

    >>> print(escape_control_characters("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_lines(*lines: str) -> None:
    """Print each of `lines` on stdout, escaped. With no arguments, print an empty line."""
    print("\n".join(map(escape_control_characters, lines)))


def print_text(text: str) -> None:
    """Print multiline `text` on stdout, escaping every control character but the newlines."""
    print_lines(*text.split("\n"))


def print_message(line: str) -> None:
    """Print one escaped line on stderr."""
    print(escape_control_characters(line), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table on stdout, with labels in the first column and numbers in the others."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def to_text(value: str) -> Text:
        return Text(escape_control_characters(value))

    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(to_text(title), justify="right" if index else "left")
    for row in rows:
        table.add_row(*map(to_text, row))
    # With no limit on the width, no value is truncated or wrapped.
    console = Console(width=sys.maxsize, color_system=None)
    console.print(table)


def to_json_value(value: object) -> object:
    """Return `value` if it is None or a finite number, and otherwise its text, as for a date."""
    is_finite_float = isinstance(value, float) and math.isfinite(value)
    return value if is_finite_float or isinstance(value, int | None) else str(value)


def print_json(document: Any) -> None:
    """Print `document` on stdout as one line of JSON."""
    print(json.dumps(document, allow_nan=False))


def print_json_array(documents: Iterable[Any]) -> None:
    """Print a JSON array on stdout, writing each of `documents` as soon as it is produced."""
    is_empty = True
    for document in documents:
        prefix = "[" if is_empty else ",\n"
        print(prefix + json.dumps(document, allow_nan=False), end="")
        is_empty = False
    print("[]" if is_empty else "]")


def show_activity(description: str) -> AbstractContextManager[ProgressCallback]:
    """Return a context that shows a transient progress bar, if stderr is a terminal."""
    description = escape_control_characters(description)
    return show_progress(description, enabled=sys.stderr.isatty(), transient=True)

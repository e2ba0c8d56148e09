"""Display in IPython and in notebooks, which would otherwise show an object's `repr`."""

import html
from typing import Any


def display_as_text[T: type](cls: T) -> T:
    """Make a notebook show `str(instance)` for each instance of `cls`, also inside a list.

    A mixin would not do: IPython prefers a dataclass's own `__repr__` to an inherited method.
    """
    cls._repr_pretty_ = _write_lines  # type: ignore[attr-defined]
    cls._repr_html_ = _format_html  # type: ignore[attr-defined]
    return cls


def _write_lines(instance: object, printer: Any, cycle: bool) -> None:
    """Write the text of `instance` to IPython's pretty `printer`, at its current indentation."""
    first_line, *other_lines = str(instance).split("\n")
    printer.text(first_line)
    for line in other_lines:
        printer.break_()
        printer.text(line)


def _format_html(instance: object) -> str:
    """Return the text of `instance` as preformatted HTML. MathJax skips a <pre> element."""
    return f"<pre>{html.escape(str(instance))}</pre>"


@display_as_text
class DisplayText(str):
    """A string that a notebook shows as `print` does, without quotes or escapes."""

    __slots__ = ()

"""Formatting of numbers, names and tables in printed reports."""

from collections.abc import Sequence

from rich.cells import cell_len

from aml_learn.constraints.grammar import escape_text, format_class_label
from aml_learn.tasks import Task

MAX_POSITIONAL_MAGNITUDE = 1e15
"""Larger numbers are printed in scientific notation."""


def format_target_name(task: Task) -> str:
    """Return the target's name, escaped for a terminal, or a placeholder if it has none."""
    return escape_text(task.name or ("the class" if task.is_classification else "y"))


def format_probability_name(is_class_weighted: bool) -> str:
    """Return the noun for a model's probabilities, which class weights make unlike frequencies."""
    return "class-weighted probability" if is_class_weighted else "probability"


def format_log_odds_unit(positive_label: object, negative_label: object) -> str:
    """Return the unit of a margin between two classes, with the sign that favors each.

    >>> format_log_odds_unit("late", "paid")
    'log-odds for late (+) or for paid (-)'
    """
    positive, negative = format_class_label(positive_label), format_class_label(negative_label)
    return f"log-odds for {positive} (+) or for {negative} (-)"


def format_amount(value: float, sign: str = "") -> str:
    """Return `value` with three significant digits, or with all of its integer digits.

    `sign` is the sign option of a format specification.

    >>> print(format_amount(123456.7), format_amount(0.012345, "+"), format_amount(-1e-9))
    123,457 +0.0123 -1e-09
    """
    if 100 <= abs(value) < MAX_POSITIONAL_MAGNITUDE:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}z.3g}"


def format_significant(value: float, digits: int = 15) -> str:
    """Return `value` with at most `digits` significant digits. The default hides rounding error.

    >>> print(format_significant(0.1 + 0.2), format_significant(-0.0))
    0.3 0
    """
    return f"{value:z.{digits}g}"


def format_percent(fraction: float) -> str:
    """Return `fraction` as a percentage that is never rounded to 0% or 100%.

    >>> print(*map(format_percent, [0.5, 0.996, 0.99999, 0]))
    50% 99.6% >99.9% <0.1%
    """
    if 0.01 <= fraction <= 0.99:
        return f"{fraction:.0%}"
    if 0.001 <= fraction <= 0.999:
        return f"{fraction:.1%}"
    return ">99.9%" if fraction > 0.5 else "<0.1%"


def format_threshold(threshold: float) -> str:
    """Return a threshold on a probability as a percentage with up to six significant digits.

    >>> print(format_threshold(0.5), format_threshold(1 / 6))
    50% 16.6667%
    """
    return f"{100 * threshold:.6g}%"


def describe_decision(task: Task) -> list[str]:
    """Return a line on when the positive class is predicted, if `task` has a `reported_index`."""
    if task.reported_index is None:
        return []
    label = format_class_label(task.output_names[task.reported_index])
    probability = format_probability_name(task.is_class_weighted)
    threshold = format_threshold(task.threshold)
    return [f"The prediction is {label} if its {probability} is above {threshold}."]


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or the plural of `noun`.

    >>> format_count(1, "rule"), format_count(1200, "rule")
    ('1 rule', '1,200 rules')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, cut to `max_length` characters with an ellipsis if it is longer."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the indented lines of a table of right-aligned columns that ends in a label column.

    >>> format_table([["5%", "age"], ["95%", "income"]])
    ['   5%  age', '  95%  income']
    """
    # Rich only measures the text: its Table would dominate the time to print an explanation.
    widths = [max(map(cell_len, column)) for column in list(zip(*rows, strict=True))[:-1]]
    lines = []
    for *values, label in rows:
        padded = (
            " " * (width - cell_len(value)) + value
            for value, width in zip(values, widths, strict=True)
        )
        lines.append("  ".join(["", *padded, label]).rstrip())
    return lines

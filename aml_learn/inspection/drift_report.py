"""The result of `detect_drift`, and its printed form."""

from dataclasses import dataclass
from typing import Literal

from aml_learn.constraints.grammar import escape_text
from aml_learn.inspection.formatting import format_count, format_percent
from aml_learn.inspection.notebook import display_as_text
from aml_learn.preprocessing import format_list

type DriftKind = Literal["distribution", "missing", "unseen", "prediction"]

MAX_PRINTED_FINDINGS = 30
MAX_PRINTED_VALUES = 5
MIN_PRINTED_P_VALUE = 1e-9


@display_as_text
@dataclass(frozen=True)
class DriftFinding:
    """A significant difference between the new rows and the training rows.

    Attributes
    ----------
    column : str or None
        The column's name, or None for the predictions.
    kind : {"distribution", "missing", "unseen", "prediction"}
        What differs: the values, the rate of missing values or of unseen categories, or the
        model's output.
    event : str
        The condition whose frequency differs most significantly, such as "amount > 15000".
    fraction, training_fraction : float
        How often it holds in the new rows, and in the training rows. Missing values count only
        for the kind "missing".
    p_value : float
        Adjusted for all the tests of the call.
    """

    column: str | None
    kind: DriftKind
    event: str
    fraction: float
    training_fraction: float
    p_value: float

    def __str__(self) -> str:
        p_value = f"= {self.p_value:.1g}"
        if self.p_value < MIN_PRINTED_P_VALUE:
            p_value = f"< {MIN_PRINTED_P_VALUE:g}"
        return (
            f"{self.event} in {_format_fraction(self.fraction)} of rows, "
            f"against {_format_fraction(self.training_fraction)} in training (p {p_value})"
        )


@display_as_text
@dataclass(frozen=True)
class DriftReport:
    """How new rows differ from the training rows. It prints as a short report.

    Attributes
    ----------
    row_count : int
        The number of new rows.
    compared_columns : list of str
        The columns that were tested. For images, "brightness" and "contrast".
    compares_predictions : bool
        Whether the predictions were tested, which needs a model that held rows out in training.
    findings : list of DriftFinding
        The significant differences: those of columns, the largest first, then the predictions'.
    later_date_columns : list of str
        The date columns whose dates are significantly later. That is expected, so it is no drift.
    unseen_categories : dict of str to dict of str to int
        By column, the row count of each category that training lacked, significant or not.
    """

    row_count: int
    compared_columns: list[str]
    compares_predictions: bool
    findings: list[DriftFinding]
    later_date_columns: list[str]
    unseen_categories: dict[str, dict[str, int]]

    @property
    def has_drift(self) -> bool:
        """Whether any column, or the predictions, drifted."""
        return bool(self.findings)

    @property
    def drifted_columns(self) -> list[str]:
        """The names of the columns that drifted, the largest difference first."""
        names = (finding.column for finding in self.findings)
        return list(dict.fromkeys(name for name in names if name is not None))

    @property
    def has_prediction_drift(self) -> bool:
        """Whether the predictions drifted."""
        return any(finding.column is None for finding in self.findings)

    def __str__(self) -> str:
        findings = [finding for finding in self.findings if finding.column is not None]
        printed = findings[:MAX_PRINTED_FINDINGS] + self.findings[len(findings) :]
        lines = [self._format_headline(), *(f"  {finding}" for finding in printed)]
        if omitted_count := len(self.findings) - len(printed):
            lines.append(f"  and {omitted_count:,} more")
        for name, counts in self.unseen_categories.items():
            values = [f"{value!r:.60} ({format_count(n, 'row')})" for value, n in counts.items()]
            value_list = format_list(values, MAX_PRINTED_VALUES, str)
            lines.append(f"Unseen categories in {escape_text(name)}: {value_list}")
        if self.later_date_columns:
            names = format_list(self.later_date_columns, format_item=escape_text)
            lines.append(f"Later dates, which do not count as drift: {names}")
        if not self.compares_predictions:
            lines.append("The predictions were not tested, since training held out no rows.")
        return "\n".join(lines)

    def _format_headline(self) -> str:
        """Return the sentence that says what drifted."""
        rows = format_count(self.row_count, "row")
        columns = format_count(len(self.compared_columns), "column")
        if not self.has_drift:
            predictions = " and the predictions" if self.compares_predictions else ""
            return f"No drift was detected in {rows}. Tested: {columns}{predictions}."
        subjects = []
        if self.drifted_columns:
            subjects.append(f"{len(self.drifted_columns):,} of {columns}")
        if self.has_prediction_drift:
            subjects.append("the predictions")
        return f"Drift in {' and in '.join(subjects)}, over {rows}:"


def _format_fraction(fraction: float) -> str:
    """Return `fraction` as a percentage that is 0% or 100% only if that is exact."""
    return f"{fraction:.0%}" if fraction in (0, 1) else format_percent(fraction)

"""The result of `find_counterfactuals` for one row."""

from typing import Any

from aml_learn.constraints.grammar import escape_text, format_class_label
from aml_learn.inspection.formatting import format_amount, format_percent
from aml_learn.inspection.notebook import display_as_text


@display_as_text
class Counterfactual(dict[str, Any]):
    """A dict of the new value of each changed column. It is empty if the row has the target.

    Attributes
    ----------
    original : dict of str to object
        The row's own value in each changed column, or None if that is missing.
    distance : float
        The sum over the changed columns of the change as a fraction of the training range.
        Another category, or a value in place of a missing one, counts as 1.
    prediction : object
        What the model predicts for the changed row.
    probability : float or None
        For a classifier, the probability of that class.
    """

    def __init__(
        self,
        changes: dict[str, Any],
        *,
        original: dict[str, Any],
        distance: float,
        prediction: Any,
        probability: float | None,
    ) -> None:
        super().__init__(changes)
        self.original, self.distance = original, distance
        self.prediction, self.probability = prediction, probability

    def __str__(self) -> str:
        if self.probability is None:
            outcome = format_amount(self.prediction)
        else:
            probability = format_percent(self.probability)
            outcome = f"{format_class_label(self.prediction)} (probability {probability})"
        if not self:
            return f"The prediction is already {outcome}."
        lines = [f"The prediction becomes {outcome}, at a distance of {self.distance:.3g}:"]
        for name, value in self.items():
            original = _format_value(self.original[name])
            lines.append(f"  {escape_text(name)}: {original} → {_format_value(value)}")
        return "\n".join(lines)


def _format_value(value: Any) -> str:
    """Return a category in quotes, a date without a time of midnight, and None as "missing"."""
    if value is None:
        return "missing"
    return repr(value) if isinstance(value, str) else str(value).removesuffix(" 00:00:00")

"""The explanation of one row's prediction, and its printed report."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scipy import special

from aml_learn.arrays import Floats
from aml_learn.constraints.grammar import escape_text, format_class_label
from aml_learn.inspection.formatting import (
    MAX_POSITIONAL_MAGNITUDE,
    format_amount,
    format_log_odds_unit,
    format_percent,
    format_probability_name,
    format_table,
    format_threshold,
)
from aml_learn.inspection.notebook import display_as_text
from aml_learn.inspection.reasons import Reason
from aml_learn.inspection.rules import Rule
from aml_learn.tasks import DEFAULT_THRESHOLD

MIN_POSITIONAL_MAGNITUDE = 1e-6
"""Smaller contributions are printed in scientific notation."""
SIGNIFICANT_DIGITS = 3
"""Of the largest contribution to a regression prediction. The others get as many decimals."""
NEAR_THRESHOLD_DISTANCE = 0.01
"""A probability this close to the threshold is printed with as many digits as the threshold."""


class Step(NamedTuple):
    """A line of an explanation's table, and a bar of its waterfall plot."""

    label: str
    contribution: float


@display_as_text
@dataclass(frozen=True)
class Explanation:
    """Why a row got its prediction. It prints as a short report.

    By column, `lead` is `baseline` + the `reasons`' parts + `others` + `overruled`. By rule, each
    of the `scores` is `bias` + the `rules`' weights + `rest`. The dicts have a key for each class.
    For regression, `probabilities` and `misses` are empty, and the others have the target's name.

    Attributes
    ----------
    target : str
        The printed name of the target.
    prediction : object
        The predicted class or value.
    runner_up : object
        The most probable class besides `prediction`. None for regression.
    probabilities : dict
        The probability of each class.
    lead : float
        The margin: the prediction's score minus the runner-up's, or the predicted value.
        With a `pos_label`, it is that class's log odds, whichever class is predicted.
    baseline : float
        The mean margin if each feature were drawn independently from its training distribution.
        It is not the margin of a row whose values are all missing.
    reasons : tuple of Reason
        The columns or image regions that contribute most to the margin.
    others : float
        The sum of all other contributions.
    knowledge : tuple of str
        The rules of `knowledge` that excluded a class in this row, or clipped its value.
    overruled : float
        What those rules add to the margin.
    scores : dict
        The raw scores.
    misses : dict
        For each class, the number of its atoms that the row misses.
    bias : dict
        The intercepts.
    rules : tuple of Rule
        The applicable rules with the largest product of weight in the margin and rarity. A full
        model's rules whose training rows contradict their effect are omitted, unless `top` is None.
    rest : dict
        What all other rules add to the scores, with the linear terms and `knowledge`.
    heat : ndarray of shape (height, width) or None
        For an image, each pixel's contribution to the margin.
    missing : tuple of Reason
        The most important columns whose value is missing or an unseen category, however little
        they contribute. Their parts are already counted in `reasons` or `others`.
    is_class_weighted : bool
        Whether `class_weight` tilted the probabilities, so that they do not estimate frequencies.
    pos_label : object
        The positive class, if the classifier sets `pos_label` or `threshold`, and otherwise None.
    threshold : float
        The probability above which `pos_label` is predicted.
    """

    target: str
    prediction: Any
    runner_up: Any
    probabilities: dict[Any, float]
    lead: float
    baseline: float
    reasons: tuple[Reason, ...]
    others: float
    knowledge: tuple[str, ...]
    overruled: float
    scores: dict[Any, float]
    misses: dict[Any, int]
    bias: dict[Any, float]
    rules: tuple[Rule, ...]
    rest: dict[Any, float]
    heat: Floats | None = field(default=None, compare=False, repr=False)
    missing: tuple[Reason, ...] = ()
    is_class_weighted: bool = False
    pos_label: Any = None
    threshold: float = DEFAULT_THRESHOLD

    @property
    def headline(self) -> str:
        """The prediction in one sentence."""
        subject = f"{self.target} is predicted to be"
        if not self.probabilities:
            return f"{subject} {self.format_margin(self.lead)}"
        label, probability = self._format_class(self.prediction)
        noun = format_probability_name(self.is_class_weighted)
        if self.pos_label is not None:
            return f"{subject} {label}: the {noun} of {self._compare_with_threshold()}"
        sentence = f"{subject} {label}, with {noun} {probability}"
        if len(self.probabilities) <= 2:
            return sentence
        label, probability = self._format_class(self.runner_up)
        return f"{sentence}; next is {label}, with {probability}"

    @property
    def unit(self) -> str:
        """The unit of the contributions."""
        if not self.probabilities:
            return f"change in {self.target}"
        return format_log_odds_unit(*self._compared_classes)

    def list_steps(self) -> list[Step]:
        """Return the baseline and the contributions, which sum to `lead` - `overruled`.

        A text column has a step for each of its leading words, and one for the remainder.
        """
        quantity = "log-odds" if self.probabilities else "prediction"
        steps = [Step(f"baseline: mean {quantity}, independent features", self.baseline)]
        for reason in self.reasons:
            if not reason.words:
                steps.append(Step(str(reason), reason.part))
                continue
            name = escape_text(reason.column)
            steps += [Step(f'{name} has "{word}"', value) for word, value in reason.words]
            remainder = reason.part - sum(value for _, value in reason.words)
            steps.append(Step(f"other words that {name} has or lacks", remainder))
        if self.others:
            label = "the other columns" if self.heat is None else "the rest of the image"
            steps.append(Step(label, self.others))
        return steps

    def format_margin(self, value: float, sign: str = "") -> str:
        """Return a margin or a contribution, with as many decimals as suit this row.

        `sign` is the sign option of a format specification.
        """
        if self.probabilities:
            return f"{value:{sign}z,.2f}"
        contributions = [self.others, *(reason.part for reason in self.reasons)]
        magnitude = max(map(abs, contributions)) or abs(self.lead) or 1
        if not MIN_POSITIONAL_MAGNITUDE < magnitude < MAX_POSITIONAL_MAGNITUDE:
            return f"{value:{sign}.4g}"
        decimals = max(SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(magnitude)), 0)
        return f"{value:{sign}z,.{decimals}f}"

    def format_total(self, margin: float) -> str:
        """Return a sum of steps, as a probability if there are exactly two classes.

        With more classes, the margin over the runner-up does not determine a probability.
        """
        if self._is_binary:
            return format_percent(float(special.expit(margin)))
        return self.format_margin(margin)

    def __str__(self) -> str:
        if len(self.probabilities) == 1:
            return f"{self.headline}, as training had no other class."
        lines = [f"{self.headline}."]
        lines += [f"By your rule: {escape_text(text)}" for text in self.knowledge]
        if self.missing:
            lines.append(f"Not known in this row: {'; '.join(map(str, self.missing))}.")
        title = "Before your rules" if self.overruled else "Why"
        lines.append(f"{title}, in {self.unit}:" if self.probabilities else f"{title}:")
        lines += self._format_steps()
        if self.rules:
            lines.append("Some of the rules that apply, with their weights:")
            lines += [f"  {self._format_weight(rule):>6}  {rule}" for rule in self.rules]
        return "\n".join(lines)

    @property
    def _is_binary(self) -> bool:
        return len(self.probabilities) == 2

    @property
    def _compared_classes(self) -> tuple[Any, Any]:
        """The class that a positive margin favors, and the class that a negative one favors."""
        if self.pos_label is None or self.pos_label == self.prediction:
            return self.prediction, self.runner_up
        return self.runner_up, self.prediction

    def _compare_with_threshold(self) -> str:
        """Return a phrase such as "bad is 23%, above the threshold of 20%"."""
        label, percent = self._format_class(self.pos_label)
        probability = self.probabilities[self.pos_label]
        # Rounding to a whole percentage must not appear to cross the threshold.
        if abs(probability - self.threshold) < NEAR_THRESHOLD_DISTANCE:
            percent = format_threshold(probability)
        relation = "above" if self.prediction == self.pos_label else "not above"
        threshold = format_threshold(self.threshold)
        return f"{label} is {percent}, {relation} the threshold of {threshold}"

    def _format_steps(self) -> list[str]:
        """Return the lines of the table of contributions and running totals."""
        baseline, *steps = self.list_steps()
        total = baseline.contribution
        contribution_header = "log-odds" if self.probabilities else "contribution"
        total_header = (
            format_probability_name(self.is_class_weighted) if self._is_binary else "total"
        )
        rows = [
            (contribution_header, total_header, ""),
            ("", self.format_total(total), baseline.label),
        ]
        for label, contribution in steps:
            total += contribution
            rows.append((self.format_margin(contribution, "+"), self.format_total(total), label))
        return format_table(rows)

    def _format_class(self, label: Any) -> tuple[str, str]:
        """Return a class label and its probability as text. Only a constraint gives 0% or 100%."""
        probability = self.probabilities[label]
        is_certain = self.overruled and probability in (0, 1)
        percent = f"{probability:.0%}" if is_certain else format_percent(probability)
        return format_class_label(label), percent

    def _format_weight(self, rule: Rule) -> str:
        """Return what `rule` adds to the margin, with its sign."""
        if self.probabilities:
            favored, other = self._compared_classes
            return f"{rule.weights[favored] - rule.weights[other]:+.3f}"
        (weight,) = rule.weights.values()
        return format_amount(weight, "+")

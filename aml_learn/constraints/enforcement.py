"""Resolved constraints, and how their rules override a model's scores.

"If A then not c" is an atom that every model keeps, with a weight that no others can outweigh.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.features import FeatureBlock, FeatureLayout
from aml_learn.preprocessing import MISSING, EncodedData, EncodedTable

EXCLUSION_PENALTY = 1000.0
"""Subtracted from the score of a class that a rule excludes."""
MIN_EXCLUSION_MARGIN = 750.0
"""An excluded class ends at least this far below the best, so its probability is exactly 0."""
FLOAT32_DIGITS = np.finfo(np.float32).precision
"""Every decimal with at most this many significant digits has a float32 of its own."""

COMPARISON_FUNCTIONS: dict[str, Callable[[Floats, float], Mask]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "is": np.equal,
    "is not": np.not_equal,
    "is missing": lambda values, _: np.isnan(values),
    "is not missing": lambda values, _: ~np.isnan(values),
}


class Comparison(NamedTuple):
    """A clause of a rule, resolved to a feature and an encoded value."""

    feature: int
    """An index in the `FeatureLayout`, never of a projection."""
    relation: str
    """A key of COMPARISON_FUNCTIONS."""
    value: float
    """A threshold, a rank or a category's code."""
    or_missing: bool = False

    def holds(self, values: Floats) -> Mask:
        """Return a mask of the feature's `values` that satisfy the comparison. NaN is missing."""
        holds_if_missing = self.or_missing or self.relation == "is missing"
        holds_if_observed = COMPARISON_FUNCTIONS[self.relation](values, self.value)
        return np.where(np.isnan(values), holds_if_missing, holds_if_observed)


class ProbabilityBound(NamedTuple):
    """A bound on one class's probability, which `prove` checks and no model enforces."""

    class_index: int
    relation: str
    """One of <, <=, > and >=."""
    value: float
    """Strictly between 0 and 1."""

    @property
    def is_upper(self) -> bool:
        """Whether it limits the probability from above."""
        return self.relation in ("<", "<=")

    def holds(self, probabilities: Floats) -> Mask:
        """Return a mask of the rows of `probabilities`, (n_rows, n_classes), within the bound."""
        return COMPARISON_FUNCTIONS[self.relation](probabilities[:, self.class_index], self.value)


class RuleConstraint(NamedTuple):
    """Where all `comparisons` hold, the target is no excluded class, or lies within the bounds."""

    text: str
    comparisons: tuple[Comparison, ...]
    excluded_classes: frozenset[int] = frozenset()
    lower: float = -math.inf
    upper: float = math.inf
    probability_bounds: tuple[ProbabilityBound, ...] = ()

    def is_violated_by(self, y: Floats) -> Mask:
        """Return a mask of the class indices or values in `y` that the rule's outcome forbids."""
        return np.isin(y, list(self.excluded_classes)) | (y < self.lower) | (y > self.upper)


class MonotonicConstraint(NamedTuple):
    """As `feature` increases, the margin never falls (`sign` 1) or never rises (`sign` -1)."""

    feature: int
    sign: int


class RoundedDecimal(NamedTuple):
    """A decimal that a rule compares `feature` with, and the float32 value that stands for it."""

    feature: int
    decimal: float
    rounded: float


class OutputLimits(NamedTuple):
    """The predictions that the rules allow for some rows."""

    is_excluded: Mask
    """Shape (n_rows, n_outputs): the classes that are excluded."""
    lower: Floats
    """Shape (n_rows,), as is `upper`."""
    upper: Floats

    @property
    def is_decided(self) -> Mask:
        """A mask of the rows for which the rules allow only one prediction."""
        has_one_class = self.is_excluded.any(axis=1) & ((~self.is_excluded).sum(axis=1) == 1)
        return np.asarray(has_one_class | (self.lower == self.upper))


@dataclass(frozen=True)
class Constraints:
    """The estimators' `knowledge` and `monotonic_cst`, resolved against a schema and a task."""

    rules: tuple[RuleConstraint, ...] = ()
    monotonic: tuple[MonotonicConstraint, ...] = ()

    @cached_property
    def rounded_decimals(self) -> tuple[RoundedDecimal, ...]:
        """The short decimals that the rules compare with, and that float32 cannot represent."""
        pairs = {(test.feature, test.value) for rule in self.rules for test in rule.comparisons}
        return tuple(
            RoundedDecimal(feature, value, float(np.float32(value)))
            for feature, value in sorted(pairs)
            if _is_short_fraction(value) and float(np.float32(value)) != value
        )

    def restore_decimals(self, data: EncodedData) -> EncodedData:
        """Return `data` with each of `rounded_decimals` in place of its float32 value.

        A float32 0.1 would otherwise lie above a rule's 0.1. The whole model sees the replacement,
        so that what is proved of it still holds.
        """
        if not self.rounded_decimals or not isinstance(data, EncodedTable):
            return data
        layout = FeatureLayout.from_table(data)
        numeric, sparse = data.numeric.copy(order="K"), data.sparse_features.copy()
        for feature, decimal, rounded in self.rounded_decimals:
            block, column = layout.locate_feature(feature)
            if block is FeatureBlock.NUMERIC:
                numeric[numeric[:, column] == rounded, column] = decimal
            else:
                sparse.data[(sparse.indices == column) & (sparse.data == rounded)] = decimal
        return replace(data, numeric=numeric, sparse_features=sparse)

    def match_rules(self, data: EncodedData) -> Iterator[tuple[RuleConstraint, Mask]]:
        """Yield each rule with a mask of the rows of `data` to which it applies."""
        if not self.rules:
            return
        assert isinstance(data, EncodedTable), "only a model of a table has rules"
        features = sorted(
            {comparison.feature for rule in self.rules for comparison in rule.comparisons}
        )
        values = dict(zip(features, compute_comparison_values(data, features), strict=True))
        for rule in self.rules:
            applies = np.ones(len(data), bool)
            for comparison in rule.comparisons:
                applies &= comparison.holds(values[comparison.feature])
            yield rule, applies

    def compute_limits(self, data: EncodedData, output_count: int) -> OutputLimits:
        """Return the excluded classes and the bounds that the rules give each row of `data`."""
        is_excluded = np.zeros((len(data), output_count), bool, order="F")
        lower, upper = np.full(len(data), -np.inf), np.full(len(data), np.inf)
        for rule, applies in self.match_rules(data):
            is_excluded[:, list(rule.excluded_classes)] |= applies[:, None]
            np.maximum(lower, rule.lower, out=lower, where=applies)
            np.minimum(upper, rule.upper, out=upper, where=applies)
        return OutputLimits(is_excluded, lower, upper)

    def enforce(self, data: EncodedData, scores: Floats) -> Floats:
        """Return the `scores` of `data`, (n_rows, n_outputs), changed to obey every rule."""
        if not self.rules:
            return scores
        is_excluded, lower, upper = self.compute_limits(data, scores.shape[1])
        best_allowed = np.where(is_excluded, -np.inf, scores).max(axis=1, keepdims=True)
        penalized = np.minimum(scores - EXCLUSION_PENALTY, best_allowed - MIN_EXCLUSION_MARGIN)
        return np.where(is_excluded, penalized, scores).clip(lower[:, None], upper[:, None])

    def find_violations(self, data: EncodedData, y: Floats) -> dict[str, Indices]:
        """Return the indices of the rows whose `y` violates a rule, by the text of that rule."""
        violations = {}
        for rule, applies in self.match_rules(data):
            if len(rows := np.flatnonzero(applies & rule.is_violated_by(y))):
                violations[rule.text] = rows
        return violations

    def get_monotonic_signs(self, layout: FeatureLayout) -> Floats | None:
        """Return each base feature's sign, with 0 if it is unconstrained, or None if all are."""
        if not self.monotonic:
            return None
        signs = np.zeros(layout.base_feature_count)
        for feature, sign in self.monotonic:
            signs[feature] = sign
        return signs


NO_CONSTRAINTS = Constraints()


def _is_short_fraction(value: float) -> bool:
    """Return whether `value` is no integer, and has at most FLOAT32_DIGITS significant digits.

    The float32 of any other number is a plausible value in its own right.

    >>> list(map(_is_short_fraction, [0.1, 131072.12, 1.23457e9, 1e-50]))
    [True, False, False, False]
    """
    is_normal = float(np.finfo(np.float32).smallest_normal) <= abs(value) < math.inf
    return is_normal and value % 1 != 0 and float(f"{value:.{FLOAT32_DIGITS}g}") == value


def compute_comparison_values(table: EncodedTable, features: list[int]) -> Floats:
    """Return the values of `features` (ascending) as rules see them, (n_features, n_rows).

    To a rule, an unseen category is not missing: it is a value that differs from all the others.
    """
    layout = FeatureLayout.from_table(table)
    values = layout.compute_values(table, np.array(features, np.int32))
    for feature_values, feature in zip(values, features, strict=True):
        block, column = layout.locate_feature(feature)
        if block is FeatureBlock.CATEGORICAL:
            codes = table.codes[:, column]
            feature_values[:] = np.where(codes == MISSING, np.nan, codes)
    return values

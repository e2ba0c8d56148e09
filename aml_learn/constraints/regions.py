"""Reasoning about all possible rows.

Rules distinguish only finitely many values of a feature, so a few *representative values* stand
for all of them. The rows that satisfy a rule are then a *region*: for each feature that the rule
tests, a set of its representative values.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.constraints.enforcement import RuleConstraint
from aml_learn.constraints.resolution import NameResolver
from aml_learn.preprocessing import INFREQUENT, UNSEEN, Column

MAX_INTERSECTION_COUNT = 2_000_000
"""Bounds the time of the searches, which is exponential in the worst case."""
DECIMAL_SCALES = tuple(10**exponent for exponent in range(16))
TIME_UNITS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1)
"""A day, an hour, a minute, a second and a microsecond, in microseconds."""
MAX_ROUNDED_MAGNITUDE = 1e18

Region = dict[int, int]
"""For each feature that it restricts, a bitset of that feature's representative values."""
ALL_VALUES = -1
"""The bitset of a feature that a region does not restrict."""
TERM_PRESENT = 0b10
"""The bitset of a term that is present. A term's representative values are 0 and 1."""


class Requirement(NamedTuple):
    """One thing that a rule requires of the prediction: an excluded class, or one bound."""

    direction: int
    """1 if it limits the prediction from above, and -1 if from below. Presumes two classes."""
    is_implied_by: Callable[[RuleConstraint], bool]
    """Tests whether another rule's outcome requires at least as much."""


class RegionSpace:
    """The values that `rules`, and the (feature, value) pairs of `extra_values`, distinguish."""

    def __init__(
        self,
        resolver: NameResolver,
        rules: Sequence[RuleConstraint],
        extra_values: Iterable[tuple[int, float]] = (),
    ) -> None:
        self.resolver = resolver
        self._intersection_count = 0
        compared_values = defaultdict[int, set[float]](set)
        for rule in rules:
            for comparison in rule.comparisons:
                compared_values[comparison.feature].add(comparison.value)
        for feature, value in extra_values:
            compared_values[feature].add(value)
        self.representative_values = {
            feature: _choose_representative_values(resolver.get_column(feature), sorted(values))
            for feature, values in compared_values.items()
        }
        """By feature. They ascend if they have an order, and NaN, for missing, comes last."""

    def build_region(self, rule: RuleConstraint) -> Region | None:
        """Return the rows to which `rule` applies, or None if there are none."""
        region: Region = {}
        for comparison in rule.comparisons:
            feature = comparison.feature
            holds = comparison.holds(self.representative_values[feature])
            bitset = int.from_bytes(np.packbits(holds, bitorder="little").tobytes(), "little")
            _restrict_feature(region, feature, bitset)
            if comparison.relation == ">":
                implied_terms = self.resolver.find_implied_terms(feature)
                for term in self.representative_values.keys() & implied_terms:
                    _restrict_feature(region, term, TERM_PRESENT)
        return region if all(region.values()) else None

    def intersect_regions(self, first: Region, second: Region) -> Region | None:
        """Return the rows that are in both regions, or None if there are none."""
        self._intersection_count += 1
        if self._intersection_count > MAX_INTERSECTION_COUNT:
            raise ValueError(
                "the rules of knowledge overlap in too many ways to be checked in "
                f"{MAX_INTERSECTION_COUNT:,} steps; use fewer"
            )
        shared = {}
        for feature, bitset in second.items():
            shared[feature] = bitset & first.get(feature, ALL_VALUES)
            if not shared[feature]:
                return None
        return first | shared

    def find_uncovered_region(self, region: Region, covers: Sequence[Region]) -> Region | None:
        """Return some rows of `region` that are in none of `covers`, or None if there are none.

        This is a depth-first search with unit propagation, as in a SAT solver.
        """
        stack = [(region, list(covers))]
        while stack:
            region, candidates = stack.pop()
            overlapping = [
                cover for cover in candidates if self.intersect_regions(region, cover) is not None
            ]
            if not overlapping:
                return region
            remainders = [self._subtract_by_feature(region, cover) for cover in overlapping]
            if not all(remainders):
                continue
            region = dict(region)
            # A cover that only one feature can avoid leaves no choice.
            if forced := [remainder for remainder in remainders if len(remainder) == 1]:
                for remainder in forced:
                    [(feature, bitset)] = remainder.items()
                    _restrict_feature(region, feature, bitset)
                if all(region.values()):
                    stack.append((region, overlapping))
                continue
            # Branch on the cover with the fewest such features, into disjoint regions.
            index = min(range(len(remainders)), key=lambda index: len(remainders[index]))
            cover = overlapping.pop(index)
            for feature, bitset in remainders[index].items():
                stack.append((region | {feature: bitset}, overlapping))
                _restrict_feature(region, feature, cover[feature])
        return None

    def get_example_row(self, region: Region) -> dict[str, Any]:
        """Return the raw values, by column name, of the row `select_first_row(region)`."""
        values = {
            feature: float(self.representative_values[feature][bit.bit_length() - 1])
            for feature, bit in select_first_row(region).items()
        }
        return self.resolver.decode_row(values)

    def _subtract_by_feature(self, region: Region, cover: Region) -> dict[int, int]:
        """Return, for each feature that has any, the values of `region` that `cover` lacks."""
        remainder = {}
        for feature, covered in cover.items():
            every_value = (1 << len(self.representative_values[feature])) - 1
            if uncovered := region.get(feature, every_value) & ~covered:
                remainder[feature] = uncovered
        return remainder


def get_lowest_bit(bitset: int) -> int:
    """Return `bitset` with all but its lowest set bit cleared."""
    return bitset & -bitset


def select_first_row(region: Region) -> Region:
    """Return `region` narrowed to each feature's first value, which avoids missing values."""
    return {feature: get_lowest_bit(bitset) for feature, bitset in region.items()}


def list_requirements(rule: RuleConstraint) -> list[Requirement]:
    """Return a requirement for each class that `rule` excludes, and for each finite bound."""
    requirements = [
        Requirement(1 if class_index else -1, partial(_excludes_class, class_index))
        for class_index in sorted(rule.excluded_classes)
    ]
    if rule.upper < math.inf:
        requirements.append(Requirement(1, lambda other: other.upper <= rule.upper))
    if rule.lower > -math.inf:
        requirements.append(Requirement(-1, lambda other: other.lower >= rule.lower))
    return requirements


def is_entailed(
    resolver: NameResolver, rules: Sequence[RuleConstraint], claim: RuleConstraint
) -> bool:
    """Return whether `rules` alone make `claim` hold on every possible row."""
    space = RegionSpace(resolver, [*rules, claim])
    if (claim_region := space.build_region(claim)) is None:
        return True
    regions = {rule: region for rule in rules if (region := space.build_region(rule)) is not None}
    for requirement in list_requirements(claim):
        covers = [region for rule, region in regions.items() if requirement.is_implied_by(rule)]
        if space.find_uncovered_region(claim_region, covers) is not None:
            return False
    return True


def _excludes_class(class_index: int, rule: RuleConstraint) -> bool:
    """Return whether `rule` excludes the class `class_index`."""
    return class_index in rule.excluded_classes


def _restrict_feature(region: Region, feature: int, bitset: int) -> None:
    """Narrow `region`, in place, to the rows whose value of `feature` is in `bitset`."""
    region[feature] = region.get(feature, ALL_VALUES) & bitset


def _choose_representative_values(column: Column, compared_values: list[float]) -> Floats:
    """Return one value of `column` for each result of comparing with sorted `compared_values`."""
    values: list[float]
    if column.is_tokenized:
        return np.array([0.0, 1.0])
    if column.is_nominal:
        other_codes = [
            code for code in range(len(column.categories)) if code not in compared_values
        ]
        values = [
            *compared_values,
            *other_codes[:1],
            INFREQUENT if column.has_infrequent else UNSEEN,
        ]
    elif column.level_count is not None:
        nearby = {math.floor(value) + step for value in compared_values for step in (-1, 0, 1)}
        values = sorted({min(max(level, 0), column.level_count - 1) for level in nearby})
    else:
        is_integer = column.is_integer_valued
        # A number that denotes a missing value is no value of the column.
        markers = set(map(float, column.missing_numbers))
        values = [
            value
            for value in compared_values
            if value not in markers and (not is_integer or value.is_integer())
        ]
        bounds = sorted({-math.inf, *compared_values, *markers, math.inf})
        for lower, upper in itertools.pairwise(bounds):
            if (value := _find_value_between(lower, upper, is_integer)) is not None:
                values.append(value)
        values.sort()
    return np.array([*values, np.nan])


def _find_value_between(lower: float, upper: float, is_integer: bool) -> float | None:
    """Return a round value strictly between `lower` and `upper`, or None if there is no value.

    Integers are dates or durations in microseconds, so whole days are the roundest.

    >>> _find_value_between(17.2, 17.9, False), _find_value_between(-math.inf, 18, False)
    (17.3, 17.0)
    >>> _find_value_between(-math.inf, 0.13, False)
    0.1
    >>> print(_find_value_between(1, 2, is_integer=True))
    None
    """
    start, sign = (upper, -1) if lower == -math.inf else (lower, 1)
    candidates: list[float]
    if abs(start) >= MAX_ROUNDED_MAGNITUDE:
        candidates = []
    elif is_integer:
        candidates = [sign * (math.floor(sign * start) // unit + 1) * unit for unit in TIME_UNITS]
    else:
        # A step larger than `start` would leave the range of a column of small values.
        scales = [scale for scale in DECIMAL_SCALES if not start or abs(start) * scale >= 1]
        candidates = [sign * (math.floor(sign * start * scale) + 1) / scale for scale in scales]
    candidates.append(math.nextafter(start, sign * math.inf))
    for value in map(float, candidates):
        if lower < value < upper and (not is_integer or value.is_integer()):
            return value
    return None

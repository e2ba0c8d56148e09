"""Building constraints before training, and checking that all of them can hold at once."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from aml_learn.constraints.enforcement import (
    NO_CONSTRAINTS,
    Constraints,
    MonotonicConstraint,
    RuleConstraint,
)
from aml_learn.constraints.grammar import Clause, escape_text
from aml_learn.constraints.parser import split_rule_texts
from aml_learn.constraints.regions import (
    Region,
    RegionSpace,
    get_lowest_bit,
    list_requirements,
    select_first_row,
)
from aml_learn.constraints.resolution import NameResolver
from aml_learn.exceptions import ContradictionError
from aml_learn.preprocessing import Schema
from aml_learn.tasks import Task

RuleRegions = dict[RuleConstraint, Region]
"""The rows to which each rule applies."""


class Conflict(NamedTuple):
    """Rules that together allow no prediction for the rows of `region`."""

    rules: list[RuleConstraint]
    region: Region


def build_constraints(
    knowledge: Any, monotonic_cst: Any, schema: Schema, task: Task
) -> Constraints:
    """Return the constraints that the two estimator parameters state. Either may be None.

    Raises ContradictionError unless they can all hold on every possible row.
    """
    texts = split_rule_texts(knowledge)
    if not texts and monotonic_cst is None:
        return NO_CONSTRAINTS
    resolver = NameResolver(schema.require_table("knowledge" if texts else "monotonic_cst"), task)
    rules = tuple({rule.text: rule for rule in map(resolver.resolve_rule, texts)}.values())
    monotonic = (
        () if monotonic_cst is None else resolver.resolve_monotonic_constraints(monotonic_cst)
    )
    space = RegionSpace(resolver, rules)
    regions = _build_rule_regions(space, rules)
    _check_prediction_exists(space, regions)
    for constraint in monotonic:
        _check_monotonic_constraint(space, regions, constraint)
    return Constraints(rules, monotonic)


def get_monotonic_columns(constraints: Constraints, schema: Schema, task: Task) -> dict[str, int]:
    """Return the sign of each column that has a monotonic constraint, by column name.

    As in `monotonic_cst`, the signs refer to the positive class.
    """
    if not constraints.monotonic:
        return {}
    resolver = NameResolver(schema.require_table("monotonic_cst"), task)
    return {
        resolver.get_column(feature).name: sign * task.margin_sign
        for feature, sign in constraints.monotonic
    }


def describe_row(row: dict[str, Any]) -> str:
    """Return a phrase for the raw values `row`, in which None is missing.

    >>> describe_row({"age": 17, "cover": "full", "debt": None})
    "a row where age is 17 and cover is 'full' and debt is missing"
    """
    clauses = (
        Clause(name, "is missing" if value is None else "is", value) for name, value in row.items()
    )
    return f"a row where {' and '.join(map(str, clauses))}" if row else "any row"


def _make_contradiction_error(
    problem: str, rules: Iterable[RuleConstraint], row: dict[str, Any] | None = None
) -> ContradictionError:
    """Return an error that states `problem`, and then lists `rules`, one on each line."""
    texts = tuple(rule.text for rule in rules)
    return ContradictionError("\n  ".join([f"{problem}:", *map(escape_text, texts)]), texts, row)


def _build_rule_regions(space: RegionSpace, rules: Iterable[RuleConstraint]) -> RuleRegions:
    """Return the region of each rule, or raise ContradictionError if one is empty."""
    regions = {}
    for rule in rules:
        if (region := space.build_region(rule)) is None:
            raise _make_contradiction_error("no row can satisfy this rule", [rule])
        regions[rule] = region
    return regions


def _check_prediction_exists(space: RegionSpace, regions: RuleRegions) -> None:
    """Raise ContradictionError if the rules leave some row with no class or no value."""
    if space.resolver.task.is_classification:
        conflict, noun = _find_class_conflict(space, regions), "class"
    else:
        conflict, noun = _find_bound_conflict(space, regions), "value"
    if conflict is not None:
        row = space.get_example_row(conflict.region)
        problem = f"the knowledge rules out every {noun} for {describe_row(row)}"
        rules = (rule for rule in regions if rule in conflict.rules)
        raise _make_contradiction_error(problem, rules, row)


def _find_bound_conflict(space: RegionSpace, regions: RuleRegions) -> Conflict | None:
    """Return two overlapping rules of which one's lower bound exceeds the other's upper bound."""
    for first, second in itertools.product(regions, repeat=2):
        if first.lower > second.upper:
            overlap = space.intersect_regions(regions[first], regions[second])
            if overlap is not None:
                return Conflict([first, second], overlap)
    return None


def _find_class_conflict(space: RegionSpace, regions: RuleRegions) -> Conflict | None:
    """Return a minimal set of overlapping rules that excludes every class, if there is one."""
    classes = set(range(space.resolver.task.n_classes))
    # Each entry has the rules selected so far, their overlap, and the rules that may be added.
    stack: list[tuple[list[RuleConstraint], Region, list[RuleConstraint]]] = [
        ([], {}, list(regions))
    ]
    while stack:
        selected, region, candidates = stack.pop()
        if not (allowed_classes := _remove_excluded_classes(classes, selected)):
            return Conflict(_drop_redundant_rules(classes, selected), region)
        overlaps = {
            rule: overlap
            for rule in candidates
            if (overlap := space.intersect_regions(region, regions[rule])) is not None
        }
        candidates = list(overlaps)
        # Branch on the class that the fewest rules exclude.
        rules_by_class = (
            [rule for rule in candidates if class_index in rule.excluded_classes]
            for class_index in sorted(allowed_classes)
        )
        for rule in reversed(min(rules_by_class, key=len)):
            stack.append(([*selected, rule], overlaps[rule], candidates))
    return None


def _remove_excluded_classes(classes: set[int], rules: Iterable[RuleConstraint]) -> set[int]:
    """Return those of `classes` that none of `rules` excludes."""
    return classes.difference(*(rule.excluded_classes for rule in rules))


def _drop_redundant_rules(classes: set[int], rules: list[RuleConstraint]) -> list[RuleConstraint]:
    """Return a minimal subset of `rules` that still excludes all of `classes`."""
    needed = rules
    for rule in rules:
        others = [other for other in needed if other is not rule]
        if not _remove_excluded_classes(classes, others):
            needed = others
    return needed


def _check_monotonic_constraint(
    space: RegionSpace, regions: RuleRegions, constraint: MonotonicConstraint
) -> None:
    """Raise ContradictionError unless the rules are compatible with `constraint`.

    A rule that limits the prediction from above at one value of the feature must also hold wherever
    the constraint makes the prediction lower still, and likewise for a limit from below.
    """
    feature = constraint.feature
    for rule, region in regions.items():
        if feature not in region:
            continue
        # The last representative value is the missing one, which has no position in the order.
        observed_values = (1 << (len(space.representative_values[feature]) - 1)) - 1
        if not (rule_values := region[feature] & observed_values):
            continue
        for requirement in list_requirements(rule):
            if requirement.direction == constraint.sign:
                extreme_value = 1 << (rule_values.bit_length() - 1)
                implied_values = extreme_value - 1
            else:
                extreme_value = get_lowest_bit(rule_values)
                implied_values = observed_values & ~(2 * extreme_value - 1)
            if not (unstated_values := implied_values & ~rule_values):
                continue
            covers = [cover for other, cover in regions.items() if requirement.is_implied_by(other)]
            uncovered = space.find_uncovered_region(region | {feature: unstated_values}, covers)
            if uncovered is not None:
                raise _make_monotonicity_error(
                    space, regions, constraint, rule, extreme_value, uncovered
                )


def _make_monotonicity_error(
    space: RegionSpace,
    regions: RuleRegions,
    constraint: MonotonicConstraint,
    rule: RuleConstraint,
    rule_value: int,
    uncovered: Region,
) -> ContradictionError:
    """Return the error for `rule`, which holds at the bit `rule_value` but not on `uncovered`."""
    name = space.resolver.get_column(constraint.feature).name
    premise = Clause(name, "is", space.get_example_row({constraint.feature: rule_value})[name])
    row, row_region = space.get_example_row(uncovered), select_first_row(uncovered)
    opposing_rules = [
        other
        for other, region in regions.items()
        if _have_opposite_outcomes(rule, other)
        and space.intersect_regions(row_region, region) is not None
    ]
    is_increasing = constraint.sign == space.resolver.task.margin_sign
    problem = (
        f"column {name!r} is {'increasing' if is_increasing else 'decreasing'}, so a rule "
        f"that applies when {premise} must also hold for {describe_row(row)}, and this one does not"
    )
    return _make_contradiction_error(problem, [rule, *opposing_rules], row)


def _have_opposite_outcomes(first: RuleConstraint, second: RuleConstraint) -> bool:
    """Return whether two rules together allow no value, or neither of two classes."""
    has_no_value = max(first.lower, second.lower) > min(first.upper, second.upper)
    return has_no_value or len(first.excluded_classes | second.excluded_classes) == 2

"""The prediction that a counterfactual must reach, as linear requirements on the scores."""

import math
import re
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Mask
from aml_learn.model import Model
from aml_learn.preprocessing import CategoryEncoder
from aml_learn.preprocessing.parsers import format_category
from aml_learn.tasks import Task

BOUND = re.compile(r"\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


class Requirement(NamedTuple):
    """`scores @ coefficients` is at least `minimum`, before any clipping or constraint."""

    coefficients: Floats
    """Shape (n_outputs,)."""
    minimum: float
    """Infinite if clipping makes it unreachable."""
    is_waived_by: Mask
    """For each rule constraint, whether it meets the requirement wherever it applies."""


class Target(NamedTuple):
    """The predicted class index or value must lie from `lower` to `upper`.

    Apart from ties and rounding, that holds where all `requirements` do, and no rule constraint
    of `is_forbidden_by` applies.
    """

    lower: float
    upper: float
    requirements: list[Requirement]
    is_forbidden_by: Mask

    def is_reached(self, task: Task, scores: Floats) -> Mask:
        """Return a mask of the rows whose final `scores` give the target."""
        predictions = task.predict_encoded(scores)
        return np.asarray((predictions >= self.lower) & (predictions <= self.upper))


def resolve_target(model: Model, target: Any) -> Target:
    """Return the target for a class label or a regressor's bound, or raise ValueError."""
    if model.task.is_classification:
        return _build_class_target(model, _find_class_index(model.task, target))
    return _build_range_target(model, *_parse_bounds(target))


def _find_class_index(task: Task, target: Any) -> int:
    """Return the index of the class `target`, which may be spelled as a file would."""
    labels = task.classes.tolist()
    if np.isscalar(target):
        encoder = CategoryEncoder([str(format_category(label)) for label in labels])
        if (index := encoder.encode(target)) >= 0:
            return index
    raise ValueError(f"the target {target!r:.60} is not one of the classes {labels!r:.200}")


def _parse_bounds(target: Any) -> tuple[float, float]:
    """Return the inclusive bounds of a text such as ">= 5", or of a pair with None for no bound."""
    if isinstance(target, str) and (match := BOUND.fullmatch(target)):
        relation, bound = match[1], float(match[2])
        direction = math.inf if relation.startswith(">") else -math.inf
        bound = bound if relation.endswith("=") else math.nextafter(bound, direction)
        return min(bound, direction), max(bound, direction)
    is_pair = isinstance(target, tuple | list) and len(target) == 2
    if not is_pair or not all(isinstance(bound, Real | None) for bound in target):
        raise ValueError(
            "a regressor's target must be a bound such as '>= 100', or a range (low, high), "
            f"not {target!r:.60}"
        )
    lower = -math.inf if target[0] is None else float(target[0])
    upper = math.inf if target[1] is None else float(target[1])
    if not lower <= upper:
        raise ValueError(f"the target range {target!r} is empty")
    return lower, upper


def _build_class_target(model: Model, class_index: int) -> Target:
    """Return the target that a class leads each other one, by the threshold's margin."""
    task, identity = model.task, np.eye(model.task.n_outputs)

    def find_excluding_rules(index: int) -> Mask:
        return np.array([index in rule.excluded_classes for rule in model.constraints.rules], bool)

    margin = task.threshold_margin if class_index else -task.threshold_margin
    requirements = [
        Requirement(identity[class_index] - identity[other], margin, find_excluding_rules(other))
        for other in range(task.n_classes)
        if other != class_index
    ]
    return Target(class_index, class_index, requirements, find_excluding_rules(class_index))


def _build_range_target(model: Model, lower: float, upper: float) -> Target:
    """Return the target that the prediction lies from `lower` to `upper`."""
    rules = model.constraints.rules
    rule_bounds = np.array([(rule.lower, rule.upper) for rule in rules]).reshape(len(rules), 2)
    clip_bounds = np.array(model.target_range or (-math.inf, math.inf))
    # A full model's linear trends extend its range, so there the range proves nothing.
    if model.linear_terms and not model.is_distilled:
        clip_bounds = np.array([-math.inf, math.inf])
    requirements, is_forbidden = [], np.zeros(len(rules), bool)
    for sign, minimum in ((1.0, lower), (-1.0, -upper)):
        is_forbidden |= (sign * rule_bounds).max(axis=1) < minimum
        if (sign * clip_bounds).min() < minimum:
            is_waived = (sign * rule_bounds).min(axis=1) >= minimum
            is_reachable = (sign * clip_bounds).max() >= minimum
            requirements.append(
                Requirement(np.array([sign]), minimum if is_reachable else math.inf, is_waived)
            )
    return Target(lower, upper, requirements, is_forbidden)

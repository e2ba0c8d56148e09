"""Proofs that a model obeys a rule on all possible rows."""

import importlib.util
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from aml_learn.constraints import RuleConstraint
from aml_learn.constraints.enforcement import compute_comparison_values
from aml_learn.constraints.grammar import escape_text, format_class_label
from aml_learn.constraints.regions import RegionSpace, is_entailed
from aml_learn.constraints.resolution import NameResolver
from aml_learn.constraints.validation import describe_row
from aml_learn.exceptions import UndecidedError, UnseenWarning
from aml_learn.inspection.formatting import format_probability_name
from aml_learn.inspection.notebook import display_as_text
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedTable


@display_as_text
@dataclass(frozen=True)
class Verdict:
    """The result of `prove`. It is true if the model obeys the rule on every row.

    Attributes
    ----------
    rule : str
        The rule that was checked.
    reason : str
        Why the rule holds or fails, as a sentence.
    counterexample : dict or None
        If the rule is false, a row that violates it: a value for each column, or None if missing.
    prediction : object
        What the model predicts for that row.
    """

    rule: str
    reason: str
    counterexample: dict[str, Any] | None = None
    prediction: Any = None

    def __bool__(self) -> bool:
        return self.counterexample is None

    def __str__(self) -> str:
        return f"{'proved' if self else 'false'}: {escape_text(self.rule)}\n{self.reason}"


def prove_rule(model: Model, rule: str) -> Verdict:
    """Return whether `model` obeys `rule` on every row, or raise UndecidedError.

    Any model's constraints can entail the rule. Only a short model's weights can be searched.
    """
    resolver = NameResolver(model.schema.require_table("prove"), model.task, accepts_calendar=True)
    claim = resolver.resolve_rule(rule, is_claim=True)
    if RegionSpace(resolver, [claim]).build_region(claim) is None:
        return Verdict(claim.text, "No row can satisfy its conditions.")
    if is_entailed(resolver, model.constraints.rules, _convert_to_exclusions(claim, model)):
        return Verdict(claim.text, "It follows from the model's knowledge.")
    if not model.is_distilled:
        raise UndecidedError(
            "cannot decide: the rule does not follow from the model's knowledge, and only a short "
            "model can be searched; fit with max_conditions, or add the rule to the knowledge"
        )
    if importlib.util.find_spec("z3") is None:
        raise ModuleNotFoundError("proofs need Z3: pip install 'algebraic-ml[proofs]'", name="z3")
    from aml_learn.inspection.smt import iter_counterexample_candidates  # Imports the optional Z3.

    for feature_values in iter_counterexample_candidates(model, resolver, claim):
        verdict = _check_candidate(model, resolver, claim, feature_values)
        if verdict is not None:
            return verdict
    return Verdict(claim.text, "No row violates it, whatever its other values are.")


def _convert_to_exclusions(claim: RuleConstraint, model: Model) -> RuleConstraint:
    """Return a rule that implies `claim`, by making each bounded probability exactly 0 or 1."""
    excluded_classes = set(claim.excluded_classes)
    for bound in claim.probability_bounds:
        other_classes = set(range(model.task.n_classes)) - {bound.class_index}
        excluded_classes |= {bound.class_index} if bound.is_upper else other_classes
    return claim._replace(excluded_classes=frozenset(excluded_classes), probability_bounds=())


def _check_candidate(
    model: Model, resolver: NameResolver, claim: RuleConstraint, feature_values: dict[int, float]
) -> Verdict | None:
    """Return a false verdict if the prediction for a candidate row violates `claim`, else None.

    The model's own prediction decides, since it rounds in float32 and Z3 does not.
    """
    tested_values = resolver.decode_row(feature_values)
    row = _build_default_row(model, resolver) | tested_values
    with warnings.catch_warnings(action="ignore", category=UnseenWarning):
        table = model.encode_rows(np.fromiter(row.values(), object)[None])
    assert isinstance(table, EncodedTable)
    features = sorted(feature_values)
    encoded = compute_comparison_values(table, features)[:, 0]
    if not np.array_equal(encoded, [feature_values[f] for f in features], equal_nan=True):
        raise UndecidedError(f"cannot decide: {describe_row(tested_values)} is not read as written")
    task, scores = model.task, model.predict_scores(table)
    (prediction,) = task.predict_targets(scores).tolist()
    probabilities = task.apply_inverse_link(scores)
    if broken := [bound for bound in claim.probability_bounds if not bound.holds(probabilities)[0]]:
        index, noun = broken[0].class_index, format_probability_name(task.is_class_weighted)
        label = format_class_label(task.output_names[index])
        finding = f"gives {label} a {noun} of {probabilities[0, index]:.6g}"
    elif claim.is_violated_by(task.predict_encoded(scores).astype(np.float64))[0]:
        finding = f"predicts {escape_text(prediction)}"
    else:
        return None
    reason = f"The model {finding} for {describe_row(tested_values)}."
    return Verdict(claim.text, reason, counterexample=row, prediction=prediction)


def _build_default_row(model: Model, resolver: NameResolver) -> dict[str, Any]:
    """Return a row with an arbitrary valid value in each used column, and None in the others."""
    # Each column's first feature is its own value, not a calendar feature.
    feature_by_column = {
        origin.column_index: feature
        for feature, origin in reversed(list(enumerate(resolver.feature_origins)))
    }
    values = np.zeros(len(resolver.feature_origins))
    if (ranges := model.feature_ranges) is not None:
        # Inside the training range, so that `predict` accepts the row without a warning.
        nearest_to_zero = np.clip(0.0, ranges.lower, ranges.upper)
        values[: len(nearest_to_zero)] = np.nan_to_num(nearest_to_zero, posinf=0, neginf=0)
    valid_values = resolver.decode_row({f: float(values[f]) for f in feature_by_column.values()})
    return dict.fromkeys(model.schema.column_names) | valid_values

"""Monotonic constraints, enforced by construction.

A clause increases with the constrained features, decreases with them, or ignores them. So does a
product of clauses whose trends agree. If increasing rules have no negative weight and decreasing
rules no positive weight, their sum is monotonic for every input.

`feature_signs` has 1, -1 or 0 for each feature that is not a projection, or is None if no feature
is constrained.
"""

from dataclasses import replace

import numpy as np

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Bytes, Floats
from aml_learn.features import Embedding, Projections, Relation
from aml_learn.training.atom_sets import AtomSet

# A trend is a bit mask, so that the trend of a rule is the union of those of its clauses.
INCREASING = 1
DECREASING = 2

FORBIDDEN = 2
"""In place of a sign (1, -1, or 0 for either): the rule has both trends, so it cannot be used."""

_SIGN_OF_TREND = np.zeros((INCREASING | DECREASING) + 1)
_SIGN_OF_TREND[[INCREASING, DECREASING, INCREASING | DECREASING]] = [1, -1, FORBIDDEN]


def make_projections_monotonic(
    projections: Projections, feature_signs: Floats | None
) -> Projections:
    """Zero the weights of the constrained columns that oppose a projection's dominant trend."""
    if feature_signs is None or not len(projections):
        return projections
    column_ranges = (projections.upper - projections.lower)[projections.columns]
    signed_weights = projections.weights * feature_signs[projections.columns]
    is_decreasing = (signed_weights * column_ranges).sum(axis=1, keepdims=True) < 0
    opposes_trend = np.where(is_decreasing, signed_weights > 0, signed_weights < 0)
    return replace(projections, weights=np.where(opposes_trend, 0, projections.weights))


def split_atoms_by_trend(atom_set: AtomSet, feature_signs: Floats | None) -> AtomSet:
    """Replace each atom by two: without its decreasing clauses, and without its increasing ones.

    An atom that is left with only unconstrained clauses is kept, because the readout needs it to
    offset a weight whose sign is fixed.
    """
    if feature_signs is None or not atom_set.size:
        return atom_set
    indptr, constants = atom_set.rules
    trends = _compute_clause_trends(atom_set.embedding, feature_signs)[constants]
    label_constants = atom_set.labels + len(atom_set.embedding.conditions)
    generators = []
    for dropped_trend in (DECREASING, INCREASING):
        keep_mask = (trends & dropped_trend) == 0
        new_indptr = np.cumulative_sum(keep_mask, include_initial=True)[indptr]
        with_labels = np.insert(constants[keep_mask], new_indptr[1:], label_constants)
        generators.append(RaggedArray.from_lengths(np.diff(new_indptr) + 1, with_labels))
    return AtomSet.from_generators(atom_set.embedding, RaggedArray.concatenate(generators))


def compute_solver_constraints(
    atom_set: AtomSet,
    dense_rule_count: int,
    feature_signs: Floats | None,
    inverse_penalty: Floats | float,
) -> tuple[Floats | float, Floats | None]:
    """Return the `inverse_penalty` and `signs` with which `ReadoutSolver` stays monotonic.

    The solver can fix the sign of dense rules only, so a constrained sparse rule is disabled.
    """
    if feature_signs is None:
        return inverse_penalty, None
    rule_signs = compute_rule_signs(atom_set.embedding, atom_set.rules, feature_signs)
    is_disabled = rule_signs == FORBIDDEN
    is_disabled[dense_rule_count:] |= rule_signs[dense_rule_count:] != 0
    dense_signs = np.where(is_disabled, 0, rule_signs)[:dense_rule_count]
    return np.where(is_disabled, 0.0, inverse_penalty), dense_signs


def compute_rule_signs(
    embedding: Embedding, rules: RaggedArray, feature_signs: Floats | None
) -> Floats:
    """Return the sign that each rule's margin weight must have: 1, -1, 0 or `FORBIDDEN`."""
    if feature_signs is None:
        return np.zeros(rules.size)
    clause_trends = _compute_clause_trends(embedding, feature_signs)[rules.indices]
    # For an empty rule reduceat returns the next element, which must exist and is then discarded.
    unions = np.bitwise_or.reduceat(np.append(clause_trends, np.uint8(0)), rules.indptr[:-1])
    return _SIGN_OF_TREND[np.where(np.diff(rules.indptr) > 0, unions, 0)]


def verify_monotonicity(
    embedding: Embedding, rules: RaggedArray, margin_weights: Floats, feature_signs: Floats | None
) -> None:
    """Raise RuntimeError if a final weight has a sign that the constraints do not allow.

    `margin_weights` has shape (n_rules, n_margins), with one margin if there are constraints.
    """
    if feature_signs is None:
        return
    weights, rule_signs = margin_weights[:, 0], compute_rule_signs(embedding, rules, feature_signs)
    if np.where(rule_signs == FORBIDDEN, weights != 0, weights * rule_signs < 0).any():
        raise RuntimeError("the learned rules are not monotonic, which is a bug in this library")


def _compute_clause_trends(embedding: Embedding, feature_signs: Floats) -> Bytes:
    """Return the trend of each constant's clause in the constrained features."""
    projections, conditions = embedding.layout.projections, embedding.conditions
    signed_weights = projections.weights * feature_signs[projections.columns]
    increases = np.append(feature_signs > 0, (signed_weights > 0).any(axis=1))[conditions.feature]
    decreases = np.append(feature_signs < 0, (signed_weights < 0).any(axis=1))[conditions.feature]
    # A clause negates its condition. "Is missing" is constant over the observed values.
    follows_feature = conditions.relation == Relation.NOT_ABOVE
    opposes_feature = conditions.relation == Relation.ABOVE
    trends = np.zeros(len(conditions), np.uint8)
    trends[(follows_feature & increases) | (opposes_feature & decreases)] |= INCREASING
    trends[(follows_feature & decreases) | (opposes_feature & increases)] |= DECREASING
    return trends

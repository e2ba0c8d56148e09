"""Which output each rule is about, and the order in which to show the rules."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.features import Embedding, FeatureLayout, RuleScorer, ScaledWeights
from aml_learn.inspection.background import BackgroundSample, sample_background
from aml_learn.inspection.importances import compute_contribution_variances
from aml_learn.inspection.shapley import ShapleyExplainer
from aml_learn.kernels import round_up_to_block
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedTable

CHUNK_ROWS = 128
SUPPORT_PENALTY = 0.01
"""Breaks the tie between a rule and its negation in favor of the one that applies to fewer rows:
'has "who"' reads better than 'lacks "who"'."""
MIN_RELATIVE_WEIGHT = 0.01
"""Below this fraction of the largest weight, a rule's score shrinks with its weight. Otherwise a
rule with a negligible weight could displace an equivalent rule that carries the effect."""
OWN_CLASS_PREFERENCE = 2
"""A rule is about the class that its atom excludes, unless another weight is this much larger."""


class RuleEffects(NamedTuple):
    """The main effect of each rule. Both arrays have shape (n_atoms,)."""

    outputs: Indices
    """The output that the rule affects most."""
    signs: Floats
    """1 if the rule raises that output, and -1 if it lowers it."""


def find_main_effects(model: Model) -> RuleEffects:
    """Return the output that each rule is reported for, and the sign of its effect on it."""
    finders = {
        "regression": _find_regression_effects,
        "binary": _find_binary_effects,
        "multiclass": _find_multiclass_effects,
    }
    return finders[model.task.kind](model)


def compute_rule_scores(model: Model, effects: RuleEffects) -> Floats:
    """Return a ranking score of shape (n_atoms,).

    It is high for a rule that predicts well on its own from few columns, all of them important.
    It is negative for a rule whose weight opposes its correlation with the target, as happens when
    it only corrects other rules.
    """
    if model.task.is_classification:
        associations = effects.signs * _correlate_with_classes(model, effects.outputs)
    else:
        background = sample_background(ShapleyExplainer(model))
        associations = effects.signs * _correlate_with_predictions(model, background)
    importances = _compute_min_feature_importances(model)
    support_fractions = model.support.sum(axis=1) / model.task.n_training_rows
    complexities = count_rule_inputs(model) * (1 + SUPPORT_PENALTY * support_fractions)
    weight_factors = _compute_weight_factors(model)
    return np.asarray(
        associations * np.abs(associations) * importances * weight_factors / complexities
    )


def diversify_ranking(model: Model, ranked_atoms: Indices, groups: Indices) -> Indices:
    """Reorder `ranked_atoms` so that their `groups` alternate and near-duplicates come last.

    Within a group, a rule is a near-duplicate if an earlier one tests the same set of features.
    Many rules differ only in a threshold, and one class can have all the best rules.
    """
    indptr = model.rules.indptr.tolist()
    features = model.embedding.conditions.feature[model.rules.indices].tolist()
    seen_feature_sets: defaultdict[int, set[frozenset[int]]] = defaultdict(set)
    ranks_in_group = np.full(len(ranked_atoms), len(ranked_atoms))
    for index, (atom, group) in enumerate(zip(ranked_atoms.tolist(), groups.tolist(), strict=True)):
        feature_set = frozenset(features[indptr[atom] : indptr[atom + 1]])
        if feature_set not in seen_feature_sets[group]:
            ranks_in_group[index] = len(seen_feature_sets[group])
            seen_feature_sets[group].add(feature_set)
    return ranked_atoms[np.argsort(ranks_in_group, kind="stable")]


def _find_regression_effects(model: Model) -> RuleEffects:
    """Return the sign of each rule's single weight."""
    weights = model.weights[:, 0]
    return RuleEffects(np.zeros(len(weights), np.intp), np.where(weights < 0, -1.0, 1.0))


def _find_binary_effects(model: Model) -> RuleEffects:
    """Return the class that each rule favors. At a tie, it is the class not excluded."""
    margins = model.task.compute_margins(model.weights)[:, 0]
    other_classes = 1 - model.excluded_classes.argmax(axis=1)
    return RuleEffects(np.where(margins, margins > 0, other_classes), np.ones(len(margins)))


def _find_multiclass_effects(model: Model) -> RuleEffects:
    """Return each atom's excluded class, or the class of a much larger centered weight."""
    weights = model.weights - model.weights.mean(axis=1, keepdims=True)
    atoms = np.arange(len(weights))
    excluded, strongest = model.excluded_classes.argmax(axis=1), np.abs(weights).argmax(axis=1)
    evidence_against = -OWN_CLASS_PREFERENCE * weights[atoms, excluded]
    outputs = np.where(evidence_against >= np.abs(weights[atoms, strongest]), excluded, strongest)
    return RuleEffects(outputs, np.where(weights[atoms, outputs] > 0, 1.0, -1.0))


def _compute_min_feature_importances(model: Model) -> Floats:
    """Return, for each rule, the relative importance from 0 to 1 of its least important input."""
    layout = model.embedding.layout
    features, variances = compute_contribution_variances(model)
    importances = np.ones(layout.feature_count)
    importances[features] = np.sqrt(variances / (variances.max(initial=0) or 1))
    importances[layout.projection_block.start :] = importances[layout.projections.columns].min(
        axis=1, where=layout.projections.weights != 0, initial=1
    )
    atom_indices, constants = model.list_rule_constants()
    minima = np.ones(len(model.atoms))
    np.minimum.at(minima, atom_indices, importances[model.embedding.conditions.feature[constants]])
    return minima


def _compute_weight_factors(model: Model) -> Floats:
    """Return 1 for each rule, or less if its weight is below MIN_RELATIVE_WEIGHT of the largest."""
    magnitudes = np.abs(model.task.compute_margins(model.weights)).max(axis=1)
    min_magnitude = MIN_RELATIVE_WEIGHT * magnitudes.max(initial=0)
    is_negligible = magnitudes < min_magnitude
    return np.divide(magnitudes, min_magnitude, out=np.ones(len(magnitudes)), where=is_negligible)


def count_rule_inputs(model: Model) -> Floats:
    """Return how many values a reader must look up for each rule, and at least 1."""
    layout = model.embedding.layout
    input_counts = np.ones(layout.feature_count)
    input_counts[layout.projection_block.start :] = (layout.projections.weights != 0).sum(axis=1)
    atom_indices, constants = model.list_rule_constants()
    clause_counts = input_counts[model.embedding.conditions.feature[constants]]
    return np.asarray(np.bincount(atom_indices, clause_counts, len(model.atoms)).clip(min=1))


def _correlate_with_classes(model: Model, classes: Indices) -> Floats:
    """Return each rule's correlation with membership of its entry in `classes`, in training."""
    row_count = model.task.n_training_rows
    rule_rates = model.support.sum(axis=1) / row_count
    class_rates = model.task.stratum_counts[classes] / row_count
    joint_rates = model.support[np.arange(len(classes)), classes] / row_count
    return _divide_by_std(
        joint_rates - rule_rates * class_rates,
        rule_rates * (1 - rule_rates) * class_rates * (1 - class_rates),
    )


def _correlate_with_predictions(model: Model, background: BackgroundSample) -> Floats:
    """Return each rule's correlation with predictions on `background`, up to a common factor."""
    values, atom_count = background.feature_values, len(model.atoms)
    predictions = _sum_weighted_rules(model, values)
    centered = predictions - predictions.mean()
    factors = np.array([np.ones(len(centered)), centered], np.float32)

    hard_evaluator = model.embedding.with_hard_thresholds().make_rule_evaluator(model.rules)
    sums = np.zeros((len(factors), atom_count))
    for start in range(0, len(predictions), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        rule_values = np.zeros((len(centered[rows]), round_up_to_block(atom_count)), np.uint8)
        hard_evaluator.write_quantized_values(np.ascontiguousarray(values[:, rows]), rule_values)
        sums += factors[:, rows] @ (rule_values[:, :atom_count] > 0)
    rule_rates, covariances = sums / len(predictions)
    return _divide_by_std(covariances, rule_rates * (1 - rule_rates))


def _sum_weighted_rules(model: Model, feature_values: Floats) -> Floats:
    """Return the first output's sum, up to a factor, on values (n_used_features, n_rows)."""
    table, embedding = EncodedTable.from_numeric(feature_values.T), model.embedding
    features = embedding.used_features.searchsorted(embedding.conditions.feature)
    conditions = replace(embedding.conditions, feature=features.astype(np.int32))
    scorer = RuleScorer(Embedding(FeatureLayout.from_table(table), conditions), model.rules)
    weights = ScaledWeights.from_weights(model.weights)._replace(scale=1.0)
    return scorer.compute_sums(table, weights)[:, 0]


def _divide_by_std(covariances: Floats, variances: Floats) -> Floats:
    """Return `covariances` over the square root of `variances`, and 0 where a variance is 0."""
    return np.asarray(covariances / np.sqrt(np.where(variances > 0, variances, np.inf)))

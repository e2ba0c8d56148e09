"""Candidate rules for a short model: subsets of the conditions of the full model's atoms."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Ints, get_subsample_slice
from aml_learn.distillation.padded_rules import (
    MAX_RULE_LENGTH,
    PADDING,
    compute_rule_keys,
    count_conditions,
    normalize_rules,
)
from aml_learn.distillation.rounding import snap_to_nearest
from aml_learn.features import Conditions, Embedding, Relation
from aml_learn.features.binning import build_threshold_chains, find_smooth_thresholds
from aml_learn.training.atom_sets import FitResult
from aml_learn.training.config import CandidateConfig
from aml_learn.training.statistics import compute_rule_means, select_top_indices
from aml_learn.training.training_set import TrainingSet

IMPORTANCE_DECIMALS = 4
"""Relative importances are rounded, so that every CPU draws the same candidates."""
MIN_ATOM_IMPORTANCE = 1e-6
NOT_ON_GRID = -1


class CandidateSource(NamedTuple):
    """The full model's atoms, without projections and with their thresholds moved onto a grid."""

    embedding: Embedding
    """The grid: all the conditions that a short model may use."""
    rules: RaggedArray
    atom_importances: Floats
    feature_importances: Floats
    """For each feature that is not a projection."""


def create_candidate_source(
    teacher: FitResult, sample: TrainingSet, labels: Ints, config: CandidateConfig
) -> CandidateSource:
    """Rank the atoms and features of `teacher` on `sample`, and map its rules onto a grid.

    `labels` is the discretized target of `sample`, which guides the grid's thresholds.
    """
    conditions = teacher.embedding.conditions
    rules = teacher.embedding.extract_rules(teacher.atoms)
    rule_lengths = np.diff(rules.indptr)
    entry_atoms = np.repeat(np.arange(rules.size), rule_lengths)

    # An atom's squared importance is divided equally among its conditions.
    atom_importances = _compute_atom_importances(teacher, rules, sample, config.max_importance_rows)
    entry_importances = (atom_importances**2 / rule_lengths.clip(min=1))[entry_atoms]
    condition_importances = _sum_by_index(rules.indices, entry_importances, len(conditions))
    base_count = sample.layout.base_feature_count
    feature_importances = _sum_by_index(conditions.feature, condition_importances, base_count)

    grid, grid_indices = _build_grid(
        conditions, sample, labels, feature_importances, condition_importances, config
    )
    entry_indices = grid_indices[rules.indices]
    is_on_grid = entry_indices != NOT_ON_GRID
    grid_lengths = np.bincount(entry_atoms[is_on_grid], minlength=rules.size)
    return CandidateSource(
        embedding=Embedding(sample.layout, _add_missing_variants(grid, sample)),
        rules=RaggedArray.from_lengths(grid_lengths, entry_indices[is_on_grid]),
        atom_importances=atom_importances,
        feature_importances=feature_importances,
    )


def sample_candidates(
    source: CandidateSource, config: CandidateConfig, rng: np.random.Generator
) -> Ints:
    """Return the padded rules of two or more conditions that random draws yield most often.

    A draw picks an atom in proportion to its importance, and then a few of its conditions.
    """
    indptr, indices = source.rules
    rule_lengths = np.diff(indptr)
    atom_weights = np.where(rule_lengths > 1, source.atom_importances, 0.0)
    if not atom_weights.any():
        return np.zeros((0, MAX_RULE_LENGTH), np.int32)
    probabilities = atom_weights / atom_weights.sum()
    atoms = rng.choice(len(rule_lengths), config.n_draws, p=probabilities)[:, None]
    positions = rng.integers(rule_lengths[atoms], size=(config.n_draws, MAX_RULE_LENGTH))
    draws = indices[indptr[atoms] + positions]
    draw_lengths = rng.choice(config.rule_lengths, (config.n_draws, 1))
    draws[np.arange(MAX_RULE_LENGTH) >= draw_lengths] = PADDING
    draws = normalize_rules(draws)
    draws = draws[count_conditions(draws) > 1]
    keys = compute_rule_keys(draws)
    _, first_indices, counts = np.unique(keys, return_index=True, return_counts=True)
    by_frequency = np.lexsort((first_indices, -counts))
    return draws[first_indices[by_frequency[: config.max_candidates]]]


def _compute_atom_importances(
    teacher: FitResult, rules: RaggedArray, sample: TrainingSet, max_rows: int
) -> Floats:
    """Return the standard deviation of each atom's contribution, relative to the largest."""
    table = sample.table[get_subsample_slice(len(sample), max_rows)]
    means = compute_rule_means(teacher.embedding, rules, table)
    # Half a pseudo-row on either side keeps a rule that is constant on this table in play.
    means = (means + 0.5 / len(table)) / (1 + 1 / len(table))
    importances = np.linalg.norm(teacher.readout.weights, axis=1) * np.sqrt(means * (1 - means))
    relative = importances / (importances.max(initial=0) or 1)
    return np.asarray(np.round(relative, IMPORTANCE_DECIMALS) + MIN_ATOM_IMPORTANCE)


def _sum_by_index(indices: Ints, values: Floats, count: int) -> Floats:
    """Return the sum of `values` for each index below `count`."""
    return np.bincount(indices, values, minlength=count)[:count].astype(np.float64)


def _build_grid(
    conditions: Conditions,
    sample: TrainingSet,
    labels: Ints,
    feature_importances: Floats,
    condition_importances: Floats,
    config: CandidateConfig,
) -> tuple[Conditions, Ints]:
    """Return conditions on the most important features, and the nearest to each of `conditions`.

    A condition that has no counterpart maps to `NOT_ON_GRID`.
    """
    layout = sample.layout
    ranked = select_top_indices(feature_importances, len(feature_importances)).astype(np.int32)
    is_ordered = (ranked < layout.categorical_block.start) | (ranked >= layout.sparse_block.start)
    ordered_features = np.sort(ranked[is_ordered][: config.max_ordered_features])
    values = layout.compute_values(sample.table, ordered_features)
    thresholds, _ = find_smooth_thresholds(values, config.n_levels, labels)

    is_threshold = conditions.is_threshold
    grid_values, is_mapped = conditions.value.copy(), np.zeros(len(conditions), bool)
    for feature, padded_thresholds in zip(ordered_features, thresholds, strict=True):
        feature_thresholds = padded_thresholds[padded_thresholds < np.inf]
        if len(feature_thresholds):
            on_feature = (conditions.feature == feature) & is_threshold
            grid_values[on_feature] = snap_to_nearest(grid_values[on_feature], feature_thresholds)
            is_mapped[on_feature] = True
    equalities = np.flatnonzero(~is_threshold & (conditions.feature < layout.base_feature_count))
    best = select_top_indices(condition_importances[equalities], config.max_equality_conditions)
    is_mapped[equalities[best]] = True

    mapped = Conditions.from_arrays(
        conditions.feature[is_mapped], conditions.relation[is_mapped], grid_values[is_mapped]
    )
    chains = build_threshold_chains(ordered_features, thresholds)
    grid, new_indices = Conditions.concatenate([mapped, chains]).deduplicate()
    grid_indices = np.full(len(conditions), NOT_ON_GRID, np.int32)
    grid_indices[is_mapped] = new_indices[: len(mapped)]
    return grid, grid_indices


def _add_missing_variants(grid: Conditions, sample: TrainingSet) -> Conditions:
    """Append, for features with missing values, a copy of each clause that is false on them."""
    features = np.unique(grid.feature)
    has_missing = np.isnan(sample.layout.compute_values(sample.table, features)).any(axis=1)
    needs_variant = np.isin(grid.feature, features[has_missing]) & (
        grid.relation != Relation.IS_MISSING
    )
    variants = grid[needs_variant]
    variants = replace(variants, missing_output=np.zeros(len(variants), np.float32))
    return Conditions.concatenate([grid, variants])

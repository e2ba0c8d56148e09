"""Proposals of new rules: the best candidates, and the best one-clause changes to known rules."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Indices, Ints
from aml_learn.distillation.binned_rows import BinnedRows
from aml_learn.distillation.newton import DistillationLoss, WeightFit
from aml_learn.distillation.padded_rules import (
    MAX_RULE_LENGTH,
    PADDING,
    count_conditions,
    deduplicate_rules,
    drop_each_condition,
    normalize_rules,
)
from aml_learn.kernels import kernels, round_up_to_block
from aml_learn.training.config import SearchConfig
from aml_learn.training.statistics import select_top_indices

NO_RULE = -1


class ExtensionGains(NamedTuple):
    """The loss reduction from each parent rule extended by each clause: (n_parents, n_clauses)."""

    if_added: NDArray[np.float32]
    if_swapped: NDArray[np.float32]
    """If the extension replaces a selected rule, relative to dropping that rule."""


class CandidateScorer:
    """Computes the Newton gain of new rules, allowing for a refit of the selected `rules`."""

    def __init__(
        self, rows: BinnedRows, loss: DistillationLoss, rules: Ints, fit: WeightFit
    ) -> None:
        self._rows = rows
        self._alpha = loss.config.alpha
        design = rows.compute_design(rules).astype(np.float64)
        mean_hessian = fit.hessian.mean(axis=0)
        # The rows of `whitening @ design` are orthonormal under the mean Hessian.
        cholesky = np.linalg.cholesky(loss.compute_weight_hessian(design, mean_hessian))
        whitening = np.linalg.inv(cholesky)
        basis = whitening @ design * mean_hessian
        statistics = np.vstack([fit.negative_gradient, fit.hessian, basis]).T
        row_count, statistic_count = statistics.shape
        width = round_up_to_block(statistic_count)
        self._row_statistics = kernels.allocate_aligned_zeros(row_count, width)
        self._row_statistics[:, :statistic_count] = statistics

        # These have a row per selected rule, and a last row of zeros that NO_RULE selects.
        norms = np.linalg.norm(whitening, axis=0)[1:, None]
        basis_columns = slice(statistic_count - len(basis), statistic_count)
        self._removed_vectors = kernels.allocate_aligned_zeros(len(rules) + 1, width)
        self._removed_vectors[:NO_RULE, basis_columns] = whitening.T[1:] / norms
        self._removed_weights = kernels.allocate_aligned_zeros(len(rules) + 1, len(fit.weights))
        self._removed_weights[:NO_RULE] = fit.weights.T[1:] / norms

    def score_rules(self, rules: Ints) -> NDArray[np.float32]:
        """Return the loss reduction from adding each of `rules`."""
        replaced_rules = np.full(len(rules), NO_RULE)
        gains = self._compute_gains(self._rows.with_trivial_clause(), rules, replaced_rules)
        return gains.if_added[:, 0]

    def score_extensions(self, parents: Ints, replaced_rules: Indices) -> ExtensionGains:
        """Score every extension of `parents`. Each would replace one selected rule or `NO_RULE`."""
        return self._compute_gains(self._rows, parents, replaced_rules)

    def _compute_gains(
        self, clauses: BinnedRows, parents: Ints, replaced_rules: Indices
    ) -> ExtensionGains:
        """Return the gains of extending each of `parents` by each clause of `clauses`."""
        signed_gains = kernels.compute_extension_gains(
            parent_rows=self._rows.compute_rule_bitsets(parents),
            bins=clauses.bins,
            bin_indptr=clauses.bin_indptr,
            clause_ranges=clauses.clause_ranges,
            row_statistics=self._row_statistics,
            removed_vectors=self._removed_vectors[replaced_rules],
            removed_weights=self._removed_weights[replaced_rules],
            ridge=self._alpha,
        )
        return ExtensionGains(*np.abs(signed_gains))


def propose_rules(
    scorer: CandidateScorer,
    selected_rules: Ints,
    candidates: Ints,
    clause_features: Ints,
    config: SearchConfig,
) -> Ints:
    """Return shortened `selected_rules`, the best `candidates`, and the best extensions of both."""
    gains_per_condition = scorer.score_rules(candidates) / count_conditions(candidates)
    best_candidates = candidates[select_top_indices(gains_per_condition, config.n_best_candidates)]
    shortened, source_rules = drop_each_condition(selected_rules)
    shortened_candidates, _ = drop_each_condition(best_candidates[: config.n_parent_candidates])
    empty_rule = np.full((1, MAX_RULE_LENGTH), PADDING, np.int32)
    new_parents = deduplicate_rules(np.vstack([empty_rule, shortened_candidates]))

    parents = np.vstack([shortened, selected_rules, new_parents])
    replaced_rules = np.concatenate(
        [source_rules, np.arange(len(selected_rules)), np.full(len(new_parents), NO_RULE)]
    )
    has_room = count_conditions(parents) < MAX_RULE_LENGTH
    extensions = _propose_extensions(
        scorer, parents[has_room], replaced_rules[has_room], clause_features, config
    )
    proposals = np.vstack([shortened, best_candidates, extensions])
    return proposals[count_conditions(proposals) > 0]


def _propose_extensions(
    scorer: CandidateScorer,
    parents: Ints,
    replaced_rules: Indices,
    clause_features: Ints,
    config: SearchConfig,
) -> Ints:
    """Return the best extensions to add, and for each selected rule the best to swap in."""
    gains = scorer.score_extensions(parents, replaced_rules)
    # Only one clause per feature competes, or all proposals would be adjacent thresholds.
    order = np.argsort(clause_features, kind="stable")
    feature_clauses = np.split(order, np.flatnonzero(np.diff(clause_features[order])) + 1)

    clauses, clause_gains = _select_clause_per_feature(gains.if_added, feature_clauses)
    extended_lengths = count_conditions(parents)[:, None] + 1
    priorities = clause_gains / extended_lengths**config.exchange.length_exponent
    best = select_top_indices(priorities.ravel(), config.n_additions)
    added_parents, added_clauses = best // priorities.shape[1], clauses.ravel()[best]

    swappable = np.flatnonzero(replaced_rules != NO_RULE)
    clauses, clause_gains = _select_clause_per_feature(gains.if_swapped[swappable], feature_clauses)
    best = select_top_indices(clause_gains, config.n_swaps_per_parent)
    swapped_parents = swappable.repeat(best.shape[1])
    swapped_clauses = np.take_along_axis(clauses, best, axis=1)

    extensions = parents[np.append(added_parents, swapped_parents)]
    extensions[:, 0] = np.append(added_clauses, swapped_clauses)  # Column 0 is padding.
    return normalize_rules(extensions)


def _select_clause_per_feature(
    gains: NDArray[np.float32], feature_clauses: list[Indices]
) -> tuple[Indices, NDArray[np.float32]]:
    """Return the best clause and its gain for each parent and feature: (n_parents, n_features)."""
    best_clauses = np.column_stack(
        [clauses[gains[:, clauses].argmax(axis=1)] for clauses in feature_clauses]
    )
    return best_clauses, np.take_along_axis(gains, best_clauses, axis=1)

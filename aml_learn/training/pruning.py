"""Pruning: atoms that barely move the scores are dropped, and others take over their share.

A blend has several times as many atoms as training rows, so far fewer can reproduce its scores.
"""

import numpy as np

from aml_learn.arrays import Floats, Mask
from aml_learn.training import monotonic
from aml_learn.training.atom_sets import AtomSet
from aml_learn.training.config import CompressionConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.solver import DesignMatrix, Readout, ReadoutSolver
from aml_learn.training.training_set import TrainingSet

COMPRESSION_STREAM = 3
"""The last word of the seed, which keeps this random stream apart from the members'."""


def select_atoms_by_variance(
    weights: Floats, rule_variances: Floats, *, max_dropped_fraction: float
) -> Mask:
    """Return a mask of shape (n_atoms,) that is True for the atoms to keep.

    An atom's score variance is its squared `weights` norm times its `rule_variances` entry.
    The atoms with the least are dropped, up to `max_dropped_fraction` of the total.
    """
    score_variances = np.einsum("ak,ak->a", weights, weights) * rule_variances
    ascending = np.sort(score_variances)
    variance_budget = max_dropped_fraction * ascending.sum()
    threshold = ascending[np.cumsum(ascending) <= variance_budget].max(initial=0)
    return np.asarray((score_variances >= threshold) & (score_variances != 0))


def compress_atoms(
    atom_set: AtomSet,
    readout: Readout,
    training_set: TrainingSet,
    config: CompressionConfig,
    context: TrainingContext,
) -> tuple[AtomSet, Readout]:
    """Drop the rules of several clauses that give the least score variance for their cost.

    The others of those rules are refitted to the dropped rules' scores. They see no target, so the
    out-of-fold scores still describe the result.
    """
    task = training_set.task
    candidates = np.flatnonzero(np.diff(atom_set.rules.indptr) > 1)
    candidate_set = atom_set.select_atoms(candidates)
    costs = _estimate_prediction_costs(candidate_set, config)
    cost_budget = max(config.min_cost * task.n_margins, config.kept_fraction * costs.sum())
    if costs.sum() <= cost_budget:
        return atom_set, readout

    embedding, rules = candidate_set.embedding, candidate_set.rules
    design = DesignMatrix.from_rules(embedding, rules, training_set.table)
    margin_weights, variances = task.compute_margins(readout.weights), design.moments.variances
    benefits = (margin_weights[candidates] ** 2).sum(axis=1) * variances / costs
    order = np.argsort(-benefits, kind="stable")
    dropped = order[costs[order].cumsum() > cost_budget]
    dropped_scores = design.dequantize_dense(dropped) @ margin_weights[candidates[dropped]]

    inverse_penalty = 1 / (variances + config.variance_offset)
    inverse_penalty[dropped] = 0
    constraints = monotonic.compute_solver_constraints(
        candidate_set, candidate_set.size, training_set.monotonic_signs, inverse_penalty
    )
    correction = _fit_scores(design, dropped_scores, *constraints, config, context)
    weights = readout.weights.copy()
    weights[candidates] += task.expand_margins(correction.weights)
    kept = np.delete(np.arange(atom_set.size), candidates[dropped])
    bias = readout.bias + task.expand_margins(correction.bias)
    return atom_set.select_atoms(kept), Readout(weights[kept], bias)


def _estimate_prediction_costs(atom_set: AtomSet, config: CompressionConfig) -> Floats:
    """Return each rule's share of the time of a prediction, in units of one clause."""
    indptr, constants = atom_set.rules
    _, distinct_constants = atom_set.embedding.conditions.deduplicate()
    clause_constants = distinct_constants[constants]
    use_counts = np.bincount(clause_constants)[clause_constants]
    clause_costs = 1 + config.condition_cost / use_counts
    return np.asarray(config.rule_cost + np.add.reduceat(clause_costs, indptr[:-1]))


def _fit_scores(
    design: DesignMatrix,
    scores: Floats,
    inverse_penalty: Floats | float,
    signs: Floats | None,
    config: CompressionConfig,
    context: TrainingContext,
) -> Readout:
    """Return the ridge fit of each column of `scores`, which has the shape (n_rows, n_margins)."""
    rng = np.random.default_rng([context.seed, 0, COMPRESSION_STREAM])
    # The solver's tolerance suits targets of unit variance.
    scales = np.where(scores.std(axis=0) > 0, scores.std(axis=0), 1)
    readouts = [
        ReadoutSolver(
            design,
            column,
            np.ones(len(column)),
            column.mean(keepdims=True),
            alpha=config.readout.alpha,
            inverse_penalty=inverse_penalty,
            signs=signs,
            config=context.config.solver,
        ).fit_readout(rng, config.readout.max_epochs)
        for column in (scores / scales).T
    ]
    return Readout(*(np.hstack(parts) * scales for parts in zip(*readouts, strict=True)))

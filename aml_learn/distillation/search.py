"""The search for a short model's rules: rounds that propose new rules, then select among all."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Ints, ceil_divide
from aml_learn.distillation.binned_rows import BinnedRows
from aml_learn.distillation.exchange import BIAS, QuadraticLoss, select_rules
from aml_learn.distillation.newton import DistillationLoss, WeightFit, fit_weights
from aml_learn.distillation.padded_rules import (
    MAX_RULE_LENGTH,
    compute_rule_keys,
    count_conditions,
    deduplicate_rules,
)
from aml_learn.distillation.proposals import CandidateScorer, propose_rules
from aml_learn.training.config import SearchConfig
from aml_learn.training.monotonic import FORBIDDEN

_NO_RULES = np.zeros((0, MAX_RULE_LENGTH), np.int32)


class FittedRules(NamedTuple):
    """Padded rules and the fit of their weights."""

    rules: Ints
    fit: WeightFit


class RuleSearch:
    """Finds rules over the clauses of `rows` that minimize `loss` plus a penalty per condition.

    `compute_signs` returns the sign that each padded rule's weight must have.
    """

    def __init__(
        self,
        rows: BinnedRows,
        loss: DistillationLoss,
        compute_signs: Callable[[Ints], Floats],
        config: SearchConfig,
    ) -> None:
        self._rows = rows
        self._loss = loss
        self._compute_signs = compute_signs
        self._config = config

    def find_rules(self, candidates: Ints, max_conditions: int) -> FittedRules:
        """Return rules with at most `max_conditions` conditions in all, seeded by `candidates`."""
        config, current = self._config, self._fit_bias()
        if not len(self._rows.clause_ranges):
            return current
        batches = np.array_split(candidates, max(1, len(candidates) // config.candidates_per_round))
        for round_index in range(config.n_growing_rounds + config.n_refining_rounds):
            growing_limit = ceil_divide(max_conditions * (round_index + 1), config.n_growing_rounds)
            # A model that has stopped growing is not divided into needlessly small blocks.
            reachable = config.max_growth_factor * int(count_conditions(current.rules).sum())
            limit = min(growing_limit, max_conditions, max(reachable, config.max_block_conditions))
            if limit <= config.max_block_conditions:
                current = self._improve_rules(current, batches[round_index % len(batches)], limit)
            else:
                current = self._improve_blocks(current, batches, limit, round_index)
        return current

    def _improve_rules(
        self,
        current: FittedRules,
        candidates: Ints,
        max_conditions: int,
        fixed_rules: Ints = _NO_RULES,
    ) -> FittedRules:
        """Return the best selection from `current` and from proposals outside `fixed_rules`."""
        scorer = CandidateScorer(self._rows, self._loss, current.rules, current.fit)
        proposals = propose_rules(
            scorer, current.rules, candidates, self._rows.clause_features, self._config
        )
        is_fixed = np.isin(compute_rule_keys(proposals), compute_rule_keys(fixed_rules))
        pool = deduplicate_rules(np.vstack([current.rules, proposals[~is_fixed]]))
        return self._improve_selection(current, pool, max_conditions)

    def _improve_blocks(
        self, current: FittedRules, batches: list[Ints], max_conditions: int, round_index: int
    ) -> FittedRules:
        """Improve each block of the rules while the others are fixed, then refit all weights.

        Improving all rules together would take time in the fourth power of `max_conditions`.
        """
        rows, config = self._rows, self._config
        block_count = ceil_divide(max_conditions, config.max_block_conditions)
        rules, weights = current.rules, current.fit.weights
        # Rules on one feature can replace each other, so they share a block. Each round groups a
        # rule by another of its conditions.
        positions = MAX_RULE_LENGTH - 1 - round_index % count_conditions(rules)
        order = np.argsort(rules[np.arange(len(rules)), positions], kind="stable")
        rules, bias, weights = rules[order], weights[:, :1], weights[:, 1:][:, order]
        margins = weights @ rows.compute_design(rules)[1:]
        for index, block in enumerate(np.array_split(order, block_count)):
            # The block is at the front, and its replacement goes to the back.
            size, room = len(block), max_conditions - count_conditions(rules).sum()
            limit = int(count_conditions(rules[:size]).sum() + room // (block_count - index))
            design = rows.compute_design(rules[:size]).astype(np.float64)
            loss = replace(self._loss, offsets=margins - weights[:, :size] @ design[1:])
            fit = loss.evaluate_weights(np.hstack([bias, weights[:, :size]]), design)
            improved = RuleSearch(rows, loss, self._compute_signs, config)._improve_rules(
                FittedRules(rules[:size], fit),
                batches[(round_index + index) % len(batches)],
                limit,
                fixed_rules=rules[size:],
            )
            bias, block_weights = np.hsplit(improved.fit.weights, [1])
            margins = loss.offsets + block_weights @ rows.compute_design(improved.rules)[1:]
            rules = np.vstack([rules[size:], improved.rules])
            weights = np.hstack([weights[:, size:], block_weights])
        design, signs = rows.compute_design(rules).astype(np.float64), self._compute_signs(rules)
        initial_weights = np.hstack([bias, weights])
        return FittedRules(
            rules, fit_weights(self._loss, design, initial_weights, signs, config.refit_tolerance)
        )

    def _fit_bias(self) -> FittedRules:
        """Return the fit that has no rules."""
        design = self._rows.compute_design(_NO_RULES).astype(np.float64)
        initial_weights = np.zeros((self._loss.task.n_margins, 1))
        return FittedRules(_NO_RULES, fit_weights(self._loss, design, initial_weights, np.zeros(0)))

    def _improve_selection(
        self, current: FittedRules, pool: Ints, max_conditions: int
    ) -> FittedRules:
        """Return a better selection from `pool`, which starts with `current`, or else `current`."""
        loss, config = self._loss, self._config
        signs = self._compute_signs(pool)
        pool, signs = pool[signs != FORBIDDEN], signs[signs != FORBIDDEN]
        design = self._rows.compute_design(pool)
        max_hessian = loss.sample_weight * loss.task.max_hessian
        # Where a fit is confident its loss is flat, so the rules responsible look cheap to drop.
        # A selection that proves worse is therefore repeated with more curvature on those rows.
        for damping in config.hessian_dampings:
            hessian = current.fit.hessian ** (1 - damping) * max_hessian**damping
            selected, weights = select_rules(
                QuadraticLoss.from_fit(loss, current.fit._replace(hessian=hessian), design),
                count_conditions(pool),
                signs,
                initial_count=len(current.rules),
                max_conditions=max_conditions,
                config=config.exchange,
            )
            if selected == list(range(len(current.rules))):
                break
            selected_design = design[[BIAS, *(index + 1 for index in selected)]].astype(np.float64)
            fit = fit_weights(
                loss, selected_design, weights, signs[selected], config.refit_tolerance
            )
            refitted = FittedRules(pool[selected], fit)
            if self._compute_objective(refitted) < self._compute_objective(current):
                return refitted
        return current

    def _compute_objective(self, fitted: FittedRules) -> float:
        """Return the loss plus the penalty on the number of conditions."""
        condition_count = int(count_conditions(fitted.rules).sum())
        return fitted.fit.loss + self._config.exchange.condition_penalty * condition_count

"""Construction of an `Explanation` for each row."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aml_learn.arrays import Bytes, Floats, Indices
from aml_learn.inspection.contributions import (
    ContributionChunk,
    iter_binding_constraints,
    iter_contribution_chunks,
)
from aml_learn.inspection.explanation import Explanation
from aml_learn.inspection.formatting import format_target_name
from aml_learn.inspection.ranking import count_rule_inputs
from aml_learn.inspection.reasons import (
    ImageReasonSelector,
    Reason,
    TableReasonSelector,
    find_top_indices,
)
from aml_learn.inspection.rules import Rule, RuleExtractor
from aml_learn.inspection.shapley import ShapleyExplainer
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedTable, TableSchema
from aml_learn.tasks import ClassificationTask, Task

RULE_CACHE_SIZE = 2**15
ROUNDING_TOLERANCE = 1e-12
"""A sum under this fraction of the absolute sum of its terms is rounding error."""
MAX_QUANTIZED_VALUE = np.iinfo(np.uint8).max
"""The quantized value of a rule that applies in full."""


class ActiveRules(NamedTuple):
    """The rules that apply to one row."""

    atoms: Indices
    activations: Floats
    """The value of each atom's rule, which is under 1 near a smooth threshold."""
    missing_columns: frozenset[int]
    """The indices of the columns that are missing in the row."""


def explain_rows(
    model: Model, X: Any, top: int | None, estimator_name: str = "the model"
) -> Iterator[Explanation]:
    """Yield an explanation of each row of X, with `top` reasons and `top` rules, or all for None.

    Errors about X name the model as `estimator_name`.
    """
    data = model.encode_input(X, estimator_name)
    shapley_explainer = ShapleyExplainer(model)
    builder = ExplanationBuilder(shapley_explainer, X, top)
    for chunk in iter_contribution_chunks(shapley_explainer, data):
        yield from builder.explain_chunk(chunk)


class ExplanationBuilder:
    """Turns the contributions of the rows of X into explanations."""

    def __init__(self, shapley_explainer: ShapleyExplainer, X: Any, top: int | None) -> None:
        self._model = model = shapley_explainer.model
        self._baseline, self._top = shapley_explainer.baseline, top
        self._output_names = model.task.output_names
        self._reason_selector: ImageReasonSelector | TableReasonSelector
        if image_shape := model.schema.image_shape:
            self._reason_selector = ImageReasonSelector(shapley_explainer, image_shape, top)
        else:
            self._reason_selector = TableReasonSelector(shapley_explainer, X, top)
        self._rule_extractor = RuleExtractor(model)
        self._build_rule = functools.lru_cache(RULE_CACHE_SIZE)(self._rule_extractor.build_rule)
        self._hard_embedding = model.embedding.with_hard_thresholds()
        # A rule that applies to nearly every row says little about any one of them.
        self._priority_factors = 1 - model.support.sum(axis=1) / (model.task.n_training_rows + 1)
        if not model.is_distilled:
            # A full model has many rules of like weight, and those on few columns can be read.
            self._priority_factors /= np.sqrt(count_rule_inputs(model))

    def explain_chunk(self, chunk: ContributionChunk) -> Iterator[Explanation]:
        """Yield the explanation of each row of `chunk`."""
        model, task, scores = self._model, self._model.task, chunk.scores
        target_name, classes = format_target_name(task), task.classes.tolist()
        compared_outputs = top_outputs = task.rank_outputs(scores)
        if (positive := task.reported_index) is not None:
            compared_outputs = np.tile([positive, 1 - positive], (len(scores), 1))
        contrasts = task.compute_contrasts(*compared_outputs.T)
        margin_contrasts = task.select_margin_outputs(contrasts)
        contributions = np.einsum("imr,rm->ir", chunk.contributions, margin_contrasts)
        baselines = (margin_contrasts @ self._baseline).tolist()
        margins = np.vecdot(scores, contrasts).tolist()
        adjustments = np.vecdot(chunk.constraint_adjustments, contrasts).tolist()
        predictions = task.predict_targets(scores).tolist()
        probabilities = _compute_probabilities(task, scores).tolist()
        row_reasons = self._reason_selector.select_reasons(contributions, chunk)
        binding_rules = [
            (rule.text, is_binding.any(axis=1))
            for rule, is_binding in iter_binding_constraints(model, chunk)
        ]

        for row, active in enumerate(self._iter_active_rules(chunk.table)):
            first, second = top_outputs[row].tolist()
            reasons, missing, heat_map = row_reasons[row]
            rules, rule_totals = self._select_rules(active, first, second)
            if isinstance(selector := self._reason_selector, TableReasonSelector):
                input_row = chunk.rows.start + row
                rules = tuple(selector.reveal_hashed_words(rule, input_row) for rule in rules)
            miss_counts = model.excluded_classes[active.atoms].sum(axis=0)
            yield Explanation(
                target=target_name,
                prediction=predictions[row],
                runner_up=classes[second] if classes else None,
                probabilities=dict(zip(classes, probabilities[row], strict=True)),
                lead=margins[row],
                baseline=baselines[row],
                reasons=reasons,
                others=_sum_other_contributions(contributions[:, row], reasons),
                knowledge=tuple(text for text, is_binding in binding_rules if is_binding[row]),
                overruled=adjustments[row],
                scores=self._label_outputs(scores[row]),
                misses=dict(zip(classes, miss_counts.tolist(), strict=True)),
                bias=self._label_outputs(model.bias),
                rules=rules,
                rest=self._label_outputs(scores[row] - model.bias - rule_totals),
                heat=heat_map,
                missing=missing,
                is_class_weighted=task.is_class_weighted,
                pos_label=None if positive is None else classes[positive],
                threshold=task.threshold,
            )

    def _iter_active_rules(self, table: EncodedTable) -> Iterator[ActiveRules]:
        """Yield the rules that apply to each row, under every imputation of its missing values."""
        imputer = self._model.imputer
        hard_values, smooth_values = self._evaluate_rules(table)
        if imputer is not None:
            for row in np.flatnonzero(imputer.get_imputation_mask(table).any(axis=1)).tolist():
                hard, smooth = self._evaluate_rules(imputer.impute_all(table[row : row + 1]))
                hard_values[row], smooth_values[row] = hard.min(axis=0), smooth.mean(axis=0).round()
        for row, missing_columns in enumerate(_list_missing_columns(self._model, table)):
            atoms = np.flatnonzero(hard_values[row])
            activations = smooth_values[row, atoms] / MAX_QUANTIZED_VALUE
            yield ActiveRules(atoms, activations, missing_columns)

    def _evaluate_rules(self, table: EncodedTable) -> tuple[Bytes, Bytes]:
        """Return quantized values of shape (n_rows, n_atoms), for hard and smooth thresholds."""
        model = self._model
        hard = self._hard_embedding.compute_quantized_rule_values(model.rules, table)
        smooth = model.embedding.compute_quantized_rule_values(model.rules, table)
        return hard[:, : len(model.atoms)], smooth[:, : len(model.atoms)]

    def _select_rules(
        self, active: ActiveRules, first: int, second: int
    ) -> tuple[tuple[Rule, ...], Floats]:
        """Return a row's top rules, heaviest first, and the sum of their weights for each output.

        A rule's weight counts in the margin of the output `first` over the output `second`.
        """
        model = self._model
        margin_weights = model.weights[active.atoms, first]
        if model.task.is_classification:
            margin_weights -= model.weights[active.atoms, second]
        magnitudes = np.abs(margin_weights * active.activations)
        class_pair = (min(first, second), max(first, second))
        selected = np.arange(len(active.atoms))
        # A rule that only offsets others explains nothing, unless it is a line of a short model.
        if self._top is not None and not model.is_distilled:
            is_contradicted = self._rule_extractor.find_contradicted_rules(active.atoms, class_pair)
            selected = selected[~is_contradicted]
        priorities = magnitudes * self._priority_factors[active.atoms]
        selected = selected[find_top_indices(priorities[selected], self._top)]
        selected = selected[np.argsort(-magnitudes[selected], kind="stable")]

        atoms, activations = active.atoms[selected], active.activations[selected]
        weights = model.weights[atoms] * activations[:, None]
        rules = tuple(
            replace(
                self._build_rule(atom, active.missing_columns, class_pair),
                weights=self._label_outputs(rule_weights),
                strength=activation,
            )
            for atom, rule_weights, activation in zip(
                atoms.tolist(), weights, activations.tolist(), strict=True
            )
        )
        return rules, weights.sum(axis=0)

    def _label_outputs(self, values: Floats) -> dict[Any, float]:
        """Return `values` of shape (n_outputs,) as a dict by output name."""
        return dict(zip(self._output_names, values.tolist(), strict=True))


def _compute_probabilities(task: Task, scores: Floats) -> Floats:
    """Return probabilities of shape (n_rows, n_classes). Regression has no classes."""
    if not isinstance(task, ClassificationTask):
        return np.empty((len(scores), 0))
    return task.apply_inverse_link(scores)


def _sum_other_contributions(contributions: Floats, reasons: tuple[Reason, ...]) -> float:
    """Return the sum of the `contributions` that `reasons` omit, or 0 if it is rounding error."""
    remainder = float(contributions.sum()) - sum(reason.part for reason in reasons)
    return remainder if abs(remainder) > ROUNDING_TOLERANCE * np.abs(contributions).sum() else 0.0


def _list_missing_columns(model: Model, table: EncodedTable) -> list[frozenset[int]]:
    """Return the indices of each row's missing numeric and categorical columns."""
    schema = model.schema
    if not isinstance(schema, TableSchema):
        return [frozenset()] * len(table)
    column_indices = np.array([*schema.numeric_indices, *schema.categorical_indices], np.intp)
    return [frozenset(column_indices[mask].tolist()) for mask in table.get_missing_mask()]

"""The steps from a full model, the *teacher*, to a short model, the *student*.

The student's rules are subsets of the teacher's atoms, fitted to the training rows and to the
teacher's predictions. They are stored as atoms, but are not a model of the training theory.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar

from aml_learn.arrays import Floats, Indices, Ints
from aml_learn.distillation.binned_rows import BinnedRows
from aml_learn.distillation.candidates import create_candidate_source, sample_candidates
from aml_learn.distillation.held_out_scores import estimate_held_out_scores
from aml_learn.distillation.linear_terms import round_linear_terms
from aml_learn.distillation.missing_outputs import compute_imputed_design, fit_missing_outputs
from aml_learn.distillation.newton import DistillationLoss, fit_weights
from aml_learn.distillation.padded_rules import count_conditions, to_ragged_array
from aml_learn.distillation.rounding import round_readout
from aml_learn.distillation.search import RuleSearch
from aml_learn.distillation.simplification import RuleList, simplify_rule_list
from aml_learn.distillation.synthetic_rows import RowSynthesizer
from aml_learn.features import Embedding, Relation, RuleScorer, ScaledWeights
from aml_learn.preprocessing import EncodedTable, TableSchema
from aml_learn.tasks import TargetScale, Task
from aml_learn.training.atom_sets import AtomSet, FitResult, merge_duplicate_atoms
from aml_learn.training.config import DistillationConfig, MissingOutputConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.main_effects import subtract_scores
from aml_learn.training.monotonic import compute_rule_signs
from aml_learn.training.solver import Readout
from aml_learn.training.statistics import TINY, sample_stratified
from aml_learn.training.training_set import TrainingSet

RANDOM_STREAM = 2**20
"""Distinct from the streams of the ensemble's members, which are numbered by fold."""
SCALE_DECIMALS = 2


def distill_rules(
    teacher: FitResult,
    training_set: TrainingSet,
    *,
    max_conditions: int,
    schema: TableSchema,
    target_scale: TargetScale,
    context: TrainingContext,
) -> FitResult:
    """Return rules with hard thresholds and at most `max_conditions` conditions in all.

    The readout of `teacher` gives standardized scores. The result's is in target units, rounded.
    It keeps the teacher's linear terms, each of which counts as one condition.
    """
    distill = partial(_distill_atoms, schema=schema, context=context)
    if not teacher.linear_terms:
        return distill(teacher, training_set, max_conditions, target_scale)
    assert teacher.out_of_fold_scores is not None
    numeric, task = training_set.table.numeric, training_set.task
    error = task.estimate_dispersion(teacher.out_of_fold_scores, training_set.y) ** 0.5
    terms = round_linear_terms(
        teacher.linear_terms.scale_slopes(target_scale.scale), schema, error * target_scale.scale
    )
    line_scores = terms.compute_sums(numeric) / target_scale.scale
    # The bias makes up for the rounded centers.
    shift = (teacher.linear_terms.compute_sums(numeric) - line_scores).mean()
    teacher = teacher._replace(
        readout=Readout(teacher.readout.weights, teacher.readout.bias + shift),
        out_of_fold_scores=teacher.out_of_fold_scores - line_scores,
    )
    residual_set, scale = subtract_scores(training_set, line_scores[:, 0], context)
    student = distill(
        teacher.rescale_scores(scale.invert()),
        residual_set,
        max_conditions - len(terms),
        target_scale.compose(scale),
    )
    assert student.out_of_fold_scores is not None
    scores = scale.to_target_units(student.out_of_fold_scores) + line_scores
    return student._replace(out_of_fold_scores=scores, linear_terms=terms)


def _distill_atoms(
    teacher: FitResult,
    training_set: TrainingSet,
    max_conditions: int,
    target_scale: TargetScale,
    *,
    schema: TableSchema,
    context: TrainingContext,
) -> FitResult:
    """Return the rules that imitate the atoms of `teacher`, whose linear terms are ignored."""
    config, task = context.config.distillation, training_set.task
    rng = np.random.default_rng([context.seed, RANDOM_STREAM])
    sample_rows = _sample_rows(training_set, config.max_sample_rows, rng)
    sample = training_set[sample_rows]
    source_rows = sample_rows[_sample_rows(sample, config.synthetic_rows.max_source_rows, rng)]
    sources = training_set[source_rows]

    labels = task.discretize_targets(sample.y, context.config.target, rng, fine=True)
    candidate_source = create_candidate_source(teacher, sample, labels, config.candidates)
    synthesizer = RowSynthesizer(
        sources.layout, sources.table, candidate_source.feature_importances, config.synthetic_rows
    )
    source_indices = np.arange(config.synthetic_rows.n_rows) % len(sources)
    tables = [sample.table, synthesizer.synthesize_rows(source_indices, rng)]
    relative_weights = np.append(
        _compute_relative_weights(sample, training_set),
        _compute_relative_weights(sources, training_set)[source_indices],
    )
    loss = _create_loss(teacher, training_set, sample.y, tables, relative_weights, config)

    grid = candidate_source.embedding
    search = RuleSearch(
        BinnedRows.from_tables(grid, tables),
        loss,
        lambda rules: _compute_signs(grid, rules, training_set),
        config.search,
    )
    candidates = sample_candidates(candidate_source, config.candidates, rng)
    rules, fit = search.find_rules(candidates, max_conditions)
    rule_list = simplify_rule_list(RuleList(grid, rules, fit.weights), schema, training_set.table)
    rule_list = _refit_for_missing(rule_list, tables, loss, training_set, config.missing_outputs)
    student = _convert_to_atoms(rule_list, task)
    condition_count = int(count_conditions(rule_list.rules).sum())
    student = _rescale_scores(student, training_set, condition_count, config)

    scores = None
    if not task.is_classification and teacher.out_of_fold_scores is not None:
        # The student has seen the training rows, so its residuals there are too small for
        # intervals. Its error is the teacher's, plus its deviation from it on a new row nearby.
        new_rows = synthesizer.synthesize_rows(np.arange(len(sources)), rng)
        scores = _predict_scores(student, training_set.table)
        scores[source_rows] = (
            teacher.out_of_fold_scores[source_rows]
            + _predict_scores(student, new_rows)
            - _predict_scores(teacher, new_rows)
        )
    readout = round_readout(student.readout.to_target_units(target_scale), task, target_scale.scale)
    student = student._replace(readout=readout)
    if task.is_classification:
        scores = estimate_held_out_scores(student, training_set, config.optimism_per_parameter)
    return student._replace(out_of_fold_scores=scores)


def _sample_rows(training_set: TrainingSet, sample_size: int, rng: np.random.Generator) -> Indices:
    """Return a sorted stratified sample of about `sample_size` rows."""
    return np.sort(sample_stratified(training_set.strata, sample_size, rng))


def _compute_relative_weights(sample: TrainingSet, population: TrainingSet) -> Floats:
    """Return weights with mean 1 that give each stratum of `sample` its share of `population`."""
    population_totals = np.bincount(population.strata, population.sample_weight)
    sample_totals = np.bincount(sample.strata, sample.sample_weight).clip(min=TINY)
    weights = sample.sample_weight * population_totals[sample.strata] / sample_totals[sample.strata]
    return np.asarray(weights / weights.mean())


def _create_loss(
    teacher: FitResult,
    training_set: TrainingSet,
    sample_y: Floats,
    tables: Sequence[EncodedTable],
    relative_weights: Floats,
    config: DistillationConfig,
) -> DistillationLoss:
    """Return the loss on the rows of `tables`, whose first rows have the true targets `sample_y`.

    All the rows together weigh as much as `training_set`, on the scale of a log likelihood.
    """
    task, total_weight = training_set.task, training_set.sample_weight.sum()
    if teacher.out_of_fold_scores is not None:
        dispersion = task.estimate_dispersion(
            teacher.out_of_fold_scores, training_set.y, training_set.sample_weight
        )
        total_weight /= max(dispersion, config.min_dispersion)
    teacher_scores = np.vstack([_predict_scores(teacher, table) for table in tables])
    soft_targets = task.apply_inverse_link(teacher_scores)
    labeled = soft_targets[: len(sample_y)]
    labeled += config.true_target_weight * (task.to_output_matrix(sample_y) - labeled)
    return DistillationLoss(
        task=task,
        soft_targets=np.ascontiguousarray(task.select_margin_outputs(soft_targets).T),
        sample_weight=relative_weights / relative_weights.sum() * total_weight,
        config=config.newton,
    )


def _compute_signs(embedding: Embedding, rules: Ints, training_set: TrainingSet) -> Floats:
    """Return the sign that the monotonic constraints require of each padded rule's weight."""
    return compute_rule_signs(embedding, to_ragged_array(rules), training_set.monotonic_signs)


def _refit_for_missing(
    rule_list: RuleList,
    tables: Sequence[EncodedTable],
    loss: DistillationLoss,
    training_set: TrainingSet,
    config: MissingOutputConfig,
) -> RuleList:
    """Alternately fit each clause's output on a missing value, and the rules' weights."""
    embedding, rules, weights = rule_list
    if not len(rules):
        return rule_list
    conditions = embedding.conditions
    clause_values = _evaluate_clauses(embedding, tables)
    signs = _compute_signs(embedding, rules, training_set)
    outputs = conditions.missing_output.astype(np.float64)
    for _ in range(config.n_alternations):
        outputs = fit_missing_outputs(
            clause_values,
            rules,
            weights,
            loss,
            tests_missingness=conditions.relation == Relation.IS_MISSING,
            prior_margins=training_set.task.compute_margins(training_set.prior),
            config=config,
        )
        design = compute_imputed_design(clause_values, outputs, rules)
        weights = fit_weights(loss, design, weights, signs).weights
    conditions = replace(conditions, missing_output=outputs.astype(np.float32))
    return RuleList(embedding.with_conditions(conditions), rules, weights)


def _evaluate_clauses(embedding: Embedding, tables: Sequence[EncodedTable]) -> Floats:
    """Return the clauses' values as (n_conditions, n_rows), with NaN where an input is missing."""
    nan_outputs = np.full(len(embedding.conditions), np.nan, np.float32)
    embedding = embedding.with_conditions(replace(embedding.conditions, missing_output=nan_outputs))
    chunks = [
        embedding.clause_evaluator.evaluate_clauses(feature_values)
        for table in tables
        for _, feature_values in embedding.iter_feature_chunks(table)
    ]
    return np.hstack(chunks).astype(np.float64)


def _convert_to_atoms(rule_list: RuleList, task: Task) -> FitResult:
    """Return the rules that have a nonzero weight as atoms, with a readout of scores."""
    score_weights = task.expand_margins(task.center_margins(rule_list.weights.T))
    bias, weights = score_weights[0], score_weights[1:]
    labels = weights.argmin(axis=1).astype(np.int32)
    atom_set = AtomSet(rule_list.embedding, to_ragged_array(rule_list.rules), labels)
    nonzero = np.flatnonzero(weights.any(axis=1))
    return merge_duplicate_atoms(
        atom_set.select_atoms(nonzero), Readout(weights[nonzero], bias), task
    )


def _rescale_scores(
    student: FitResult, training_set: TrainingSet, condition_count: int, config: DistillationConfig
) -> FitResult:
    """Scale the scores away from the prior as far as the true targets support.

    The teacher's soft targets blur sharp rules. An AIC-like penalty offsets the optimism of
    measuring the loss on the training rows.
    """
    weights, bias = student.readout
    task, prior = training_set.task, training_set.prior
    y, sample_weight = training_set.y, training_set.sample_weight
    scores = _predict_scores(student, training_set.table)
    parameter_count = condition_count * max(task.n_outputs - 1, 1)
    optimism_penalty = config.optimism_per_parameter * parameter_count / sample_weight.sum()
    optimism_penalty *= task.estimate_dispersion(scores, y, sample_weight)
    objective, deviations = task.create_objective(y, sample_weight), scores - prior

    def compute_penalized_loss(scale: float) -> float:
        loss, _ = objective((prior + scale * deviations).T)
        return float(loss + scale * optimism_penalty)

    result = minimize_scalar(compute_penalized_loss, bounds=(1, config.max_score_scale))
    scale = round(float(result.x), SCALE_DECIMALS) if weights.any() else 1.0
    return student._replace(readout=Readout(weights * scale, prior + (bias - prior) * scale))


def _predict_scores(result: FitResult, table: EncodedTable) -> Floats:
    """Return the scores of `table`, with shape (n_rows, n_outputs), without imputation."""
    embedding = result.embedding
    scorer = RuleScorer(embedding, embedding.extract_rules(result.atoms))
    weights = ScaledWeights.from_weights(result.readout.weights)
    return scorer.compute_sums(table, weights) + result.readout.bias

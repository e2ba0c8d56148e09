"""The steps from the arguments of `fit` to a `Model`."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Ints, get_subsample_slice
from aml_learn.constraints import Constraints
from aml_learn.constraints.parser import collect_mentioned_values
from aml_learn.constraints.validation import build_constraints, get_monotonic_columns
from aml_learn.exceptions import LeftOutWarning
from aml_learn.features import Embedding, FeatureLayout, FeatureRanges
from aml_learn.features.images.extractor import ImageFeatureExtractor
from aml_learn.model import Model, TrainingHistory
from aml_learn.preprocessing import (
    Column,
    EncodedData,
    EncodedTable,
    QuantileImputer,
    Schema,
    TableSchema,
    apply_column_types,
    fit_schema,
    format_list,
)
from aml_learn.progress import ProgressCallback, show_progress
from aml_learn.tasks import TargetScale, Task
from aml_learn.training.atom_sets import FitResult
from aml_learn.training.config import PaperConfig
from aml_learn.training.context import CheckpointFactory, TrainingContext
from aml_learn.training.distribution import fit_distribution
from aml_learn.training.duplicates import compute_fingerprint, drop_repeated_images
from aml_learn.training.ensemble import fit_class_weighted_ensemble, fit_ensemble
from aml_learn.training.inputs import create_task, validate_fit_inputs
from aml_learn.training.intervals import fit_interval_model
from aml_learn.training.main_effects import fit_with_main_effects
from aml_learn.training.monotonic import verify_monotonicity
from aml_learn.training.monotonic_check import warn_about_contradicted_signs
from aml_learn.training.outliers import shrink_unsupported_scores
from aml_learn.training.paper import PaperLearner, fit_paper_embedding
from aml_learn.training.parameters import TrainingParameters
from aml_learn.training.prediction_sets import fit_class_quantiles
from aml_learn.training.preparation import (
    EncodedRows,
    PreparedData,
    clip_targets_to_constraints,
    prepare_training_data,
)
from aml_learn.training.statistics import compute_rule_means, sum_repeated_rule_values
from aml_learn.training.steps import fit_feature_steps
from aml_learn.training.training_set import TrainingSet
from aml_learn.user_warnings import warn_user


class Distiller(Protocol):
    """The signature of `aml_learn.distillation.distill_rules`, which builds on this package."""

    def __call__(
        self,
        teacher: FitResult,
        training_set: TrainingSet,
        *,
        max_conditions: int,
        schema: TableSchema,
        target_scale: TargetScale,
        context: TrainingContext,
    ) -> FitResult:
        """Return a few rules that imitate `teacher`, with their readout in target units."""


def fit_model(
    X: Any,
    y: Any,
    parameters: TrainingParameters,
    *,
    is_regression: bool,
    distiller: Distiller,
    sample_weight: Any = None,
    groups: Any = None,
    target_name: str | None = None,
    target_format: Column | None = None,
    class_order: tuple[str, ...] = (),
    checkpoint_factory: CheckpointFactory | None = None,
) -> Model:
    """Train a model on the raw arguments of an estimator's `fit`.

    `distiller` is called only if `parameters.max_conditions` is set. `target_name`,
    `target_format` and `class_order` are recorded in the model's task.
    """
    if is_regression and parameters.uses_paper_learner:
        raise ValueError("preset='paper' is for classification: use 'default' or 'fast'")
    context = TrainingContext.from_parameters(parameters, checkpoint_factory)
    inputs = validate_fit_inputs(X, y, sample_weight, groups)
    mentioned_values = collect_mentioned_values(parameters.knowledge, is_regression)
    X = apply_column_types(inputs.X, parameters.column_types)
    # A short model is for reading, so it uses only the words that are stored as text.
    schema, data = fit_schema(
        X,
        mentioned_values,
        copy_counts=inputs.copy_counts,
        hashes_terms=parameters.max_conditions is None,
    )
    task, encoded_y = create_task(
        inputs.y,
        len(data),
        is_regression=is_regression,
        name=target_name,
        target_format=target_format,
        row_counts=inputs.row_counts,
        dropped_y=inputs.dropped_y,
    )
    if task.is_classification:
        is_class_weighted = parameters.class_weight is not None
        task = replace(task, class_order=class_order, is_class_weighted=is_class_weighted)
    task = task.with_decision(parameters.pos_label, parameters.threshold)
    _warn_about_dropped_columns(schema)
    if parameters.max_conditions is not None and schema.image_shape is not None:
        raise ValueError("max_conditions is for tables: a few pixels cannot describe images")
    schema, data = _add_calendar_features(schema, data, task, context)
    constraints = build_constraints(parameters.knowledge, parameters.monotonic_cst, schema, task)
    data = constraints.restore_decimals(data)

    with show_progress("Training", enabled=parameters.verbose) as report_progress:
        layout = _fit_layout(data, context)
        table = layout.to_table(data)
        rows = EncodedRows(
            layout=layout,
            table=table,
            images=None if isinstance(data, EncodedTable) else data,
            seasonal_dates=schema.seasonal_dates if isinstance(schema, TableSchema) else (),
            task=task,
            y=clip_targets_to_constraints(encoded_y, table, task, constraints),
            sample_weight=(
                np.ones(len(table)) if inputs.sample_weight is None else inputs.sample_weight
            ),
            row_counts=inputs.row_counts,
            groups=inputs.groups,
        )
        prepared = prepare_training_data(rows, constraints, context)
        result, history = _run_learner(rows, prepared, schema, context, report_progress)
        out_of_fold_scores = result.out_of_fold_scores
        result = _finalize_result(result, prepared, schema, distiller, context)
        model = _build_model(result, history, rows, prepared, schema, constraints, context)
        distribution = fit_distribution(
            model, rows, prepared, out_of_fold_scores, context.config.distribution
        )
        model = replace(model, distribution=distribution)
    warn_about_contradicted_signs(
        model, prepared, out_of_fold_scores, context.config.monotonic_check
    )
    return model


def _warn_about_dropped_columns(schema: Schema) -> None:
    """Warn if columns were dropped as identifiers, or as text with no frequent word."""
    names = [
        column.name for column in schema.columns if not column.is_used and column.warns_when_dropped
    ]
    if names:
        warn_user(
            "columns dropped as identifiers, or as text with no frequent word: "
            + format_list(names),
            LeftOutWarning,
        )


def _add_calendar_features(
    schema: Schema, data: EncodedData, task: Task, context: TrainingContext
) -> tuple[Schema, EncodedData]:
    """Add calendar features for each date column that has no monotonic constraint."""
    if (
        not (isinstance(schema, TableSchema) and isinstance(data, EncodedTable))
        or not context.config.use_calendar_features
        or context.is_axis_aligned
    ):
        return schema, data
    monotonic = build_constraints(None, context.parameters.monotonic_cst, schema, task)
    return schema.add_calendar_features(data, get_monotonic_columns(monotonic, schema, task))


def _fit_layout(data: EncodedData, context: TrainingContext) -> FeatureLayout:
    """Return the features of a table, or of images, for which descriptors may be fitted."""
    if isinstance(data, EncodedTable):
        return FeatureLayout.from_table(data)
    extractor = None
    if context.config.use_image_descriptors and not context.is_axis_aligned:
        extractor = ImageFeatureExtractor.fit(drop_repeated_images(data), context.seed)
    return FeatureLayout.from_image_shape(data.shape[1:], extractor)


def _run_learner(
    rows: EncodedRows,
    prepared: PreparedData,
    schema: Schema,
    context: TrainingContext,
    report_progress: ProgressCallback,
) -> tuple[FitResult, TrainingHistory]:
    """Learn atoms and a readout of standardized scores, with the learner of the config."""
    config, training_set = context.config.learner, prepared.training_set
    if isinstance(config, PaperConfig):
        is_weighted = prepared.class_factors is not None or bool(np.ptp(rows.sample_weight) > 0)
        embedding = fit_paper_embedding(training_set.layout, training_set.table, config)
        learner = PaperLearner(embedding, config, context, is_weighted)
        return learner.fit_calibrated(training_set, report_progress)
    if not rows.task.is_classification and isinstance(schema, TableSchema):

        def fit_atoms(rows: TrainingSet) -> FitResult:
            ensemble = fit_ensemble(rows, config, context, report_progress)
            return shrink_unsupported_scores(ensemble, rows, context.config.outliers)

        result = fit_with_main_effects(fit_atoms, training_set, schema.is_continuous, context)
    elif prepared.class_factors is None:
        result = fit_ensemble(training_set, config, context, report_progress)
    else:
        result = fit_class_weighted_ensemble(
            training_set, prepared.class_factors, config, context, report_progress
        )
    return result, _count_unusable_rows(rows)


def _count_unusable_rows(rows: EncodedRows) -> TrainingHistory:
    """Count the empty rows, and the negative duples that equal rows with different labels lose.

    The ensemble has "is missing" constants, so no row's term is inside another's.
    """
    pair_hashes = rows.row_hashes + rows.task.get_strata(rows.y).astype(np.uint64)
    _, first_rows = np.unique(pair_hashes, return_index=True)
    _, label_counts = np.unique(rows.row_hashes[first_rows], return_counts=True)
    empty_row_count = 0
    if not rows.table.sparse_feature_count:
        empty_row_count = int(rows.table.get_missing_mask().all(axis=1).sum())
    return TrainingHistory(
        empty_rows=empty_row_count, dropped_negatives=int(label_counts[label_counts > 1].sum())
    )


def _finalize_result(
    result: FitResult,
    prepared: PreparedData,
    schema: Schema,
    distiller: Distiller,
    context: TrainingContext,
) -> FitResult:
    """Return `result` with its readout in target units, distilled if `max_conditions` is set."""
    if context.parameters.max_conditions is None:
        return result.to_target_units(prepared.target_scale)
    return distiller(
        result,
        prepared.training_set,
        max_conditions=context.parameters.max_conditions,
        schema=schema.require_table("max_conditions"),
        target_scale=prepared.target_scale,
        context=context,
    )


def _build_model(
    result: FitResult,
    history: TrainingHistory,
    rows: EncodedRows,
    prepared: PreparedData,
    schema: Schema,
    constraints: Constraints,
    context: TrainingContext,
) -> Model:
    """Verify `result`, compute the statistics that a model stores, and construct the model."""
    task, training_set, target_scale = rows.task, prepared.training_set, prepared.target_scale
    embedding, readout = result.embedding, result.readout
    rules = embedding.extract_rules(result.atoms)
    margin_weights = task.compute_margins(readout.weights)
    verify_monotonicity(embedding, rules, margin_weights, training_set.monotonic_signs)

    is_distilled = context.parameters.max_conditions is not None
    imputer = None if is_distilled else prepared.imputer
    feature_ranges = None if schema.image_shape else FeatureRanges.from_values(rows.table.numeric)
    feature_steps = None
    if isinstance(schema, TableSchema) and feature_ranges is not None:
        numeric = rows.table.numeric[prepared.selected.rows]
        feature_steps = fit_feature_steps(schema, numeric, feature_ranges, context.config.steps)
    interval_model, target_range = None, None
    if not task.is_classification and result.out_of_fold_scores is not None:
        interval_model = fit_interval_model(
            embedding,
            rules,
            training_set,
            result.out_of_fold_scores,
            target_scale,
            context,
            is_nonnegative=prepared.y_range[0] >= 0,
        )
        # A short model has one fixed range, which its description, SQL and proofs can state.
        terms = result.linear_terms
        if feature_ranges is not None and not is_distilled:
            embedding = embedding.with_clip_ranges(feature_ranges)
            terms = terms.select_inside(feature_ranges)
        target_range = terms.widen_target_range(
            prepared.y_range, target_scale.center, rows.table.numeric
        )
    return Model(
        schema=schema,
        task=task,
        embedding=embedding,
        atoms=result.atoms,
        weights=readout.weights,
        bias=readout.bias,
        prior=target_scale.to_target_units(training_set.prior),
        support=_count_support(embedding, rules, rows, imputer),
        clause_means=_compute_clause_means(
            embedding, training_set.table, context.config.max_clause_mean_rows
        ),
        imputer=imputer,
        history=history._replace(fingerprint=compute_fingerprint(rows.table, rows.row_hashes)),
        interval_model=interval_model,
        class_quantiles=fit_class_quantiles(
            training_set, result.out_of_fold_scores, context.config.max_class_quantiles
        ),
        target_range=target_range,
        linear_terms=result.linear_terms,
        feature_ranges=feature_ranges,
        feature_steps=feature_steps,
        is_distilled=is_distilled,
        constraints=constraints,
    )


def _count_support(
    embedding: Embedding, rules: RaggedArray, rows: EncodedRows, imputer: QuantileImputer | None
) -> Ints:
    """Return how many rows of each stratum satisfy each rule, with shape (n_atoms, n_strata)."""
    embedding = embedding.with_boolean_clauses(imputer)
    strata, stratum_count = rows.task.get_strata(rows.y), len(rows.task.stratum_counts)
    if rows.row_counts is None:
        counts = embedding.sum_rule_values_by_group(rules, rows.table, strata, stratum_count)
    else:
        counts = sum_repeated_rule_values(
            embedding, rules, rows.table, strata, stratum_count, rows.row_counts
        )
    return np.ascontiguousarray(counts.round(), np.int32)


def _compute_clause_means(embedding: Embedding, table: EncodedTable, max_rows: int) -> Floats:
    """Return the mean of each constant's clause over at most `max_rows` evenly spaced rows."""
    clauses = RaggedArray.make_singletons(len(embedding.conditions))
    return compute_rule_means(embedding, clauses, table[get_subsample_slice(len(table), max_rows)])

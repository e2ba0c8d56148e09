"""The fitted model. Prediction, inspection, export and serialization read only this."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import aml_fast
from aml_fast.packing import RaggedArray
from aml_learn.arrays import Bytes, Floats, Indices, Ints, Mask, ceil_divide
from aml_learn.constraints import NO_CONSTRAINTS, Constraints
from aml_learn.exceptions import OutOfRangeWarning, UnseenWarning
from aml_learn.features import (
    NO_LINEAR_TERMS,
    Embedding,
    FeatureRanges,
    LinearTerms,
    RuleScorer,
    ScaledWeights,
)
from aml_learn.features.distribution import TrainingDistribution
from aml_learn.marginalization import IMPUTATION_CHUNK_ROWS, Marginalizer
from aml_learn.preprocessing import (
    EncodedData,
    EncodedTable,
    QuantileImputer,
    Schema,
    TableSchema,
    format_list,
)
from aml_learn.tasks import Task
from aml_learn.user_warnings import warn_user

MIN_ROWS_PER_THREAD = 4096
"""Fewer rows take less time than it costs to start a thread and merge its result."""
FAR_RANGE_DISTANCE = 0.5
"""A value more than this many widths of its training range outside that range is far from it."""
MAX_TAIL_DISTANCE = 2.0
"""Up to this distance, a few far values in a large batch are the tail of the same distribution."""


class TrainingHistory(NamedTuple):
    """Statistics of the fit that produced a model."""

    empty_rows: int = 0
    """Training rows that had no constant."""
    inner_rows: int = 0
    """Training rows whose term lay strictly inside the term of a row of another class."""
    dropped_negatives: int = 0
    """Negative duples that were dropped because they could not hold."""
    batch_sizes: NDArray[np.int64] = np.zeros((0, 4), np.int64)
    """For the paper preset, a row for each batch: candidates, indicators, master and union."""
    fingerprint: int | None = None
    """A hash of the training data that does not depend on the order of the rows."""


class IntervalModel(NamedTuple):
    """The scale of a regressor's residuals, as a second weighted sum of its rules."""

    weights: Floats
    """Shape (n_atoms,)."""
    bias: float
    min_scale: float
    lower_quantiles: Floats
    """Evenly spaced quantiles of how far the lower half of the held-out residuals lies below 0,
    each over its row's scale."""
    upper_quantiles: Floats
    """The same for how far the upper half lies above 0."""
    is_nonnegative: bool
    """Whether no training target was negative, so that no bound is either."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """A row's scores are `bias`, plus each atom's `weights` times the value of the atom's rule.

    A regressor's score also includes its `linear_terms`.

    The atoms' constants are the embedding's, then one for each class. A row *misses* an atom when
    it has none of its constants. The rule's value is then 1, and otherwise 0, except that it lies
    between them near a smooth threshold.
    """

    schema: Schema
    task: Task
    embedding: Embedding
    atoms: aml_fast.Atomization
    weights: Floats
    """Shape (n_atoms, n_outputs), in the target's units."""
    bias: Floats
    """Shape (n_outputs,)."""
    prior: Floats
    """Shape (n_outputs,): the scores of a row of which nothing is known."""
    support: Ints
    """Shape (n_atoms, n_strata): how many training rows of each stratum satisfy each rule."""
    clause_means: Floats
    """Shape (n_conditions,): each clause's mean over the training rows."""
    imputer: QuantileImputer | None
    """Without one, a clause on an unknown value takes its condition's `missing_output`."""
    history: TrainingHistory
    interval_model: IntervalModel | None = None
    class_quantiles: tuple[Floats, ...] | None = None
    """For each class, ascending quantiles of its held-out log probability on its own rows, one for
    each independent row up to a limit. None if the model gives no prediction sets."""
    target_range: tuple[float, float] | None = None
    """The bounds of a regressor's predictions: the training targets' range, widened as far as
    `linear_terms` reach inside `feature_ranges`, or in a short model anywhere. It can be infinite.
    """
    linear_terms: LinearTerms = NO_LINEAR_TERMS
    feature_ranges: FeatureRanges | None = None
    """The training range of each numeric feature. None for images and in formats 1 and 2."""
    feature_steps: Floats | None = None
    """The precision of each numeric feature, such as 0.01 or a day. None where the ranges are."""
    distribution: TrainingDistribution | None = None
    """None in formats 1 and 2."""
    is_distilled: bool = False
    """Whether it was limited to `max_conditions`: hard thresholds, no projections, no imputer."""
    constraints: Constraints = NO_CONSTRAINTS

    def __post_init__(self) -> None:
        """Raise ValueError unless every array matches the atoms, the task and the embedding."""
        atom_count, output_count = len(self.atoms), self.task.n_outputs
        expected_shapes: list[tuple[str, NDArray[Any], tuple[int, ...]]] = [
            ("weights", self.weights, (atom_count, output_count)),
            ("bias", self.bias, (output_count,)),
            ("prior", self.prior, (output_count,)),
            ("support", self.support, (atom_count, len(self.task.stratum_counts))),
            ("clause_means", self.clause_means, (len(self.embedding.conditions),)),
        ]
        if self.interval_model is not None:
            expected_shapes.append(
                ("interval_model.weights", self.interval_model.weights, (atom_count,))
            )
        for name, array, shape in expected_shapes:
            if array.shape != shape:
                raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")

    def with_decision(self, pos_label: Any, threshold: float) -> Model:
        """Return this model with `Task.with_decision` applied. Its scores do not change."""
        task = self.task.with_decision(pos_label, threshold)
        return self if task is self.task else replace(self, task=task)

    def encode_rows(self, X: Any, estimator_name: str = "the model") -> EncodedData:
        """Return X as the schema and the constraints read it."""
        return self.constraints.restore_decimals(self.schema.transform(X, estimator_name))

    def encode_input(self, X: Any, estimator_name: str = "the model") -> EncodedData:
        """Return `encode_rows` of X, with warnings where it is unlike the training data."""
        data = self.encode_rows(X, estimator_name)
        if self.feature_ranges is not None and isinstance(data, EncodedTable):
            schema, training_row_count = self.schema.require_table(), self.task.n_training_rows
            _warn_out_of_range(schema, self.feature_ranges, data.numeric, training_row_count)
        if self.imputer is not None and isinstance(data, EncodedTable):
            _warn_recoded(self.schema.require_table(), self.imputer.find_recoded_columns(data))
        return data

    def predict(self, data: EncodedData, n_jobs: int | None = None) -> NDArray[Any]:
        """Return each row's class label or predicted value."""
        return self.task.predict_targets(self.predict_scores(data, n_jobs))

    def predict_scores(self, data: EncodedData, n_jobs: int | None = None) -> Floats:
        """Return the raw scores, (n_rows, n_outputs), from which every prediction derives.

        Many rows are divided among `n_jobs` threads, counted as in joblib.
        """
        if len(data) < 2 * MIN_ROWS_PER_THREAD:
            return self._predict_chunk(data)
        from joblib import effective_n_jobs  # `aml predict` on a small file need not wait for it.

        if (thread_count := effective_n_jobs(n_jobs)) > 1:
            size = max(ceil_divide(len(data), thread_count), MIN_ROWS_PER_THREAD)
            chunks = [data[start : start + size] for start in range(0, len(data), size)]
            # joblib polls for results every 10 ms, which is as long as such a chunk takes.
            with ThreadPoolExecutor(len(chunks)) as executor:
                return np.vstack(list(executor.map(self._predict_chunk, chunks)))
        return self._predict_chunk(data)

    def _predict_chunk(self, data: EncodedData) -> Floats:
        """Return `predict_scores` of `data`, computed on the calling thread."""
        scores = self.clip_to_target_range(data, self.compute_unconstrained_scores(data))
        # A constraint may lie outside the training targets' range, so it comes last.
        return self.constraints.enforce(data, scores)

    def clip_to_target_range(self, data: EncodedData, scores: Floats) -> Floats:
        """Return the `scores` of `data` clipped to `target_range`, if there is one.

        A row's range is extended by what the linear terms add outside `feature_ranges`. A range
        without negative values is not extended below 0.
        """
        if self.target_range is None:
            return scores
        (lower, upper), ranges = self.target_range, self.feature_ranges
        clipped = scores.clip(lower, upper)
        if not self.linear_terms or ranges is None or not isinstance(data, EncodedTable):
            return clipped
        if len(rows := ranges.find_outside_rows(data.numeric)):
            numeric = data.numeric[rows]
            trends = self.linear_terms.compute_sums(numeric)
            trends -= self.linear_terms.select_inside(ranges).compute_sums(numeric)
            row_lower = (lower + trends.clip(max=0)).clip(min=0 if lower >= 0 else None)
            clipped[rows] = scores[rows].clip(row_lower, upper + trends.clip(min=0))
        return clipped

    def compute_unconstrained_scores(self, data: EncodedData) -> Floats:
        """Return the scores before clipping, and before the constraints that the rows satisfy.

        A row with unknown values gets about the average over its imputed copies.
        """
        is_unknown = self._find_unknown_values(data)
        if is_unknown is None:
            return self.compute_linear_scores(data)
        assert self.imputer is not None and isinstance(data, EncodedTable)
        if self.imputer.scores_each_copy:
            scores = self.compute_linear_scores(data)
            for rows, table in self.iter_incomplete_rows(data):
                scores[rows] = self.task.average_scores(self.compute_imputed_scores(table))
        else:
            mean_scores = self.compute_linear_scores(data, is_unknown)
            scores = self.marginalizer.average_copies(data, is_unknown, mean_scores)
        fractions = self.imputer.compute_prior_fractions(is_unknown)
        # `prior_error` needs the main effects of all columns, which take long in a wide model.
        return scores + fractions * self.prior_error if fractions.any() else scores

    def compute_imputed_scores(self, table: EncodedTable) -> Floats:
        """Return the scores of each row's imputed copies, (n_rows, n_samples, n_outputs)."""
        assert self.imputer is not None
        imputed = self.imputer.impute_all(table)
        scores = self.constraints.enforce(imputed, self.compute_linear_scores(imputed))
        return scores.reshape(len(table), -1, self.task.n_outputs)

    def compute_linear_scores(self, data: EncodedData, is_unknown: Mask | None = None) -> Floats:
        """Return `bias` plus the weighted rules and the linear terms, (n_rows, n_outputs).

        The clauses on the values at `is_unknown`, (n_rows, n_dense_features), take their means.
        """
        scores = self.scorer.compute_sums(data, self._summed_weights, is_unknown)
        if scores.shape[1] < self.task.n_outputs:
            scores = self.task.expand_margins(scores)
        scores += self.bias
        if self.linear_terms and isinstance(data, EncodedTable):
            scores += self.linear_terms.compute_sums(data.numeric)
        return scores

    def compute_rule_values(self, data: EncodedData) -> Bytes:
        """Return `Embedding.compute_quantized_rule_values`, averaged over any imputed copies."""
        values = self.embedding.compute_quantized_rule_values(self.rules, data)
        for rows, table in self.iter_incomplete_rows(data):
            assert self.imputer is not None
            imputed = self.imputer.impute_all(table)
            imputed_values = self.embedding.compute_quantized_rule_values(self.rules, imputed)
            values[rows] = (
                imputed_values.reshape(len(rows), len(self.imputer), -1).mean(axis=1).round()
            )
        return values

    def iter_incomplete_rows(self, data: EncodedData) -> Iterator[tuple[Indices, EncodedTable]]:
        """Yield the rows of `data` that need imputation in chunks, as indices and as a table."""
        if self.imputer is None or not isinstance(data, EncodedTable):
            return
        incomplete_rows = np.flatnonzero(self.imputer.get_imputation_mask(data).any(axis=1))
        for start in range(0, len(incomplete_rows), IMPUTATION_CHUNK_ROWS):
            rows = incomplete_rows[start : start + IMPUTATION_CHUNK_ROWS]
            yield rows, data[rows]

    def compute_weighted_sums(self, data: EncodedData, weights: NDArray[np.floating]) -> Floats:
        """Return the matrix product of the rule values, (n_rows, n_atoms), and `weights`."""
        scaled = ScaledWeights.from_weights(weights)
        return self.scorer.compute_sums(data, scaled, self._find_unknown_values(data))

    @cached_property
    def scorer(self) -> RuleScorer:
        """The evaluator of weighted sums of `rules`."""
        samples = None if self.imputer is None else self._tabulate_samples(self.imputer)
        return RuleScorer(self.embedding, self.rules, samples)

    @cached_property
    def marginalizer(self) -> Marginalizer:
        """The average over the samples of `imputer`, which the model must have."""
        assert self.imputer is not None
        layout = self.embedding.layout
        features = np.union1d(self.scorer.inputs, self.linear_terms.features).astype(np.intp)
        return Marginalizer(
            self.compute_linear_scores,
            self._tabulate_samples(self.imputer),
            task=self.task,
            constraints=self.constraints,
            imputer=self.imputer,
            used_columns=features[features < layout.dense_feature_count],
        )

    @cached_property
    def prior_error(self) -> Floats:
        """Shape (n_outputs,): what a row of which nothing is known needs to get `prior`.

        Imputation ignores correlations between columns, so alone it would not reproduce `prior`.
        """
        assert self.imputer is not None
        samples = self._tabulate_samples(self.imputer)
        if samples.sparse_feature_count:
            return np.zeros(self.task.n_outputs)
        if self.imputer.scores_each_copy:
            scores = self.task.average_scores(self.compute_linear_scores(samples)[None])
        else:
            is_unknown = np.ones((1, len(self.imputer.has_missing_rule)), bool)
            empty_row = samples[:1].mask_values(is_unknown)
            mean_scores = self.compute_linear_scores(empty_row, is_unknown)
            offsets = self.marginalizer.compute_offsets()
            scores = self.task.average_shifted_scores(mean_scores, is_unknown, offsets)
        return np.asarray(self.prior - scores[0])

    @cached_property
    def rules(self) -> RaggedArray:
        """Each atom's generators, without the constants of the classes."""
        return self.embedding.extract_rules(self.atoms)

    def list_rule_constants(self) -> tuple[Indices, Ints]:
        """Return the atom and the constant of every clause of every rule, as two arrays."""
        return _get_row_indices(self.rules), self.rules.indices

    def get_rule_constants(self, atom: int) -> list[int]:
        """Return the constants whose clauses make up the rule of the atom with index `atom`."""
        indptr, indices = self.rules
        constants: list[int] = indices[indptr[atom] : indptr[atom + 1]].tolist()
        return constants

    @cached_property
    def excluded_classes(self) -> Mask:
        """Shape (n_atoms, n_classes): whether missing the atom counts as a miss for the class."""
        generators = self.atoms.generators
        class_indices = generators.indices - len(self.embedding.conditions)
        is_class = class_indices >= 0
        is_excluded = np.zeros((len(self.atoms), self.task.n_classes), bool)
        is_excluded[_get_row_indices(generators)[is_class], class_indices[is_class]] = True
        return is_excluded

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields without the cached kernel objects, which cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _summed_weights(self) -> ScaledWeights:
        """The weights of the margins if those determine the scores, and otherwise `weights`."""
        margin_weights = self.task.compute_margins(self.weights)
        is_equivalent = np.array_equal(self.task.expand_margins(margin_weights), self.weights)
        return ScaledWeights.from_weights(margin_weights if is_equivalent else self.weights)

    def _find_unknown_values(self, data: EncodedData) -> Mask | None:
        """Return the mask of the values of `data` that need imputation, or None if none does."""
        if self.imputer is None or not isinstance(data, EncodedTable) or data.is_complete:
            return None
        is_unknown = self.imputer.get_imputation_mask(data)
        return is_unknown if is_unknown.any() else None

    def _tabulate_samples(self, imputer: QuantileImputer) -> EncodedTable:
        """Return the samples of `imputer` as rows, whose sparse features are zero."""
        layout = self.embedding.layout
        return imputer.to_table(layout.category_counts, layout.sparse_count)


def _warn_out_of_range(
    schema: TableSchema, ranges: FeatureRanges, numeric: Floats, training_row_count: int
) -> None:
    """Warn of the columns with more far values than chance explains, and give the count in each."""
    # Distances are slow to compute, so they are limited to the few rows that could be far.
    outside_rows = ranges.find_outside_rows(numeric, FAR_RANGE_DISTANCE / 2)
    if not len(outside_rows):
        return
    distances = ranges.compute_distances(numeric[outside_rows])
    is_far = distances > FAR_RANGE_DISTANCE
    # A new value is the least or the greatest of n + 1 with probability 2 / (n + 1).
    expected_count = 2 * len(numeric) / (training_row_count + 1)
    is_far &= (is_far.sum(axis=0) > expected_count) | (distances.max(axis=0) > MAX_TAIL_DISTANCE)
    if not is_far.any():
        return
    column_indices = np.array(schema.numeric_indices)
    counts = []
    for index in np.unique(column_indices[is_far.any(axis=0)]).tolist():
        row_count = is_far[:, column_indices == index].any(axis=1).sum()
        counts.append(f"{row_count:,} in {schema.columns[index].name!r}")
    message = f"values far outside the training range: {format_list(counts, format_item=str)}"
    warn_user(message, OutOfRangeWarning)


def _warn_recoded(schema: TableSchema, code_indices: Indices) -> None:
    """Warn of the categorical columns at `code_indices`, whose values are mostly not stored."""
    if names := [schema.columns[schema.categorical_indices[i]].name for i in code_indices]:
        message = f"most values were absent or infrequent in training, in: {format_list(names)}"
        warn_user(message, UnseenWarning)


def _get_row_indices(array: RaggedArray) -> Indices:
    """Return the row of each item of `array.indices`."""
    return np.repeat(np.arange(array.size), np.diff(array.indptr))

"""Choose the events of a model's `TrainingDistribution`, and measure their frequencies."""

from typing import NamedTuple

import numpy as np

from aml_learn.arrays import (
    Floats,
    Indices,
    Ints,
    compute_effective_size,
    get_subsample_slice,
    round_significand,
)
from aml_learn.features import Conditions, FeatureLayout, Relation
from aml_learn.features.distribution import (
    EventFrequencies,
    TrainingDistribution,
    count_events,
    summarize_input,
)
from aml_learn.model import Model
from aml_learn.preprocessing import INFREQUENT, EncodedTable, Schema, TableSchema
from aml_learn.training.config import DistributionConfig
from aml_learn.training.held_out import collect_reference_scores
from aml_learn.training.preparation import EncodedRows, PreparedData
from aml_learn.training.statistics import TINY


def fit_distribution(
    model: Model,
    rows: EncodedRows,
    prepared: PreparedData,
    out_of_fold_scores: Floats | None,
    config: DistributionConfig,
) -> TrainingDistribution:
    """Return the distribution of the inputs and of the held-out predictions of `model`."""
    selected = prepared.selected
    row_count = len(selected.rows)
    sample = np.arange(row_count)[get_subsample_slice(row_count, config.max_rows)]
    indices, sample_weight = selected.rows[sample], selected.sample_weight[sample]
    weighting = _Weighting.from_weights(sample_weight, selected.group_ids[sample], config)

    data = (rows.table if rows.images is None else rows.images)[indices]
    table = summarize_input(data)
    events = _choose_input_events(model.schema, table, config)
    inputs = weighting.measure_events(events, table)
    inputs = _allow_new_categories(inputs, rows.table.codes[selected.rows])
    scores = collect_reference_scores(model, data, prepared, out_of_fold_scores, sample)
    if scores is None:
        return TrainingDistribution(inputs, predictions=None)

    outputs = EncodedTable.from_numeric(model.task.apply_inverse_link(scores.held_out))
    features, thresholds = _choose_output_thresholds(model, outputs, rows.y[indices], config)
    events = Conditions.from_arrays(np.tile(features, 3), Relation.ABOVE, thresholds.ravel())
    measured = weighting.measure_events(events, outputs)
    # The training rows have not drifted either, although the model is more confident on them.
    fitted_outputs = model.task.apply_inverse_link(scores.fitted)
    fitted = weighting.measure_events(events, EncodedTable.from_numeric(fitted_outputs))
    lower, upper = (
        np.minimum(measured.lower, fitted.lower),
        np.maximum(measured.upper, fitted.upper),
    )
    lowered, stated, raised = np.arange(len(events)).reshape(thresholds.shape)
    predictions = EventFrequencies(
        events=events[stated],
        fractions=measured.fractions[stated],
        lower=(lower[raised] - config.fraction_tolerance).clip(min=0),
        upper=(upper[lowered] + config.fraction_tolerance).clip(max=1),
        sample_sizes=measured.sample_sizes[stated],
    )
    return TrainingDistribution(inputs, predictions)


class _Weighting(NamedTuple):
    """The rows' weights, in bins of nearly equal ones, within which a kernel counts events."""

    bins: Ints
    """Shape (n_rows,)."""
    bin_weights: Floats
    """Shape (n_bins,): the mean weight of each bin's rows."""
    sample_size: float

    @classmethod
    def from_weights(
        cls, sample_weight: Floats, group_ids: Indices, config: DistributionConfig
    ) -> _Weighting:
        """Return the weighting of the rows. Those with equal `group_ids` count as one sample."""
        keys = round_significand(sample_weight.clip(min=config.min_weight), config.weight_bits)
        _, bins, bin_sizes = np.unique(keys, return_inverse=True, return_counts=True)
        return cls(
            bins.astype(np.int32),
            np.bincount(bins, sample_weight) / bin_sizes,
            compute_effective_size(np.bincount(group_ids, sample_weight)),
        )

    def measure_events(self, events: Conditions, table: EncodedTable) -> EventFrequencies:
        """Return the weighted fractions, with a range that extends to the unweighted ones.

        Weights and duplicates may describe the population, or only the importance of the rows.
        """
        counts, totals = count_events(events, table, self.bins)
        weighted_totals = (totals * self.bin_weights).sum(axis=1)
        weighted = (counts * self.bin_weights).sum(axis=1) / weighted_totals.clip(min=TINY)
        unweighted = counts.sum(axis=1) / totals.sum(axis=1).clip(min=1)
        return EventFrequencies(
            events=events,
            fractions=weighted,
            lower=np.minimum(weighted, unweighted),
            upper=np.maximum(weighted, unweighted),
            sample_sizes=self.sample_size * totals.sum(axis=1) / len(table),
        )


def _choose_input_events(
    schema: Schema, table: EncodedTable, config: DistributionConfig
) -> Conditions:
    """Return events for each column's missing values, quantiles, categories or frequent terms."""
    layout = FeatureLayout.from_table(table)
    ordered, terms = np.array(layout.numeric_block, np.intp), np.zeros(0, np.intp)
    if isinstance(schema, TableSchema):
        terms, numbers = _select_sparse_features(schema, table, config)
        is_value = np.array([field is None for field in schema.numeric_fields], bool)
        ordered = np.append(ordered[is_value], layout.sparse_block.start + numbers)
    values = layout.compute_values(table, ordered.astype(np.int32))
    quantiles = _compute_quantiles(values, config.quantiles)
    is_distinct = ~np.isnan(quantiles)
    is_distinct[:, 1:] &= quantiles[:, 1:] != quantiles[:, :-1]
    is_observed = is_distinct[:, 0]
    return Conditions.concatenate(
        [
            Conditions.from_arrays([*ordered, *layout.categorical_block], Relation.IS_MISSING, 0),
            Conditions.from_arrays(
                ordered[is_observed], Relation.NOT_ABOVE, quantiles[is_observed, 0]
            ),
            Conditions.from_arrays(
                ordered.repeat(is_distinct.sum(axis=1)), Relation.ABOVE, quantiles[is_distinct]
            ),
            _list_category_events(layout),
            Conditions.from_arrays(layout.sparse_block.start + terms, Relation.ABOVE, 0),
        ]
    )


def _list_category_events(layout: FeatureLayout) -> Conditions:
    """Return for each categorical feature an event for unknown values, then one per category."""
    counts = np.array(layout.category_counts, np.intp)
    codes = [code for count in layout.category_counts for code in (INFREQUENT, *range(count))]
    return Conditions.from_arrays(
        np.repeat(layout.categorical_block, counts + 1), Relation.IS, codes
    )


def _select_sparse_features(
    schema: TableSchema, table: EncodedTable, config: DistributionConfig
) -> tuple[Indices, Indices]:
    """Return the sorted indices of each text's most frequent terms, and of the densest numbers."""
    counts = np.bincount(table.sparse_features.indices, minlength=table.sparse_feature_count)

    def select_top_features(start: int, stop: int, max_count: int) -> Indices:
        return start + np.sort(np.argsort(-counts[start:stop], kind="stable")[:max_count])

    terms, start = np.zeros(0, np.intp), 0
    for column in schema.columns:
        if column.is_tokenized:
            stop = start + len(column.term_names)
            frequent = select_top_features(start, stop, config.max_terms)
            terms = np.append(terms, frequent[counts[frequent] >= config.min_term_rows])
            start = stop
    return terms, select_top_features(start, len(counts), config.max_sparse_columns)


def _compute_quantiles(values: Floats, probabilities: tuple[float, ...]) -> Floats:
    """Return quantiles of each row of `values`, ignoring NaN, (n_features, n_probabilities)."""
    last_indices = (~np.isnan(values)).sum(axis=1, keepdims=True) - 1
    indices = (last_indices * np.array(probabilities)).round().astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=1), indices, axis=1)


def _allow_new_categories(frequencies: EventFrequencies, codes: Ints) -> EventFrequencies:
    """Raise the upper fraction of unknown categories by the leave-one-out (Good-Turing) estimate.

    The categories were chosen on all the training rows' `codes`, so new rows have more unknown
    ones without any drift.
    """
    events, upper = frequencies.events, frequencies.upper.copy()
    unknown_events = np.flatnonzero((events.relation == Relation.IS) & (events.value == INFREQUENT))
    for event, column_codes in zip(unknown_events, codes.T, strict=True):
        code_counts = np.bincount(column_codes - INFREQUENT).tolist()
        infrequent_count, counts = code_counts[0], code_counts[-INFREQUENT:]
        # Without one of its rows, a category is lost if it has no other, or is the rarest stored.
        min_count = min(filter(None, counts), default=0) if infrequent_count else 1
        upper[event] += min_count * counts.count(min_count) / max(infrequent_count + sum(counts), 1)
    return frequencies._replace(upper=upper.clip(max=1))


def _choose_output_thresholds(
    model: Model, outputs: EncodedTable, y: Floats, config: DistributionConfig
) -> tuple[Indices, Floats]:
    """Return each event's output, and its threshold lowered, as it is and raised, (3, n_events).

    The model averages members that each held out other rows, so its predictions differ a little
    from the out-of-fold ones. The shifted thresholds allow for that.
    """
    shifts = np.array([[-1.0], [0.0], [1.0]])
    if model.task.is_classification:
        classes = np.arange(model.task.n_classes).repeat(len(config.probabilities))
        values = np.tile(config.probabilities, model.task.n_classes)
        factors = config.odds_tolerance**shifts
        return classes, values * factors / (1 + values * (factors - 1))
    values = np.unique(_compute_quantiles(outputs.numeric.T, config.probabilities))
    tolerance = config.error_tolerance * np.abs(y - outputs.numeric[:, 0]).mean()
    return np.zeros(len(values), np.intp), values + shifts * tolerance

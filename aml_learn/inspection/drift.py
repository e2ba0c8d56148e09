"""Drift detection: compare new rows with the training distribution that a model stores.

Each stored event gets Fisher's exact test of its training count against its new count. That test
allows for the sampling error of both, and holds with ties and with few rows. A Bonferroni
correction divides the significance level among the columns, and then among each column's events.
"""

import warnings
from collections import Counter
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import scipy  # It loads `scipy.stats`, a quarter of a second, on first use.

from aml_learn.arrays import Floats, Indices, Mask, compute_effective_size
from aml_learn.constraints.grammar import Clause, format_class_label, format_column_name
from aml_learn.exceptions import UnseenWarning
from aml_learn.features import FeatureBlock, Relation
from aml_learn.features.distribution import (
    IMAGE_STATISTICS,
    EventFrequencies,
    count_events,
    summarize_input,
)
from aml_learn.inspection.drift_report import DriftFinding, DriftKind, DriftReport
from aml_learn.inspection.feature_map import get_column_index
from aml_learn.inspection.formatting import format_amount, format_probability_name
from aml_learn.model import Model
from aml_learn.preprocessing import (
    INFREQUENT,
    UNSEEN,
    Column,
    EncodedTable,
    NumberColumn,
    TableSchema,
    adapt_table,
)
from aml_learn.preprocessing.column_types.categorical import CategoricalColumn
from aml_learn.preprocessing.parsers import format_category

DEFAULT_ALPHA = 0.05


class EventTests(NamedTuple):
    """The results of the tests of some events. All arrays have shape (n_events,)."""

    training: EventFrequencies
    fractions: Floats
    """In the new rows."""
    p_values: Floats
    """Two-sided, and adjusted for all the tests of the call."""

    @property
    def differences(self) -> Floats:
        """The new fractions minus those of training."""
        return self.fractions - self.training.fractions

    def select_strongest(self, events: Indices) -> int:
        """Return the one of `events` with the least p-value. A tie goes to the largest change."""
        order = np.lexsort((-np.abs(self.differences[events]), self.p_values[events]))
        return int(events[order[0]])

    def to_finding(
        self, event: int, column: str | None, kind: DriftKind, text: str
    ) -> DriftFinding:
        """Return the finding of the test with the index `event`, whose description is `text`."""
        fraction, training_fraction = self.fractions[event], self.training.fractions[event]
        return DriftFinding(
            column,
            kind,
            text,
            float(fraction),
            float(training_fraction),
            float(self.p_values[event]),
        )


def detect_drift(
    model: Model,
    X: Any,
    groups: Any = None,
    alpha: float = DEFAULT_ALPHA,
    estimator_name: str = "the model",
) -> DriftReport:
    """Return how X differs from the training data. `alpha` bounds the rate of false alarms."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise ValueError(f"alpha must be a number above 0 and below 1, not {alpha!r}")
    if model.distribution is None:
        raise ValueError(
            "this model has no training distribution, since an older release fitted it; "
            "fit it again to detect drift"
        )
    with warnings.catch_warnings(action="ignore", category=UnseenWarning):
        data = model.encode_rows(X, estimator_name)
    sample_size = float(len(data))
    if groups is not None:
        from aml_learn.training import encode_groups  # It loads scikit-learn.

        group_sizes = np.bincount(encode_groups(groups, len(data)))
        sample_size = compute_effective_size(group_sizes.astype(np.float64))

    inputs, predictions = model.distribution
    columns, event_columns = _list_event_columns(model, inputs)
    family_count = len(columns) + (predictions is not None)
    test_counts = family_count * np.bincount(event_columns)[event_columns]
    tests = _test_events(inputs, summarize_input(data), sample_size, test_counts)
    is_significant = tests.p_values <= alpha
    is_date = np.array([column.has_calendar for column in columns], bool)[event_columns]
    is_later = is_date & _find_upward_shifts(tests)
    findings = _describe_columns(model, tests, is_significant & ~is_later, columns, event_columns)
    if predictions is not None:
        outputs = model.task.apply_inverse_link(model.predict_scores(data))
        test_count = family_count * len(predictions.events)
        tests = _test_events(
            predictions, EncodedTable.from_numeric(outputs), sample_size, test_count
        )
        findings += _describe_predictions(model, tests, tests.p_values <= alpha)
    later_columns = np.unique(event_columns[is_significant & is_later]).tolist()
    return DriftReport(
        row_count=len(data),
        compared_columns=[column.name for column in columns],
        compares_predictions=predictions is not None,
        findings=findings,
        later_date_columns=[columns[index].name for index in later_columns],
        unseen_categories=_count_unseen_categories(model, X),
    )


def _test_events(
    training: EventFrequencies, table: EncodedTable, sample_size: float, test_counts: Indices | int
) -> EventTests:
    """Test each event in `table`, whose rows are worth `sample_size` independent ones."""
    counts, totals = (
        array[:, 0]
        for array in count_events(training.events, table, np.zeros(len(table), np.int32))
    )
    fractions = counts / totals.clip(min=1)
    new_sizes = np.round(totals * sample_size / len(table))
    new_counts, training_sizes = np.round(fractions * new_sizes), np.round(training.sample_sizes)
    # The null hypothesis is a range of fractions, so the nearest one is tested.
    training_counts = np.round(fractions.clip(training.lower, training.upper) * training_sizes)
    is_above, is_below = fractions > training.upper, fractions < training.lower
    margins = np.array([new_sizes + training_sizes, new_counts + training_counts, new_sizes])
    tails = np.ones(len(fractions))
    tails[is_above] = scipy.stats.hypergeom.sf(new_counts[is_above] - 1, *margins[:, is_above])
    tails[is_below] = scipy.stats.hypergeom.cdf(new_counts[is_below], *margins[:, is_below])
    # `fmin` replaces the NaN of a test without rows.
    return EventTests(training, fractions, np.fmin(2 * test_counts * tails, 1))


def _list_event_columns(model: Model, inputs: EventFrequencies) -> tuple[list[Column], Indices]:
    """Return the columns that have events, and each event's index among them."""
    features, event_features = np.unique(inputs.events.feature, return_inverse=True)
    if model.schema.image_shape:
        return [NumberColumn(IMAGE_STATISTICS[feature]) for feature in features], event_features
    feature_columns = [get_column_index(model, feature) for feature in features.tolist()]
    indices, inverse = np.unique(np.array(feature_columns, np.intp), return_inverse=True)
    return [model.schema.columns[index] for index in indices], inverse[event_features]


def _find_upward_shifts(tests: EventTests) -> Mask:
    """Return a mask of the thresholds that more values lie above than in training."""
    events = tests.training.events
    has_increased = tests.differences > 0
    return np.asarray(events.is_threshold & (has_increased == (events.relation == Relation.ABOVE)))


def _describe_columns(
    model: Model, tests: EventTests, is_drift: Mask, columns: list[Column], event_columns: Indices
) -> list[DriftFinding]:
    """Return the strongest finding of each kind in each column, the largest difference first."""
    events = tests.training.events
    masks: dict[DriftKind, Mask] = {
        "missing": events.relation == Relation.IS_MISSING,
        "unseen": (events.relation == Relation.IS) & (events.value == INFREQUENT),
    }
    masks["distribution"] = ~masks["missing"] & ~masks["unseen"]
    findings = []
    for kind, mask in masks.items():
        flagged = np.flatnonzero(mask & is_drift)
        for index in np.unique(event_columns[flagged]).tolist():
            event = tests.select_strongest(flagged[event_columns[flagged] == index])
            column = columns[index]
            text = _format_event(model, column, tests.training, event)
            findings.append(tests.to_finding(event, column.name, kind, text))
    return sorted(findings, key=lambda finding: -abs(finding.fraction - finding.training_fraction))


def _format_event(model: Model, column: Column, training: EventFrequencies, event: int) -> str:
    """Return the condition of an event on `column`, in that column's units."""
    name, events = format_column_name(column.name), training.events
    relation, value = events.relation[event], float(events.value[event])
    if relation == Relation.IS_MISSING:
        # An unseen level of an ordinal column has no rank, so it is encoded as missing.
        is_ordinal = column.is_ordered and bool(column.categories)
        return f"{name} is missing or unseen" if is_ordinal else f"{name} is missing"
    if relation == Relation.IS and value == INFREQUENT:
        return f"{name} is infrequent or unseen" if column.has_infrequent else f"{name} is unseen"
    if column.is_tokenized:
        block, index = model.embedding.layout.locate_feature(int(events.feature[event]))
        assert block is FeatureBlock.SPARSE
        return str(
            Clause(column.name, "has", model.schema.require_table().sparse_features[index].word)
        )
    if column.is_nominal:
        return str(Clause(column.name, "is", column.decode_value(value)))
    if column.is_boolean:
        return str(Clause(column.name, "is", bool(relation == Relation.ABOVE)))
    threshold = column.decode_threshold(value)
    if isinstance(threshold, float) and not threshold.is_integer():
        threshold = float(f"{threshold:.7g}")
    return str(Clause(column.name, ">" if relation == Relation.ABOVE else "<", threshold))


def _describe_predictions(model: Model, tests: EventTests, is_drift: Mask) -> list[DriftFinding]:
    """Return the strongest finding about the predictions, if there is one."""
    if not is_drift.any():
        return []
    task, events = model.task, tests.training.events
    event = tests.select_strongest(np.flatnonzero(is_drift))
    name, value = task.output_names[events.feature[event]], float(events.value[event])
    if task.is_classification:
        noun = format_probability_name(task.is_class_weighted)
        text = f"the {noun} of {format_class_label(name)} is above {value:.0%}"
    else:
        text = f"the predicted {format_column_name(name)} is above {format_amount(value)}"
    return [tests.to_finding(event, None, "prediction", text)]


def _count_unseen_categories(model: Model, X: Any) -> dict[str, dict[str, int]]:
    """Return by column the row count of each unseen category in X, the most frequent first."""
    if not isinstance(schema := model.schema, TableSchema):
        return {}
    table, counts_by_column = adapt_table(X), {}
    for column, index in zip(schema.columns, schema.match_columns(table), strict=True):
        if isinstance(column, CategoricalColumn):
            raw = table.get_column(index)
            counts: Counter[str] = Counter()
            unseen = np.bincount(raw.inverse[column.compute_codes(table, raw) == UNSEEN])
            for value_index in np.flatnonzero(unseen).tolist():
                counts[str(format_category(raw.values[value_index]))] += int(unseen[value_index])
            if counts:
                counts_by_column[column.name] = dict(counts.most_common())
    return counts_by_column

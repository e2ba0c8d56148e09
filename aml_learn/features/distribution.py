"""The training distribution that a model stores, as the frequencies of *events*.

An event is a condition on one feature: it is missing, is a given category, or lies above or below
a given value. No event involves two columns, so the frequencies describe no row.

>>> table = EncodedTable.from_numeric(np.array([[1.0], [5], [9], [np.nan]]))
>>> events = Conditions.from_arrays(0, [Relation.ABOVE, Relation.IS_MISSING], 1)
>>> counts, totals = count_events(events, table, np.zeros(4, np.int32))
>>> counts[:, 0].tolist(), totals[:, 0].tolist()
([2.0, 1.0], [3.0, 4.0])
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Ints
from aml_learn.features.conditions import Conditions, Relation
from aml_learn.features.embedding import Embedding
from aml_learn.features.layout import FeatureLayout
from aml_learn.preprocessing import INFREQUENT, UNSEEN, EncodedData, EncodedTable

IMAGE_STATISTICS = ("brightness", "contrast")
"""The names of the mean and the standard deviation of an image's pixels."""
IMAGE_CHUNK_ROWS = 256
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


class EventFrequencies(NamedTuple):
    """How often each event occurred in training. All arrays have shape (n_events,)."""

    events: Conditions
    """ABOVE and NOT_ABOVE are both strict here. IS with INFREQUENT includes unseen categories."""
    fractions: Floats
    """Of all rows for IS_MISSING, and otherwise of the rows in which the feature is not missing."""
    lower: Floats
    """With `upper`, the range of fractions that training supports, apart from sampling error."""
    upper: Floats
    sample_sizes: Floats
    """The effective number of independent rows behind each fraction."""


class TrainingDistribution(NamedTuple):
    """What drift detection compares new rows with."""

    inputs: EventFrequencies
    """Events on the features of `summarize_input`."""
    predictions: EventFrequencies | None
    """Events on held-out class probabilities or predicted values. None if no row was held out."""


def summarize_input(data: EncodedData) -> EncodedTable:
    """Return a table unchanged, and images as a table of their IMAGE_STATISTICS."""
    if isinstance(data, EncodedTable):
        return data
    statistics = np.empty((len(data), len(IMAGE_STATISTICS)))
    for start in range(0, len(data), IMAGE_CHUNK_ROWS):
        rows = slice(start, start + IMAGE_CHUNK_ROWS)
        pixels = np.nan_to_num(data[rows].reshape(-1, data[0].size).astype(np.float64))
        with np.errstate(over="ignore", invalid="ignore"):
            statistics[rows] = np.column_stack([pixels.mean(axis=1), pixels.std(axis=1)])
    return EncodedTable.from_numeric(statistics)


def count_events(events: Conditions, table: EncodedTable, groups: Ints) -> tuple[Floats, Floats]:
    """Return the number of rows with each event, and of the rows that could have had it.

    `groups` has each row's group index, and both results have shape (n_events, n_groups).
    """
    table = replace(table, codes=np.where(table.codes == UNSEEN, INFREQUENT, table.codes))
    features, feature_indices = np.unique(events.feature, return_inverse=True)
    is_missing = Conditions.from_arrays(features, Relation.IS_MISSING, 0)
    conditions = Conditions.concatenate([_widen_thresholds(events), is_missing])
    group_sizes = np.bincount(groups)
    # A clause is the negation of its condition.
    clause_sums = Embedding(FeatureLayout.from_table(table), conditions).sum_rule_values_by_group(
        RaggedArray.make_singletons(len(conditions)), table, groups, len(group_sizes)
    )
    totals = clause_sums[len(events) + feature_indices]
    totals[events.relation == Relation.IS_MISSING] = group_sizes
    return group_sizes - clause_sums[: len(events)], totals


def _widen_thresholds(events: Conditions) -> Conditions:
    """Return `events` with thresholds that no value passes by its rounding to float32 alone."""
    directions = np.where(events.relation == Relation.ABOVE, 1.0, -1.0)
    with np.errstate(over="ignore"):
        widened = events.value * (1 + FLOAT32_EPSILON * directions * np.sign(events.value))
        widened = np.nextafter(widened, directions * np.inf)
    return replace(events, value=np.where(events.is_threshold, widened, events.value))

"""The arrays of a model's training distribution."""

import numpy as np

from aml_learn.arrays import Indices
from aml_learn.features import Conditions, FeatureLayout, Relation
from aml_learn.features.distribution import (
    IMAGE_STATISTICS,
    EventFrequencies,
    TrainingDistribution,
)
from aml_learn.preprocessing import INFREQUENT
from aml_learn.serialization.validation import Arrays, get_array
from aml_learn.tasks import Task

MAX_SAMPLE_SIZE = 2**31


def encode_distribution(distribution: TrainingDistribution | None) -> Arrays:
    """Return the arrays of `distribution`, or none if a model lacks it."""
    if distribution is None:
        return {}
    arrays = _encode_frequencies("drift.inputs", distribution.inputs)
    if distribution.predictions is not None:
        arrays |= _encode_frequencies("drift.predictions", distribution.predictions)
    return arrays


def read_distribution(
    arrays: Arrays, layout: FeatureLayout, task: Task
) -> TrainingDistribution | None:
    """Return the training distribution, or None if the file has none."""
    if "drift.inputs.feature" not in arrays:
        return None
    category_counts = np.zeros(
        len(IMAGE_STATISTICS) if layout.image_shape else layout.base_feature_count, np.intp
    )
    if layout.category_counts:
        category_counts[layout.categorical_block] = layout.category_counts
    inputs, predictions = _read_frequencies(arrays, "drift.inputs", category_counts), None
    if "drift.predictions.feature" in arrays:
        predictions = _read_frequencies(
            arrays, "drift.predictions", np.zeros(task.n_outputs, np.intp)
        )
        if (predictions.events.relation != Relation.ABOVE).any():
            raise ValueError("the array drift.predictions.relation must have only zeros")
    return TrainingDistribution(inputs, predictions)


def _encode_frequencies(prefix: str, frequencies: EventFrequencies) -> Arrays:
    """Return the arrays of `frequencies`, with names that start with `prefix`."""
    return {
        f"{prefix}.feature": frequencies.events.feature,
        f"{prefix}.relation": frequencies.events.relation,
        f"{prefix}.value": frequencies.events.value,
        f"{prefix}.fractions": np.array(
            [frequencies.lower, frequencies.fractions, frequencies.upper]
        ),
        f"{prefix}.sizes": frequencies.sample_sizes,
    }


def _read_frequencies(arrays: Arrays, prefix: str, category_counts: Indices) -> EventFrequencies:
    """Return the events named `prefix`.*. `category_counts` is 0 for each ordered feature."""
    feature = get_array(arrays, f"{prefix}.feature", np.int32, (None,))
    if not ((feature >= 0) & (feature < len(category_counts))).all():
        raise ValueError(f"the array {prefix}.feature names a feature that does not exist")
    relation = get_array(arrays, f"{prefix}.relation", np.uint8, feature.shape)
    value = get_array(arrays, f"{prefix}.value", np.float64, feature.shape)
    events, counts = Conditions.from_arrays(feature, relation, value), category_counts[feature]
    is_category = (value == INFREQUENT) | ((value >= 0) & (value < counts))
    is_comparison = np.where(
        counts > 0, (relation == Relation.IS) & is_category, events.is_threshold & ~np.isnan(value)
    )
    if not (is_comparison | (relation == Relation.IS_MISSING)).all():
        raise ValueError(f"the array {prefix}.relation or .value does not fit its feature")
    lower, fractions, upper = get_array(
        arrays, f"{prefix}.fractions", np.float64, (3, len(feature))
    )
    if not ((lower >= 0) & (lower <= fractions) & (fractions <= upper) & (upper <= 1)).all():
        raise ValueError(f"the array {prefix}.fractions must ascend from 0 to 1 in each column")
    sizes = get_array(arrays, f"{prefix}.sizes", np.float64, feature.shape)
    if not ((sizes >= 0) & (sizes < MAX_SAMPLE_SIZE)).all():
        raise ValueError(f"the array {prefix}.sizes has a value outside 0 to {MAX_SAMPLE_SIZE:,}")
    return EventFrequencies(events, fractions, lower, upper, sizes)

"""Equal rows with different labels.

A theory drops their negative duples, since none can hold. In a low-cardinality table, where every
row equals a row of another class, that would leave no atoms. Equal rows are therefore given one
label before atoms grow. The readout is still fitted to the true labels.
"""

import numpy as np

from aml_learn.arrays import Bytes, Indices, Ints
from aml_learn.kernels import kernels
from aml_learn.training.config import GrowthConfig

_DEFAULT_CONFIG = GrowthConfig()


def compute_majority_labels(levels: Bytes, labels: Ints) -> Ints:
    """Return for each row of `levels` the most frequent label among the rows that equal it."""
    _, distinct_indices = kernels.find_distinct_rows(levels)
    majority_labels = _count_labels(distinct_indices, labels).argmax(axis=1)
    return np.asarray(majority_labels[distinct_indices], np.int32)


def resolve_label_conflicts(
    levels: Bytes, labels: Ints, rng: np.random.Generator, config: GrowthConfig = _DEFAULT_CONFIG
) -> tuple[Bytes, list[Ints]]:
    """Return the distinct rows of `levels`, and one or more conflict-free labelings of them.

    One labeling takes the majority. Another takes the most overrepresented class, which finds
    where a rare class is less rare. Random labelings separate rows on which those two agree.

    >>> levels = np.array([[0], [0], [0], [1], [1], [1]], np.uint8)
    >>> labels, rng = np.array([0, 0, 0, 0, 0, 1]), np.random.default_rng(0)
    >>> distinct_levels, labelings = resolve_label_conflicts(levels, labels, rng)
    >>> distinct_levels.tolist(), [labeling.tolist() for labeling in labelings]
    ([[0], [1]], [[0, 0], [0, 1]])
    """
    first_rows, distinct_indices = kernels.find_distinct_rows(levels)
    if len(first_rows) == len(levels):
        return levels, [labels]
    label_counts = _count_labels(distinct_indices, labels)
    pair_count = np.count_nonzero(label_counts)
    if pair_count == len(first_rows):
        return levels[first_rows], [labels[first_rows]]

    majority = label_counts.argmax(axis=1)
    overrepresented = (label_counts / label_counts.sum(axis=0).clip(min=1)).argmax(axis=1)
    labelings = [majority, overrepresented]
    disagreement_count = (majority != overrepresented)[distinct_indices].sum()
    if disagreement_count < config.min_labeling_disagreement * len(labels):
        labelings.pop(rng.integers(len(labelings)))
    if pair_count * config.min_repeats_for_sampling < len(labels):
        labelings.extend(_sample_labelings(label_counts, config.n_sampled_labelings, rng))
    return levels[first_rows], [labeling.astype(np.int32) for labeling in labelings]


def _count_labels(distinct_indices: Indices, labels: Ints) -> Indices:
    """Return how often each distinct row has each label, as (n_distinct_rows, n_labels)."""
    distinct_count, label_count = distinct_indices.max() + 1, labels.max() + 1
    pair_keys = distinct_indices * label_count + labels
    counts = np.bincount(pair_keys, minlength=distinct_count * label_count)
    return counts.reshape(distinct_count, label_count)


def _sample_labelings(label_counts: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Draw `count` labels for each distinct row in proportion to its `label_counts`."""
    cumulative_counts = label_counts.cumsum(axis=1)
    draws = rng.integers(cumulative_counts[:, -1:], size=(count, len(label_counts), 1))
    return np.asarray((cumulative_counts <= draws).sum(axis=2))

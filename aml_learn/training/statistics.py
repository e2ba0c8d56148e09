"""Column statistics and sampling that several training steps share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Indices, Ints, round_significand
from aml_learn.features import Embedding
from aml_learn.kernels import kernels
from aml_learn.preprocessing import EncodedTable

MAX_MAGNITUDE = 1e100
TINY = 1e-300
"""Keeps a denominator positive without changing any value of practical size."""
MIN_RELATIVE_VARIANCE = 1e-9
"""A column whose variance is a smaller fraction of its mean square is constant up to rounding."""
COUNT_BASE = 32
RANKING_BITS = 30
"""Scores are rounded to this many bits before ranking, so that every CPU breaks ties alike."""


def draw_seed(rng: np.random.Generator) -> int:
    """Draw a 64-bit seed for a kernel or an engine."""
    return int(rng.bit_generator.random_raw())


def sample_stratified(
    labels: Ints, sample_size: int, rng: np.random.Generator, classes: Indices | None = None
) -> Indices:
    """Return about `sample_size` rows of `classes` (default: all), oversampling rare classes.

    The rows are ordered by class, which keeps each class's positive duples adjacent in bitsets.
    """
    if classes is None:
        classes = np.arange(labels.max() + 1)
    return kernels.sample_stratified(labels, classes, sample_size, draw_seed(rng))


def select_top_indices(scores: NDArray[Any], count: int) -> Indices:
    """Return the indices of the `count` highest `scores` on the last axis, earliest on ties."""
    return np.argsort(-scores, kind="stable")[..., :count]


def replace_extreme_values(values: Floats) -> Floats:
    """Return `values` with zero in place of NaN and of magnitudes whose squares could overflow."""
    return np.where(np.abs(values) < MAX_MAGNITUDE, values, 0)


def compute_class_separation(values: NDArray[Any], sorted_labels: Ints) -> Floats:
    """Return the fraction of each column's variance that lies between classes.

    `values` has shape (n_rows, n_columns), and its rows are ordered by label.
    """
    class_sizes = np.bincount(sorted_labels)
    class_sizes = class_sizes[class_sizes > 0]
    sum_dtype = np.int32 if values.dtype == np.uint8 else np.float64
    class_blocks = np.split(values, np.cumsum(class_sizes)[:-1])
    class_sums = np.array([block.sum(axis=0, dtype=sum_dtype) for block in class_blocks], float)
    square_sums = np.einsum("ij,ij->j", values, values, dtype=sum_dtype)
    mean_correction = class_sums.sum(axis=0) ** 2 / len(sorted_labels)
    between = (class_sums**2 / class_sizes[:, None]).sum(axis=0) - mean_correction
    total = (square_sums - mean_correction).clip(min=MIN_RELATIVE_VARIANCE * square_sums + TINY)
    return round_significand(between / total, RANKING_BITS)


def compute_rule_means(embedding: Embedding, rules: RaggedArray, table: EncodedTable) -> Floats:
    """Return the mean value of each rule over the rows of `table`."""
    one_group = np.zeros(len(table), np.int32)
    return embedding.sum_rule_values_by_group(rules, table, one_group, 1)[:, 0] / len(table)


def sum_repeated_rule_values(
    embedding: Embedding,
    rules: RaggedArray,
    table: EncodedTable,
    strata: Ints,
    stratum_count: int,
    row_counts: Indices,
) -> Floats:
    """Return each rule's sum by stratum, (n_rules, n_strata), with `row_counts` copies of the rows.

    The kernel takes no weights, so each pass groups the rows by one digit of their counts.
    """
    sums, digit_weight = np.zeros((rules.size, stratum_count)), 1
    while row_counts.any():
        row_counts, digits = np.divmod(row_counts, COUNT_BASE)
        groups = (strata * COUNT_BASE + digits).astype(np.int32)
        digit_sums = embedding.sum_rule_values_by_group(
            rules, table, groups, stratum_count * COUNT_BASE
        )
        digit_values = digit_weight * np.arange(COUNT_BASE)
        sums += digit_sums.reshape(rules.size, stratum_count, COUNT_BASE) @ digit_values
        digit_weight *= COUNT_BASE
    return sums

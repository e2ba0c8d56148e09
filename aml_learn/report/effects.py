"""The mean contribution of a column over its range, and how it depends on the training rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aml_learn.arrays import Floats, get_subsample_slice
from aml_learn.evaluation.dataset import Dataset
from aml_learn.evaluation.jackknife import compute_half_width
from aml_learn.inspection.contributions import compute_contributions
from aml_learn.inspection.reasons import find_top_indices
from aml_learn.model import Model
from aml_learn.preprocessing import Column, adapt_table
from aml_learn.report.bins import Bins, bin_column

MAX_EFFECT_COLUMNS = 8
MAX_EFFECT_ROWS = 2000
MAX_EFFECT_BINS = 12
MIN_EFFECT_IMPORTANCE = 0.001
MAX_CHUNK_VALUES = 2**24


class ColumnEffect(NamedTuple):
    """A column's mean contribution in each of its bins, relative to the mean over all rows."""

    column: Column
    bins: Bins
    means: Floats
    """Shape (n_margins, n_bins). A binary task's margin is toward its positive class."""
    half_widths: Floats
    """Shape (n_margins, n_bins): half the width of each confidence interval."""


def compute_effects(
    model: Model, partial_models: Sequence[Model], dataset: Dataset, importances: Floats
) -> list[ColumnEffect]:
    """Return the effects of the most important columns, except those of free text.

    Each of `partial_models` was trained without another part of `dataset`. They are the replicates
    of a grouped jackknife. One that lacks a class has other margins, and is not used.
    """
    columns = model.schema.columns
    importances = np.where([column.is_tokenized for column in columns], 0, importances)
    indices = find_top_indices(importances, MAX_EFFECT_COLUMNS)
    indices = indices[importances[indices] >= MIN_EFFECT_IMPORTANCE].tolist()
    rows = np.arange(len(dataset))[get_subsample_slice(len(dataset), MAX_EFFECT_ROWS)]
    sample = dataset.take_rows(rows)
    weights = np.ones(len(rows)) if sample.sample_weight is None else sample.sample_weight
    models = [model, *(m for m in partial_models if m.task.n_classes == model.task.n_classes)]
    contributions = np.array([_compute_column_contributions(m, sample.X, indices) for m in models])
    contributions -= np.average(contributions, axis=1, weights=weights, keepdims=True)
    contributions *= model.task.margin_sign

    effects = []
    for position, index in enumerate(indices):
        bins = bin_column(
            columns[index],
            adapt_table(sample.X),
            index,
            max_levels=MAX_EFFECT_BINS,
            quantile_count=MAX_EFFECT_BINS,
        )
        row_fractions = weights[:, None] * (bins.indices[:, None] == np.arange(len(bins.labels)))
        row_fractions /= row_fractions.sum(axis=0)
        # By margin, bin and model.
        replicates = np.einsum("mrk,rb->kbm", contributions[:, :, position], row_fractions)
        half_widths = np.apply_along_axis(compute_half_width, -1, replicates)
        effects.append(ColumnEffect(columns[index], bins, replicates[..., 0], half_widths))
    return effects


def _compute_column_contributions(model: Model, X: Any, indices: list[int]) -> Floats:
    """Return the contributions of the columns at `indices`, as (n_rows, n_indices, n_margins)."""
    data, margin_count = model.encode_rows(X), model.task.n_margins
    chunk_size = max(MAX_CHUNK_VALUES // (model.schema.input_count * margin_count), 1)
    chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
    selected = [compute_contributions(model, chunk)[:, indices] for chunk in chunks]
    return np.concatenate(selected).reshape(len(data), len(indices), margin_count)

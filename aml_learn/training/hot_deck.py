"""Hot-deck imputation of the training rows, for columns with too few missing values for a rule.

A random value would contradict the row's target, and act as label noise. The value is therefore
copied from a *donor*: a row with a similar target and similar values in the other columns.
"""

from dataclasses import replace

import numpy as np

from aml_learn.arrays import Floats, Mask, get_subsample_slice
from aml_learn.preprocessing import EncodedTable
from aml_learn.tasks import Task
from aml_learn.training.config import HotDeckConfig
from aml_learn.training.statistics import TINY, replace_extreme_values


def impute_from_donors(
    table: EncodedTable, is_unknown: Mask, task: Task, y: Floats, config: HotDeckConfig
) -> EncodedTable:
    """Return `table` with a donor's value wherever `is_unknown`, (n_rows, n_dense_columns).

    `y` holds class indices or standardized targets.
    """
    incomplete_rows = np.flatnonzero(is_unknown.any(axis=1))
    if not len(incomplete_rows):
        return table
    numeric_count = table.numeric.shape[1]
    numeric, codes = table.numeric.copy(), table.codes.copy()
    compared_codes = table.codes[:, get_subsample_slice(codes.shape[1] or 1, config.max_columns)]
    numeric_slice = get_subsample_slice(numeric_count or 1, config.max_columns)
    compared = _standardize_columns(table.numeric[:, numeric_slice])
    order = np.argsort(y, kind="stable")
    window_starts = (np.argsort(order) - config.n_candidates // 2).clip(min=0)
    for row in incomplete_rows:
        candidates = order[window_starts[row] : window_starts[row] + config.n_candidates]
        differences = np.hstack(
            [
                compared[candidates] - compared[row],
                compared_codes[candidates] != compared_codes[row],
            ]
        )
        target_differences = task.to_output_matrix(y[candidates]) - task.to_output_matrix(y[[row]])
        distances = (target_differences**2).sum(axis=1)
        distances += config.feature_weight * (np.nan_to_num(differences) ** 2).mean(axis=1)
        columns = np.flatnonzero(is_unknown[row])
        is_unusable = is_unknown[np.ix_(candidates, columns)]
        donors = candidates[np.where(is_unusable, np.inf, distances[:, None]).argmin(axis=0)]
        for donor, column in zip(donors, columns, strict=True):
            if column < numeric_count:
                numeric[row, column] = table.numeric[donor, column]
            else:
                codes[row, column - numeric_count] = table.codes[donor, column - numeric_count]
    return replace(table, numeric=numeric, codes=codes)


def _standardize_columns(values: Floats) -> Floats:
    """Return the columns of `values` with mean 0 and variance 1. Missing values stay NaN."""
    is_observed = ~np.isnan(values)
    counts = is_observed.sum(axis=0).clip(min=1)
    finite = replace_extreme_values(values)
    centered = np.where(is_observed, finite - finite.sum(axis=0) / counts, np.nan)
    return np.asarray(centered / np.sqrt(np.nansum(centered**2, axis=0) / counts + TINY))

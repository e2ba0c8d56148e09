"""Predictions for rows with unknown values, averaged over the imputer's samples.

Scoring each imputed copy of a row would take 32 passes over the rules. Instead, one pass gives the
copies' mean score, since each clause takes its expected value. A copy's score is then that mean
plus the main effect of each of its imputed values.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask, ceil_divide
from aml_learn.constraints import Constraints
from aml_learn.kernels import BLOCK_SIZE
from aml_learn.preprocessing import EncodedTable, QuantileImputer
from aml_learn.tasks import Task

IMPUTATION_CHUNK_ROWS = 512
"""Rows are expanded into their imputed copies this many at a time."""
MAX_CHUNK_VALUES = 2**20
"""The rows from which the main effects are computed hold about this many values at a time."""

ScoreFunction = Callable[[EncodedTable, Mask], Floats]
"""Maps a table and a mask of its unknown values to the mean scores, (n_rows, n_outputs)."""


class Marginalizer:
    """Turns the mean scores of a row's imputed copies into the scores of their mean prediction.

    `compute_scores` depends only on the dense `used_columns`. `samples` has the samples of
    `imputer` as rows.

    Attributes
    ----------
    imputer : QuantileImputer
        It has BLOCK_SIZE samples.
    """

    def __init__(
        self,
        compute_scores: ScoreFunction,
        samples: EncodedTable,
        *,
        task: Task,
        constraints: Constraints,
        imputer: QuantileImputer,
        used_columns: Indices,
    ) -> None:
        self._compute_scores, self._task, self._constraints = compute_scores, task, constraints
        self._samples = samples = samples[np.arange(BLOCK_SIZE) * len(samples) // BLOCK_SIZE]
        self.imputer = replace(imputer, numeric=samples.numeric, codes=samples.codes)
        column_count = len(imputer.has_missing_rule)
        self._offsets = np.zeros((column_count, BLOCK_SIZE, task.n_outputs))
        self._is_pending = np.isin(np.arange(column_count), used_columns)

    def compute_offsets(self, is_required: Mask | bool = True) -> Floats:
        """Return each sample value's main effect, (n_dense_features, n_samples, n_outputs).

        Only the columns where `is_required` are valid. Each is computed on first use, since all
        of them take time quadratic in their number. Threads that race write equal values.
        """
        pending_columns = np.flatnonzero(self._is_pending & is_required)
        column_count = len(self._offsets)
        chunk_size = ceil_divide(MAX_CHUNK_VALUES, BLOCK_SIZE * column_count)
        for start in range(0, len(pending_columns), chunk_size):
            columns = pending_columns[start : start + chunk_size]
            is_unknown = columns.repeat(BLOCK_SIZE)[:, None] != np.arange(column_count)
            table = self._samples[np.tile(np.arange(BLOCK_SIZE), len(columns))]
            scores = self._compute_scores(table.mask_values(is_unknown), is_unknown)
            scores = scores.reshape(len(columns), BLOCK_SIZE, -1)
            self._offsets[columns] = scores - scores.mean(axis=1, keepdims=True)
            self._is_pending[columns] = False
        return self._offsets

    def average_copies(self, table: EncodedTable, is_unknown: Mask, mean_scores: Floats) -> Floats:
        """Return the scores of `table`, (n_rows, n_outputs). Complete rows keep `mean_scores`."""
        offsets = self.compute_offsets(is_unknown.any(axis=0))
        scores = self._task.average_shifted_scores(mean_scores, is_unknown, offsets)
        # Whether a rule applies may differ between the copies only if it tests an unknown value.
        tested_columns = [
            comparison.feature
            for rule in self._constraints.rules
            for comparison in rule.comparisons
            if comparison.feature < is_unknown.shape[1]
        ]
        undecided_rows = np.flatnonzero(is_unknown[:, tested_columns].any(axis=1))
        for start in range(0, len(undecided_rows), IMPUTATION_CHUNK_ROWS):
            rows = undecided_rows[start : start + IMPUTATION_CHUNK_ROWS]
            scores[rows] = self._average_constrained(
                table[rows], is_unknown[rows], mean_scores[rows]
            )
        return scores

    def _average_constrained(
        self, table: EncodedTable, is_unknown: Mask, mean_scores: Floats
    ) -> Floats:
        """Return the scores of the mean prediction, with the rules enforced on each copy."""
        shifts = np.zeros((self._task.n_outputs, len(table), BLOCK_SIZE))
        # Unlike a matrix product, this adds in the same order for every number of rows.
        for column in np.flatnonzero(is_unknown.any(axis=0)):
            shifts[:, is_unknown[:, column]] += self._offsets[column].T[:, None]
        # Each output is contiguous, which makes the reductions over the outputs fast.
        copy_scores = (shifts + mean_scores.T[..., None]).reshape(len(shifts), -1).T
        enforced = self._constraints.enforce(self.imputer.impute_all(table), copy_scores)
        return self._task.average_scores(enforced.reshape(len(table), BLOCK_SIZE, -1))

"""Impute the values that no rule covers: unseen categories, and unexpected missing values.

A missing value is unexpected in a column that had almost none in training. The model averages its
predictions over a fixed set of imputation samples.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from aml_learn.arrays import Floats, Indices, Ints, Mask
from aml_learn.preprocessing.encoded import INFREQUENT, MISSING, UNSEEN, EncodedTable

IMPUTATION_SAMPLE_COUNT = 32
MIN_MISSING_COUNT, MIN_MISSING_FRACTION = 5, 0.1
"""Rules learn from a column's missing values if it has this count or this fraction of them."""
MIN_QUANTILE_ROWS, MAX_QUANTILE_ROWS = 8 * IMPUTATION_SAMPLE_COUNT, 2048
"""The bounds on the size of the weighted sample from which the quantiles are taken."""
PRIOR_CORRECTION_EXPONENT = 4
"""A row's correction toward the prior grows with this power of its fraction of unknown values."""
MIN_PRIOR_CORRECTION = 2.0**-24
"""A smaller weight is below the precision of the float32 scores, and counts as 0."""
MIN_RECODING_ROWS, MIN_RECODING_EXCESS = 20, 0.5
"""A recoded column shows in this many rows, as this much larger a fraction of infrequent values."""


@dataclass(frozen=True)
class QuantileImputer:
    """Evenly spaced quantiles of each column, shuffled so that no sample is a training row."""

    numeric: Floats
    """Shape (n_samples, n_ordered)."""
    codes: Ints
    """Shape (n_samples, n_categorical)."""
    has_missing_rule: Mask
    """Shape (n_ordered + n_categorical,): whether rules handle the column's missing values."""
    scores_each_copy: bool = False
    """Whether a prediction scores each imputed copy of a row, as in model formats 1 and 2. That
    takes 20 times as long as `aml_learn.marginalization`."""

    @classmethod
    def fit(
        cls, table: EncodedTable, sample_weight: Floats, learn_any_missing: bool = False
    ) -> QuantileImputer:
        """Return the imputer of a training `table`.

        With `learn_any_missing`, one missing value in a column suffices for rules to learn from.
        """
        min_count = min(MIN_MISSING_COUNT, MIN_MISSING_FRACTION * len(table))
        missing_counts = table.get_missing_mask().sum(axis=0)
        has_missing_rule = missing_counts >= (1 if learn_any_missing else min_count)
        numeric_rules, code_rules = np.split(has_missing_rule, [table.numeric.shape[1]])
        sample = table[_sample_systematically(sample_weight)]
        numeric = _compute_quantiles(sample.numeric.T, numeric_rules)
        codes = np.where(sample.codes == MISSING, np.nan, sample.codes)
        codes = np.nan_to_num(_compute_quantiles(codes.T, code_rules), nan=MISSING)
        return cls.from_quantiles(numeric, codes, has_missing_rule)

    @classmethod
    def from_quantiles(
        cls, numeric: Floats, codes: Floats, has_missing_rule: Mask
    ) -> QuantileImputer:
        """Shuffle each column's quantiles, given with shape (n_columns, n_samples)."""
        rng = np.random.default_rng(0)
        return cls(
            np.ascontiguousarray(rng.permuted(numeric, axis=1).T),
            np.ascontiguousarray(rng.permuted(codes, axis=1).T, np.int32),
            has_missing_rule,
        )

    def __len__(self) -> int:
        return len(self.numeric)

    def get_imputation_mask(self, table: EncodedTable) -> Mask:
        """Return a mask of shape (n_rows, n_ordered + n_categorical) of the values to impute."""
        mask = table.get_missing_mask() & ~self.has_missing_rule
        mask[:, table.numeric.shape[1] :] |= table.codes == UNSEEN
        return mask

    def compute_prior_fractions(self, is_unknown: Mask) -> Floats:
        """Return the weight, (n_rows, 1), of each row's correction toward the prior.

        It is 1 if nothing is known, and 0 if `is_unknown`, an imputation mask, has no value.
        """
        column_count = len(self.has_missing_rule)
        weights = (np.arange(column_count + 1) / column_count) ** PRIOR_CORRECTION_EXPONENT
        weights[weights < MIN_PRIOR_CORRECTION] = 0
        counts = np.count_nonzero(is_unknown | self.has_missing_rule, axis=1, keepdims=True)
        return np.where(is_unknown.any(axis=1, keepdims=True), weights[counts], 0.0)

    def find_recoded_columns(self, table: EncodedTable) -> Indices:
        """Return the indices into `table.codes` with far more INFREQUENT codes than in training.

        One new value is just another infrequent one. Mostly new values mean another coding.
        """
        if len(table) < MIN_RECODING_ROWS:
            return np.zeros(0, np.intp)
        fractions, training_fractions = (
            (codes == INFREQUENT).mean(axis=0) for codes in (table.codes, self.codes)
        )
        return np.flatnonzero(fractions - training_fractions > MIN_RECODING_EXCESS)

    def impute_all(self, table: EncodedTable) -> EncodedTable:
        """Return each row `len(self)` times in succession, imputed with each sample in turn."""
        numeric_mask, code_mask = np.hsplit(
            self.get_imputation_mask(table), [table.numeric.shape[1]]
        )

        def fill_copies(values: NDArray[Any], mask: Mask, samples: NDArray[Any]) -> NDArray[Any]:
            copies = values.repeat(len(self), axis=0)
            rows, columns = mask.nonzero()
            copies.reshape(len(values), *samples.shape)[rows, :, columns] = samples.T[columns]
            return copies

        # Indexing a table without dense columns copies only its sparse features.
        sparse_only = replace(table, numeric=table.numeric[:, :0], codes=table.codes[:, :0])
        return replace(
            sparse_only[np.arange(len(table)).repeat(len(self))],
            numeric=fill_copies(table.numeric, numeric_mask, self.numeric),
            codes=fill_copies(table.codes, code_mask, self.codes),
        )

    def to_table(self, category_counts: tuple[int, ...], sparse_count: int) -> EncodedTable:
        """Return the samples as the rows of a table, with `sparse_count` features that are zero."""
        sparse_features = csr_array((len(self), sparse_count))
        return EncodedTable(self.numeric, self.codes, category_counts, sparse_features)


def _sample_systematically(sample_weight: Floats) -> Indices:
    """Return row indices in which each row occurs in proportion to its weight."""
    count = min(MAX_QUANTILE_ROWS, max(len(sample_weight), MIN_QUANTILE_ROWS))
    cumulative_weight = np.cumsum(sample_weight)
    return cumulative_weight.searchsorted((np.arange(count) + 0.5) / count * cumulative_weight[-1])


def _compute_quantiles(columns: Floats, includes_missing: Mask) -> Floats:
    """Return quantiles of shape (n_columns, n_samples) of `columns`, shape (n_columns, n_rows).

    Where `includes_missing` is True, NaN counts as the largest value; elsewhere it is skipped.
    """
    ascending = np.sort(columns, axis=1)
    counts = np.where(includes_missing, ascending.shape[1], (~np.isnan(ascending)).sum(axis=1))
    fractions = (np.arange(IMPUTATION_SAMPLE_COUNT) + 0.5) / IMPUTATION_SAMPLE_COUNT
    return np.take_along_axis(ascending, (fractions * counts[:, None]).astype(np.intp), axis=1)

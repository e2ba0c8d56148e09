"""Forward stepwise regression over lines, steps at every threshold, and category indicators."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aml_learn.arrays import Floats, Indices, round_significand
from aml_learn.preprocessing import EncodedTable
from aml_learn.training.config import MainEffectConfig
from aml_learn.training.statistics import (
    MAX_MAGNITUDE,
    RANKING_BITS,
    TINY,
    select_top_indices,
)
from aml_learn.training.training_set import TrainingSet

MIN_INDEPENDENT_FRACTION = 1e-6
"""A candidate is collinear if the selected terms leave a smaller fraction of its squared norm."""


class TermType(Enum):
    """The function of one feature that a term is."""

    LINE = auto()
    STEP = auto()
    CATEGORY = auto()


class Term(NamedTuple):
    """One regressor. `column` indexes `EncodedTable.codes` for a category, and else `numeric`."""

    term_type: TermType
    column: int
    value: float
    """A line's center, a step's threshold, or a category's code."""

    def evaluate_rows(self, table: EncodedTable) -> Floats:
        """Return the term's value on each row. A missing number is central, and above a step."""
        if self.term_type is TermType.CATEGORY:
            return np.asarray(table.codes[:, self.column] == self.value, np.float64)
        values = table.numeric[:, self.column]
        if self.term_type is TermType.STEP:
            return np.asarray(~(values <= self.value), np.float64)
        return np.asarray(np.where(np.isnan(values), 0.0, values - self.value))


class CandidateTerms:
    """All terms on a training set, in the order lines, steps, categories.

    Attributes
    ----------
    squared_norms : ndarray of shape (n_candidates,)
        Each candidate's weighted sum of squares, or 0 if it may not be selected.
    min_norms : ndarray of shape (n_candidates,)
        The part of that sum that must be independent of the selected terms.
    penalties : ndarray of shape (n_candidates,)
        The deviance that each must gain, as in the extended Bayesian information criterion.
    """

    def __init__(self, training_set: TrainingSet, config: MainEffectConfig) -> None:
        table, weights, row_count = (
            training_set.table,
            training_set.sample_weight,
            len(training_set),
        )
        self._weights = weights
        self._columns, self._centers, self._lines = _standardize_best_columns(training_set, config)

        values = table.numeric.T[self._columns]
        self._order = np.argsort(values, axis=1, kind="stable")
        self._sorted_values = np.take_along_axis(values, self._order, axis=1)
        is_boundary = self._sorted_values[:, :-1] < self._sorted_values[:, 1:]
        lower_counts = np.arange(1, row_count)
        is_boundary &= np.minimum(lower_counts, row_count - lower_counts) >= config.min_step_rows
        self._boundaries = np.nonzero(is_boundary)

        self._category_offsets = np.cumsum([0, *table.category_counts])
        rows, columns = np.nonzero(table.codes >= 0)
        categories = self._category_offsets[columns] + table.codes[rows, columns]
        self._indicators = csr_array(
            (np.ones(len(rows)), (categories, rows)), shape=(self._category_offsets[-1], row_count)
        )

        counts = [len(self._columns), len(self._boundaries[0]), self._indicators.shape[0]]
        self._first_step, self._first_category, _ = np.cumsum(counts).tolist()
        self.squared_norms = self.compute_inner_products(np.ones(row_count))
        self.squared_norms[: self._first_step] = self._lines**2 @ weights
        self.squared_norms[self._first_category :] *= (
            np.diff(self._indicators.indptr) >= config.min_step_rows
        )
        self.min_norms = np.repeat([0, config.min_step_weight, config.min_step_weight], counts)
        self.penalties = np.log(row_count) + np.log(np.repeat(counts, counts))

    def compute_inner_products(self, row_values: Floats) -> Floats:
        """Return each candidate's weighted inner product with `row_values`, of shape (n_rows,)."""
        weighted = row_values * self._weights
        lower_sums = weighted[self._order].cumsum(axis=1)[self._boundaries]
        return np.concatenate(
            [self._lines @ weighted, weighted.sum() - lower_sums, self._indicators @ weighted]
        )

    def get_term(self, index: int) -> Term:
        """Return the candidate at `index`. A step lies midway between two adjacent values."""
        if index < self._first_step:
            return Term(TermType.LINE, int(self._columns[index]), float(self._centers[index]))
        if index < self._first_category:
            position, rank = (axis[index - self._first_step] for axis in self._boundaries)
            lower, upper = self._sorted_values[position, rank : rank + 2].tolist()
            midpoint = lower / 2 + upper / 2
            threshold = midpoint if midpoint < upper else lower
            return Term(TermType.STEP, int(self._columns[position]), threshold)
        category = index - self._first_category
        column = int(self._category_offsets.searchsorted(category, side="right")) - 1
        return Term(TermType.CATEGORY, column, float(category - self._category_offsets[column]))


def select_terms(training_set: TrainingSet, config: MainEffectConfig) -> list[Term]:
    """Add the term that lowers the penalized deviance most, until none does."""
    candidates, weights = CandidateTerms(training_set, config), training_set.sample_weight
    row_count, terms = len(training_set), list[Term]()
    if not len(candidates.penalties):
        return terms
    min_error = config.min_residual_variance * weights.sum()
    max_terms = min(config.max_terms, row_count // config.min_rows_per_term)
    residuals, independent_norms = training_set.y.copy(), candidates.squared_norms.copy()
    products = candidates.compute_inner_products(residuals)
    basis, new_values = np.zeros((0, row_count)), np.ones(row_count)
    while True:
        # Gram-Schmidt: remove the new term's direction from the residuals and the candidates.
        direction = new_values / np.abs(new_values).max()
        direction -= basis @ (direction * weights) @ basis
        direction /= np.sqrt(direction**2 @ weights)
        basis = np.vstack([basis, direction])
        coefficient = direction @ (residuals * weights)
        overlaps = candidates.compute_inner_products(direction)
        residuals -= coefficient * direction
        products -= coefficient * overlaps
        independent_norms -= overlaps**2

        error = float(residuals**2 @ weights)
        if len(terms) >= max_terms or error <= min_error:
            return terms
        is_usable = independent_norms > MIN_INDEPENDENT_FRACTION * candidates.squared_norms
        is_usable &= independent_norms >= candidates.min_norms
        gains = products**2 / np.where(is_usable, independent_norms, np.inf)
        deviances = (row_count - len(basis)) * np.log(error / (error - gains).clip(min=min_error))
        scores = round_significand(deviances - candidates.penalties, RANKING_BITS)
        if scores.max() <= 0:
            return terms
        terms.append(candidates.get_term(int(scores.argmax())))
        new_values = terms[-1].evaluate_rows(training_set.table)


def _standardize_best_columns(
    training_set: TrainingSet, config: MainEffectConfig
) -> tuple[Indices, Floats, Floats]:
    """Return the candidate numeric columns, their means, and values of shape (n_columns, n_rows).

    The values are centered and scaled. They are 0 where missing, and throughout a column with a
    value too large to square.
    """
    values, weights = training_set.table.numeric.T, training_set.sample_weight
    is_observed = np.abs(values) < MAX_MAGNITUDE
    is_observed &= (is_observed | np.isnan(values)).all(axis=1, keepdims=True)
    values = np.where(is_observed, values, 0.0)
    centers = (values * weights).sum(axis=1) / (is_observed * weights).sum(axis=1).clip(min=TINY)
    centered = (values - centers[:, None]) * is_observed
    centered /= np.abs(centered).max(axis=1, keepdims=True).clip(min=TINY)
    norms = np.sqrt(centered**2 @ weights).clip(min=TINY)
    correlations = np.abs(centered @ (training_set.y * weights)) / norms
    ranking = round_significand(correlations, RANKING_BITS)
    columns = np.sort(select_top_indices(ranking, config.max_numeric_features))
    return columns, centers[columns], centered[columns]

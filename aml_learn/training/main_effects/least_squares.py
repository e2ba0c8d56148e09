"""Weighted least squares on a few terms, with the held-out errors that judge each of them."""

from collections.abc import Sequence

import numpy as np

from aml_learn.arrays import Floats, Mask
from aml_learn.training.main_effects.stepwise import Term
from aml_learn.training.statistics import TINY
from aml_learn.training.training_set import TrainingSet

MAX_LEVERAGE = 1 - 1e-6
"""Keeps the leave-one-out residual finite for a row that alone determines a coefficient."""
MIN_RELATIVE_EIGENVALUE = 1e-12


class LeastSquaresFit:
    """The regression of a training set's targets on an intercept and `terms`.

    Attributes
    ----------
    coefficients : ndarray of shape (n_terms,)
    term_values : ndarray of shape (n_terms, n_rows)
    residuals : ndarray of shape (n_rows,)
    """

    def __init__(self, training_set: TrainingSet, terms: Sequence[Term]) -> None:
        self.terms, self._y, self._weights = terms, training_set.y, training_set.sample_weight
        design = np.array(
            [np.ones(len(self._y)), *(t.evaluate_rows(training_set.table) for t in terms)]
        )
        self.term_values = design[1:]
        self._scales = np.abs(design).max(axis=1).clip(min=TINY)
        self._design = design / self._scales[:, None]
        self._inverse_gram = self._invert_gram(self._weights)
        solution = self._inverse_gram @ (self._design @ (self._y * self._weights))
        self.coefficients: Floats = (solution / self._scales)[1:]
        self.residuals: Floats = self._y - solution @ self._design

    def get_partial_residuals(self, index: int) -> Floats:
        """Return the targets minus the intercept and all terms but the one at `index`."""
        return np.asarray(self.residuals + self.coefficients[index] * self.term_values[index])

    def compute_error_ratios(self, min_variance: float) -> Floats:
        """Return for each term the leave-one-out squared error without it, over that with it.

        `min_variance` is added to both mean errors, so that rounding error decides nothing.
        """
        weights, duals = self._weights, self._inverse_gram @ self._design
        leverages = (duals * self._design).sum(axis=0) * weights
        # The unit vector along the part of each term that no other term spans.
        directions = (duals / np.sqrt(self._inverse_gram.diagonal().clip(min=TINY))[:, None])[1:]
        reduced_residuals = (
            self.residuals + directions * (directions @ (self._y * weights))[:, None]
        )

        def compute_error(residuals: Floats, leverages: Floats) -> Floats:
            held_out = residuals / (1 - leverages.clip(max=MAX_LEVERAGE))
            return np.asarray(held_out**2 @ weights / weights.sum() + min_variance)

        reduced_errors = compute_error(reduced_residuals, leverages - directions**2 * weights)
        return reduced_errors / compute_error(self.residuals, leverages)

    def refit_coefficients(self, is_held_out: Mask) -> Floats:
        """Return the coefficients of a fit without the rows `is_held_out`."""
        weights = np.where(is_held_out, 0.0, self._weights)
        solution = self._invert_gram(weights) @ (self._design @ (self._y * weights))
        return np.asarray(solution / self._scales)[1:]

    def _invert_gram(self, weights: Floats) -> Floats:
        """Return the pseudoinverse of the design's Gram matrix under the row `weights`."""
        gram = (self._design * weights) @ self._design.T
        return np.asarray(np.linalg.pinv(gram, rtol=MIN_RELATIVE_EIGENVALUE, hermitian=True))

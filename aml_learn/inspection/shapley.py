"""Shapley values of a weighted sum of products, in closed form.

A rule has a *factor* for each feature that it tests. While the feature is outside the coalition,
the factor is its training mean m; inside, it is the row's own x. The feature's Shapley value is
then (Owen, 1972)

    (x - m) × the integral over t from 0 to 1 of the product of the other factors' m + t (x - m).

For d factors that is a polynomial of degree d - 1, which d / 2 Gauss-Legendre points integrate
exactly. A projection is valued as one feature, and its value is then divided among its columns.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Indices, Ints
from aml_learn.features import Relation, ScaledWeights
from aml_learn.kernels import as_kernel_array, kernels
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedTable

MAX_QUADRATURE_POINTS = 16
"""Exact for rules on up to twice as many features. Longer rules then take only linear time."""
MARGINS_PER_KERNEL_CALL = 16
LOGISTIC_PROBIT_SCALE = 1.7
"""The standard normal density at the quantile m is about this × m (1 - m)."""


class RuleFactors(NamedTuple):
    """The factors of all rules, sorted by atom."""

    atom_indices: Indices
    """Shape (n_factors,): the atom to which each factor belongs."""
    constants: RaggedArray
    """For each factor, the constants whose clauses it multiplies. They test one feature."""
    means: Floats
    """Shape (n_factors,): the mean over the training rows."""
    slopes: Floats
    """Shape (n_factors,): the mean derivative in the standardized feature, were that normal."""


class ShapleyExplainer:
    """Computes each input feature's Shapley value in each margin of a model's linear scores.

    Attributes
    ----------
    baseline : ndarray of shape (n_margins,)
        The margins of the empty coalition.
    base_features : ndarray of shape (n_base_features,)
        The features that rules test, other than projections, sorted.
    input_features : ndarray of shape (n_inputs,)
        The features that can affect a prediction, other than projections, sorted.
    projections : ProjectionAttributor
        The projections that rules test.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        embedding, factors = model.embedding, split_rules_into_factors(model)
        self._factor_evaluator = embedding.make_rule_evaluator(factors.constants)
        atom_bounds = np.arange(len(model.atoms) + 1)
        self._factor_indptr = factors.atom_indices.searchsorted(atom_bounds).astype(np.int32)
        self._factor_means = factors.means.astype(np.float32)
        self._factor_slopes = factors.slopes.astype(np.float32)

        weights = model.task.compute_margins(model.weights)
        self._weights, self._weight_scale = ScaledWeights.from_weights(weights)
        rule_means = np.ones(len(weights))
        np.multiply.at(rule_means, factors.atom_indices, factors.means)
        self.baseline: Floats = model.task.compute_margins(model.bias) + rule_means @ weights

        used_features, first_projection = (
            embedding.used_features,
            embedding.layout.base_feature_count,
        )
        is_base = used_features < first_projection
        self.base_features = used_features[is_base]
        self.projections = ProjectionAttributor(model, used_features[~is_base] - first_projection)
        self.input_features = self._find_input_features()

    @property
    def values_per_row(self) -> int:
        """The number of floats that the computation holds for each row."""
        feature_count = len(self.input_features) + len(self.model.embedding.used_features)
        return (feature_count + 1) * len(self.baseline)

    def find_input_indices(self, features: NDArray[np.integer] | list[int]) -> Indices:
        """Return the index of each of `features` in `input_features`."""
        return self.input_features.searchsorted(features)

    def explain_table(self, table: EncodedTable) -> Floats:
        """Return Shapley values of shape (n_inputs, n_margins, n_rows), without imputation."""
        embedding = self.model.embedding
        feature_values = embedding.layout.compute_values(table, embedding.used_features)
        return self.explain_values(
            feature_values,
            table.numeric.T[self.projections.columns],
            table.numeric.T[self.model.linear_terms.features],
        )

    def explain_values(
        self, feature_values: Floats, column_values: Floats, linear_values: Floats
    ) -> Floats:
        """Return Shapley values of shape (n_inputs, n_margins, n_rows).

        `feature_values` has shape (n_used_features, n_rows). `column_values` has the values of
        `projections.columns`, in shape (n_projection_columns, n_rows). `linear_values` has the
        value that each linear term reads, in shape (n_linear_terms, n_rows).
        """
        used_count, row_count = feature_values.shape
        base_count, margin_count = len(self.base_features), len(self.baseline)
        base_inputs = self.find_input_indices(self.base_features)
        projected_inputs = self.find_input_indices(self.projections.columns)
        shapley_values = np.zeros((len(self.input_features), margin_count, row_count))
        for start in range(0, margin_count, MARGINS_PER_KERNEL_CALL):
            margins = slice(start, start + MARGINS_PER_KERNEL_CALL)
            output = kernels.compute_shapley_values(
                self._factor_evaluator,
                feature_values,
                self._factor_indptr,
                self._factor_means,
                self._factor_slopes,
                as_kernel_array(self._weights[:, margins]),
                _get_quadrature_table(),
                used_count - base_count,
            )
            base_values, projection_values, slopes = np.split(output, [base_count, used_count])
            shapley_values[base_inputs, margins] = base_values
            if len(projection_values):
                shapley_values[projected_inputs, margins] += self.projections.attribute_to_columns(
                    projection_values, slopes, column_values
                )
        shapley_values *= self._weight_scale
        # A linear term has the training mean 0, so it is its own Shapley value.
        terms = self.model.linear_terms
        term_values = terms.evaluate_terms(linear_values.T).T[:, None]
        np.add.at(shapley_values, self.find_input_indices(terms.features), term_values)
        return shapley_values

    def _find_input_features(self) -> Indices:
        """Return the features that any part of the model reads, other than projections."""
        model = self.model
        # An imputed value can change the score even if no rule tests its feature.
        imputed_count = 0 if model.imputer is None else model.embedding.layout.dense_feature_count
        constrained = [
            comparison.feature
            for rule in model.constraints.rules
            for comparison in rule.comparisons
        ]
        groups = [self.base_features, self.projections.columns, range(imputed_count), constrained]
        groups.append(model.linear_terms.features)
        return np.unique(np.concatenate([np.asarray(group, np.intp) for group in groups]))


class ProjectionAttributor:
    """Divides the Shapley values of some projections among their columns.

    Columns and projections are standardized to unit variance, taking the columns as independent.

    Attributes
    ----------
    columns : ndarray of shape (n_columns,)
        The numeric features that the projections sum, sorted.
    """

    def __init__(self, model: Model, projection_indices: Ints) -> None:
        projections = model.embedding.layout.projections[projection_indices]
        self.columns, term_columns = np.unique(projections.columns, return_inverse=True)
        self._lower = projections.lower[self.columns, None]
        self._upper = projections.upper[self.columns, None]
        self._center = projections.center[self.columns, None]
        if model.imputer is None:
            sample = np.hstack([self._lower, self._upper])
        else:
            sample = model.imputer.numeric.T[self.columns]
        self._column_std = _compute_row_norms(self._center_values(sample)) / sample.shape[1] ** 0.5

        weights = np.zeros((len(projections), len(self.columns)))
        term_rows = np.arange(len(projections)).repeat(projections.columns.shape[1])
        np.add.at(weights, (term_rows, term_columns.ravel()), projections.weights.ravel())
        weights *= self._column_std.T
        self._projection_std = _compute_row_norms(weights)
        self._weights = (weights / self._projection_std).astype(np.float32)

    def project_columns(self, column_values: Floats) -> Floats:
        """Map values of shape (n_columns, n_rows) to (n_projections, n_rows), in original units."""
        standardized = self._center_values(column_values) / self._column_std
        return np.asarray(self._weights @ standardized * self._projection_std)

    def attribute_to_columns(
        self,
        shapley_values: NDArray[np.float32],
        slopes: NDArray[np.float32],
        column_values: Floats,
    ) -> Floats:
        """Return values of shape (n_columns, n_margins, n_rows) that sum as `shapley_values` do.

        `shapley_values` and `slopes` have shape (n_projections, n_margins, n_rows). Each column
        gets its term of the projection times the slope. The residual is divided in proportion to
        the terms where their sum is large, and to their variances where they cancel.
        """
        standardized = (self._center_values(column_values) / self._column_std).astype(np.float32)
        projected = (self._weights @ standardized)[:, None]
        residuals = (shapley_values - slopes * projected) / (projected**2 + 1)
        column_slopes = np.tensordot(self._weights.T, slopes + residuals * projected, 1)
        by_variance = np.tensordot(self._weights.T**2, residuals, 1)
        return np.asarray(standardized[:, None] * column_slopes + by_variance)

    def _center_values(self, column_values: Floats) -> Floats:
        """Return `column_values` clipped and centered as a projection does, with 0 if missing."""
        clipped = column_values.clip(self._lower, self._upper)
        return np.asarray(np.nan_to_num(clipped - self._center))


def split_rules_into_factors(model: Model) -> RuleFactors:
    """Group each rule's clauses by the feature that they test."""
    conditions = model.embedding.conditions
    atom_indices, constants = model.list_rule_constants()
    factor_keys = (
        atom_indices * model.embedding.layout.feature_count + conditions.feature[constants]
    )
    order = np.argsort(factor_keys, kind="stable")
    constants = constants[order]
    factor_starts = np.flatnonzero(np.diff(factor_keys[order], prepend=-1))
    factor_lengths = np.diff(factor_starts, append=len(constants))

    clause_means = model.clause_means[constants].clip(0, 1)
    # No value is both too low and too high, so the clauses of one factor fail on disjoint rows.
    means = (1 - np.add.reduceat(1 - clause_means, factor_starts)).clip(min=0)
    signs = np.where(conditions.relation[constants] == Relation.ABOVE, -1, 1)
    clause_slopes = LOGISTIC_PROBIT_SCALE * clause_means * (1 - clause_means) * signs
    return RuleFactors(
        atom_indices=atom_indices[order][factor_starts],
        constants=RaggedArray.from_lengths(factor_lengths, constants),
        means=means,
        slopes=np.add.reduceat(clause_slopes, factor_starts),
    )


def _compute_row_norms(matrix: Floats) -> Floats:
    """Return each row's Euclidean norm as a column, without overflow, and 1 for a row of zeros."""
    norms = np.hypot.reduce(matrix, axis=1, keepdims=True, initial=0)
    return np.where(norms, norms, 1)


@cache
def _get_quadrature_table() -> NDArray[np.float32]:
    """Return a table whose row n - 1 has the n Gauss-Legendre (point, weight) pairs on [0, 1]."""
    table = np.zeros((MAX_QUADRATURE_POINTS, MAX_QUADRATURE_POINTS, 2), np.float32)
    for count in range(1, MAX_QUADRATURE_POINTS + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        table[count - 1, :count] = np.column_stack([points + 1, weights]) / 2
    return table

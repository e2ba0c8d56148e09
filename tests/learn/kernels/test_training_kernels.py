"""The kernels that prepare an ensemble member's training data, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from aml_learn.kernels import kernels
from aml_learn.training.label_conflicts import compute_majority_labels, resolve_label_conflicts


@pytest.mark.parametrize("shape", [(0, 3), (5, 0), (300, 1), (300, 8), (300, 11)])
def test_distinct_rows_are_numbered_by_first_occurrence(shape):
    matrix = np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8)
    first_indices, inverse = kernels.find_distinct_rows(matrix)
    rows = list(map(bytes, matrix))
    assert first_indices.tolist() == [rows.index(row) for row in dict.fromkeys(rows)]
    assert_array_equal(matrix[first_indices[inverse]], matrix)


def test_a_resolved_label_is_the_label_of_an_equal_row():
    levels = np.repeat(np.arange(3, dtype=np.uint8), 90)[:, None]
    labels = np.int32([0, 0, 2] * 30 + [1, 2, 2] * 30 + [1] * 90)
    assert compute_majority_labels(levels, labels)[::90].tolist() == [0, 2, 1]
    rngs = map(np.random.default_rng, range(5))
    labelings = np.vstack([resolve_label_conflicts(levels, labels, rng)[1] for rng in rngs])
    assert [set(column) for column in labelings.T.tolist()] == [{0, 2}, {1, 2}, {1}]


def test_taken_atoms_keep_their_constants():
    indptr, indices = np.int32([0, 3, 5, 7]), np.int32([1, 4, 9, 2, 9, 4, 8])
    result = kernels.take_atoms(indptr, indices, np.array([2, 0]), 8, trailing_count=1)
    assert [array.tolist() for array in result] == [[0, 1, 3], [1, 0, 1], [1, 4]]


def test_a_stratified_sample_is_proportional_but_favors_small_classes():
    labels = np.repeat(np.int32([0, 1, 2, 3]), [900, 97, 3, 50])
    rows = kernels.sample_stratified(labels, np.array([0, 1, 2]), sample_size=40, seed=0)
    assert np.bincount(labels[rows]).tolist() == [36, 5, 3]
    assert len(set(rows.tolist())) == len(rows)


def test_standardized_columns_are_clipped_centered_and_scaled():
    numeric = np.random.default_rng(0).normal(size=(50, 3))
    numeric[::7, 0], numeric[:, 2] = np.nan, 0.1
    labels = np.arange(50, dtype=np.int32) % 3
    lower, upper, center = np.full((3, 3), [[-1], [1], [0.3]])
    standardized, class_sums, deviations = kernels.standardize_columns(
        numeric, lower, upper, center, labels, class_count=3
    )
    centered = np.nan_to_num(numeric.clip(-1, 1) - 0.3)[:, :2]
    assert_allclose(deviations, [*centered.std(axis=0), 0])
    assert_allclose(standardized[:2].T, centered / centered.std(axis=0))
    assert_allclose(class_sums, standardized @ np.eye(3)[labels], atol=1e-9)


def test_a_discriminant_solves_the_scatter_matrix_for_the_class_difference():
    standardized = np.random.default_rng(0).normal(size=(9, 2))
    factor = np.random.default_rng(1).normal(size=(9, 30))
    scatter, difference = factor @ factor.T, standardized[:, 0] - standardized[:, 1]
    all_columns, all_weights = kernels.sample_discriminants(
        standardized,
        scatter,
        class_sizes=np.array([1, 1]),
        projection_count=30,
        min_columns=2,
        max_columns=6,
        rows_per_class=1,
        seed=0,
    )
    for columns, weights in zip(all_columns, all_weights, strict=True):
        used = columns[weights != 0]
        expected = np.linalg.solve(scatter[np.ix_(used, used)], difference[used])
        assert_allclose(weights[: len(used)] * np.sign(weights[0] * expected[0]), expected)
    assert set(np.count_nonzero(all_weights, axis=1)) == {2, 3, 4, 5, 6}


def test_the_laplace_kernel_follows_its_definition():
    rows = np.random.default_rng(0).normal(size=(21, 3))[[0, *range(21)]]
    kernel, gradient_factors = kernels.compute_laplace_kernel(rows @ rows.T)
    distances = cdist(rows, rows) / np.sqrt(8 * (rows**2).sum(axis=1).mean())
    assert_allclose(kernel, np.exp(-distances), rtol=1e-5)
    expected_factors = kernel / np.where(distances > 0, distances, np.inf)
    assert_allclose(gradient_factors, expected_factors, rtol=1e-5)

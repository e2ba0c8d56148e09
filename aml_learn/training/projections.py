"""Fitting of oblique projections: sparse linear combinations along which the target changes."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dposv

from aml_learn.arrays import Floats, Ints, round_significand
from aml_learn.features import Projections
from aml_learn.kernels import as_kernel_array, kernels
from aml_learn.training.config import ProjectionConfig
from aml_learn.training.statistics import RANKING_BITS, TINY, draw_seed, select_top_indices
from aml_learn.training.training_set import TrainingSet

# Rounding discards the low bits that differ between CPUs, so that the atoms do not differ.
STANDARDIZED_WEIGHT_RESOLUTION = 1024
WEIGHT_BITS = 12


def fit_projections(
    training_set: TrainingSet,
    sorted_labels: Ints,
    config: ProjectionConfig,
    rng: np.random.Generator,
) -> Projections:
    """Return random discriminants followed by gradient projections.

    A discriminant is a shrunken linear discriminant of a few rows of two classes, on a few random
    columns. Without two varying columns and two classes, there are no projections.
    """
    empty = training_set.layout.projections
    class_sizes = np.bincount(sorted_labels)
    if len(empty.center) < 2 or np.count_nonzero(class_sizes) < 2:
        return empty
    standardized, class_sums, scales = standardize_columns(training_set, sorted_labels)
    class_means = class_sums / class_sizes.clip(min=1)
    between_class = round_significand((class_means * class_sums).sum(axis=1), RANKING_BITS)
    ranked = select_top_indices(between_class, len(between_class))
    candidates = ranked[scales[ranked] > 0][: config.max_candidate_columns]
    max_columns = min(config.max_columns, len(candidates))
    if max_columns < 2:
        return empty

    standardized = standardized[candidates]
    between_scatter = class_means[candidates] @ class_sums[candidates].T
    scatter = (standardized @ standardized.T - between_scatter) / len(sorted_labels)
    scatter[np.diag_indices_from(scatter)] += config.shrinkage
    candidate_indices, weights = kernels.sample_discriminants(
        standardized=standardized,
        scatter=scatter,
        class_sizes=class_sizes[class_sizes > 0],
        projection_count=config.n_discriminants,
        min_columns=min(config.min_columns, max_columns),
        max_columns=max_columns,
        rows_per_class=config.rows_per_class,
        seed=draw_seed(rng),
    )
    if config.n_gradient_projections:
        dense_weights = _sample_gradient_projections(standardized, training_set, config, rng)
        largest = select_top_indices(np.abs(dense_weights), candidate_indices.shape[1])
        candidate_indices = np.vstack([candidate_indices, largest])
        weights = np.vstack([weights, np.take_along_axis(dense_weights, largest, axis=1)])
    columns = candidates[candidate_indices].astype(np.int32)
    return replace(empty, columns=columns, weights=_round_weights(weights, scales[columns]))


def standardize_columns(
    training_set: TrainingSet, sorted_labels: Ints
) -> tuple[Floats, Floats, Floats]:
    """Return the clipped, standardized numeric columns, their sums by class, and their scales.

    The shapes are (n_columns, n_rows), (n_columns, n_classes) and (n_columns,).
    """
    statistics = training_set.layout.projections
    return kernels.standardize_columns(
        as_kernel_array(training_set.table.numeric),
        as_kernel_array(statistics.lower),
        as_kernel_array(statistics.upper),
        as_kernel_array(statistics.center),
        sorted_labels,
        int(sorted_labels.max()) + 1,
    )


def sample_random_projections(
    empty: Projections,
    columns: Ints,
    relevances: Floats,
    column_scales: Floats,
    *,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Projections:
    """Return projections of `columns`, with normal standardized weights times their `relevances`.

    `shape` is the number of projections, and how many of its largest weights each one keeps.
    `column_scales` has the standard deviation of every numeric column.
    """
    projection_count, max_columns = shape
    dense_weights = rng.normal(size=(projection_count, len(columns))) * relevances
    largest = select_top_indices(np.abs(dense_weights), max_columns)
    weights = np.take_along_axis(dense_weights, largest, axis=1)
    selected = columns[largest]
    rounded = _round_weights(weights, column_scales[selected])
    return replace(empty, columns=selected, weights=rounded)


def _round_weights(standardized_weights: Floats, column_scales: Floats) -> Floats:
    """Normalize each projection to a maximum weight of 1, and convert it to the columns' units."""
    maxima = np.abs(standardized_weights).max(axis=1, keepdims=True).clip(min=TINY)
    steps = np.round(standardized_weights / maxima * STANDARDIZED_WEIGHT_RESOLUTION)
    return round_significand(steps / STANDARDIZED_WEIGHT_RESOLUTION / column_scales, WEIGHT_BITS)


def _sample_gradient_projections(
    standardized: Floats,
    training_set: TrainingSet,
    config: ProjectionConfig,
    rng: np.random.Generator,
) -> Floats:
    """Return dense weights of projections along which a kernel ridge fit changes most.

    `standardized` has shape (n_columns, n_rows), with the most informative columns first. The
    result has the leading eigenvectors of the fit's metric, then differences of random rows.
    """
    task, rows = training_set.task, rng.permutation(len(training_set))[: config.kernel_max_rows]
    points = standardized[: config.kernel_max_columns, rows].T
    targets = task.select_margin_outputs(task.to_output_matrix(training_set.y[rows]))
    metric = _fit_gradient_metric(points, targets[:, : config.kernel_max_outputs], config)
    first, second = points[rng.integers(len(points), size=(2, config.n_gradient_projections))]
    weights: Floats = (first - second) @ metric
    if metric.any():
        eigenvalues, eigenvectors = np.linalg.eigh(metric)
        descending = eigenvectors[:, eigenvalues > config.min_eigenvalue][:, ::-1]
        leading = descending[:, : min(config.max_eigenvectors, len(weights))].T
        # LAPACK's signs are arbitrary, so each vector is oriented along a fixed generic one.
        reference = np.sqrt(np.arange(2.0, len(metric) + 2))
        weights[: len(leading)] = leading * np.sign(leading @ reference)[:, None]
    return weights


def _fit_gradient_metric(points: Floats, targets: Floats, config: ProjectionConfig) -> Floats:
    """Return the normalized outer product of the gradients of a Laplace kernel ridge fit.

    Each iteration refits with the previous result as its metric, as in recursive feature machines
    (Radhakrishnan et al., 2024).
    """
    targets, metric = targets - targets.mean(axis=0), np.eye(points.shape[1])
    for _ in range(config.kernel_iterations):
        transformed = points @ metric
        kernel, derivatives = kernels.compute_laplace_kernel(transformed @ points.T)
        kernel[np.diag_indices_from(kernel)] += config.kernel_alpha
        _, dual_coefficients, _ = dposv(kernel.T, targets, overwrite_a=True)
        gradients = np.vstack(
            [
                derivatives @ (duals[:, None] * transformed)
                - (derivatives @ duals)[:, None] * transformed
                for duals in dual_coefficients.T
            ]
        )
        metric = gradients.T @ gradients
        metric /= np.trace(metric) + TINY
    return metric

"""Convolution filters for patterns that recur in the training images, learned without labels.

They are the centroids of spherical k-means on whitened patches (Coates and Ng, 2012), where a
patch and its negation belong to the same cluster.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from aml_learn.features.images.pooling import FeatureMaps, Shape, make_pooling_grid
from aml_learn.kernels import kernels

Matrix = NDArray[np.float32]
Filters = NDArray[np.float32]
"""Shape (filter_size, filter_size, n_channels, n_filters)."""

FILTER_COUNT = 32
PATCH_COUNT = 5000
KMEANS_ITERATION_COUNT = 8
MAX_FILTER_SIZE = 7
SMALL_FILTER_SIZE = 5
SMALL_IMAGE_SIZE = 24
"""Images under this many pixels on both sides get filters of SMALL_FILTER_SIZE."""
MAX_FILTER_CHANNELS = 4
"""Images with more channels are filtered on the mean of their channels."""
NOISE_VARIANCE = 0.2
"""Added to a patch's variance in contrast normalization, so that faint patches stay faint."""
MIN_PATCH_VARIANCE = 0.02
"""Patches with less variance than this after normalization are not clustered."""
WHITENING_RIDGE = 0.1
"""Added to the covariance's diagonal, so that whitening does not amplify noise."""
RESPONSE_THRESHOLD = 0.6
"""Only the excess of a response over this many standard deviations is pooled."""


def learn_filters(pixels: FeatureMaps, rng: np.random.Generator) -> Filters | None:
    """Return filters learned from `pixels`, which have variance 1, or None if they are flat."""
    pixels = _reduce_channels(pixels)
    is_small = max(pixels.shape[1:3]) < SMALL_IMAGE_SIZE
    filter_size = SMALL_FILTER_SIZE if is_small else MAX_FILTER_SIZE
    patches = _sample_patches(pixels, filter_size, rng)
    if not len(patches):
        return None
    covariance = _multiply_matrices(patches.T, patches) / np.float32(len(patches))
    precision = _invert_matrix(covariance + WHITENING_RIDGE * np.eye(len(covariance)))
    filters = _whiten_centroids(_find_centroids(patches, precision, rng), precision)
    filters -= filters.mean(axis=0)
    filters /= np.sqrt(np.square(_multiply_matrices(patches, filters)).mean())
    return filters.reshape(filter_size, filter_size, -1, FILTER_COUNT)


def pool_filter_responses(pixels: FeatureMaps, filters: Filters, grid_shape: Shape) -> FeatureMaps:
    """Return for each grid cell the rectified response of each filter, then of each negation."""
    grid = make_pooling_grid(pixels.shape[1:3], grid_shape)
    return kernels.pool_filter_responses(
        _reduce_channels(pixels), filters, NOISE_VARIANCE, RESPONSE_THRESHOLD, grid
    )


def count_filter_channels(image_channel_count: int) -> int:
    """Return how many channels the filters have for images with `image_channel_count`."""
    return image_channel_count if image_channel_count <= MAX_FILTER_CHANNELS else 1


def _reduce_channels(pixels: FeatureMaps) -> FeatureMaps:
    """Return `pixels`, or its mean over the channels if it has more than MAX_FILTER_CHANNELS."""
    return pixels if pixels.shape[3] <= MAX_FILTER_CHANNELS else pixels.mean(axis=3, keepdims=True)


def _sample_patches(pixels: FeatureMaps, patch_size: int, rng: np.random.Generator) -> Matrix:
    """Return random non-flat patches as rows, centered and normalized as the kernel does it."""
    margin = (patch_size // 2, patch_size // 2)
    padded = np.pad(pixels, [(0, 0), margin, margin, (0, 0)], "edge")
    all_patches = sliding_window_view(padded, (patch_size, patch_size, pixels.shape[3]), (1, 2, 3))
    positions = tuple(rng.integers(length, size=PATCH_COUNT) for length in pixels.shape[:3])
    patches = all_patches[positions].reshape(PATCH_COUNT, -1).astype(np.float64)
    patches -= patches.mean(axis=1, keepdims=True)
    variances = np.square(patches).mean(axis=1)
    patches /= np.sqrt(variances + NOISE_VARIANCE)[:, None]
    has_contrast = variances > MIN_PATCH_VARIANCE * (variances + NOISE_VARIANCE)
    return np.asarray(patches[has_contrast], np.float32)


def _find_centroids(patches: Matrix, precision: Matrix, rng: np.random.Generator) -> Matrix:
    """Return the spherical k-means centroids of `patches`, of shape (patch_length, n_filters)."""
    centroids = rng.random((len(precision), FILTER_COUNT), np.float32) - np.float32(0.5)
    patch_indices = np.arange(len(patches))
    for _ in range(KMEANS_ITERATION_COUNT):
        responses = _multiply_matrices(patches, _whiten_centroids(centroids, precision))
        clusters = np.abs(responses).argmax(axis=1)
        assignments = np.zeros_like(responses)
        assignments[patch_indices, clusters] = responses[patch_indices, clusters]
        is_nonempty = assignments.any(axis=0)
        centroids = np.where(is_nonempty, _multiply_matrices(patches.T, assignments), centroids)
    return centroids


def _whiten_centroids(centroids: Matrix, precision: Matrix) -> Matrix:
    """Return filters that project a raw patch on each unit centroid in the whitened space."""
    filters = _multiply_matrices(precision, centroids)
    return np.asarray(filters / np.sqrt((filters * centroids).sum(axis=0)))


def _multiply_matrices(left: Matrix, right: Matrix) -> Matrix:
    """Return `left @ right` with a fixed summation order. BLAS rounds differently on each CPU."""
    offsets = np.zeros(len(left), np.int32)
    return kernels.PoolingWindows(offsets, np.ascontiguousarray(left), len(right)).pool_lines(right)


def _invert_matrix(matrix: NDArray[np.float64]) -> Matrix:
    """Return the inverse of the positive definite `matrix`, which is overwritten.

    This is Gauss-Jordan elimination, since LAPACK rounds differently on each CPU.

    >>> _invert_matrix(np.array([[2.0, 1.0], [1.0, 1.0]])).tolist()
    [[1.0, -1.0], [-1.0, 2.0]]
    """
    for pivot in range(len(matrix)):
        column = matrix[:, pivot].copy()
        matrix[:, pivot] = 0
        matrix[pivot, pivot] = 1
        matrix[pivot] /= column[pivot]
        column[pivot] = 0
        matrix -= column[:, None] * matrix[pivot]
    return matrix.astype(np.float32)

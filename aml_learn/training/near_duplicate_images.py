"""Near duplicate images: other exposures of one image, which correlate almost perfectly."""

from typing import Any

import numpy as np
import scipy  # It loads `scipy.stats`, a quarter of a second, on first use.
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices, Mask, ceil_divide, get_subsample_slice
from aml_learn.training.config import ImageDuplicateConfig
from aml_learn.training.near_duplicates import mark_isolated_neighbors
from aml_learn.training.statistics import TINY, replace_extreme_values

MAX_CHUNK_VALUES = 2**22
"""Pixels and distances are processed about this many at a time."""


def find_similar_image_pairs(
    images: NDArray[Any], rows: Indices, config: ImageDuplicateConfig
) -> tuple[Indices, Indices]:
    """Return the pairs of near duplicates among the distinct images `rows`, as indices into `rows`.

    There are none unless a sample of the images has some, since the search is quadratic.
    """
    if len(rows) < config.min_images:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    thumbnails = np.concatenate(
        [
            _compute_thumbnails(images[chunk], config.thumbnail_side)
            for chunk in _split_rows(rows, images[0].size)
        ]
    )
    # Ranks do not change with gamma, and values tolerate noise in a flat background.
    first, second = np.hstack(
        [
            _find_correlated_pairs(values, config)
            for values in (thumbnails, scipy.stats.rankdata(thumbnails, axis=1))
        ]
    )
    return first, second


def _find_correlated_pairs(values: Floats, config: ImageDuplicateConfig) -> Indices:
    """Return the pairs of rows of `values` that are near duplicates, with shape (2, n_pairs)."""
    vectors = values - values.mean(axis=1, keepdims=True)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + TINY
    indices = np.arange(len(vectors))
    probes = indices[get_subsample_slice(len(vectors), config.n_probe_images)]
    _, is_duplicate = _query_neighbors(vectors, probes, config)
    if is_duplicate[:, 0].mean() < config.min_probe_fraction:
        return np.zeros((2, 0), np.intp)
    neighbors, is_duplicate = _query_neighbors(vectors, indices, config)
    return np.stack([np.nonzero(is_duplicate)[0], neighbors[is_duplicate]])


def _split_rows(rows: Indices, values_per_row: int) -> list[Indices]:
    """Split `rows` into chunks of about MAX_CHUNK_VALUES values."""
    chunk_count = ceil_divide(len(rows) * values_per_row, MAX_CHUNK_VALUES)
    return np.array_split(rows, min(chunk_count, len(rows)))


def _compute_thumbnails(images: NDArray[Any], max_side: int) -> Floats:
    """Return `images` in gray, averaged down to at most `max_side` a side, with one per row."""
    pixels = replace_extreme_values(images.astype(np.float64))
    pixels = pixels.reshape(*images.shape[:3], -1).mean(axis=3)
    for axis in (1, 2):
        length = pixels.shape[axis]
        starts = np.arange(0, length, ceil_divide(length, max_side))
        block_sizes = np.expand_dims(np.diff(starts, append=length), (0, 3 - axis))
        pixels = np.add.reduceat(pixels, starts, axis) / block_sizes
    return pixels.reshape(len(images), -1)


def _query_neighbors(
    vectors: Floats, queries: Indices, config: ImageDuplicateConfig
) -> tuple[Indices, Mask]:
    """Return the nearest other images of each of `queries` in order, and which are duplicates."""
    count = min(config.n_neighbors, len(vectors) - 1)
    neighbors, correlations = [], []
    for chunk in _split_rows(queries, len(vectors)):
        matrix = vectors[chunk] @ vectors.T
        matrix[np.arange(len(chunk)), chunk] = -np.inf
        nearest = np.argpartition(-matrix, count - 1, axis=1)[:, :count]
        order = np.argsort(-np.take_along_axis(matrix, nearest, axis=1), axis=1)
        neighbors.append(np.take_along_axis(nearest, order, axis=1))
        correlations.append(np.take_along_axis(matrix, neighbors[-1], axis=1))
    # The floor keeps rounding errors from looking like a jump in distance.
    distances = np.sqrt((2 - 2 * np.concatenate(correlations)).clip(min=config.min_distance**2))
    is_duplicate = mark_isolated_neighbors(distances, config.near_distance, config.isolation_factor)
    return np.concatenate(neighbors)[:, :-1], is_duplicate

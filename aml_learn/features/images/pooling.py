"""Gaussian windows that pool an image's feature maps on a grid, bit-identically on every CPU."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.kernels import kernels

FeatureMaps = NDArray[np.float32]
"""Shape (n_images, height, width, n_measures)."""
Shape = tuple[int, ...]
"""The height and width of an image or a grid, and perhaps further axes."""

WINDOW_RADIUS = 3
"""A window ends this many grid cells from its center."""
TAYLOR_TERM_COUNT = 12
SQUARING_COUNT = 6


class AxisWindows(NamedTuple):
    """The pooling windows of the grid cells along one axis."""

    offsets: NDArray[np.int32]
    """Shape (n_cells,): each window's first pixel."""
    weights: NDArray[np.float32]
    """Shape (n_cells, span): each window's weights from its first pixel on."""


def limit_shape(shape: Shape, max_size: int) -> Shape:
    """Return the height and the width of `shape`, each limited to `max_size`."""
    return min(shape[0], max_size), min(shape[1], max_size)


@lru_cache(maxsize=32)
def make_pooling_grid(
    map_shape: Shape, grid_shape: Shape
) -> tuple[kernels.PoolingWindows, kernels.PoolingWindows]:
    """Return the vertical and horizontal windows that pool maps of `map_shape` to `grid_shape`."""
    vertical, horizontal = (
        kernels.PoolingWindows(*_compute_axis_windows(pixel_count, cell_count), pixel_count)
        for pixel_count, cell_count in zip(map_shape, grid_shape, strict=True)
    )
    return vertical, horizontal


def pool_maps(maps: FeatureMaps, grid_shape: Shape) -> FeatureMaps:
    """Return `maps` with its height and width pooled to `grid_shape`."""
    return kernels.pool_maps(maps, make_pooling_grid(maps.shape[1:3], grid_shape))


def compute_cell_centers(pixel_count: int, cell_count: int) -> NDArray[np.floating]:
    """Return the pixel coordinate of each grid cell's center along one axis."""
    return (np.arange(cell_count) + 0.5) * pixel_count / cell_count - 0.5


def compute_window_weights(pixel_count: int, cell_count: int, cell: int) -> NDArray[np.float32]:
    """Return the weight that grid cell `cell` gives to each pixel along one axis.

    >>> compute_window_weights(4, 2, 0).astype(float).round(2).tolist()
    [0.41, 0.41, 0.15, 0.02]
    """
    offsets, weights = _compute_axis_windows(pixel_count, cell_count)
    return np.pad(weights[cell], (offsets[cell], pixel_count - offsets[cell] - weights.shape[1]))


@lru_cache(maxsize=32)
def _compute_axis_windows(pixel_count: int, cell_count: int) -> AxisWindows:
    """Return normalized Gaussian windows whose standard deviation is half a grid cell."""
    span = min(pixel_count, 2 * WINDOW_RADIUS * pixel_count // cell_count + 1)
    centers = compute_cell_centers(pixel_count, cell_count)
    offsets = np.ceil(centers - WINDOW_RADIUS * pixel_count / cell_count)
    offsets = offsets.clip(0, pixel_count - span).astype(np.int32)
    weights = np.empty((cell_count, span), np.float32)
    for cell in range(cell_count):
        distance = (offsets[cell] + np.arange(span) - centers[cell]) * cell_count / pixel_count
        is_inside = np.abs(distance) < WINDOW_RADIUS
        gaussian = is_inside / _compute_portable_exp(2 * distance * distance)
        weights[cell] = gaussian / gaussian.sum()
    return AxisWindows(offsets, weights)


def _compute_portable_exp(x: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return exp(x), to 13 digits for x from 0 to 18, by a Taylor series and repeated squaring.

    NumPy selects its `exp` by CPU, and the last bits differ.
    """
    result = np.ones_like(x)
    for term in range(TAYLOR_TERM_COUNT, 0, -1):
        result = 1 + result * x / (2**SQUARING_COUNT * term)
    for _ in range(SQUARING_COUNT):
        result *= result
    return result

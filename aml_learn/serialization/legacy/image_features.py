"""The image features of format 1 models, which were computed by matrix products.

Such a model has hard thresholds, some between two adjacent floats, so it reproduces its
probabilities only with BLAS's own rounding. That differs slightly from one CPU to another.
"""

import itertools
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.features.images.extractor import (
    EDGE_DIRECTIONS,
    EDGE_NOISE,
    MAX_IMAGE_SIZE,
    MAX_SCALED_PIXEL,
    ImageFeatureExtractor,
    Planes,
)
from aml_learn.features.images.pooling import Shape, compute_window_weights, limit_shape

EDGE_COUNT = len(EDGE_DIRECTIONS)


class Format1ImageFeatureExtractor(ImageFeatureExtractor):
    """Edge, color and contrast features, with the arithmetic of format 1 and no filters."""

    def _compute_planes(self, images: NDArray[Any]) -> list[Planes]:
        """Return the features of `images` on the fine and on the coarse grid."""
        is_exact_in_float32 = images.dtype.kind != "f" and images.itemsize <= 2
        if is_exact_in_float32:
            pixels = (images / np.float32(self.contrast)).clip(-MAX_SCALED_PIXEL, MAX_SCALED_PIXEL)
        else:
            pixels = self._scale_pixels(images)
        pixels = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))
        if max(self.image_shape[:2]) > MAX_IMAGE_SIZE:
            pixels = _pool_planes(pixels, limit_shape(self.image_shape, MAX_IMAGE_SIZE))
        planes = _compute_edges_and_colors(pixels)
        return [_normalize_edges(_pool_planes(planes, grid.shape)) for grid in self._grids]


def _compute_edges_and_colors(pixels: Planes) -> Planes:
    """Return for each pixel the edge strength in each of EDGE_DIRECTIONS, then the colors."""
    gray = pixels.mean(axis=1)
    colors = pixels
    if pixels.shape[1] == 3:
        red, green, blue = pixels.swapaxes(0, 1)
        colors = np.stack([gray, red - green, red + green - 2 * blue], axis=1)
    (blur_y, derivative_y), (blur_x, derivative_x) = map(_make_sobel_matrices, gray.shape[1:])
    down = derivative_y @ gray @ blur_x.T
    right = blur_y @ gray @ derivative_x.T
    diagonal = np.minimum(np.abs(down), np.abs(right))
    clockwise = [np.maximum(component, 0) for component in (right, down, -right, -down, right)]
    planes = np.empty((len(gray), EDGE_COUNT + colors.shape[1], *gray.shape[1:]), np.float32)
    for quadrant, (component, next_component) in enumerate(itertools.pairwise(clockwise)):
        np.maximum(component - diagonal, 0, out=planes[:, 2 * quadrant])
        np.multiply(np.minimum(component, next_component), 2**0.5, out=planes[:, 2 * quadrant + 1])
    planes[:, EDGE_COUNT:] = colors
    return planes


def _normalize_edges(planes: Planes) -> Planes:
    """Return `planes` with the edges divided by their local contrast, and the contrast appended."""
    edges = planes[:, :EDGE_COUNT]
    contrast = np.asarray(sum(edges[:, [direction]] ** 2 for direction in range(EDGE_COUNT)))
    edges /= np.sqrt(_pool_planes(contrast, planes.shape[2:])) + EDGE_NOISE
    return np.hstack([planes, contrast])


def _pool_planes(planes: Planes, grid_shape: Shape) -> Planes:
    """Return `planes` with its height and width pooled to `grid_shape`."""
    image_count, measure_count, height, width = planes.shape
    grid_height, grid_width = grid_shape
    lines = planes.reshape(image_count, measure_count * height, width)
    pooled_lines = lines @ _make_pooling_matrix(width, grid_width).T
    pooled_lines = pooled_lines.reshape(image_count, measure_count, height, grid_width)
    return np.asarray(_make_pooling_matrix(height, grid_height) @ pooled_lines)


@lru_cache(maxsize=32)
def _make_pooling_matrix(pixel_count: int, cell_count: int) -> NDArray[np.float32]:
    """Return the pooling weights along one axis, of shape (cell_count, pixel_count)."""
    cells = range(cell_count)
    return np.array([compute_window_weights(pixel_count, cell_count, cell) for cell in cells])


@lru_cache(maxsize=32)
def _make_sobel_matrices(pixel_count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the matrices that blur and differentiate a line of pixels whose ends repeat."""
    identity, positions = np.eye(pixel_count, dtype=np.float32), np.arange(pixel_count)
    previous = identity[(positions - 1).clip(min=0)]
    following = identity[(positions + 1).clip(max=pixel_count - 1)]
    return (previous + 2 * identity + following) / 4, following - previous

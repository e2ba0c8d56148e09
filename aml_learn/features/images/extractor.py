"""An image's features: oriented edges, contrast, color and filter responses, pooled on grids.

Pooled features change little when a shape moves by a pixel, unlike raw pixels.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.features.images.filters import Filters, learn_filters, pool_filter_responses
from aml_learn.features.images.pooling import (
    FeatureMaps,
    Shape,
    compute_cell_centers,
    compute_window_weights,
    limit_shape,
    make_pooling_grid,
    pool_maps,
)
from aml_learn.kernels import kernels

Planes = NDArray[np.float32]
"""Shape (n_images, n_measures, height, width)."""

# Grid cells along each side.
FINE_GRID_SIZE = 7
COARSE_GRID_SIZE = 4
FILTER_GRID_SIZE = 3

MAX_IMAGE_SIZE = 40
"""Larger images are first downsampled to this many pixels along each side."""
EDGE_NOISE = 0.05
"""Added to the divisor that normalizes edges, so that much weaker edges are not amplified."""
RESPONSE_NOISE = 0.1
"""The same, for filter responses."""
MAX_RAW_PIXEL = 1e100
MAX_SCALED_PIXEL = 1e9
"""Pixels are clipped to these magnitudes before and after scaling, so that no square overflows."""
CHUNK_VALUE_COUNT = 2**17
"""Values per chunk of images: few enough for the cache, and enough to amortize the GIL."""
MAX_SAMPLE_VALUE_COUNT = 2**22
"""The contrast and the filters are learned from a sample of images with about this many values."""

EDGE_DIRECTIONS = (
    "right",
    "lower right",
    "bottom",
    "lower left",
    "left",
    "upper left",
    "top",
    "upper right",
)
COLOR_NAMES = {1: ["brightness"], 3: ["brightness", "red over green", "yellow over blue"]}
"""The color measures, by number of channels."""


class ImageFeature(NamedTuple):
    """What one feature measures, and the pixel coordinates of its center."""

    row: float
    column: float
    measure: str


class ReceptiveFields(NamedTuple):
    """The pixels that some features pool. The measures of one grid cell share one field.

    A pixel's weight in a field is the product of its row's weight and its column's weight.
    """

    field_indices: list[int]
    """The field of each feature."""
    row_weights: NDArray[np.float64]
    """Shape (n_fields, height)."""
    column_weights: NDArray[np.float64]
    """Shape (n_fields, width)."""


class MeasureGrid(NamedTuple):
    """A pooling grid, and the names of the measures that are pooled on it."""

    shape: Shape
    measures: list[str]


class _GridCell(NamedTuple):
    """One cell of a pooling grid."""

    grid_shape: Shape
    position: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ImageFeatureExtractor:
    """Turns images into a fixed number of pooled features."""

    image_shape: tuple[int, ...]
    """Height, width and number of channels."""
    contrast: float
    """The standard deviation of the training pixels."""
    filters: Filters | None = None
    """None if the training images were flat, and in a model of format 1."""

    @classmethod
    def fit(cls, images: NDArray[Any], seed: int = 0) -> ImageFeatureExtractor:
        """Return an extractor with the contrast and the filters learned from `images`."""
        stride = math.ceil(images.size / MAX_SAMPLE_VALUE_COUNT)
        sample = np.ascontiguousarray(images[::stride])
        extractor = cls(images.shape[1:], float(_to_finite_floats(sample).std()) or 1.0)
        filters = learn_filters(extractor._prepare_pixels(sample), np.random.default_rng(seed))
        return replace(extractor, filters=filters)

    @cached_property
    def feature_count(self) -> int:
        """The number of features of each image."""
        return sum(len(grid.measures) * math.prod(grid.shape) for grid in self._grids)

    def transform(self, images: NDArray[Any]) -> NDArray[np.float32]:
        """Return an array (n_images, n_features), ordered by grid, then measure, then grid cell."""
        features = np.empty((len(images), self.feature_count), np.float32)
        chunk_size = max(1, CHUNK_VALUE_COUNT // max(images[:1].size, self.feature_count))
        for start in range(0, len(images), chunk_size):
            chunk = images[start : start + chunk_size]
            by_grid = [planes.reshape(len(chunk), -1) for planes in self._compute_planes(chunk)]
            np.concatenate(by_grid, axis=1, out=features[start : start + chunk_size])
        return features

    def describe_feature(self, feature: int) -> ImageFeature:
        """Return what the feature with the index `feature` measures, and where."""
        measure, cell = self._measures_and_cells[feature]
        row, column = (
            compute_cell_centers(self.image_shape[axis], cell.grid_shape[axis])[cell.position[axis]]
            for axis in (0, 1)
        )
        return ImageFeature(float(row), float(column), measure)

    def compute_receptive_fields(self, features: list[int]) -> ReceptiveFields:
        """Return the distinct pooling windows of `features`, and the window of each feature."""
        cell_indices: dict[_GridCell, int] = {}
        field_indices = []
        for feature in features:
            _, cell = self._measures_and_cells[feature]
            field_indices.append(cell_indices.setdefault(cell, len(cell_indices)))

        def stack_weights(axis: int) -> NDArray[np.float64]:
            pixel_count = self.image_shape[axis]
            weights = [
                compute_window_weights(pixel_count, cell.grid_shape[axis], cell.position[axis])
                for cell in cell_indices
            ]
            return np.array(weights, np.float64).reshape(-1, pixel_count)

        return ReceptiveFields(field_indices, stack_weights(axis=0), stack_weights(axis=1))

    @cached_property
    def _grids(self) -> list[MeasureGrid]:
        """The fine and the coarse grid of the edges, then the filters' grid if there is one."""
        channel_count = self.image_shape[2]
        channel_names = [f"channel {channel}" for channel in range(channel_count)]
        measures = [
            *(f"brightening to the {direction}" for direction in EDGE_DIRECTIONS),
            *COLOR_NAMES.get(channel_count, channel_names),
            "contrast",
        ]
        fine_shape = limit_shape(self.image_shape, FINE_GRID_SIZE)
        coarse_shape = limit_shape(self.image_shape, COARSE_GRID_SIZE)
        coarse_suffix = "" if coarse_shape == fine_shape else ", widely"
        grids = [
            MeasureGrid(fine_shape, measures),
            MeasureGrid(coarse_shape, [measure + coarse_suffix for measure in measures]),
        ]
        if self.filters is not None:
            patterns = [f"pattern {index + 1}" for index in range(self.filters.shape[3])]
            inverted = [f"inverted {pattern}" for pattern in patterns]
            grids.append(MeasureGrid(self._filter_grid_shape, patterns + inverted))
        return grids

    @property
    def _filter_grid_shape(self) -> Shape:
        return limit_shape(self.image_shape, FILTER_GRID_SIZE)

    @cached_property
    def _measures_and_cells(self) -> list[tuple[str, _GridCell]]:
        """The measure and the grid cell of each feature."""
        return [
            (measure, _GridCell(grid.shape, position))
            for grid in self._grids
            for measure in grid.measures
            for position in itertools.product(*map(range, grid.shape))
        ]

    def _compute_planes(self, images: NDArray[Any]) -> list[Planes]:
        """Return the features of `images` on each of `_grids`."""
        pixels = self._prepare_pixels(images)
        fine, coarse = (
            make_pooling_grid(pixels.shape[1:3], grid.shape) for grid in self._grids[:2]
        )
        by_grid = [_normalize_edges(maps) for maps in kernels.pool_edge_maps(pixels, fine, coarse)]
        if self.filters is not None:
            responses = pool_filter_responses(pixels, self.filters, self._filter_grid_shape)
            by_grid.append(_normalize_responses(responses))
        # Square roots separate the small values, which a smooth threshold would blur together.
        return [np.copysign(np.sqrt(np.abs(planes)), planes) for planes in by_grid]

    def _scale_pixels(self, images: NDArray[Any]) -> FeatureMaps:
        """Return `images` as finite float32 values in units of `contrast`."""
        scaled = _to_finite_floats(images) / self.contrast
        return np.ascontiguousarray(scaled.clip(-MAX_SCALED_PIXEL, MAX_SCALED_PIXEL), np.float32)

    def _prepare_pixels(self, images: NDArray[Any]) -> FeatureMaps:
        """Return `images` in units of `contrast`, downsampled to at most MAX_IMAGE_SIZE."""
        pixels = self._scale_pixels(images)
        if max(self.image_shape[:2]) > MAX_IMAGE_SIZE:
            return pool_maps(pixels, limit_shape(self.image_shape, MAX_IMAGE_SIZE))
        return pixels


def _to_finite_floats(images: NDArray[Any]) -> NDArray[np.float64]:
    """Return a float64 copy of `images`, with infinities clipped and NaN replaced by 0."""
    pixels = images.astype(np.float64)
    if images.dtype.kind == "f":
        pixels.clip(-MAX_RAW_PIXEL, MAX_RAW_PIXEL, out=pixels)
        pixels[np.isnan(pixels)] = 0
    return pixels


def _normalize_edges(maps: FeatureMaps) -> Planes:
    """Return the edges of `maps` divided by their local contrast, the colors, and the contrast."""
    image_count, height, width, measure_count = maps.shape
    planes = np.empty((image_count, measure_count + 1, height, width), np.float32)
    planes[:, :-1] = maps.transpose(0, 3, 1, 2)
    edges, contrast = planes[:, : len(EDGE_DIRECTIONS)], planes[:, -1]
    # Summed one direction at a time: NumPy's own order would depend on the array's shape.
    contrast[:] = sum(np.square(edges).swapaxes(0, 1))
    # The images take the axis of the measures, so that the kernel vectorizes over them.
    stacked_contrast = np.ascontiguousarray(contrast.transpose(1, 2, 0))[None]
    local_contrast = pool_maps(stacked_contrast, (height, width)).transpose(3, 0, 1, 2)
    edges /= np.sqrt(local_contrast) + EDGE_NOISE
    return planes


def _normalize_responses(maps: FeatureMaps) -> Planes:
    """Return each filter response divided by the root mean square of those in its grid cell."""
    root_mean_square = np.sqrt(np.square(maps).mean(axis=3, keepdims=True))
    return np.asarray(maps / (root_mean_square + RESPONSE_NOISE)).transpose(0, 3, 1, 2)

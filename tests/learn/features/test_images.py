"""The features of images: what they measure, and that every CPU gives the same bits."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import aml_fast
from aml_learn.features.images.extractor import ImageFeatureExtractor
from aml_learn.features.images.filters import (
    NOISE_VARIANCE,
    RESPONSE_THRESHOLD,
    pool_filter_responses,
)
from aml_learn.features.images.pooling import limit_shape, make_pooling_grid
from aml_learn.kernels import kernels
from aml_learn.serialization.legacy.image_features import Format1ImageFeatureExtractor

SHAPES = [(1, 1, 1), (1, 30, 1), (5, 9, 2), (28, 28, 1), (90, 50, 3), (7, 6, 11)]
DIGEST_SCRIPT = f"""
import hashlib, numpy as np
from aml_learn.features.images.extractor import ImageFeatureExtractor
for shape in {SHAPES}:
    images = np.random.default_rng(0).integers(0, 256, (9, *shape)) / 255
    print(hashlib.sha256(ImageFeatureExtractor.fit(images).transform(images)).hexdigest())
"""


def make_noise_images(shape, image_count=50):
    return np.random.default_rng(0).integers(0, 256, (image_count, *shape), np.uint8)


def pool_by_definition(maps, grid_shape):
    """Pool with Gaussian windows whose standard deviation is half a grid cell."""
    for axis, cell_count in zip((1, 2), grid_shape, strict=True):
        positions = (np.arange(maps.shape[axis]) + 0.5) * cell_count / maps.shape[axis] - 0.5
        windows = np.exp(-2 * (positions - np.arange(cell_count)[:, None]) ** 2)
        windows /= windows.sum(axis=1, keepdims=True)
        maps = np.moveaxis(np.tensordot(windows, maps, (1, axis)), 0, axis)
    return maps


@pytest.mark.parametrize("shape", SHAPES)
def test_features_depend_on_neither_other_images_nor_memory_layout(shape):
    images = make_noise_images(shape)
    extractor = ImageFeatureExtractor.fit(images)
    features = extractor.transform(images)
    assert features.shape == (50, extractor.feature_count) and np.isfinite(features).all()
    assert np.array_equal(features[43:44], extractor.transform(images[43:44]))
    column_major = np.asfortranarray(images)
    assert np.array_equal(features, ImageFeatureExtractor.fit(column_major).transform(column_major))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_receptive_field_is_normalized_and_peaks_at_the_described_pixel(shape):
    extractor = ImageFeatureExtractor.fit(make_noise_images(shape))
    for feature in 0, extractor.feature_count // 2, extractor.feature_count - 1:
        fields = extractor.compute_receptive_fields([feature])
        weights = np.outer(fields.row_weights, fields.column_weights)
        row, column, _ = extractor.describe_feature(feature)
        assert weights.shape == shape[:2] and weights.sum() == pytest.approx(1)
        assert weights[round(row), round(column)] == pytest.approx(weights.max())


@pytest.mark.parametrize("shape", SHAPES)
def test_edge_features_are_the_square_roots_of_those_of_format_1(shape):
    images = make_noise_images(shape, 5)
    roots = ImageFeatureExtractor(shape, 70.0).transform(images)
    expected = Format1ImageFeatureExtractor(shape, 70.0).transform(images)
    assert np.allclose(roots * np.abs(roots), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (3, 17), (28, 30)])
def test_edge_strengths_sum_to_the_sobel_gradient(shape):
    pixels, grid_shape = make_noise_images((*shape, 1), 3).astype(np.float32), limit_shape(shape, 4)
    grid = make_pooling_grid(shape, grid_shape)
    maps, _ = kernels.pool_edge_maps(pixels, grid, grid)
    angles = np.arange(8) * np.pi / 4
    for axis, components in (0, np.sin(angles)), (1, np.cos(angles)):
        gradients = [ndimage.sobel(image[..., 0], axis, mode="nearest") / 4 for image in pixels]
        expected = pool_by_definition(np.array(gradients), grid_shape)
        assert np.allclose(maps[..., :8] @ components, expected, atol=1e-3)
    assert np.allclose(maps[..., 8:], pool_by_definition(pixels, grid_shape), atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1, 1), (6, 9, 3), (13, 8, 2), (28, 28, 1)])
def test_filter_responses_follow_their_definition(shape):
    pixels, grid_shape = make_noise_images(shape, 3) / np.float32(70), limit_shape(shape, 3)
    filters = np.random.default_rng(1).normal(size=(5, 5, shape[2], 32)).astype(np.float32)
    padded = np.pad(pixels, [(0, 0), (2, 2), (2, 2), (0, 0)], "edge")
    patches = sliding_window_view(padded, (5, 5), (1, 2))
    responses = np.einsum("nhwcyx,yxck->nhwk", patches, filters)
    responses /= np.sqrt(patches.var(axis=(3, 4, 5)) + NOISE_VARIANCE)[..., None]
    maps = (np.concatenate([responses, -responses], axis=3) - RESPONSE_THRESHOLD).clip(0)
    expected = pool_by_definition(maps, grid_shape)
    assert np.allclose(pool_filter_responses(pixels, filters, grid_shape), expected, atol=1e-3)


def test_filters_separate_textures_that_edges_cannot():
    stripes = np.tile(np.arange(28) % 2, (28, 1))
    noise = make_noise_images((28, 28, 1), 20) / 2000
    images = np.array([stripes, stripes.T] * 10)[..., None] + noise
    extractor = ImageFeatureExtractor.fit(images)
    features = extractor.transform(images)
    differences = np.abs(features[::2].mean(axis=0) - features[1::2].mean(axis=0))
    descriptions = list(map(extractor.describe_feature, range(extractor.feature_count)))
    is_central = np.array([row == column == 13.5 for row, column, _ in descriptions])
    is_filter = np.array(["pattern" in description.measure for description in descriptions])
    assert differences[is_central & is_filter].max() > 1
    assert differences[is_central & ~is_filter].max() < 0.2


@pytest.mark.parametrize(
    ("rotation_count", "side"), list(enumerate(["right", "top", "left", "bottom"]))
)
def test_an_edge_is_named_by_its_brighter_side(rotation_count, side):
    image = np.rot90(np.tile(np.arange(28) >= 14, (28, 1)), rotation_count)[None, ..., None]
    extractor = ImageFeatureExtractor.fit(image)
    nonzero_features = np.flatnonzero(extractor.transform(image)[0])
    measures = {extractor.describe_feature(feature).measure for feature in nonzero_features}
    edges = {measure.removesuffix(", widely") for measure in measures if "brightening" in measure}
    assert edges == {f"brightening to the {side}"}


def test_extreme_and_missing_pixels_give_finite_features():
    images = make_noise_images((12, 12, 1)).astype(float)
    extractor = ImageFeatureExtractor.fit(images)
    images[:, ::3, ::2], images[:, 1, 1], images[:, 2, 2] = np.nan, 1e300, -1e300
    assert np.isfinite(extractor.transform(images)).all()
    assert np.isfinite(ImageFeatureExtractor.fit(images).transform(images)).all()


def test_every_instruction_set_gives_the_same_bits():
    simd_extensions = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    oldest_cpu = {
        "OPENBLAS_CORETYPE": "Nehalem",
        "NPY_DISABLE_CPU_FEATURES": " ".join(simd_extensions),
        "AML_KERNELS": "baseline",
    }
    environments = [{}, oldest_cpu]
    if aml_fast.VARIANT == "avx512":
        environments.append({"AML_KERNELS": "avx2"})
    outputs = {
        subprocess.check_output([sys.executable, "-c", DIGEST_SCRIPT], env=os.environ | environment)
        for environment in environments
    }
    assert len(outputs) == 1 and len(outputs.pop().split()) == len(SHAPES)

"""Missing pixels are interpolated, unless training had masks."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from aml_learn import AMLClassifier, UnseenWarning, load
from aml_learn.preprocessing import fit_schema

DIGITS = load_digits()


def remove_pixels(images, fraction):
    return np.where(np.random.default_rng(0).random(images.shape) < fraction, np.nan, images)


@pytest.mark.parametrize("embedding", ["auto", "plain"])
def test_a_few_missing_pixels_cost_little_accuracy(embedding, tmp_path):
    images, y = 280 + DIGITS.images, DIGITS.target
    AMLClassifier(embedding=embedding).fit(images[:200], y[:200]).save(tmp_path / "model.aml")
    model, incomplete = load(tmp_path / "model.aml"), remove_pixels(images[200:500], 0.03)
    expected = model.score(images[200:500], y[200:500])
    assert model.score(incomplete, y[200:500]) > expected - 0.03
    assert np.isnan(incomplete).any()


def test_each_channel_is_interpolated_separately():
    images = np.ones((9, 6, 6, 2), np.float32) * [10, 20]
    schema, encoded = fit_schema(remove_pixels(images, 0.05))
    assert_array_equal(encoded, images)
    assert_array_equal(schema.transform(remove_pixels(images, 0.5)), images)


def test_an_image_without_an_observed_pixel_gives_a_warning():
    schema, _ = fit_schema(DIGITS.images[:10])
    with pytest.warns(UnseenWarning, match="only NaN in a channel, .* the first being image 1 "):
        schema.transform(DIGITS.images[:2] * [[[1]], [[np.nan]]])


def test_the_shape_of_a_mask_is_learned():
    masks, y = np.where(DIGITS.images > 8, 1.0, np.nan), DIGITS.target
    assert AMLClassifier().fit(masks[:200], y[:200]).score(masks[200:400], y[200:400]) > 0.7

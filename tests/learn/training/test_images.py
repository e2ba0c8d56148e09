"""The default preset on images."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, AMLRegressor, load


def make_discs(image_count, seed):
    """Return noisy images of discs with random centers and radii, and the radii."""
    rng = np.random.default_rng(seed)
    radii, centers = rng.uniform(2, 6, image_count), rng.uniform(6, 10, (2, image_count, 1, 1))
    distances = np.hypot(*(np.indices((16, 16))[:, None] - centers))
    images = 150 * (distances < radii[:, None, None]) + rng.integers(0, 100, distances.shape)
    return images.astype(np.uint8), radii


TRAIN_IMAGES, TRAIN_RADII = make_discs(150, seed=0)
TEST_IMAGES, TEST_RADII = make_discs(200, seed=1)


@pytest.mark.parametrize(("embedding", "min_score"), [("auto", 0.95), ("plain", 0.8)])
def test_regressor_predicts_disc_radius(tmp_path, embedding, min_score):
    regressor = AMLRegressor(random_state=0, embedding=embedding).fit(TRAIN_IMAGES, TRAIN_RADII)
    assert regressor.score(TEST_IMAGES, TEST_RADII) > min_score
    lower, upper = regressor.predict_interval(TEST_IMAGES).T
    assert np.mean((lower <= TEST_RADII) & (upper >= TEST_RADII)) > 0.8
    regressor.save(tmp_path / "model.aml")
    loaded = load(tmp_path / "model.aml")
    assert_array_equal(loaded.predict(TEST_IMAGES / 255), regressor.predict(TEST_IMAGES))


@pytest.mark.parametrize("bin_edges", [[4], [3, 4, 5], [5.6]])
def test_classifier_is_accurate_and_calibrated(bin_edges):
    labels, expected = np.digitize(TRAIN_RADII, bin_edges), np.digitize(TEST_RADII, bin_edges)
    classifier = AMLClassifier(random_state=0).fit(TRAIN_IMAGES, labels)
    probabilities = classifier.predict_proba(TEST_IMAGES)
    accuracy = np.mean(probabilities.argmax(axis=1) == expected)
    assert accuracy > 0.8
    assert abs(probabilities.max(axis=1).mean() - accuracy) < 0.08


def test_random_labels_give_low_confidence():
    labelings = np.random.default_rng(0).integers(2, size=(8, 60))
    probabilities = np.array(
        [AMLClassifier().fit(TRAIN_IMAGES[:60], y).predict_proba(TEST_IMAGES) for y in labelings]
    )
    assert probabilities.max(axis=2).mean() < 0.6

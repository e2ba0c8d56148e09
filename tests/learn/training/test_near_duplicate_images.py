"""Other exposures of one image share a fold, and merely similar images do not."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits

from aml_learn import AMLClassifier
from aml_learn.evaluation.splitters import merge_related_rows

OBJECT_IDS = np.arange(120) // 6
EXPOSURES = {
    "gain": lambda image, level: image * level,
    "offset": lambda image, level: image + (level - 1) / 2,
    "gamma": lambda image, level: image**level,
}


def make_exposures(name, shape=(24, 24), seed=0):
    """Return six noisy 8-bit exposures of each of 20 random images."""
    rng = np.random.default_rng(seed)
    originals = gaussian_filter(rng.normal(size=(20, *shape)), 1.5, axes=(1, 2))
    originals = (0.5 + 0.15 * originals / originals.std()).clip(0, 1)
    levels = np.linspace(0.5, 1.5, 6)
    images = np.array(
        [EXPOSURES[name](original, level) for original in originals for level in levels]
    )
    return (255 * images + rng.normal(size=images.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("name", EXPOSURES)
@pytest.mark.parametrize("shape", [(12, 12), (37, 50, 3)])
def test_exposures_of_one_image_are_related(name, shape):
    group_ids = merge_related_rows(make_exposures(name, shape), OBJECT_IDS % 2)
    assert_array_equal(group_ids[:, None] == group_ids, OBJECT_IDS[:, None] == OBJECT_IDS)


def test_exposures_with_random_labels_give_low_confidence():
    classifier = AMLClassifier().fit(make_exposures("gamma"), OBJECT_IDS % 2)
    assert classifier.predict_proba(make_exposures("gamma", seed=1)).max(axis=1).mean() < 0.65


def test_digits_are_not_related():
    digits = load_digits()
    assert len(np.unique(merge_related_rows(digits.images, digits.target))) == len(digits.target)


def test_classes_of_one_noisy_template_each_are_not_related():
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    images = rng.random((3, 12, 12))[y] + 0.05 * rng.normal(size=(60, 12, 12))
    assert len(np.unique(merge_related_rows(images, y))) == len(y)


def test_integer_weight_of_an_image_is_equivalent_to_copies():
    digits, counts = load_digits(), np.arange(40) % 3 + 1
    images, y = digits.images[:40], digits.target[:40] % 2
    weighted = AMLClassifier().fit(images, y, sample_weight=counts)
    copied = AMLClassifier().fit(images.repeat(counts, axis=0), y.repeat(counts))
    assert_array_equal(weighted.predict_proba(images), copied.predict_proba(images))

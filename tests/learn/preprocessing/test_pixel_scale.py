"""Images on another scale than in training are converted or rejected, each on its own."""

import numpy as np
import pytest

from aml_learn import AMLClassifier, load
from aml_learn.preprocessing import ImageSchema
from aml_learn.preprocessing.pixel_scale import PixelScale

IMAGES = np.random.default_rng(0).integers(0, 90, (24, 8, 8), np.uint8)
IMAGES[::2, :3] += 166
IMAGES[1::2, :, :3] += 166
LABELS = np.arange(24) % 2
SCALES = {
    "8 bits": lambda x: x,
    "integer floats": lambda x: x.astype(float),
    "0 to 1": lambda x: x / 255,
    "0 to 1 in float32": lambda x: x / np.float32(255),
    "16 bits": lambda x: x * np.uint16(257),
    "12 bits": lambda x: x * np.uint16(16),
    "-1 to 1": lambda x: x / 127.5 - 1,
    "standardized": lambda x: (x - 107.3) / 84.1,
}


def convert_images(train, later):
    return ImageSchema.fit(train)[0].transform(later)[..., 0]


@pytest.mark.parametrize("training_scale", list(SCALES)[:5])
@pytest.mark.parametrize("later_scale", ["8 bits", "0 to 1", "0 to 1 in float32", "16 bits"])
def test_standard_scales_are_converted(training_scale, later_scale):
    expected = SCALES[training_scale](IMAGES)
    assert np.allclose(
        convert_images(expected, SCALES[later_scale](IMAGES)), expected, rtol=1e-7, atol=0
    )


@pytest.mark.parametrize(
    ("training_scale", "later_scale"),
    [
        ("8 bits", "12 bits"),
        ("8 bits", "-1 to 1"),
        ("8 bits", "standardized"),
        ("0 to 1", "12 bits"),
        ("0 to 1", "-1 to 1"),
        ("12 bits", "8 bits"),
        ("12 bits", "0 to 1"),
        ("12 bits", "16 bits"),
        ("-1 to 1", "8 bits"),
        ("standardized", "integer floats"),
    ],
)
def test_other_scales_are_rejected(training_scale, later_scale):
    with pytest.raises(ValueError, match=r"image 0 has pixels from .* was fitted on pixels from"):
        convert_images(SCALES[training_scale](IMAGES), SCALES[later_scale](IMAGES))


def test_fractions_that_are_not_8_bit_levels_are_rejected():
    with pytest.raises(ValueError, match="the image has pixels"):
        convert_images(IMAGES, IMAGES[:1] / 256.5)


@pytest.mark.parametrize("scale", SCALES)
def test_dark_images_and_hot_pixels_are_unchanged(scale):
    later = SCALES[scale](np.concatenate([IMAGES // 200, IMAGES // 20, IMAGES * 0]))
    assert np.array_equal(convert_images(SCALES[scale](IMAGES), later), later)
    wide = np.tile(SCALES[scale](IMAGES), (1, 2, 2)).astype(float)
    hot = wide.copy()
    hot[:, 0, 0] = 1e6
    assert np.array_equal(convert_images(wide, hot), hot)


def test_dark_uint8_image_is_rescaled_for_a_unit_interval_model():
    assert np.array_equal(convert_images(IMAGES / 255, IMAGES // 200), IMAGES // 200 / 255)


def test_bright_images_are_accepted_after_dark_training_images():
    for dtype in np.uint8, np.uint16, float:
        assert np.array_equal(
            convert_images((IMAGES // 20).astype(dtype), IMAGES.astype(dtype)), IMAGES
        )


def test_binary_images_convert_between_all_dtypes():
    white = IMAGES > 128
    encodings = [white, white * np.uint8(1), white * 1.0, white * np.uint8(255), white * 255.0]
    for train in encodings:
        for later in encodings:
            assert np.array_equal(convert_images(train, later), train)


def test_missing_pixels_stay_missing():
    with_nan = np.where(IMAGES == 7, np.nan, IMAGES)
    with_nan[0] = np.nan
    images = with_nan[..., None]
    converted = PixelScale.fit(images).convert_images(images / 255, "the model was fitted on")
    assert np.array_equal(converted, images, equal_nan=True)


@pytest.mark.parametrize("training_scale", ["8 bits", "0 to 1"])
@pytest.mark.parametrize("embedding", ["auto", "plain"])
def test_reloaded_model_predicts_alike_on_any_scale_and_in_any_batch(
    tmp_path, training_scale, embedding
):
    model = AMLClassifier(random_state=0, embedding=embedding).fit(
        SCALES[training_scale](IMAGES), LABELS
    )
    model.save(tmp_path / "m")
    expected, model = model.predict_proba(SCALES[training_scale](IMAGES)), load(tmp_path / "m")
    mixed = np.concatenate([IMAGES, IMAGES / 255, IMAGES[:3] // 200, IMAGES[:1] * 0])
    together = model.predict_proba(mixed)
    assert np.array_equal(together[:48], np.vstack([expected, expected]))
    for n in 0, 24, 48, 51:
        assert np.array_equal(model.predict_proba(mixed[n : n + 1]), together[n : n + 1])

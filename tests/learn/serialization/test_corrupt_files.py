"""`load` raises a ValueError for a corrupt archive or an invalid array."""

import io
import os
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, load
from aml_learn.features.images.extractor import ImageFeatureExtractor
from aml_learn.serialization.archive import MAX_FILE_BYTES
from aml_learn.serialization.image_features import decode_image_extractor, encode_image_extractor
from aml_learn.serialization.legacy.image_features import Format1ImageFeatureExtractor
from tests.helpers.model_files import (
    IMAGES,
    LABELS,
    TABLE,
    load_if_valid,
    read_members,
    write_members,
)


def test_truncated_file_is_rejected(model_path):
    content = model_path.read_bytes()
    for length in [*range(0, len(content), len(content) // 50), len(content) - 1]:
        model_path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated"):
            load(model_path)


def test_flipped_bits_never_change_a_prediction(model_path):
    content, expected = model_path.read_bytes(), load(model_path).predict_proba(TABLE)
    size, rejected_count = len(content), 0
    # The last bytes are the zip directory, of which no checksum covers every field.
    for offset in [*range(0, size, size // 100), *range(size - 400, size)]:
        corrupt = bytearray(content)
        corrupt[offset] ^= 0x41
        model_path.write_bytes(corrupt)
        if (model := load_if_valid(model_path, TABLE)) is None:
            rejected_count += 1
        else:
            assert_array_equal(model.predict_proba(TABLE), expected)
    assert rejected_count > 200


def test_newer_foreign_compressed_and_pickled_files_are_rejected(model_path):
    header, arrays = read_members(model_path)
    shifted_constants = {"atoms.constants": arrays["atoms.constants"] + 9999}
    for members, message in [
        ((header | {"version": 4}, arrays), "version 4.*newer release"),
        ((header | {"format": "aml checkpoint"}, arrays), "format is 'aml checkpoint'"),
        ((header, arrays, np.savez_compressed), "compressed"),
        ((header, arrays | {"bias": np.array([{}])}), "dtype object is not numeric"),
        ((header, arrays | shifted_constants), "does not exist"),
        ((header, arrays | {"weights": arrays["weights"] * np.nan}), "weights .* not finite"),
    ]:
        write_members(model_path, *members)
        with pytest.raises(ValueError, match=message):
            load(model_path)


def test_oversized_shape_and_file_are_rejected(model_path):
    array_header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        array_header, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    )
    with zipfile.ZipFile(model_path, "a") as file:
        file.writestr("huge.npy", array_header.getvalue())
    with pytest.raises(ValueError, match="disagrees with its size"):
        load(model_path)
    os.truncate(model_path, MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="the limit is"):
        load(model_path)


def test_oversized_image_shape_is_rejected(model_path):
    AMLClassifier().fit(IMAGES, LABELS).save(model_path)
    header, arrays = read_members(model_path)
    header["schema"]["images"]["shape"] = [5, 4, 1_000_000]
    write_members(model_path, header, arrays)
    with pytest.raises(ValueError, match="over the limit"):
        load(model_path)


@pytest.mark.parametrize("X", [TABLE, IMAGES], ids=["table", "images"])
def test_every_array_is_validated(model_path, X):
    AMLClassifier("fast").fit(X, LABELS).save(model_path)
    header, arrays = read_members(model_path)
    for name, array in arrays.items():
        invalid_arrays = [array[None], np.zeros_like(array, np.float16)]
        if array.size:
            invalid_arrays.append(array[1:])
        for replacement in invalid_arrays:
            write_members(model_path, header, arrays | {name: replacement})
            assert load_if_valid(model_path, X) is None, name
        # These may be valid, and then `load_if_valid` asserts that the model works.
        filled_arrays = [np.full(array.shape, value).astype(array.dtype) for value in (-1, 2**30)]
        for replacement in array[::-1].copy(), *filled_arrays:
            write_members(model_path, header, arrays | {name: replacement})
            load_if_valid(model_path, X)


@pytest.mark.parametrize(
    "corrupt_filters",
    [
        lambda filters: filters[:, :3],
        lambda filters: filters[:0, :0],
        lambda filters: filters[:, :, :1],
        lambda filters: filters[..., :16],
        lambda filters: filters * np.nan,
        lambda filters: filters.astype(float),
        lambda filters: np.tile(filters, (9, 9, 1, 1)),
    ],
)
def test_image_filters_are_validated(corrupt_filters):
    images = np.random.default_rng(0).integers(256, size=(20, 9, 9, 3), dtype=np.uint8)
    extractor = ImageFeatureExtractor.fit(images)
    record, arrays = encode_image_extractor(extractor)
    decoded = decode_image_extractor(record, arrays, (9, 9, 3))
    assert_array_equal(decoded.transform(images), extractor.transform(images))
    with pytest.raises(ValueError, match="patterns"):
        decode_image_extractor(record, {"patterns": corrupt_filters(arrays["patterns"])}, (9, 9, 3))


def test_format_1_image_extractor_keeps_its_type():
    record, arrays = encode_image_extractor(Format1ImageFeatureExtractor((9, 9, 3), 50.0))
    assert type(decode_image_extractor(record, arrays, (9, 9, 3))) is Format1ImageFeatureExtractor

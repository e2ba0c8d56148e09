"""Directories of images."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from aml_learn.exceptions import FileError
from aml_learn.io import ReadOptions, read_file

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 5, 6), np.uint8)


def save_image(image, path, **options):
    path.parent.mkdir(exist_ok=True, parents=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)


def test_all_image_modes_give_the_same_pixels(tmp_path):
    upright = Image.Exif()
    upright[ExifTags.Base.Orientation] = 6
    save_image(IMAGES[0], tmp_path / "cat/0.PNG")
    save_image(IMAGES[1].astype(np.uint16) * 257, tmp_path / "cat/1.png")
    save_image(Image.fromarray(IMAGES[2]).convert("RGB"), tmp_path / "dog/2.bmp")
    save_image(np.rot90(IMAGES[3]), tmp_path / "dog/3.png", exif=upright)
    (tmp_path / "dog/._3.png").write_text("what macOS leaves")
    (tmp_path / "notes.txt").write_text("hello")
    dataset = read_file(tmp_path, ReadOptions())
    assert np.array_equal(dataset.values, IMAGES * np.uint16(257))
    assert dataset.labels.tolist() == ["cat", "cat", "dog", "dog"]
    assert dataset.file_names[3] == "dog/3.png"
    assert dataset.notes == ["skipped as not images: 'notes.txt'"]


def test_images_are_resized_to_a_common_or_requested_shape(tmp_path):
    save_image(Image.new("RGB", (200, 100), "red"), tmp_path / "a/0.png")
    save_image(Image.new("RGB", (200, 100), "blue"), tmp_path / "a/1.png")
    save_image(Image.new("RGBA", (9, 9), (0, 0, 0, 0)), tmp_path / "b/2.png")
    values = read_file(tmp_path, ReadOptions()).values
    assert values.shape == (3, 32, 64, 3)
    assert values[:, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255], [255, 255, 255]]
    assert read_file(tmp_path / "a/0.png", ReadOptions(image_shape=(4, 5, 1))).values.shape == (
        1,
        4,
        5,
    )


def test_invalid_directories_are_rejected(tmp_path):
    with pytest.raises(FileError, match="holds no images"):
        read_file(tmp_path, ReadOptions())
    save_image(IMAGES[0], tmp_path / "train/cat/0.png")
    dataset = read_file(tmp_path, ReadOptions())
    assert dataset.labels is None and "train/cat/0.png" in dataset.missing_labels_reason
    (tmp_path / "train/cat/1.png").write_bytes((tmp_path / "train/cat/0.png").read_bytes()[:60])
    with pytest.raises(FileError, match=r"1\.png: not a readable image"):
        read_file(tmp_path, ReadOptions())
    (tmp_path / "train/loop").symlink_to(tmp_path)
    with pytest.raises(FileError, match="leads back"):
        read_file(tmp_path, ReadOptions())


def test_two_channel_shape_is_rejected(tmp_path):
    save_image(IMAGES[0], tmp_path / "a.pnm")
    assert np.array_equal(read_file(tmp_path, ReadOptions()).values, IMAGES[:1])
    with pytest.raises(FileError, match="takes 2 channels"):
        read_file(tmp_path, ReadOptions(image_shape=(5, 6, 2)))

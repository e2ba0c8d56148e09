"""Arrays in .npz archives and IDX files."""

import gzip
import io
import zipfile

import numpy as np
import pytest

from aml_learn.exceptions import FileError
from aml_learn.io import ReadOptions, read_file

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 5, 6), np.uint8)
LABELS = np.array([0, 1, 0, 1], np.uint8)


def encode_idx(array, code=0x08):
    return (
        bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
    )


@pytest.mark.parametrize(
    "names",
    [("X", "y"), ("x_train", "y_train"), ("train_images", "train_labels"), ("data", "target")],
)
def test_npz_array_names_are_recognized(tmp_path, names):
    np.savez(tmp_path / "a.npz", **dict(zip(names, (IMAGES, LABELS[:, None]), strict=True)))
    dataset = read_file(tmp_path / "a.npz", ReadOptions())
    assert np.array_equal(dataset.values, IMAGES) and np.array_equal(dataset.labels, LABELS)


def test_npz_split_is_selected(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, X_train=IMAGES[:3], y_train=LABELS[:3], X_test=IMAGES[3:], y_test=LABELS[3:])
    assert read_file(path, ReadOptions()).labels.tolist() == [0, 1, 0]
    assert read_file(path, ReadOptions(default_split="test")).labels.tolist() == [1]
    assert read_file(path, ReadOptions(default_split="test", split="train")).labels.tolist() == [
        0,
        1,
        0,
    ]
    with pytest.raises(FileError, match="no array named X_val"):
        read_file(path, ReadOptions(split="val"))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": IMAGES, "y": LABELS[:3]}, "4 rows need one label each"),
        ({"X": IMAGES, "y": LABELS.astype(object)}, "pickled"),
        ({"X": LABELS}, "neither rows nor images"),
        ({"a": IMAGES, "b": LABELS}, "holds 'a', 'b'"),
    ],
)
def test_invalid_npz_is_rejected(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(FileError, match=cause):
        read_file(tmp_path / "a.npz", ReadOptions())


def test_huge_or_corrupt_npz_is_rejected_before_loading(tmp_path):
    path, header = tmp_path / "a.npz", io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, shape)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    with pytest.raises(FileError, match="more than the limit"):
        read_file(path, ReadOptions())
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(FileError, match="not a readable"):
        read_file(path, ReadOptions())


def test_option_of_another_format_is_rejected(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.zeros((2, 2)), y=[0, 1])
    with pytest.raises(FileError, match="--labels applies only"):
        read_file(tmp_path / "a.npz", ReadOptions(labels_path=tmp_path / "labels-idx1-ubyte"))
    with pytest.raises(FileError, match="--part applies only"):
        read_file(tmp_path, ReadOptions(split="test"))


def test_idx_labels_are_read_from_the_sibling_file(tmp_path):
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(encode_idx(IMAGES)))
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(encode_idx(LABELS)))
    dataset = read_file(tmp_path / "t10k-images-idx3-ubyte.gz", ReadOptions())
    assert np.array_equal(dataset.values, IMAGES) and np.array_equal(dataset.labels, LABELS)

    (tmp_path / "wide.idx").write_bytes(encode_idx(IMAGES.astype(">i2"), 0x0B))
    dataset = read_file(tmp_path / "wide.idx", ReadOptions())
    assert np.array_equal(dataset.values, IMAGES) and dataset.labels is None


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.idx", encode_idx(IMAGES)[:-1], "ends early"),
        ("a.idx", encode_idx(IMAGES) + b"0", "too long"),
        ("a.idx", encode_idx(LABELS), "holds labels"),
        ("a.idx", b"a,b\n", "not an IDX"),
        ("a.idx", b"\0\0\x08\x03" + b"\xff" * 12, "more than the limit"),
        ("a.idx.gz", gzip.compress(encode_idx(IMAGES), mtime=0)[:-12], "damaged"),
    ],
    ids=range(6),
)
def test_invalid_idx_is_rejected(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileError, match=cause):
        read_file(tmp_path / name, ReadOptions())

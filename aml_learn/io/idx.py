"""Read the IDX files of MNIST: a type code, a shape, and big-endian values."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.exceptions import FileError
from aml_learn.io.array_dataset import ArrayDataset
from aml_learn.io.limits import check_byte_count
from aml_learn.io.options import ReadOptions
from aml_learn.io.streams import open_binary

IDX_FILE_NAME = re.compile(r"[-._]idx\d?([-._]|$)|ubyte", re.IGNORECASE)
DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_DIMENSIONS = 4
FIELD_BYTES = 4
"""The size of the magic number, and of each dimension."""


def read_idx(path: Path, options: ReadOptions) -> ArrayDataset:
    """Read `path`, with the labels in `options.labels_path` or in the matching file beside it."""
    values = _load_array(path)
    if values.ndim == 1:
        raise FileError(path, "this file holds labels; give the file of images")
    sibling = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    labels_path = options.labels_path or (sibling if sibling != path and sibling.exists() else None)
    labels = None if labels_path is None else _load_array(labels_path)
    return ArrayDataset(path, values, labels, "no file of labels beside it; name one with --labels")


def _load_array(path: Path) -> NDArray[Any]:
    """Return the array in `path`, in native byte order."""
    with open_binary(path) as file:
        match list(file.read(FIELD_BYTES)):
            case [0, 0, code, ndim] if code in DTYPES and 1 <= ndim <= MAX_DIMENSIONS:
                dtype = np.dtype(DTYPES[code])
                shape = tuple(int.from_bytes(file.read(FIELD_BYTES), "big") for _ in range(ndim))
            case _:
                raise FileError(path, "not an IDX file")
        byte_count = math.prod(shape) * dtype.itemsize
        check_byte_count(path, byte_count)
        content = file.read(byte_count + 1)
    if len(content) != byte_count:
        problem = "ends early" if len(content) < byte_count else "is too long"
        raise FileError(path, f"the file {problem} for its shape, {shape}")
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)

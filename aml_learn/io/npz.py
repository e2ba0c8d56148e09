"""Read NumPy's .npz archives, with the array names that Keras, MedMNIST and scikit-learn use."""

import math
import re
import zipfile
from pathlib import Path
from typing import Any

from numpy.lib import format as npy_format
from numpy.typing import NDArray

from aml_learn.exceptions import FileError
from aml_learn.io.array_dataset import ArrayDataset
from aml_learn.io.limits import check_byte_count
from aml_learn.io.options import ReadOptions
from aml_learn.preprocessing import format_list

VALUE_KEYWORDS = {"x", "images", "data", "features"}
LABEL_KEYWORDS = {"y", "labels", "label", "target", "targets"}


def read_npz(path: Path, options: ReadOptions) -> ArrayDataset:
    """Read one split of the archive `path`, with its labels if it has any."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_split(path, archive, options)
    except FileError:
        raise
    except (zipfile.BadZipFile, ValueError, RuntimeError) as error:
        raise FileError(path, f"not a readable .npz archive ({error})") from error


def _read_split(path: Path, archive: zipfile.ZipFile, options: ReadOptions) -> ArrayDataset:
    """Read the split that `options` selects."""
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    value_names = _group_by_split(names, VALUE_KEYWORDS)
    if not value_names and len(names) == 1:
        value_names = {"": names[0]}
    split = _select_split(list(value_names), options)
    if split is None:
        expected = f"X_{options.split}" if options.split else f"X or X_{options.default_split}"
        contents = format_list(names) or "none"
        raise FileError(path, f"no array named {expected}; the archive holds {contents}")
    value_name, label_name = value_names[split], _group_by_split(names, LABEL_KEYWORDS).get(split)
    dataset = ArrayDataset(
        path,
        labels=None if label_name is None else _load_array(path, archive, label_name),
        values=_load_array(path, archive, value_name),
        missing_labels_reason=f"no array of labels, such as y, beside {value_name!r}",
    )
    if len(value_names) > 1:
        dataset.notes.append(f"read {value_name}; --part chooses among {format_list(value_names)}")
    return dataset


def _group_by_split(names: list[str], keywords: set[str]) -> dict[str, str]:
    """Return the `names` that contain one of `keywords`, by their other words, such as "train"."""
    by_split = {}
    for name in names:
        words = re.split(r"[-_ ]", name.lower())
        if keywords.intersection(words) and "names" not in words:
            by_split["_".join(word for word in words if word not in keywords)] = name
    return by_split


def _select_split(splits: list[str], options: ReadOptions) -> str | None:
    """Return the requested one of `splits`, or else the default, the unnamed or the only one."""
    if options.split is not None:
        preferences = [options.split.lower()]
    else:
        preferences = splits if len(splits) == 1 else [options.default_split, ""]
    return next((split for split in preferences if split in splits), None)


def _load_array(path: Path, archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Return the array `name`, after checking the size and dtype in its header."""
    with archive.open(name + ".npy") as file:
        if npy_format.read_magic(file) == (1, 0):
            shape, _, dtype = npy_format.read_array_header_1_0(file)
        else:
            shape, _, dtype = npy_format.read_array_header_2_0(file)
        check_byte_count(path, math.prod(shape) * dtype.itemsize)
        if dtype.hasobject:
            problem = f"{name!r} holds pickled objects, which could run code; save numbers or str"
            raise FileError(path, problem)
        file.seek(0)
        return npy_format.read_array(file, allow_pickle=False)

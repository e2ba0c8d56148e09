"""Downloading a data set from OpenML, by name and version, into a data directory."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.model_selection import train_test_split

from benchmarks.common.datasets import MAX_TRAIN_FRACTION, get_path

REQUEST_PATTERN = re.compile(r"(\w[\w.-]*)@(\d+)(?::(\d+x\d+(?:x\d+)?))?")


def fetch_dataset(data_directory: Path, request: str) -> None:
    """Download the data set that `request` names, unless `data_directory` has it already.

    `NAME@VERSION` is a table. With `:28x28`, or `:3x32x32` with the channels first, it is images.
    The version is required, because those of one name differ in their rows and columns.
    """
    if not (match := REQUEST_PATTERN.fullmatch(request)):
        raise ValueError(
            f"{request!r} is not NAME@VERSION, with :[CHANNELSx]HEIGHTxWIDTH for images"
        )
    name, version, shape = match.groups()
    path = get_path(data_directory, "images" if shape else "tables", name)
    if path.exists():
        return
    X, y = fetch_openml(name, version=int(version), as_frame=True, return_X_y=True)
    if not isinstance(y, pd.Series) or y.dtype.kind == "f":
        raise ValueError(f"{name} has no single column of classes")
    content = _encode_images(X, y, shape) if shape else _encode_table(X, y)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".partial")
    temporary_path.write_bytes(content)
    temporary_path.replace(path)


def _encode_table(X: pd.DataFrame, y: pd.Series) -> bytes:
    """Return a CSV file of `X`, with `y` as the column `class`."""
    frame = X.rename(columns={"class": "class_"}).assign(**{"class": y.astype("category")})
    # The prefix keeps "1" and "NA" from being read back as a number and a missing value.
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.rename_categories("c{}".format)
    return str(frame.to_csv(index=False)).encode()


def _encode_images(X: pd.DataFrame, y: pd.Series, shape: str) -> bytes:
    """Return a `.npz` file of a stratified split, with the pixels scaled to 0 to 255."""
    values = X.to_numpy(np.float32).reshape(len(X), *map(int, shape.split("x")))
    pixels = ((values - values.min()) * (255 / np.ptp(values))).round().astype(np.uint8)
    if pixels.ndim == 4:
        pixels = np.moveaxis(pixels, 1, -1)
    labels = np.unique(y, return_inverse=True)[1]
    X_train, X_test, y_train, y_test = train_test_split(
        pixels, labels, train_size=MAX_TRAIN_FRACTION, stratify=labels, random_state=0
    )
    file = io.BytesIO()
    np.savez(file, X_train=X_train, X_test=X_test, y_train=y_train, y_test=y_test)
    return file.getvalue()

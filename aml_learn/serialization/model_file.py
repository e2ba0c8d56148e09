"""Saving and loading a model together with its estimator's parameters."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np

from aml_learn.model import Model
from aml_learn.serialization import archive, format_3
from aml_learn.serialization.archive import FilePath
from aml_learn.serialization.legacy import format_1, format_2
from aml_learn.serialization.validation import validate_record

READERS = {1: format_1.read_model, 2: format_2.read_model, 3: format_3.read_model}
VERSION = max(READERS)

MAPPING_PARAMETERS = ("class_weight", "column_types", "monotonic_cst")
"""Parameters that may be dicts. JSON keys can only be strings, so a file has lists of pairs."""
DECISION_PARAMETERS = ("pos_label", "threshold")
"""Parameters that the model's task holds, so that a file stores them once, with the model."""


class SavedModel(NamedTuple):
    """A fitted model, and the parameters of the estimator that fitted it."""

    model: Model
    parameters: dict[str, Any]


class ParametersRecord(TypedDict):
    """The header key of the parameters. As in scikit-learn, only `fit` validates their values."""

    parameters: dict[str, Any]


def save_model(path: FilePath, model: Model, parameters: Mapping[str, Any]) -> None:
    """Write `model` and its estimator's `parameters` to `path`, in the latest format."""
    encoded_parameters = {
        name: _encode_parameter(name, value)
        for name, value in parameters.items()
        if name not in DECISION_PARAMETERS
    }
    header, arrays = format_3.encode_model(model)
    archive.write_archive(
        path, "model", VERSION, {"parameters": encoded_parameters, **header}, arrays
    )


def load_model(path: FilePath) -> Model:
    """Return the model in the file at `path`, or raise ValueError if the file is invalid."""
    with open_model_file(path) as saved:
        return saved.model


@contextlib.contextmanager
def open_model_file(path: FilePath) -> Iterator[SavedModel]:
    """Yield the contents of a model file.

    A TypeError or ValueError from the block is reported as a ValueError that names the file.
    """
    with archive.open_archive(path, "model", VERSION) as contents:
        model = READERS[contents.version](contents.header, contents.arrays)
        parameters = validate_record(ParametersRecord, contents.header)["parameters"]
        for name in MAPPING_PARAMETERS:
            value = parameters.get(name)
            if isinstance(value, list) and all(isinstance(pair, list) for pair in value):
                parameters[name] = dict(value)
        yield SavedModel(model, parameters)


def is_model_file(path: FilePath) -> bool:
    """Return whether `path` was written as a model file, even if it is now corrupt."""
    return archive.has_file_type(path, "model")


def check_model_path(path: FilePath) -> None:
    """Raise ValueError unless `save_model` may replace what is at `path`."""
    archive.check_replaceable(path, "model")


def _encode_parameter(name: str, value: Any) -> Any:
    """Return the `value` of the parameter `name` in JSON's types. A RandomState becomes None."""
    match value:
        case np.random.RandomState():
            return None
        case np.generic() | np.ndarray():
            return value.tolist()
        case Mapping():
            return [_encode_parameter(name, pair) for pair in value.items()]
        case list() | tuple():
            return [_encode_parameter(name, item) for item in value]
        case str() | int() | float() | None:
            return value
    if hasattr(value, "to_list"):  # A series. One that is indexed by names is read as a dict.
        by_label = value.to_dict() if hasattr(value, "to_dict") else {}
        has_names = by_label and all(isinstance(label, str) for label in by_label)
        return _encode_parameter(name, by_label if has_names else value.to_list())
    raise ValueError(f"a model file cannot hold {name} of type {type(value).__name__}")

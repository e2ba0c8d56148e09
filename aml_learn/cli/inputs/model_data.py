"""Load the features of a file for a fitted model."""

from pathlib import Path

from aml_learn.cli.inputs.files import Features, FileData, read_data_file
from aml_learn.cli.options import FileOptions
from aml_learn.exceptions import FileError
from aml_learn.io import ArrayDataset, FileTable
from aml_learn.model import Model


def read_model_input(model: Model, path: Path, options: FileOptions) -> FileData:
    """Return the content of `path`, read with the model's column names and image format."""
    target_names = [model.task.name] if model.task.name else []
    data = read_data_file(
        path,
        options,
        expected_names=[*model.schema.column_names, *target_names],
        image_shape=model.schema.image_shape,
        schema=model.schema,
    )
    if isinstance(data, FileTable) and model.schema.image_shape:
        raise FileError(path, "this is a table, but the model takes images")
    return data


def get_features(data: FileData) -> Features:
    """Return every row of `data` as an X. The model's schema matches the columns."""
    return data.values if isinstance(data, ArrayDataset) else data


def get_class_names(model: Model) -> list[str]:
    """Return the model's classes as text, which is how a file holds them."""
    return [str(label) for label in model.task.classes.tolist()]

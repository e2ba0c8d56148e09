"""Load a file with true targets, on which a fitted model is scored."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aml_learn.cli.inputs.columns import read_numbers, replace_parse_advice
from aml_learn.cli.inputs.dataset import (
    LabeledDataset,
    build_array_dataset,
    build_table_dataset,
    read_role_columns,
    resolve_role_columns,
)
from aml_learn.cli.inputs.model_data import get_class_names, read_model_input
from aml_learn.cli.options import ROLE_FLAGS, FileOptions, TrainingOptions
from aml_learn.exceptions import FileError
from aml_learn.io import ArrayDataset, FileTable, match_labels, read_labels
from aml_learn.model import Model
from aml_learn.preprocessing import format_list
from aml_learn.tasks import RegressionTask

LABEL_SEARCH_ROWS = 1000
MAX_PRINTED_CLASSES = 4


def load_test_dataset(
    model: Model,
    path: Path,
    target: str | None,
    file_options: FileOptions,
    options: TrainingOptions,
) -> LabeledDataset:
    """Return the labeled rows of `path`, with labels spelled as in `get_class_names`.

    `target` is the value of --target. Of `options`, only --weight, --group and --time apply.
    """
    data = read_model_input(model, path, file_options)
    if isinstance(data, ArrayDataset):
        if flags := [flag for flag in ROLE_FLAGS if flag in options.get_changed_flags()]:
            raise FileError(path, f"{flags[0]} needs a table with columns")
        return _load_array(model, data)
    target_name = _find_target(model, data) if target is None else data.resolve_column(target)
    role_columns = resolve_role_columns(data, target_name, options)
    return read_role_columns(_load_table(model, data, target_name), role_columns)


def _load_array(model: Model, data: ArrayDataset) -> LabeledDataset:
    """Return the dataset of an array, for the task of `model`."""
    dataset = build_array_dataset(data, is_regression=not model.task.is_classification)
    if dataset.is_regression:
        return dataset
    raw_labels = dataset.y.tolist()
    matched_labels = match_labels(raw_labels, get_class_names(model))
    labels = [matched or str(raw) for matched, raw in zip(matched_labels, raw_labels, strict=True)]
    return replace(dataset, y=np.array(labels, object))


def _load_table(model: Model, table: FileTable, target_name: str) -> LabeledDataset:
    """Return the dataset of a table whose true targets are in the column `target_name`."""
    schema = model.schema.require_table()
    if schema.is_matched_by_name(table) and target_name in table.find_names(schema.column_names):
        raise FileError(table.path, f"{target_name!r} is an input of the model, so not its target")
    X = table.drop_columns(target_name)
    schema.match_columns(X)  # An absent column is reported before a bad label.
    if isinstance(model.task, RegressionTask):
        with replace_parse_advice("correct it, or name it with --missing"):
            y = read_numbers(table, target_name, model.task.target_format)
    else:
        y = read_labels(table, target_name, get_class_names(model))
    return build_table_dataset(X, y, target_name)


def _find_target(model: Model, table: FileTable) -> str:
    """Return the column named as in training, or else the only one that holds the classes."""
    saved_name = model.task.name
    if saved_name and (name := table.find_names([saved_name])[0]):
        return name
    if model.task.is_classification:
        return _find_label_column(model, table)
    problem = f"name the true values with --target; {table.describe_columns()}"
    if saved_name:
        problem = f"there is no column {saved_name!r}, so {problem}"
    raise FileError(table.path, problem)


def _find_label_column(model: Model, table: FileTable) -> str:
    """Return the only column that is not an input and mostly holds the model's classes."""
    class_names = get_class_names(model)
    inputs = set(table.find_names(model.schema.column_names))
    candidates = [
        name
        for name, dtype in table.frame.schema.items()
        if name not in inputs
        and not (dtype.is_nested() or dtype.is_object())
        and _holds_classes(table, name, class_names)
    ]
    if len(candidates) == 1:
        return candidates[0]
    subject = f"the columns {format_list(candidates)} all hold" if candidates else "no column holds"
    classes = format_list(class_names, MAX_PRINTED_CLASSES)
    raise FileError(
        table.path, f"{subject} the model's classes ({classes}); name one with --target"
    )


def _holds_classes(table: FileTable, name: str, class_names: list[str]) -> bool:
    """Return whether most present values at the top of column `name` are in `class_names`."""
    values = table.get_text(name).head(LABEL_SEARCH_ROWS).to_list()
    labels = [label for label in match_labels(values, class_names) if label is not None]
    known_names = set(class_names)
    return 2 * sum(label in known_names for label in labels) > len(labels)

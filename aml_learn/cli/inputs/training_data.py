"""Load a file for training: find its target, its task and the roles of its columns."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from aml_learn.arrays import Indices
from aml_learn.cli.inputs.columns import infer_column, read_class_order
from aml_learn.cli.inputs.constraints import build_monotonic_cst, read_rule_file
from aml_learn.cli.inputs.dataset import (
    LabeledDataset,
    Role,
    build_array_dataset,
    build_table_dataset,
    get_array_labels,
    read_role_columns,
    resolve_role_columns,
)
from aml_learn.cli.inputs.files import read_data_file
from aml_learn.cli.inputs.task_inference import is_measurement, read_target_column
from aml_learn.cli.options import FileOptions, TaskName, TrainingOptions
from aml_learn.exceptions import FileError
from aml_learn.io import ArrayDataset, FileTable
from aml_learn.preprocessing import COLUMN_TYPES, format_list
from aml_learn.training import encode_groups

TABLE_ONLY_FLAGS = (
    "--ignore",
    "--category",
    "--type",
    "--weight",
    "--time",
    "--increasing",
    "--decreasing",
    "--knowledge",
)
CLASSIFICATION_ONLY_FLAGS = ("--balanced", "--readout", "--positive-label", "--threshold")


def load_training_dataset(
    path: Path, target: str | None, file_options: FileOptions, options: TrainingOptions
) -> LabeledDataset:
    """Return the labeled rows of `path`. An option that does not suit them raises `FileError`."""
    named_columns = [target, options.weight, options.group, options.time]
    data = read_data_file(
        path,
        file_options,
        expected_names=[name for name in named_columns if name],
        image_shape=(options.image_size, options.image_size) if options.image_size else None,
    )
    if options.image_size and not (isinstance(data, ArrayDataset) and data.file_names):
        raise FileError(path, "--image-size applies only to a directory of images")
    changed_flags = options.get_changed_flags()
    if isinstance(data, FileTable):
        dataset = _load_table(data, target, options)
    elif flags := [flag for flag in TABLE_ONLY_FLAGS if flag in changed_flags]:
        raise FileError(path, f"{flags[0]} needs a table with columns")
    else:
        dataset = _load_array(data, options.task)
        if options.group is not None:
            groups = _group_file_names(data, options.group)
            dataset = replace(dataset, groups=groups, role_columns={"group": options.group})
    if dataset.is_regression:
        flags = [flag for flag in CLASSIFICATION_ONLY_FLAGS if flag in changed_flags]
        if options.preset == "paper":
            flags.append("--preset paper")
        if flags:
            problem = f"{flags[0]} is for classification, but the target is read as a number"
            raise FileError(path, f"{problem}; drop it, or give --task classification")
    elif len(set(dataset.y.tolist())) < 2:
        raise FileError(path, f"every row has the label {dataset.y.item(0)!r}; two are needed")
    return dataset


def _load_array(data: ArrayDataset, task: TaskName | None) -> LabeledDataset:
    """Return the dataset of an array for `task`, which is inferred if it is None."""
    labels = get_array_labels(data)
    numbers = labels[np.isfinite(labels)] if labels.dtype.kind in "fiu" else np.zeros(0)
    has_fractions = bool(np.any(numbers % 1))
    # An array has no name to mark its classes, but they are usually numbered from 0 or 1.
    is_numbered = np.isin(numbers, range(len(np.unique(numbers)) + 1)).all()
    is_numeric = has_fractions or is_measurement(numbers, looks_like_code=bool(is_numbered))
    if task == "regression" or (task is None and is_numeric):
        return build_array_dataset(data, is_regression=True)
    dataset = build_array_dataset(data, is_regression=False)
    if has_fractions and len(numbers) == len(labels):
        # The classifier accepts fractional labels only as text.
        return replace(dataset, y=labels.astype(str))
    return dataset


def _group_file_names(data: ArrayDataset, pattern: str) -> Indices:
    """Return a group id per image file: by the first capture group of `pattern`, or by its match.

    A file whose relative path does not match is a group of its own.
    """
    if not data.file_names:
        raise FileError(data.path, "--group needs a table with columns, or a directory of images")
    try:
        regex = re.compile(pattern)
    except re.PatternError as error:
        problem = f"--group {pattern!r} must be a regular expression for a directory: {error}"
        raise FileError(data.path, problem) from None
    matches = map(regex.search, data.file_names)
    keys = [match and match[min(regex.groups, 1)] for match in matches]
    if not any(keys):
        raise FileError(
            data.path,
            f"--group {pattern!r} matches no file; for a directory it is a regular expression "
            f"on paths such as {data.file_names[0]!r}",
        )
    return encode_groups(keys, len(keys))


def _load_table(table: FileTable, target: str | None, options: TrainingOptions) -> LabeledDataset:
    """Return the dataset of a table, with each column in the role that `options` give it."""
    if target is None:
        problem = f"name the column to predict with --target; {table.describe_columns()}"
        raise FileError(table.path, problem)
    target_name = table.resolve_column(target)
    role_columns = resolve_role_columns(table, target_name, options)
    column_types = _resolve_column_types(table, options)
    table = table.with_overrides(replace(table.overrides, column_types=column_types))
    unused_roles = _list_unused_role_columns(table, target_name, role_columns)
    # An ignored column stays in the schema, so that the model can tell it from the target later.
    column_types = column_types | dict.fromkeys(unused_roles, "ignored")
    if all(column_types.get(name) == "ignored" for name in table.names if name != target_name):
        raise FileError(table.path, f"there is no column to learn from besides {target_name!r}")
    table = table.with_overrides(replace(table.overrides, column_types=column_types))

    y, target_format = read_target_column(table, target_name, options.task)
    dataset = build_table_dataset(table.drop_columns(target_name), y, target_name)
    dataset = read_role_columns(dataset, role_columns)
    rows = dataset.get_table()
    # Without a header, columns are matched by position, so the role columns must stay.
    X = rows.drop_columns(*unused_roles) if rows.has_header else rows
    monotonic_cst = build_monotonic_cst(table, X, options)
    knowledge = None
    if options.knowledge is not None:
        knowledge = read_rule_file(options.knowledge, is_regression=dataset.is_regression)
    return replace(
        dataset,
        X=X,
        file_table=table,
        target_format=target_format,
        class_order=()
        if dataset.is_regression
        else read_class_order(table, target_name, dataset.y),
        monotonic_cst=monotonic_cst,
        knowledge=knowledge,
    )


def _resolve_column_types(table: FileTable, options: TrainingOptions) -> dict[str, str]:
    """Return the kinds that --type, --category and --ignore state. The last of these prevails."""
    column_types = {}
    for assignment in options.type or ():
        name, separator, kind = assignment.rpartition("=")
        if not separator or kind not in COLUMN_TYPES:
            kinds = format_list(COLUMN_TYPES, len(COLUMN_TYPES), str)
            raise ValueError(f"--type needs COLUMN=KIND, not {assignment!r}; the kinds are {kinds}")
        column_types[table.resolve_column(name)] = kind
    for kind, names in ("category", options.category), ("ignored", options.ignore):
        column_types |= dict.fromkeys(map(table.resolve_column, names or ()), kind)
    return column_types


def _list_unused_role_columns(
    table: FileTable, target_name: str, role_columns: dict[Role, str]
) -> list[str]:
    """Return the role columns, but not that of --time if its kind is stated or it is alone."""
    names, kinds = list(role_columns.values()), table.overrides.column_types
    if (time_name := role_columns.get("time")) is None:
        return names
    other_names = set(table.names).difference(names, [target_name])
    is_alone = all(kinds.get(name) == "ignored" for name in other_names)
    if kinds.get(time_name, "ignored") != "ignored" or (
        is_alone and time_name not in kinds and infer_column(table, time_name).is_ordered
    ):
        names.remove(time_name)
    return names

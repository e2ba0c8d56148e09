"""What `aml report` needs of a file besides its labeled rows: subgroups and provenance."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aml_learn.cli.inputs.dataset import LabeledDataset
from aml_learn.report.analysis import Provenance
from aml_learn.report.bins import Bins
from aml_learn.report.subgroups import read_subgroups


def read_file_subgroups(dataset: LabeledDataset, columns: Sequence[str]) -> dict[str, Bins]:
    """Return the bins of the rows of `dataset` in each of the `columns` that --subgroup names."""
    if not columns:
        return {}
    if (table := dataset.file_table) is None:
        raise ValueError("--subgroup needs a table with columns")
    names = list(map(table.resolve_column, columns))
    rows = np.flatnonzero(np.isin(table.line_numbers, dataset.get_table().line_numbers))
    return read_subgroups(table.take_rows(rows), names)


def describe_provenance(
    dataset: LabeledDataset,
    command: Sequence[str],
    data_path: Path,
    other_paths: Sequence[Path | None],
) -> Provenance:
    """Return where `dataset` came from: the `command`, its file, and any others that it read."""
    digests = {}
    # A pipe cannot be read twice.
    for path in filter(Path.is_file, filter(None, [data_path, *other_paths])):
        with path.open("rb") as file:
            digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    dropped_row_counts = {"no target": dataset.unlabeled_row_count}
    row_numbers, row_title, notes = np.arange(1, len(dataset) + 1), "Labeled row", []
    if (table := dataset.file_table) is not None:
        row_numbers, notes = dataset.get_table().line_numbers, table.notes
        row_title = table.location_unit.capitalize()
        dropped_row_counts["weight 0"] = table.shape[0] - dataset.unlabeled_row_count - len(dataset)
    return Provenance(
        row_numbers=row_numbers,
        row_title=row_title,
        dropped_row_counts=dropped_row_counts,
        role_columns={str(role): name for role, name in dataset.role_columns.items()},
        notes=notes,
        file_name=data_path.name,
        file_digests=digests,
        command=command,
    )

"""The section on the data: its rows, how each column was read, and what was left out."""

from collections import defaultdict

import numpy as np

from aml_learn.inspection.formatting import format_count, truncate_text
from aml_learn.inspection.reasons import find_top_indices
from aml_learn.preprocessing import MISSING, Column, RawTable, adapt_table, format_list
from aml_learn.report.analysis import Analysis
from aml_learn.report.bins import format_encoded_value, format_number
from aml_learn.report.document import Block, Facts, Items, Section, Table
from aml_learn.report.sections.common import PERCENT_FORMAT

MAX_PRINTED_COLUMNS = 100
MAX_PRINTED_CLASSES = 12
MAX_PRINTED_CATEGORIES = 5
MAX_CATEGORY_LENGTH = 30
DROP_REASONS = {
    "constant": "The same in every row",
    "empty": "Missing in every row",
    "identifier": "Identifies rows or people",
    "ignored": "Excluded on request",
    "text": "Text with only rare words",
}


def build_data_section(analysis: Analysis) -> Section:
    """Return the facts about the rows, and the tables of used and of dropped columns."""
    blocks: list[Block] = [Facts(_describe_rows(analysis))]
    if notes := analysis.provenance.notes:
        blocks.append(Items([f"In reading the file: {note}" for note in notes]))
    blocks.append(_build_column_table(analysis))
    role_names = analysis.provenance.role_columns.values()
    names_by_kind = defaultdict(list)
    for name, kind in analysis.model.schema.dropped_columns.items():
        if name not in role_names:
            names_by_kind[kind].append(name)
    if names_by_kind:
        rows = [
            [DROP_REASONS.get(kind, kind), format_list(names, MAX_PRINTED_COLUMNS)]
            for kind, names in names_by_kind.items()
        ]
        blocks.append(
            Table(
                caption="The columns that were left out.",
                header=["Reason", "Columns"],
                rows=rows,
                text_columns=(0, 1),
            )
        )
    return Section("Data", blocks)


def _describe_rows(analysis: Analysis) -> dict[str, str]:
    """Return the counts of rows and columns, the target, and any weights, groups and times."""
    dataset, provenance, schema = analysis.dataset, analysis.provenance, analysis.model.schema
    dropped_rows = [
        f"{count:,} with {reason}"
        for reason, count in provenance.dropped_row_counts.items()
        if count
    ]
    dropped_count = len(schema.dropped_columns.keys() - provenance.role_columns.values())
    used_count = sum(column.is_used for column in schema.columns)
    facts = {
        "Rows": f"{len(dataset):,} used; left out: {', '.join(dropped_rows) or 'none'}",
        "Columns": f"{used_count:,} used; left out: {dropped_count or 'none'}",
        "Target": _describe_target(analysis),
    }
    sources = {
        role: f", from the column {name!r}" for role, name in provenance.role_columns.items()
    }
    if (weights := dataset.sample_weight) is not None:
        facts["Weights"] = (
            f"{weights.min():.4g} to {weights.max():.4g}{sources.get('weight', '')}. "
            "All but the counts of rows are weighted."
        )
    if dataset.groups is not None:
        facts["Groups"] = f"{len(np.unique(dataset.groups)):,}{sources.get('group', '')}"
    if dataset.time_ranks is not None:
        time_count = len(np.unique(dataset.time_ranks))
        facts["Times"] = f"{time_count:,} distinct{sources.get('time', '')}"
    return facts


def _describe_target(analysis: Analysis) -> str:
    """Return the range and mean of a numeric target, or the rows and share of each class."""
    y, weights = analysis.dataset.y, analysis.dataset.sample_weight
    if analysis.dataset.is_regression:
        low, high, mean = map(format_number, (y.min(), y.max(), np.average(y, weights=weights)))
        return f"A number from {low} to {high}, with a mean of {mean}"
    task = analysis.model.task

    def describe_class(index: int) -> str:
        is_member = y == task.classes[index]
        share = np.average(is_member, weights=weights)
        rows = format_count(int(is_member.sum()), "row")
        return f"{str(task.classes[index])!r} in {rows} ({share:{PERCENT_FORMAT}})"

    return format_list(map(describe_class, task.print_order), MAX_PRINTED_CLASSES, str)


def _build_column_table(analysis: Analysis) -> Table:
    """Return the table of the used columns, or of the most important ones if they are many."""
    columns, table = analysis.model.schema.columns, adapt_table(analysis.dataset.X)
    used = np.flatnonzero([column.is_used for column in columns])
    indices = np.sort(used[find_top_indices(analysis.importances[used], MAX_PRINTED_COLUMNS)])
    caption = "The columns, and how each was read."
    if len(indices) < len(used):
        caption = (
            f"The {len(indices)} most important of {len(used):,} columns, and how each was read."
        )
    rows = [
        [
            columns[index].name,
            columns[index].kind,
            *_describe_values(columns[index], table, index),
            format(analysis.importances[index], PERCENT_FORMAT),
        ]
        for index in indices.tolist()
    ]
    return Table(
        caption=caption,
        header=["Column", "Read as", "Values", "Missing", "Importance"],
        rows=rows,
        text_columns=(0, 1, 2),
    )


def _describe_values(column: Column, table: RawTable, index: int) -> tuple[str, str]:
    """Return the values of column `index` of `table`, and how many are missing, as text."""
    if column.is_tokenized:
        return f"{len(column.term_names):,} words, word pairs and hash buckets", ""
    values = column.encode(table, index)
    is_missing = values == MISSING if column.is_nominal else np.isnan(values)
    if column.level_names:
        names = [truncate_text(name, MAX_CATEGORY_LENGTH) for name in column.level_names]
        description = format_list(names, MAX_PRINTED_CATEGORIES)
        if column.has_infrequent:
            description += "; rare values are pooled"
    elif is_missing.all():
        description = ""
    else:
        ends = np.nanmin(values), np.nanmax(values)
        description = " to ".join(format_encoded_value(column, float(end)) for end in ends)
    details = [f"unit {column.unit!r}"] if column.unit else []
    if column.convention not in ("", "."):
        details.append(f"format {column.convention!r}")
    if column.missing_markers:
        details.append(f"missing if {format_list(column.missing_markers)}")
    missing = f"{is_missing.sum():,} ({is_missing.mean():{PERCENT_FORMAT}})"
    return "; ".join([description, *details]), missing if is_missing.any() else "0"

"""The section on the metrics within each subgroup."""

import numpy as np

from aml_learn.arrays import Mask
from aml_learn.evaluation.metrics import METRIC_NAMES, compute_metrics
from aml_learn.report.analysis import MAIN_COVERAGE, Analysis
from aml_learn.report.bins import Bins
from aml_learn.report.document import Cell, Paragraph, Row, Section, Table, format_estimate
from aml_learn.report.sections.common import (
    INTERVAL_NAME,
    LOSS_METRICS,
    choose_metric_format,
    estimate_coverage,
)
from aml_learn.tasks import BinaryTask

MIN_SUBGROUP_ROWS = 10
"""A smaller subgroup gets no metrics."""
MIN_RELIABLE_ROWS = 30
MIN_RELIABLE_CLASS_ROWS = 10
RATE_FORMAT = ".0%"
FRACTION_FORMAT = ".2f"
SUBGROUP_METRICS = {
    "binary": ("auc", "brier", "sensitivity", "specificity", "ppv"),
    "multiclass": ("accuracy", "macro_f1", "log_loss", "auc"),
    "regression": ("rmse", "mae", "r2"),
}


def build_subgroup_section(analysis: Analysis) -> Section:
    """Return a table for each column that divides the rows into subgroups."""
    if not analysis.subgroups:
        return Section("Subgroups", [Paragraph("No subgroups were named, so none were assessed.")])
    introduction = Paragraph(
        f"The held-out predictions within each subgroup, with the {INTERVAL_NAME} below each "
        "value. The intervals are not adjusted for the number of subgroups."
    )
    tables = [_build_table(analysis, name, bins) for name, bins in analysis.subgroups.items()]
    return Section("Subgroups", [introduction, *tables])


def _build_table(analysis: Analysis, name: str, bins: Bins) -> Table:
    """Return a row for each subgroup of `bins`, and one for all rows."""
    bin_indices = bins.indices[analysis.tested_rows]
    totals = _measure_subgroup(analysis, np.ones(len(bin_indices), bool))
    rows: list[Row] = []
    notes = {}
    for index, label in enumerate(bins.labels):
        is_member = bin_indices == index
        row_count = int(is_member.sum())
        cells: Row = ["–"] * len(totals)
        if row_count < MIN_SUBGROUP_ROWS:
            notes["–"] = f"Fewer than {MIN_SUBGROUP_ROWS} rows, too few to assess."
        else:
            cells = list(_measure_subgroup(analysis, is_member).values())
            if caveat := _find_caveat(analysis, is_member):
                label, notes["†"] = f"{label} †", caveat
        rows.append([label, f"{row_count:,}", *cells])
    rows.append([Cell("All rows", is_emphasized=True), f"{len(bin_indices):,}", *totals.values()])
    return Table(
        caption=f"Subgroups by {name!r}.",
        header=["Subgroup", "Rows", *totals],
        rows=rows,
        note=" ".join(f"{mark} {text}" for mark, text in notes.items()),
    )


def _measure_subgroup(analysis: Analysis, is_member: Mask) -> dict[str, Cell]:
    """Return the cells of the tested rows where `is_member`, by the title of their column."""
    predictions = analysis.predictions.take_rows(is_member)
    task, jackknife, cells = predictions.task, predictions.jackknife, {}
    if isinstance(task, BinaryTask):
        positive = task.positive_index
        observed = predictions.frequency_jackknife.estimate_proportion(predictions.y == positive)
        decided = jackknife.estimate_proportion(predictions.y_pred == positive)
        mean_probability = jackknife.average_rows(predictions.outputs[:, positive])[0]
        cells["Observed positive"] = format_estimate(observed, RATE_FORMAT)
        cells["Mean probability"] = Cell(format(mean_probability, RATE_FORMAT))
        cells["Predicted positive"] = format_estimate(decided, RATE_FORMAT)
    metrics = compute_metrics(predictions)
    for key in SUBGROUP_METRICS[task.kind]:
        number_format = choose_metric_format(analysis, key)
        if task.is_classification and key not in LOSS_METRICS:
            number_format = FRACTION_FORMAT
        cells[METRIC_NAMES[key]] = format_estimate(metrics[key], number_format)
    if not task.is_classification:
        bias = jackknife.estimate_signed(jackknife.average_rows(predictions.y - predictions.y_pred))
        bounds = analysis.prediction_intervals[MAIN_COVERAGE][is_member]
        cells["Mean residual"] = format_estimate(bias, "+" + choose_metric_format(analysis, "mae"))
        cells[f"In the {MAIN_COVERAGE:.0%} interval"] = format_estimate(
            estimate_coverage(predictions, bounds), RATE_FORMAT
        )
    return cells


def _find_caveat(analysis: Analysis, is_member: Mask) -> str | None:
    """Return a note if the subgroup is so small that its intervals are approximate."""
    y = analysis.predictions.y[is_member]
    if not isinstance(analysis.predictions.task, BinaryTask):
        is_small = len(y) < MIN_RELIABLE_ROWS
        return f"Fewer than {MIN_RELIABLE_ROWS} rows: intervals are rough." if is_small else None
    if np.bincount(y, minlength=2).min() >= MIN_RELIABLE_CLASS_ROWS:
        return None
    return (
        f"Fewer than {MIN_RELIABLE_CLASS_ROWS} rows of one class: intervals are rough. A metric is "
        "undefined if it needs a class that is never true, or never predicted, in the subgroup."
    )

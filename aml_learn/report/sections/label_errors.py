"""The section on the rows whose targets are most likely wrong."""

import numpy as np

from aml_learn.arrays import Indices, Mask
from aml_learn.inspection.reasons import find_top_indices
from aml_learn.report.analysis import COVERAGES, Analysis
from aml_learn.report.document import Paragraph, Section, Table
from aml_learn.report.sections.common import PERCENT_FORMAT, choose_metric_format

MAX_PRINTED_ROWS = 10
CAVEAT = "Correct labels can be surprising too, so check these rows against their source."


def build_label_error_section(analysis: Analysis) -> Section:
    """Return the rows that most deserve a check, or a sentence if there are none."""
    is_regression = analysis.dataset.is_regression
    table = (_build_outlier_table if is_regression else _build_misclassification_table)(analysis)
    block = table if table.rows else Paragraph("No held-out prediction contradicts its label.")
    return Section("Likely label errors", [block])


def _build_misclassification_table(analysis: Analysis) -> Table:
    """Return the rows whose label is least probable, of those with a more probable class."""
    predictions, names = analysis.predictions, analysis.predictions.class_names
    probabilities = predictions.outputs[np.arange(len(predictions)), predictions.y]
    candidates = _find_distinct_rows(analysis, probabilities < predictions.outputs.max(axis=1))
    rows = [
        [
            _format_row_number(analysis, index),
            names[predictions.y[index]],
            names[predictions.outputs[index].argmax()],
            format(probabilities[index], PERCENT_FORMAT),
        ]
        for index in candidates[find_top_indices(1 - probabilities[candidates], MAX_PRINTED_ROWS)]
    ]
    return Table(
        caption=f"The rows whose label has the lowest held-out probability. {CAVEAT}",
        header=[analysis.provenance.row_title, "Label", "Most probable", "Probability of label"],
        rows=rows,
        text_columns=(0, 1, 2),
    )


def _build_outlier_table(analysis: Analysis) -> Table:
    """Return the rows that lie farthest outside their widest interval, relative to its width."""
    coverage, y, y_pred = max(COVERAGES), analysis.predictions.y, analysis.predictions.y_pred
    lower, upper = analysis.prediction_intervals[coverage].T
    distances = np.maximum(lower - y, y - upper)
    outside = _find_distinct_rows(analysis, distances > 0)
    with np.errstate(divide="ignore"):
        relative_distances = distances[outside] / (upper - lower)[outside]
    number_format = choose_metric_format(analysis, "mae")
    rows = [
        [
            _format_row_number(analysis, index),
            format(y[index], number_format),
            format(y_pred[index], number_format),
            f"{lower[index]:{number_format}} to {upper[index]:{number_format}}",
        ]
        for index in outside[find_top_indices(relative_distances, MAX_PRINTED_ROWS)]
    ]
    return Table(
        caption=f"The held-out values that lie farthest outside their intervals. {CAVEAT}",
        header=[analysis.provenance.row_title, "Observed", "Predicted", f"{coverage:.0%} interval"],
        rows=rows,
    )


def _find_distinct_rows(analysis: Analysis, is_selected: Mask) -> Indices:
    """Return the indices of the selected predictions, without copies of a weighted row."""
    indices = np.flatnonzero(is_selected)
    return indices[np.unique(analysis.tested_rows[indices], return_index=True)[1]]


def _format_row_number(analysis: Analysis, index: int) -> str:
    """Return the number by which a reader finds the row of the prediction at `index`."""
    return str(analysis.provenance.row_numbers[analysis.tested_rows[index]])

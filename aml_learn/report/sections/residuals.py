"""The section on a regressor's residuals and prediction intervals."""

import numpy as np

from aml_learn.arrays import get_subsample_slice
from aml_learn.report import charts
from aml_learn.report.analysis import Analysis
from aml_learn.report.document import Cell, Figure, Row, Section, Table, format_estimate
from aml_learn.report.sections.common import (
    INTERVAL_NAME,
    PERCENT_FORMAT,
    choose_metric_format,
    estimate_coverage,
)

MAX_SCATTER_POINTS = 1500


def build_residual_section(analysis: Analysis) -> Section:
    """Return the charts of the held-out residuals, and the coverage of the intervals."""
    predictions = analysis.predictions
    rows = get_subsample_slice(len(predictions), MAX_SCATTER_POINTS)
    y, y_pred = predictions.y[rows], predictions.y_pred[rows]
    subject = "held-out row" if len(y) == len(predictions) else f"of {len(y):,} sampled rows"
    figure = Figure(
        [
            charts.draw_scatter("Observed values", "Observed", (y_pred, y), guide_slope=1),
            charts.draw_scatter(
                "Residuals", "Observed − predicted", (y_pred, y - y_pred), guide_slope=0
            ),
        ],
        f"A point for each {subject}. The dashed lines are perfect predictions.",
    )
    return Section("Residuals and prediction intervals", [figure, _build_coverage_table(analysis)])


def _build_coverage_table(analysis: Analysis) -> Table:
    """Return how many held-out values lie inside, below and above each prediction interval."""
    predictions = analysis.predictions
    rows: list[Row] = []
    y, weights = predictions.y, predictions.jackknife.weights
    for nominal, bounds in analysis.prediction_intervals.items():
        coverage, (lower, upper) = estimate_coverage(predictions, bounds), bounds.T
        cell = format_estimate(coverage, PERCENT_FORMAT)
        rows.append(
            [
                f"{nominal:.0%}",
                Cell(cell.text, is_emphasized=not coverage.low <= nominal <= coverage.high),
                cell.detail,
                format(np.average(y < lower, weights=weights), PERCENT_FORMAT),
                format(np.average(y > upper, weights=weights), PERCENT_FORMAT),
                format(
                    np.average(upper - lower, weights=weights),
                    choose_metric_format(analysis, "mae"),
                ),
            ]
        )
    return Table(
        caption=(
            "The held-out values that lie inside their prediction intervals. A coverage is bold if "
            "it clearly differs from the nominal one."
        ),
        header=["Nominal", "Coverage", INTERVAL_NAME, "Below", "Above", "Mean width"],
        rows=rows,
    )

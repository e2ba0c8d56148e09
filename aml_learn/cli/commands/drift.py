"""`aml drift`: compare a file with the training distribution that a model stores."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Exit, Option

from aml_learn.cli import output
from aml_learn.cli.options import (
    DataArgument,
    FileOptions,
    JsonOption,
    ModelArgument,
    expand_option_groups,
)
from aml_learn.exceptions import FileError

if TYPE_CHECKING:
    from aml_learn.inspection.drift_report import DriftReport

EXIT_DRIFT = 1
GROUP_HELP = "Rows with the same value here, such as one patient's, count as one observation."


@expand_option_groups
def run_drift(
    model_path: ModelArgument,
    data_path: DataArgument,
    *,
    group: Annotated[str | None, Option(metavar="COLUMN", help=GROUP_HELP)] = None,
    alpha: Annotated[float, Option(help="The highest probability of a false alarm.")] = 0.05,
    as_json: JsonOption = False,
    file_options: FileOptions,
) -> None:
    """Test whether data differs from the model's training data.

    The exit status is 1 if a column or the predictions drifted.
    """
    if not 0 < alpha < 1:
        raise BadParameter(f"--alpha must be above 0 and below 1, not {alpha}")

    from aml_learn.cli.inputs.model_data import get_features, read_model_input
    from aml_learn.inspection.drift import detect_drift
    from aml_learn.io import FileTable, read_labels
    from aml_learn.serialization import load_model

    model = load_model(model_path)
    data, groups = read_model_input(model, data_path, file_options), None
    if group is not None:
        if not isinstance(data, FileTable):
            raise FileError(data_path, "--group needs a table with columns")
        groups = read_labels(data, data.resolve_column(group))
    report = detect_drift(model, get_features(data), groups, alpha)
    if as_json:
        output.print_json(_report_to_json(report))
    else:
        output.print_text(str(report))
    if report.has_drift:
        raise Exit(EXIT_DRIFT)


def _report_to_json(report: DriftReport) -> dict[str, Any]:
    """Return the JSON object for `report`."""
    return {
        "drift": report.has_drift,
        "rows": report.row_count,
        "compared_columns": report.compared_columns,
        "drifted_columns": report.drifted_columns,
        "prediction_drift": report.has_prediction_drift if report.compares_predictions else None,
        "findings": [
            {
                "column": finding.column,
                "kind": finding.kind,
                "event": finding.event,
                "fraction": finding.fraction,
                "training_fraction": finding.training_fraction,
                "p_value": finding.p_value,
            }
            for finding in report.findings
        ],
        "later_date_columns": report.later_date_columns,
        "unseen_categories": report.unseen_categories,
    }

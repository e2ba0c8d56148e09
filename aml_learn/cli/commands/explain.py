"""`aml explain`: show a model's rules, or the reasons for each row's prediction."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from aml_learn.cli import output
from aml_learn.cli.options import (
    DATA_HELP,
    DecisionOptions,
    FileOptions,
    JsonOption,
    ModelArgument,
    expand_option_groups,
)
from aml_learn.exceptions import FileError

if TYPE_CHECKING:
    from aml_learn.cli.inputs.files import Features, FileData
    from aml_learn.model import Model

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
PLOT_HELP = "Also plot the importances, or one row's contributions, as .png, .svg or .pdf."
PLOT_DPI = 150
COUNTERFACTUAL_HELP = (
    "With DATA: show the smallest change to each row that gives this class, or for a regressor "
    "this bound or range, such as '>=100' or 100..200."
)
MUTABLE_HELP = (
    "A column that --counterfactual may change, with an optional range or list, such as "
    "amount=500..20000 or home=own,rent. Repeatable. By default, any column may change."
)


@expand_option_groups
def run_explain(
    model_path: ModelArgument,
    data_path: Annotated[Path | None, Argument(metavar="DATA", help=DATA_HELP)] = None,
    *,
    row_numbers: Annotated[
        list[int] | None, Option("--row", min=1, help="Only this row, counted from 1. Repeatable.")
    ] = None,
    top: Annotated[
        int, Option(min=0, help="Rules to show for each class, or columns and rules for each row.")
    ] = 5,
    plot_path: Annotated[Path | None, Option("--plot", metavar="FILE", help=PLOT_HELP)] = None,
    column: Annotated[
        str | None,
        Option(help="With DATA and --plot: plot this column's effect on the prediction."),
    ] = None,
    target: Annotated[
        str | None, Option("--counterfactual", metavar="TARGET", help=COUNTERFACTUAL_HELP)
    ] = None,
    mutable: Annotated[
        list[str] | None, Option(metavar="COLUMN[=VALUES]", help=MUTABLE_HELP)
    ] = None,
    as_json: JsonOption = False,
    decision_options: DecisionOptions,
    file_options: FileOptions,
) -> None:
    """Show a model's importances and rules or, given data, explain each row's prediction."""
    if row_numbers and data_path is None:
        raise BadParameter("--row needs a data file")
    if column is not None and not (data_path and plot_path):
        raise BadParameter("--column needs a data file, and --plot")
    if target is not None and (data_path is None or plot_path):
        raise BadParameter("--counterfactual needs a data file, and takes no --plot")
    if mutable and target is None:
        raise BadParameter("--mutable needs --counterfactual")
    if plot_path:
        _check_plot_path(plot_path, [path for path in (model_path, data_path) if path])

    from aml_learn.cli.inputs.decision import apply_decision_options
    from aml_learn.cli.inputs.model_data import read_model_input
    from aml_learn.cli.reports.explanations import report_model, report_rows
    from aml_learn.serialization import load_model

    model = apply_decision_options(load_model(model_path), decision_options)
    if data_path is None:
        if plot_path:
            _save_plot(model, plot_path, X=None, column=None, top=top)
        report_model(model, top, as_json)
        return
    X, locations = _select_rows(read_model_input(model, data_path, file_options), row_numbers)
    if target is not None:
        from aml_learn.cli.inputs.counterfactuals import parse_mutable, parse_target
        from aml_learn.cli.reports.counterfactuals import report_counterfactuals

        arguments = parse_target(model, target), parse_mutable(model, mutable)
        report_counterfactuals(model, X, locations, *arguments, as_json=as_json)
        return
    if plot_path:
        _save_plot(model, plot_path, X=X, column=column, top=top)
    if column is None:
        report_rows(model, X, locations, top, as_json)
    elif as_json:
        output.print_json({"plot": str(plot_path)})


def _check_plot_path(plot_path: Path, input_paths: list[Path]) -> None:
    """Raise `BadParameter` if `plot_path` has an unknown suffix, or is one of `input_paths`."""
    if plot_path.suffix.lower() not in PLOT_SUFFIXES:
        raise BadParameter(f"--plot {plot_path} must end in one of {', '.join(PLOT_SUFFIXES)}")
    if plot_path.exists() and any(map(plot_path.samefile, input_paths)):
        raise BadParameter(f"--plot {plot_path} would overwrite an input: choose another name")


def _select_rows(
    data: FileData, row_numbers: list[int] | None
) -> tuple[Features, list[dict[str, Any]]]:
    """Return the rows `row_numbers`, counted from 1, or all rows, and each one's location."""
    import numpy as np

    from aml_learn.cli.inputs.model_data import get_features
    from aml_learn.cli.reports.explanations import locate_row
    from aml_learn.preprocessing import take_rows

    X = get_features(data)
    row_count = X.shape[0]
    if not row_numbers:
        return X, [locate_row(data, row) for row in range(row_count)]
    if max(row_numbers) > row_count:
        problem = f"there is no row {max(row_numbers):,}; the last is {row_count:,}"
        raise FileError(data.path, problem)
    rows = [number - 1 for number in row_numbers]
    return take_rows(X, np.array(rows)), [locate_row(data, row) for row in rows]


def _save_plot(
    model: Model, plot_path: Path, *, X: Features | None, column: str | None, top: int
) -> None:
    """Save a plot of the importances, of the effect of `column`, or of the only row of X."""
    from aml_learn import plots
    from aml_learn.estimators.loading import create_estimator

    estimator = create_estimator(model, {})
    try:
        if X is None:
            figure = plots.importances(estimator)
        elif column is not None:
            figure = plots.effect(estimator, X, column)
        elif X.shape[0] > 1:
            raise BadParameter("--plot draws one row or one column: choose by --row or --column")
        elif estimator.image_shape_:
            figure = plots.heat_map(estimator, X)
        else:
            figure = plots.waterfall(estimator, X, top=min(top, plots.MAX_BARS))
    except ImportError as error:  # Its message names the extra to install.
        raise ValueError(str(error)) from error
    figure.savefig(plot_path, dpi=PLOT_DPI)
    output.print_message(f"Saved the plot as {plot_path}")

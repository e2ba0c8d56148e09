"""`aml predict`: write one row of output for each row of a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from aml_learn.cli import output
from aml_learn.cli.options import (
    DataArgument,
    DecisionOptions,
    FileOptions,
    JsonOption,
    KeepOption,
    ModelArgument,
    expand_option_groups,
)
from aml_learn.exceptions import FileError

if TYPE_CHECKING:
    from aml_learn.model import Model

DEFAULT_COVERAGE = 0.9


@expand_option_groups
def run_predict(
    model_path: ModelArgument,
    data_path: DataArgument,
    *,
    probabilities: Annotated[
        bool, Option("--probabilities", "-p", help="Add each class's probability.")
    ] = False,
    interval: Annotated[
        bool, Option("--interval", help="Add the bounds of a prediction interval.")
    ] = False,
    adds_set: Annotated[
        bool,
        Option("--set", help="Add the prediction set: its size, and whether it has each class."),
    ] = False,
    coverage: Annotated[
        float | None,
        Option(
            help="The fraction of true values that --interval or --set should contain.",
            show_default=str(DEFAULT_COVERAGE),
        ),
    ] = None,
    keep: KeepOption = None,
    as_json: JsonOption = False,
    decision_options: DecisionOptions,
    file_options: FileOptions,
) -> None:
    """Predict each row's label or value, as CSV."""
    from aml_learn.cli.inputs.decision import apply_decision_options
    from aml_learn.cli.inputs.model_data import get_features, read_model_input
    from aml_learn.cli.reports import predictions
    from aml_learn.inspection.intervals import predict_intervals
    from aml_learn.inspection.prediction_sets import predict_sets

    if coverage is not None and not ((interval or adds_set) and 0 < coverage < 1):
        raise BadParameter(
            f"--coverage needs --interval or --set, and a value between 0 and 1: {coverage}"
        )
    model = apply_decision_options(_load_model(model_path, data_path), decision_options)
    if interval and model.task.is_classification:
        raise FileError(model_path, "--interval is for regression, but this is a classifier")
    if (probabilities or adds_set) and not model.task.is_classification:
        flag = "--set" if adds_set else "--probabilities"
        raise FileError(model_path, f"{flag} is for classification, but this is a regressor")
    file_data = read_model_input(model, data_path, file_options)
    copied_columns = predictions.copy_columns(file_data, keep or ())

    with output.show_activity("Predicting"):
        data = model.encode_input(get_features(file_data))
        scores = model.predict_scores(data)
    columns = [predictions.build_prediction_column(model.task, scores, as_json), *copied_columns]
    if interval:
        bounds = predict_intervals(model, data, coverage or DEFAULT_COVERAGE)
        columns += predictions.build_interval_columns(bounds)
    if adds_set:
        sets = predict_sets(model, data, scores, coverage or DEFAULT_COVERAGE)
        columns += predictions.build_set_columns(model.task, sets)
    if probabilities:
        columns += predictions.build_probability_columns(model.task, scores)
    names = [column.name for column in columns]
    for column in copied_columns:
        if names.count(column.name) > 1:
            problem = f"cannot keep {column.name!r}: the output has a column of that name"
            raise FileError(data_path, problem)
    if as_json:
        predictions.write_json(columns)
    else:
        predictions.write_csv(columns)


def _load_model(model_path: Path, data_path: Path) -> Model:
    """Return the model at `model_path`, with a specific error if the two paths are swapped."""
    from aml_learn.serialization import is_model_file, load_model

    if not is_model_file(model_path) and is_model_file(data_path):
        raise FileError(data_path, "this is the model, so name it before the data file")
    return load_model(model_path)

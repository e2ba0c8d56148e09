"""`aml evaluate`: score a saved model on a file, or cross-validate on the file alone."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter

from aml_learn.cli import output
from aml_learn.cli.options import (
    DATA_HELP,
    DEFAULT_FOLD_COUNT,
    ROLE_FLAGS,
    DecisionOptions,
    FileOptions,
    FoldsOption,
    JsonOption,
    TargetOption,
    TrainingOptions,
    expand_option_groups,
)

SAVED_MODEL_FLAGS = ("--jobs", "--positive-label", "--threshold", *ROLE_FLAGS)
"""The training options that are also accepted with a saved model."""


@expand_option_groups
def run_evaluate(
    paths: Annotated[list[Path], Argument(metavar="[MODEL] DATA", help=f"DATA: {DATA_HELP}")],
    *,
    target: TargetOption = None,
    fold_count: FoldsOption = DEFAULT_FOLD_COUNT,
    as_json: JsonOption = False,
    training_options: TrainingOptions,
    file_options: FileOptions,
) -> None:
    """Score a model's predictions. With no model, cross-validate."""
    from aml_learn.cli.inputs.decision import apply_decision_options
    from aml_learn.cli.inputs.scoring_data import load_test_dataset
    from aml_learn.cli.inputs.training_data import load_training_dataset
    from aml_learn.cli.reports import evaluation as report
    from aml_learn.cli.scoring import cross_validate, score_model
    from aml_learn.serialization import is_model_file, load_model

    *model_paths, data_path = paths
    if len(model_paths) > 1 or is_model_file(data_path):
        raise BadParameter("give a model and a data file, or only the data file")
    if model_paths:
        _reject_training_flags(training_options, fold_count)
        decision = DecisionOptions(training_options.positive_label, training_options.threshold)
        model = apply_decision_options(load_model(model_paths[0]), decision)
        dataset = load_test_dataset(model, data_path, target, file_options, training_options)
        evaluation = score_model(model, dataset, data_path)
        title = report.format_saved_model_title(evaluation, dataset, model_paths[0])
    else:
        dataset = load_training_dataset(data_path, target, file_options, training_options)
        evaluation = cross_validate(dataset, data_path, fold_count, training_options)
        title = report.format_cross_validation_title(evaluation, dataset, training_options)

    if as_json:
        output.print_json(report.evaluation_to_json(evaluation, dataset))
    else:
        output.print_lines(*title)
        report.print_metrics(evaluation)


def _reject_training_flags(options: TrainingOptions, fold_count: int) -> None:
    """Raise `BadParameter` if an option was given that has no effect on a saved model."""
    flags = [flag for flag in options.get_changed_flags() if flag not in SAVED_MODEL_FLAGS]
    if fold_count != DEFAULT_FOLD_COUNT:
        flags.append("--folds")
    if flags:
        raise BadParameter(f"training options do not apply to a saved model: {', '.join(flags)}")

"""`aml fit`: train on a file and save the model."""

import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from aml_learn.cli import output
from aml_learn.cli.options import (
    DataArgument,
    FileOptions,
    JsonOption,
    TargetOption,
    TrainingOptions,
    expand_option_groups,
)
from aml_learn.exceptions import FileError


@expand_option_groups
def run_fit(
    data_path: DataArgument,
    *,
    model_path: Annotated[
        Path, Option("--model", "-m", metavar="FILE", help="The model file to write.")
    ],
    target: TargetOption = None,
    as_json: JsonOption = False,
    training_options: TrainingOptions,
    file_options: FileOptions,
) -> None:
    """Train a classifier or a regressor, and save it."""
    from aml_learn.cli.fitting import fit_estimator
    from aml_learn.cli.inputs.training_data import load_training_dataset
    from aml_learn.cli.reports.training import TrainingReport
    from aml_learn.serialization import check_model_path
    from aml_learn.serialization.archive import check_parent_directory

    check_parent_directory(model_path)
    check_model_path(model_path)
    dataset = load_training_dataset(data_path, target, file_options, training_options)
    start_time = time.perf_counter()
    estimator = fit_estimator(dataset, training_options, verbose=sys.stderr.isatty())
    seconds = time.perf_counter() - start_time
    if estimator.columns_ and not any(column.is_used for column in estimator.columns_):
        raise FileError(
            data_path,
            "every column is empty, constant, an identifier, or text with only rare words",
        )
    # The file must not depend on this machine's cores or terminal.
    estimator.set_params(n_jobs=None, verbose=False).save(model_path)

    report = TrainingReport(estimator.model_, dataset, model_path, seconds)
    if as_json:
        output.print_json(report.to_json())
    else:
        output.print_lines(*report.format_lines(training_options))

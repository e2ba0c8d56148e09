"""`aml report`: cross-validate on a file, and write an HTML report for reviewers."""

from pathlib import Path
from typing import Annotated

from typer import Option

from aml_learn.cli import output
from aml_learn.cli.options import (
    DEFAULT_FOLD_COUNT,
    DataArgument,
    FileOptions,
    FoldsOption,
    TargetOption,
    TrainingOptions,
    expand_option_groups,
    format_flags,
)


@expand_option_groups
def run_report(
    data_path: DataArgument,
    *,
    report_path: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
    ],
    target: TargetOption = None,
    subgroups: Annotated[
        list[str] | None,
        Option(
            "--subgroup",
            metavar="COLUMN",
            help="Give the metrics by the values of this column, even an ignored one. Repeatable.",
        ),
    ] = None,
    fold_count: FoldsOption = DEFAULT_FOLD_COUNT,
    training_options: TrainingOptions,
    file_options: FileOptions,
) -> None:
    """Cross-validate, and write an HTML report for reviewers."""
    from aml_learn.cli.inputs.report_data import describe_provenance, read_file_subgroups
    from aml_learn.cli.inputs.training_data import load_training_dataset
    from aml_learn.cli.scoring import plan_cross_validation
    from aml_learn.report.analysis import analyze_estimator
    from aml_learn.report.creation import check_report_path, require_table, write_report

    try:
        check_report_path(report_path)
    except ImportError as error:  # Its message names the extra to install.
        raise ValueError(str(error)) from error
    dataset = load_training_dataset(data_path, target, file_options, training_options)
    require_table(dataset.X)
    subgroup_bins = read_file_subgroups(dataset, subgroups or [])
    validation = plan_cross_validation(dataset, data_path, fold_count, training_options)
    flags = format_flags(
        {"target": target, "output": report_path, "subgroup": subgroups, "folds": fold_count},
        training_options,
        file_options,
    )
    command = ["aml", "report", str(data_path), *flags]
    other_paths = [training_options.knowledge, file_options.labels]
    provenance = describe_provenance(dataset, command, data_path, other_paths)
    with output.show_activity("Creating the report") as report_progress:
        analysis = analyze_estimator(
            validation, dataset, subgroup_bins, provenance, report_progress
        )
        write_report(analysis, report_path)
    for warning in analysis.fit_warnings:
        output.print_message(f"aml: warning: {warning}")
    output.print_lines(f"Saved the report as {report_path}")

"""The arguments and options that several subcommands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

DATA_HELP = "Delimited text, a workbook, JSON Lines, ARFF, Parquet, .npz, IDX, or images."
MAX_SEED = 2**32 - 1
MAX_LEVELS = 256
MAX_CONDITIONS = 2000
DEFAULT_FOLD_COUNT = 5
ROLE_FLAGS = ("--weight", "--group", "--time")

TaskName = Literal["classification", "regression"]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A file written by aml fit.")]
DataArgument = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP)]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON.")]
FoldsOption = Annotated[int, Option("--folds", min=2, help="The number of cross-validation folds.")]
TargetOption = Annotated[
    str | None,
    Option(
        "--target",
        "-t",
        metavar="COLUMN",
        help="The column to predict: a name, or a position from 1.",
    ),
]
KeepOption = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A column to copy to the output, such as an id. Repeatable."),
]
PositiveLabelOption = Annotated[
    str | None,
    Option(
        metavar="CLASS",
        help="Of two classes, the one that the threshold, scores and monotonic signs refer to.",
        show_default="the model's, or the last in sorted order",
    ),
]


def _parse_threshold(text: str) -> float:
    """Return the value of a decimal number, or of a fraction such as 1/6."""
    try:
        return float(Fraction(text) if "/" in text else text)
    except ValueError, ArithmeticError:
        raise BadParameter(f"{text!r} is not a number or a fraction such as 1/6") from None


ThresholdOption = Annotated[
    float | None,
    Option(
        metavar="PROBABILITY",
        help="Predict the positive class where its probability is above this, such as 0.2 or 1/6.",
        parser=_parse_threshold,
        show_default="the model's, or 0.5",
    ),
]


def _make_file_option(help_text: str, *flags: str) -> Any:
    """Return a Typer option in the help panel "Reading files"."""
    return Option(*flags, help=help_text, rich_help_panel="Reading files", show_default=False)


def _make_training_option(help_text: str, *flags: str, **settings: Any) -> Any:
    """Return a Typer option in the help panel "Training"."""
    return Option(*flags, help=help_text, rich_help_panel="Training", **settings)


def _make_column_option(help_text: str) -> Any:
    """Return a training option whose value names a column."""
    return _make_training_option(help_text, metavar="COLUMN")


@dataclass(frozen=True)
class FileOptions:
    """The options that say how to read a file, where its content is ambiguous."""

    separator: Annotated[str | None, _make_file_option("The field separator, or tab.")] = None
    header: Annotated[
        bool | None,
        _make_file_option("Whether the first row names the columns.", "--header/--no-header"),
    ] = None
    encoding: Annotated[str, _make_file_option("The text encoding, if it is not UTF-8.")] = "utf-8"
    decimal: Annotated[Literal[".", ","] | None, _make_file_option("The decimal mark.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        _make_file_option("How to parse a date such as 01/02/03."),
    ] = None
    missing: Annotated[
        list[str] | None, _make_file_option("Another marker of a missing value. Repeatable.")
    ] = None
    sheet: Annotated[
        str | None, _make_file_option("A workbook's sheet: a name, or a position from 1.")
    ] = None
    part: Annotated[
        str | None, _make_file_option("The split of an .npz archive, such as test.")
    ] = None
    labels: Annotated[Path | None, _make_file_option("The IDX file of labels.")] = None


@dataclass(frozen=True)
class DecisionOptions:
    """The options that override a saved model's positive class and threshold."""

    positive_label: PositiveLabelOption = None
    threshold: ThresholdOption = None


@dataclass(frozen=True)
class TrainingOptions:
    """The options that give columns their roles and set the estimator's parameters."""

    task: Annotated[
        TaskName | None, _make_training_option("The task. By default, inferred from the target.")
    ] = None
    weight: Annotated[
        str | None, _make_column_option("Sample weights, for training and for the metrics.")
    ] = None
    group: Annotated[
        str | None,
        _make_column_option(
            "Rows with the same value here stay in one fold. For a directory of images, a regular "
            "expression that extracts the group from each file's path."
        ),
    ] = None
    time: Annotated[
        str | None, _make_column_option("Each row's timestamp, for folds in time order.")
    ] = None
    ignore: Annotated[list[str] | None, _make_column_option("A column to drop. Repeatable.")] = None
    category: Annotated[
        list[str] | None, _make_column_option("A column to read as categorical. Repeatable.")
    ] = None
    type: Annotated[
        list[str] | None,
        _make_training_option(
            "A column's type, such as notes=text or age=number. Repeatable.", metavar="COLUMN=KIND"
        ),
    ] = None
    increasing: Annotated[
        list[str] | None,
        _make_column_option(
            "The predicted value, or the positive class's probability, never decreases as this "
            "column increases. Repeatable."
        ),
    ] = None
    decreasing: Annotated[
        list[str] | None, _make_column_option("The opposite of --increasing. Repeatable.")
    ] = None
    knowledge: Annotated[
        Path | None,
        _make_training_option("Rules that must always hold, one per line.", metavar="FILE"),
    ] = None
    image_size: Annotated[
        int | None,
        _make_training_option("Resize a directory's images to this many pixels per side.", min=1),
    ] = None
    preset: Annotated[
        Literal["default", "fast", "paper"],
        _make_training_option("fast trades accuracy for time; paper is the published pipeline."),
    ] = "default"
    levels: Annotated[
        int | None,
        _make_training_option(
            "With --preset paper: the levels per numeric column or pixel.",
            min=2,
            max=MAX_LEVELS,
            show_default="32 for tables, 8 for images",
        ),
    ] = None
    readout: Annotated[
        Literal["logistic", "misses"], _make_training_option("How atoms become class scores.")
    ] = "logistic"
    embedding: Annotated[
        Literal["auto", "plain"],
        _make_training_option("With plain, rules use only single columns or pixels."),
    ] = "auto"
    max_conditions: Annotated[
        int | None,
        _make_training_option(
            "Train a short model with at most this many conditions.", min=1, max=MAX_CONDITIONS
        ),
    ] = None
    balanced: Annotated[
        bool, _make_training_option("Weight classes inversely to their frequency.", "--balanced")
    ] = False
    positive_label: PositiveLabelOption = None
    threshold: ThresholdOption = None
    seed: Annotated[
        int, _make_training_option("The same seed gives the same model.", min=0, max=MAX_SEED)
    ] = 0
    jobs: Annotated[int, _make_training_option("The number of threads; -1 for every core.")] = -1

    def __post_init__(self) -> None:
        if self.levels is not None and self.preset != "paper":
            raise BadParameter(f"--levels needs --preset paper, not {self.preset}")

    def get_changed_flags(self) -> list[str]:
        """Return the flag of each option that differs from its default, such as "--seed"."""
        changed = [field for field in fields(self) if getattr(self, field.name) != field.default]
        return ["--" + field.name.replace("_", "-") for field in changed]


def format_flags(values: Mapping[str, object], *groups: FileOptions | TrainingOptions) -> list[str]:
    """Return the arguments that give options these `values`, and the changed values of `groups`.

    >>> format_flags({"target": "y"}, FileOptions(header=False, missing=["?", "-1"]))
    ['--target=y', '--no-header', '--missing=?', '--missing=-1']
    """
    changed = {
        field.name.replace("_", "-"): getattr(group, field.name)
        for group in groups
        for field in fields(group)
        if getattr(group, field.name) != field.default
    }
    arguments = []
    for name, value in {**values, **changed}.items():
        if isinstance(value, bool):
            arguments.append(f"--{name}" if value else f"--no-{name}")
        elif value is not None:
            items = value if isinstance(value, list) else [value]
            arguments += (f"--{name}={item}" for item in items)
    return arguments


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that Typer sees each field of its dataclass parameters as an option."""
    parameters: list[inspect.Parameter] = []
    group_classes = {}
    for name, parameter in inspect.signature(command).parameters.items():
        annotation = parameter.annotation
        if isinstance(annotation, type) and is_dataclass(annotation):
            group_classes[name] = annotation
            options = inspect.signature(annotation).parameters.values()
            parameters += (option.replace(kind=option.KEYWORD_ONLY) for option in options)
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def call_with_groups(**arguments: Any) -> None:
        for name, group_class in group_classes.items():
            values = {field.name: arguments.pop(field.name) for field in fields(group_class)}
            arguments[name] = group_class(**values)
        command(**arguments)

    call_with_groups.__dict__["__signature__"] = inspect.Signature(parameters)
    call_with_groups.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return call_with_groups

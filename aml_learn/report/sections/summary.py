"""The first section: what the model is, how well it does, and what needs attention."""

from collections.abc import Iterator

from aml_learn.evaluation.formatting import format_interval, format_value
from aml_learn.evaluation.metrics import METRIC_NAMES
from aml_learn.exceptions import LeftOutWarning
from aml_learn.inspection.formatting import format_count
from aml_learn.report.analysis import MAIN_COVERAGE, Analysis
from aml_learn.report.document import Block, Items, Paragraph, Section, Tiles, format_estimate
from aml_learn.report.sections.common import (
    INTERVAL_NAME,
    PERCENT_FORMAT,
    choose_metric_format,
    compare_metric,
    estimate_coverage,
    get_positive_name,
)

HEADLINE_METRICS = {
    "binary": ("auc", "brier", "sensitivity", "specificity"),
    "multiclass": ("log_loss", "accuracy", "macro_f1", "auc"),
    "regression": ("rmse", "mae", "r2"),
}
"""By the kind of task. The first is the one on which the summary compares models."""
LEAKAGE_IMPORTANCE = 0.9
LEAKAGE_SCORE = 0.99
"""With a higher AUC or R², a column above LEAKAGE_IMPORTANCE may be a copy of the target."""


def build_summary_section(analysis: Analysis) -> Section:
    """Return the headline metrics, the comparison with the baselines, and any warnings."""
    keys = HEADLINE_METRICS[analysis.predictions.task.kind]
    tiles = {
        METRIC_NAMES[key]: format_estimate(
            analysis.metrics[key], choose_metric_format(analysis, key)
        )
        for key in keys
    }
    if bounds_by_coverage := analysis.prediction_intervals:
        coverage = estimate_coverage(analysis.predictions, bounds_by_coverage[MAIN_COVERAGE])
        tiles[f"In the {MAIN_COVERAGE:.0%} interval"] = format_estimate(coverage, PERCENT_FORMAT)
    blocks: list[Block] = [
        Paragraph(
            f"{_describe_prediction(analysis)} The metrics come from cross-validation, and the "
            f"range below each is its {INTERVAL_NAME}."
        ),
        Tiles(tiles),
        Items([_describe_comparison(analysis, name, keys[0]) for name in analysis.baselines]),
    ]
    if warnings := list(_list_warnings(analysis)):
        blocks.append(Items(warnings, is_warning=True))
    return Section("Summary", blocks)


def _describe_prediction(analysis: Analysis) -> str:
    """Return a sentence on the size of the model and on what it predicts."""
    model, task = analysis.model, analysis.predictions.task
    target = "the target" if model.task.name is None else repr(model.task.name)
    subject = f"A model of {format_count(len(model.atoms), 'rule')}"
    if (positive_name := get_positive_name(analysis)) is not None:
        return (
            f"{subject} predicts that {target} is {positive_name!r}, the positive class, where "
            f"the probability of that is above {task.threshold:.4g}."
        )
    if task.is_classification:
        return f"{subject} predicts {target} as the most probable of {task.n_classes:,} classes."
    return f"{subject} predicts the value of {target}."


def _describe_comparison(analysis: Analysis, baseline_name: str, key: str) -> str:
    """Return a sentence on whether the metric `key` is better than that of a baseline."""
    baseline_metrics = analysis.baseline_metrics[baseline_name]
    difference, direction = compare_metric(analysis, baseline_metrics, key)
    number_format = choose_metric_format(analysis, key)
    if not difference.has_interval:
        verdict, interval = "equals" if difference.value == 0 else "cannot be ranked against", ""
    else:
        verdict = f"is {direction} than" if direction else "is not clearly different from"
        interval = (
            f" The difference is {difference.value:+{number_format}} "
            f"({format_interval(difference, '+' + number_format)})."
        )
    return (
        f"{METRIC_NAMES[key]} {verdict} that of {baseline_name.lower()}, "
        f"{format_value(baseline_metrics[key].value, number_format)}.{interval}"
    )


def _list_warnings(analysis: Analysis) -> Iterator[str]:
    """Yield the warnings of training, and those that the results suggest."""
    # The section on the data lists the dropped columns.
    messages = (str(item) for item in analysis.fit_warnings if not isinstance(item, LeftOutWarning))
    for message in dict.fromkeys(messages):
        yield f"{message[:1].upper()}{message[1:].removesuffix('.')}."
    if analysis.model.task.is_class_weighted:
        yield (
            "The classes were weighted in training, so the probabilities of this model and of the "
            "baselines are not meant to match the observed frequencies."
        )
    else:
        # One row that violates a hard rule would dominate the log loss.
        key = "rmse" if analysis.dataset.is_regression else "brier"
        if compare_metric(analysis, analysis.constant_metrics, key)[1] != "better":
            yield f"{METRIC_NAMES[key]} is not clearly better than that of a constant prediction."
    score = analysis.metrics["r2" if analysis.dataset.is_regression else "auc"].value
    if score > LEAKAGE_SCORE and analysis.importances.max() > LEAKAGE_IMPORTANCE:
        name = analysis.model.schema.columns[analysis.importances.argmax()].name
        yield (
            f"The predictions are almost perfect, and rest on the column {name!r}. Check that it "
            "is known at the time of prediction, and is not derived from the target."
        )

"""The sections on the model of all rows: its columns' effects, its rules and its constraints."""

import numpy as np

from aml_learn.constraints.validation import get_monotonic_columns
from aml_learn.inspection.formatting import format_count
from aml_learn.inspection.linear_terms import describe_linear_terms
from aml_learn.inspection.reasons import find_top_indices
from aml_learn.inspection.rules import RuleExtractor
from aml_learn.inspection.summary import describe_rule_usage, format_rule_rows
from aml_learn.report import charts
from aml_learn.report.analysis import Analysis
from aml_learn.report.document import Block, Code, Figure, Heading, Items, Paragraph, Section, Table
from aml_learn.report.sections.common import INTERVAL_NAME, get_positive_name

MAX_IMPORTANCE_BARS = 15
PRINTED_RULE_COUNT = 10
MAX_WEIGHT_COLUMNS = 8
"""A short model with more classes lists each rule's weights in one cell."""
AXIS_PADDING = 1.08


def build_effect_section(analysis: Analysis) -> Section:
    """Return the charts of the importances and of the column effects."""
    title, columns = "Importances and effects", analysis.model.schema.columns
    used_count = int(np.count_nonzero(analysis.importances))
    if not used_count:
        return Section(title, [Paragraph("No column changes the model's predictions.")])
    indices = find_top_indices(analysis.importances, min(used_count, MAX_IMPORTANCE_BARS))
    chart = charts.draw_importances(
        [columns[index].name for index in indices], analysis.importances[indices]
    )
    blocks: list[Block] = [
        Paragraph(
            "A column's contribution to a row is its Shapley value in the model of all rows. "
            "Contributions describe the model, not causes, and correlated columns share theirs."
        ),
        Figure([chart], "The largest shares in the variance of the contributions."),
    ]
    if analysis.effects:
        blocks.append(_build_effect_figure(analysis))
    if any(columns[index].is_tokenized for index in indices):
        blocks.append(Paragraph("A column of text has no scale, so its effect is not drawn."))
    return Section(title, blocks)


def build_model_section(analysis: Analysis) -> Section:
    """Return the whole of a short model or the clearest rules of another, and the constraints."""
    model = analysis.model
    size = (
        f"{format_count(len(model.atoms), 'rule')} with "
        f"{format_count(len(model.rules.indices), 'condition')}"
    )
    if model.is_distilled:
        blocks: list[Block] = [_build_rule_table(analysis, f"The whole model: {size}.")]
        blocks += (block for lines in describe_rule_usage(model) for block in _format_lines(lines))
    else:
        rules = RuleExtractor(model).get_top_rules(PRINTED_RULE_COUNT)
        blocks = [
            Paragraph(
                f"The model is a weighted sum of {size}. Its clearest rules follow. A model that "
                "is trained with a limit on its conditions is printed whole."
            ),
            Items(list(map(str, rules))),
        ]
        if lines := describe_linear_terms(model):
            blocks += Paragraph("It adds these linear terms:"), Code(lines)
    return Section("Model", [*blocks, Heading("Constraints"), _describe_constraints(analysis)])


def _build_effect_figure(analysis: Analysis) -> Figure:
    """Return a chart for each effect, all on one scale."""
    class_names: list[str] = []
    if (positive_name := get_positive_name(analysis)) is not None:
        unit, subject = "Change in log-odds", f"the log-odds of {positive_name!r}"
    elif analysis.dataset.is_regression:
        unit, subject = "Change in prediction", "the prediction"
    else:
        unit, subject = "Change in score", "the scores of the most affected classes"
        class_names = analysis.predictions.class_names
    limit = AXIS_PADDING * max(
        (np.abs(effect.means) + np.nan_to_num(effect.half_widths)).max()
        for effect in analysis.effects
    )
    return Figure(
        [charts.draw_effect(effect, class_names, unit, limit or 1) for effect in analysis.effects],
        f"The mean contribution to {subject}, by the value of each important column. Bands and "
        f"bars are {INTERVAL_NAME}s from models that each lack a part of the rows. They show how "
        "the fit varies with the data, but not its shrinkage toward 0.",
    )


def _build_rule_table(analysis: Analysis, caption: str) -> Table:
    """Return every rule of a short model, with the rule first and then its numbers."""
    (*titles, _count, _factors, _rule), *body = format_rule_rows(analysis.model)
    is_merged, rows = len(titles) > MAX_WEIGHT_COLUMNS, []
    for *weights, count, factors, rule in body:
        if is_merged:
            weights = ["; ".join(map(": ".join, zip(titles, weights, strict=True)))]
        rows.append([rule, *weights, count, factors])
    if is_merged or len(titles) == 1:
        titles = ["Weight"]
    return Table(
        caption=caption,
        header=["Rule", *titles, "Rows", "If missing"],
        rows=rows,
        text_columns=(0, 1) if is_merged else (0,),
    )


def _format_lines(lines: list[str]) -> list[Block]:
    """Return a paragraph of `describe` as running text, followed by its indented lines."""
    text = " ".join(line for line in lines if not line.startswith(" "))
    items = [line.strip() for line in lines if line.startswith(" ")]
    blocks: list[Block] = [Paragraph(text)] if text else []
    return [*blocks, Items(items)] if items else blocks


def _describe_constraints(analysis: Analysis) -> Block:
    """Return the monotonic constraints, and each rule with the number of rows that violate it."""
    model, dataset, items = analysis.model, analysis.dataset, []
    subject = "The prediction"
    if (positive_name := get_positive_name(analysis)) is not None:
        subject = f"The probability of {positive_name!r}"
    for name, sign in get_monotonic_columns(model.constraints, model.schema, model.task).items():
        direction = "decreases" if sign > 0 else "increases"
        items.append(f"{subject} never {direction} as {name!r} increases.")
    if model.constraints.rules:
        violations = analysis.estimator.violations(dataset.X, dataset.y)
        for rule in model.constraints.rules:
            rows = format_count(len(violations.get(rule.text, ())), "training row")
            items.append(f"Holds for every prediction: {rule.text} (violated by {rows}).")
    return Items(items) if items else Paragraph("The model has no constraints.")

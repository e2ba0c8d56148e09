"""A model as text: the whole of a short model, enough to apply it by hand, or else an overview."""

from collections import defaultdict

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.constraints.grammar import escape_text, format_class_label, format_column_name
from aml_learn.inspection.clauses import ClauseBuilder
from aml_learn.inspection.feature_map import get_column_index
from aml_learn.inspection.formatting import (
    describe_decision,
    format_count,
    format_percent,
    format_probability_name,
    format_significant,
    format_table,
    format_target_name,
)
from aml_learn.inspection.importances import compute_importances
from aml_learn.inspection.linear_terms import describe_linear_terms
from aml_learn.inspection.notebook import DisplayText
from aml_learn.inspection.reasons import find_top_indices
from aml_learn.inspection.rules import RuleExtractor
from aml_learn.model import Model
from aml_learn.preprocessing import Column
from aml_learn.tasks import BinaryTask

OVERVIEW_ITEM_COUNT = 5
"""The number of columns, and of rules, in the overview of a full model."""
CUTOFF_DIGITS = 6
"""The significant digits of the log odds at the threshold."""
SHORT_MODEL_HINT = (
    "For a model that is short enough to read whole, fit with max_conditions, such as 30."
)

Section = list[str]
"""The lines of a paragraph. An empty section is omitted."""


def describe_model(model: Model) -> str:
    """Return the text of `AMLClassifier.describe`."""
    rules = format_count(len(model.atoms), "rule")
    conditions = format_count(len(model.rules.indices), "condition")
    rows = format_count(model.task.n_training_rows, "training row")
    target = format_target_name(model.task)
    parts = f"{rules} with {conditions}"
    if model.linear_terms:
        parts += f" and {format_count(len(model.linear_terms), 'linear term')}"
    sections = [[f"The model predicts {target} by {parts}, from {rows}."]]
    sections[0] += describe_decision(model.task)
    if model.is_distilled:
        sections += [format_table(format_rule_rows(model)), *describe_rule_usage(model)]
    else:
        sections += [
            _describe_top_columns(model),
            _list_linear_terms(model),
            _describe_top_rules(model),
            _describe_constraints(model),
            [SHORT_MODEL_HINT] if model.schema.columns else [],
        ]
    return DisplayText("\n\n".join("\n".join(section) for section in sections if section))


def describe_rule_usage(model: Model) -> list[Section]:
    """Return all that a reader needs besides `format_rule_rows` to apply a short model."""
    return [
        _describe_calendar(model),
        _list_linear_terms(model),
        _describe_scoring(model),
        _describe_constraints(model),
        _describe_missing_values(model),
    ]


def format_rule_rows(model: Model) -> list[list[str]]:
    """Return a header, and rows for the intercept and every rule, with a weight per margin."""
    task, conditions, builder = model.task, model.embedding.conditions, ClauseBuilder(model)
    headers, margin_order = ["weight"], [0]
    if task.n_margins > 1:
        margin_order = task.print_order
        headers = [format_class_label(task.output_names[index]) for index in margin_order]
    (intercepts,), weights = (
        _format_weights(task.margin_sign * task.compute_margins(scores)[:, margin_order])
        for scores in (model.bias[None], model.weights)
    )
    rows = [[*headers, "rows", "if missing", "rule"], [*intercepts, "", "", "intercept"]]
    for atom in _sort_atoms_for_reading(model):
        # By feature, with a lower bound before an upper bound.
        constants = sorted(
            model.get_rule_constants(atom),
            key=lambda constant: (
                conditions.feature[constant],
                -int(conditions.relation[constant]),
            ),
        )
        factors = ", ".join(
            f"{value:.2f}" for value in conditions.missing_output[constants].tolist()
        )
        premise = " and ".join(str(builder.build_clause(constant)) for constant in constants)
        rows.append([*weights[atom], f"{model.support[atom].sum():,}", factors, f"if {premise}"])
    return rows


def _format_weights(weights: Floats) -> list[list[str]]:
    """Return a matrix of `weights` as signed text, all with as many decimals as any one needs.

    >>> _format_weights(np.array([[1.5, -0.25]])), _format_weights(np.array([[1e-9, -2.0]]))
    ([['+1.50', '-0.25']], [['+1e-09', '-2']])
    """
    texts = [format_significant(weight) for weight in weights.ravel().tolist()]
    if any("e" in text for text in texts):
        texts = [text if text.startswith("-") else f"+{text}" for text in texts]
    else:
        decimals = max((len(text.partition(".")[2]) for text in texts), default=0)
        texts = [f"{float(text):+.{decimals}f}" for text in texts]
    rows: list[list[str]] = np.reshape(texts, weights.shape).tolist()
    return rows


def _sort_atoms_for_reading(model: Model) -> list[int]:
    """Return the atoms grouped by the features that they test, with the largest effects first.

    Within a group, the thresholds ascend.
    """
    conditions = model.embedding.conditions
    support_fractions = model.support.sum(axis=1) / model.task.n_training_rows
    rule_stds = np.sqrt(support_fractions * (1 - support_fractions))
    score_stds = np.linalg.norm(model.weights, axis=1) * rule_stds
    constants = [model.get_rule_constants(atom) for atom in range(len(model.atoms))]
    groups = defaultdict(list)
    for atom in sorted(
        range(len(constants)), key=lambda a: conditions.value[constants[a]].tolist()
    ):
        groups[frozenset(conditions.feature[constants[atom]].tolist())].append(atom)
    ranked_groups = sorted(groups.values(), key=lambda atoms: -score_stds[atoms].sum())
    return [atom for atoms in ranked_groups for atom in atoms]


def _describe_calendar(model: Model) -> Section:
    """Return how calendar features are counted, if a rule tests one."""
    fields = model.schema.require_table().numeric_fields
    if not any(
        fields[feature] for feature in model.embedding.used_features if feature < len(fields)
    ):
        return []
    return [
        "In UTC, months run from 1 to 12, weekdays from Monday, 1, to 7, and hours from 0 to 23."
    ]


def _list_linear_terms(model: Model) -> Section:
    """Return the formula of each linear term."""
    lines = [f"  {line}" for line in describe_linear_terms(model)]
    return ["The linear terms, each of which is 0 for a missing value:", *lines] if lines else []


def _describe_scoring(model: Model) -> Section:
    """Return the instructions that turn the rule table into a prediction."""
    task = model.task
    summation = "To the intercept, add the weight of each rule that holds."
    if not task.is_classification:
        if model.linear_terms:
            summation += " Add each linear term."
        lines = [f"{summation} The total is the prediction."]
        bounds = [
            f"{relation} {format_significant(bound)}"
            for relation, bound in zip(
                ("at least", "at most"), model.target_range or (), strict=False
            )
            if np.isfinite(bound)
        ]
        if bounds:
            lines.append(f"Clip it so that it is {' and '.join(bounds)}.")
        return lines
    probability = format_probability_name(task.is_class_weighted)
    if isinstance(task, BinaryTask):
        labels = list(map(format_class_label, task.output_names))
        positive, negative = labels[task.positive_index], labels[1 - task.positive_index]
        target = format_target_name(task)
        cutoff = format_significant(task.margin_sign * task.threshold_margin, CUTOFF_DIGITS)
        return [
            summation,
            f"If the total is above {cutoff}, {target} is {positive}. Otherwise it is {negative}.",
            f"The {probability} of {positive} is 1 / (1 + exp(-total)): "
            "27% at -1, 73% at 1, 95% at 3.",
        ]
    return [
        summation,
        "Each class has its own total, and the highest wins.",
        f"A class's {probability} is exp(its total), divided by the sum of that over all classes.",
    ]


def _describe_missing_values(model: Model) -> Section:
    """Return how to score a missing value, and what counts as missing in the tested columns."""
    features = model.embedding.used_features.tolist()
    column_indices = sorted({get_column_index(model, feature) for feature in features})
    columns = [model.schema.columns[index] for index in column_indices]
    if not columns:
        return []
    notes = [note for column in columns if (note := _describe_known_values(column))]
    # The command's --missing applies to every column, so the markers are listed once.
    markers = dict.fromkeys(marker for column in columns for marker in column.missing_markers)
    if markers:
        notes.append(f"A value counts as missing if it is {' or '.join(map(repr, markers))}.")
    lines = ['Where a value is missing, multiply the weight by its factor under "if missing".']
    if notes:
        lines.append("Where a column's categories are listed here, any other counts as missing.")
    return lines + [f"  {note}" for note in notes]


def _describe_known_values(column: Column) -> str | None:
    """Return a line on which values of `column` are not missing, if a reader needs one."""
    name = format_column_name(column.name)
    if column.is_tokenized:
        return f"{name} is never missing. It has whole words, in any case; an empty text has none."
    if not column.categories or column.has_infrequent:
        return None
    separator = " < " if column.is_ordered else ", "
    return f"{name}: {separator.join(map(repr, column.categories))}"


def _describe_constraints(model: Model) -> Section:
    """Return the rule constraints, after a note on how they apply."""
    if not model.constraints.rules:
        return []
    if model.task.is_classification:
        effect = "the classes that they leave share the probability"
    else:
        effect = "the prediction is clipped to their bounds"
    return [
        f"Your rules override the weights: {effect}.",
        'In them, a missing value passes only a condition that says "missing".',
        *(f"  {escape_text(rule.text)}" for rule in model.constraints.rules),
    ]


def _describe_top_rules(model: Model) -> Section:
    """Return the best rules of a full model."""
    rules = RuleExtractor(model).get_top_rules(OVERVIEW_ITEM_COUNT)
    return ["The clearest rules:", *(f"  {rule}" for rule in rules)] if rules else []


def _describe_top_columns(model: Model) -> Section:
    """Return the most important columns of a full model. A model of images has none."""
    if not model.schema.columns:
        return []
    importances = compute_importances(model)
    rows = [
        [format_percent(importances[index]), escape_text(model.schema.columns[index].name)]
        for index in find_top_indices(importances, OVERVIEW_ITEM_COUNT).tolist()
        if importances[index]
    ]
    return ["The most important columns:", *format_table(rows)] if rows else []

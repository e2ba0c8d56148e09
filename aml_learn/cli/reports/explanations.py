"""The output of `aml explain`."""

from typing import Any

from aml_learn.cli import output
from aml_learn.cli.inputs.files import Features, FileData
from aml_learn.constraints.grammar import Clause
from aml_learn.inspection.explainer import explain_rows
from aml_learn.inspection.explanation import Explanation
from aml_learn.inspection.formatting import (
    describe_decision,
    format_count,
    format_percent,
    format_target_name,
)
from aml_learn.inspection.importances import compute_importances
from aml_learn.inspection.reasons import Reason
from aml_learn.inspection.rules import Rule, RuleExtractor
from aml_learn.inspection.summary import describe_model
from aml_learn.io import FileTable
from aml_learn.model import Model
from aml_learn.tasks import BinaryTask, Task

MAX_PRINTED_COLUMNS = 10
MAX_LEGEND_RULES = 1000
"""The number of printed rules that are searched for notation that needs a legend."""


def report_model(model: Model, top: int, as_json: bool) -> None:
    """Print the importances, the constraints and the `top` rules per class, or a short model."""
    if model.is_distilled and not as_json:
        output.print_text(describe_model(model))
        return
    rule_groups = _extract_rule_groups(model, top)
    rules = [rule for group in rule_groups for rule in group]
    importances = _rank_columns(model)
    constraints = [rule.text for rule in model.constraints.rules]
    if as_json:
        output.print_json(
            {
                "atoms": len(model.atoms),
                "importances": importances,
                "knowledge": constraints,
                "rules": list(map(_rule_to_json, rules)),
            }
        )
        return
    target = format_target_name(model.task)
    rule_count = format_count(len(model.atoms), "rule")
    output.print_lines(f"The model predicts {target} by adding up {rule_count}.")
    if decision_lines := describe_decision(model.task):
        output.print_lines(*decision_lines)
    if rows := [[name, format_percent(value)] for name, value in importances.items() if value]:
        output.print_lines()
        output.print_table(["column", "importance"], rows[:MAX_PRINTED_COLUMNS])
    _print_section("Your rules, which override the others:", constraints)
    titles = _format_group_titles(model.task)
    for index in model.task.print_order:
        _print_section(titles[index], list(map(str, rule_groups[index])))
    _print_legend(model, rules)


def report_rows(
    model: Model, X: Features, locations: list[dict[str, Any]], top: int, as_json: bool
) -> None:
    """Print the explanation of each row of X, under its location from `locate_row`."""
    explained_rows = zip(locations, explain_rows(model, X, top), strict=True)
    if as_json:
        output.print_json_array(
            location | _explanation_to_json(explanation) for location, explanation in explained_rows
        )
        return
    printed_rules: list[Rule] = []
    for location, explanation in explained_rows:
        print_row_section(location, str(explanation))
        if len(printed_rules) < MAX_LEGEND_RULES:
            printed_rules += explanation.rules
    _print_legend(model, printed_rules)


def print_row_section(location: dict[str, Any], text: str) -> None:
    """Print `text`, indented, under a row's `location`."""
    title = ", ".join(f"{unit} {value}" for unit, value in location.items())
    output.print_lines(title, *(f"  {line}" for line in text.split("\n")), "")


def locate_row(data: FileData, row: int) -> dict[str, Any]:
    """Return the JSON keys that locate the row with index `row`: its number, and line or file."""
    location: dict[str, Any] = {"row": row + 1}
    if isinstance(data, FileTable):
        key = "line" if data.location_unit == "line" else "row"
        location[key] = int(data.line_numbers[row])
    elif data.file_names:
        location["file"] = data.file_names[row]
    return location


def _extract_rule_groups(model: Model, top: int) -> list[list[Rule]]:
    """Return the `top` rules against each class, or one group for a regressor or a short model."""
    extractor = RuleExtractor(model)
    if model.is_distilled:
        return [extractor.get_top_rules(None)]
    if not model.task.is_classification:
        return [extractor.get_top_rules(top)]
    return [extractor.get_top_rules(top, index) for index in range(model.task.n_classes)]


def _format_group_titles(task: Task) -> list[str]:
    """Return the title of each group that `_extract_rule_groups` gives for a full model."""
    if not task.is_classification:
        return ["The most informative rules:"]
    target, classes = format_target_name(task), task.classes.tolist()
    if isinstance(task, BinaryTask):  # A rule against one class is a rule for the other.
        return [f"The strongest evidence that {target} is {label}:" for label in reversed(classes)]
    return [f"The strongest evidence that {target} is not {label}:" for label in classes]


def _rank_columns(model: Model) -> dict[str, float]:
    """Return each column's importance by name, the largest first. Empty for images."""
    if not model.schema.columns:
        return {}
    importances = zip(model.schema.column_names, compute_importances(model).tolist(), strict=True)
    return dict(sorted(importances, key=lambda item: item[1], reverse=True))


def _print_section(title: str, lines: list[str]) -> None:
    """Print indented `lines` under `title`, or nothing if there are none."""
    if lines:
        output.print_lines("", title, *(f"  {line}" for line in lines))


def _print_legend(model: Model, rules: list[Rule]) -> None:
    """Explain on stderr the smooth thresholds, projections and image features in `rules`."""
    clauses = [clause for rule in rules for clause in rule.clauses]
    column_names = set(model.schema.column_names)
    if any(clause.width is not None for clause in clauses):
        output.print_message(
            "A condition such as > 30 (smoothing bandwidth 5) rises from false at 25 to true at 35."
        )
    if model.embedding.layout.image_extractor is not None:
        output.print_message("For rules on single pixels, fit with --embedding plain.")
    elif column_names and any(clause.subject not in column_names for clause in clauses):
        output.print_message(
            "A projection is a weighted sum of columns. --embedding plain fits none."
        )


def _explanation_to_json(explanation: Explanation) -> dict[str, Any]:
    """Return the JSON object for one row's `explanation`."""
    decision = {"positive_label": explanation.pos_label, "threshold": explanation.threshold}
    return {
        "target": explanation.target,
        "prediction": explanation.prediction,
        "runner_up": explanation.runner_up,
        "probabilities": explanation.probabilities,
        "class_weighted": explanation.is_class_weighted,
        **({} if explanation.pos_label is None else decision),
        "lead": explanation.lead,
        "baseline": explanation.baseline,
        "reasons": list(map(_reason_to_json, explanation.reasons)),
        "others": explanation.others,
        "missing": list(map(_reason_to_json, explanation.missing)),
        "knowledge": explanation.knowledge,
        "overruled": explanation.overruled,
        "scores": explanation.scores,
        "misses": explanation.misses,
        "bias": explanation.bias,
        "rules": list(map(_rule_to_json, explanation.rules)),
        "rest": explanation.rest,
    }


def _reason_to_json(reason: Reason) -> dict[str, Any]:
    """Return the JSON object for one column's contribution."""
    return {
        "column": reason.column,
        "value": output.to_json_value(reason.value),
        "part": reason.part,
        "words": reason.words,
        "note": reason.note,
    }


def _rule_to_json(rule: Rule) -> dict[str, Any]:
    """Return the JSON object for `rule`."""
    return {
        "text": rule.text,
        "number": rule.number,
        "clauses": list(map(_clause_to_json, rule.clauses)),
        "against": rule.against,
        "support": rule.support,
        "weights": rule.weights,
        "effect": rule.effect,
        "strength": rule.strength,
    }


def _clause_to_json(clause: Clause) -> dict[str, Any]:
    """Return the JSON object for one `clause` of a rule."""
    return {
        "subject": clause.subject,
        "relation": clause.relation,
        "value": output.to_json_value(clause.value),
        "or_missing": clause.or_missing,
        "width": output.to_json_value(clause.width),
        "_text": str(clause),
    }
